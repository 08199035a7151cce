"""Constraints in words that a model can act on."""

from typing import Any

from toolwire.core.json import JSON, dumps, loads
from toolwire.schema import nodes

_PHRASES = {
    "const": "exactly {}",
    "enum": "one of {}",
    "minimum": "a number of at least {}",
    "maximum": "a number of at most {}",
    "exclusiveMinimum": "a number greater than {}",
    "exclusiveMaximum": "a number less than {}",
    "multipleOf": "a multiple of {}",
    "minLength": "a string of at least {} characters",
    "maxLength": "a string of at most {} characters",
    "pattern": "a string that matches the regular expression {}",
    "format": "a string in the format {}",
    "minItems": "an array of at least {} items",
    "maxItems": "an array of at most {} items",
    "uniqueItems": "an array with no item repeated",
    "contains": "an array with the right number of items that match {}",
    "minProperties": "an object with at least {} properties",
    "maxProperties": "an object with at most {} properties",
    "not": "a value that does not match {}",
    "oneOf": "a value that matches exactly one of {}",
    "anyOf": "a value that matches one of {}",
    "unevaluatedProperties": "an object whose undeclared properties match {}",
    "unevaluatedItems": "an array whose undeclared items match {}",
}
_SAMPLES = {
    "date-time": "2030-12-31T23:59:00Z",
    "date": "2030-12-31",
    "time": "23:59:00Z",
    "duration": "P1DT2H",
    "email": "name@example.com",
    "uri": "https://example.com/page",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
}


def shorten(text: str, limit: int) -> str:
    """`text`, cut visibly if it has more than `limit` characters."""
    return text if len(text) <= limit else text[: limit - 3] + "..."


def brief(value: Any, limit: int = 60) -> str:
    """`value` as JSON, of at most `limit` characters."""
    shown = value[:limit] if isinstance(value, list) else value
    return shorten(dumps(shown).decode(), limit)


def expectation(keyword: str, value: Any) -> str:
    """What one keyword asks for.

    >>> expectation("format", "date")
    'a string in the format "date", such as 2030-12-31'
    """
    if keyword == "type":
        types = [value] if isinstance(value, str) else value
        types = [kind for kind in types if kind != "integer" or "number" not in types]
        return " or ".join(
            t if t == "null" else f"{'an' if t[0] in 'aio' else 'a'} {t}" for t in types
        )
    phrase = _PHRASES[keyword].format(brief(value, 400))
    if keyword == "format" and value in _SAMPLES:
        return f"{phrase}, such as {_SAMPLES[value]}"
    return phrase


def sketch(root: JSON, node: nodes.Node, *, follow: bool = True) -> Any:
    """The constraints of `node`, for a description. `follow` writes out the nearest references."""
    copy = loads(dumps(node))
    for found in list(nodes.walk(copy)):
        if follow and "$ref" in found:
            target = nodes.resolve(root, found["$ref"])[1]
            if isinstance(target, dict) and len(text := dumps(target)) < 4000:
                del found["$ref"]
                found.update(loads(text) | found)
    for found in list(nodes.walk(copy)):
        for keyword in found.keys() - nodes.CONSTRAINTS:
            del found[keyword]
    return copy


def say(wire: JSON, sentence: str) -> None:
    """Add `sentence` to the description in `wire`."""
    wire["description"] = f"{wire.get('description', '')} {sentence}".lstrip()
