"""Streams as compatible servers really send them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import toolwire as tw
from toolwire.core import errors
from toolwire.core.events import ArgumentsDelta, ReasoningDelta, TextDelta
from toolwire.dialects.streams import ReplyReader
from toolwire.dialects.wire import frame

DONE = b"data: [DONE]\n\n"
X1, X2 = '{"x":1}', '{"x":2}'


def chunk(finish=None, **delta):
    return frame({"id": "r", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})


def piece(arguments, name=None, **labels):
    function = {"arguments": arguments} | ({} if name is None else {"name": name})
    return chunk(tool_calls=[{**labels, "function": function}])


def event(kind, **fields):
    return frame({"type": f"response.{kind}", **fields})


def calls_of(frames):
    reply = tw.parse(b"".join(frames) + chunk("tool_calls"))
    assert all(call.id for call in reply.calls)
    return [(call.name, call.arguments) for call in reply.calls]


@pytest.mark.parametrize(
    "frames",
    [
        [piece(X1, "f", index=0, id="a"), piece(X2, "f", index=0, id="b")],
        [piece(X1, "f", id="a"), piece('{"x"', "f", id="b"), piece(":2}")],
        [piece(X1, "f", index=0), piece(X2, "f", index=1)],
        [piece(X1, "f", index=0), piece(X2, "f", index=0)],
        [piece(X1, "f"), piece(X2, "f")],
        [piece(X1, "f", index=0), piece("", "f", index=0), piece(X2, index=0)],
        [piece(X1, "f", index=0, id="a"), piece(X2, "f", index=1, id="a")],
        [piece(X1, "f", index=0, id="a"), piece(X2, "f", index=0, id="a")],
        [piece("", "f", index=3), piece(X2, "f", index=5), piece(X1, "", index=3, id="")],
        [piece("", "f", id="a"), piece(X2, "f", id="b"), piece(X1, id="a")],
        [
            piece("{", "f", index=0, id="a"),
            piece('"x":1}', index=0, id="b"),
            piece(X2, "f", id="c"),
        ],
    ],
)
def test_p28_two_calls_never_fuse(frames):
    assert calls_of(frames) == [("f", X1), ("f", X2)]


def test_p28_missing_ids_are_distinct_and_repeatable():
    data = piece(X1, "f") + piece(X1, "f") + DONE
    first, second = tw.parse(data).calls
    assert first.id != second.id
    assert tw.parse(data).calls == [first, second]


@pytest.mark.parametrize("labels", [{"index": 0}, {"index": 0, "id": "a"}, {"id": "a"}])
@pytest.mark.parametrize("name", ["read", None, ""])
@pytest.mark.parametrize(
    "texts",
    [
        ["", '{"x"', ":1}", ""],
        ['{"x"', X1],
        ["{", '{"x":', X1],
        ['{"x"', ":1}", X1],
        [X1, X1],
        [X1, "{}"],
        ["", {"x": 1}],
    ],
)
def test_p29_resent_data_is_not_doubled(labels, name, texts):
    frames = [piece(texts[0], "read", **labels), *(piece(t, name, **labels) for t in texts[1:])]
    assert calls_of(frames) == [("read", X1)]


@pytest.mark.parametrize(
    ("frames", "call"),
    [
        ([piece("{}", "f", index=0, id="a"), piece(X1, index=0)], ("f", X1)),
        ([piece("", "get_", index=0, id="a"), piece(X1, "it", index=0)], ("get_it", X1)),
        ([piece("", index=0, id="a"), piece(None, "f", index=0)], ("f", "{}")),
        ([chunk(function_call={"name": "f"}), chunk(function_call={"arguments": X1})], ("f", X1)),
    ],
)
def test_p29_a_call_may_come_in_any_order_of_pieces(frames, call):
    assert calls_of(frames) == [call]


nested = st.recursive(st.sampled_from([1, "}{", "{}"]), lambda v: st.dictionaries(st.just("x"), v))


@given(nested, st.integers(1, 6), st.sampled_from(["f", None]))
def test_p29_honest_pieces_are_never_taken_for_resent_ones(value, size, name):
    text = json.dumps({"x": value}, separators=(",", ":"))
    pieces = [piece(text[at : at + size], name, index=0) for at in range(0, len(text), size)]
    assert calls_of([piece("", "f", index=0, id="a"), *pieces]) == [("f", text)]


CALL = {"type": "function_call", "call_id": "c", "name": "f", "arguments": ""}
ADDED = event("output_item.added", output_index=0, item={**CALL, "id": "fc_1"})
ENDED = event("completed", response={"id": "r", "status": "completed", "output": []})


def arguments(ending, **fields):
    return event(f"function_call_arguments.{ending}", **fields)


@pytest.mark.parametrize(
    "frames",
    [
        [ADDED, arguments("done", output_index=0, arguments=X1), ENDED],
        [ADDED, arguments("delta", delta='{"x"'), arguments("done", arguments=X1), ENDED],
        [ADDED, arguments("delta", item_id="fc_1", delta=X1), ENDED],
        [ADDED, event("output_item.done", item={**CALL, "arguments": X1}), ENDED],
        [ADDED, arguments("done", arguments=X1), event("completed", response={"output": [CALL]})],
        [event("completed", response={"output": [{**CALL, "arguments": X1}]})],
        [
            event("output_item.added", item=CALL),
            arguments("delta", item_id="fc_9", delta=X1),
            event("output_item.done", item={**CALL, "id": "fc_9", "arguments": X1}),
            ENDED,
        ],
    ],
)
def test_p29_whole_values_win_in_responses(frames):
    reply = tw.parse(b"".join(frames))
    assert [(c.id, c.name, c.arguments) for c in reply.calls] == [("c", "f", X1)]
    assert reply.stop == "tool_calls"


SAID = {
    "openai-chat": chunk(content="Half"),
    "openai-responses": event("output_text.delta", delta="Half"),
}
FAILED = event("failed", response={"error": {"code": "rate_limit_exceeded", "message": "Wait."}})


@pytest.mark.parametrize("dialect", SAID)
@pytest.mark.parametrize(
    ("ending", "kind"),
    [
        (b"", errors.BadReplyError),
        (b'data: {"choi', errors.BadReplyError),
        (b"data: nonsense\n\n", errors.BadReplyError),
        (b'event: error\ndata: {"message": "Oops"}\n\n', errors.ServerError),
        (frame({"error": {"code": 429, "message": "Wait."}}) + DONE, errors.RateLimitError),
        ({"openai-chat": chunk("error") + DONE, "openai-responses": FAILED}, errors.ProviderError),
        ({"openai-chat": chunk(content=5), "openai-responses": DONE}, errors.BadReplyError),
    ],
)
def test_p31_a_failure_after_200_keeps_what_arrived(dialect, ending, kind):
    with pytest.raises(kind) as caught:
        tw.parse(SAID[dialect] + (ending[dialect] if isinstance(ending, dict) else ending))
    assert (caught.value.partial.text, caught.value.partial.stop) == ("Half", "other")


def test_p31_done_ends_a_chat_stream_only_after_an_answer():
    assert tw.parse(chunk(content="Hi") + DONE).stop == "end"
    with pytest.raises(errors.BadReplyError):
        tw.parse(chunk(role="assistant") + DONE)


@pytest.mark.parametrize("text", ['{"path":"a.txt","text":"first ha', ""])
def test_p32_a_cut_call_is_never_runnable(text):
    cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    for data in (
        piece(text, "f", index=0, id="a") + chunk("length") + chunk("tool_calls"),
        piece(text, "f", index=0, id="a") + chunk("tool_calls") + chunk("length"),
        ADDED + arguments("delta", delta=text) + event("incomplete", response=cut),
    ):
        reply = tw.parse(data)
        assert (reply.stop, reply.calls[0].args, reply.calls[0].raw_args) == ("length", None, text)


def test_p32_cut_arguments_labelled_as_finished_stay_unreadable():
    [call] = tw.parse(piece('{"text":"first ha', "f", index=0) + chunk("tool_calls")).calls
    assert (call.args, call.raw_args) == (None, '{"text":"first ha')


def test_p44_the_last_usage_wins():
    usage = {"prompt_tokens": 910, "prompt_tokens_details": {"cached_tokens": 900}}
    counts = [frame({"choices": [], "usage": usage | {"completion_tokens": n}}) for n in (1, 5)]
    assert tw.parse(chunk("stop", content="Hi") + b"".join(counts)).usage == tw.Usage(910, 5, 900)


def test_p21_reasoning_is_shown_once_and_kept_whole():
    def detail(**fields):
        return [{"type": "reasoning.text", "index": 0, **fields}]

    signature = {"google": {"thought_signature": "c2ln"}}
    reader = ReplyReader("openai-chat")
    deltas = reader.feed(
        chunk(reasoning="a", reasoning_details=detail(text="a"))
        + chunk(reasoning="b", reasoning_details=detail(text="b", signature=""))
        + chunk(reasoning_details=detail(signature="s"), content="Hi")
        + piece(X1, "f", index=4, id="c", extra_content=signature)
        + chunk("stop")
    )
    shown = [ReasoningDelta("a"), ReasoningDelta("b"), TextDelta("Hi"), ArgumentsDelta(0, "f", X1)]
    assert deltas == shown
    reasoning, _, call = reader.finish().message.parts
    assert reasoning.data == {
        "reasoning": "ab",
        "reasoning_details": detail(text="ab", signature="s"),
    }
    assert call.extra == {"extra_content": signature}


def test_an_answer_that_goes_on_under_other_indexes_is_no_success():
    rest = frame({"choices": [{"index": 1, "delta": {"content": "lo"}, "finish_reason": "stop"}]})
    assert tw.parse(chunk(content="Hel") + rest + b"data: [DONE]\n\n").stop == "other"


def test_only_the_first_choice_is_read_and_a_note_says_so():
    other = frame({"choices": [{"index": 1, "delta": {"content": "B"}}]})
    reply = tw.parse(other + chunk("stop", content="A"))
    assert (reply.text, [note.code for note in reply.notes]) == ("A", ["other-candidates"])


@pytest.mark.parametrize("ending", [chunk("stop"), DONE])
@pytest.mark.parametrize(
    "data",
    [["YWJj", "ZGU="], ["YQ==", "YmM=", "ZGU="], ["YW", "JjZGU", "="], ["YQ=", "=YmNkZQ=="]],
)
def test_streamed_audio_reads_like_unstreamed_audio(data, ending):
    pieces = [{"id": "a", "transcript": "Hel"}, {"id": "a", "transcript": "lo", "data": None}]
    pieces += [{"data": part} for part in data]
    spoken = b"".join(chunk(audio=piece) for piece in pieces)
    reply = tw.parse(spoken + chunk(audio={"expires_at": 9}) + ending)
    whole = {"id": "a", "transcript": "Hello", "data": "YWJjZGU=", "expires_at": 9}
    assert reply.extra["choices"][0]["message"]["audio"] == whole
    with pytest.raises(errors.BadReplyError, match="before the reply was complete"):
        tw.parse(spoken)
