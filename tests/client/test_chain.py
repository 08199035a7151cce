import time
from itertools import permutations

import pytest

from tests.client.wires import Face, ask
from toolwire.client import policy
from toolwire.client.chain import MAX_PAUSES, Chain, Exchange
from toolwire.client.prompts import user_message
from toolwire.core import errors
from toolwire.core.events import ArgumentsDelta, Retrying
from toolwire.core.flow import Sleep, drive
from toolwire.core.hooks import Hooks
from toolwire.core.messages import Message
from toolwire.core.outcomes import failure
from toolwire.core.replies import Usage
from toolwire.core.requests import Request, Settings
from toolwire.core.tools import DIALECTS, Builtin, Declaration, ToolChoice
from toolwire.state.stores import open_store
from toolwire.testing import Cut, Drop, Fail, Say

EMPTY = {"type": "object", "properties": {}}
TOOLS = [Declaration("look", "Look.", EMPTY), Declaration("leap", "Leap.", EMPTY)]
DOWN = Fail(503)


@pytest.fixture
def mock(mock_provider):
    return mock_provider


@pytest.fixture
def slept(monkeypatch):
    seconds = []
    monkeypatch.setattr(Sleep, "perform", lambda sleep: seconds.append(sleep.seconds))
    return seconds


def pair(mock, **options):
    return [mock.model("anthropic", **options), mock.model("gemini", **options)]


def asked(mock):
    return "".join(received.dialect[0] for received in mock.requests)


def shown(events):
    """The text on screen, for a consumer that clears it at each `Retrying`."""
    text = ""
    for event in events:
        text = "" if isinstance(event, Retrying) else text + getattr(event, "text", "")
    return text


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "fault", [Cut(Say("half an")), Drop(Say("half an")), Fail(500, after=Say("half an")), DOWN]
)
def test_p31_a_failed_stream_is_retried_and_its_deltas_withdrawn(mock, face, dialect, fault):
    mock.script(fault, Say("whole", usage=Usage(7, 3)))
    events, exchange = [], Exchange()
    reply = face.watch(ask(mock.model(dialect), stream=True, exchange=exchange), events.append)
    assert reply.text == shown(events) == "whole"
    assert exchange.messages == [reply.message]
    assert [bool(attempt.error) for attempt in exchange.attempts] == [True, False]
    assert exchange.attempts[1].usage == Usage(7, 3)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_p31_the_last_error_carries_the_partial_reply(mock, dialect):
    mock.script(Cut(Say("half an answer")))
    with pytest.raises(errors.BadReplyError) as caught:
        drive(ask(mock.model(dialect, retries=0), stream=True))
    assert caught.value.partial.text.startswith("half")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_p43_the_servers_delay_is_obeyed(mock, slept, dialect):
    mock.script(Fail(429, retry_after=30), "ok")
    assert (drive(ask(mock.model(dialect))).text, slept) == ("ok", [30])


def test_p43_backoff_doubles_up_to_a_cap_and_layers_do_not_multiply(mock, slept, monkeypatch):
    monkeypatch.setattr(policy, "FIRST_BACKOFF", 0.5)
    mock.responder = lambda _: DOWN
    with pytest.raises(errors.ServerError):
        drive(ask(mock.model("anthropic", retries=6)))
    assert len(mock.requests) == 7
    assert all(
        0.75 <= wait / most <= 1 for wait, most in zip(slept, [0.5, 1, 2, 4, 8, 8], strict=True)
    )


@pytest.mark.parametrize(("delay", "seconds_left"), [(61, None), (30, 20)])
def test_p43_a_delay_that_is_too_long_is_not_sat_out(mock, slept, delay, seconds_left):
    mock.script(Fail(429, retry_after=delay))
    deadline = seconds_left and time.monotonic() + seconds_left
    with pytest.raises(errors.RateLimitError) as caught:
        drive(ask(mock.model("gemini"), deadline=deadline))
    assert (caught.value.retry_after, slept) == (delay, [])


@pytest.mark.parametrize(
    ("faults", "order"),
    [
        pytest.param([Fail(429, quota=True)], "ag", id="quota"),
        pytest.param([Fail(429, retry_after=30)], "ag", id="long-delay"),
        pytest.param([Fail(429, retry_after=2)], "aa", id="short-delay"),
        pytest.param([Fail(401)], "ag", id="key"),
        pytest.param([Fail(404)], "ag", id="retired"),
        pytest.param([Fail(500, headers={"x-should-retry": "false"})], "ag", id="told-not-to"),
        pytest.param([DOWN] * 3, "aaag", id="down"),
    ],
)
def test_p43_when_to_fail_over(mock, slept, faults, order):
    mock.script(*faults, "ok")
    assert (drive(ask(pair(mock))).text, asked(mock)) == ("ok", order)


