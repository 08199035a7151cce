"""Unknown outcomes from one run to the next."""

import json

import pytest

import toolwire as tw
from tests.driving import DIALECTS, calls, codes
from toolwire.dialects.codec import codec
from toolwire.testing import Fail, Say

PAY = calls(("pay", {"amount": 5}))


@pytest.fixture
def paid():
    return []


@pytest.fixture
def agent(mock_provider, paid):
    def pay(amount: int, currency: str = "EUR"):
        paid.append(amount)
        raise ConnectionResetError

    return lambda dialect="anthropic", tools=(pay,), **options: tw.Agent(
        mock_provider.model(dialect), tools, **options
    )


def broken(agent, history=()):
    with pytest.raises(tw.ToolwireError) as raised:
        agent.run("Pay.", history=history)
    return raised.value.run.messages


@pytest.mark.parametrize("ending", [Fail(400), Say(stop="refusal")])
def test_an_unknown_outcome_holds_until_the_model_has_answered(agent, mock_provider, paid, ending):
    again = calls(("pay", {"currency": "EUR", "amount": 5.0}), ("pay", {"amount": 6}))
    mock_provider.script(PAY, ending, Fail(400), again, "Did it arrive?", PAY, "Done.")
    history = broken(agent(), broken(agent()))
    run = agent().run("Go on.", history=history)
    assert (codes(run), paid) == (["OUTCOME_UNKNOWN", "TOOL_FAILED"], [5, 6])
    agent().run("No. Try again.", history=run.messages)
    assert paid == [5, 6, 5]


@pytest.mark.parametrize("kept", [2, 3], ids=["no-result", "unknown-result"])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_it_is_read_from_any_dialect(agent, mock_provider, paid, dialect, kept):
    mock_provider.script(PAY, Fail(400), PAY, "Done.")
    history = json.loads(json.dumps(codec(dialect).encode_messages(broken(agent(dialect))[:kept])))
    run = agent(dialect).run("Go on.", history=history)
    assert (codes(run), paid) == (["OUTCOME_UNKNOWN"], [5])


def test_an_answer_that_the_caller_adds_allows_the_repeat(agent, mock_provider, paid):
    mock_provider.script(PAY, Fail(400), PAY, "Done.")
    checked = {"role": "assistant", "content": "It failed."}
    agent().run("Try again.", history=[*broken(agent()), checked])
    assert paid == [5, 5]


def test_it_holds_when_a_stored_run_is_resumed(agent, mock_provider, paid, tmp_path):
    mock_provider.script(PAY, Fail(400), Fail(400), PAY, "Done.")
    with pytest.raises(tw.ProviderError):
        agent(store=tmp_path / "runs.db").run("Go on.", history=broken(agent()), run_id="r")
    run = agent(store=tmp_path / "runs.db").resume("r")
    assert (codes(run), paid) == (["OUTCOME_UNKNOWN"], [5])


def test_a_tool_that_is_now_gone_changed_or_idempotent_is_no_obstacle(agent, mock_provider):
    mock_provider.script(PAY, Fail(400), "Gone.", "Changed.", PAY, "Done.")
    history = broken(agent())
    for tools in [], [tw.tool(lambda to: "paid", name="pay")]:
        assert agent(tools=tools).run("Go on.", history=history).done
    safe = tw.tool(lambda amount: "paid", name="pay", idempotent=True)
    assert codes(agent(tools=[safe]).run("Go on.", history=history)) == [None]


def test_a_definite_failure_is_not_carried(agent, mock_provider):
    def pay(amount: int):
        raise tw.ToolError("Closed.")

    mock_provider.script(PAY, Fail(400), PAY, "Done.")
    closed = agent(tools=[pay])
    assert codes(closed.run("Go on.", history=broken(closed))) == ["TOOL_FAILED"]
