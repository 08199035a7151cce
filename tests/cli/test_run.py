import json

import pytest
from click.testing import CliRunner

from tests.driving import calls
from toolwire.cli import main
from toolwire.testing import Fail, Say

TOOLS = """
import toolwire as tw

@tw.tool
def weather(city: str):
    print("debugging")
    return {"sky": "clear"}

@tw.tool(needs_approval=True)
def pay(amount: int):
    return "paid"
"""


@pytest.fixture
def run(mock_provider, tmp_path):
    (tmp_path / "tools.py").write_text(TOOLS)
    fixed = ["run", "--tools", str(tmp_path / "tools.py"), "--model", "anthropic:claude-sonnet-5-6"]

    def run(*arguments, typed=None):
        arguments = [*fixed, "--base-url", mock_provider.url, *arguments]
        return CliRunner().invoke(main, arguments, input=typed, catch_exceptions=False)

    return run


def test_the_answer_is_on_stdout_and_progress_on_stderr(run, mock_provider):
    mock_provider.script(calls(("weather", {"city": "Oslo"})), "Clear \x1b[2Jskies.")
    result = run("Oslo?")
    assert (result.exit_code, result.stdout) == (0, "Clear \\x1b[2Jskies.\n")
    for words in ('-> weather({"city":"Oslo"})', '<- weather: {"sky":"clear"}', "tokens in"):
        assert words in result.stderr


def test_json_is_all_that_stdout_holds(run, mock_provider):
    mock_provider.script(calls(("weather", {"city": "Oslo"}, "c1"), "nope"), "Clear.")
    summary = json.loads(run("-", "--format", "json", typed="Oslo?").stdout)
    assert summary["calls"][0] == {
        "id": "c1",
        "name": "weather",
        "args": {"city": "Oslo"},
        "result": {"sky": "clear"},
        "error": None,
        "unknown": False,
    }
    assert (summary["text"], summary["calls"][1]["error"]) == ("Clear.", "UNKNOWN_TOOL")
    assert mock_provider.requests[0].body["messages"][0]["content"] in (
        "Oslo?",
        [{"type": "text", "text": "Oslo?"}],
    )


@pytest.mark.parametrize(
    ("typed", "code", "words"),
    [
        ("y\n", 0, "<- pay: paid"),
        ("n\n", 0, "DENIED"),
        ("\n", 0, "DENIED"),
        ("piped notes\nyes\n", 0, "DENIED"),
        ("", 1, "--approve pay"),
    ],
)
def test_approval_is_asked_at_the_terminal(run, mock_provider, typed, code, words):
    mock_provider.script(calls(("pay", {"amount": 5})), "Done.")
    result = run("Pay.", typed=typed)
    assert (result.exit_code, 'Allow pay({"amount":5})?' in result.stderr) == (code, True)
    assert words in result.stderr


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [("pay", 0, "<- pay: paid"), ("weather", 1, "got no answer"), ("pya", 2, "no tool 'pya'")],
)
def test_a_flag_approves_only_the_tool_that_it_names(run, mock_provider, name, code, words):
    mock_provider.script(calls(("pay", {"amount": 5})), "Done.")
    result = run("-", "--approve", name, typed="Pay.")
    assert (result.exit_code, words in result.stderr) == (code, True)


def test_a_stored_run_is_printed_again(run, mock_provider, tmp_path):
    mock_provider.script("Hello.")
    arguments = ("Hi.", "--store", str(tmp_path / "runs.db"), "--run-id", "r")
    assert [run(*arguments).stdout for _ in range(2)] == ["Hello.\n"] * 2


@pytest.mark.parametrize(
    ("step", "arguments", "code", "words"),
    [
        (Say(stop="refusal"), [], 1, "refused"),
        (Say(), ["--tools", "missing.py"], 2, "missing.py"),
        (Say(), ["--model", "gpt"], 2, "provider:name"),
        (Fail(401), [], 3, "key"),
    ],
)
def test_exit_codes(run, mock_provider, step, arguments, code, words):
    mock_provider.script(step)
    result = run("Go.", *arguments)
    assert (result.exit_code, words in result.stderr) == (code, True)


def test_an_unanswered_approval_says_how_to_go_on(run, mock_provider, tmp_path):
    mock_provider.script(calls(("pay", {"amount": 5})), "Done.")
    stored = "Pay.", "--store", str(tmp_path / "runs.db")
    run_id = run(*stored, typed="").stderr.rpartition("--run-id ")[2].strip(".\n")
    assert "<- pay: paid" in run(*stored, "--run-id", run_id, typed="y\n").stderr


def test_a_refusal_says_why_no_key_was_sent(run, mock_provider):
    mock_provider.script(Fail(401))
    assert "Give the URL in ANTHROPIC_BASE_URL instead." in run("Hi").stderr
