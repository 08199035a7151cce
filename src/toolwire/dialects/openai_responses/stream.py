"""A Responses reply as events."""

from collections.abc import Iterator, Sequence
from typing import Any

from toolwire.core.errors import ProviderError
from toolwire.core.events import ArgumentsDelta, Delta, ReasoningDelta, TextDelta
from toolwire.core.json import JSON
from toolwire.core.replies import Reply
from toolwire.dialects.failures import provider_error
from toolwire.dialects.openai_responses.messages import is_client_call, reasoning_text
from toolwire.dialects.openai_responses.reply import (
    decode_reply,
    encode_reply,
    with_required_fields,
)
from toolwire.dialects.openai_responses.tools import NAME
from toolwire.dialects.openai_shared import encode_error
from toolwire.dialects.replies import is_own
from toolwire.dialects.wire import frame, new_id

# By the name that their events share: the kind of item, the list in it that holds the text (if
# any), the type of that list's entries, and the field that the text goes in.
_Channel = tuple[str, str, str, str]
_CHANNELS: dict[str, _Channel] = {
    "function_call_arguments": ("function_call", "", "", "arguments"),
    "custom_tool_call_input": ("custom_tool_call", "", "", "input"),
    "output_text": ("message", "content", "output_text", "text"),
    "refusal": ("message", "content", "refusal", "refusal"),
    "reasoning_summary_text": ("reasoning", "summary", "summary_text", "text"),
    "reasoning_text": ("reasoning", "content", "reasoning_text", "text"),
}
_DELTAS = {f"response.{name}.delta": channel for name, channel in _CHANNELS.items()}
_DONES = {f"response.{name}.done": channel for name, channel in _CHANNELS.items()}
_ENDINGS = {
    "response.completed": "completed",
    "response.done": "completed",
    "response.incomplete": "incomplete",
}


class _Item:
    def __init__(self, wire: JSON, call_number: int | None) -> None:
        self.wire, self.call_number = wire, call_number
        self.done = False
        #: The text so far, by channel and position in the item.
        self.texts: dict[tuple[_Channel, int], list[str]] = {}

    def assembled(self) -> JSON:
        streamed: JSON = {}
        for ((_, holder, kind, field), _), pieces in self.texts.items():
            if holder:
                streamed.setdefault(holder, []).append({"type": kind, field: "".join(pieces)})
            else:
                streamed[field] = "".join(pieces)
        return _filled(self.wire, streamed) if self.done else _filled(streamed, self.wire)


def _filled(item: JSON, fallback: JSON) -> JSON:
    return {**item, **{key: value for key, value in fallback.items() if not item.get(key)}}


