"""Small steps that every codec takes."""

from __future__ import annotations

import os
from collections.abc import Container
from typing import Any

from toolwire.core.json import JSON, dumps


def leftovers(wire: JSON, known: Container[str]) -> JSON | None:
    """The fields of `wire` that the caller did not read and that say something.

    >>> leftovers({"role": "user", "name": "ops", "refusal": None}, {"role"})
    {'name': 'ops'}
    """
    rest = None
    for key in wire:
        if key not in known and (value := wire[key]) is not None and value != []:
            rest = rest or {}
            rest[key] = value
    return rest


def present(**fields: Any) -> JSON:
    """The fields that are not None."""
    return {key: value for key, value in fields.items() if value is not None}


def arguments_text(arguments: Any) -> str:
    """A finished call's arguments as text, whether they came as text, a value or not at all."""
    if isinstance(arguments, str):
        return arguments if arguments.strip() else "{}"
    return "{}" if arguments is None else dumps(arguments).decode()


def new_id(prefix: str) -> str:
    """An id for a reply or an item that came without one."""
    return f"{prefix}{os.urandom(12).hex()}"


def frame(data: JSON, event: str | None = None) -> bytes:
    """One server-sent event."""
    head = f"event: {event}\n".encode() if event else b""
    return b"%sdata: %s\n\n" % (head, dumps(data))
