"""A small value that fits a JSON Schema."""

import math
import re
import string
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice
from re import _parser  # type: ignore[attr-defined]
from typing import Any
from urllib.parse import unquote

from toolwire.core.json import JSON

_MAX_DEPTH = 32
_MAX_STEPS = 20_000
_MAX_LENGTH = 10_000
_FORMATS = {
    "date-time": "2030-01-01T12:00:00Z",
    "date": "2030-01-01",
    "time": "12:00:00Z",
    "duration": "P1D",
    "email": "name@example.com",
    "hostname": "example.com",
    "uri": "https://example.com/",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
_CLASSES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}
_IMPLIED_TYPES = {"properties": "object", "required": "object", "items": "array"}


def sample(schema: JSON, kind: str = "string") -> Any:
    """A value with only what `schema` requires. `kind` is the root's type if it names none.

    Keywords that only exclude values, such as `not` and `if`, are not considered.

    >>> sample({"properties": {"n": {"type": "integer", "minimum": 5}}, "required": ["n"]})
    {'n': 5}
    """
    return next(_Sampler(schema).values(schema, 0, kind), {})


class _Sampler:
    """Yields distinct values, and none for a branch that recurses without end."""

    def __init__(self, root: JSON) -> None:
        self.root = root
        self.steps = 0

    def values(self, node: Any, depth: int, kind: str = "string") -> Iterator[Any]:
        self.steps += 1
        if node is False or depth > _MAX_DEPTH or self.steps > _MAX_STEPS:
            return
        node = node if isinstance(node, dict) else {}
        if key := next((key for key in ("$ref", "allOf", "anyOf", "oneOf") if key in node), None):
            for branch in self._branches(node, key):
                yield from self.values(branch, depth + 1, kind)
        elif "const" in node:
            yield node["const"]
        elif "enum" in node:
            yield from node["enum"]
        else:
            implied = next((_IMPLIED_TYPES[key] for key in _IMPLIED_TYPES if key in node), kind)
            kinds = node.get("type", implied)
            # Null comes first, since that is how a strict schema says "left out".
            for name in sorted([kinds] if isinstance(kinds, str) else kinds, key="null".__ne__):
                yield from self._typed(name.lower(), node, depth + 1)

    def _branches(self, node: JSON, key: str) -> list[JSON]:
        rest = {name: value for name, value in node.items() if name != key}
        if key == "$ref":
            target: Any = self.root
            for step in unquote(node[key]).split("/")[1:]:
                step = step.replace("~1", "/").replace("~0", "~")
                target = target[int(step)] if isinstance(target, list) else target.get(step, {})
            return [_both(rest, target)]
        if key == "allOf":
            for member in node[key]:
                rest = _both(rest, member)
            return [rest]
        return [_both(rest, one) for one in sorted(node[key], key=lambda b: b != {"type": "null"})]

    def _typed(self, kind: str, node: JSON, depth: int) -> Iterator[Any]:
        match kind:
            case "null":
                yield None
            case "boolean":
                yield from (False, True)
            case "integer" | "number":
                yield from _numbers(node, whole=kind == "integer")
            case "array":
                yield from self._arrays(node, depth)
            case "object":
                yield from self._objects(node, depth)
            case _:
                yield from _strings(node)

    def _arrays(self, node: JSON, depth: int) -> Iterator[list[Any]]:
        leading, items = node.get("prefixItems", []), node.get("items", {})
        if isinstance(items, list):
            leading, items = items, {}
        least = min(int(node.get("minItems", 0)), _MAX_LENGTH)
        missing = max(least - len(leading), 0)
        # Each item is made anew, so that it counts against the limit on steps.
        wanted = [(items, missing)] if node.get("uniqueItems") else [(items, 1)] * missing
        found: list[Any] = []
        for member, count in [*((one, 1) for one in leading), *wanted]:
            found += islice(self.values(member, depth), count)
        if len(found) >= least:
            yield found

    def _objects(self, node: JSON, depth: int) -> Iterator[JSON]:
        properties = node.get("properties") or {}
        names = dict.fromkeys(node.get("required") or ())
        least = min(int(node.get("minProperties", 0)), _MAX_LENGTH)
        for name in [*properties, *(f"key{n}" for n in range(least))]:
            if len(names) < least:
                names[name] = None
        for name in names:
            member = properties.get(name, node.get("additionalProperties"))
            if not (found := list(islice(self.values(member, depth), 1))):
                return
            names[name] = found[0]
        yield names


