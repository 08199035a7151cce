"""Types that JSON has already. Most tools take no others, and so never wait for pydantic."""

from collections.abc import Callable
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from toolwire.core.json import JSON

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean"}


class PlainType(NamedTuple):
    schema: JSON
    #: Turns valid JSON into a value of the type that shares no container with it.
    build: Callable[[Any], Any]


def plain_type(annotation: Any) -> PlainType | None:
    """The schema that pydantic would give `annotation`, or None if that takes pydantic.

    >>> plain_type(list[float]).schema
    {'type': 'array', 'items': {'type': 'number'}}
    """
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if annotation is Any or annotation is object:
        return PlainType({}, copied)
    if type(annotation) is type and annotation in _SCALARS:
        return PlainType({"type": _SCALARS[annotation]}, annotation)
    if origin is Annotated:
        texts = [text_of(mark) for mark in arguments[1:]]
        if all(texts) and (base := plain_type(arguments[0])):
            return PlainType({**base.schema, "description": texts[-1]}, base.build)
    if origin is Literal and len(arguments) > 1 and all(type(one) is str for one in arguments):
        return PlainType({"type": "string", "enum": list(arguments)}, str)
    if origin is Literal and all(isinstance(one, Enum) for one in arguments):
        # pydantic would offer the members' values, and then refuse all but the members.
        kinds = {_SCALARS.get(type(member.value)) for member in arguments}
        if len(kinds) == 1 and None not in kinds:
            members = {member.value: member for member in arguments}
            return PlainType({"type": kinds.pop(), "enum": list(members)}, members.__getitem__)
    if origin is list and (item := plain_type(arguments[0] if arguments else Any)):
        return PlainType(
            {"type": "array", "items": item.schema}, lambda items: list(map(item.build, items))
        )
    if origin is dict:
        key, value = arguments if len(arguments) == 2 else (str, Any)
        if key is str and (entry := plain_type(value)):
            return PlainType(
                {"type": "object", "additionalProperties": entry.schema or True},
                lambda entries: {name: entry.build(one) for name, one in entries.items()},
            )
    if origin in (Union, UnionType) and len(arguments) == 2 and NoneType in arguments:
        some = plain_type(arguments[arguments[0] is NoneType])
        if some:
            return PlainType(
                {"anyOf": [some.schema, {"type": "null"}]},
                lambda one: None if one is None else some.build(one),
            )
    return None


def text_of(mark: Any) -> str | None:
    """The description in a mark of `Annotated`, if it is `"..."` or `Doc("...")`."""
    text = getattr(mark, "documentation", mark)
    return text if isinstance(text, str) else None


def copied(value: Any) -> Any:
    """A deep copy of JSON data."""
    if isinstance(value, dict):
        return {key: copied(item) for key, item in value.items()}
    if isinstance(value, list):
        return [copied(item) for item in value]
    return value