class StreamDecoder:
    """A later, whole value always wins over the deltas before it, unless it is empty."""

    def __init__(self) -> None:
        self.complete = False
        self._body: JSON = {}
        self._items: list[_Item] = []
        # By output index, item id, both, and call id, as servers omit or change any of them.
        self._known: dict[Any, _Item] = {}
        self._call_count = 0

    def feed(self, event: JSON) -> Sequence[Delta]:
        kind = event.get("type", "")
        if channel := _DELTAS.get(kind):
            item, pieces = self._text(event, channel)
            pieces.append(text := event["delta"] or "")
            return _deltas(item, channel[2], text)
        if channel := _DONES.get(kind):
            item, pieces = self._text(event, channel)
            text, unseen = event.get(channel[3]), not pieces
            pieces[:] = [text] if text else pieces
            return _deltas(item, channel[2], text) if text and unseen else ()
        if kind in ("response.output_item.added", "response.output_item.done"):
            return self._read_item(event, done=kind.endswith("done")) if event.get("item") else ()
        if kind == "error" or event.get("error"):
            raise provider_error(None, event)
        if kind == "response.failed":
            self._body |= {"usage": event["response"].get("usage")}
            raise provider_error(None, event["response"])
        if not self.complete and (body := event.get("response")):
            self._body |= body
            if kind in _ENDINGS:
                self.complete = True
                if body.get("status") in (None, "in_progress") or kind == "response.incomplete":
                    self._body["status"] = _ENDINGS[kind]
        return ()

    def _text(self, event: JSON, channel: _Channel) -> tuple[_Item, list[str]]:
        known, index, id = self._known, event.get("output_index"), event.get("item_id")
        item = known.get((index, id)) or known.get(index) or known.get(id)
        if item is None or item.wire["type"] != channel[0]:
            item = known.get(id) or self._latest(channel[0])
        key = channel, event.get("content_index") or event.get("summary_index") or 0
        return item, item.texts.get(key) or item.texts.setdefault(key, [])

    def _latest(self, kind: str) -> _Item:
        if self._items and self._items[-1].wire["type"] == kind:
            return self._items[-1]
        return self._add({"type": kind, "content": []} if kind == "message" else {"type": kind})

    def _add(self, wire: JSON) -> _Item:
        is_call = is_client_call(wire)
        self._items.append(_Item(wire, self._call_count if is_call else None))
        self._call_count += is_call
        return self._items[-1]

    def _read_item(self, event: JSON, *, done: bool) -> Sequence[Delta]:
        wire = event["item"]
        keys = [event.get("output_index"), wire.get("id") or None, wire.get("call_id") or None]
        place = keys[0], keys[1]
        last = self._known.get(place) if wire.get("call_id") else None
        if last and (last.wire, last.done) == (wire, done):
            return ()  # An event that is sent twice must not run its call twice.
        keys = [key for key in keys if key is not None]
        candidates = [self._known[key] for key in reversed(keys) if key in self._known]
        if not candidates and self._items and "id" not in self._items[-1].wire:
            candidates = [item for item in self._items[-1:] if "call_id" not in item.wire]
        open_items = (c for c in candidates if not c.done and c.wire["type"] == wire["type"])
        item = (done and next(open_items, None)) or self._add(wire)
        # What an item holds when it is added is provisional, its encrypted content included.
        item.wire, item.done = wire, done
        self._known.update(dict.fromkeys(keys if place == (None, None) else [*keys, place], item))
        if not done:
            return _deltas(item, "", "")
        if item.texts:
            return ()
        if wire["type"] == "message":
            return [TextDelta(p["text"]) for p in wire.get("content") or () if p.get("text")]
        if wire["type"] == "reasoning":
            return _deltas(item, "reasoning_text", reasoning_text(wire))
        text = wire.get("arguments") or wire.get("input")
        return _deltas(item, "", text) if text and isinstance(text, str) else ()

    def reply(self) -> Reply:
        streamed = [item.assembled() for item in self._items]
        output = (self._body.get("output") or []) if self.complete else []
        if [item["type"] for item in output] == [item["type"] for item in streamed]:
            output = list(map(_filled, output, streamed, strict=False))
        elif len(output) < len(streamed):
            output = streamed
        elif not any(map(is_client_call, output)):
            ended = [item for item in self._items if item.done and item.call_number is not None]
            output = [*output, *map(_Item.assembled, ended)]
        return decode_reply({**self._body, "output": output})


def _deltas(item: _Item, entry_type: str, text: str) -> Sequence[Delta]:
    if item.call_number is not None:
        return (ArgumentsDelta(item.call_number, item.wire.get("name", ""), text),)
    if not text or entry_type in ("", "refusal"):
        return ()
    return (TextDelta(text) if entry_type == "output_text" else ReasoningDelta(text),)