@pytest.mark.parametrize(
    "fault",
    [
        Fail(400, "messages.1: unexpected role"),
        Fail(400, "prompt is too long"),
        Fail(500, "Failed to parse tool call arguments as JSON"),
    ],
)
def test_p43_a_hopeless_request_is_sent_once(mock, fault):
    mock.script(fault)
    with pytest.raises(errors.BadRequestError):
        drive(ask(pair(mock)))
    assert asked(mock) == "a"


@pytest.mark.parametrize(("first", "second"), list(permutations(DIALECTS, 2)))
def test_a_fallback_takes_over_the_history(mock, first, second):
    models = [mock.model(first, retries=0), mock.model(second)]
    chain, exchange = Chain(models, TOOLS), Exchange()
    mock.script(Say(calls=[("look", {}), ("leap", {})], reasoning="hm"), DOWN, "done")
    turn = drive(ask(chain))
    results = Message("tool", tuple(failure(call, "DENIED", "No.") for call in turn.calls))
    request = Request(messages=[user_message("Hello"), turn.message, results])
    assert drive(chain.ask(request, exchange)).text == "done"
    assert (exchange.model, exchange.plan.profile.dialect) == (models[1], second)
    assert [received.status for received in mock.requests] == [200, 503, 200]


def test_when_all_fail_the_error_tells_of_each(mock):
    mock.script(Fail(429, "Spent.", quota=True), Fail(503, "Busy."))
    with pytest.raises(errors.ServerError, match=r"anthropic:.*Spent.*\nThen gemini:.*Busy"):
        drive(ask(pair(mock, retries=0)))


def test_an_open_breaker_makes_a_model_the_last_resort_of_every_chain_on_its_store(mock):
    models, store = pair(mock, retries=0), open_store(None)
    mock.responder = lambda received: DOWN if received.dialect == "anthropic" else "ok"
    for _ in range(7):
        drive(ask(Chain(models, store=store)))
    assert asked(mock) == "ag" * 5 + "gg"
    mock.requests.clear()
    mock.script(DOWN, "back", "alone")
    assert drive(ask(Chain(models, store=store))).text == "back"
    assert drive(ask(Chain(models[:1], store=store))).text == "alone"
    assert asked(mock) == "gaa"


def test_bad_requests_do_not_open_a_breaker(mock):
    chain = Chain(pair(mock))
    mock.responder = lambda _: Fail(400, "No.")
    for _ in range(7):
        with pytest.raises(errors.BadRequestError):
            drive(ask(chain))
    assert asked(mock) == "a" * 7


def test_building_a_chain_checks_every_model(mock):
    tools = [Declaration(f"t{number}", "", EMPTY) for number in range(129)]
    with pytest.raises(errors.NotPortable, match="128"):
        Chain([mock.model("anthropic"), mock.model("openai-chat")], tools)


def test_a_known_400_is_learnt_once_for_the_model(mock):
    model, exchange = mock.model("anthropic:claude-haiku-4-5", retries=0), Exchange()
    refusal = 'tool_choice: type "tool" and "any" are not supported for this model'
    mock.script(Fail(400, refusal))
    for _ in range(2):
        assert drive(ask(model, tools=TOOLS, choice=ToolChoice("any"), exchange=exchange)).calls
    modes = [received.body.get("tool_choice", {}).get("type", "auto") for received in mock.requests]
    assert modes == ["any", "auto", "auto"]
    assert "adapted" in [note.code for note in exchange.notes]
    assert [message.role for message in exchange.messages] == ["user", "assistant"] * 2
    mock.script(Fail(400, refusal))
    with pytest.raises(errors.BadRequestError):
        drive(ask(model, tools=TOOLS))


@pytest.mark.parametrize("dialect", ["gemini", "anthropic"])
def test_p33_a_malformed_turn_is_retried_within_a_bound(mock, dialect):
    model, exchange = mock.model(dialect, retries=0), Exchange()
    malformed = Say(stop="malformed", usage=Usage(5, 1))
    mock.script(malformed, "ok", *[malformed] * 3)
    assert drive(ask(model, exchange=exchange)).text == "ok"
    assert (len(exchange.messages), exchange.attempts[0].usage) == (1, Usage(5, 1))
    with pytest.raises(errors.BadReplyError, match="malformed"):
        drive(ask(model))
    assert len(mock.requests) == 5


def test_p33_a_paused_turn_is_sent_back_and_joined(mock):
    mock.script(Say("One,", stop="pause", usage=Usage(5, 1)), DOWN, Say(" two.", usage=Usage(6, 2)))
    events, exchange = [], Exchange()
    flow = ask(mock.model("anthropic"), stream=True, exchange=exchange)
    reply = Face(None).watch(flow, events.append)
    assert reply.text == shown(events) == "One, two."
    assert (reply.stop, reply.usage, exchange.messages) == ("end", Usage(11, 3), [reply.message])
    assert [entry["role"] for entry in mock.requests[-1].body["messages"]] == ["user", "assistant"]


