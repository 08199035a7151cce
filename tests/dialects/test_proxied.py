"""Replies as routers, proxies and small servers bend them."""

import pytest

import toolwire as tw
from tests.dialects.test_openai_streams import (
    ADDED,
    CALL,
    DONE,
    ENDED,
    X1,
    X2,
    arguments,
    calls_of,
    chunk,
    event,
    piece,
)
from toolwire.core import errors
from toolwire.dialects.wire import frame

F, G = piece("", "f", index=0, id="a"), piece("", "g", index=0, id="b")
WIRE_CALL = {"id": "a", "function": {"name": "f", "arguments": X1}}
COUNTS = {"prompt_tokens": 9, "completion_tokens": 2}


def called(reply):
    return [(call.name, call.arguments) for call in reply.calls]


@pytest.mark.parametrize(
    "frames",
    [
        [F, piece(X1, index=0), G, piece(X2, index=1)],
        [F, piece('{"x"', index=1), piece(":1}", index=2), piece(X2, "g", index=3, id="b")],
        [F, G, piece(X2, index=7, id="b"), piece(X1, index=8, id="a")],
        [piece("", "f", id="a"), piece("", "g", id="b"), piece(X1, index=0), piece(X2, index=1)],
        [F, piece(X1, index=0), piece(X2, index=1), piece("", "g", index=1)],
    ],
)
def test_p28_arguments_find_their_call_under_another_index(frames):
    assert calls_of(frames) == [("f", X1), ("g", X2)]


@pytest.mark.parametrize(
    "before",
    [
        chunk(content="Hi"),
        chunk(content="Hi") + piece(X1, "f", index=0, id="a"),
        chunk(role="assistant"),
    ],
)
def test_p29_a_closing_message_adds_only_what_was_not_streamed(before):
    message = {"content": "Hi", "tool_calls": [WIRE_CALL]}
    reply = tw.parse(before + frame({"choices": [{"message": message}]}) + DONE)
    assert (reply.text, called(reply)) == ("Hi", [("f", X1)])


def test_messages_may_stand_in_for_deltas():
    frames = [frame({"choices": [{"message": {"content": text}}]}) for text in "ab"]
    assert tw.parse(b"".join(frames) + DONE).text == "ab"


@pytest.mark.parametrize(("label", "calls"), [({}, [("f", X1)]), ({"index": 1}, [])])
def test_calls_in_further_choices_are_read_unless_they_are_alternatives(label, calls):
    first = {"message": {"content": "Hi"}, "finish_reason": "tool_calls"}
    reply = tw.parse({"choices": [first, {**label, "message": {"tool_calls": [WIRE_CALL]}}]})
    assert (reply.text, called(reply)) == ("Hi", calls)


@pytest.mark.parametrize(
    "events",
    [
        [{"choices": [{"delta": {}, "finish_reason": "stop", "usage": COUNTS}]}],
        [{"usage": COUNTS}, {"usage": dict.fromkeys(COUNTS, 0)}],
        [{"usage": {"input_tokens": 9, "output_tokens": 2}}],
    ],
)
def test_p44_usage_is_found_wherever_it_stands(events):
    data = chunk(content="Hi") + b"".join(map(frame, events)) + DONE
    assert tw.parse(data).usage == tw.Usage(9, 2)


def test_p21_a_routers_reasoning_goes_back_whole():
    def thought(text, **more):
        block = {"type": "thinking", "thinking": text, **more}
        return chunk(thinking_blocks=[block], reasoning_text=text)

    reply = tw.parse(thought("a") + thought("b") + thought("", signature="s") + chunk("stop"))
    assert reply.message.extra == {
        "thinking_blocks": [{"type": "thinking", "thinking": "ab", "signature": "s"}],
        "reasoning_text": "ab",
    }


