"""How every codec makes messages of a conversation's entries."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from toolwire.core.json import JSON
from toolwire.core.messages import (
    Media,
    Message,
    Opaque,
    Origin,
    Part,
    Reasoning,
    Role,
    Text,
    ToolCall,
    ToolResult,
)
from toolwire.dialects.guards import check_types
from toolwire.dialects.sdk_objects import exact_text

_BOOKKEEPING = frozenset({"id", "type", "tool_use_id", "caller", "cache_control"})


def message_from(
    origin: Origin, role: Role, parts: tuple[Part, ...], extra: JSON | None
) -> Message:
    """A message that names `origin` only if it holds something that is bound to it.

    Raises `ValueError` if a wire value of the wrong type was copied into it.
    """
    if _are_bare(parts):
        return Message(role, parts, origin, extra) if extra else Message(role, parts)
    message = Message(role, parts, origin if extra or _holds_state(parts) else None, extra)
    check_types(message, Message)
    return message


def leading(messages: Sequence[Message], fits: Callable[[Message], object] = bool) -> int:
    """How many messages at the start are instructions, as far as each `fits` their field."""
    count = 0
    for message in messages:
        if message.role != "system" or not fits(message):
            break
        count += 1
    return count


def _are_bare(parts: Sequence[Part]) -> bool:
    """Whether they are texts, calls and results that hold nothing but their strings."""
    for part in parts:
        # Each kind is asked apart, since Python is quickest where a line meets only one type.
        if type(part) is Text:
            if type(part.text) is str and part.extra is None and part.cache is None:
                continue
        elif type(part) is ToolCall:
            texts = type(part.id) is str and type(part.name) is str and type(part.arguments) is str
            if texts and part.extra is None and part.cache is None and part.namespace is None:
                continue
        elif type(part) is ToolResult:
            texts = type(part.call_id) is str and type(part.name) is str
            if texts and part.extra is None and part.cache is None and _are_bare(part.parts):
                continue
        return False
    return True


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


def in_words(kind: str, record: JSON) -> str:
    """What a server tool was asked or found, as text for a model that cannot read the record.

    >>> in_words("search", {"id": "s1", "hits": [{"url": "u", "encrypted_content": "eA=="}]})
    '[search: {"hits":[{"url":"u"}]}]'
    """
    told = {key: _legible(value) for key, value in record.items() if key not in _BOOKKEEPING}
    return f"[{kind}: {exact_text(told)}]"


def _legible(value: Any) -> Any:
    if isinstance(value, list):
        return [_legible(item) for item in value]
    if not isinstance(value, dict):
        return value
    hidden = ("encrypted_", "search_suggestions", *["data"] * (value.get("type") == "base64"))
    return {key: _legible(item) for key, item in value.items() if not key.startswith(hidden)}
