"""How calls are checked and run, through an agent with and without an event loop."""

import asyncio
import contextvars
import datetime
import decimal
import sqlite3
import subprocess
import sys
import threading
import time
import typing
import uuid

import pydantic
import pytest

import toolwire as tw
from tests.driving import MODES, calls, codes, go, told


@pytest.fixture(params=MODES)
def play(request, mock_provider):
    def play(tools, *steps, dialect="openai-chat", context=None, **options):
        mock_provider.script(*steps, "Done.")
        agent = tw.Agent(mock_provider.model(dialect), tools, **options)
        return go(request.param, agent, context=context)

    return play


@pytest.fixture
def release():
    event = threading.Event()
    yield event
    event.set()


def payer(effects, failure=None, **options):
    @tw.tool(**options)
    def pay(amount: float, currency: str = "usd") -> str:
        effects.append(amount)
        if failure:
            raise failure
        return "paid"

    return pay


PAY = ("pay", {"amount": 5})


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (("default_api:pey", {"amount": 5}), "UNKNOWN_TOOL"),
        (("pay", '{"amount": 5'), "INVALID_JSON"),
        (("pay", "[5]"), "INVALID_JSON"),
        (("pay", {"amount": "five"}), "INVALID_ARGUMENTS"),
        (("pay", {"amount": 5, "dryRun": True}), "INVALID_ARGUMENTS"),
    ],
)
def test_p36_a_bad_call_goes_back_and_can_be_corrected(play, call, code):
    effects = []
    run = play([payer(effects)], calls(call), calls(PAY))
    assert (codes(run), effects, run.text) == ([code, None], [5], "Done.")
    assert told(run.calls[0]).items() >= {"success": False, "error_code": code}.items()


def test_the_model_learns_the_names_and_every_problem(play):
    run = play([payer([])], calls("pey", ("pay", {"currency": 1})))
    assert told(run.calls[0])["available_tools"] == ["pay"]
    assert {problem["path"] for problem in told(run.calls[1])["problems"]} == {
        "/amount",
        "/currency",
    }


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic", "gemini"])
def test_p32_no_call_of_a_truncated_turn_runs(play, dialect):
    effects = []
    run = play([payer(effects)], calls(PAY, stop="length"), dialect=dialect)
    assert (codes(run), effects) == (["TRUNCATED"], [])


def test_p34_p35_repairs_reach_the_handler_and_are_noted(play):
    def save(id: int, tags: list[str], body: str):
        return [type(id).__name__, tags, body]

    run = play([save], calls(("save", {"id": 3.0, "tags": '["a"]', "body": '{"k":1}'})))
    assert run.calls[0].value == ["int", ["a"], '{"k":1}']
    assert {"/id", "/tags"} <= {note.path for note in run.notes if note.tool == "save"}


def test_p42_calls_run_in_parallel_with_the_callers_variables(play):
    tenant, meeting = contextvars.ContextVar("tenant"), threading.Barrier(3, timeout=20)
    tenant.set("acme")

    def blocking():
        meeting.wait()
        return tenant.get()

    async def waiting():
        await asyncio.to_thread(meeting.wait)
        return tenant.get()

    run = play([blocking, waiting], calls("blocking", "waiting", "blocking"))
    assert [outcome.value for outcome in run.calls] == ["acme"] * 3


def test_p42_a_sequential_call_keeps_its_place(play):
    order = []

    def read(label: str):
        time.sleep(0.03)
        order.append(label)

    @tw.tool(sequential=True)
    def write(label: str):
        time.sleep(0.01)
        order.append(label)

    names = ["read", "write", "write", "read"]
    play([read, write], calls(*[(name, {"label": str(n)}) for n, name in enumerate(names)]))
    assert order == ["0", "1", "2", "3"]


def test_concurrency_is_bounded(play):
    active, peaks = [], []

    def work(n: int):
        active.append(n)
        peaks.append(len(active))
        time.sleep(0.02)
        active.remove(n)

    run = play(
        tw.Toolbox([work], max_concurrency=2), calls(*[("work", {"n": n}) for n in range(6)])
    )
    assert (max(peaks), codes(run)) == (2, [None] * 6)


def test_an_inline_tool_stays_on_the_callers_thread(play):
    db = sqlite3.connect(":memory:")
    count = tw.tool(lambda: db.execute("SELECT 7").fetchone()[0], name="count", inline=True)
    assert play([count], calls("count")).calls[0].value == 7
    db.close()


def test_a_plain_wrapper_of_an_async_function_is_awaited(play):
    async def fetch():
        return "fetched"

    wrapper = tw.Tool("fetch", "", {"type": "object"}, handler=lambda: fetch())
    assert play([wrapper], calls("fetch")).calls[0].value == "fetched"


