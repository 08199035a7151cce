"""The schemas that Gemini refuses, as JSON Schema and in its OpenAPI subset."""

import re
from collections.abc import Iterator
from typing import Any

from toolwire.core.json import JSON
from toolwire.testing.checks import schemas
from toolwire.testing.checks.common import Refused, words

_TYPES = words("STRING NUMBER INTEGER BOOLEAN ARRAY OBJECT NULL")
_OPENAPI = words(
    "anyOf default description enum example format items maxItems maxLength maxProperties maximum "
    "minItems minLength minProperties minimum nullable pattern properties propertyOrdering "
    "required title type"
)


def fields(message: JSON, known: frozenset[str] | None = None, at: str = "") -> JSON:
    """The fields that are set, under their camelCase names, since both spellings are accepted."""
    found = {}
    for key, value in message.items():
        name = re.sub(r"_([a-z])", lambda match: match[1].upper(), key) if "_" in key else key
        if known is not None and name not in known:
            where = f" at '{at}'" if at else ""
            raise Refused(
                f'Invalid JSON payload received. Unknown name "{key}"{where}: Cannot find field.'
            )
        if value is not None:
            found[name] = value
    return found


def check_json_schema(schema: JSON, at: str) -> None:
    references = [node for _, node in schemas.nodes(schema) if "$ref" in node]
    for node in references:
        if schemas.resolve(schema, node["$ref"]) is None:
            raise Refused(f"{at}: reference to undefined schema at {node['$ref']}")
        siblings = {key for key in node if not key.startswith("$")} - {"description", "default"}
        if siblings and node is not schema:
            raise Refused(f"{at}: $ref cannot be set alongside {', '.join(sorted(siblings))}")
    if references and schemas.loops(schema, _unavoidable):
        raise Refused(f"{at}: a ref loop of required fields was found")


def _unavoidable(node: JSON) -> Iterator[Any]:
    """The schemas below `node` that every valid value must enter."""
    if "null" not in schemas.types(node):
        yield from (node.get("properties", {}).get(name) for name in node.get("required", ()))
        if node.get("minItems"):
            yield node.get("items")


def check_parameters(schema: JSON, at: str, vertex: bool | None) -> None:
    check_openapi(schema, at, vertex)
    for name in schema.get("properties") or ():
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", name):
            raise Refused(f"{at}.properties[{name}]: Invalid parameter name.")


def check_openapi(schema: JSON, at: str, vertex: bool | None) -> None:
    """`vertex` is None when the endpoint is not known, which allows what either allows."""
    node = fields(schema, _OPENAPI if vertex is False else _OPENAPI | {"ref", "defs"}, at)
    for key in ("type", "items"):
        if isinstance(node.get(key), list):
            raise Refused(
                f"Invalid JSON payload received. Unknown name \"{key}\" at '{at}': "
                "Proto field is not repeating, cannot start list."
            )
    kind = node.get("type", "").upper()
    if kind not in _TYPES and (kind or (vertex and not node.keys() & {"anyOf", "ref"})):
        raise Refused(f"{at}.type: must be specified as one of {', '.join(sorted(_TYPES))}")
    if kind == "ARRAY" and "items" not in node:
        raise Refused(f"{at}.items: missing field.")
    texts = all(isinstance(value, str) for value in node.get("enum", ()))
    if node.get("enum") and not (texts and kind in ("STRING", "")):
        raise Refused(f"{at}.enum: only allowed for STRING type")
    properties = node.get("properties", {})
    for index, name in enumerate(node.get("required", ())):
        if name not in properties:
            raise Refused(f"{at}.required[{index}]: property is not defined")
    for index, member in enumerate(properties.values()):
        check_openapi(member, f"{at}.properties[{index}].value", vertex)
    for index, member in enumerate(node.get("anyOf", ())):
        check_openapi(member, f"{at}.any_of[{index}]", vertex)
    if "items" in node:
        check_openapi(node["items"], f"{at}.items", vertex)
