"""What every codec does alike with a reply: its calls' ids, its stop, and one from elsewhere."""

from collections.abc import Iterable, Mapping
lazy from hashlib import blake2s

from msgspec.structs import replace

from toolwire.core.json import dumps
from toolwire.core.messages import (
    Message,
    Opaque,
    Part,
    Reasoning,
    Text,
    ToolCall,
)
from toolwire.core.replies import Reply, Stop
from toolwire.core.tools import Dialect

#: How the id of a call that came without one begins.
MADE_UP = "call_tw_"


def with_call_ids(parts: Iterable[Part], reply_id: str | None) -> tuple[tuple[Part, ...], bool]:
    """`parts` with an id for each call, the same whenever they are read, and if there is a call."""
    named, calls = [], 0
    for part in parts:
        if type(part) is ToolCall:
            if not part.id:
                seed = dumps((reply_id, calls, part.name, part.arguments))
                part = replace(part, id=MADE_UP + blake2s(seed, digest_size=10).hexdigest())
            calls += 1
        named.append(part)
    return tuple(named), calls > 0


def true_stop(said: Stop, has_calls: bool) -> Stop:
    """Servers say `end` after calls, and `tool_calls` after a call that they could not parse."""
    if has_calls:
        return "tool_calls" if said == "end" else said
    return "malformed" if said == "tool_calls" else said


def stop_word(reply: Reply, meanings: Mapping[str, Stop]) -> str | None:
    """The provider's own word while it is still true, else the first that means `reply.stop`."""
    same = ("end", "tool_calls") if reply.stop == "tool_calls" else (reply.stop,)
    if reply.raw_stop and meanings.get(reply.raw_stop, "other") in same:
        return reply.raw_stop
    return next((word for word, stop in meanings.items() if stop in same), None)


def is_own(reply: Reply, dialect: Dialect) -> bool:
    """Whether the wire fields that `reply` carries are this dialect's."""
    origin = reply.message.origin
    return origin is None or origin.dialect == dialect


def readable_in(dialect: Dialect, reply: Reply, *, thoughts: bool = False) -> Reply:
    """`reply` without another dialect's wire state. Porting is what notes the loss.

    `thoughts` keeps the words of its reasoning, for a dialect that can show them unsigned.
    """
    if is_own(reply, dialect):
        return reply
    parts: list[Part] = []
    for part in reply.message.parts:
        if type(part) is Reasoning:
            if thoughts and part.text:
                parts.append(Reasoning(part.text, {}))
        elif type(part) is not Opaque:
            parts.append(
                replace(part, extra=None, cache=None) if part.extra or part.cache else part
            )
    return replace(reply, message=Message("assistant", tuple(parts)), raw_stop=None, extra=None)


def with_text_as(reply: Reply, part: Part) -> Reply:
    """`reply` with `part` at its end, in place of all its text."""
    rest = [each for each in reply.message.parts if not isinstance(each, Text)]
    return replace(reply, message=replace(reply.message, parts=(*rest, part)))
