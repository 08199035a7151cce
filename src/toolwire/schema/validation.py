"""Holding a model's arguments to the declared schema."""

from collections.abc import Sequence
from math import isfinite
from typing import Any

from toolwire.core.json import JSON, dumps
from toolwire.core.notes import Note
from toolwire.schema import nodes
from toolwire.schema.checking import Checker, property_schemas
from toolwire.schema.inspecting import Inspection, unknown_property
from toolwire.schema.normalising import by_content, normalise, parse, serialise
from toolwire.schema.plain_types import copied
from toolwire.schema.problems import Invalid, Problem
from toolwire.schema.wording import shorten

MAX_VALUE_DEPTH = 100
MAX_PROBLEMS = 50
_TOO_DEEP = f"a value nested at most {MAX_VALUE_DEPTH} levels deep"


class Validator:
    """Checks values against one schema, formats included. Safe to share between threads.

    Where the schema lists top-level properties, other keys are refused unless it allows them.

    >>> Validator({"properties": {"id": {"type": "integer"}}}).check({"id": 3.0})[0]
    {'id': 3}
    """

    def __init__(self, schema: JSON) -> None:
        self._schema = normalise(schema)
        self._checker = Checker(self._schema)
        self._accepts = self._checker.compile(self._schema)
        self._top_level = _top_level(self._schema)
        self._flat_defaults = _flat_defaults(self._schema)

    def check(self, value: Any) -> tuple[JSON, Sequence[Note]]:
        """`value` with its repairs, and a note on each. Raises `Invalid` with every problem."""
        try:
            if _has_whole_floats([value], 0) or not self._accepts(value):
                return self._repair(value)
        except RecursionError:
            raise Invalid([Problem("", "a value that is less deeply nested")]) from None
        except UnicodeEncodeError:
            raise Invalid([Problem("", "text without half of a surrogate pair")]) from None
        if problems := self._unknown_keys(value):
            raise Invalid(_bounded(problems))
        return value, ()

    def _repair(self, value: Any) -> tuple[JSON, Sequence[Note]]:
        inspection = Inspection(self._checker)
        repaired = inspection.visit(self._schema, value, "")
        _has_whole_floats([repaired], 0)  # A decoded string has not yet been held to the limits.
        problems = self._unknown_keys(repaired) + inspection.problems
        if not problems and not self._accepts(repaired):
            # One repair can upset a rule that was judged before it was made.
            second = Inspection(self._checker)
            second.visit(self._schema, repaired, "")
            problems = second.problems or [Problem("", "a value that matches the schema")]
        if problems:
            raise Invalid(_bounded(problems))
        return repaired, inspection.notes

    def with_defaults(self, value: JSON) -> JSON:
        """`value` with the default of each absent property, at any depth. It is not changed."""
        try:
            valid, flat = self._accepts(value), self._flat_defaults
            if valid and flat is not None:
                absent = {name: copied(flat[name]) for name in flat if name not in value}
                return value | absent if absent else value
            inspection = Inspection(self._checker, fill=True, valid=valid)
            filled: JSON = inspection.visit(self._schema, value, "")
        except RecursionError, UnicodeEncodeError:
            return value
        return filled

    def _unknown_keys(self, value: Any) -> list[Problem]:
        allowed = self._top_level
        if allowed is None or not isinstance(value, dict):
            return []
        if value.keys() <= (listed := allowed["properties"]).keys():
            return []
        return [
            unknown_property(nodes.pointer("", name), allowed)
            for name in value
            if name not in listed and not property_schemas(allowed, name)
        ]


def validator(schema: JSON) -> Validator:
    """The `Validator` for `schema`, from a bounded cache that goes by content."""
    return _validator(serialise(schema))


@by_content
def _validator(text: bytes) -> Validator:
    return Validator(parse(text))


def _top_level(schema: JSON) -> JSON | None:
    """The names and patterns that `schema` gives its top-level keys. None if any key will do."""
    found = nodes.reached(schema, schema, "", nodes.IN_PLACE - {"not"}).values()
    parts = [part for part in found if isinstance(part, dict)]
    if not any("properties" in part for part in parts):
        return None
    names: JSON = {}
    patterns: JSON = {}
    for part in parts:
        if any(
            part.get(f"{k}Properties", False) is not False for k in ("additional", "unevaluated")
        ):
            return None
        groups = [part.get(k, ()) for k in ("properties", "required", "dependentSchemas")]
        groups += [[name, *others] for name, others in part.get("dependentRequired", {}).items()]
        names |= {name: True for group in groups for name in group}
        patterns |= part.get("patternProperties", {})
    return {"properties": names, "patternProperties": patterns}


def _flat_defaults(schema: JSON) -> JSON | None:
    """The defaults of the top-level properties, or None if any other might apply."""
    listed, text = schema.get("properties", {}).items(), dumps(schema)
    flat = {k: node["default"] for k, node in listed if type(node) is dict and "default" in node}
    repeated = flat and b'"$ref":' in text
    return None if repeated or text.count(b'"default":') > len(flat) else flat


def _has_whole_floats(values: Any, depth: int) -> bool:
    """Whether a float such as `3.0` is among `values`. Refuses what no validator could read."""
    if depth > MAX_VALUE_DEPTH:
        raise Invalid([Problem("", _TOO_DEEP)])
    found = False
    for value in values:
        kind = type(value)
        if kind is dict:
            found |= _has_whole_floats(value.values(), depth + 1)
        elif kind is list:
            found |= _has_whole_floats(value, depth + 1)
        elif kind is float:
            if not isfinite(value):
                raise Invalid([Problem("", f"finite numbers only, not {value}")])
            found |= value.is_integer()
    return found


def _bounded(problems: list[Problem]) -> list[Problem]:
    distinct = list(dict.fromkeys(problems))
    kept = [Problem(shorten(p.path, 200), p.expected) for p in distinct[:MAX_PROBLEMS]]
    if left := len(distinct) - len(kept):
        kept.append(Problem("", f"{left} more problems to be fixed, which are not listed"))
    return kept
