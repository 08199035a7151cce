"""A quick yes for the usual conversation, in which `history` would find nothing to change."""

from __future__ import annotations

from collections.abc import Container, Sequence

from toolwire.core.messages import Message, Text, ToolCall, ToolResult
from toolwire.porting.names import Accepts

_FOLLOWS = {"system": "system", "tool": "assistant"}


def is_ordinary(messages: Sequence[Message], tools: Container[str], legal_id: Accepts) -> bool:
    """Whether it is only words, and calls to `tools` that the next message answers in order.

    It reads from the end, so that it gives up at once on a run's own replies.
    """
    ids: list[str] = []
    #: Of `ids`, which are those of the results, how many have met their calls.
    met = 0
    later = ""
    for message in reversed(messages):
        role = message.role
        misplaced = later in _FOLLOWS and role != _FOLLOWS[later]
        if misplaced or message.origin or message.extra or not message.parts:
            return False
        for part in message.parts:
            if part.extra or part.cache:
                return False
            if role == "tool":
                if type(part) is not ToolResult or len(part.parts) != 1:
                    return False
                if part.name or part.is_error or part.free_text:
                    return False
                ids.append(part.call_id)
                part = part.parts[0]
                if part.extra or part.cache:
                    return False
            if type(part) is Text:
                if not part.text or part.text.isspace():
                    return False
            elif type(part) is ToolCall and later == "tool" and met < len(ids):
                known = part.name in tools and not part.namespace
                if not known or part.id != ids[met] or part.args is None:
                    return False
                met += 1
            else:
                return False
        if later == "tool" and met < len(ids):
            return False
        later = role
    return met == len(ids) == len(set(ids)) and all(ids) and all(map(legal_id, ids))
