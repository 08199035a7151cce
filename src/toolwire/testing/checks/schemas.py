"""Reads a JSON Schema by position, so that a property's name is never taken for a keyword."""

import re
from collections.abc import Callable, Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any
from urllib.parse import unquote

lazy import jsonschema_rs

from toolwire.core.json import JSON
from toolwire.testing.checks.common import words

Path = tuple[str, ...]

TABLES = ("$defs", "definitions")
LOOKAROUND = r"\(\?<?[=!]"
FORMATS = words("date-time time date duration email hostname ipv4 ipv6 uuid")
_NAMED = words("properties patternProperties dependentSchemas $defs definitions")
_NESTED = words(
    "items prefixItems additionalProperties unevaluatedItems unevaluatedProperties contains "
    "propertyNames anyOf oneOf allOf not if then else"
)


def children(node: JSON) -> Iterator[tuple[Path, JSON]]:
    for key, value in node.items():
        if key in _NAMED and isinstance(value, dict):
            members = [((key, name), member) for name, member in value.items()]
        elif key in _NESTED and isinstance(value, list):
            members = [((key, str(at)), member) for at, member in enumerate(value)]
        elif key in _NESTED and isinstance(value, dict):
            yield (key,), value
            continue
        else:
            continue
        yield from ((step, member) for step, member in members if isinstance(member, dict))


def nodes(node: JSON, path: Path = (), *, tables: bool = True) -> Iterator[tuple[Path, JSON]]:
    """`node` and every schema below it. References are not followed."""
    yield path, node
    for step, child in children(node):
        if tables or step[0] not in TABLES:
            yield from nodes(child, path + step, tables=tables)


def types(node: JSON) -> list[str]:
    kind = node.get("type", [])
    return kind if isinstance(kind, list) else [kind]


def resolve(root: JSON, reference: str) -> Any:
    """What a local reference points to, or None."""
    if reference != "#" and not reference.startswith("#/"):
        return None
    target: Any = root
    for step in unquote(reference).split("/")[1:]:
        if isinstance(target, list):
            target = {str(at): item for at, item in enumerate(target)}
        if not isinstance(target, dict):
            return None
        target = target.get(step.replace("~1", "/").replace("~0", "~"))
    return target


def is_definition(root: JSON, reference: str) -> bool:
    """Whether `reference` names the root or one of its own definitions."""
    shape = re.fullmatch(r"#(/(\$defs|definitions)/[^/]+)?", reference)
    return bool(shape) and resolve(root, reference) is not None


def loops(root: JSON, follow: Callable[[JSON], Iterable[Any]]) -> bool:
    """Whether references, and the steps that `follow` gives, lead from a schema back to itself."""
    graph: dict[int, list[int]] = {}
    waiting = [root]
    while waiting:
        if id(node := waiting.pop()) not in graph:
            target = resolve(root, node["$ref"]) if "$ref" in node else None
            following = [one for one in (target, *follow(node)) if isinstance(one, dict)]
            graph[id(node)] = [id(one) for one in following]
            waiting += following
    try:
        TopologicalSorter(graph).prepare()
    except CycleError:
        return True
    return False


def malformed(schema: JSON) -> str | None:
    """Why `schema` is not valid under draft 2020-12, whichever draft it names."""
    try:
        jsonschema_rs.meta.validate({key: schema[key] for key in schema if key != "$schema"})
    except jsonschema_rs.ValidationError as error:
        return error.message
    return None


def has_complex_values(node: JSON) -> bool:
    return any(isinstance(one, dict | list) for one in (*node.get("enum", ()), node.get("const")))


def pattern_uses(node: JSON, feature: str) -> bool:
    """Whether the node's pattern holds `feature`, a regular expression, unescaped."""
    tokens = re.finditer(rf"({feature})|\\.", node.get("pattern", ""))
    return any(token[1] for token in tokens)
