"""The keywords of one node, turned from older drafts, OpenAPI and Gemini's form into 2020-12."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from toolwire.core.errors import InputError
from toolwire.core.json import JSON, loads
from toolwire.schema import nodes
from toolwire.schema.wording import brief

_TYPE_NAMES = {
    **{name: name for name in nodes.BY_TYPE},
    "dict": "object",
    "list": "array",
    "tuple": "array",
    "float": "number",
    "double": "number",
    "str": "string",
    "int": "integer",
    "bool": "boolean",
}
_ANY_TYPE = ("any", "type_unspecified")
_COUNTS = {
    f"{end}{what}"
    for end in ("min", "max")
    for what in ("Length", "Items", "Properties", "Contains")
}
#: The keywords that Gemini's SDK spells its own way.
SDK_KEYWORDS = {
    **{f"{count[:3]}_{count[3:].lower()}": count for count in _COUNTS},
    "any_of": "anyOf",
    "additional_properties": "additionalProperties",
    "property_ordering": "propertyOrdering",
    "ref": "$ref",
    "defs": "$defs",
}
_RENAMED = SDK_KEYWORDS | {"$dynamicRef": "$ref", "$recursiveRef": "$ref"}


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _is_table(value: Any) -> bool:
    return isinstance(value, dict)


_FORMS: dict[str, tuple[Callable[[Any], bool], str]] = {
    **dict.fromkeys(
        ("description", "title", "pattern", "format", "$ref", "$comment"),
        (lambda v: isinstance(v, str), "a string"),
    ),
    **dict.fromkeys(
        ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
        (lambda v: type(v) in (int, float), "a number"),
    ),
    **dict.fromkeys(_COUNTS, (lambda v: type(v) is int and v >= 0, "a whole number from 0 up")),
    **dict.fromkeys(nodes.LISTS, (lambda v: isinstance(v, list) and v != [], "a list of schemas")),
    **dict.fromkeys(nodes.TABLES, (_is_table, "an object that maps names to schemas")),
    **dict.fromkeys(
        ("uniqueItems", "deprecated", "readOnly", "writeOnly"),
        (lambda v: isinstance(v, bool), "true or false"),
    ),
    "dependencies": (_is_table, "an object that maps names to schemas or lists of names"),
    "multipleOf": (lambda v: type(v) in (int, float) and v > 0, "a number above 0"),
    "enum": (lambda v: isinstance(v, list), "a list of values"),
    "required": (_is_names, "a list of property names"),
    "dependentRequired": (
        lambda v: _is_table(v) and all(map(_is_names, v.values())),
        "an object that maps names to lists of names",
    ),
}
_NAMES = tuple(nodes.BY_TYPE)
_SETTLED = frozenset({"type", "description", "title", "default", "const"})
_NULL_MEANS_ABSENT = (nodes.CONSTRAINTS | _FORMS.keys() | _RENAMED.keys()) - {"const"}


def malformed(path: str, found: Any, expected: str) -> InputError:
    """The error for a keyword that holds the wrong thing."""
    return InputError(f"Schema at {path or '/'}: expected {expected}, but found {brief(found)}.")


def respell(node: JSON, path: str) -> tuple[dict[str, str], list[str]]:
    """Rewrite the keywords of `node` in place, leaving the values that it shares untouched.

    Gives the former name of each keyword that moved, and the keywords that changed. `nullable`
    stays only where it takes a union to say it.
    """
    before = dict(node)
    sources: dict[str, str] = {}
    for keyword, value in before.items():
        if value is None and keyword in _NULL_MEANS_ABSENT:
            del node[keyword]
        elif keyword in _RENAMED and _RENAMED[keyword] not in node:
            node[_RENAMED[keyword]] = node.pop(keyword)
            sources[_RENAMED[keyword]] = keyword
    if "type" in node:
        _types(node, path)
    if not _SETTLED.issuperset(node):
        _numbers(node)
        _arrays(node, sources)
        _objects(node, sources)
    for keyword, value in node.items():
        if keyword in _FORMS and not _FORMS[keyword][0](value):
            raise malformed(f"{path}/{keyword}", value, _FORMS[keyword][1])
    if "nullable" in node:
        _nullable(node)
    changed = [k for k, v in before.items() if k not in node or node[k] is not v or k == "nullable"]
    return sources, changed + [k for k in ("required",) if k in node and k not in before]


def _types(node: JSON, path: str) -> None:
    given = node["type"]
    if given == "string" or (given in _NAMES and "enum" not in node):
        return
    names = [str(name).lower() for name in (given if isinstance(given, list) else [given])]
    if any(name in _ANY_TYPE for name in names):
        del node["type"]
        return
    if not names or not all(name in _TYPE_NAMES for name in names):
        raise malformed(f"{path}/type", given, f"one or more of {', '.join(nodes.BY_TYPE)}")
    types = list(dict.fromkeys(_TYPE_NAMES[name] for name in names))
    if given not in (types, types[0]):
        node["type"] = types if isinstance(given, list) else types[0]
    if "string" not in types and _is_names(node.get("enum")):
        # Gemini's form holds only strings in an enum, whatever the type.
        values = [_scalar(text, types) for text in node["enum"]]
        if values != node["enum"]:
            node["enum"] = values


def _scalar(text: str, types: list[str]) -> Any:
    with suppress(ValueError):
        value = loads(text.lower())
        if not isinstance(value, dict | list) and nodes.among(nodes.type_of(value), types):
            return value
    return text


def _numbers(node: JSON) -> None:
    for keyword in _COUNTS.intersection(node):
        # Protobuf writes a 64-bit integer as a string.
        count = node[keyword]
        if isinstance(count, str):
            node[keyword] = count = _scalar(count, ["integer"])
        if isinstance(count, float) and count.is_integer():
            node[keyword] = int(count)
    for bound, flag in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(node.get(flag), bool) and node.pop(flag) and bound in node:
            node[flag] = node.pop(bound)


def _arrays(node: JSON, sources: dict[str, str]) -> None:
    if not isinstance(node.get("examples", []), list):
        node["examples"] = [node["examples"]]
    if node.get("prefixItems") == []:  # How zod writes a tuple without members.
        del node["prefixItems"]
    if isinstance(node.get("items"), list):
        if members := node.pop("items"):
            node["prefixItems"], sources["prefixItems"] = members, "items"
        if "additionalItems" in node:
            node["items"], sources["items"] = node.pop("additionalItems"), "additionalItems"


def _objects(node: JSON, sources: dict[str, str]) -> None:
    # Draft 3 and many hand-written schemas mark a required property inside the property.
    if isinstance(node.get("required"), bool):
        del node["required"]
    required = node.get("required", [])
    if _is_table(node.get("properties")) and _is_names(required):
        marked = [
            k for k, v in node["properties"].items() if _is_table(v) and v.get("required") is True
        ]
        required = required + marked
    if _is_names(required) and (names := list(dict.fromkeys(required))) != node.get("required", []):
        node["required"] = names
    if _is_table(node.get("dependencies")):
        for name, needs in node.pop("dependencies").items():
            keyword = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
            if _is_table(table := node.get(keyword, {})):
                node[keyword], sources[keyword] = {**table, name: needs}, "dependencies"


def _nullable(node: JSON) -> None:
    if node["nullable"] is not True:
        del node["nullable"]
    elif node.keys().isdisjoint(nodes.IN_PLACE | {"$ref", "const"}):
        del node["nullable"]
        if "null" not in nodes.types_of(node):
            node["type"] = [*nodes.types_of(node), "null"]
        if None not in node.get("enum", [None]):
            node["enum"] = [*node["enum"], None]
