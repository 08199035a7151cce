"""Server-sent events: bytes in, however they are split, and each event's JSON out."""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from toolwire.core.errors import BadReplyError
from toolwire.core.json import JSON, loads

#: Room for a generated image, which arrives as base64 in a single event.
MAX_EVENT_BYTES = 64 * 2**20

_decode_object = msgspec.json.Decoder(dict).decode
_KEEP_ALIVES = frozenset({"ping", "keepalive", "keep-alive", "heartbeat"})
_CR, _LF = b"\r\n"


class SSEParser:
    r"""Raises `BadReplyError` for an event that is not JSON or is over `MAX_EVENT_BYTES`.

    >>> parser = SSEParser()
    >>> parser.feed(b'data: {"a"'), parser.feed(b': 1}\n\ndata: [DONE]\n\n'), parser.saw_done
    ([], [{'a': 1}], True)
    """

    def __init__(self) -> None:
        self.saw_event = self.saw_done = False
        self._unfinished = bytearray()
        self._after_cr = False

    def feed(
        self, chunk: bytes, read: Callable[[JSON], Iterable[Any]] = lambda event: (event,)
    ) -> list[Any]:
        """The events that `chunk` completes, or all that `read` makes of them.

        `read` gets each in turn, so that the events before an unreadable one are not lost.
        """
        if self._after_cr or _CR in chunk:
            chunk = self._with_plain_newlines(chunk)
        if unfinished := self._unfinished:
            unfinished += chunk
            if unfinished.find(b"\n\n", -len(chunk) - 1) < 0:
                _check_size(len(unfinished))
                return []
            chunk = bytes(unfinished)
            unfinished.clear()
        blocks = chunk.split(b"\n\n")
        rest = blocks.pop()
        made: list[Any] = []
        for block in blocks:
            if len(block) > MAX_EVENT_BYTES:
                _check_size(len(block))
            # Nearly every event is one line of data, after at most a name.
            head, _, data = block.partition(b"data:")
            if not head or (head[-1] == _LF and head.find(b"error") < 0):
                try:
                    event = _decode_object(data)
                except ValueError, RecursionError:
                    pass
                else:
                    self.saw_event = True
                    made += read(event)
                    continue
            for event in self._read_fields(block):
                self.saw_event = True
                made += read(event)
        if rest:
            _check_size(len(rest))
            unfinished += rest
        return made

    def close(self) -> list[JSON]:
        """A last event that no blank line followed, unless it was cut."""
        block = bytes(self._unfinished)
        self._unfinished.clear()
        try:
            return self._read_fields(block)
        except BadReplyError:
            return []

    def _with_plain_newlines(self, chunk: bytes) -> bytes:
        if not chunk:
            return chunk
        second_half_of_crlf = self._after_cr and chunk[0] == _LF
        self._after_cr = chunk[-1] == _CR
        return chunk[second_half_of_crlf:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    def _read_fields(self, block: bytes) -> list[JSON]:
        text = block.decode("utf-8-sig", "replace").lstrip("\n")
        lines, names = [], set()
        if text.startswith(("{", "[")):
            lines = text.split("\n")  # Google breaks off a stream with a bare JSON error.
        else:
            for line in text.split("\n"):
                field, _, value = line.partition(":")
                # llama.cpp has sent its errors in a field named `error`.
                if field in ("event", "error"):
                    names.add(value.strip() if field == "event" else field)
                if field in ("data", "error"):
                    lines.append(value.removeprefix(" "))
        lines = [line for line in lines if line.strip()]
        if lines and lines[-1].strip() == "[DONE]":
            self.saw_done = True
            lines.pop()
        if "error" in names:
            return [_error_event("\n".join(lines))]
        # A proxy may pass a comment on as data.
        if names & _KEEP_ALIVES or all(line.startswith(":") for line in lines):
            return []
        return [value for value in _values(lines) if isinstance(value, dict)]


def _values(lines: list[str]) -> list[Any]:
    try:
        value = loads("\n".join(lines))
    except ValueError:
        # Some servers leave out the blank line between events.
        try:
            return [loads(line) for line in lines]
        except ValueError as error:
            raise BadReplyError(
                f"A stream event is not JSON ({error}). It starts with {lines[0][:80]!r}."
            ) from None
    return value if isinstance(value, list) else [value]


def _error_event(data: str) -> JSON:
    """An event named `error`, in the shape that every dialect reads as one."""
    try:
        value = loads(data)
    except ValueError:
        value = {"message": data}
    if isinstance(value, dict) and value.get("error"):
        return {"type": "error", **value}
    return {"type": "error", "error": value or {"message": ""}}


def _check_size(size: int) -> None:
    if size > MAX_EVENT_BYTES:
        raise BadReplyError(f"A stream event is over the limit of {MAX_EVENT_BYTES >> 20} MiB.")
