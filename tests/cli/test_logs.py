import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from toolwire.cli import main
from toolwire.testing import Say

SAMPLE = Path(__file__).parents[1] / "formats" / "call-log-v1.db"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(SAMPLE, "calls.db")
    Path("notes.txt").write_text("not a database " * 99)


def logs(line):
    return CliRunner().invoke(main, ["logs", *line.split()])


@pytest.mark.parametrize(
    ("line", "shown", "hidden"),
    [
        ("calls.db", "Weather in Oslo?", "clear"),
        ("list calls.db --tool pay", "paused", "Oslo"),
        ("--failed calls.db", "failed", "Oslo"),
        ("calls.db -n 1", "failed", "paused"),
        ("show calls.db", "BadRequestError", "Oslo"),
        ("show calls.db oslo", '-> weather({"city":"Oslo","api_key":"[REDACTED]"})', "Error"),
        ("calls.db show order", "pay  not run", "Oslo"),
        ("stats calls.db --model claude-sonnet-5-6", "$0.00", "unknown"),
        ("calls.db stats --model qwen3", "unknown", "$"),
        ("export calls.db", '"expected_tool":"weather"', "Left out"),
        ("export calls.db --format gemini --keep-redacted", "functionCall", "note"),
    ],
)
def test_command_lines(line, shown, hidden):
    result = logs(line)
    assert (result.exit_code, shown in result.stdout, hidden in result.stdout) == (0, True, False)
    assert {file.name for file in Path().iterdir()} == {"calls.db", "notes.txt"}


def test_json():
    listed = json.loads(logs("calls.db --format json").stdout)
    assert [(run["status"], run["cost"] is None) for run in listed] == [
        ("failed", True),
        ("paused", True),
        ("done", False),
    ]
    shown = json.loads(logs("show calls.db oslo --format json").stdout)
    assert shown.items() > listed[2].items()
    assert shown["messages"][0]["role"] == "system"
    assert json.loads(logs("stats calls.db --format json").stdout)["runs"]["cost"] is None
    assert json.loads(logs("calls.db --tool other --format json").stdout) == []


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("missing.db", 2, "no such file"),
        ("stats notes.txt", 2, "cannot be read as a call log"),
        ("calls.db --since soon", 2, "not a time"),
        ("show calls.db nobody", 2, "has no run"),
        ("export calls.db --out calls.db", 2, "the log itself"),
        ("export calls.db --out missing/cases.jsonl", 2, "cannot be written"),
        ("export calls.db --status failed --out notes.txt", 1, "Left out 1 run"),
    ],
)
def test_mistakes_are_named_and_change_nothing(line, code, words):
    before = {file: file.read_bytes() for file in Path().iterdir()}
    result = logs(line)
    assert (result.exit_code, result.stdout) == (code, "")
    assert words in result.stderr
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_run_writes_a_log_whose_text_stays_text(mock_provider):
    mock_provider.script(Say("\x1b[2Jgone"), Say("Fine."))
    run = ["run", "Hi\x1b[1m", "--model", "anthropic:x", "--base-url", mock_provider.url, "--log"]
    assert CliRunner().invoke(main, [*run, "new.db"]).exit_code == 0
    assert r"Hi\x1b[1m" in logs("new.db").stdout
    assert r"\x1b[2Jgone" in logs("show new.db").stdout
    lost = CliRunner().invoke(main, [*run, "missing/new.db"])
    assert (lost.exit_code, "not logged" in lost.stderr) == (0, True)
