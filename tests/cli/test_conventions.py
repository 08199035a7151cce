"""What all commands do alike."""

import pytest
from click.testing import CliRunner

from tests.support import ROOT
from toolwire.cli import main

WEATHER = str(ROOT / "examples" / "weather.py")


@pytest.fixture
def cli(mock_provider, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cases.jsonl").write_text('{"input": "Hi", "expected_tool": ""}')
    (tmp_path / "bot.py").write_text('TOOLS = [{"name": "f"}]')
    return lambda *arguments: CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.mark.parametrize(
    "command",
    [
        ["run", "Hi"],
        ["probe"],
        [
            "eval",
            "cases.jsonl",
            "--tools",
            WEATHER,
            "--model",
            "openai:gpt-6-sol",
            "-o",
            "out.json",
        ],
    ],
)
def test_a_missing_key_is_bad_usage_and_costs_nothing(cli, mock_provider, monkeypatch, command):
    for name in "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN":
        monkeypatch.delenv(name, raising=False)
    result = cli(*command, "--model", "anthropic:claude-sonnet-5-6")
    assert (result.exit_code, mock_provider.requests) == (2, [])
    assert "Set ANTHROPIC_API_KEY" in result.stderr
    assert "api_key" not in result.stderr


@pytest.mark.parametrize(
    ("command", "fix"),
    [
        (["audit", "--tools", "bot.py"], "bot.py:TOOLS"),
        (["convert", "bot.py", "--to", "gemini"], "toolwire audit --tools bot.py --diff"),
    ],
)
def test_a_near_miss_names_what_would_work(cli, command, fix):
    result = cli(*command)
    assert (result.exit_code, fix in result.stderr) == (2, True)
