"""Which declared constraints reach a provider in a form that it enforces."""

from collections.abc import Iterable

from toolwire.core.notes import Note
from toolwire.schema import nodes
from toolwire.schema.nodes import Node
from toolwire.schema.normalising import Normal
from toolwire.schema.rules import SchemaRules

#: Keywords that only lead to other constraints.
_LEADING = {"$ref", "allOf", "properties", "items"}


def coverage(
    normal: Normal, rules: SchemaRules, notes: Iterable[Note]
) -> dict[tuple[str, str], bool]:
    """By declared path and keyword, whether the provider enforces it wherever it applies."""
    # The branches of a oneOf that went out as anyOf are still enforced.
    lost = {n.path for n in notes if n.level == "relaxed" and n.code != "one-of-as-any-of"}
    leading = rules.enforced | ({"oneOf"} if "anyOf" in rules.enforced else set())
    found: dict[tuple[str, str], bool] = {}
    seen: set[tuple[str, bool]] = set()
    waiting: list[tuple[str, Node, bool]] = [("", normal.schema, True)]
    for path, node, reached in waiting:
        if not isinstance(node, dict) or (path, reached) in seen:
            continue
        seen.add((path, reached))
        place = normal.origins.get(path, path)
        sent = {k: reached and place not in lost and f"{place}/{k}" not in lost for k in node}
        for keyword, value in node.items():
            if keyword in nodes.CONSTRAINTS and (keyword not in _LEADING or value is False):
                enforced = sent[keyword] and keyword in rules.enforced
                found[place, keyword] = found.get((place, keyword), True) and enforced
        for keyword, at, child in nodes.children(node, path):
            if keyword not in nodes.DEFINITIONS:
                waiting.append((at, child, sent[keyword] and keyword in leading))
        if "$ref" in node:
            waiting.append((*nodes.resolve(normal.schema, node["$ref"]), sent["$ref"]))
    return found
