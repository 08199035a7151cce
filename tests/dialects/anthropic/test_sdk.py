"""The official SDK reads what we write."""

from collections.abc import Iterator

import anthropic as sdk
import httpx2
import pydantic
import pytest
from anthropic.types.beta import BetaMessage
from anthropic.types.message_create_params import MessageCreateParamsBase

from tests.dialects.recordings import replies_of_every_dialect, streamed
from toolwire.core.errors import NotPortable, RateLimitError
from toolwire.core.messages import Media, Message, Text, ToolCall, ToolResult
from toolwire.core.requests import OutputFormat, Request, Settings
from toolwire.core.tools import Builtin, Declaration, ToolChoice
from toolwire.dialects import anthropic

STOPS = {
    "end": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "refusal": "refusal",
    "malformed": "schema_enforcement_failed",
    "other": None,
}


@pytest.fixture(scope="module")
def accumulate():
    """Gives the SDK's streaming helper these bytes, in process."""
    answers = []
    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, content=answers.pop()))
    client = sdk.Anthropic(
        api_key="-", base_url="http://127.0.0.1", http_client=httpx2.Client(transport=transport)
    )

    def read(body):
        answers.append(body)
        with client.beta.messages.stream(model="m", max_tokens=1, messages=[]) as stream:
            return stream.get_final_message()

    return read


def test_replies_from_every_dialect_are_read(accumulate):
    for number, (name, reply) in enumerate(replies_of_every_dialect()):
        try:
            body = anthropic.encode_reply(reply)
        except NotPortable:
            drawn = any(isinstance(part, Media) for part in reply.message.parts)
            assert drawn or any(call.args is None for call in reply.message.calls), name
            continue
        own = reply.message.origin.dialect == "anthropic"
        # Old recordings lack fields that the SDK's types have since come to require.
        messages = [BetaMessage.construct(**body) if own else BetaMessage.model_validate(body)]
        if number % 3 == 0 or reply.message.calls:
            messages.append(accumulate(streamed("anthropic", reply, text_ahead=number % 2)))
        for message in messages:
            text = "".join(block.text for block in message.content if block.type == "text")
            calls = [(b.id, b.name, b.input) for b in message.content if b.type == "tool_use"]
            assert text == reply.text, name
            assert calls == [(call.id, call.name, call.args) for call in reply.message.calls], name
            assert message.stop_reason == (reply.raw_stop if own else STOPS[reply.stop]), name
            assert message.usage.output_tokens == reply.usage.output_tokens, name


def test_a_failed_stream_raises(accumulate):
    encoder = anthropic.stream_encoder("id", "model")
    with pytest.raises(sdk.APIStatusError, match="Slow down"):
        accumulate(encoder.start() + encoder.text("Hi") + encoder.fail(RateLimitError("Slow down")))


def drained(value):
    """pydantic checks an iterable only as it is read."""
    if isinstance(value, dict):
        return {key: drained(item) for key, item in value.items()}
    return [drained(item) for item in value] if isinstance(value, list | Iterator) else value


def test_a_request_fits_the_sdks_types():
    cache, schema = {"type": "ephemeral"}, {"type": "object"}
    media = (
        Media("image/png", "eA=="),
        Media("image/*", url="https://example.com/a"),
        Media("application/pdf", "eA==", filename="a.pdf"),
        Media("text/csv", "eA=="),
    )
    builtins = map(Builtin, ("web_search", "web_fetch", "code_execution", "tool_search"))
    request = Request(
        model="m",
        messages=[
            Message("system", (Text("Help.", cache=cache),)),
            Message("user", (Text("Look"), *media)),
            Message("assistant", (Text("Well"), ToolCall("a", "f"))),
            Message("tool", (ToolResult("a", "f", (Text("1"), *media), True),)),
        ],
        tools=[Declaration("f", "", schema, True, ({},), deferred=True, cache=cache), *builtins],
        choice=ToolChoice("force", "f", parallel=False),
        output=OutputFormat(schema),
        settings=Settings(max_tokens=9, stop=("END",), effort="high"),
        cache=cache,
    )
    body = anthropic.encode_request(request)
    adapter = pydantic.TypeAdapter(MessageCreateParamsBase)
    # Fields that the types do not know would be left out here.
    assert drained(adapter.validate_python(body)) == body
