"""What the Anthropic and Gemini codecs share to write back all that they read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from toolwire.core.errors import NotPortable
from toolwire.core.json import JSON, dumps, merge
from toolwire.core.messages import (
    Media,
    Message,
    Opaque,
    Origin,
    Part,
    Reasoning,
    Role,
    ToolCall,
    ToolResult,
)
from toolwire.core.replies import Reply, Stop
from toolwire.core.tools import Dialect

#: How the id of a call that came without one begins.
MADE_UP = "call_tw_"
_BOOKKEEPING = frozenset({"id", "type", "tool_use_id", "caller", "cache_control"})


def set_aside(extra: JSON | None, defaults: JSON) -> JSON | None:
    """Move the fields of `extra` that only state a default under the private key `_stated`.

    They go back to their own dialect, and are no loss to another. `extra` itself is changed.

    >>> set_aside({"is_error": False, "status": "running"}, {"is_error": False})
    {'status': 'running', '_stated': {'is_error': False}}
    """
    if extra:
        for key, default in defaults.items():
            if extra.get(key) == default:
                extra.setdefault("_stated", {})[key] = extra.pop(key)
    return extra


def restored(wire: JSON, extra: JSON | None) -> JSON:
    """`wire`, changed to hold `extra`'s public fields and the defaults that were set aside."""
    if extra:
        for key, value in extra.items():
            if key == "_stated":
                wire.update(merge(dict(value), wire))
            elif not key.startswith("_"):
                merge(wire, {key: value})
    return wire


def message_from(
    origin: Origin, role: Role, parts: tuple[Part, ...], extra: JSON | None
) -> Message:
    """A message that names `origin` only if it holds something that is bound to it."""
    return Message(role, parts, origin if extra or _holds_state(parts) else None, extra)


def _holds_state(parts: Sequence[Part]) -> bool:
    for part in parts:
        kind = type(part)
        if part.extra or kind is Reasoning or kind is Opaque:
            return True
        if type(part) is Media and part.file_id:
            return True
        if type(part) is ToolResult and _holds_state(part.parts):
            return True
    return False


def in_words(kind: str, record: JSON) -> str:
    """What a server tool was asked or found, as text for a model that cannot read the record.

    >>> in_words("search", {"id": "s1", "hits": [{"url": "u", "encrypted_content": "eA=="}]})
    '[search: {"hits":[{"url":"u"}]}]'
    """
    told = {key: _legible(value) for key, value in record.items() if key not in _BOOKKEEPING}
    return f"[{kind}: {dumps(told).decode()}]"


def _legible(value: Any) -> Any:
    if isinstance(value, list):
        return [_legible(item) for item in value]
    if not isinstance(value, dict):
        return value
    hidden = ("encrypted_", "search_suggestions", *["data"] * (value.get("type") == "base64"))
    return {key: _legible(item) for key, item in value.items() if not key.startswith(hidden)}


def call_id(reply_id: str | None, position: int, call: ToolCall) -> str:
    """An id for a call that came without one, the same each time that its reply is read."""
    from hashlib import blake2s

    seed = dumps((reply_id, position, call.name, call.arguments))
    return MADE_UP + blake2s(seed, digest_size=10).hexdigest()


def results_joined(messages: Iterable[Message]) -> list[Message]:
    """`messages`, with each run of `tool` messages made one."""
    runs: list[list[Message]] = []
    for message in messages:
        if message.role == "tool" and runs and runs[-1][0].role == "tool":
            runs[-1].append(message)
        else:
            runs.append([message])
    return [
        run[0]
        if len(run) == 1
        else replace(
            run[0],
            parts=tuple([part for message in run for part in message.parts]),
            origin=next((message.origin for message in run if message.origin), None),
        )
        for run in runs
    ]


def object_arguments(call: ToolCall, dialect: Dialect) -> JSON:
    if (args := call.args) is None:
        raise NotPortable(
            f"The arguments of the call to {call.name!r} are not a JSON object, which is all that "
            f"{dialect} can hold. Use an OpenAI dialect, whose arguments are text.",
            feature="free-text-call" if call.free_text else "malformed-arguments",
        )
    return args


def readable_in(dialect: Dialect, reply: Reply) -> Reply:
    """`reply` without another dialect's wire state. Porting is what notes the loss."""
    origin = reply.message.origin
    if origin is None or origin.dialect == dialect:
        return reply
    parts = [
        replace(part, extra=None)
        for part in reply.message.parts
        if not isinstance(part, Reasoning | Opaque)
    ]
    return replace(reply, message=Message("assistant", tuple(parts)), raw_stop=None, extra=None)


def stop_word(reply: Reply, meanings: Mapping[str, Stop]) -> str | None:
    """The provider's own word while it is still true, else the first that means `reply.stop`."""
    same = ("end", "tool_calls") if reply.stop == "tool_calls" else (reply.stop,)
    if reply.raw_stop and meanings.get(reply.raw_stop, "other") in same:
        return reply.raw_stop
    return next((word for word, stop in meanings.items() if stop in same), None)
