"""What makes a run unfit to export."""

from collections.abc import Iterable

from toolwire.core.messages import Media, Message, Opaque, Reasoning, ToolResult
from toolwire.state.records import REFUSED, LoggedCall


class Unfit(Exception):
    """The run is left out. The message is the reason, in the same words for every such run."""


def check_calls(calls: Iterable[LoggedCall]) -> None:
    """A valid call that its tool failed to carry out is no fault of the model's, so it passes."""
    if any(call.error in REFUSED or not isinstance(call.args, dict) for call in calls):
        raise Unfit("a call was invalid or denied")


def replayable(messages: Iterable[Message]) -> list[Message]:
    """`messages` without their reasoning, which the log holds only to be read."""
    kept = []
    for message in messages:
        parts = tuple([part for part in message.parts if not isinstance(part, Reasoning)])
        for outer in parts:
            for part in outer.parts if isinstance(outer, ToolResult) else (outer,):
                if isinstance(part, Opaque) or (isinstance(part, Media) and not part.url):
                    raise Unfit("the log does not keep its media or a built-in tool's work")
        if parts:
            kept.append(Message(message.role, parts))
    return kept
