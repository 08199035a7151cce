"""The decisions behind a chain: how long to wait, and what to say to a reply that will not do."""

from time import monotonic
lazy from random import uniform

from toolwire.core.errors import ProviderError, RunError
from toolwire.core.messages import Message, Opaque, Text
from toolwire.core.outcomes import failure
from toolwire.core.replies import Reply
from toolwire.core.tools import ToolChoice
from toolwire.porting.choice import demand

#: The longest delay worth sitting out, in seconds, with and without another model to ask.
PATIENCE_WITH_FALLBACK, PATIENCE_ALONE = 10, 60
FIRST_BACKOFF, MAX_BACKOFF = 0.5, 8


def retry_delay(
    error: ProviderError, retried: int, *, fallback: bool, deadline: float | None
) -> float | None:
    """Seconds until the same model is asked again, or None if it should not be."""
    if not error.retryable:
        return None
    delay = error.retry_after
    if delay is None:
        delay = min(FIRST_BACKOFF * 2.0 ** min(retried, 10), MAX_BACKOFF) * uniform(0.75, 1)
    if delay > (PATIENCE_WITH_FALLBACK if fallback else PATIENCE_ALONE):
        return None
    return delay if deadline is None or monotonic() + delay < deadline else None


def missed_choice(reply: Reply, choice: ToolChoice | None, *, builtins: bool) -> Message | None:
    """The objection to a finished turn that lacks the call which `choice` demands."""
    if not choice or choice.mode not in ("any", "force") or reply.stop not in ("end", "tool_calls"):
        return None
    if any(choice.permits(call.name) for call in reply.message.calls):
        return None
    if builtins and any(isinstance(part, Opaque) for part in reply.message.parts):
        return None  # The provider ran a tool of its own.
    names = [choice.tool_name] if choice.tool_name else list(choice.allowed or ())
    words = demand(choice)
    if not reply.message.calls:
        return Message("user", (Text(words),))
    refusals = [
        failure(call, "UNKNOWN_TOOL", words, available_tools=names) for call in reply.message.calls
    ]
    return Message("tool", tuple(refusals))


def check_time(deadline: float | None, cause: ProviderError | None = None) -> None:
    if deadline is not None and monotonic() >= deadline:
        message = "Time ran out before the model answered. Raise max_seconds."
        raise RunError(message, reason="max_seconds") from cause
