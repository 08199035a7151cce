"""Finding one's way in a 2020-12 schema. Position decides what is a keyword, never the name."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any
from urllib.parse import quote, unquote
lazy from graphlib import CycleError, TopologicalSorter

from toolwire.core.json import JSON

Node = JSON | bool

#: Keywords by how they hold schemas: one, a list, or a table by name.
SINGLES = frozenset(
    {"items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames"}
    | {"unevaluatedItems", "unevaluatedProperties"}
)
UNIONS = ("anyOf", "oneOf")
ALL_OF = frozenset({"allOf"})
LISTS = frozenset({*UNIONS, "allOf", "prefixItems"})
DEFINITIONS = ("$defs", "definitions")
TABLES = frozenset({*DEFINITIONS, "properties", "patternProperties", "dependentSchemas"})
APPLICATORS = SINGLES | LISTS | TABLES
NESTING = APPLICATORS.difference(DEFINITIONS)
#: Keywords whose schemas judge the value itself, not a piece of it.
IN_PLACE = frozenset({*UNIONS, "allOf", "not", "if", "then", "else", "dependentSchemas"})

_NUMERIC = frozenset({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"})
#: Each type, with the keywords that judge values of that type and let all others pass.
BY_TYPE: dict[str, frozenset[str]] = {
    "string": frozenset({"minLength", "maxLength", "pattern", "format"}),
    "integer": _NUMERIC | {"format"},
    "number": _NUMERIC | {"format"},
    "boolean": frozenset(),
    "object": frozenset(
        {"properties", "required", "additionalProperties", "patternProperties", "propertyNames"}
        | {"minProperties", "maxProperties", "dependentRequired", "dependentSchemas"}
        | {"unevaluatedProperties"}
    ),
    "array": frozenset(
        {"items", "prefixItems", "minItems", "maxItems", "uniqueItems", "unevaluatedItems"}
        | {"contains", "minContains", "maxContains"}
    ),
    "null": frozenset(),
}
TYPE_SPECIFIC = frozenset[str]().union(*BY_TYPE.values())
#: Every keyword that can make a value invalid.
CONSTRAINTS = TYPE_SPECIFIC | IN_PLACE | {"type", "enum", "const", "$ref"}

_TYPES = {str: "string", int: "integer", bool: "boolean", dict: "object", list: "array"}


def type_of(value: Any) -> str:
    """The narrowest JSON type of `value`: `3.0` is an integer."""
    if isinstance(value, float):
        return "integer" if value.is_integer() else "number"
    return _TYPES.get(type(value), "null")


def fingerprint(value: Any) -> Hashable:
    """A key that is equal for the values that JSON holds equal: `1` is `1.0`, and is not `true`."""
    if isinstance(value, dict):
        return frozenset((key, fingerprint(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(fingerprint, value))
    return (bool, value) if isinstance(value, bool) else value


def same(first: Any, second: Any) -> bool:
    return first is second or fingerprint(first) == fingerprint(second)


def types_of(node: JSON) -> list[str]:
    """The types that the `type` keyword of `node` names, or all of them."""
    named = node.get("type", BY_TYPE)
    return [named] if isinstance(named, str) else list(named)


def among(kind: str, types: list[str]) -> bool:
    """Whether every value of type `kind` has one of `types`."""
    return kind in types or (kind == "integer" and "number" in types)


def choices(node: JSON) -> list[Any] | None:
    """The values that `const` or `enum` lists."""
    return [node["const"]] if "const" in node else node.get("enum")


def pointer(path: str, key: str | int) -> str:
    """The JSON Pointer one step below `path`."""
    return f"{path}/{str(key).replace('~', '~0').replace('/', '~1')}"


def unescaped(step: str) -> str:
    """The key that one step of a JSON Pointer names."""
    return step.replace("~1", "/").replace("~0", "~")


def reference(path: str) -> str:
    """The `$ref` that leads to `path`."""
    return "#" + quote(path, safe="/$")


def resolve(root: JSON, ref: str) -> tuple[str, Any]:
    """The path and the node that a local `$ref` leads to."""
    path = unquote(ref[1:])
    node: Any = root
    for step in path.split("/")[1:]:
        key = unescaped(step)
        node = node[int(key)] if isinstance(node, list) else node[key]
    return path, node


def children(node: JSON, path: str = "") -> Iterator[tuple[str, str, Node]]:
    """Each schema directly inside `node`, after its keyword and its path."""
    for keyword, value in node.items():
        if keyword not in APPLICATORS:
            continue
        at = f"{path}/{keyword}"
        if keyword in SINGLES:
            yield keyword, at, value
        else:
            for key, child in enumerate(value) if keyword in LISTS else value.items():
                yield keyword, pointer(at, key), child


def walk(node: Node, through: frozenset[str] = APPLICATORS) -> Iterator[JSON]:
    """`node` and every schema written inside it. References are not followed."""
    waiting = [node]
    for found in waiting:
        if isinstance(found, dict):
            yield found
            for keyword, held in found.items():
                if keyword not in through:
                    continue
                if keyword in SINGLES:
                    waiting.append(held)
                else:
                    waiting += held if keyword in LISTS else held.values()


def reached(root: JSON, node: Node, path: str, through: frozenset[str]) -> dict[str, Node]:
    """By path, `node` and the schemas that `$ref` and the `through` keywords lead to from it."""
    if not isinstance(node, dict) or ("$ref" not in node and through.isdisjoint(node)):
        return {path: node}
    found: dict[str, Node] = {}
    waiting: list[tuple[str, Node]] = [(path, node)]
    while waiting:
        at, current = waiting.pop()
        if at in found:
            continue
        found[at] = current
        if isinstance(current, dict):
            if not through.isdisjoint(current):
                inner = [
                    (p, sub) for keyword, p, sub in children(current, at) if keyword in through
                ]
                waiting += reversed(inner)
            if "$ref" in current:
                waiting.append(resolve(root, current["$ref"]))
    return found


def conjuncts(root: JSON, node: Node) -> list[JSON]:
    """The schemas that apply whenever `node` does, without the bare references to them."""
    found = reached(root, node, "?", ALL_OF).values()
    return [part for part in found if isinstance(part, dict) and part.keys() - {"$ref", "allOf"}]


def possible_types(root: JSON, node: Node) -> list[str]:
    """The types that `node` may admit, judging by its types, enums and unions."""
    types = list(BY_TYPE) if node is not False else []
    for part in conjuncts(root, node):
        limits = [types_of(part)]
        if (listed := choices(part)) is not None:
            limits.append([type_of(value) for value in listed])
        for keyword in UNIONS:
            if keyword in part:
                limits.append([t for branch in part[keyword] for t in possible_types(root, branch)])
        types = [kind for kind in types if all(among(kind, limit) for limit in limits)]
    return types


def reference_order(root: JSON, uses: Callable[[Node], list[str]]) -> tuple[list[str], set[str]]:
    """The paths that references lead to: each after those it `uses`, and apart, those that loop."""
    targets = dict(resolve(root, node["$ref"]) for node in walk(root) if "$ref" in node)
    if not targets:
        return [], set()
    sorter = TopologicalSorter(
        {path: [unquote(ref[1:]) for ref in uses(node)] for path, node in targets.items()}
    )
    try:  # noqa: SIM105
        sorter.prepare()
    except CycleError:
        pass  # The sorter still hands out all that no loop holds up.
    order: list[str] = []
    while ready := sorter.get_ready():
        order += ready
        sorter.done(*ready)
    return order, targets.keys() - order
