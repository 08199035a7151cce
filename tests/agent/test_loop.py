"""The loop, in every dialect and through every face."""

import asyncio
import gc
import itertools
import os
import pickle
import signal
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import toolwire as tw
from tests.driving import DIALECTS, FACES, MODES, calls, codes, go
from toolwire.dialects.codec import codec
from toolwire.dialects.parsing import decode_request
from toolwire.testing import Cut, Fail, Say

OSLO, ROME = ("weather", {"city": "Oslo"}), ("weather", {"city": "Rome"})


def weather(city: str) -> dict:
    """The weather in a city."""
    return {"city": city, "sky": "clear"}


def sent(mock, index=-1):
    received = mock.requests[index]
    return decode_request(received.body, received.dialect)


@pytest.mark.parametrize("face", FACES)
@pytest.mark.parametrize("dialect", DIALECTS)
def test_parallel_calls_then_an_answer_then_a_follow_up(mock_provider, dialect, face):
    mock_provider.script(
        calls(OSLO, ROME, reasoning="Two cities.", usage=tw.Usage(10, 2)),
        Say("Clear in both.", usage=tw.Usage(30, 4, cached_tokens=10)),
        "You are welcome.",
    )
    agent = tw.Agent(mock_provider.model(dialect), [weather], instructions="Be brief.")
    run = go(face, agent, "Oslo and Rome?")
    assert (run.done, run.text, run.output) == (True, "Clear in both.", "Clear in both.")
    assert [outcome.value["city"] for outcome in run.calls] == ["Oslo", "Rome"]
    assert [message.role for message in run.messages] == ["user", "assistant", "tool", "assistant"]
    assert (run.usage, run.usage.cache_hit_rate) == (tw.Usage(40, 6, cached_tokens=10), 0.25)
    assert sent(mock_provider).messages[0].text == "Be brief."
    later = go(face, agent, "Thanks.", history=run.messages)
    assert (later.text, len(later.messages), later.calls) == ("You are welcome.", 6, [])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_p22_each_request_extends_the_one_before(mock_provider, dialect):
    mock_provider.script(calls(OSLO, reasoning="A."), calls("nope", reasoning="B."), "Done.")
    tw.Agent(mock_provider.model(dialect), [weather], prompt_cache=False).run("Go.")
    field = codec(dialect).MESSAGES_FIELD
    for before, after in itertools.pairwise(r.body for r in mock_provider.requests):
        assert {**after, field: after[field][: len(before[field])]} == before


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_stream_tells_each_step_as_it_happens(mock_provider, dialect):
    mock_provider.script(calls(OSLO), Cut(Say("Clear and")), "Clear skies.")
    with tw.Agent(mock_provider.model(dialect), [weather]).stream("Go.") as events:
        seen = [event for event in events if not isinstance(event, tw.events.Noted)]
    kinds = [kind for kind, _ in itertools.groupby(type(event).__name__ for event in seen)]
    assert kinds[kinds.index("Replied") :][:3] == ["Replied", "CallStarted", "CallFinished"]
    assert kinds[-3:] == ["Retrying", "TextDelta", "Replied"]
    assert events.run.text == "Clear skies."


def test_leaving_a_stream_stops_the_run_and_it_can_be_resumed(mock_provider):
    mock_provider.script(calls(OSLO), "Done.")
    agent = tw.Agent(mock_provider.model("anthropic"), [weather])
    with agent.stream("Go.") as events:
        next(event for event in events if isinstance(event, tw.events.CallStarted))
    assert (events.run.calls, events.run.messages[-1].role) == ([], "tool")
    assert codes(agent.resume(events.run)) == [None]


@pytest.mark.parametrize(("source", "target"), list(itertools.permutations(DIALECTS, 2)))
@pytest.mark.parametrize("face", ["run", "astream"])
def test_p41_failover_keeps_the_results_and_repeats_no_tool(mock_provider, source, target, face):
    effects = []
    send = tw.tool(lambda to: effects.append(to), name="send")
    invoices = calls(("send", {"to": "a"}), ("send", {"to": "b"}), reasoning="Both.")
    mock_provider.script(invoices, Fail(529), calls(OSLO, reasoning="Next."), Fail(529), "Sent.")
    first, second = (mock_provider.model(dialect, retries=0) for dialect in (source, target))
    run = go(face, tw.Agent(first, [send, weather], fallback=[second]))
    assert (run.text, sorted(effects)) == ("Sent.", ["a", "b"])
    assert [r.dialect for r in mock_provider.requests] == [source, source, target, source, target]
    assert [len(m.parts) for m in sent(mock_provider).messages if m.role == "tool"] == [2, 1]


