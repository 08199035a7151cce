"""A Chat reply as chunks."""

import re
import time
from base64 import b64decode, b64encode
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from toolwire.core.errors import ProviderError
from toolwire.core.events import Delta, ReasoningDelta, TextDelta
from toolwire.core.json import JSON, merge
from toolwire.core.notes import Note
from toolwire.core.replies import Reply
from toolwire.dialects.extras import leftovers
from toolwire.dialects.failures import raise_reported
from toolwire.dialects.openai_chat.calls import CallAssembler
from toolwire.dialects.openai_chat.messages import reasoning_text, thinking_text
from toolwire.dialects.openai_chat.reply import decode_reply, encode_reply, raise_if_failed
from toolwire.dialects.openai_shared import encode_error
from toolwire.dialects.wire import frame, picked

_PROSE_FIELDS = ("refusal", "reasoning_content", "reasoning", "reasoning_text")
_DETAIL_FIELDS = {"reasoning.text": "text", "reasoning.summary": "summary", "thinking": "thinking"}
_UNKEPT = ("choices", "error", "obfuscation", "object", "type", "usage")
_OTHER_CHOICES = Note("other-candidates", "dropped", "/choices", "Only the first choice is read.")


class StreamDecoder:
    """Gathers the chunks into the body of an unstreamed reply, and decodes that."""

    def __init__(self) -> None:
        self._body: JSON = {}
        self._choice: JSON = {}
        self._message: JSON = {}
        self._prose: dict[str, list[str]] = {}
        self._content: list[str | JSON] = []
        self._audio: list[JSON] = []
        self._calls, self._legacy = CallAssembler(), CallAssembler()
        self._by_message: set[str] = set()
        self._notes: tuple[Note, ...] = ()

    @property
    def complete(self) -> bool:
        if self._audio and not self._calls.started and list(self._audio[-1]) == ["expires_at"]:
            return True  # A spoken answer ends so, with or without a finish reason.
        return "finish_reason" in self._choice

    def feed(self, event: JSON) -> Sequence[Delta]:
        choices = event.get("choices")
        if not choices or "error" in event or event.get("usage") or "id" not in self._body:
            self._read_envelope(event)
        deltas: list[Delta] = []
        for choice in choices or ():
            if choice.get("index"):
                self._notes = (_OTHER_CHOICES,)
                continue
            delta = choice.get("delta") or self._unseen(choice.get("message") or {})
            if len(delta) > 1 or not ("tool_calls" in delta or "content" in delta):
                self._read_other_fields(delta, deltas)
            if content := delta.get("content"):
                self._read_content(content, deltas)
            for fragment in delta.get("tool_calls") or ():
                deltas.append(self._calls.add(fragment))
            if choice.get("finish_reason") or choice.get("logprobs") or "error" in choice:
                self._read_envelope(event)
                self._read_choice(choice)
        return deltas

    def _unseen(self, message: JSON) -> JSON:
        """A server may send a `message` in place of deltas, or after them to sum them up."""
        seen: JSON = {
            "content": self._content,
            "tool_calls": self._calls.started,
            "audio": self._audio,
        }
        seen |= self._prose | self._message
        self._by_message.update(key for key in message if message[key] and not seen.get(key))
        return picked(message, [key for key in message if key in self._by_message])

    def _read_usage(self, usage: JSON) -> None:
        known = self._body.setdefault("usage", {})
        for key, count in (leftovers(usage, ()) or {}).items():
            known[key] = count or known.get(key, count)  # Some servers pad later chunks with zeros.

    def _read_envelope(self, event: JSON) -> None:
        fields = {key: value for key, value in event.items() if value}
        if usage := fields.get("usage") or fields.get("x_groq", {}).get("usage"):
            self._read_usage(usage)
        self._body |= leftovers(fields, _UNKEPT) or {}
        raise_reported(event)

    def _read_choice(self, choice: JSON) -> None:
        raise_if_failed(choice)
        for key, value in choice.items():
            if key == "logprobs" and value:
                _gather(self._choice.setdefault(key, {}), value)
            elif key == "usage" and value:
                self._read_usage(value)
            elif value and key not in ("delta", "message"):
                # A later chunk's `stop` must not hide that the turn was cut or filtered.
                self._choice.setdefault(key, value)
        if choice.get("finish_reason") in ("length", "content_filter"):
            self._choice["finish_reason"] = choice["finish_reason"]

    def _read_content(self, content: Any, deltas: list[Delta]) -> None:
        if isinstance(content, str):
            self._content.append(content)
            deltas.append(TextDelta(content))
            return
        for chunk in content:
            if chunk["type"] != "text":
                self._content.append(chunk)
                if thinking := thinking_text(chunk):
                    deltas.append(ReasoningDelta(thinking))
            elif chunk["text"]:
                self._read_content(str(chunk["text"]), deltas)

    def _read_other_fields(self, delta: JSON, deltas: list[Delta]) -> None:
        if thinking := reasoning_text(delta):
            deltas.append(ReasoningDelta(thinking))
        for key, value in delta.items():
            if value is None or key in ("role", "content", "tool_calls"):
                continue
            if key in _PROSE_FIELDS and isinstance(value, str):
                self._prose.setdefault(key, []).append(value)
            elif key == "audio" and isinstance(value, dict):
                self._audio.append({name: piece for name, piece in value.items() if piece})
            elif key != "function_call":
                _gather(self._message, {key: value})
            elif any(value.values()):
                added = self._legacy.add({"index": 0, "function": value})
                if not (delta.get("tool_calls") or self._calls.started):
                    deltas.append(added)

    def reply(self) -> Reply:
        message: JSON = {key: "".join(pieces) for key, pieces in self._prose.items()}
        message |= self._message
        for key in message.keys() & {"reasoning_details", "thinking_blocks"}:
            message[key] = _joined_details(message[key])
        if self._audio:
            message["audio"] = _joined_audio(self._audio)
        calls, legacy = self._calls.wire(), self._legacy.wire()
        message |= {"content": _joined_content(self._content), "tool_calls": calls or legacy}
        if calls and legacy:
            message["function_call"] = legacy[0]["function"]
        reply = decode_reply({**self._body, "choices": [{**self._choice, "message": message}]})
        if self._notes and not self.complete:
            # The rest of this answer may be among the choices that were not read.
            reply = replace(reply, stop="other", detail="The first choice never finished.")
        return replace(reply, notes=self._notes)


