"""Recorded traffic through the two OpenAI codecs, and what the official SDK makes of our output."""

import copy
import json

import httpx2
import openai
import pydantic
import pytest
from msgspec.structs import replace
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent

import toolwire as tw
from tests.support import traffic
from toolwire.core import errors
from toolwire.core.messages import Media, Message, Origin, Text, ToolCall, ToolResult
from toolwire.core.requests import OutputFormat, Request, Settings
from toolwire.core.tools import DIALECTS, Declaration
from toolwire.dialects.codec import codec
from toolwire.dialects.failures import provider_error, status_of
from toolwire.dialects.sse import SSEParser

CHAT, RESPONSES = "openai-chat", "openai-responses"
pytestmark = pytest.mark.parametrize("dialect", [CHAT, RESPONSES])

# A field that is left out means the same as any of these, or as null or an empty list.
DEFAULTS = {"description": "", "detail": "auto", "tool_choice": "auto", "refusal": ""}
DEFAULTS |= {"content": "", "arguments": "{}", "type": "function", "strict": False}
DEFAULTS |= {"custom": {"name": "", "input": ""}}
DEFAULTS |= {"function_call": {"name": "", "arguments": ""}, "parallel_tool_calls": True}


def respelt(value, key=None):
    if key in ("parameters", "schema"):
        return value
    if isinstance(value, list):
        return [respelt(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: respelt(item, key)
        for key, item in value.items()
        if item not in (None, []) and item != DEFAULTS.get(key)
    }


def test_a_recorded_request_loses_nothing(dialect):
    wire = codec(dialect)
    for record in traffic(dialect):
        if body := record["request"]:
            before = copy.deepcopy(body)
            again = wire.encode_request(wire.decode_request(body))
            assert body == before
            assert respelt(again) == respelt(body), record["id"]


def test_a_recorded_reply_loses_nothing(dialect):
    wire = codec(dialect)
    for record in traffic(dialect):
        if record["status"] == 200 and (body := record.get("response")):
            reply = wire.decode_reply(body)
            again, wanted = respelt(wire.encode_reply(reply)), respelt(body)
            # What clients need is filled in where a server left it out.
            assert {key: again[key] for key in wanted} == filled_in(wanted, reply), record["id"]


def filled_in(body, reply):
    for choice in body.get("choices", ()):
        choice["finish_reason"] = choice["finish_reason"] or reply.stop.replace("end", "stop")
        for wire, call in zip(
            choice["message"].get("tool_calls", ()), reply.message.calls, strict=True
        ):
            wire["id"] = wire["id"] or call.id
    return body


def serving(content, status=200):
    """An SDK client whose every request is answered with `content`, in this process."""
    kind = "text/event-stream" if isinstance(content, bytes) else "application/json"
    content = content if isinstance(content, bytes) else json.dumps(content)
    transport = httpx2.MockTransport(
        lambda _: httpx2.Response(status, content=content, headers={"content-type": kind})
    )
    client = httpx2.Client(transport=transport)
    return openai.OpenAI(
        api_key="k", base_url="http://127.0.0.1", http_client=client, max_retries=0
    )


def accumulated(dialect, data):
    client = serving(data)
    if dialect == CHAT:
        with client.chat.completions.stream(model="m", messages=[]) as stream:
            stream.until_done()
            return stream.current_completion_snapshot
    with client.responses.stream(model="m", input="") as stream:
        return list(stream)[-1].response


def streamed(dialect, reply, *, text_first):
    encoder = codec(dialect).stream_encoder("id_1", "m")
    halves = (reply.text[:3], reply.text[3:]) if text_first and reply.text else ()
    frames = [encoder.start(), encoder.ping(), *map(encoder.text, halves), encoder.finish(reply)]
    return b"".join(frames)


def reading(reply):
    finished = reply.stop if reply.stop in ("end", "tool_calls", "refusal") else "unfinished"
    return (
        reply.text,
        [(c.id, c.name, c.arguments) for c in reply.message.calls],
        finished,
        reply.usage,
    )


def varied_replies(source):
    """One recorded reply for each sequence of part types, stop and vendor."""
    kinds = {}
    for record in traffic(source):
        if record.get("expect"):
            reply = tw.parse(record.get("sse") or record["response"], source)
            parts = tuple(dict.fromkeys(type(part) for part in reply.message.parts))
            free_text = any(call.free_text for call in reply.message.calls)
            kinds[parts, len(reply.message.calls) > 1, free_text, reply.stop, record["vendor"]] = (
                reply
            )
    return kinds.values()


@pytest.mark.parametrize("source", DIALECTS)
def test_the_sdk_reads_our_replies_and_streams(dialect, source):
    body_type = ChatCompletion if dialect == CHAT else Response
    events = pydantic.TypeAdapter(ChatCompletionChunk if dialect == CHAT else ResponseStreamEvent)
    for reply in varied_replies(source):
        body = codec(dialect).encode_reply(reply)
        assert reading(tw.parse(body)) == reading(reply)
        # A compatible server's own extensions, and Chat's custom calls, are outside the types.
        typed = source != dialect and not any(call.free_text for call in reply.message.calls)
        if typed:
            body_type.model_validate(body)
        for text_first in (False, True):
            data = streamed(dialect, reply, text_first=text_first)
            assert reading(tw.parse(data)) == reading(reply)
            assert reading(tw.parse(accumulated(dialect, data))) == reading(reply)
            for event in SSEParser().feed(data) if typed else ():
                events.validate_python(event)


def test_reasoning_state_survives_our_stream(dialect):
    def state(reply):
        parts = [part for part in reply.message.parts if type(part).__name__ == "Reasoning"]
        return [part.data for part in parts if part.data.get("type") != "thinking"]

    stateful = [reply for reply in varied_replies(dialect) if state(reply)]
    assert stateful
    for reply in stateful:
        again = tw.parse(streamed(dialect, reply, text_first=True))
        assert state(again) == state(reply)
        assert type(again.message.parts[0]) is type(reply.message.parts[0])


@pytest.mark.parametrize("stop", ["length", "refusal", "pause", "malformed", "other"])
def test_a_turn_that_did_not_finish_never_looks_finished(dialect, stop):
    message = Message("assistant", (ToolCall("c", "f"),), Origin("anthropic"))
    reply = tw.Reply(message, stop, "tool_use", detail="No.")
    for given in (reply, replace(reply, message=replace(message, origin=Origin(dialect)))):
        assert tw.parse(codec(dialect).encode_reply(given)).stop not in ("end", "tool_calls")


@pytest.mark.parametrize(
    "kind",
    [
        errors.BadRequestError,
        errors.ContextOverflowError,
        errors.AuthenticationError,
        errors.NotFoundError,
        errors.QuotaError,
        errors.RateLimitError,
        errors.ServerError,
    ],
)
def test_an_error_keeps_its_kind(dialect, kind):
    error, wire = kind("It broke."), codec(dialect)
    assert type(provider_error(status_of(error), wire.encode_error(error))) is kind
    encoder = wire.stream_encoder("id_1", "m")
    data = encoder.start() + encoder.text("Half") + encoder.fail(error)
    with pytest.raises(kind, match="It broke") as caught:
        tw.parse(data)
    assert caught.value.partial.text == "Half"
    with pytest.raises(openai.APIError, match="It broke"):
        accumulated(dialect, data)


def drained(value):
    """Pydantic checks an `Iterable` only as it is read."""
    if isinstance(value, dict):
        return {key: drained(item) for key, item in value.items()}
    lazy = hasattr(value, "__next__") or isinstance(value, list)
    return [drained(item) for item in value] if lazy else value


def test_our_requests_fit_the_sdks_types(dialect):
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    params = CompletionCreateParamsStreaming if dialect == CHAT else ResponseCreateParamsStreaming
    adapter = pydantic.TypeAdapter(params)
    image, pdf = Media("image/png", "AA=="), Media("application/pdf", "AA==")
    schema = {"type": "object", "properties": {}}
    grammar = {"type": "grammar", "syntax": "regex", "definition": "a+"}
    calls = ToolCall("a", "f"), ToolCall("b", "g", "aaa", free_text=True)
    results = ToolResult("a", "f", (Text("ok"), image)), ToolResult("b", "g", (), free_text=True)
    request = Request(
        model="m",
        messages=[
            Message("system", (Text("Be brief."),)),
            Message("user", (Text("Look."), image, pdf, Media("image/*", url="https://a.test/b"))),
            Message("assistant", (Text("One "), Text("moment."), *calls)),
            Message("tool", results),
        ],
        tools=[Declaration("f", "F.", schema, True), Declaration("g", "", {}, free_text=grammar)],
        output=OutputFormat(schema, strict=True),
        settings=Settings(max_tokens=20, temperature=0.5, effort="low"),
        stream=True,
    )
    for choice in (
        tw.ToolChoice("none"),
        tw.ToolChoice("any", parallel=False),
        tw.ToolChoice("force", "f"),
        tw.ToolChoice("force", "g"),
        tw.ToolChoice("auto", allowed=("f", "g")),
    ):
        body = codec(dialect).encode_request(replace(request, choice=choice))
        # Equal, as validation drops any field that the types do not know.
        assert drained(adapter.validate_python(body)) == body
        again = codec(dialect).decode_request(body)
        assert (again.choice, again.output) == (choice, request.output)
        assert (again.settings, again.tools[1].free_text) == (request.settings, grammar)
