"""Calls that a model wrote as `<tool_call>` text, and that its server did not parse."""

from collections.abc import Container

from msgspec.structs import replace

from toolwire.core.json import loads
from toolwire.core.messages import Part, Text, ToolCall
from toolwire.core.notes import Note
from toolwire.core.replies import Reply
from toolwire.dialects.wire import arguments_text, new_id

_OPEN, _CLOSE = "<tool_call>", "</tool_call>"
_NOTE = Note("text-call", "rewritten", "", f"Read a call that the model wrote as {_OPEN} text.")


def recover_calls(reply: Reply, declared: Container[str]) -> Reply:
    """Turn each whole call to a `declared` tool into a real one. Anything else stays text."""
    if reply.stop != "end" or _OPEN not in reply.text:
        return reply
    parts: list[Part] = []
    calls: list[ToolCall] = []
    for part in reply.message.parts:
        if not isinstance(part, Text):
            parts.append(part)
        elif (text := _extract(part.text, declared, calls)).strip():
            parts.append(replace(part, text=text))
    if not calls:
        return reply
    message = replace(reply.message, parts=(*parts, *calls))
    return replace(reply, message=message, stop="tool_calls", notes=(*reply.notes, _NOTE))


def _extract(text: str, declared: Container[str], calls: list[ToolCall]) -> str:
    """Add the calls in `text` to `calls`, and return the rest of it."""
    head, *blocks = text.split(_OPEN)
    kept = [head]
    for block in blocks:
        inside, closed, after = block.partition(_CLOSE)
        if closed and (call := _call(inside, declared)):
            calls.append(call)
            kept.append(after)
        else:
            kept += (_OPEN, block)
    return "".join(kept)


def _call(text: str, declared: Container[str]) -> ToolCall | None:
    try:
        value = loads(text)
    except ValueError:
        return None
    match value:
        # With any other field, arguments under a name that we do not know would be lost.
        case {"name": str(name), **rest} if name in declared and (
            rest.keys() <= {"arguments"} or rest.keys() == {"parameters"}
        ):
            return ToolCall(new_id("call_"), name, arguments_text(next(iter(rest.values()), None)))
    return None