def test_a_fallback_that_cannot_take_the_tools_is_found_at_once(mock_provider):
    tools = [tw.Tool(f"tool_{n}", "", {"type": "object"}) for n in range(2)]
    computer = {"type": "computer_20250124", "name": "computer"}
    with pytest.raises(tw.NotPortable, match="computer"):
        tw.Agent(mock_provider.model("anthropic"), [*tools, computer], fallback=["groq:llama"])


@pytest.mark.parametrize("source", DIALECTS)
def test_history_may_be_in_any_dialect(mock_provider, source):
    mock_provider.script(calls(OSLO), "Clear.", "Yes.")
    tw.Agent(mock_provider.model(source), [weather]).run("Oslo?")
    history = mock_provider.requests[-1].body[codec(source).MESSAGES_FIELD]
    run = tw.Agent(mock_provider.model("gemini"), [weather]).run("Sure?", history=history)
    assert [message.role for message in run.messages[:4]] == ["user", "assistant", "tool", "user"]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("choice", ["any", tw.ToolChoice("force", "weather")])
def test_p40_a_forced_choice_holds_for_the_first_step_only(mock_provider, dialect, choice):
    mock_provider.script("No need.", calls(OSLO), "Clear.")
    run = tw.Agent(mock_provider.model(dialect), [weather], tool_choice=choice).run("Go.")
    assert (codes(run), run.text) == ([None], "Clear.")
    assert sent(mock_provider).choice in (None, tw.ToolChoice("auto"))


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("choice", ["none", tw.ToolChoice("auto", allowed=["other"])])
def test_a_call_that_the_choice_forbids_does_not_run(mock_provider, dialect, choice):
    mock_provider.script(calls(OSLO), "Fine.")
    tools = [weather, tw.tool(weather, name="other")]
    run = tw.Agent(mock_provider.model(dialect), tools, tool_choice=choice).run("Go.")
    assert None not in codes(run)


@pytest.mark.parametrize(
    ("options", "step", "reason", "requests"),
    [
        ({"max_steps": 3}, calls(OSLO), "max_steps", 3),
        ({"max_total_tokens": 250}, calls(OSLO, usage=tw.Usage(90, 10)), "max_total_tokens", 3),
        ({"max_cost": 1}, calls(OSLO, usage=tw.Usage(0, 1_000_000)), "max_cost", 1),
        ({}, calls("nope"), "repeats", 10),
        ({}, Say("I cannot.", stop="refusal"), "refusal", 1),
        ({}, calls(OSLO, stop="refusal"), "refusal", 1),
        ({}, Say("Half an ans", stop="length"), "max_tokens", 1),
    ],
)
def test_p40_a_run_that_cannot_answer_says_why(mock_provider, options, step, reason, requests):
    mock_provider.responder = lambda _: step
    model = mock_provider.model("anthropic:claude-sonnet-4-6")
    with pytest.raises(tw.RunError) as caught:
        tw.Agent(model, [weather], **options).run("Go.")
    run = caught.value.run
    assert (caught.value.reason, len(mock_provider.requests), run.done) == (reason, requests, False)
    assert reason != "refusal" or run.calls == []
    with pytest.raises(tw.RunError, match="no answer yet"):
        _ = run.output
    mock_provider.script("As history.", "Resumed.")
    agent = tw.Agent(model, [weather])
    assert agent.run("Go on.", history=run.messages).text == "As history."
    assert agent.resume(run).text == "Resumed."


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("step", [calls("wait"), Say("Late.", delay=60)])
def test_the_time_budget_cuts_short_tools_and_requests(mock_provider, mode, step):
    mock_provider.script(step)
    wait = tw.tool(lambda: time.sleep(30), name="wait")
    with pytest.raises(tw.RunError) as caught:
        go(mode, tw.Agent(mock_provider.model("gemini"), [wait], max_seconds=0.5))
    assert caught.value.reason == "max_seconds"


def test_an_unknown_price_is_none_and_cannot_be_budgeted(mock_provider):
    model = mock_provider.model("openai-chat:home-made")
    assert tw.Agent(model).run("Hi.").cost is None
    with pytest.raises(tw.InputError, match="price of openai-chat:home-made is unknown"):
        tw.Agent(model, max_cost=1)


