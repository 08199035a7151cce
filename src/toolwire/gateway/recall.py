"""What a provider needs back and a client may not keep: reasoning, signatures and stored ids."""

from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256
from itertools import groupby
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from toolwire.core.errors import InputError, StoreError
from toolwire.core.flow import Flow
from toolwire.core.json import dumps
from toolwire.core.messages import (
    Media,
    Message,
    Opaque,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from toolwire.core.notes import Note
from toolwire.core.requests import Request
from toolwire.dialects.replies import MADE_UP
from toolwire.state.sqlite import SQLiteStore
from toolwire.state.stores import Store, using

MAX_TURN_BYTES = 2**20
#: For SQLite. The memory store and Redis have bounds of their own.
MAX_FILE_BYTES = 256_000_000
#: It holds the stored format's version. An entry of any other is a miss.
_PREFIX = "gateway-1:"
#: An id shorter than this, such as `call_0`, may well come again in another conversation.
_UNIQUE_ID_CHARS = 16
_PREVIOUS = "previous_response_id"
_decode = msgspec.json.Decoder(Message).decode


class _Turn(NamedTuple):
    """A run of assistant messages that holds calls, as `messages[start:end]`."""

    start: int
    end: int
    calls: list[ToolCall]
    #: A digest of all that the model had been told, which its reasoning may quote.
    place: bytes


class Recall:
    """One caller's state. A store that fails leaves a note in `notes`, and the request goes on."""

    def __init__(self, store: Store, scope: str, seconds: float, notes: list[Note]) -> None:
        self._store, self._scope, self._seconds, self._notes = store, scope, seconds, notes

    def restore(self, request: Request) -> Flow[Request]:
        """`request` with the state of each turn that the store still has."""
        if _PREVIOUS in request.server_state:
            request = yield from self._resolve(request)
        messages = list(request.messages)
        turns = [turn for turn in _turns(messages) if turn.calls]
        if not turns:
            return request
        found = yield from self._get([self._key(turn.calls[0], turn.place) for turn in turns])
        missed = 0
        for turn, entry in zip(reversed(turns), reversed(found), strict=True):
            given = messages[turn.start : turn.end]
            if entry:
                messages[turn.start : turn.end] = [_grafted(_decode(entry), given)]
            elif entry is None and not any(map(_is_signed, given)):
                missed += 1
        if missed:
            text = f"No reasoning state is stored for {missed} of the turns, so they go without."
            self._notes.append(Note("state-missed", "dropped", "/messages", text))
        return replace(request, messages=messages)

    def keep(self, request: Request, answer: Message) -> Flow[bool]:
        """Store the state of `answer`, which holds calls. Says whether it can be restored."""
        # An empty entry tells a turn that had no state from one whose state is lost.
        entry = dumps(answer) if _has_state(answer) else b""
        if len(entry) > MAX_TURN_BYTES:
            text = f"The turn's state is over {MAX_TURN_BYTES:,} bytes, and is not stored."
            self._notes.append(Note("state-too-large", "dropped", "", text))
            return False
        *_, turn = _turns([*request.messages, answer])
        calls = turn.calls[:1]
        # Here ids are optional or unknown, so the calls may come back without them.
        if request.dialect == "gemini" or "functions" in request.spellings:
            calls = [*(c for c in calls if not c.id.startswith(MADE_UP)), replace(calls[0], id="")]
        entries = {self._key(call, turn.place): entry for call in calls}
        # A client may put each result directly after its call, which makes each call a turn.
        for call in turn.calls[1:]:
            entries.setdefault(self._key(call, turn.place), b"")
        return (yield from self._put(entries))

    def keep_id(self, given: str, stored_as: str | None) -> Flow[bool]:
        """Remember the provider's id for the reply that the client knows as `given`."""
        return self._put({self._name(given): (stored_as or "").encode()})

    def _resolve(self, request: Request) -> Flow[Request]:
        assert request.extra is not None
        [stored_as] = yield from self._get([self._name(request.extra[_PREVIOUS])])
        if stored_as == b"":
            raise InputError(
                f"{_PREVIOUS} names a reply that the provider was told not to store. Send "
                "`store: true` with each request, or send the whole conversation."
            )
        if stored_as is None:
            return request
        return replace(request, extra=request.extra | {_PREVIOUS: stored_as.decode()})

    def _key(self, call: ToolCall, place: bytes) -> str:
        if len(call.id) >= _UNIQUE_ID_CHARS:
            return self._name(call.id)
        return self._name(call.id, call.name, call.args, place)

    def _name(self, *identity: object) -> str:
        seed = msgspec.json.encode((self._scope, identity), order="sorted")
        return _PREFIX + sha256(seed).hexdigest()[:32]

    def _get(self, keys: list[str]) -> Flow[list[bytes | None]]:
        found = yield from self._attempt(lambda: list(map(self._store.get, keys)))
        return found or [None] * len(keys)

    def _put(self, entries: dict[str, bytes]) -> Flow[bool]:
        def write() -> bool:
            for key, entry in entries.items():
                self._store.put(key, entry, self._seconds)
            if isinstance(self._store, SQLiteStore):
                self._store.trim(_PREFIX, MAX_FILE_BYTES)
            return True

        return bool((yield from self._attempt(write)))

    def _attempt(self, action: Callable[[], Any]) -> Flow[Any]:
        try:
            return (yield from using(self._store, action))
        except StoreError:
            text = "The gateway's store failed, so reasoning state is neither kept nor restored."
            self._notes.append(Note("store-failed", "dropped", "", text))
            return None


def _turns(messages: Sequence[Message]) -> Iterator[_Turn]:
    start, told = 0, sha256()
    for role, group in groupby(messages, lambda message: message.role):
        run = list(group)
        if role == "assistant":
            calls = [call for message in run for call in message.calls]
            yield _Turn(start, start + len(run), calls, told.digest())
        else:
            told.update(dumps([_content(part) for message in run for part in message.parts]))
        start += len(run)


def _content(part: Part) -> object:
    """What `part` says, without the cache markers that clients move from request to request."""
    if isinstance(part, ToolResult):
        return [_content(inner) for inner in part.parts]
    if isinstance(part, Media):
        return part.data or part.url or part.file_id
    return part.arguments if isinstance(part, ToolCall) else part.text


def _has_state(message: Message) -> bool:
    return bool(message.extra) or any(
        part.extra or isinstance(part, Reasoning | Opaque) or getattr(part, "written", None)
        for part in message.parts
    )


def _is_signed(message: Message) -> bool:
    """Whether the client has kept a provider's state itself."""
    return any(
        part.data.get(field) if isinstance(part, Reasoning) else field in (part.extra or ())
        for part in message.parts
        for field in ("signature", "encrypted_content", "thoughtSignature")
    )


def _grafted(stored: Message, given: Sequence[Message]) -> Message:
    """The state of `stored`, around the text and calls that the client now says the turn had."""
    shown = [p for m in given for p in m.parts if not isinstance(p, Reasoning | Opaque)]
    calls = [part for part in shown if isinstance(part, ToolCall)]
    prose = [part for part in shown if not isinstance(part, ToolCall)]
    same_text = stored.text == "".join([message.text for message in given])
    unmatched = iter(calls)
    parts: list[Part] = []
    for part in stored.parts:
        if isinstance(part, ToolCall):
            if not same_text:
                parts += prose
                prose = []
            if call := next(unmatched, None):
                parts.append(_call(part, call))
        elif same_text or isinstance(part, Reasoning | Opaque):
            parts.append(part)
    parts += unmatched
    if same_text and (marked := next((part.cache for part in prose if part.cache), None)):
        parts = [replace(p, cache=marked) if type(p) is Text else p for p in parts]
    return replace(stored, parts=tuple(parts))


def _call(stored: ToolCall, given: ToolCall) -> ToolCall:
    same = stored.arguments == given.arguments or (
        given.args is not None and given.args == stored.args
    )
    if not same or stored.name != given.name:
        return replace(given, extra=stored.extra)
    return replace(stored, id=given.id or stored.id, cache=given.cache)


def reasoning_first(messages: Sequence[Message]) -> list[Message]:
    """Undo a stream's order, in which the text overtakes the reasoning that led to it."""
    return [
        replace(message, parts=tuple(sorted(parts, key=lambda p: type(p) is not Reasoning)))
        if len(parts := message.parts) > 1 and [*map(type, parts[:2])] == [Text, Reasoning]
        else message
        for message in messages
    ]
