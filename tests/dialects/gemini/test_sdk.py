"""The official SDK reads what we write, and we read what it dumps."""

import json

import httpx2
import pytest
from google import genai
from google.genai import types

from tests.dialects.recordings import recorded, replies_of_every_dialect, streamed
from toolwire.core.errors import NotPortable, RateLimitError
from toolwire.core.messages import Media, Message, Text, ToolCall, ToolResult
from toolwire.core.requests import OutputFormat, Request, Settings
from toolwire.core.tools import Builtin, Declaration, ToolChoice
from toolwire.dialects import gemini
from toolwire.dialects.parsing import parse
from toolwire.dialects.sse import SSEParser


@pytest.fixture(scope="module")
def read_stream():
    """Gives the SDK's streaming call these bytes, in process."""
    answers = []
    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, content=answers.pop()))
    options = {"base_url": "http://127.0.0.1", "httpx_client": httpx2.Client(transport=transport)}
    client = genai.Client(api_key="-", vertexai=False, http_options=options)
    config = {"automatic_function_calling": {"disable": True}}

    def read(body):
        answers.append(body)
        return list(client.models.generate_content_stream(model="m", contents="Hi", config=config))

    return read


def test_replies_from_every_dialect_are_read(read_stream):
    for number, (name, reply) in enumerate(replies_of_every_dialect()):
        try:
            body = gemini.encode_reply(reply)
        except NotPortable:
            assert any(call.args is None for call in reply.message.calls), name
            continue
        # The types forbid unknown fields. Google's own replies have some, which the SDK filters.
        if reply.message.origin.dialect == "gemini":
            readings = [[types.GenerateContentResponse._from_response(response=body, kwargs={})]]
        else:
            readings = [[types.GenerateContentResponse.model_validate(body)]]
        if number % 3 == 0 or reply.message.calls:
            readings.append(read_stream(streamed("gemini", reply, text_ahead=number % 2)))
        for chunks in readings:
            parts = [part for chunk in chunks for part in chunk.parts or ()]
            calls = [(c.name, c.args) for chunk in chunks for c in chunk.function_calls or ()]
            assert "".join(p.text or "" for p in parts if not p.thought) == reply.text, name
            assert calls == [(call.name, call.args) for call in reply.message.calls], name
            total = reply.usage.input_tokens + reply.usage.output_tokens
            assert chunks[-1].usage_metadata.total_token_count == total, name


def test_a_failed_stream_raises(read_stream):
    encoder = gemini.stream_encoder("id", "model")
    with pytest.raises(genai.errors.ClientError, match="Slow down"):
        read_stream(encoder.text("Hi") + encoder.fail(RateLimitError("Slow down")))


@pytest.mark.parametrize("options", [{}, {"by_alias": True}, {"mode": "json"}], ids=str)
def test_the_sdks_dumps_read_alike(options):
    def dump(body):
        built = types.GenerateContentResponse._from_response(response=body, kwargs={})
        return built.model_dump(**options)

    def reading(reply):
        # In JSON mode the SDK rewrites signatures in the URL-safe alphabet.
        parts = json.dumps(gemini.encode_messages([reply.message]), sort_keys=True)
        return parts.translate(str.maketrans("-_", "+/")), reply.stop, reply.usage, reply.id

    for name, body in recorded("gemini", "response"):
        assert reading(gemini.decode_reply(dump(body))) == reading(parse(body)), name
    for name, sse in recorded("gemini", "sse"):
        decoder = gemini.stream_decoder()
        for event in SSEParser().feed(sse.encode()):
            decoder.feed(dump(event))
        assert reading(decoder.reply()) == reading(parse(sse)), name


@pytest.mark.parametrize("spellings", [(), ("openapi-schema", "validated", "media-after-results")])
def test_a_request_fits_the_sdks_types(spellings):
    schema = {"type": "OBJECT", "properties": {"q": {"type": "STRING"}}}
    media = (Media("image/png", "eA=="), Media("image/*", url="https://example.com/a"))
    request = Request(
        messages=[
            Message("system", (Text("Help."),)),
            Message("user", (Text("Look"), *media)),
            Message("assistant", (Text("Well"), ToolCall("a", "f"))),
            Message("tool", (ToolResult("a", "f", (Text("1"), *media), True),)),
        ],
        tools=[
            Declaration("f", "", schema, extra={"_openapi": bool(spellings)}),
            *map(Builtin, ("web_search", "web_fetch", "code_execution")),
        ],
        choice=ToolChoice("auto", allowed=["f"]),
        output=OutputFormat(schema),
        settings=Settings(max_tokens=9, top_k=2, seed=1, stop=("END",), effort="high"),
        spellings=frozenset({*spellings, "placeholder-signatures"}),
    )
    body = gemini.encode_request(request)
    config = {key: body[key] for key in ("systemInstruction", "tools", "toolConfig")}
    types.GenerateContentConfig.model_validate(config | body["generationConfig"])
    dumps = [types.Content.model_validate(content).model_dump() for content in body["contents"]]
    assert gemini.encode_messages(gemini.decode_messages(dumps)) == body["contents"]
