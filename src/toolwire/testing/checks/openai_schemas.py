"""The schemas that OpenAI refuses, strict or not."""

from collections.abc import Iterator

from toolwire.core.json import JSON
from toolwire.testing.checks import schemas
from toolwire.testing.checks.common import words

_NOT_AT_ROOT = words("oneOf anyOf allOf enum const not")
_NOT_STRICT = words(
    "oneOf allOf not if then else dependentRequired dependentSchemas uniqueItems contains "
    "minContains maxContains minProperties maxProperties patternProperties propertyNames "
    "unevaluatedItems unevaluatedProperties"
)


def problems(schema: JSON, *, strict: bool) -> Iterator[str]:
    if not schema and not strict:
        return
    if problem := schemas.malformed(schema):
        yield problem
    if schema.get("type") != "object":
        yield (
            "schema must be a JSON Schema of 'type: \"object\"', "
            f"got 'type: \"{schema.get('type')}\"'."
        )
    if _NOT_AT_ROOT & schema.keys():
        yield (
            "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'const'/"
            "'not' at the top level."
        )
    for path, node in schemas.nodes(schema):
        found = [*_always(node), *(_strict(node, schema) if strict else ())]
        yield from (f"In context={path}, {problem}" for problem in found)
    if strict:
        definitions = [one for table in schemas.TABLES for one in schema.get(table, {}).values()]
        for part in (schema, *definitions):
            yield from _limits(part)


def _always(node: JSON) -> Iterator[str]:
    if "array" in schemas.types(node) and "items" not in node:
        yield "array schema missing items."
    if "enum" in node and schemas.has_complex_values(node):
        yield "enum values must not be objects or arrays."
    if schemas.pattern_uses(node, r"\\[pP]\{"):
        yield f"{node['pattern']!r} is not a 'regex'."


def _strict(node: JSON, root: JSON) -> Iterator[str]:
    yield from (f"{key!r} is not permitted." for key in node if key in _NOT_STRICT)
    if "$ref" in node:
        if node is not root and (siblings := node.keys() - {"$ref"}):
            yield f"$ref cannot have keywords {{{', '.join(map(repr, sorted(siblings)))}}}."
        if not schemas.is_definition(root, node["$ref"]):
            yield "reference can only point to definitions defined at the top level of the schema."
    elif not node.keys() & {"type", "anyOf", "enum"}:
        yield "schema must have a 'type' key."
    if "object" in schemas.types(node):
        if node.get("additionalProperties") is not False:
            yield "'additionalProperties' is required to be supplied and to be false."
        if "properties" not in node:
            yield "object schema missing properties."
        declared, required = set(node.get("properties", ())), set(node.get("required", ()))
        for name in sorted(declared ^ required):
            fault = f"Missing {name!r}" if name in declared else f"Extra required key {name!r}"
            yield (
                "'required' is required to be supplied and to be an array including every key "
                f"in properties. {fault}."
            )
    if "format" in node and node["format"] not in schemas.FORMATS:
        yield f"{node['format']!r} is not a valid format."
    if schemas.pattern_uses(node, schemas.LOOKAROUND):
        yield "regex lookaround is not supported."


def _limits(schema: JSON) -> Iterator[str]:
    inline = [node for _, node in schemas.nodes(schema, tables=False)]
    names = [name for node in inline for name in node.get("properties", ())]
    enums = [node["enum"] for node in inline if "enum" in node]
    values = [value for enum in enums for value in enum]
    texts = [*names, *values, *(node.get("const") for node in inline)]
    long_enums = [_characters(enum) for enum in enums if len(enum) > 250]
    for what, count, limit in (
        ("object properties", len(names), 5000),
        ("levels of nesting", _levels(schema), 10),
        ("enum values", len(values), 1000),
        ("characters in names and values", _characters(texts), 120_000),
        ("characters in an enum of over 250 values", max(long_enums, default=0), 15_000),
    ):
        if count > limit:
            yield f"{count} {what} exceeds limit of {limit}."


def _characters(values: list[object]) -> int:
    return sum(len(value) for value in values if isinstance(value, str))


def _levels(node: JSON) -> int:
    below = (one for step, one in schemas.children(node) if step[0] not in schemas.TABLES)
    return ("properties" in node) + max(map(_levels, below), default=0)
