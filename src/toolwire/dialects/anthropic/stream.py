"""A reply as server-sent events."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from toolwire.core.errors import BadReplyError, ProviderError
from toolwire.core.events import ArgumentsDelta, Delta, ReasoningDelta, TextDelta
from toolwire.core.json import JSON, loads
from toolwire.core.messages import Part, Text, ToolCall
from toolwire.core.replies import Reply
from toolwire.dialects.anthropic.reply import (
    closing,
    decode_reply,
    encode_error,
    opening,
    reply_block,
)
from toolwire.dialects.anthropic.tools import NAME
from toolwire.dialects.extras import leftovers
from toolwire.dialects.failures import provider_error
from toolwire.dialects.replies import readable_in
from toolwire.dialects.wire import arguments_text, frame

_HOMES = {"text_delta": "text", "thinking_delta": "thinking", "signature_delta": "thinking"}


class _Block:
    """A content block, and the pieces that have arrived for each of its fields."""

    __slots__ = ("call", "fields", "json", "kind", "name", "pieces")

    def __init__(self, fields: JSON, call: int | None) -> None:
        self.fields = dict(fields)
        self.kind: str = fields["type"]
        if self.kind == "text":
            self.fields.setdefault("text", "")
        #: Its place among the calls that the client runs, if it is one.
        self.call = call
        self.name: str = fields.get("name", "")
        self.json: list[str] = []
        self.pieces: defaultdict[str, list[Any]] = defaultdict(list)

    def whole(self) -> JSON:
        """The block as a plain reply would hold it."""
        block = dict(self.fields)
        for key, pieces in self.pieces.items():
            if key == "citations":
                block[key] = [*(block.get(key) or ()), *pieces]
            else:
                block[key] = (block.get(key) or "") + "".join(pieces)
        if (text := "".join(self.json)).strip():
            try:
                block["input"] = loads(text)
            except ValueError:
                block["input"] = None
            if self.call is not None and not isinstance(block["input"], dict):
                block["input"] = text
            elif block["input"] is None:
                block["input"] = {}  # A server's call, cut before it could run.
        return block


class StreamDecoder:
    """Tracks blocks by index, since some servers open the next before they close the last.

    Proxies also send deltas to a block of another kind. Those go to the latest of their own.
    """

    def __init__(self) -> None:
        self.complete = False
        self._message: JSON = {}
        self._usage: JSON = {}
        self._blocks: dict[_Block, None] = {}
        self._at: dict[int | str, _Block] = {}  # By index, and the latest of each kind.
        self._calls = 0

    def feed(self, event: JSON) -> Sequence[Delta]:
        kind = event.get("type")
        if kind == "content_block_delta":
            block, delta = self._at[event["index"]], event["delta"]
            if (text := delta.get("partial_json")) is None:
                return self._extend(block, delta)
            if block.call is None and text and block.kind in ("text", "thinking"):
                block = self._at["tool_use"]
            block.json.append(text)
            if text and block.call is not None:
                return (ArgumentsDelta(block.call, block.name, text),)
        elif kind == "content_block_start":
            return self._open(event["index"], event["content_block"])
        elif kind == "content_block_stop" and event.get("incomplete"):
            self._withdraw(self._at[event["index"]])
        elif kind == "message_start":
            return self._start(event["message"])
        elif kind == "message_delta":
            self._message.update(leftovers(event, ("type", "delta", "usage")) or ())
            self._message.update(leftovers(event.get("delta") or {}, ()) or ())
            self._count(leftovers(event.get("usage") or {}, ()) or {})
        elif kind == "message_stop":
            self.complete = bool(self._message)
        elif kind == "error" or event.get("error"):
            raise provider_error(None, event)
        return ()

    def reply(self) -> Reply:
        content = [block.whole() for block in self._blocks]
        reply = decode_reply({**self._message, "content": content, "usage": self._usage})
        return reply if self.complete else replace(reply, stop="other")

    def _count(self, usage: JSON) -> None:
        """The counts are running totals, so the last wins, unless it says there was no input."""
        inputs = {key: count for key, count in usage.items() if key.endswith("input_tokens")}
        unknown = () if any(inputs.values()) else inputs.keys() & self._usage.keys()
        self._usage.update(leftovers(usage, unknown) or ())

    def _start(self, message: JSON) -> Sequence[Delta]:
        if self._message and (self._blocks or message.get("id") != self._message.get("id")):
            self.complete = False
            raise BadReplyError("The stream began a second reply on top of the first.")
        self._message = dict(message)
        self._usage = dict(message.get("usage") or ())
        content = enumerate(message.get("content") or ())
        return [delta for index, block in content for delta in self._open(index, block)]

    def _open(self, index: int | str, fields: JSON) -> Sequence[Delta]:
        kind = fields["type"]
        block = _Block(fields, self._calls if kind == "tool_use" else None)
        self._at[index] = self._at[kind] = block
        self._blocks[block] = None
        if block.call is not None:
            self._calls += 1
            if fields.get("input"):
                return (ArgumentsDelta(block.call, block.name, arguments_text(fields["input"])),)
        elif kind == "fallback":
            self._message["model"] = fields.get("to", {}).get("model", self._message.get("model"))
        return _shown(kind, fields.get(kind))

    def _extend(self, block: _Block, delta: JSON) -> Sequence[Delta]:
        kind = _HOMES.get(delta.get("type", ""), block.kind)
        if kind != block.kind and block.kind in ("text", "thinking", "tool_use"):
            if kind not in self._at:
                self._open(kind, {"type": kind})
            block = self._at[kind]
        for key, value in delta.items():
            if key == "type" or value is None:
                continue
            if key == "citation":
                block.pieces["citations"].append(value)
            elif isinstance(value, str) and key != "signature":
                block.pieces[key].append(value)
            else:
                block.fields[key] = value
        return _shown(kind, delta.get(kind))

    def _withdraw(self, block: _Block) -> None:
        """Leave out a block that was given up half way, as a plain reply does."""
        del self._blocks[block]
        if block.call == self._calls - 1:
            self._calls -= 1


def _shown(kind: str, text: Any) -> Sequence[Delta]:
    if text and kind == "text":
        return (TextDelta(text),)
    return (ReasoningDelta(text),) if text and kind == "thinking" else ()


class StreamEncoder:
    def __init__(self, reply_id: str, model: str) -> None:
        self._opening = opening(reply_id, model)
        self._wrote_text = False

    def start(self) -> bytes:
        return _event("message_start", message=self._opening)

    def text(self, delta: str) -> bytes:
        head = b""
        if not self._wrote_text:
            self._wrote_text = True
            empty = {"type": "text", "text": ""}
            head = _event("content_block_start", index=0, content_block=empty)
        return head + _delta(0, "text_delta", text=delta)

    def ping(self) -> bytes:
        return _event("ping")

    def finish(self, reply: Reply) -> bytes:
        reply = readable_in(NAME, reply)
        parts: Sequence[Part] = reply.message.parts
        frames: list[bytes] = []
        if self._wrote_text:
            for part in parts:
                frames += _citations(0, part.extra or {}) if isinstance(part, Text) else ()
            frames.append(_event("content_block_stop", index=0))
            parts = [part for part in parts if not isinstance(part, Text)]
        for index, part in enumerate(parts, self._wrote_text):
            frames += _block_frames(index, part)
        delta = closing(reply)
        beside = {key: delta.pop(key) for key in ("usage", "context_management") if key in delta}
        frames += _event("message_delta", delta=delta, **beside), _event("message_stop")
        return b"".join(frames)

    def fail(self, error: ProviderError) -> bytes:
        return frame(encode_error(error), "error")


def _block_frames(index: int, part: Part) -> Iterator[bytes]:
    """Clients read a block's content from its deltas, so the block starts empty."""
    deltas = []
    if isinstance(part, ToolCall) and not part.free_text:
        block = reply_block(replace(part, arguments="{}"))
        deltas.append(_delta(index, "input_json_delta", partial_json=part.arguments))
    else:
        block = reply_block(part)
    if block["type"] == "text":
        deltas += _citations(index, block)
        block.pop("citations", None)
    if block["type"] in ("text", "thinking"):
        for key in (key for key in ("text", "thinking", "signature") if block.get(key)):
            deltas.append(_delta(index, f"{key}_delta", **{key: block[key]}))
            block[key] = ""
    yield _event("content_block_start", index=index, content_block=block)
    yield from deltas
    yield _event("content_block_stop", index=index)


def _citations(index: int, fields: JSON) -> list[bytes]:
    return [_delta(index, "citations_delta", citation=c) for c in fields.get("citations", ())]


def _delta(index: int, kind: str, **fields: Any) -> bytes:
    return _event("content_block_delta", index=index, delta={"type": kind, **fields})


def _event(kind: str, **fields: Any) -> bytes:
    return frame({"type": kind, **fields}, kind)
