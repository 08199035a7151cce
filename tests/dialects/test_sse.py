import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwire.core.errors import BadReplyError
from toolwire.dialects import sse
from toolwire.dialects.sse import SSEParser

A, B = {"a": 1}, {"b": 2}


def read(*chunks):
    parser = SSEParser()
    return [event for chunk in chunks for event in parser.feed(chunk)] + parser.close()


@pytest.mark.parametrize(
    ("text", "events"),
    [
        ('data: {"a":1}\n\ndata:{"b":2}\n\n', [A, B]),
        ('event: x\r\ndata: {"a":1}\r\n\r\ndata: {"b":2}\r\r', [A, B]),
        ('\ufeffdata: {"a":1}\n\n\n\n\ndata: {"b":2}', [A, B]),
        (': data: {"b":2}\n\nid: 7\ndata: {"a":\ndata: 1}\nretry: 5\n\ndata:\n\n', [A]),
        ('data: {"a":1}\ndata: {"b":2}\ndata: [DONE]\n', [A, B]),
        ('data: {"a":1}\n\ndata: {"b":', [A]),
        ('data: {"a":"é\u2028\x85😀"}\n\n', [{"a": "é\u2028\x85😀"}]),
        ('data: {"a":"\\ud83d"}\n\n', [{"a": "\ufffd"}]),
        ('data: {"a":1}\n\n{\n "error": {"b":2}\n}\n', [A, {"error": B}]),
        ('event: error\ndata: {"a":1}\n\n', [{"type": "error", "error": A}]),
        ('error: {"a":1}\n\n', [{"type": "error", "error": A}]),
        ("event: error\ndata: Oops\n\n", [{"type": "error", "error": {"message": "Oops"}}]),
    ],
)
def test_p30_events_are_the_same_at_every_split(text, events):
    data = text.encode()
    for at in range(len(data) + 1):
        assert read(data[:at], b"", data[at:]) == events
    assert read(*(bytes([byte]) for byte in data)) == events


@given(
    st.lists(st.dictionaries(st.text(), st.text())),
    st.sampled_from(["\n", "\r", "\r\n"]),
    st.integers(1, 40),
)
def test_any_events_come_back(events, newline, size):
    frames = [f"data: {json.dumps(e, ensure_ascii=False)}{newline * 2}" for e in events]
    data = "".join(frames).encode()
    assert read(*(data[at : at + size] for at in range(0, len(data), size))) == events


@pytest.mark.parametrize("data", [b"<html>", b'{"a":' * 100_000])
def test_an_event_that_is_not_json_is_an_error(data):
    with pytest.raises(BadReplyError, match="not JSON"):
        read(b"data: " + data + b"\n\n")


@pytest.mark.parametrize("chunks", [[b"x" * 60, b"x" * 60], [b"x" * 120], [b"x" * 120 + b"\n\n"]])
def test_an_event_has_a_size_limit(monkeypatch, chunks):
    monkeypatch.setattr(sse, "MAX_EVENT_BYTES", 100)
    assert read(b'data: {"a":1}\n\n' * 50) == [A] * 50
    with pytest.raises(BadReplyError, match="over the limit"):
        read(*chunks)
