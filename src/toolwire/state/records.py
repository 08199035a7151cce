"""What the call log is given, and the form in which it keeps that."""

import time
from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct, field

from toolwire.core.messages import Message, ToolCall
from toolwire.core.notes import Note
from toolwire.core.outcomes import Outcome
from toolwire.core.replies import Attempt
from toolwire.core.tools import Builtin, Declaration, ToolChoice

FORMAT, VERSION = "call log", 1

# Lists and statistics read only the narrow table. `tallies` holds a `Tally` for each call.
TABLES = """
CREATE TABLE IF NOT EXISTS log_runs (
    number INTEGER PRIMARY KEY, id TEXT, started REAL, seconds REAL, status TEXT,
    attempts TEXT, tallies TEXT
);
CREATE INDEX IF NOT EXISTS log_runs_by_id ON log_runs (id);
CREATE INDEX IF NOT EXISTS log_runs_by_time ON log_runs (started);
CREATE TABLE IF NOT EXISTS log_contents (number INTEGER PRIMARY KEY, tools TEXT, content TEXT);
CREATE TABLE IF NOT EXISTS log_tools (digest TEXT PRIMARY KEY, tools TEXT);
"""

Status = Literal["done", "paused", "failed", "cancelled"]
#: The errors of a call that never reached its tool: it was wrong, or a person said no to it.
REFUSED = frozenset({"UNKNOWN_TOOL", "INVALID_JSON", "INVALID_ARGUMENTS", "TRUNCATED", "DENIED"})


class Record(Struct, frozen=True, kw_only=True):
    """A run so far, or one request. Make it when that ends, and leave its lists unchanged.

    A record replaces an earlier one with the same `id` whose attempts it carries on.
    """

    id: str
    #: The instructions, history and prompt; then what the model and the tools added.
    given: Sequence[Message]
    added: Sequence[Message] = ()
    attempts: Sequence[Attempt] = ()
    #: A bare `ToolCall` has not been run here.
    calls: Sequence[Outcome | ToolCall] = ()
    notes: Sequence[Note] = ()
    #: As declared, and the names of those that a router chose.
    tools: Sequence[Declaration | Builtin] = ()
    offered: Sequence[str] | None = None
    choice: ToolChoice | None = None
    #: Since it began or was last resumed.
    seconds: float = 0.0
    ended: float = field(default_factory=time.time)
    error: BaseException | None = None
    paused: bool = False

    @property
    def status(self) -> Status:
        if self.error is None:
            return "paused" if self.paused else "done"
        return "failed" if isinstance(self.error, Exception) else "cancelled"


class LoggedCall(Struct, frozen=True):
    """`result` and `seconds` are None for a call that awaits approval or was run elsewhere."""

    id: str
    name: str
    #: An object, or the model's text where that is none.
    args: Any
    #: What the model was shown.
    result: str | None = None
    error: str | None = None
    #: The name of the class that the handler raised.
    exception: str | None = None
    seconds: float | None = None
    unknown: bool = False
    #: The arguments that redaction changed.
    redacted: tuple[str, ...] = ()


class Tally(Struct, frozen=True, omit_defaults=True, gc=False):
    name: str
    error: str | None = None
    seconds: float | None = None


class Content(Struct, frozen=True, omit_defaults=True):
    messages: list[Message]
    #: How many of the messages came before the model's first reply.
    given: int
    calls: list[LoggedCall] = []
    notes: list[Note] = []
    error: str | None = None
    offered: list[str] | None = None
    choice: ToolChoice | None = None
    #: The positions of the messages that redaction changed.
    redacted: list[int] = []
