"""A quick yes for the usual schema, in which `lowering` would find nothing to change or note."""

import re
from functools import lru_cache
from typing import Any

from toolwire.core.json import JSON
from toolwire.schema import measuring, nodes
from toolwire.schema.acceptance import keyword_is_accepted, root_is_accepted
from toolwire.schema.normalising import MAX_DEPTH
from toolwire.schema.rules import SchemaRules

_SCALARS = ("string", "integer", "number", "boolean")
_WHOLE_TYPES = ("string", "object", *_SCALARS[1:], "null", *([kind, "null"] for kind in _SCALARS))
_PLAIN: dict[str, type] = {
    **dict.fromkeys(("description", "title", "format"), str),
    **dict.fromkeys(("minimum", "maximum"), int),
    "additionalProperties": bool,
}
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems")
_ANNOTATIONS = frozenset({"description", "title", "default", "$schema"})
# Well short of the depth at which a typed mode stops expanding unions.
_TYPED_DEPTH = 16


def is_ordinary(schema: JSON, rules: SchemaRules) -> bool:
    """Whether it is well formed, and holds nothing that `rules` could refuse or not enforce."""
    typed = rules.typed
    if (typed and not rules.closed) or not root_is_accepted(schema, rules):
        return False
    name_fits = re.compile(rules.property_names).fullmatch if rules.property_names else None
    found: list[Any] = [schema]
    for node in found:  # It grows as it is read.
        if type(node) is not dict:
            return False
        for keyword, value in node.items():
            if keyword == "type":
                fine = value in _WHOLE_TYPES or (value == "array" and "items" in node)
            elif _PLAIN.get(keyword) is (kind := type(value)):
                continue
            elif keyword == "properties" and kind is dict:
                found += value.values()
                fine = name_fits is None or all(map(name_fits, value))
            elif keyword == "required" or (keyword == "enum" and node.get("type") == "string"):
                fine = kind is list and _are_distinct_names(value)
            elif keyword in ("items", "additionalProperties"):
                found.append(value)
                continue
            elif keyword == "anyOf" and kind is list and value:
                found += value
                continue
            else:
                count = keyword in _COUNTS and kind is int and value >= 0
                fine = count or keyword == "default" or (keyword == "$schema" and node is schema)
            if not fine:
                return False
    if rules.enforced and not _are_held(found, rules):
        return False
    # Only a node that holds others adds to the depth.
    most = _TYPED_DEPTH if typed else MAX_DEPTH
    return len(found) <= most or sum(map(_holds_others, found)) <= most


def _are_held(found: list[JSON], rules: SchemaRules) -> bool:
    """Whether a mode that enforces keywords would enforce all of these nodes, as they stand."""
    usable = _usable(rules)
    for node in found:
        kind = node.get("type")
        if not usable[kind[0] if type(kind) is list else kind].issuperset(node):
            return False
        if rules.typed and not _is_typed(node, rules):
            return False
    return rules.limits is None or measuring.is_far_within(found[0], rules.limits)


@lru_cache(32)
def _usable(rules: SchemaRules) -> dict[str | None, frozenset[str]]:
    """By a node's type, the keywords that apply to it and are enforced, or constrain nothing."""
    applying: dict[str | None, frozenset[str]] = {None: frozenset({"anyOf"})}
    applying |= {kind: own | {"type", "enum"} for kind, own in nodes.BY_TYPE.items()}
    harmless = _ANNOTATIONS & (rules.keywords or _ANNOTATIONS)
    return {kind: (keywords & rules.enforced) | harmless for kind, keywords in applying.items()}


def _is_typed(node: JSON, rules: SchemaRules) -> bool:
    if (kind := node.get("type")) == "object":
        listed, required = set(node.get("properties", ())), set(node.get("required", ()))
        if not listed or node.get("additionalProperties") is not False:
            return False
        return listed == required if rules.all_required else listed >= required
    if kind is None:
        kinds = [branch.get("type") for branch in node.get("anyOf", ())]
        return len(kinds) > 1 and _are_distinct_names(kinds)
    for keyword in ("format", "minItems"):
        if keyword in node and not keyword_is_accepted(keyword, node[keyword], rules):
            return False
    return node.get("enum") != []


def _holds_others(node: JSON) -> bool:
    return not nodes.APPLICATORS.isdisjoint(node)


def _are_distinct_names(values: list[Any]) -> bool:
    for value in values:
        if type(value) is not str:
            return False
    return len({*values}) == len(values)
