"""A reply as server-sent events, each of them a small reply."""

from collections.abc import Sequence

from msgspec.structs import replace

from toolwire.core.errors import ProviderError
from toolwire.core.events import ArgumentsDelta, Delta, ReasoningDelta, TextDelta
from toolwire.core.json import JSON
from toolwire.core.messages import Part, Reasoning, Text
from toolwire.core.notes import Note
from toolwire.core.replies import Reply
from toolwire.dialects.extras import leftovers
from toolwire.dialects.failures import provider_error
from toolwire.dialects.gemini.keys import listed, tidy_top
from toolwire.dialects.gemini.partial_args import PartialArguments
from toolwire.dialects.gemini.reply import decode_reply, encode_error, encode_reply
from toolwire.dialects.gemini.tools import NAME
from toolwire.dialects.replies import readable_in
from toolwire.dialects.wire import arguments_text, frame, present

_TEXT = frozenset({"text", "thought", "thoughtSignature"})
_IN_CANDIDATE = frozenset({"content", "index"})
_OTHER_CANDIDATES = Note(
    "other-candidates", "dropped", "/candidates", "Only the stream's first candidate was read."
)


class _Text:
    """A run of text, or of thought, that a plain reply would hold as one part."""

    def __init__(self, part: JSON) -> None:
        self.part = dict(part)
        self.thought = bool(part.get("thought"))
        self.pieces: list[str] = [part["text"]]

    def whole(self) -> JSON:
        return {**self.part, "text": "".join(self.pieces)}


class _Call:
    def __init__(self, index: int, call: JSON) -> None:
        self.index = index
        self.name: str = call["name"]
        self.part: JSON = {}
        self.call: JSON = {}
        self.arguments = PartialArguments()
        self.open = True
        self.broken = False

    def whole(self) -> JSON:
        call = leftovers(self.call, ("partialArgs", "willContinue")) or {}
        try:
            if self.open:
                raise ValueError("the call was never closed")
            call["args"] = {**call.get("args", {}), **self.arguments.value()}
        except ValueError:
            call["args"], self.broken = self.arguments.unfinished(), True
        return {**self.part, "functionCall": call}


class StreamDecoder:
    def __init__(self) -> None:
        self._body: JSON = {}
        self._candidate: JSON = {}
        self._parts: list[_Text | _Call | JSON] = []
        self._call: _Call | None = None
        self._calls = 0
        self._notes: tuple[Note, ...] = ()

    @property
    def complete(self) -> bool:
        blocked = "blockReason" in self._body.get("promptFeedback", ())
        reason = self._candidate.get("finishReason")
        return blocked or reason not in (None, "", "FINISH_REASON_UNSPECIFIED")

    def feed(self, event: JSON) -> Sequence[Delta]:
        if event.get("error"):
            raise provider_error(None, event)
        event = tidy_top(event)
        # Usage and the other fields repeat, so the last of each wins.
        self._body.update(event)
        deltas: list[Delta] = []
        for candidate in listed(event.get("candidates")):
            if not _IN_CANDIDATE.issuperset(candidate):
                candidate = tidy_top(candidate)
                if not candidate.get("index"):
                    self._candidate.update({k: v for k, v in candidate.items() if v != {}})
            if candidate.get("index"):
                self._notes = (_OTHER_CANDIDATES,)
            elif content := candidate.get("content"):
                for part in listed(content.get("parts")):
                    self._add(tidy_top(part), deltas)
        return deltas

    def reply(self) -> Reply:
        parts = [part if isinstance(part, dict) else part.whole() for part in self._parts]
        candidate = {**self._candidate, "content": {"parts": parts}}
        reply = decode_reply({**self._body, "candidates": [candidate]})
        broken = any(isinstance(part, _Call) and part.broken for part in self._parts)
        stop = "malformed" if broken and reply.stop == "tool_calls" else reply.stop
        return replace(reply, stop=stop, notes=self._notes)

    def _add(self, part: JSON, deltas: list[Delta]) -> None:
        if "functionCall" in part:
            self._add_call(part, deltas)
        elif text := part.get("text"):
            thought, last = bool(part.get("thought")), self._parts[-1] if self._parts else None
            deltas.append(ReasoningDelta(text) if thought else TextDelta(text))
            if not _TEXT.issuperset(part):
                self._parts.append(part)
            elif (
                type(last) is _Text
                and last.thought == thought
                and not ("thoughtSignature" in part and "thoughtSignature" in last.part)
            ):
                last.pieces.append(text)
                last.part.update(part)
            else:
                self._parts.append(_Text(part))
        elif part.get("thoughtSignature") or not _TEXT.issuperset(part):
            self._parts.append(part)

    def _add_call(self, part: JSON, deltas: list[Delta]) -> None:
        wire, call = tidy_top(part["functionCall"]), self._call
        more = wire.get("willContinue")
        if wire.get("name") and not (call and _continues(call, wire)):
            if call:
                self._close(call, deltas)
            if not more and "partialArgs" not in wire:
                text = arguments_text(wire.get("args"))
                deltas.append(ArgumentsDelta(self._calls, wire["name"], text))
                self._calls += 1
                self._parts.append(part)
                return
            call = self._call = _Call(self._calls, wire)
            self._calls += 1
            self._parts.append(call)
        elif call is None:
            if wire.get("partialArgs") or wire.get("args"):
                raise ValueError("arguments came for a call that has no name")
            return
        if len(part) > 1:
            call.part.update(part)
        if "name" in wire or "args" in wire or "id" in wire:
            call.call.update(wire, name=call.name)
        for argument in listed(wire.get("partialArgs")):
            if text := call.arguments.add(tidy_top(argument)):
                deltas.append(ArgumentsDelta(call.index, call.name, text))
        if not more:
            self._close(call, deltas)

    def _close(self, call: _Call, deltas: list[Delta]) -> None:
        call.open, self._call = False, None
        deltas.append(ArgumentsDelta(call.index, call.name, call.arguments.close()))


def _continues(call: _Call, wire: JSON) -> bool:
    """Whether a chunk that has a name only repeats the open call's."""
    return bool(wire.get("id")) and wire["id"] == call.call.get("id")


class StreamEncoder:
    def __init__(self, reply_id: str, model: str) -> None:
        self._names = present(modelVersion=model or None, responseId=reply_id or None)
        self._wrote_text = False

    def start(self) -> bytes:
        return b""

    def text(self, delta: str) -> bytes:
        self._wrote_text = True
        content = {"role": "model", "parts": [{"text": delta}]}
        return frame({"candidates": [{"content": content, "index": 0}], **self._names})

    def ping(self) -> bytes:
        # Google's Python SDK takes a comment line for the start of an error.
        return b"\n\n"

    def finish(self, reply: Reply) -> bytes:
        reply = readable_in(NAME, reply)
        if self._wrote_text:
            parts = tuple(left for part in reply.message.parts if (left := _unsent(part)))
            reply = replace(reply, message=replace(reply.message, parts=parts))
        return frame(encode_reply(reply) | self._names)

    def fail(self, error: ProviderError) -> bytes:
        return frame(encode_error(error))


def _unsent(part: Part) -> Part | None:
    """What is left of `part` once all text has gone ahead."""
    if not isinstance(part, Text):
        return part
    signature = (part.extra or {}).get("thoughtSignature")
    return Reasoning("", {"text": "", "thoughtSignature": signature}) if signature else None
