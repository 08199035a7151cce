"""Codecs take a payload's shape on trust. These turn a wrong shape into one of our errors."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from toolwire.core.errors import BadReplyError
from toolwire.core.replies import Reply
from toolwire.core.tools import Builtin, Declaration

#: What a codec raises when a field is missing or has the wrong type.
MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)
_UNSET = msgspec.structs.astuple(Declaration("", "", {}))[4:]


def fault(error: Exception) -> str:
    """One of `MISSHAPEN`, in words about the payload."""
    if isinstance(error, KeyError):
        return f"the field or value {error} is missing or unknown"
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    if isinstance(error, TypeError | AttributeError):
        return f"a field has the wrong type ({error})"
    # msgspec's path is into our own data, so only its last name means anything to a caller.
    words, _, path = str(error).partition(" - at `$")
    field = re.search(r"\.(\w+)[^.]*$", path)
    return f"{words} in `{field[1]}`" if field else words


def check_types(value: Any, declared: Any) -> None:
    """Raise `ValueError` if a codec copied a wire value of the wrong type into `value`."""
    msgspec.convert(msgspec.to_builtins(value), declared)


def check_tools(tools: Sequence[Declaration | Builtin]) -> Sequence[Declaration | Builtin]:
    """As `check_types`, without walking through the schemas."""
    for tool in tools:
        if type(tool) is Builtin:
            msgspec.convert(tool.kind, str)
        elif not _is_bare(tool):
            try:
                msgspec.convert(msgspec.structs.asdict(tool), Declaration)
            except msgspec.ValidationError as error:
                raise ValueError(f"in tool {tool.name!r}: {error}") from None
    return tools


def _is_bare(tool: Declaration) -> bool:
    """Whether it is a name, a description and a schema, which is quicker to see."""
    return (
        type(tool.name) is type(tool.description) is str
        and type(tool.schema) is dict
        and type(tool.strict) is bool
        and msgspec.structs.astuple(tool)[4:] == _UNSET
    )


def checked(reply: Reply) -> Reply:
    """`reply`, once `check_types` has passed all but the wire fields that it only carries."""
    check_types(msgspec.structs.replace(reply, extra=None), Reply)
    return reply


def unreadable(dialect: str, error: Exception) -> BadReplyError:
    return BadReplyError(f"The reply is not valid {dialect}: {fault(error).rstrip('.')}.")
