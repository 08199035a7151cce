"""Leaving the oldest exchanges out of a request that would grow too long."""

from collections.abc import Sequence

from msgspec.structs import replace

from toolwire.core.json import dumps
from toolwire.core.messages import Media, Message, Part, ToolResult
from toolwire.core.notes import Note

# Both estimates are high, so that the real count stays under the limit.
_BYTES_PER_TOKEN = 3
_TOKENS_PER_MEDIA = 2000


def trim(messages: Sequence[Message], limit: int) -> tuple[list[Message], list[Note]]:
    """Each time the conversation passes `limit` tokens, cut it to half of that.

    The cuts depend only on what came before them, so between two cuts requests share a prefix and
    the prompt cache holds. System messages stay, and so do the prompt of the exchange that a cut
    falls in and the latest turn, however large.
    """
    sizes = [sum(map(_tokens, message.parts)) for message in messages]
    start = kept = cut_at = latest = 0
    for index, message in enumerate(messages):
        kept += sizes[index]
        latest = latest if message.role == "tool" else index
        # Only where a request was sent: a reply that is too long is cut with what answers it.
        if kept > limit and message.role != "assistant":
            while start < latest and (kept > limit / 2 or messages[start].role == "tool"):
                kept, start, cut_at = kept - sizes[start], start + 1, index
    prompts = [index for index in range(start + 1) if messages[index].role == "user"][-1:]
    head = [m for i, m in enumerate(messages[:start]) if m.role == "system" or i in prompts]
    if len(head) == start:
        return list(messages), []
    note = Note(
        "history-trimmed",
        "dropped",
        "/messages",
        f"{start - len(head)} old messages were left out, to stay within max_context_tokens.",
    )
    return [*head, *map(_unbound, messages[start:cut_at]), *messages[cut_at:]], [note]


def _tokens(part: Part) -> int:
    if isinstance(part, ToolResult):
        return 20 + sum(map(_tokens, part.parts))
    return _TOKENS_PER_MEDIA if isinstance(part, Media) else len(dumps(part)) // _BYTES_PER_TOKEN


def _unbound(message: Message) -> Message:
    """Reasoning from before a cut belongs to a prefix that is no longer sent."""
    if message.origin is None:
        return message
    return replace(message, origin=replace(message.origin, prefix="trimmed"))
