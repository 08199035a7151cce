"""Whether one wire value could be read under two wire schemas.

The answer errs towards yes. It looks only at types, listed values and keys, a few levels down, and
it takes an object that lists its keys to have no others unless it says so.
"""

from typing import Any

from toolwire.core.json import JSON
from toolwire.schema import nodes
from toolwire.schema.nodes import Node

_DEPTH = 4
_ANYTHING: JSON = {}
_OPENING = nodes.IN_PLACE | {"patternProperties", "unevaluatedProperties"}


class Overlap:
    """Compares the wire schemas of one lowering. `targets` holds what each `$ref` leads to."""

    def __init__(self) -> None:
        self.targets: dict[str, JSON] = {}

    def admits(self, wire: JSON, value: Any) -> bool:
        """Whether `value` has the form that `wire` describes."""
        return self.between(wire, _outline(value, _DEPTH))

    def between(self, first: Node, second: Node) -> bool:
        """Whether some value may have both forms."""
        return self._between(first, second, _DEPTH, {})

    def tagged(self, wires: list[JSON]) -> bool:
        """A quick proof that no `wires` overlap: each is, or has a key with, its own constant."""
        forms = [form for wire in wires for form in self.forms(wire)]
        if _are_tags(forms, len(forms)):
            return True
        if any(form.get("type") != "object" for form in forms):
            return False
        for name in forms[0].get("required", ()):
            held = [_held(form, name) for form in forms if name in form.get("required", ())]
            if _are_tags(held, len(forms)):
                return True
        return False

    def forms(self, wire: Node) -> list[JSON]:
        """The alternatives in `wire`, with references followed and unions opened."""
        found: list[JSON] = []
        seen: set[str] = set()
        waiting = [wire]
        for node in waiting:
            if isinstance(node, bool):
                found += [_ANYTHING] if node else []
            elif "$ref" in node:
                waiting += [] if node["$ref"] in seen else [self.targets[node["$ref"]]]
                seen.add(node["$ref"])
            elif "type" not in node and (branches := node.get("anyOf", node.get("oneOf"))):
                waiting += branches
            else:
                found.append(node)
        return found

    def _between(self, first: Node, second: Node, depth: int, known: dict[Any, bool]) -> bool:
        key = (id(first), id(second), depth)
        if key not in known:
            known[key] = depth == 0 or any(
                self._agree(a, b, depth - 1, known)
                for a in self.forms(first)
                for b in self.forms(second)
            )
        return known[key]

    def _agree(self, a: JSON, b: JSON, depth: int, known: dict[Any, bool]) -> bool:
        in_a, in_b = nodes.types_of(a), nodes.types_of(b)
        types = [t for t in in_a + in_b if nodes.among(t, in_a) and nodes.among(t, in_b)]
        listed = [values for side in (a, b) if (values := nodes.choices(side)) is not None]
        if listed:
            others = set(map(nodes.fingerprint, listed[-1]))
            shared = (value for value in listed[0] if nodes.fingerprint(value) in others)
            return any(nodes.among(nodes.type_of(value), types) for value in shared)
        if set(types) != {"object"}:
            return bool(types)
        return all(
            self._between(_held(a, name), _held(b, name), depth, known)
            for name in {*a.get("required", ()), *b.get("required", ())}
        )


def _are_tags(schemas: list[Any], count: int) -> bool:
    """Whether `count` of `schemas` each allow one value, and no two the same."""
    tags = [nodes.choices(node) or () for node in schemas if isinstance(node, dict)]
    return len({t[0] for t in tags if len(t) == 1 and type(t[0]) in (str, int)}) == count


def _held(wire: JSON, name: str) -> Any:
    """The schema that `wire` has for its key `name`."""
    listed = wire.get("properties", {})
    if name in listed:
        return listed[name]
    if name in wire.get("required", ()) or not _OPENING.isdisjoint(wire):
        return True
    return wire.get("additionalProperties", not listed)


def _outline(value: Any, depth: int) -> JSON:
    if isinstance(value, dict):
        inner = {k: _outline(v, depth - 1) if depth else {} for k, v in value.items()}
        listed = {"properties": inner, "required": list(value), "additionalProperties": False}
        return {"type": "object", **listed}
    return {"type": "array"} if isinstance(value, list) else {"const": value}