class StreamEncoder:
    def __init__(self, reply_id: str, model: str) -> None:
        self._head = with_required_fields({"id": reply_id, "object": "response", "model": model})
        self._sequence = -1
        self._sent: list[str] = []
        self._message_id = new_id("msg_")

    def start(self) -> bytes:
        response = {**self._head, "status": "in_progress", "output": []}
        return b"".join(self._event(name, response=response) for name in ("created", "in_progress"))

    def text(self, delta: str) -> bytes:
        opening, place = b"", {"item_id": self._message_id, "output_index": 0, "content_index": 0}
        if not self._sent:
            message = self._message("")
            opening = self._added(message, 0)
            opening += self._event("content_part.added", **place, part=message["content"][0])
        self._sent.append(delta)
        return opening + self._event("output_text.delta", **place, delta=delta, logprobs=[])

    def ping(self) -> bytes:
        return b": ping\n\n"

    def finish(self, reply: Reply) -> bytes:
        body = encode_reply(reply) | {key: self._head[key] for key in ("id", "model", "created_at")}
        sent = None
        if self._sent:
            texts = [n for n, item in enumerate(body["output"]) if _is_text(item)]
            sent = self._message("".join(self._sent))
            if texts and "phase" in body["output"][texts[0]]:
                sent["phase"] = body["output"][texts[0]]["phase"]
            body["output"] = [item for item in body["output"] if not _is_text(item)]
            # The text went first, but OpenAI takes it back only after the reasoning behind it.
            body["output"].insert(texts[0] if texts and is_own(reply, NAME) else 0, sent)
        frames: list[bytes] = []
        index = 0 if sent else -1
        for item in body["output"]:
            if sent and item is sent:
                frames += self._contents(item, 0, begun=True)
                continue
            index += 1
            frames += [self._added(item, index), *self._contents(item, index, begun=False)]
        ending = "incomplete" if body["status"] == "incomplete" else "completed"
        return b"".join([*frames, self._event(ending, response=body)])

    def fail(self, error: ProviderError) -> bytes:
        fields = encode_error(error)["error"]
        # OpenAI nests the error, while its SDK's type is flat.
        event = {**fields, "type": "error", "error": fields, "sequence_number": self._next()}
        code = "rate_limit_exceeded" if fields["code"] == "rate_limit_exceeded" else "server_error"
        failure = {"status": "failed", "error": {"code": code, "message": fields["message"]}}
        failed = self._event("failed", response={**self._head, **failure, "output": []})
        return frame(event, "error") + failed

    def _message(self, text: str) -> JSON:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        identity = {"id": self._message_id, "type": "message", "status": "completed"}
        return {**identity, "role": "assistant", "content": content}

    def _added(self, item: JSON, index: int) -> bytes:
        empty: JSON = {
            holder or field: [] if holder else ""
            for kind, holder, _, field in _CHANNELS.values()
            if kind == item["type"] and (holder or field) in item
        }
        started = {**item, **empty, "status": "in_progress"} if empty else item
        return self._event("output_item.added", output_index=index, item=started)

    def _contents(self, item: JSON, index: int, *, begun: bool) -> Iterator[bytes]:
        """The events that fill `item` and end it. Its text is already out if it has `begun`."""
        place = {"item_id": item["id"], "output_index": index}
        for name, (kind, holder, entry_type, field) in _CHANNELS.items():
            if kind != item["type"]:
                continue
            if not holder:
                yield self._event(f"{name}.delta", **place, delta=item[field])
                yield self._event(
                    f"{name}.done", **place, name=item["name"], **{field: item[field]}
                )
            part_event = "reasoning_summary_part" if holder == "summary" else "content_part"
            for position, part in enumerate(item.get(holder) or ()):
                if part.get("type") != entry_type or field not in part:
                    continue
                at: JSON = {**place, f"{holder}_index": position}
                more = {**at, "logprobs": []} if name == "output_text" else at
                if not begun:
                    yield self._event(f"{part_event}.added", **at, part={**part, field: ""})
                    yield self._event(f"{name}.delta", **more, delta=part[field])
                yield self._event(f"{name}.done", **more, **{field: part[field]})
                yield self._event(f"{part_event}.done", **at, part=part)
        yield self._event("output_item.done", output_index=index, item=item)

    def _event(self, event: str, /, **fields: Any) -> bytes:
        kind = f"response.{event}"
        return frame({"type": kind, "sequence_number": self._next(), **fields}, kind)

    def _next(self) -> int:
        self._sequence += 1
        return self._sequence


def _is_text(item: JSON) -> bool:
    return item["type"] == "message" and all(p["type"] == "output_text" for p in item["content"])
