import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwire.core.errors import BadReplyError, RateLimitError
from toolwire.core.replies import Usage
from toolwire.dialects import gemini
from toolwire.dialects.parsing import parse

CALL = {"functionCall": {"name": "find", "args": {}}}
OPEN = {"functionCall": {"name": "find", "willContinue": True}, "thoughtSignature": "c2ln"}
CLOSE = {"functionCall": {}}


def chunk(*parts, **candidate):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **candidate}]}


def stream(*parts, reason="STOP"):
    return [*map(chunk, parts), chunk({"text": ""}, finishReason=reason)]


def partial(path, **value):
    return {"functionCall": {"partialArgs": [{"jsonPath": path, **value}], "willContinue": True}}


@pytest.mark.parametrize(
    ("word", "parts", "stop"),
    [
        ("STOP", [CALL], "tool_calls"),
        ("STOP", [], "end"),
        ("MAX_TOKENS", [CALL], "length"),
        ("MALFORMED_FUNCTION_CALL", [], "malformed"),
        ("UNEXPECTED_TOOL_CALL", [CALL], "malformed"),
        ("RECITATION", [CALL], "refusal"),
        ("TOO_MANY_TOOL_CALLS", [CALL], "other"),
        ("CONTINUATION", [CALL], "other"),
    ],
)
def test_p33_stop_reasons(word, parts, stop):
    for body in (chunk(*parts, finishReason=word), stream(*parts, reason=word)):
        reply = parse(body, "gemini")
        assert (reply.stop, reply.raw_stop) == (stop, word)


def test_a_paused_turn_says_how_to_resume():
    events = [chunk({"text": "A"}, continuationToken="dG9r"), chunk(finishReason="CONTINUATION")]
    reply = parse(events, "gemini")
    assert (reply.stop, reply.resume) == ("pause", {"continuationToken": "dG9r"})
    assert parse(gemini.encode_reply(reply)) == reply


def test_a_blocked_prompt_is_a_refusal():
    body = {"promptFeedback": {"blockReason": "OTHER", "blockReasonMessage": "Not that."}}
    for reply in (parse(body, "gemini"), parse([body], "gemini")):
        assert (reply.stop, reply.raw_stop, reply.detail) == ("refusal", "OTHER", "Not that.")
        assert "candidates" not in gemini.encode_reply(reply)


def test_p44_the_last_usage_wins_and_output_includes_thoughts():
    usage = {
        "promptTokenCount": 910,
        "toolUsePromptTokenCount": 5,
        "cachedContentTokenCount": 900,
        "candidatesTokenCount": 7,
        "thoughtsTokenCount": 20,
    }
    events = [event | {"usageMetadata": usage} for event in stream({"text": "A"})]
    assert parse(events, "gemini").usage == Usage(915, 27, 900, 0, 20)


def test_p43_a_delay_travels_in_the_body():
    with pytest.raises(RateLimitError) as caught:
        parse(gemini.encode_error(RateLimitError("Slow down.", retry_after=30)), "gemini")
    assert caught.value.retry_after == 30


def text(words, signature=None, **more):
    return {"text": words, **more} | ({"thoughtSignature": signature} if signature else {})


@pytest.mark.parametrize(
    ("streamed", "whole"),
    [
        ([text("A"), text(""), text("b")], [text("Ab")]),
        ([text("A", "s"), text("b")], [text("Ab", "s")]),
        ([text("A", "s"), text("b", "t")], [text("A", "s"), text("b", "t")]),
        ([text("A"), text("b"), text("", "s")], [text("Ab"), text("", "s")]),
        ([CALL, {"thoughtSignature": "s"}, CALL], [CALL, {"thoughtSignature": "s"}, CALL]),
        (
            [text("H", thought=True), text("m", thought=True), text("A")],
            [text("Hm", thought=True), text("A")],
        ),
        ([OPEN, CLOSE, CALL], [CALL | {"thoughtSignature": "c2ln"}, CALL]),
    ],
)
def test_p18_a_stream_gives_the_message_of_its_plain_twin(streamed, whole):
    message = parse(stream(*streamed), "gemini").message
    assert message == parse(chunk(*whole), "gemini").message
    assert gemini.encode_messages([message])[0]["parts"] == whole
    assert len({call.id for call in message.calls}) == len(message.calls)


