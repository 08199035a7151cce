"""What holds alike for the Anthropic and Gemini codecs."""

import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.dialects.recordings import differences, recorded, streamed, without_blanks
from tests.support import traffic
from toolwire.core import errors
from toolwire.core.events import ArgumentsDelta
from toolwire.core.messages import Media, Message, Origin, Reasoning, Text, ToolCall, ToolResult
from toolwire.core.replies import Reply, Usage
from toolwire.core.requests import Request
from toolwire.core.tools import Builtin
from toolwire.dialects.codec import codec
from toolwire.dialects.gemini.keys import tidy
from toolwire.dialects.parsing import decode_request, parse
from toolwire.dialects.streams import ReplyReader

pytestmark = pytest.mark.parametrize("dialect", ["anthropic", "gemini"])

# Besides what `spelt_alike` evens out, the only changes are these zeros and blanks spelt out.
EQUIVALENT = {
    "+/candidates/*/index",
    "+/candidates/*/content",
    "+/usage/cache_creation_input_tokens",
    "+/usage/cache_read_input_tokens",
    "+/usageMetadata/promptTokenCount",
    "+/usageMetadata/candidatesTokenCount",
    "+/usageMetadata/totalTokenCount",
}


def spelt_alike(dialect, body):
    if dialect == "gemini":
        body = {key: value for key, value in tidy(body).items() if value != {}}
        if isinstance(body.get("tools"), dict):
            body["tools"] = [body["tools"]]
    return without_blanks(body)


@pytest.mark.parametrize(("field", "kind"), [("request", "request"), ("response", "reply")])
def test_decoding_then_encoding_loses_nothing(dialect, field, kind):
    decode, encode = (getattr(codec(dialect), f"{way}_{kind}") for way in ("decode", "encode"))
    for name, body in recorded(dialect, field):
        before = copy.deepcopy(body)
        decoded = decode(body)
        kept = copy.deepcopy(decoded)
        written = encode(decoded)
        found = differences(spelt_alike(dialect, body), spelt_alike(dialect, written))
        assert found <= EQUIVALENT, name
        assert (body, decoded) == (before, kept), name


def test_every_recorded_stop_has_its_meaning(dialect):
    meanings = {
        "max_tokens": "length",
        "MAX_TOKENS": "length",
        "refusal": "refusal",
        "MODEL_ARMOR": "refusal",
        "UNEXPECTED_TOOL_CALL": "malformed",
    }
    for record in traffic(dialect):
        if expect := record.get("expect"):
            normal = "tool_calls" if expect["calls"] else "end"
            reply = parse(record.get("sse") or record["response"], dialect)
            assert reply.stop == meanings.get(expect["finish"], normal), record["id"]
        elif record["status"] == 200:
            with pytest.raises(errors.ProviderError):
                parse(record.get("sse") or record["response"], dialect)


def test_a_recorded_stream_replays_as_its_plain_twin(dialect):
    for name, sse in recorded(dialect, "sse"):
        reader = ReplyReader(dialect)
        deltas = reader.feed(sse.encode())
        reply = reader.finish()
        if reply.stop == "tool_calls":
            for index, call in enumerate(reply.calls):
                shown = [d.text for d in deltas if type(d) is ArgumentsDelta and d.index == index]
                assert json.loads("".join(shown) or "{}") == call.args, name
        assert parse(codec(dialect).encode_reply(reply)).message == reply.message, name


def test_a_recorded_reply_survives_being_streamed(dialect):
    for name, body in recorded(dialect, "response"):
        reply = parse(body, dialect)
        again = parse(streamed(dialect, reply), dialect)
        assert (again.stop, again.usage, again.detail) == (reply.stop, reply.usage, reply.detail)
        assert again.message.parts == reply.message.parts or not reply.id, name


words = st.text(min_size=1, max_size=8)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)
objects = st.dictionaries(words, values, max_size=3)
calls = st.builds(
    ToolCall, st.from_regex("[a-z]{4}", fullmatch=True), words, objects.map(json.dumps)
)
media = st.sampled_from(
    [
        Media("image/png", "iVBO+/=="),
        Media("application/pdf", "JVBE"),
        Media("text/plain", "w6k="),
        Media("application/pdf", url="https://example.com/a.pdf"),
    ]
)


def essence(part):
    if isinstance(part, ToolCall):
        return part.id, part.name, part.args
    if isinstance(part, ToolResult):
        return part.call_id, part.is_error, part.parts
    return part