def test_a_provider_error_carries_the_run_which_can_be_resumed(mock_provider):
    mock_provider.script(calls(OSLO), Fail(401), "Clear.")
    agent = tw.Agent(mock_provider.model("anthropic"), [weather])
    with pytest.raises(tw.errors.AuthenticationError) as caught:
        agent.run("Go.")
    run = agent.resume(caught.value.run)
    assert (run.text, codes(run), len(run.attempts)) == ("Clear.", [None], 3)


def test_p42_cancelling_leaves_a_result_for_every_call(mock_provider):
    mock_provider.script(calls(OSLO, "slow", "later"), calls("slow"), "Done.")
    started = []

    async def slow():
        started.append(1)
        await asyncio.Event().wait()

    later = tw.tool(lambda: "ran", name="later", sequential=True)
    agent = tw.Agent(mock_provider.model("anthropic"), [weather, slow, later])

    async def cancel():
        async with agent.astream("Go.") as events, asyncio.timeout(None) as timer:
            cancel.run = events.run
            async for event in events:
                if isinstance(event, tw.events.CallFinished):
                    timer.reschedule(0)

    with pytest.raises(TimeoutError):
        asyncio.run(cancel())
    assert [result.is_error for result in cancel.run.messages[-1].parts] == [False, True, True]
    assert [outcome.name for outcome in cancel.run.unknown] == ["slow"]
    assert codes(agent.resume(cancel.run)) == [None, "OUTCOME_UNKNOWN", None, "OUTCOME_UNKNOWN"]
    assert started == [1]


@pytest.mark.parametrize("inline", [False, True])
def test_ctrl_c_carries_the_run(mock_provider, request, inline):
    # A process started in the background inherits an order to ignore Ctrl-C.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))

    def interrupted():
        time.sleep(0.3)  # Until the caller is waiting.
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(5)

    mock_provider.script(calls("interrupted"))
    with pytest.raises(KeyboardInterrupt) as caught:
        tw.Agent(mock_provider.model("gemini"), [tw.tool(interrupted, inline=inline)]).run("Go.")
    assert codes(caught.value.run) == ["OUTCOME_UNKNOWN"]


def test_a_run_may_have_its_own_tools_and_instructions(mock_provider):
    agent = tw.Agent(mock_provider.model("anthropic"), [weather], instructions="Usual.")
    run = agent.run("Go.", tools=[tw.tool(lambda: 1, name="one")], instructions="Special.")
    assert (run.calls[0].name, sent(mock_provider).messages[0].text) == ("one", "Special.")
    assert agent.run("Go.").calls[0].name == "weather"


def test_hooks_see_each_stage_in_order(mock_provider):
    seen, hooks = [], tw.Hooks()
    for stage in ("run", "request", "call"):
        for name in (f"before_{stage}", f"after_{stage}"):
            setattr(hooks, name, lambda *_, name=name: seen.append(name))
    tw.Agent(mock_provider.model("anthropic"), [weather], hooks=[hooks]).run("Go.")
    request = ["before_request", "after_request"]
    assert seen == ["before_run", *request, "before_call", "after_call", *request, "after_run"]


def test_sync_calls_work_inside_a_running_loop(mock_provider):
    async def fetch():
        return "fetched"

    async def cell():
        return tw.Agent(mock_provider.model("anthropic"), [fetch]).run("Go.")

    assert asyncio.run(cell()).calls[0].value == "fetched"


def test_threads_share_one_agent(mock_provider):
    def echo(context: tw.Context[int]):
        return [context.value, threading.current_thread().daemon]

    agent = tw.Agent(mock_provider.model("openai-responses"), [echo])
    with ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(lambda n: agent.run("Go.", context=n), range(40)))
    assert [run.calls[0].value for run in runs] == [[n, True] for n in range(40)]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_an_agent_works_after_fork(mock_provider):
    agent = tw.Agent(mock_provider.model("anthropic"), [tw.tool(weather, timeout=10)])
    agent.run("Go.")
    if (child := os.fork()) == 0:
        try:
            os._exit(0 if codes(agent.run("Go.")) == [None] else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert codes(agent.run("Go.")) == [None]


def test_a_run_can_be_pickled(mock_provider):
    run = tw.Agent(mock_provider.model("anthropic"), [weather]).run("Go.")
    copy = pickle.loads(pickle.dumps(run))
    assert (copy.messages, copy.calls, copy.output) == (run.messages, run.calls, run.output)


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda agent: agent.run("Go.", histroy=[]), "'histroy' is not an option"),
        (lambda agent: agent.run("Go.", run_id=7), "run_id must be"),
        (lambda agent: agent.resume("order-1"), "without a store"),
    ],
)
def test_misuse_is_explained(mock_provider, misuse, words):
    with pytest.raises(tw.InputError, match=words):
        misuse(tw.Agent(mock_provider.model("anthropic")))