def _gather(gathered: JSON, more: JSON) -> None:
    """Lists grow, objects merge, and any other value replaces the one before."""
    for key, value in more.items():
        if isinstance(value, list):
            gathered.setdefault(key, []).extend(value)
        elif isinstance(value, dict):
            below = gathered.get(key)
            gathered[key] = merge(below if isinstance(below, dict) else {}, value)
        elif value is not None:
            gathered[key] = value


def _joined_content(pieces: list[Any]) -> str | list[JSON]:
    content: list[JSON] = []
    for kind, group in groupby(pieces, lambda p: "text" if isinstance(p, str) else p["type"]):
        run = list(group)
        if kind == "text":
            content.append({"type": "text", "text": "".join(run)})
        elif kind == "thinking":
            words = {"type": "text", "text": "".join(map(thinking_text, run))}
            content.append({**run[0], **run[-1], "thinking": [words]})
        else:
            content += run
    return content[0]["text"] if [chunk["type"] for chunk in content] == ["text"] else content


def _joined_audio(pieces: list[JSON]) -> JSON:
    audio = {key: value for piece in pieces for key, value in piece.items()}
    for key in audio.keys() & {"transcript", "data"}:
        audio[key] = "".join(piece.get(key, "") for piece in pieces)
    # Each piece may be padded, and a base64 decoder stops at the first padding.
    if len(runs := re.findall("[^=]+=*", audio.get("data", ""))) > 1:
        audio["data"] = b64encode(b"".join(map(b64decode, runs))).decode()
    return audio


def _joined_details(fragments: list[JSON]) -> list[JSON]:
    """Routers stream each block of reasoning in fragments, and its signature last."""
    details: list[JSON] = []
    for (kind, _), group in groupby(fragments, lambda f: (f.get("type"), f.get("index"))):
        field = _DETAIL_FIELDS.get(kind or "")
        if field is None:
            details += group
            continue
        blocks: list[list[JSON]] = [[]]
        for fragment in group:
            if blocks[-1] and blocks[-1][-1].get("signature") and fragment.get(field):
                blocks.append([])
            blocks[-1].append(fragment)
        for block in blocks:
            said = {k: v for fragment in block for k, v in fragment.items() if v not in (None, "")}
            details.append(said | {field: "".join(f.get(field) or "" for f in block)})
    return details


class StreamEncoder:
    def __init__(self, reply_id: str, model: str) -> None:
        self._head = {
            "id": reply_id,
            "object": "chat.completion.chunk",
            "created": int(time.time()),
            "model": model,
        }
        self._sent_text = False

    def start(self) -> bytes:
        return self._chunk({"role": "assistant"})

    def text(self, delta: str) -> bytes:
        self._sent_text = True
        return self._chunk({"content": delta})

    def ping(self) -> bytes:
        return b": ping\n\n"

    def finish(self, reply: Reply) -> bytes:
        body = encode_reply(reply)
        choice = body["choices"][0]
        message = choice["message"]
        rest = leftovers(message, ("role", "content", "tool_calls")) or {}
        if isinstance(message["content"], list):  # Clients can add up only strings.
            rest.setdefault("reasoning_content", "".join(map(thinking_text, message["content"])))
        frames = [self._chunk(rest)] if rest else []
        if reply.text and not self._sent_text:
            frames.append(self.text(reply.text))
        for index, call in enumerate(message.get("tool_calls", ())):
            kind = call["type"]
            field = "input" if kind == "custom" else "arguments"
            opening = {**call, "index": index, kind: {**call[kind], field: ""}}
            arguments = {"index": index, kind: {field: call[kind][field]}}
            frames += [self._chunk({"tool_calls": [piece]}) for piece in (opening, arguments)]
        # Usage rides on the last choice, as a client that did not ask for it reads `choices[0]`.
        frames.append(self._chunk({}, choice["finish_reason"], usage=body["usage"]))
        return b"".join([*frames, b"data: [DONE]\n\n"])

    def fail(self, error: ProviderError) -> bytes:
        return frame(encode_error(error))

    def _chunk(self, delta: JSON, finish: str | None = None, **more: Any) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return frame({**self._head, "choices": [choice], **more})