def test_a_handler_gets_its_context(play):
    def whoami(context: tw.Context[str]):
        return [context.value, context.call_id]

    run = play([whoami], calls(("whoami", {}, "call_7")), context="ada")
    assert run.calls[0].value == ["ada", "call_7"]


@pytest.mark.parametrize("kind", ["sync", "async"])
def test_p42_after_a_timeout_the_same_call_never_runs_again(play, release, kind):
    effects = []

    def hang(amount: float, currency: str = "usd"):
        effects.append(amount)
        release.wait()

    async def ahang(amount: float, currency: str = "usd"):
        effects.append(amount)
        await asyncio.Event().wait()

    pay = tw.tool(hang if kind == "sync" else ahang, name="pay", timeout=0.3)
    same, other = ("pay", '{"currency": "usd", "amount": 5.0}'), ("pay", {"amount": 6})
    run = play([pay], calls(PAY), calls(same), calls(other))
    assert (codes(run), effects) == (["TIMEOUT", "OUTCOME_UNKNOWN", "TIMEOUT"], [5, 6])
    assert "unknown" in told(run.calls[0])["message"]
    assert [outcome.args["amount"] for outcome in run.unknown] == [5, 6]


def test_a_sequential_call_does_not_overtake_one_that_timed_out(play, release):
    first = tw.tool(lambda: release.wait(), name="first", sequential=True, timeout=0.05)
    effects = []
    run = play([first, payer(effects, sequential=True)], calls("first", PAY))
    assert (codes(run), effects) == (["TIMEOUT", "TOOL_FAILED"], [])


def test_an_async_tool_that_blocks_does_not_stall_later_ones(mock_provider, release):
    @tw.tool(timeout=0.05)
    async def stuck():
        release.wait()

    @tw.tool(timeout=10)
    async def fine():
        return "ok"

    mock_provider.script(calls("stuck"), calls("fine"), "Done.")
    run = tw.Agent(mock_provider.model("anthropic"), [stuck, fine]).run("Go.")
    assert codes(run) == ["TIMEOUT", None]