@pytest.mark.parametrize(
    "option",
    [
        {"hooks": tw.Hooks()},
        {"hooks": [tw.Hooks]},
        {"max_steps": None},
        {"max_tools": 10.5},
        {"instructions": ["Be brief."]},
        {"store": ":memory:"},
    ],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(tw.InputError, match=next(iter(option))):
        tw.Agent("anthropic:claude-sonnet-5-6", **option)


def test_a_turn_that_ends_without_a_word_is_noted(mock_provider):
    mock_provider.script(Say(""))
    run = tw.Agent(mock_provider.model("anthropic")).run("Go.")
    assert (run.done, [note.code for note in run.notes]) == (True, ["empty-answer"])


def test_results_read_well_in_a_notebook(mock_provider):
    agent = tw.Agent("openai:gpt-6-sol", [tw.tool(lambda: "x" * 10_000, name="page")])
    run = agent.run("Hi")
    assert repr(agent) == "<Agent on openai:gpt-6-sol with Toolbox(['page'])>"
    assert "done, 1 call, " in repr(run)
    assert repr(run.calls[0]).startswith("<Outcome page({}) -> 'xxx")
    assert len(repr(run.calls)) < 300


@pytest.mark.parametrize(
    ("step", "requests"),
    [(Say("Hm.", stop="pause", usage=tw.Usage(90, 10)), 3), (calls(OSLO, usage=tw.Usage()), 1)],
)
def test_a_token_budget_holds_through_pauses_and_missing_usage(mock_provider, step, requests):
    mock_provider.responder = lambda _: step
    with pytest.raises(tw.RunError) as caught:
        tw.Agent(mock_provider.model("anthropic"), [weather], max_total_tokens=250).run("Go.")
    assert (caught.value.reason, len(mock_provider.requests)) == ("max_total_tokens", requests)


def test_a_turn_that_paused_keeps_its_thinking(mock_provider):
    mock_provider.script(Say("Hm.", stop="pause", reasoning="First."), calls(OSLO), "Done.")
    run = tw.Agent(mock_provider.model("anthropic"), [weather]).run("Go.")
    assert (run.notes, "First." in str(mock_provider.requests[-1].body)) == ([], True)


def test_a_callers_cache_marker_stays_and_ours_still_follows_the_conversation(mock_provider):
    hour = {"type": "ephemeral", "ttl": "1h"}
    history = [{"role": "user", "content": [{"type": "text", "text": "A", "cache_control": hour}]}]
    tw.Agent(mock_provider.model("anthropic"), [weather]).run("Go.", history=history)
    body = mock_provider.requests[-1].body
    assert body["messages"][0]["content"][0]["cache_control"] == hour
    assert body["cache_control"] == {"type": "ephemeral"}


@pytest.mark.parametrize("fails", [False, True])
def test_a_run_that_its_own_outcome_refers_to_is_collected(mock_provider, fails):
    holder = []

    def hold() -> list:
        """Keep a list."""
        if fails:
            raise tw.ToolError("No.")
        return holder

    mock_provider.script(calls(("hold", {})), "Done.")
    run = tw.Agent(mock_provider.model("anthropic"), [tw.tool(hold, inline=True)]).run("Go.")
    [outcome] = run.calls
    if fails:
        outcome.exception.run = run
    holder.append(run)
    alive = weakref.ref(run)
    run = outcome = holder = None
    gc.collect()
    assert alive() is None


def test_a_loop_that_shuts_down_blames_no_tool(mock_provider, caplog):
    async def slow() -> None:
        """Take long."""
        started.append(asyncio.current_task())
        await asyncio.sleep(60)

    async def main():
        running = asyncio.create_task(agent.arun("Go."))
        while not started:
            await asyncio.sleep(0.01)
        started[0].cancel()
        running.cancel()
        with pytest.raises(asyncio.CancelledError) as caught:
            await running
        return caught.value.run

    started = []
    mock_provider.script(calls(("slow", {})))
    agent = tw.Agent(mock_provider.model("anthropic"), [slow])
    assert [outcome.error for outcome in asyncio.run(main()).unknown] == ["OUTCOME_UNKNOWN"]
    assert not caplog.records