def test_a_signature_follows_text_that_was_sent_ahead():
    encoder = gemini.stream_encoder("id", "model")
    body = encoder.text("A") + encoder.finish(parse(chunk(text("A", "s"), finishReason="STOP")))
    [content] = gemini.encode_messages([parse(body).message])
    assert content["parts"] == [text("A"), text("", "s")]


def test_other_candidates_are_not_mixed_in():
    reply = parse([chunk(text("B"), index=1, finishReason="SAFETY"), *stream(text("A"))], "gemini")
    assert (reply.text, reply.stop, reply.notes[0].code) == ("A", "end", "other-candidates")


def pieces(value, path, size):
    if isinstance(value, dict):
        for key, item in value.items():
            quoted = json.dumps(key)[1:-1].replace('\\"', '"').replace("'", "\\'")
            yield from pieces(item, path + (f".{key}" if key.isalpha() else f"['{quoted}']"), size)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from pieces(item, f"{path}[{index}]", size)
    elif isinstance(value, str):
        for at in range(0, len(value), size):
            yield partial(path, stringValue=value[at : at + size], willContinue=True)
        yield partial(path, stringValue="")
    else:
        kind = {bool: "boolValue", type(None): "nullValue"}.get(type(value), "numberValue")
        yield partial(path, **{kind: value})


def objects(inner):
    return st.dictionaries(st.text("ab.['\"\\ é", max_size=3), inner, min_size=1, max_size=3)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text(max_size=6),
    lambda inner: st.lists(inner, min_size=1, max_size=3) | objects(inner),
    max_leaves=8,
)


@given(objects(values), st.integers(1, 4))
def test_partial_arguments_rebuild_any_object(args, size):
    decoder = gemini.stream_decoder()
    events = stream(OPEN, *pieces(args, "$", size), CLOSE)
    shown = "".join(delta.text for event in events for delta in decoder.feed(event))
    assert decoder.reply().calls[0].args == args == json.loads(shown)


@given(objects(values), st.randoms())
def test_partial_arguments_may_come_in_any_order(args, rng):
    parts = list(pieces(args, "$", 99))
    rng.shuffle(parts)
    assert parse(stream(OPEN, *parts, CLOSE), "gemini").calls[0].args == args


def test_a_call_may_end_with_its_last_value_or_with_the_next_call():
    last = {"functionCall": {"partialArgs": [{"jsonPath": "$.b", "nullValue": "NULL_VALUE"}]}}
    reply = parse(stream(OPEN, partial("$.a", numberValue=1), OPEN, last), "gemini")
    assert (reply.stop, [c.args for c in reply.calls]) == ("tool_calls", [{"a": 1}, {"b": None}])


@pytest.mark.parametrize(
    ("parts", "reason", "stop"),
    [
        ([partial("$.a", stringValue="ha")], "MAX_TOKENS", "length"),
        ([partial("$.a", numberValue=1)], "STOP", "malformed"),
        ([], "STOP", "malformed"),
        ([partial("$.a[999999999999]", numberValue=1), CLOSE], "STOP", "malformed"),
        (
            [partial("$.a", boolValue=True), partial("$.a.b", numberValue=1), CLOSE],
            "STOP",
            "malformed",
        ),
        (
            [partial("$.a.b", numberValue=1), partial("$.a", boolValue=True), CLOSE],
            "STOP",
            "malformed",
        ),
    ],
)
def test_p32_cut_or_contradictory_arguments_never_look_whole(parts, reason, stop):
    reply = parse(stream(OPEN, *parts, reason=reason), "gemini")
    assert (reply.stop, reply.calls[0].args) == (stop, None)


@pytest.mark.parametrize(
    "events",
    [
        [chunk(CALL)],
        stream(partial("$.a", numberValue=1)),
        stream(OPEN, partial("$..a", numberValue=1), CLOSE),
    ],
)
def test_p31_a_cut_or_unreadable_stream_is_an_error(events):
    with pytest.raises(BadReplyError):
        parse(events, "gemini")