@pytest.mark.parametrize("mode", MODES)
def test_a_hung_tool_does_not_block_exit(mode):
    program = f"""
import asyncio, threading, toolwire as tw
from toolwire.testing import MockProvider
with MockProvider() as mock:
    hang = tw.tool(lambda: threading.Event().wait(), name="hang", timeout=0.05)
    run = tw.Agent(mock.model("anthropic"), [hang]).{mode}("Go.")
    print((run if isinstance(run, tw.Run) else asyncio.run(run)).calls[0].error)
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert ended.stdout.strip() == b"TIMEOUT"


@pytest.mark.parametrize("failure", [ValueError("password=hunter2"), SystemExit("hunter2")])
def test_an_exception_shows_only_its_type_and_is_not_repeated(play, caplog, failure):
    effects = []
    run = play([payer(effects, failure)], calls(PAY), calls(PAY))
    assert (codes(run), effects) == (["TOOL_FAILED", "OUTCOME_UNKNOWN"], [5])
    assert type(failure).__name__ in run.calls[0].result.text
    assert "hunter2" not in run.calls[0].result.text
    assert run.calls[0].exception is caplog.records[0].exc_info[1] is failure


def test_a_tool_error_is_shown_whole_and_may_be_repeated(play):
    effects, error = [], tw.ToolError("Slow down.", code="RATE_LIMIT", retry_after=2)
    run = play([payer(effects, error)], calls(PAY), calls(PAY))
    assert (effects, run.unknown) == ([5, 5], [])
    assert told(run.calls[0]) == {
        "success": False,
        "error_code": "RATE_LIMIT",
        "message": "Slow down.",
        "retry_after": 2,
    }


class ReadTimeout(Exception):
    pass


@pytest.mark.parametrize(
    ("failure", "idempotent", "attempts"),
    [
        (ConnectionResetError(), True, 3),
        (ReadTimeout(), True, 3),
        (tw.ToolError("Busy.", retry_after=0.01), True, 3),
        (tw.ToolError("Come back tomorrow.", retry_after=86400), True, 1),
        (tw.ToolError("No such account."), True, 1),
        (ValueError(), True, 1),
        (ConnectionResetError(), False, 1),
        (tw.ToolError("Busy.", retry_after=0.01), False, 1),
    ],
)
def test_p41_only_idempotent_tools_are_retried(play, failure, idempotent, attempts):
    effects = []
    play([payer(effects, failure, idempotent=idempotent)], calls(PAY))
    assert len(effects) == attempts


def test_an_idempotency_key_changes_only_after_a_known_outcome(play):
    keys, failures = [], [ConnectionError(), ConnectionError(), None, None]

    @tw.tool(idempotent=True, retries=1)
    def charge(items: list[str], context: tw.Context):
        keys.append((context.idempotency_key, items.pop()))
        if failure := failures.pop(0):
            raise failure

    play([charge], *[calls(("charge", {"items": ["tea"]}))] * 3)
    assert keys[0] == keys[1] == keys[2] != keys[3]


@pytest.mark.parametrize(("once", "expected"), [(False, [5, 5, 5]), (True, [5])])
def test_a_repeat_runs_unless_the_tool_is_once(play, once, expected):
    effects = []
    run = play([payer(effects, once=once)], calls(PAY, PAY), calls(PAY))
    assert (effects, [outcome.value for outcome in run.calls]) == (expected, ["paid"] * 3)


def test_an_id_repeated_in_one_turn_runs_once_for_each_set_of_arguments(play):
    effects = []
    play([payer(effects)], calls((*PAY, "c1"), (*PAY, "c1"), ("pay", {"amount": 6}, "c1")))
    assert sorted(effects) == [5, 6]


def test_a_breaker_opens_across_runs_and_probes_to_close(play):
    failures = [ConnectionError()] * 5

    def ping(n: int):
        if failures:
            raise failures.pop()

    box = tw.Toolbox([ping], breaker_seconds=1)
    pings = [calls(("ping", {"n": n})) for n in range(6)]
    play(box, *pings[:3])
    run = play(box, *pings[3:])
    assert codes(run) == ["TOOL_FAILED", "TOOL_FAILED", "CIRCUIT_OPEN"]
    assert told(run.calls[2])["retry_after"] == 1
    time.sleep(1)
    assert codes(play(box, *pings[:2])) == [None, None]


def test_the_models_mistakes_never_trip_a_breaker(play):
    pay = payer([], tw.ToolError("No such account."))
    run = play([pay], *[calls(("pay", {}), PAY)] * 7)
    assert set(codes(run)) == {"INVALID_ARGUMENTS", "TOOL_FAILED"}


def test_p39_the_caller_keeps_the_whole_of_a_capped_result(play):
    (outcome,) = play([tw.tool(lambda: "x" * 5_000_000, name="dump")], calls("dump")).calls
    assert len(outcome.value) == 5_000_000
    assert (
        outcome.result.text[100_000:] == " [truncated: the first 100,000 of 5,000,000 characters]"
    )


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic", "gemini"])
def test_p39_an_image_result_reaches_the_model(play, mock_provider, dialect):
    chart = tw.tool(lambda: tw.Media("image/png", data="iVBORw0KGgo="), name="chart")
    play([chart, payer([])], calls("chart", PAY), dialect=dialect)
    assert "iVBORw0KGgo=" in str(mock_provider.requests[1].body)


def test_a_hook_can_refuse_a_call_even_from_a_nested_toolbox(play):
    class Guard(tw.Hooks):
        def before_call(self, call):
            raise tw.ToolError("Not on weekends.", code="DENIED")

    effects = []
    run = play([tw.Toolbox([payer(effects)], hooks=[Guard()])], calls(PAY))
    assert (codes(run), effects) == (["DENIED"], [])


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: tw.Toolbox([payer([]), payer([])]), "Two tools are named 'pay'"),
        (lambda: tw.Toolbox(payer([])), "takes a list"),
        (lambda: tw.Toolbox("tools.py"), "load_tools"),
        (lambda: tw.Toolbox([], max_concurrency=0), "max_concurrency"),
        (lambda: tw.Toolbox([]).conversation("local", choice=tw.ToolChoice("force", "x")), "'x'"),
    ],
)
def test_a_bad_toolbox_is_explained(build, words):
    with pytest.raises(tw.InputError, match=words):
        build()


class Basket(pydantic.BaseModel):
    extras: list[str] = pydantic.Field(default_factory=list)


class Stamped(pydantic.BaseModel):
    at: uuid.UUID = pydantic.Field(default_factory=uuid.uuid4)


@pytest.mark.parametrize(
    ("kind", "first", "second"),
    [
        (decimal.Decimal, "10.5", "10.50"),
        (decimal.Decimal, 10, "10"),
        (decimal.Decimal, "10.10", 10.1),
        (datetime.datetime, "2027-01-02T10:00:00Z", "2027-01-02T11:00:00+01:00"),
        (uuid.UUID, str(uuid.UUID(int=255)), str(uuid.UUID(int=255)).upper()),
        (set[str], ["a", "b"], ["b", "a"]),
        (Basket, {}, {"extras": []}),
        (Stamped, {}, {}),
    ],
)
def test_an_unknown_call_is_known_however_it_is_spelt(play, kind, first, second):
    def pay(value: kind, note: str = "none"):
        raise ConnectionError

    run = play([pay], calls(("pay", {"value": first})), calls(("pay", {"value": second})))
    assert codes(run) == ["TOOL_FAILED", "OUTCOME_UNKNOWN"]


def test_an_id_repeated_with_a_default_spelt_out_runs_once(play):
    effects = []
    run = play([payer(effects)], calls((*PAY, "c"), ("pay", {"amount": 5, "currency": "usd"}, "c")))
    assert (effects, [outcome.value for outcome in run.calls]) == ([5], ["paid", "paid"])


def test_a_guard_sees_what_the_handler_will_get_whatever_tools_the_run_has(mock_provider):
    class Guard(tw.Hooks):
        def before_call(self, call):
            raise tw.ToolError(f"No: {call.args}")

    def delete(paths: list[str], force: bool = True): ...

    mock_provider.script(calls(("delete", {"paths": '["a"]'})), "Done.")
    agent = tw.Agent(mock_provider.model("gemini"), tw.Toolbox(hooks=[Guard()]))
    (outcome,) = agent.run("Go.", tools=[delete]).calls
    assert told(outcome)["message"] == "No: {'paths': ['a'], 'force': True}"


def test_an_async_hook_is_refused():
    class Guard(tw.Hooks):
        async def before_call(self, call): ...

    with pytest.raises(tw.InputError, match="before_call is async"):
        tw.Toolbox(hooks=[Guard()])


def test_a_lazy_result_that_fails_is_a_failure(play):
    rows = tw.tool(lambda: (1 / n for n in (1, 0)), name="rows")
    assert codes(play([rows], calls("rows"))) == ["TOOL_FAILED"]


def test_a_tool_error_takes_a_status_and_a_header_as_they_come(play):
    run = play([payer([], tw.ToolError("Gone.", code=404, retry_after="3"))], calls(PAY))
    failure = told(tw.Run.from_json(run.to_json()).calls[0])
    assert (failure["error_code"], failure["retry_after"]) == ("404", 3)


def test_a_runs_time_budget_does_not_trip_a_breaker(mock_provider, release):
    box = tw.Toolbox([tw.tool(lambda: release.wait(), name="slow")], breaker_failures=1)
    with pytest.raises(tw.RunError):
        tw.Agent(mock_provider.model("gemini"), box, max_seconds=0.5).run("Go.")
    release.set()
    assert codes(tw.Agent(mock_provider.model("gemini"), box).run("Go.")) == [None]


def test_a_call_that_never_started_is_not_unknown(mock_provider):
    effects = []
    mock_provider.script(calls(PAY, ("pay", {"amount": 6})), "Done.")
    agent = tw.Agent(mock_provider.model("gemini"), [payer(effects)])
    with agent.stream("Go.") as events:
        starts = (event for event in events if isinstance(event, tw.events.CallStarted))
        next(starts), next(starts)
    assert (events.run.unknown, effects) == ([], [])
    assert codes(agent.resume(events.run)) == [None, None]


@pytest.mark.parametrize(
    ("kind", "first", "second"),
    [
        (pydantic.SecretStr, "aaa", "bbb"),
        (typing.Iterable[int], [1], [2, 3]),
        (decimal.Decimal, "1.000000000000000001", "1.000000000000000099"),
        (datetime.datetime, "2027-01-02T10:00:00.000001Z", "2027-01-02T10:00:00.000002Z"),
    ],
)
def test_different_calls_are_never_taken_for_one(play, kind, first, second):
    effects = []

    @tw.tool(once=True)
    def pay(value: kind):
        effects.append(1)

    play([pay], calls(("pay", {"value": first})), calls(("pay", {"value": second})))
    assert effects == [1, 1]


def test_an_idempotency_key_outlasts_a_lost_answer_whatever_follows_it(play):
    keys, failures = [], [ConnectionError(), tw.ToolError("Busy.", retry_after=0), None]

    @tw.tool(idempotent=True, retries=1)
    def charge(amount: decimal.Decimal, context: tw.Context):
        keys.append(context.idempotency_key)
        if failure := failures.pop(0):
            raise failure

    play([charge], calls(("charge", {"amount": "10.5"})), calls(("charge", {"amount": "10.50"})))
    assert (len(keys), len(set(keys))) == (3, 1)


def test_a_sequential_call_waits_out_one_from_an_earlier_turn(play, release):
    first = tw.tool(lambda: release.wait(), name="first", sequential=True, timeout=0.05)

    def let_go(_):
        release.set()
        return calls(PAY, delay=0.5)

    run = play([first, payer([], sequential=True)], calls("first"), calls(PAY), let_go)
    assert codes(run) == ["TIMEOUT", "TOOL_FAILED", None]


def test_a_sync_run_inside_an_async_tool_of_a_sync_run(mock_provider):
    @tw.tool(timeout=10)
    async def inner():
        return "deep"

    @tw.tool(timeout=10)
    async def outer():
        return tw.Agent(mock_provider.model("gemini"), [inner]).run("Go.").calls[0].value

    assert tw.Agent(mock_provider.model("gemini"), [outer]).run("Go.").calls[0].value == "deep"
