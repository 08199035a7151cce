import enum

import pytest

import toolwire as tw
from tests.driving import FACES, calls, codes, go


@pytest.fixture
def effects():
    return []


@pytest.fixture
def build(mock_provider, effects):
    @tw.tool(needs_approval=lambda args: args["amount"] * args["count"] > 100)
    def pay(amount: int, context: tw.Context, count: int = 1):
        effects.append((amount, context.value))

    @tw.tool(sequential=True)
    def receipt():
        effects.append("receipt")

    return lambda **options: tw.Agent(mock_provider.model("openai-chat"), [pay, receipt], **options)


def pay(amount, *call_id):
    return ("pay", {"amount": amount}, *call_id)


@pytest.mark.parametrize("face", FACES)
def test_only_approved_calls_run_and_in_order(mock_provider, build, effects, face):
    mock_provider.script(calls(pay(5), pay(500), pay(900), "receipt"), "Paid.")
    agent = build()
    run = go(face, agent, context="ada")
    first, second = run.pending
    assert (run.done, first.args, effects) == (False, {"amount": 500}, [(5, "ada")])
    assert agent.resume(run, approve=[first.id]).pending == [second]
    assert codes(agent.resume(run, deny=[second.id])) == [None, None, "DENIED", None]
    assert agent.resume(run, approve=[first.id]).text == "Paid."
    assert effects == [(5, "ada"), (500, "ada"), "receipt"]


def test_another_worker_approves_through_the_store(mock_provider, build, effects, lasting_store):
    mock_provider.script(calls(pay(500)), "Paid.")
    paused = build(store=lasting_store).run("Pay.", run_id="order-42")
    assert build(store=lasting_store).resume("order-42").pending == paused.pending
    approve = [paused.pending[0].id]
    run = build(store=lasting_store).resume("order-42", approve=approve, context="bo")
    stale = build(store=lasting_store).resume(paused, approve=approve)
    assert (run.text, stale.text, effects) == ("Paid.", "Paid.", [(500, "bo")])


def test_a_paused_run_travels_as_json(mock_provider, build, effects):
    mock_provider.script(calls(pay(5), pay(500)), "Paid.")
    run = tw.Run.from_json(build().run("Pay.").to_json())
    with build().stream_resume(run, approve=[run.pending[0].id]) as events:
        list(events)
    assert (run.text, effects) == ("Paid.", [(5, None), (500, None)])


def test_a_repeated_approval_does_not_pass_a_later_call_with_that_id(mock_provider, build, effects):
    mock_provider.script(calls(pay(500, "call_0")), calls(pay(9000, "call_0")), "Paid.")
    agent = build()
    run = agent.run("Pay.")
    for _ in range(2):
        agent.resume(run, approve=["call_0"])
    assert effects == [(500, None)]
    assert agent.resume(run, approve=[run.pending[0].id]).done


@pytest.mark.parametrize(
    ("decisions", "words"),
    [({"approve": ["c9"]}, r"Pending: \['c1'\]"), ({"approve": ["c1"], "deny": ["c1"]}, "both")],
)
def test_a_bad_decision_changes_nothing(mock_provider, build, effects, decisions, words):
    mock_provider.script(calls(pay(500, "c1")))
    agent = build()
    run = agent.run("Pay.")
    with pytest.raises(tw.InputError, match=words):
        agent.resume(run, **decisions)
    assert (len(run.pending), effects) == (1, [])


def test_a_predicate_that_fails_holds_the_call(mock_provider):
    wipe = tw.tool(lambda: "gone", name="wipe", needs_approval=lambda args: args["missing"])
    assert tw.Agent(mock_provider.model("gemini"), [wipe]).run("Go.").pending


@pytest.mark.parametrize(
    "predicate",
    [lambda args: args["amount"] > 9, lambda amount: amount > 9, lambda **kw: kw["amount"] > 9],
)
def test_a_predicate_takes_arguments_by_name_or_as_a_dict(mock_provider, predicate):
    @tw.tool(name="pay", needs_approval=predicate)
    def charge(amount: int, note: str = ""): ...

    mock_provider.script(calls(pay(5), pay(500)))
    run = tw.Agent(mock_provider.model("gemini"), [charge]).run("Go.")
    assert [call.args for call in run.pending] == [{"amount": 500}]


class Stage(enum.Enum):
    TEST, LIVE = "test", "live"


@pytest.mark.parametrize(
    "predicate",
    [
        lambda environment: environment == Stage.LIVE,
        lambda given: given["environment"] == Stage.LIVE,
        lambda enviroment: enviroment == Stage.LIVE,
        lambda args: "rm" in args,
    ],
)
def test_a_predicate_sees_the_handlers_values_and_never_fails_open(mock_provider, predicate):
    @tw.tool(needs_approval=predicate)
    def shell(args: list[str], environment: Stage = Stage.LIVE): ...

    mock_provider.script(calls(("shell", {"args": ["rm"]})))
    assert tw.Agent(mock_provider.model("gemini"), [shell]).run("Go.").pending
