"""The type of a structured answer, as a schema for the model and a way back to an instance."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, get_args, get_origin

from toolwire.core.errors import InputError
from toolwire.core.json import JSON
from toolwire.schema.nodes import walk
from toolwire.schema.normalising import normalise
from toolwire.schema.plain_types import copied, plain_type
from toolwire.schema.problems import Invalid, Problem
lazy from toolwire.schema.rich_types import RichType

_KEY = "value"


class OutputType(NamedTuple):
    name: str
    #: An object at the root, as providers demand. Any other type is its one property, `value`.
    schema: JSON
    #: Turns validated JSON into the type. Raises `Invalid` if one of its own validators objects.
    build: Callable[[Any], Any]


def output_type(wanted: Any) -> OutputType:
    """Describe `wanted`, a type or a JSON Schema.

    >>> output_type(list[int]).build({"value": [1, 2]})
    [1, 2]
    """
    if isinstance(wanted, (dict, frozendict)):
        return _from_schema(dict(wanted))
    found = _remembered(wanted) if _is_of_classes(wanted) else _from_type(wanted)
    return found._replace(schema=copied(found.schema))


def _from_type(wanted: Any) -> OutputType:
    name = _name(wanted.__name__ if isinstance(wanted, type) else None)
    if plain := plain_type(wanted):

        def build_plain(answer: JSON) -> Any:
            try:
                return plain.build(answer[_KEY])
            except OverflowError:
                raise Invalid([Problem(f"/{_KEY}", "a number that fits in a float")]) from None

        return OutputType(name, _wrapped(plain.schema), build_plain)
    try:
        rich = RichType({_KEY: wanted}, {})
    except InputError as error:
        raise InputError(
            f"A model cannot write the output type {wanted!r} as JSON ({error}). Use a pydantic "
            "model, a dataclass, a TypedDict, another type made of these, or a JSON Schema."
        ) from None
    schema, definitions = rich.schema["properties"][_KEY], dict(rich.schema.get("$defs", {}))
    target = schema.get("$ref", "").removeprefix("#/$defs/")
    if "properties" not in definitions.get(target, {}):
        return OutputType(name, rich.schema, lambda answer: rich.build(answer)[_KEY])

    def build_object(answer: JSON) -> Any:
        try:
            return rich.build({_KEY: answer})[_KEY]
        except Invalid as error:
            inner = [Problem(p.path.removeprefix(f"/{_KEY}"), p.expected) for p in error.problems]
            raise Invalid(inner) from None

    root = {**definitions[target], **schema}
    reference = root.pop("$ref")
    # A recursive type needs its definition as well.
    if all(node.get("$ref") != reference for node in walk({"$defs": definitions})):
        del definitions[target]
    return OutputType(name, {**root, "$defs": definitions} if definitions else root, build_object)


_remembered = lru_cache(maxsize=128)(_from_type)


def _is_of_classes(wanted: Any) -> bool:
    """Such as `list[Order]`. `int | str` equals `str | int`, and would get its cached schema."""
    if (origin := get_origin(wanted)) is None:
        return isinstance(wanted, type)
    return origin in (list, dict, set, tuple) and all(map(_is_of_classes, get_args(wanted)))


def _from_schema(given: JSON) -> OutputType:
    schema, name = normalise(given), _name(given.get("title"))
    if schema.get("type", "object" if "properties" in schema else None) == "object":
        return OutputType(name, {"type": "object", **schema}, copied)
    for node in walk(schema):
        if "$ref" in node and not node["$ref"].startswith("#/$defs/"):
            node["$ref"] = f"#/properties/{_KEY}{node['$ref'][1:]}"
    definitions = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
    return OutputType(name, _wrapped(schema) | definitions, lambda answer: copied(answer[_KEY]))


def _wrapped(schema: JSON) -> JSON:
    return {
        "type": "object",
        "properties": {_KEY: schema},
        "required": [_KEY],
        "additionalProperties": False,
    }


def _name(title: object) -> str:
    words = re.findall(r"[A-Za-z0-9]+", title) if isinstance(title, str) else []
    return "_".join(words)[:64] or "output"
