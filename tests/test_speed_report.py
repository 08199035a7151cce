import pytest

from benchmarks.speed import report

FAILED = {"error": "ValueError: wrong answer"}


def took(ms):
    return {"ms": ms, "mb": 40}


@pytest.mark.parametrize(
    ("dialect", "figures", "missed"),
    [
        ("anthropic", {"langchain": took(90), "bare": took(1)}, False),
        ("anthropic", {"langchain": took(49)}, True),
        ("anthropic", {"langchain": FAILED}, True),
        ("gemini", {"langchain": FAILED}, False),
        ("gemini", {"sdk": FAILED, "litellm": took(900)}, True),
        ("gemini", {"toolwire": FAILED}, True),
    ],
)
def test_a_goal_is_met_only_against_every_peer_that_can_run(dialect, figures, missed):
    row = report.row("burst", dialect, {"toolwire": took(10), "sdk": took(50)} | figures)
    assert row["missed"] is missed