@pytest.mark.parametrize("noise", [b"event: ping\ndata: ping\n\n", b"data: : still here\n\n"])
def test_a_keep_alive_need_not_be_json(noise):
    assert tw.parse(chunk(content="a") + noise + chunk("stop", content="b")).text == "ab"


@pytest.mark.parametrize(
    ("body", "stop"),
    [
        ({"choices": [{"finish_reason": "content_filter"}]}, "refusal"),
        ({"output": None, "status": "incomplete"}, "other"),
        ({"output": [{"type": "message", "content": [{"type": "text", "text": None}]}]}, "end"),
    ],
)
def test_a_turn_without_content_still_has_its_stop(body, stop):
    assert (tw.parse(body).stop, tw.parse(body).text) == (stop, "")


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ({"code": 401, "msg": "Expired."}, errors.AuthenticationError, "Expired"),
        (
            {"choices": None, "base_resp": {"status_code": 1, "status_msg": "Busy."}},
            errors.ServerError,
            "Busy",
        ),
        ({"choices": []}, errors.BadReplyError, "no choices"),
        ("\n<!doctype html><title>Console</title>", errors.BadReplyError, "base URL"),
    ],
)
def test_p31_a_body_without_an_answer_gives_its_reason(body, kind, words):
    with pytest.raises(kind, match=words):
        tw.parse(body, "openai-chat")


FINISHED = event("output_item.done", output_index=0, item={**CALL, "id": "fc_1", "arguments": X1})
WORDS = {"type": "message", "role": "assistant", "content": "Hi"}


@pytest.mark.parametrize(
    "frames",
    [
        [ADDED, ADDED, FINISHED, ENDED],
        [ADDED, FINISHED, FINISHED, ENDED],
        [ADDED, arguments("delta", delta=None), FINISHED, ENDED],
        [ADDED, FINISHED, event("completed", response={"output": [WORDS]})],
    ],
)
def test_p29_a_responses_call_is_read_exactly_once(frames):
    assert called(tw.parse(b"".join(frames))) == [("f", X1)]


def test_p28_responses_calls_that_share_an_index_stay_apart():
    second = event("output_item.added", output_index=0, item={**CALL, "id": "fc_2", "call_id": "d"})
    first_text = arguments("delta", output_index=0, item_id="fc_1", delta=X1)
    second_text = arguments("delta", output_index=0, item_id="fc_2", delta=X2)
    reply = tw.parse(ADDED + second + first_text + second_text + ENDED)
    assert called(reply) == [("f", X1), ("f", X2)]


def messages_stream(*events, usage=None):
    return [
        {"type": "message_start", "message": {"id": "m", "usage": {"input_tokens": 9}}},
        *events,
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def start(index, kind):
    call = {"id": "t", "name": "f"} if kind == "tool_use" else {}
    return {"type": "content_block_start", "index": index, "content_block": {"type": kind, **call}}


@pytest.mark.parametrize("index", [0, 1])
@pytest.mark.parametrize("first", ["text", "thinking"])
def test_a_delta_in_a_block_of_another_kind_is_not_lost(first, index):
    deltas = [
        {"type": "thinking_delta", "thinking": "Hm"},
        {"type": "text_delta", "text": "Hi"},
        {"type": "input_json_delta", "partial_json": X1},
    ]
    sent = [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
    reply = tw.parse(messages_stream(start(0, first), start(1, "tool_use"), *sent))
    assert (reply.text, called(reply)) == ("Hi", [("f", X1)])
    assert sorted(part.text for part in reply.message.parts if part not in reply.calls) == [
        "Hi",
        "Hm",
    ]


@pytest.mark.parametrize(("cached", "usage"), [(0, tw.Usage(9, 2)), (8, tw.Usage(8, 2, 8))])
def test_p44_a_closing_count_of_no_input_is_padding(cached, usage):
    counts = {"input_tokens": 0, "cache_read_input_tokens": cached, "output_tokens": 2}
    assert tw.parse(messages_stream(usage=counts)).usage == usage
