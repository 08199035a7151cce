"""The schemas that Anthropic refuses, strict or not."""

import re
from collections.abc import Iterator

from toolwire.core.json import JSON
from toolwire.testing.checks import schemas
from toolwire.testing.checks.common import Refused, words

_KEY = "^[a-zA-Z0-9_.-]{1,64}$"
_NOT_STRICT = words(
    "oneOf not minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength "
    "maxItems uniqueItems contains minProperties maxProperties prefixItems"
)


def input_problems(schema: JSON) -> Iterator[str]:
    """What is wrong with any tool's schema."""
    if schema.get("type") != "object":
        yield "type: Input should be 'object'"
    if schema.keys() & {"oneOf", "allOf", "anyOf"}:
        yield "input_schema does not support oneOf, allOf, or anyOf at the top level"
    if problem := schemas.malformed(schema):
        yield f"JSON schema is invalid. It must match JSON Schema draft 2020-12 ({problem})"
    if not all(re.fullmatch(_KEY, key) for key in schema.get("properties", ())):
        yield f"Property keys should match pattern '{_KEY}'"


def strict_problems(schema: JSON) -> Iterator[str]:
    """What keeps a strict tool's schema, or an output's, from compiling."""
    if all(table in schema for table in schemas.TABLES):
        yield "Schema cannot have both '$defs' and 'definitions'"
    for _, node in schemas.nodes(schema):
        yield from _node_problems(node, schema)
    if schemas.loops(schema, _inline):
        yield "Circular reference detected in schema definitions. Recursion is not supported"


def _inline(node: JSON) -> list[JSON]:
    return [one for step, one in schemas.children(node) if step[0] not in schemas.TABLES]


def _node_problems(node: JSON, root: JSON) -> Iterator[str]:
    prefix = f"For '{node.get('type', 'any')}' type,"
    yield from (f"{prefix} property '{key}' is not supported" for key in node if key in _NOT_STRICT)
    if not node.keys() & {"type", "anyOf", "allOf", "$ref", "enum", "const"}:
        yield "Schema type is missing. A schema that accepts any JSON value is not supported"
    if "object" in schemas.types(node) and node.get("additionalProperties") is not False:
        yield "For 'object' type, 'additionalProperties' must be explicitly set to false"
    if node.get("minItems", 0) > 1:
        yield f"{prefix} 'minItems' values other than 0 or 1 are not supported"
    if "anyOf" in node and node.keys() & {"type", "properties"}:
        yield "For 'anyOf', 'type' and 'properties' are not supported"
    members = node.get("allOf", ())
    if any(member.keys() & {"$ref", "anyOf", "allOf"} for member in members):
        yield "For 'allOf', members with '$ref', 'anyOf' or 'allOf' are not supported"
    if len({str(member["type"]) for member in members if "type" in member}) > 1:
        yield "For 'allOf', members with conflicting types are not supported"
    if "$ref" in node and not schemas.is_definition(root, node["$ref"]):
        yield f"Reference '{node['$ref']}' must point to a top-level definition"
    if schemas.has_complex_values(node):
        yield "Complex types in 'enum' and 'const' are not supported"
    if "format" in node and node["format"] not in {*schemas.FORMATS, "uri"}:
        yield f"{prefix} format '{node['format']}' is not supported"
    if schemas.pattern_uses(node, rf"{schemas.LOOKAROUND}|\\[1-9bB]"):
        yield f"Unsupported regex feature in pattern '{node['pattern']}'"


def check_budgets(strict: list[JSON]) -> None:
    """Check the request's strict schemas together. What lies behind a `$ref` is not counted."""
    optional = unions = 0
    for schema in strict:
        for _, node in schemas.nodes(schema, tables=False):
            properties = node.get("properties", {})
            optional += len(properties.keys() - set(node.get("required", ())))
            unions += sum(
                "anyOf" in one or len(schemas.types(one)) > 1 for one in properties.values()
            )
    if optional > 24:
        raise Refused(f"Schemas contains too many optional parameters ({optional}). Limit: 24.")
    if unions > 16:
        raise Refused(
            f"Schemas contains too many parameters with union types ({unions}). Limit: 16."
        )
