"""What a stream yields as a run goes on."""

from msgspec import Struct

from toolwire.core.errors import ProviderError
from toolwire.core.messages import ToolCall
from toolwire.core.notes import Note
from toolwire.core.outcomes import Outcome
from toolwire.core.replies import Reply


class TextDelta(Struct, frozen=True):
    text: str


class ReasoningDelta(Struct, frozen=True):
    text: str


class ArgumentsDelta(Struct, frozen=True):
    """More of the arguments of this reply's call number `index`: unchecked, for display only."""

    index: int
    name: str
    text: str


class Retrying(Struct, frozen=True):
    """The request failed and is being sent again, so discard this reply's deltas."""

    error: ProviderError
    #: The model that is asked next, and the seconds until then.
    model: str
    delay: float


class Replied(Struct, frozen=True):
    """The model finished a turn."""

    reply: Reply


class CallStarted(Struct, frozen=True):
    call: ToolCall


class CallFinished(Struct, frozen=True):
    outcome: Outcome


class Noted(Struct, frozen=True):
    note: Note


Delta = TextDelta | ReasoningDelta | ArgumentsDelta
Event = Delta | Retrying | Replied | CallStarted | CallFinished | Noted
