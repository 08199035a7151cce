"""Codecs take a payload's shape on trust. These turn a wrong shape into one of our errors."""

from __future__ import annotations

from typing import Any

import msgspec

from toolwire.core.errors import BadReplyError
from toolwire.core.replies import Reply

#: What a codec raises when a field is missing or has the wrong type.
MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)


def fault(error: Exception) -> str:
    """One of `MISSHAPEN`, in words about the payload."""
    if isinstance(error, KeyError):
        return f"the field or value {error} is missing or unknown"
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    if isinstance(error, TypeError | AttributeError):
        return f"a field has the wrong type ({error})"
    return str(error)


def check_types(value: Any, declared: Any) -> None:
    """Raise `ValueError` if a codec copied a wire value of the wrong type into `value`."""
    msgspec.convert(msgspec.to_builtins(value), declared)


def checked(reply: Reply) -> Reply:
    """`reply`, once `check_types` has passed all but the wire fields that it only carries."""
    check_types(msgspec.structs.replace(reply, extra=None), Reply)
    return reply


def unreadable(dialect: str, error: Exception) -> BadReplyError:
    return BadReplyError(f"The reply is not valid {dialect}: {fault(error)}.")
