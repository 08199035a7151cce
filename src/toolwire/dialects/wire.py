"""Small pieces of wire JSON that every codec reads or writes."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from toolwire.core.errors import NotPortable
from toolwire.core.json import JSON, dumps
from toolwire.core.messages import Part, Text, ToolCall
from toolwire.core.tools import Dialect
from toolwire.dialects.sdk_objects import exact_text


def present(**fields: Any) -> JSON:
    """The fields that are not None."""
    return {key: value for key, value in fields.items() if value is not None}


def picked(wire: JSON, keys: Iterable[str]) -> JSON:
    """The fields of `wire` among `keys` that are not null."""
    return {key: wire[key] for key in keys if wire.get(key) is not None}


def flag(name: str, value: Any, default: bool = False) -> bool:
    """A true-or-false field. Its truthiness will not do: the string "false" is true."""
    if value is not None and type(value) is not bool:
        raise ValueError(f"`{name}` must be true or false")
    return default if value is None else value


def arguments_text(arguments: Any) -> str:
    """A finished call's arguments as text, whether they came as text, a value or not at all."""
    if isinstance(arguments, str):
        return arguments if arguments.strip() else "{}"
    return "{}" if arguments is None else exact_text(arguments)


def plain_text(parts: Sequence[Part]) -> str | None:
    """The string that says all that `parts` say, if one can."""
    if len(parts) == 1 and type(only := parts[0]) is Text and not (only.cache or only.extra):
        return only.text
    return None


def object_arguments(call: ToolCall, dialect: Dialect) -> JSON:
    if (args := call.args) is None:
        raise NotPortable(
            f"The arguments of the call to {call.name!r} are not a JSON object, which is all that "
            f"{dialect} can hold. Use an OpenAI dialect, whose arguments are text.",
            feature="free-text-call" if call.free_text else "malformed-arguments",
        )
    return args


def schema_or_empty(schema: JSON | None) -> JSON:
    """A tool's schema, or for a tool that was declared without one, that of no arguments."""
    return {"type": "object", "properties": {}} if schema is None else schema


def new_id(prefix: str) -> str:
    """An id for a reply or an item that came without one."""
    return f"{prefix}{os.urandom(12).hex()}"


def frame(data: JSON, event: str | None = None) -> bytes:
    """One server-sent event."""
    head = f"event: {event}\n".encode() if event else b""
    return b"%sdata: %s\n\n" % (head, dumps(data))