def test_p33_a_continuation_repeats_the_request_with_its_token(mock):
    content = {"role": "model", "parts": [{"text": "One,"}]}
    piece = {"content": content, "finishReason": "CONTINUATION", "continuationToken": "dG9r"}
    mock.script(Fail(200, body={"candidates": [piece]}), " two.")
    assert drive(ask(mock.model("gemini"))).text == "One, two."
    first, second = (received.body for received in mock.requests)
    assert second == first | {"continuationToken": "dG9r"}


def test_p33_pauses_are_bounded(mock):
    mock.responder = lambda _: Say("On.", stop="pause")
    with pytest.raises(errors.RunError, match="pauses"):
        drive(ask(mock.model("anthropic")))
    assert len(mock.requests) == MAX_PAUSES + 1


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("miss", [Say("I would rather talk."), Say(calls=[("leap", {})])])
def test_an_ignored_choice_is_asked_for_again(mock, dialect, miss):
    mock.script(miss, Say(calls=[("look", {})]))
    exchange, choice = Exchange(), ToolChoice("force", "look")
    reply = drive(ask(mock.model(dialect), tools=TOOLS, choice=choice, exchange=exchange))
    assert [call.name for call in reply.calls] == ["look"]
    assert "calling the tool `look`" in str(mock.requests[1].body)
    assert exchange.messages[-1] == reply.message


def test_a_forced_builtin_is_left_to_the_provider(mock):
    mock.script("It rains.")
    tools, choice = [*TOOLS, Builtin("web_search")], ToolChoice("force", "web_search")
    assert (
        drive(ask(mock.model("openai-responses"), tools=tools, choice=choice)).text == "It rains."
    )


def test_a_call_forced_through_the_output_format_is_not_streamed_as_text(mock, face):
    mock.checks = False  # They are OpenAI's, which takes no such format.
    mock.script('{"name": "look", "arguments": {}}')
    events = []
    flow = ask(mock.model("llama-cpp:m"), tools=TOOLS, choice=ToolChoice("any"), stream=True)
    assert face.watch(flow, events.append).calls[0].name == "look"
    assert events == [ArgumentsDelta(0, "look", "{}")]


@pytest.mark.parametrize("stop", ["refusal", "length"])
def test_refused_and_truncated_replies_are_returned(mock, stop):
    mock.script(Say("No", stop=stop))
    assert drive(ask(mock.model("anthropic"), tools=TOOLS, choice=ToolChoice("any"))).stop == stop


def test_objections_end_after_the_given_tries(mock):
    exchange = Exchange()
    with pytest.raises(errors.RunError, match="Shorter") as caught:
        drive(
            ask(
                mock.model("gemini"),
                exchange=exchange,
                check=lambda _: user_message("Shorter."),
                tries=2,
            )
        )
    assert caught.value.reason == "invalid_reply"
    assert [message.role for message in exchange.messages] == ["assistant", "user"] * 2
    assert [len(received.body["contents"]) for received in mock.requests] == [1, 3]


def test_hooks_surround_every_request(mock):
    seen = []

    class Spy(Hooks):
        def before_request(self, model, request):
            seen.append(model)

        def after_request(self, attempt, reply):
            seen.append(attempt.error or reply.text)

    model = mock.model("anthropic")
    mock.script(DOWN, "ok", "again")
    drive(ask(Chain([model], hooks=[Spy()])))
    drive(ask(model, exchange=Exchange(hooks=[Spy()])))
    assert seen == [model.spec, "ServerError", model.spec, "ok", model.spec, "again"]


def test_a_requests_settings_override_the_models(mock):
    chain = Chain([mock.model("gemini:gemini-2.5-flash", max_tokens=99, temperature=1)])
    request = Request(messages=[user_message("?")], settings=Settings(temperature=0))
    drive(chain.ask(request, Exchange()))
    assert mock.requests[0].body["generationConfig"] == {"maxOutputTokens": 99, "temperature": 0}


def test_patience_shortens_the_wait_and_a_failed_requests_notes_are_known(mock, slept):
    mock.script(Fail(429, retry_after=2), Fail(429, retry_after=3))
    chain = Chain([mock.model("anthropic")], [Declaration("a.b", "", EMPTY)], patience=2)
    exchange = Exchange()
    with pytest.raises(errors.RateLimitError):
        drive(ask(chain, exchange=exchange))
    assert (slept, [note.code for note in exchange.sending]) == ([2], ["name-aliased"])
