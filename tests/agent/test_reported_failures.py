"""A tool that says what went wrong, but may have acted: an MCP `isError`."""

import pytest

import toolwire as tw
from tests.driving import calls, codes
from toolwire.core.errors import UnsureToolError

PUSH, LOOK, BAD = ("push", {}), ("look", {}), ("look", {"where": 1})


def push():
    raise UnsureToolError("The remote is ahead.")


def look():
    return "Fetched."


@pytest.mark.parametrize(
    ("turns", "last"),
    [
        ([[PUSH], [PUSH]], "OUTCOME_UNKNOWN"),
        ([[PUSH, LOOK], [PUSH]], "OUTCOME_UNKNOWN"),
        ([[PUSH], [LOOK, PUSH]], "OUTCOME_UNKNOWN"),
        ([[PUSH], [BAD], [PUSH]], "OUTCOME_UNKNOWN"),
        ([[PUSH], [LOOK], [PUSH]], "TOOL_FAILED"),
        ([[PUSH], [LOOK], [PUSH], [PUSH]], "OUTCOME_UNKNOWN"),
    ],
)
def test_it_runs_again_only_after_a_later_success(mock_provider, turns, last):
    mock_provider.script(*(calls(*turn) for turn in turns), "Done.")
    run = tw.Agent(mock_provider.model("anthropic"), [push, look]).run("Go.")
    assert codes(run)[-1] == last
    assert run.calls[0] in run.unknown


def test_a_stored_run_asks_for_approval_of_the_repeat(mock_provider, tmp_path):
    mock_provider.script(calls(PUSH), calls(LOOK, PUSH), calls(PUSH), "Done.")
    tools = [tw.tool(push, needs_approval=True), look]
    agent = tw.Agent(mock_provider.model("anthropic"), tools, store=tmp_path / "runs.db")
    run = agent.run("Go.")
    for _ in range(2):
        run = agent.resume(run.id, approve=[run.pending[0].id])
    assert codes(run) == ["TOOL_FAILED", None, "OUTCOME_UNKNOWN", "TOOL_FAILED"]