@given(data=st.data())
def test_any_conversation_comes_back_as_it_went(dialect, data):
    messages = [Message("system", (Text(data.draw(words)),))]
    for made in data.draw(st.lists(st.lists(calls, min_size=1, max_size=3), max_size=3)):
        asked = data.draw(st.lists(st.builds(Text, words) | media, min_size=1, max_size=3))
        outcome = st.tuples(words.map("It said {}".format), st.lists(media, max_size=1))
        results = [
            ToolResult(call.id, call.name, (Text(text), *attached), data.draw(st.booleans()))
            for call in made
            for text, attached in [data.draw(outcome)]
        ]
        messages += map(
            Message, ("user", "assistant", "tool"), map(tuple, (asked, made, results)), strict=False
        )
    body = codec(dialect).encode_request(Request(messages=messages))
    back = decode_request(json.loads(json.dumps(body)), dialect).messages
    assert [(m.role, *map(essence, m.parts)) for m in back] == [
        (m.role, *map(essence, m.parts)) for m in messages
    ]


@given(text=words, made=st.lists(calls, max_size=3), ahead=st.booleans())
def test_any_reply_comes_back_as_it_went(dialect, text, made, ahead):
    usage = Usage(910, 30, 900, reasoning_tokens=20)
    message = Message("assistant", (Text(text), *made))
    reply = Reply(message, "tool_calls" if made else "end", usage=usage)
    for body in (codec(dialect).encode_reply(reply), streamed(dialect, reply, ahead)):
        back = parse(body, dialect)
        assert (back.stop, back.usage) == (reply.stop, usage)
        assert [*map(essence, back.message.parts)] == [*map(essence, reply.message.parts)]


@pytest.mark.parametrize("stop", ["length", "refusal", "malformed", "other"])
def test_a_failed_turn_is_never_written_as_a_finished_one(dialect, stop):
    # The provider's word no longer holds once we have judged the turn otherwise.
    word = "tool_use" if dialect == "anthropic" else "STOP"
    reply = Reply(Message("assistant", (ToolCall("a", "pay"),)), stop, word)
    assert parse(codec(dialect).encode_reply(reply), dialect).stop == stop
    assert parse(streamed(dialect, reply), dialect).stop == stop


def test_another_dialects_state_is_not_written(dialect):
    parts = (Reasoning("", {"encrypted_content": "secret"}), Text("Hi", extra={"id": "secret"}))
    message = Message("assistant", parts, Origin("openai-responses"))
    reply = Reply(message, "end", "secret", extra={"user": "secret"})
    assert "secret" not in f"{codec(dialect).encode_reply(reply)}{streamed(dialect, reply)}"


@pytest.mark.parametrize("call", [ToolCall("a", "f", '{"x'), ToolCall("a", "f", free_text=True)])
def test_arguments_that_are_no_object_are_refused(dialect, call):
    with pytest.raises(errors.NotPortable, match="not a JSON object"):
        codec(dialect).encode_reply(Reply(Message("assistant", (call,)), "tool_calls"))


@pytest.mark.parametrize(
    "kind",
    [
        errors.BadRequestError,
        errors.AuthenticationError,
        errors.NotFoundError,
        errors.RateLimitError,
        errors.ServerError,
    ],
)
def test_p31_an_error_keeps_its_kind_and_what_had_arrived(dialect, kind):
    encoder = codec(dialect).stream_encoder("id", "model")
    with pytest.raises(kind, match="No luck") as caught:
        parse(encoder.start() + encoder.text("Half") + encoder.fail(kind("No luck")), dialect)
    assert (caught.value.partial.text, caught.value.partial.stop) == ("Half", "other")


def test_built_in_tools_keep_their_kind(dialect):
    kinds = ["web_search", "web_fetch", "code_execution"]
    wire = codec(dialect).encode_tools([Builtin(kind) for kind in kinds])
    assert [tool.kind for tool in codec(dialect).decode_tools(wire)] == kinds
    with pytest.raises(errors.NotPortable, match="teleport"):
        codec(dialect).encode_tools([Builtin("teleport")])


def test_an_unknown_role_is_named(dialect):
    with pytest.raises(errors.InputError, match=r"\[0\] has the role 'robot'"):
        decode_request({codec(dialect).MESSAGES_FIELD: [{"role": "robot"}]}, dialect)
