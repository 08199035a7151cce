"""Every error that toolwire raises. A message names the place, the cause and the fix."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolwire.agent.run import Run
    from toolwire.core.replies import Reply


class ToolwireError(Exception):
    """The base of all our errors. One that ends a run holds the usable transcript in `run`."""

    run: Run[Any] | None = None


class InputError(ToolwireError, ValueError):
    """Something that the caller gave is wrong: an option, a schema, a payload or a file."""


class NotPortable(ToolwireError):
    """The target has no equivalent of `feature`."""

    def __init__(self, message: str, *, feature: str = "") -> None:
        super().__init__(message)
        self.feature = feature


class StoreError(ToolwireError):
    """The store could not be reached, read or written."""


class RunError(ToolwireError):
    """A run ended without an answer. `reason` says why in one word, such as `max_steps`."""

    run: Run[Any]

    def __init__(self, message: str, *, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


class ToolError(ToolwireError):
    """Raised by a tool to tell the model that the call failed and had no effect."""

    def __init__(
        self, message: str, *, code: str = "TOOL_FAILED", retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        # Both often come straight from a response: a status, and a header that may be a date.
        self.code = str(code)
        try:
            self.retry_after = None if retry_after is None else min(max(0, float(retry_after)), 1e9)
        except TypeError, ValueError:
            self.retry_after = None


class UnsureToolError(ToolError):
    """A failure whose message is for the model, from a tool that may have acted all the same."""


class ProviderError(ToolwireError):
    """A model request failed. The subclass says how."""

    #: Whether the same request may succeed later. A server's `x-should-retry` overrides it.
    retryable = False
    #: What the provider's support will ask for, where its response had one.
    request_id: str | None = None

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        code: str | None = None,
        retry_after: float | None = None,
        partial: Reply | None = None,
        retryable: bool | None = None,
    ) -> None:
        super().__init__(message)
        if retryable is not None:
            self.retryable = retryable
        self.status = status
        self.code = code
        self.retry_after = retry_after
        #: What had arrived when a stream failed.
        self.partial = partial


class BadRequestError(ProviderError):
    """The provider refused the request as written."""


class ContextOverflowError(BadRequestError):
    """The conversation does not fit the model's context window."""


class AuthenticationError(ProviderError):
    """The key is missing, wrong or not allowed to do this."""


class NotFoundError(ProviderError):
    """No such model or endpoint."""


class QuotaError(ProviderError):
    """Credit or a daily quota is spent, so waiting a little will not help."""


class RateLimitError(ProviderError):
    """Too many requests for now."""

    retryable = True


class ServerError(ProviderError):
    """The provider failed or is overloaded."""

    retryable = True


class NetworkError(ProviderError):
    """The provider could not be reached, or did not answer in time."""

    retryable = True


class BadReplyError(ProviderError):
    """The answer was cut short or unreadable, or the provider could not parse its model's call."""

    retryable = True


def missing_extra(extra: str, purpose: str) -> InputError:
    """The error for an optional dependency that is not installed."""
    return InputError(
        f"{purpose} needs toolwire's `{extra}` extra. In a clone, run "
        f"`uv sync --extra {extra}` or `pip install '.[{extra}]'`."
    )
