import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, IncompleteRead, RemoteDisconnected
from threading import Barrier

import pytest

from toolwire.core import errors
from toolwire.core.replies import Usage
from toolwire.core.tools import DIALECTS, Tool, ToolChoice
from toolwire.dialects.codec import codec
from toolwire.dialects.failures import provider_error
from toolwire.dialects.parsing import parse
from toolwire.testing import Cut, Drop, Fail, Hang, MockProvider, Say

ASK = {"role": "user", "content": "Hi"}
GEMINI = "/v1beta/models/gemini-3.8-flash:generateContent"
VERTEX = "/v1/projects/p/locations/l/publishers/google/models/gemini-3.8-flash:generateContent"
REQUESTS = {
    "openai-chat": ("/v1/chat/completions", {"model": "gpt-5.4", "messages": [ASK]}),
    "openai-responses": ("/v1/responses", {"model": "gpt-6-sol", "input": [ASK]}),
    "anthropic": ("/v1/messages", {"model": "claude-opus-5-6", "max_tokens": 9, "messages": [ASK]}),
    "gemini": (GEMINI, {"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]}),
}
each_dialect = pytest.mark.parametrize("dialect", DIALECTS)
each_mode = pytest.mark.parametrize("stream", [False, True])


def connect(mock, timeout=30):
    return HTTPConnection(mock.url.removeprefix("http://"), timeout=timeout)


def post(mock, dialect, stream=False, path=None, timeout=30, **fields):
    usual, body = REQUESTS[dialect]
    if stream and dialect == "gemini":
        usual = usual.replace(":generateContent", ":streamGenerateContent?alt=sse")
    elif stream:
        fields["stream"] = True
    connection = connect(mock, timeout)
    try:
        connection.request("POST", path or usual, json.dumps(body | fields))
        response = connection.getresponse()
        return response.status, response.read(), dict(response.getheaders())
    finally:
        connection.close()


def ask(mock, dialect, stream=False, **fields):
    status, body, headers = post(mock, dialect, stream, **fields)
    if status != 200:
        raise provider_error(status, body, headers)
    return parse(body, dialect)


@each_dialect
@each_mode
def test_a_reply_arrives_as_scripted(mock_provider, dialect, stream):
    usage = Usage(100, 20, cached_tokens=60, reasoning_tokens=5)
    mock_provider.script(
        Say("a\n\nb é", calls=[("f", {"x": 1}, "id1")], reasoning="h", usage=usage)
    )
    reply = ask(mock_provider, dialect, stream)
    assert (reply.text, reply.stop, reply.usage) == ("a\n\nb é", "tool_calls", usage)
    assert [(call.id, call.name, call.args) for call in reply.calls] == [("id1", "f", {"x": 1})]
    assert reply.message.parts[0].text == "h"


@each_mode
@pytest.mark.parametrize(("dialect", "stop"), [
    *((dialect, stop) for dialect in DIALECTS for stop in ("length", "refusal")),
    *((dialect, stop) for dialect in ("anthropic", "gemini") for stop in ("pause", "malformed")),
])  # fmt: skip
def test_stop_reasons(mock_provider, dialect, stop, stream):
    mock_provider.script(Say("So", stop=stop))
    assert ask(mock_provider, dialect, stream).stop == stop


@each_dialect
@each_mode
def test_broken_arguments_arrive_as_the_format_allows(mock_provider, dialect, stream):
    mock_provider.script(Say(calls=[("f", '{"a": "cu')]))
    reply = ask(mock_provider, dialect, stream)
    if dialect == "gemini" or (dialect == "anthropic" and not stream):
        assert reply.stop == "malformed"
    else:
        assert reply.calls[0].raw_args == '{"a": "cu'


@each_dialect
@pytest.mark.parametrize(("fail", "kind", "wait"), [
    (Fail(429, retry_after=1.5), errors.RateLimitError, 1.5),
    (Fail(429, quota=True), errors.QuotaError, None),
    (Fail(529), errors.ServerError, None),
    (Fail(502, body="<html>", headers={"Retry-After": "2"}), errors.ServerError, 2),
])  # fmt: skip
def test_faults(mock_provider, dialect, fail, kind, wait):
    mock_provider.script(fail)
    with pytest.raises(kind) as raised:
        ask(mock_provider, dialect)
    assert raised.value.retry_after == wait


@each_dialect
def test_a_cut_reply_has_its_content_and_no_ending(mock_provider, dialect):
    mock_provider.script(*[Cut(Say("half an ans", calls=[("f", {})]))] * 2)
    with pytest.raises(errors.BadReplyError) as raised:
        ask(mock_provider, dialect, stream=True)
    assert (raised.value.partial.text, len(raised.value.partial.calls)) == ("half an ans", 1)
    with pytest.raises(json.JSONDecodeError):
        json.loads(post(mock_provider, dialect)[1])


@each_mode
@pytest.mark.parametrize(("step", "kind"), [
    (Drop(), RemoteDisconnected), (Drop(Say("x")), IncompleteRead),
    (Hang(), TimeoutError), (Hang(Say("x")), TimeoutError), (Say(delay=600), TimeoutError),
])  # fmt: skip
def test_broken_connections(mock_provider, step, kind, stream):
    mock_provider.script(step)
    with pytest.raises(kind):
        post(mock_provider, "anthropic", stream, timeout=0.1 if kind is TimeoutError else 30)


@pytest.mark.parametrize(("dialect", "path", "model"), [
    ("openai-chat", "/openai/deployments/mine/chat/completions?api-version=1", "mine"),
    ("openai-responses", "/openai/v1/responses", "gpt-6-sol"),
    ("anthropic", "/anthropic/v1/messages?beta=true", "claude-opus-5-6"),
    ("anthropic", "/v1/publishers/anthropic/models/claude-x%401:rawPredict", "claude-x@1"),
    ("anthropic", "/model/us.anthropic.claude-x-v1:0/invoke", "us.anthropic.claude-x-v1:0"),
    ("gemini", VERTEX, "gemini-3.8-flash"),
])  # fmt: skip
def test_cloud_paths(mock_provider, dialect, path, model):
    post(mock_provider, dialect, path=path)
    assert [(r.dialect, r.model, r.status) for r in mock_provider.requests] == [
        (dialect, model, 200)
    ]


def test_bad_requests_share_a_connection_that_stays_open(mock_provider):
    connection, statuses = connect(mock_provider), []
    for path, body in [("/nowhere", "{}"), ("/v1/messages", "{"), ("/v1/messages", "[]")]:
        connection.request("POST", path, body)
        with connection.getresponse() as response:
            statuses.append((response.status, response.will_close, bool(response.read())))
    connection.close()
    assert statuses == [(404, False, True), (400, False, True), (400, False, True)]


def test_a_refused_request_takes_no_step(mock_provider):
    mock_provider.script("first")
    assert post(mock_provider, "anthropic", seed=1)[0] == 400
    assert mock_provider.requests[0].refusal.startswith("seed")
    mock_provider.checks = False
    assert ask(mock_provider, "anthropic", seed=1).text == "first"


def test_requests_are_served_together(mock_provider):
    barrier = Barrier(64, timeout=60)
    mock_provider.responder = lambda received: str(barrier.wait())
    with ThreadPoolExecutor(64) as pool:
        assert len(set(pool.map(lambda _: ask(mock_provider, "gemini").text, range(64)))) == 64


def test_a_failing_step_fails_the_test():
    mock = MockProvider()
    mock.script(lambda received: 1 / 0)
    assert post(mock, "gemini")[0] == 400
    with pytest.raises(ZeroDivisionError):
        mock.close()


@pytest.mark.parametrize("mistake", [
    lambda mock: Say({"a": 1}), lambda mock: Say(stop="done"), lambda mock: Fail("429"),
    lambda mock: Say(calls=("f", {})), lambda mock: mock.script(["a"]),
    lambda mock: mock.base_url("claude"),
    lambda mock: MockProvider(port=int(mock.url.rpartition(":")[2])),
])  # fmt: skip
def test_mistakes_are_named_at_once(mock_provider, mistake):
    with pytest.raises(errors.InputError):
        mistake(mock_provider)


@each_dialect
def test_unscripted_it_obeys_the_tool_choice(mock_provider, dialect):
    tools = [Tool(name, "", {"type": "object", "properties": {}}) for name in "ab"]
    model = mock_provider.model("anthropic:claude-haiku-5-5" if dialect == "anthropic" else dialect)
    for choice, names in [(None, ["a"]), (ToolChoice("force", "b"), ["b"]), ("none", [])]:
        reply = model.generate("Hi", tools=tools, tool_choice=choice)
        assert [call.name for call in reply.calls] == names


def test_unscripted_it_fills_an_output_format(mock_provider):
    schema = {"type": "object", "properties": {"n": {"const": 4}}, "required": ["n"]}
    config = {"responseMimeType": "application/json", "responseJsonSchema": schema}
    assert ask(mock_provider, "gemini", generationConfig=config).text == '{"n":4}'


def signed_history(mock, dialect):
    """The request's entries after one signed call and its result."""
    mock.script(Say(calls=[("f", {}, "c1")], reasoning="Plan"))
    wire = codec(dialect)
    result = {
        "anthropic": {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1"}]},
        "gemini": {"parts": [{"functionResponse": {"name": "f", "response": {}}}]},
        "openai-responses": {"type": "function_call_output", "call_id": "c1", "output": ""},
    }[dialect]
    turn = wire.encode_messages([ask(mock, dialect).message])
    return [*REQUESTS[dialect][1][wire.MESSAGES_FIELD], *turn, result]


def refused(mock, dialect, entries, **fields):
    post(mock, dialect, **{codec(dialect).MESSAGES_FIELD: entries}, **fields)
    return mock.requests[-1].refusal


@pytest.mark.parametrize(("dialect", "words"), [
    ("anthropic", "Invalid `signature`"),
    ("gemini", "Corrupted"),
    ("openai-responses", "could not be verified"),
])  # fmt: skip
def test_a_signature_must_come_back_unchanged(mock_provider, dialect, words):
    history = signed_history(mock_provider, dialect)
    with MockProvider() as restarted:
        assert refused(restarted, dialect, history) is None
    changed = json.loads(json.dumps(history).replace("Vtb2Nr", "Vtb2NrA"))
    assert words in refused(mock_provider, dialect, changed)


def test_a_signature_is_valid_only_at_its_issuer(mock_provider):
    history = signed_history(mock_provider, "gemini")
    assert "Corrupted" in refused(mock_provider, "gemini", history, path=VERTEX)
    signature = signed_history(mock_provider, "anthropic")[1]["content"][0]["signature"]
    history[1]["parts"][-1]["thoughtSignature"] = signature
    assert "Corrupted" in refused(mock_provider, "gemini", history)


def test_p20_a_calls_item_id_needs_its_reasoning(mock_provider):
    history = signed_history(mock_provider, "openai-responses")
    del history[1]
    assert "required 'reasoning' item" in refused(mock_provider, "openai-responses", history)
    del history[1]["id"]
    assert refused(mock_provider, "openai-responses", history) is None


MARKED = {"role": "user", "content": [{"type": "text", "text": "Hi", "cache_control": {}}]}
DROP = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}


@pytest.mark.parametrize(("first", "fields", "bound"), [
    (MARKED, {"max_tokens": 50}, False),
    ({**ASK, "content": "Ho"}, {}, True),
    (ASK, {"system": "New"}, True),
    (ASK, {"tools": [{"name": "g", "input_schema": {"type": "object"}}]}, True),
    (ASK, {"system": "New", "model": "claude-opus-5"}, False),
    (ASK, {"system": "New", "thinking": DROP}, False),
])  # fmt: skip
def test_p22_thinking_is_bound_to_its_prefix(mock_provider, first, fields, bound):
    history = [first, *signed_history(mock_provider, "anthropic")[1:]]
    found = refused(mock_provider, "anthropic", history, **fields)
    assert "different conversation" in found if bound else found is None


def test_p19_thinking_text_is_signed(mock_provider):
    history = signed_history(mock_provider, "anthropic")
    history[1]["content"][0]["thinking"] = "Edited"
    assert "Invalid `signature`" in refused(mock_provider, "anthropic", history)


def test_the_pytest_plugin_loads_no_server():
    code = "import sys, toolwire.testing.fixtures; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name for name in loaded if name.startswith("toolwire.testing.")} == {
        "toolwire.testing.fixtures"
    }
