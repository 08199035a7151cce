import pytest

from toolwire.core.errors import BadReplyError
from toolwire.core.events import ArgumentsDelta, ReasoningDelta, TextDelta
from toolwire.core.replies import Usage
from toolwire.dialects import anthropic
from toolwire.dialects.parsing import parse

USAGE = {"input_tokens": 10, "cache_read_input_tokens": 900}
START = {"type": "message_start", "message": {"id": "m", "usage": USAGE | {"output_tokens": 1}}}
CALL = {"type": "tool_use", "id": "a", "name": "find"}
SEARCH = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}


def start(index, block):
    return {"type": "content_block_start", "index": index, "content_block": block}


def delta(index, kind, **fields):
    return {"type": "content_block_delta", "index": index, "delta": {"type": kind, **fields}}


def json_delta(index, text):
    return delta(index, "input_json_delta", partial_json=text)


def stream(*events, stop="tool_use"):
    end = {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 7}}
    return [START, *events, end, {"type": "message_stop"}]


def deltas(events):
    decoder = anthropic.stream_decoder()
    return [found for event in events for found in decoder.feed(event)]


@pytest.mark.parametrize(
    ("word", "content", "stop"),
    [
        ("end_turn", [CALL], "tool_calls"),
        ("stop_sequence", [], "end"),
        ("tool_use", [], "malformed"),
        ("max_tokens", [CALL], "length"),
        ("model_context_window_exceeded", [CALL], "length"),
        ("refusal", [CALL], "refusal"),
        ("schema_enforcement_failed", [CALL], "malformed"),
        ("pause_turn", [SEARCH], "pause"),
        ("not_yet_invented", [CALL], "other"),
        (None, [CALL], "other"),
    ],
)
def test_p33_stop_reasons(word, content, stop):
    reply = anthropic.decode_reply({"content": content, "stop_reason": word})
    assert (reply.stop, reply.raw_stop, len(reply.calls)) == (stop, word, CALL in content)
    assert anthropic.encode_reply(reply)["stop_reason"] in (word, "schema_enforcement_failed")


def test_p44_the_last_count_wins_and_input_includes_the_cache():
    events = stream(stop="end_turn")
    events[1]["usage"] |= USAGE | {"cache_creation_input_tokens": None}
    assert parse(events, "anthropic").usage == Usage(910, 7, 900)


def test_blocks_may_interleave_and_start_without_input():
    events = stream(
        start(0, SEARCH),
        start(1, CALL),
        json_delta(1, '{"q":'),
        start(2, CALL | {"id": "b"}),
        json_delta(0, '{"query": "x"}'),
        json_delta(2, ""),
        json_delta(1, "1}"),
    )
    reply = parse(events, "anthropic")
    assert [(call.id, call.args) for call in reply.calls] == [("a", {"q": 1}), ("b", {})]
    assert reply.message.parts[0].data == SEARCH | {"input": {"query": "x"}}
    assert deltas(events) == [ArgumentsDelta(0, "find", '{"q":'), ArgumentsDelta(0, "find", "1}")]


def test_a_stream_gives_the_message_of_its_plain_twin():
    citation = {"type": "char_location", "cited_text": "x"}
    content = [
        {"type": "compaction", "content": "So far", "encrypted_content": "eA=="},
        {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"},
        {"type": "text", "text": "Yes", "citations": [citation]},
        CALL | {"input": {"q": "é"}},
    ]
    events = stream(
        start(0, {"type": "compaction", "content": None}),
        delta(0, "compaction_delta", content="So far", encrypted_content="eA=="),
        start(1, {"type": "thinking", "thinking": ""}),
        delta(1, "thinking_delta", thinking="Hm."),
        delta(1, "signature_delta", signature="c2ln"),
        start(2, {"type": "text", "text": "Y", "citations": []}),
        {"type": "not_yet_invented"},
        delta(2, "citations_delta", citation=citation),
        delta(2, "text_delta", text="es"),
        start(3, CALL | {"input": {}}),
        json_delta(3, '{ "q": "\\u00e9" }'),
    )
    assert parse(events, "anthropic").message == parse({"content": content}, "anthropic").message
    assert deltas(events)[:3] == [ReasoningDelta("Hm."), TextDelta("Y"), TextDelta("es")]


@pytest.mark.parametrize("text", ['{"path": "a', "[]", '"{}"'])
def test_p32_arguments_that_are_no_object_stay_as_written(text):
    reply = parse(stream(start(0, CALL), json_delta(0, text), stop="max_tokens"), "anthropic")
    assert (reply.stop, reply.calls[0].raw_args) == ("length", text)


def test_a_block_that_was_given_up_is_left_out():
    events = stream(
        start(0, CALL),
        json_delta(0, '{"q'),
        {"type": "content_block_stop", "index": 0, "incomplete": True},
        start(0, {"type": "fallback", "to": {"model": "spare"}}),
        start(1, CALL | {"id": "b"}),
    )
    reply = parse(events, "anthropic")
    assert ([call.id for call in reply.calls], reply.model) == (["b"], "spare")


def test_missing_ids_are_distinct_and_repeatable():
    events = stream(start(0, CALL | {"id": ""}), start(1, CALL | {"id": None}))
    assert len({call.id for _ in "ab" for call in parse(events, "anthropic").calls}) == 2


def test_a_repeated_start_is_harmless_but_a_second_reply_is_not():
    assert parse(stream(START, start(0, CALL)), "anthropic").stop == "tool_calls"
    with pytest.raises(BadReplyError, match="second reply"):
        parse(stream(start(0, CALL), START), "anthropic")


@pytest.mark.parametrize("length", range(1, 5))
def test_p31_a_stream_needs_its_last_event(length):
    with pytest.raises(BadReplyError):
        parse(stream(start(0, CALL), json_delta(0, "{}"))[:length], "anthropic")


def test_usage_counts_compaction_which_the_wire_keeps_apart():
    own = {"input_tokens": 20, "output_tokens": 5}
    own |= {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
    compaction = {"input_tokens": 900, "cache_read_input_tokens": 100, "output_tokens": 70}
    usage = {
        **own,
        "iterations": [{"type": "compaction", **compaction}, {"type": "message", **own}],
    }
    reply = parse({"type": "message", "content": [], "stop_reason": "end_turn", "usage": usage})
    counted = reply.usage
    assert (counted.input_tokens, counted.cached_tokens, counted.output_tokens) == (1020, 100, 75)
    assert anthropic.encode_reply(reply)["usage"] == usage
