"""What several schemas that all apply to one value say together.

`allOf`, references with siblings and the branches of a union are never merged into one schema.
They stay a list of parts, so that every keyword keeps its path for the notes.
"""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from toolwire.core.errors import InputError
from toolwire.core.json import JSON
from toolwire.schema import nodes
from toolwire.schema.checking import property_schemas
from toolwire.schema.nodes import Node

#: Schemas that all apply to one value, after their paths. `Parts` has no reference left to follow.
Sources = list[tuple[str, Node]]
Parts = list[tuple[str, JSON]]

#: The most pairs of a property and a schema that may judge it, in one object.
MAX_MERGED = 250_000

_CONDITIONAL = nodes.IN_PLACE - {"not", "if"}
_UNLISTED = ("additionalProperties", "unevaluatedProperties")
_HINTS = {
    "object": ("properties", "additionalProperties", "patternProperties"),
    "array": ("items", "prefixItems"),
}
_SHAPING = {"type", "enum", "const", *_HINTS["object"], *_HINTS["array"]}


def expand(root: JSON, sources: Sources) -> Parts | None:
    """`sources` with all that `$ref` and `allOf` add to them. None if one admits nothing."""
    found: dict[str, JSON] = {}
    for path, node in sources:
        for at, part in nodes.reached(root, node, path, nodes.ALL_OF).items():
            if part is False:
                return None
            if part is not True:
                found.setdefault(at, part)
    return list(found.items())


def has(parts: Parts, *keywords: str) -> bool:
    for _, part in parts:  # noqa: SIM110 (a generator costs more than the whole test)
        if not part.keys().isdisjoint(keywords):
            return True
    return False


def common_types(parts: Parts) -> list[str]:
    """The types that every part allows."""
    named = [nodes.types_of(part) for _, part in parts if "type" in part] or [list(nodes.BY_TYPE)]
    if len(named) == 1:
        return named[0]
    candidates = dict.fromkeys(kind for types in named for kind in types)
    return [kind for kind in candidates if all(nodes.among(kind, types) for types in named)]


def implied_types(parts: Parts) -> list[str]:
    """The types that parts without `type` are plainly about."""
    return [kind for kind, keywords in _HINTS.items() if has(parts, *keywords)]


def common_values(parts: Parts) -> list[Any] | None:
    """The values that every part allows, if any part lists them."""
    if not has(parts, "const", "enum"):
        return None
    lists = [[part["const"]] for _, part in parts if "const" in part]
    lists += [part["enum"] for _, part in parts if "enum" in part]
    types = common_types(parts)
    others = [set(map(nodes.fingerprint, values)) for values in lists[1:]]
    return [
        value
        for value in lists[0]
        if nodes.among(nodes.type_of(value), types)
        and all(nodes.fingerprint(value) in allowed for allowed in others)
    ]


def first_union(root: JSON, parts: Parts) -> tuple[str, str, list[Sources]] | None:
    """The path, keyword and branches of a union that shapes the value, each with the other parts.

    A union that only adds rules to a known shape, such as which keys are required, is passed over.
    """
    for path, part in parts:
        for keyword in nodes.UNIONS:
            if not part.get(keyword):
                continue
            branches = [(f"{path}/{keyword}/{i}", b) for i, b in enumerate(part[keyword])]
            inner = expand(root, [branch for branch in branches if branch[1] is not False])
            if inner is None or has(inner, *_SHAPING, *nodes.UNIONS) or not has(parts, *_SHAPING):
                shared: Sources = []
                for at, other in parts:
                    spent = ("$ref", "allOf", keyword if at == path else "")
                    rest = {
                        k: v for k, v in other.items() if k in nodes.CONSTRAINTS and k not in spent
                    }
                    shared += [(at, rest)] if rest else []
                return path, keyword, [[*shared, branch] for branch in branches]
    return None


class Members(NamedTuple):
    """The keys of an object. A value under a key meets one of that key's alternatives."""

    listed: dict[str, list[Sources]]
    required: Collection[str]
    #: The alternatives for keys that are not listed, where the schema describes any.
    unlisted: list[Sources]
    #: Whether keys that nothing describes are refused.
    closed: bool
    #: Whether any key is described by name.
    described: bool


