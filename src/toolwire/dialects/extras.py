"""Keeping the wire fields that have no canonical place in an `extra`, and writing them back.

A public key is a field as it came, and leaving it out needs a note. A `PRIVATE` key records how
something was spelt. No key that starts with `_` is written back. Under `_stated` are the fields
that change no meaning, such as a timestamp or a default spelt out: they go back to their own
dialect, and are no loss to another.
A request's `_unread` holds the paths of unknown fields inside options that we write anew.
"""

from collections.abc import Container
from typing import Any

from toolwire.core.json import JSON, merge
from toolwire.schema.nodes import pointer
from toolwire.schema.problems import UNREADABLE

PRIVATE = frozenset(
    {"_after", "_apart", "_content", "_empty_parameters", "_file", "_form", "_item", "_list"}
    | {"_namespace", "_openapi", "_refusal", "_role", "_shape", "_stated", "_strict_omitted"}
    | {"_type", "_unread", "_untyped", "_urlsafe", "_usage", UNREADABLE}
)


def unreserved(key: str) -> str:
    """A wire field's name, changed if it would be read as a key of ours."""
    return f"{key}_" if key in PRIVATE else key


def leftovers(wire: JSON, known: Container[str]) -> JSON | None:
    """The fields of `wire` that the caller did not read and that say something.

    >>> leftovers({"role": "user", "name": "ops", "refusal": None}, {"role"})
    {'name': 'ops'}
    """
    rest = None
    for key in wire:
        if key not in known and (value := wire[key]) is not None and value != []:
            rest = rest or {}
            rest[unreserved(key)] = value
    return rest


def unread(wire: Any, known: Container[str], path: str) -> list[str]:
    """The paths of the fields that are not `known`, at any depth outside a schema or parts.

    >>> unread({"type": "a", "tools": [{"type": "b", "why": 1}]}, {"type", "tools"}, "/choice")
    ['/choice/tools/0/why']
    """
    if type(wire) is list:
        return [at for n, item in enumerate(wire) for at in unread(item, known, f"{path}/{n}")]
    found = []
    for key, value in wire.items() if type(wire) is dict else ():
        if key not in known and value is not None:
            found.append(pointer(path, key))
        elif key not in ("schema", "parts"):
            found += unread(value, known, f"{path}/{key}")
    return found


def extra_of(rest: JSON | None, stated: JSON | None = None, **nested: Any) -> JSON | None:
    """An `extra`: the unread fields, the `stated` ones, and those of `nested` that are set."""
    extra = dict(rest) if rest else {}
    for key, value in nested.items():
        if value:
            extra[key] = value
    if stated:
        extra["_stated"] = stated
    return extra or None


def set_aside(extra: JSON | None, defaults: JSON) -> JSON | None:
    """Move the fields of `extra` that only state a default under `_stated`, in place.

    >>> set_aside({"is_error": False, "status": "running"}, {"is_error": False})
    {'status': 'running', '_stated': {'is_error': False}}
    """
    if extra:
        for key, default in defaults.items():
            if extra.get(key) == default:
                extra.setdefault("_stated", {})[key] = extra.pop(key)
    return extra


def spelt(extra: JSON | None, key: str) -> Any:
    """The spelling that a decoder recorded under a private key, if any."""
    return extra.get(key) if extra else None


def restored(wire: JSON, extra: JSON | None) -> JSON:
    """`wire`, changed to hold `extra`'s public fields and its `_stated` ones."""
    if extra:
        for key, value in extra.items():
            if key and key[0] == "_":
                if key == "_stated":
                    wire.update(merge(dict(value), wire))
            elif key in wire:
                merge(wire, {key: value})
            else:
                wire[key] = value
    return wire
