"""A tool made ready to run: its binding, its breaker, and what each kind of failure means."""

import re
from functools import cached_property
lazy import logging
lazy import random

from toolwire.core.errors import InputError, ToolError, UnsureToolError
from toolwire.core.tools import Tool
from toolwire.execution.checking import Refused
from toolwire.execution.jobs import Overdue
from toolwire.execution.ledger import REPORTED_ADVICE, UNKNOWN_ADVICE
from toolwire.execution.results import cut
from toolwire.schema.functions import Binding, binding
from toolwire.state.breaker import Breaker

_LONGEST_WAIT = 30.0
# Matched on class names, so that any HTTP or database client's errors count without importing it.
_TRANSIENT_CLASS = re.compile("Timeout|Connect|Transport|Temporary|Unavailable|RateLimit")
_TRANSIENT_CODES = ("RATE_LIMIT", "TIMEOUT", "UNAVAILABLE")


class Runner:
    def __init__(self, tool: Tool, breaker: Breaker) -> None:
        self.tool, self.breaker = tool, breaker

    @cached_property
    def binding(self) -> Binding:
        if self.tool.handler is None:
            raise InputError(
                f"The model called {self.tool.name!r}, which has no handler. "
                "Declare it with @tool, or pass handler= to Tool."
            )
        return binding(self.tool)

    def retry_delay(self, error: BaseException, attempts: int) -> float | None:
        """The seconds until another attempt, or None if there should be none."""
        if not self.tool.idempotent or attempts > self.tool.retries or not is_transient(error):
            return None
        asked = (error.retry_after or 0) if isinstance(error, ToolError) else 0
        delay: float = asked + random.uniform(0.05, 0.1) * 2 ** min(attempts, 6)
        return delay if asked <= _LONGEST_WAIT else None

    def may_have_acted(self, error: BaseException) -> bool:
        unsure = isinstance(error, UnsureToolError) or not isinstance(error, ToolError)
        return unsure and not self.tool.idempotent

    def explain(self, error: BaseException, limit: int) -> Refused:
        """What the model is told. Any message but a `ToolError`'s may hold a secret."""
        if isinstance(error, ToolError):
            delay = {} if error.retry_after is None else {"retry_after": error.retry_after}
            message = cut(str(error), limit)
            if self.may_have_acted(error):
                message += f"\n{REPORTED_ADVICE}"
            return Refused(error.code, message, **delay)
        advice = f" {UNKNOWN_ADVICE}" if self.may_have_acted(error) else ""
        if isinstance(error, Overdue):
            return Refused("TIMEOUT", f"The tool gave {error}; its outcome is unknown.{advice}")
        return Refused("TOOL_FAILED", f"The tool raised {type(error).__name__}.{advice}")


def is_transient(error: BaseException) -> bool:
    if isinstance(error, ToolError):
        return error.retry_after is not None or error.code in _TRANSIENT_CODES
    status = getattr(getattr(error, "response", error), "status_code", None)
    if isinstance(status, int):
        return status in (408, 429) or status >= 500
    return any(_TRANSIENT_CLASS.search(kind.__name__) for kind in type(error).__mro__)


def is_outage(error: BaseException) -> bool:
    """Whether a failure counts against the breaker. "No such city" is the model's mistake."""
    return not isinstance(error, ToolError) or is_transient(error)


def log_failure(message: str, tool: str, error: BaseException) -> None:
    logging.getLogger("toolwire").error(message, tool, exc_info=error)