def _both(first: JSON, second: Any) -> JSON:
    """One schema that asks for what both do."""
    both = dict(first)
    for key, value in second.items() if isinstance(second, dict) else ():
        if key not in both:
            both[key] = value
        elif key in ("required", "allOf"):
            both[key] = [*both[key], *value]
        elif key == "$ref":
            both["allOf"] = [*both.get("allOf", ()), {key: value}]
        elif key == "properties":
            shared = {
                name: {"allOf": [both[key][name], value[name]]}
                for name in both[key]
                if name in value
            }
            both[key] = both[key] | value | shared
    return both


def _numbers(node: JSON, *, whole: bool) -> Iterator[float]:
    def bound(key: str, default: Fraction | float) -> Fraction | float:
        return Fraction(str(node[key])) if type(node.get(key)) in (int, float) else default

    above, below = bound("exclusiveMinimum", -math.inf), bound("exclusiveMaximum", math.inf)
    low, high = max(above, bound("minimum", -math.inf)), min(below, bound("maximum", math.inf))
    step = Fraction(bound("multipleOf", 1 if whole or high - low > 1 else (high - low) / 2) or 1)
    step = Fraction(step.numerator) if whole else step
    start = math.ceil(min(max(low, 1), high) / step)
    for count in (*range(start, start + 100), start - 1):
        if low <= (number := count * step) <= high and number not in (above, below):
            yield int(number) if number.denominator == 1 else float(number)


def _strings(node: JSON) -> Iterator[str]:
    least = min(int(node.get("minLength", 0)), _MAX_LENGTH)
    most = int(node.get("maxLength", _MAX_LENGTH))
    if node.get("format") in _FORMATS:
        yield _FORMATS[node["format"]]
    elif "pattern" in node:
        try:
            tree = _parser.parse(node["pattern"])
        except re.error:
            tree = []
        texts = [_matching(tree, repeats) for repeats in (1, 0, least)]
        yield next((text for text in texts if least <= len(text) <= most), texts[0])
    else:
        for n in range(_MAX_LENGTH):
            yield f"{n or ''}example".ljust(least, "x")[:most]


def _matching(tree: Any, repeats: int) -> str:
    """Text that a parsed regular expression matches, each loop as near `repeats` as it allows."""
    text = ""
    for operation, value in tree:
        match str(operation):
            case "LITERAL":
                text += chr(value)
            case "ANY" | "NOT_LITERAL":
                text += "b" if value == ord("a") else "a"
            case "IN":
                text += _member(value)
            case "BRANCH":
                text += _matching(value[1][0], repeats)
            case "SUBPATTERN":
                text += _matching(value[3], repeats)
            case "MAX_REPEAT" | "MIN_REPEAT":
                times = min(max(value[0], repeats), value[1], _MAX_LENGTH)
                text += _matching(value[2], repeats) * times
    return text[:_MAX_LENGTH]


def _member(members: Any) -> str:
    def holds(operation: str, value: Any, character: str) -> bool:
        if operation == "CATEGORY":
            found = re.match(_CLASSES[str(value).rpartition("_")[2]], character)
            return bool(found) != ("_NOT_" in str(value))
        return (
            bool(value[0] <= ord(character) <= value[1])
            if operation == "RANGE"
            else value == ord(character)
        )

    negated = str(members[0][0]) == "NEGATE"
    for character in string.ascii_letters + string.printable:
        if any(holds(str(operation), value, character) for operation, value in members) != negated:
            return character
    first = members[0][1]
    return "é" if negated else chr(first[0] if isinstance(first, tuple) else first)
