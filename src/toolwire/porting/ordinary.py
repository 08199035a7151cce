"""A quick yes for the usual conversation, in which `history` would find nothing to change."""

from collections.abc import Sequence

from toolwire.core.messages import Message, Text, ToolCall, ToolResult
from toolwire.porting.calls import CallMap


def is_ordinary(messages: Sequence[Message], calls: CallMap) -> bool:
    """Whether it is only words, and verbatim calls that the next message answers in order.

    It reads from the end, so that it gives up at once on a run's own replies.
    """
    ids: list[str] = []
    #: Of `ids`, which are those of the results, how many have not met their calls.
    waiting = 0
    #: The role that the next message allows before it, if only one.
    needed = ""
    for message in reversed(messages):
        role, parts = message.role, message.parts
        if (needed and role != needed) or message.origin or message.extra or not parts:
            return False
        for part in parts:
            if role == "tool":
                if type(part) is not ToolResult or len(part.parts) != 1:
                    return False
                if part.name or part.is_error or part.free_text or part.extra or part.cache:
                    return False
                ids.append(part.call_id)
                waiting += 1
                part = part.parts[0]
            if type(part) is Text:
                if part.extra or part.cache or not (text := part.text) or text.isspace():
                    return False
            elif type(part) is ToolCall and waiting and role == "assistant":
                if part.extra or part.cache or part.id != ids[-waiting]:
                    return False
                if not calls.is_verbatim(part):
                    return False
                waiting -= 1
            else:
                return False
        if role == "tool":
            needed = "assistant"
        elif waiting:
            return False
        else:
            needed = role if role == "system" else ""
    return not waiting and (len(ids) < 2 or len(ids) == len(set(ids)))
