"""What a provider takes as it stands."""

import re
from typing import Any

from toolwire.core.json import JSON
from toolwire.schema import nodes
from toolwire.schema.nodes import Node
from toolwire.schema.rules import SchemaRules

#: Keywords in which `true` and `false` are plain flags.
_FLAGS = ("additionalProperties", "unevaluatedProperties", "unevaluatedItems")


def root_is_accepted(root: JSON, rules: SchemaRules) -> bool:
    """Whether `root`, what it holds aside, can be the schema of a tool."""
    has_properties = "properties" in root or not rules.needs_root_properties
    return (
        root.get("type") == "object" and has_properties and rules.refused_at_root.isdisjoint(root)
    )


def node_is_accepted(node: JSON, rules: SchemaRules) -> bool:
    """Whether rules with no list of keywords take `node`, the schemas inside it aside."""
    is_array = "type" in node and "array" in nodes.types_of(node)
    if rules.needs_items and is_array and not isinstance(node.get("items"), dict):
        return False
    for keyword, value in node.items():
        if not keyword_is_accepted(keyword, value, rules):
            return False
    for keyword, _, child in () if rules.boolean_schemas else nodes.children(node):
        if isinstance(child, bool) and keyword not in _FLAGS:
            return False
    for name in node.get("properties", ()):
        if not name_is_accepted(name, rules):
            return False
    return not has_refused_siblings(node, rules)


def has_refused_siblings(node: JSON, rules: SchemaRules) -> bool:
    """Whether `node` is a reference with a keyword that may not stand beside it."""
    allowed = rules.reference_siblings
    return "$ref" in node and allowed is not None and not node.keys() - {"$ref"} <= allowed


def name_is_accepted(name: str, rules: SchemaRules) -> bool:
    return rules.property_names is None or re.fullmatch(rules.property_names, name) is not None


def keyword_is_accepted(keyword: str, value: Any, rules: SchemaRules) -> bool:
    if rules.keywords is not None and keyword not in rules.keywords:
        return False
    match keyword:
        case "$ref":
            return rules.root_reference or value != "#"
        case "format":
            return rules.formats is None or value in rules.formats
        case "pattern":
            return rules.refused_pattern is None or not re.search(rules.refused_pattern, value)
        case "minItems":
            return rules.largest_min_items is None or value <= rules.largest_min_items
        case "enum" if rules.enums == "strings":
            return all(isinstance(member, str) or member is None for member in value)
        case "const" if rules.enums == "scalars":
            return not isinstance(value, dict | list)
        case "enum" if rules.enums == "scalars":
            return not any(isinstance(member, dict | list) for member in value)
    return True


def refused_targets(root: JSON, rules: SchemaRules) -> set[str]:
    """The paths that no reference may lead to, because a refused loop would follow."""
    if rules.references == "breakable":
        return nodes.reference_order(root, _unavoidable_references)[1]
    if rules.references == "acyclic":
        return nodes.reference_order(root, _references)[1]
    return set()


def _references(node: Node) -> list[str]:
    inside = nodes.walk(node, through=nodes.NESTING)
    return [found["$ref"] for found in inside if "$ref" in found]


def _unavoidable_references(node: Node) -> list[str]:
    """The references that no absent property, null or empty list gets around."""
    if not isinstance(node, dict) or _names_null(node):
        return []
    required = node.get("required", ())
    inner = [schema for name, schema in node.get("properties", {}).items() if name in required]
    inner += node.get("allOf", [])
    for keyword in nodes.UNIONS:
        if not any(map(_names_null, node.get(keyword, ()))):
            inner += node.get(keyword, [])
    if node.get("minItems"):
        inner += [node.get("items", True), *node.get("prefixItems", ())]
    own = [node["$ref"]] if "$ref" in node else []
    return own + [ref for child in inner for ref in _unavoidable_references(child)]


def _names_null(node: Node) -> bool:
    return isinstance(node, dict) and "type" in node and "null" in nodes.types_of(node)
