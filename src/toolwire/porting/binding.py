"""Drops reasoning that is bound to a prefix which is no longer sent."""

from collections.abc import Sequence
from zlib import crc32

from msgspec.structs import replace

from toolwire.core.json import dumps
from toolwire.core.messages import Media, Message, Part, Reasoning, Text, ToolCall, ToolResult
from toolwire.core.notes import Note
from toolwire.core.tools import Builtin, Declaration

_UNBOUND = (-1, -1)


def tools_digest(tools: Sequence[Declaration | Builtin]) -> int:
    """Cache markers and deferred tools are no part of the prefix."""
    shown = [
        tool if type(tool) is Builtin else replace(tool, cache=None)
        for tool in tools
        if type(tool) is Builtin or not tool.deferred
    ]
    return crc32(dumps(shown))


def drop_stale(
    messages: list[Message], state: int, counted: int, notes: list[Note]
) -> tuple[list[Message], str]:
    """`messages` without stale reasoning, and the prefix that the next reply will be bound to.

    `state` is the tools' digest, and the first `counted` messages add to it.
    """
    kept = []
    stale = 0
    for index, message in enumerate(messages):
        # A message that was kept whole after this very prefix remembers the state that follows it.
        before, after = message.__dict__.get("bound", _UNBOUND)
        if before == state and index < counted:
            kept.append(message)
            state = after
            continue
        origin = message.origin
        if origin is not None and origin.prefix is not None and origin.prefix != str(state):
            parts = tuple(part for part in message.parts if not isinstance(part, Reasoning))
            if len(parts) < len(message.parts):
                stale += 1
                message = replace(message, parts=parts)
            if not parts:
                continue
        kept.append(message)
        if index < counted:
            before, state = state, crc32(_digest(message), state)
            message.__dict__["bound"] = before, state
    if stale:
        text = f"The tools or earlier messages changed, so {stale} turns lose their reasoning."
        notes.append(Note("stale-reasoning", "dropped", "/messages", text))
    return kept, str(state)


def _digest(message: Message) -> bytes:
    return crc32(dumps([message.role, *map(_content, message.parts)])).to_bytes(4)


def _content(part: Part) -> object:
    if type(part) is Text:
        return part.text
    if type(part) is ToolCall:
        return part.id, part.name, part.arguments
    if type(part) is ToolResult:
        return part.is_error, *map(_content, part.parts)
    if type(part) is Media:
        return part.data or part.url or part.file_id
    return part.data