def members(root: JSON, parts: Parts) -> Members:
    """The keys that `parts` name, those that only a union or a condition names included."""
    certain = dict(parts)
    possible = [found for found in _conditional(root, parts) if found[0] not in certain]
    every = parts + possible

    required = [name for _, part in parts for name in part.get("required", ())]
    closed = any(_is_closed(part) for _, part in parts)
    for forms in _object_branches(root, parts):
        demands = [[name for part in form for name in part.get("required", ())] for form in forms]
        in_all = set(demands[0]).intersection(*demands)
        required += [name for name in demands[0] if name in in_all]
        closed = closed or all(any(map(_is_closed, form)) for form in forms)

    names = [name for _, part in every for name in part.get("properties", ())]
    keys = dict.fromkeys(names + [name for _, part in every for name in mentioned(part)])
    judges = len(every) + sum(len(part.get("patternProperties", ())) for _, part in every)
    if len(keys) * judges > MAX_MERGED:
        raise InputError(
            f"Schema at {parts[0][0] or '/'}: its {len(keys):,} properties would each be merged "
            f"from {judges:,} branches and patterns, and the limit is {MAX_MERGED:,} pairs. "
            "Split the tool."
        )
    listed = {name: _alternatives(root, name, parts, possible) for name in keys}
    unlisted: list[Sources] = [
        [(at, schema)]
        for path, part in every
        for keyword, at, schema in nodes.children(part, path)
        if keyword in ("patternProperties", *_UNLISTED) and schema is not False
    ]
    if any(
        p.get("additionalProperties") is False and "patternProperties" not in p for _, p in parts
    ):
        unlisted = []
    return Members(listed, dict.fromkeys(required), unlisted, closed, bool(names))


def _alternatives(root: JSON, name: str, parts: Parts, possible: Parts) -> list[Sources]:
    """What the value of `name` may be, given that each of `possible` may or may not apply."""
    always = [found for path, part in parts for found in property_schemas(part, name, path)]
    if not possible:
        return [always]
    maybe = [found for path, part in possible for found in property_schemas(part, name, path)]
    if any(name in part.get("properties", ()) for _, part in parts):
        # Other refinements only narrow the value, but these may add keys to it.
        widening = [found for found in maybe if implied_types(_conditional(root, [found]))]
        return [always, *([*always, found] for found in widening)]
    if any(name in part.get("properties", ()) for _, part in possible):
        return [[*always, found] for found in maybe]
    return [always]


def _conditional(root: JSON, sources: Iterable[tuple[str, Node]]) -> Parts:
    """`sources`, and all that may apply with them."""
    found: dict[str, Node] = {}
    for path, node in sources:
        found |= nodes.reached(root, node, path, _CONDITIONAL)
    return [(path, node) for path, node in found.items() if isinstance(node, dict)]


def mentioned(part: JSON) -> list[str]:
    """The keys that `part` speaks of outside `properties`."""
    names = [*part.get("required", ()), *part.get("dependentSchemas", ())]
    for name, others in part.get("dependentRequired", {}).items():
        names += [name, *others]
    if isinstance(condition := part.get("if"), dict):
        names += [*condition.get("properties", ()), *condition.get("required", ())]
    return names


def _object_branches(root: JSON, parts: Parts) -> list[list[list[JSON]]]:
    """For each union in `parts`, the branches that admit an object."""
    unions = [
        [nodes.conjuncts(root, b) for b in part[k] if "object" in nodes.possible_types(root, b)]
        for _, part in parts
        for k in nodes.UNIONS
        if k in part
    ]
    return [forms for forms in unions if forms]


def _is_closed(part: JSON) -> bool:
    return any(part.get(keyword) is False for keyword in _UNLISTED)


def positions(parts: Parts) -> tuple[list[Sources], Sources]:
    """The schemas for each leading item of an array, and for the items after those."""

    def at(index: int) -> Sources:
        return [
            (f"{path}/prefixItems/{index}", part["prefixItems"][index])
            if index < len(part.get("prefixItems", ()))
            else (f"{path}/items", part["items"])
            for path, part in parts
            if index < len(part.get("prefixItems", ())) or "items" in part
        ]

    count = max((len(part.get("prefixItems", ())) for _, part in parts), default=0)
    rest = at(count)
    if not rest and not has(parts, "contains", "if", *nodes.UNIONS):
        keyword = "unevaluatedItems"
        rest = [(f"{path}/{keyword}", part[keyword]) for path, part in parts if keyword in part]
    if any(part.get("maxItems", count + 1) <= count for _, part in parts) and count:
        rest = [(parts[0][0], False)]
    return [at(index) for index in range(count)], rest
