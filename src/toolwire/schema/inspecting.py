"""One pass over a value beside its schema, which repairs what is safe and lists what is wrong."""

import re
from contextlib import suppress
from itertools import islice
from typing import Any

from toolwire.core.json import JSON, dumps, loads
from toolwire.core.notes import Note
from toolwire.schema import nodes
from toolwire.schema.checking import Checker, property_schemas
from toolwire.schema.nodes import Node, pointer
from toolwire.schema.problems import Problem
from toolwire.schema.wording import brief, expectation

#: From here up, a float stands for more than one integer.
_INEXACT = 2**53
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_WALKED = {"type", "$ref", "required", "dependentRequired", "minContains", "maxContains"}
#: Keywords that are judged whole, each with those that it depends on.
_WHOLE: dict[str, tuple[str, ...]] = {
    **{keyword: (keyword,) for keyword in nodes.CONSTRAINTS - nodes.APPLICATORS - _WALKED},
    "not": ("not",),
    "contains": ("contains", "minContains", "maxContains"),
}


class Inspection:
    """Visits one value. With `fill`, it adds the defaults of absent properties.

    If the value is known to be `valid`, only its objects and arrays are looked at.
    """

    def __init__(self, checker: Checker, *, fill: bool = False, valid: bool = False) -> None:
        self.checker = checker
        self.fill, self.valid = fill, valid
        self.problems: list[Problem] = []
        self.notes: list[Note] = []
        self._followed: set[tuple[str, str]] = set()
        self._listed: dict[int, set[int]] = {}

    def visit(self, node: Node, value: Any, path: str) -> Any:
        """`value` with its repairs. What was given is never changed."""
        if self.valid and not isinstance(value, (dict, list)):
            return value
        if isinstance(node, bool):
            if not node:
                self.problems.append(Problem(path, "no value here; leave it out"))
            return value
        known = len(self.problems)
        if "type" in node:
            value = self._as_type(nodes.types_of(node), value, path)
            if len(self.problems) > known:
                return value
        elif isinstance(value, float) and value.is_integer():
            value = (
                self._as_type(["integer"], value, path) if value in self._integers(node) else value
            )
        value = self._in_place(node, value, path)
        if isinstance(value, dict):
            value = self._object(node, value, path)
        elif isinstance(value, list) and ("items" in node or "prefixItems" in node):
            first, rest = node.get("prefixItems", ()), node.get("items", True)
            value = [
                self.visit(first[i] if i < len(first) else rest, item, f"{path}/{i}")
                for i, item in enumerate(value)
            ]
        for keyword in node:
            if keyword in _WHOLE and not self.checker.accepts(node, value, _WHOLE[keyword]):
                self._expect(path, expectation(keyword, node[keyword]), value)
        for keyword in ("unevaluatedProperties", "unevaluatedItems"):
            unexplained = keyword in node and len(self.problems) == known
            if unexplained and not self.checker.accepts(node, value):
                self._expect(path, expectation(keyword, node[keyword]), value)
        return value

    def _integers(self, node: JSON) -> set[int]:
        """The integers that `node` lists."""
        if id(node) not in self._listed:
            self._listed[id(node)] = {x for x in nodes.choices(node) or () if type(x) is int}
        return self._listed[id(node)]

    def _expect(self, path: str, expected: str, value: Any) -> None:
        self.problems.append(Problem(path, f"{expected}, not {brief(value)}"))

    def _as_type(self, types: list[str], value: Any, path: str) -> Any:
        """`value` as one of `types`, where that cannot change its meaning."""
        given = value
        if isinstance(value, str) and "string" not in types:
            value = _decoded(value)
        if not nodes.among(nodes.type_of(value), types):
            self._expect(path, expectation("type", types), given)
            return given
        if isinstance(value, float) and "number" not in types:
            if abs(value) >= _INEXACT:
                self._expect(path, "an integer written out in digits", value)
                return value
            value = int(value)
        if value is not given:
            message = f"Read {brief(given)} as {expectation('type', nodes.type_of(value))}."
            self.notes.append(Note("argument-repaired", "rewritten", path, message))
        return value

    def _in_place(self, node: JSON, value: Any, path: str) -> Any:
        if "$ref" in node and (node["$ref"], path) not in self._followed:
            self._followed.add((node["$ref"], path))
            value = self.visit(nodes.resolve(self.checker.root, node["$ref"])[1], value, path)
        for member in node.get("allOf", ()):
            value = self.visit(member, value, path)
        for keyword in nodes.UNIONS:
            if keyword in node:
                value = self._union(keyword, node[keyword], value, path)
        if "if" in node:
            outcome = "then" if self.checker.accepts(node["if"], value) else "else"
            value = self.visit(node.get(outcome, True), value, path)
        for name, dependent in node.get("dependentSchemas", {}).items():
            if isinstance(value, dict) and name in value:
                value = self.visit(dependent, value, path)
        return value

    def _union(self, keyword: str, branches: list[Node], value: Any, path: str) -> Any:
        """Follows one branch only, so that nested unions cost no more than their depth."""
        fitting = [branch for branch in branches if self.checker.accepts(branch, value)]
        if len(fitting) > 1 and keyword == "oneOf":
            self._expect(path, expectation(keyword, branches), value)
            return value
        if fitting:
            as_number = [
                b for b in fitting if isinstance(value, float) and "number" in self._types(b)
            ]
            return self.visit((as_number or fitting)[0], value, path)
        types = list(dict.fromkeys(kind for branch in branches for kind in self._types(branch)))
        known = len(self.problems)
        typed = self._as_type(types, value, path) if types else value
        if len(self.problems) > known:
            return value
        if typed is not value:
            return self._union(keyword, branches, typed, path)
        distances = [self._distance(branch, value) for branch in branches]
        least = min(distances)
        nearest = [b for b, far in zip(branches, distances, strict=True) if far == least]
        value = self.visit(nearest[0], value, path)
        if len(nearest) > 1 and len(self.problems) > known:
            forms = [self._parts(branch) for branch in nearest]
            shown = [parts[0] if len(parts) == 1 else {"allOf": parts} for parts in forms]
            self._expect(path, expectation("anyOf", shown), value)
        return value

    def _parts(self, node: Node) -> list[JSON]:
        return nodes.conjuncts(self.checker.root, node)

    def _types(self, node: Node) -> list[str]:
        return nodes.possible_types(self.checker.root, node)

    def _distance(self, branch: Node, value: Any) -> tuple[bool, int, int]:
        """How unlikely it is that `branch` was meant: by type, then by tags, then by keys."""
        if not nodes.among(nodes.type_of(value), self._types(branch)):
            return True, 0, 0
        if not isinstance(value, dict):
            return False, 0, 0
        parts = self._parts(branch)
        listed = {k: v for part in parts for k, v in part.get("properties", {}).items()}
        if not listed and (inner := [b for p in parts for k in nodes.UNIONS for b in p.get(k, ())]):
            return min(self._distance(member, value) for member in inner)
        wrong_tags = sum(
            len(tag) == 1 and value[name] not in tag
            for name in listed.keys() & value.keys()
            for part in self._parts(listed[name])
            if (tag := nodes.choices(part))
        )
        missing = {name for part in parts for name in part.get("required", ())} - value.keys()
        return False, wrong_tags, len(missing) + len(value.keys() - listed.keys())

    def _object(self, node: JSON, value: JSON, path: str) -> JSON:
        listed = node.get("properties", {})
        value = dict(value)
        for name in value:
            at = pointer(path, name)
            if not self.checker.accepts(node.get("propertyNames", True), name):
                self._expect(at, f"a name that matches {brief(node['propertyNames'], 400)}", name)
            for _, schema in property_schemas(node, name):
                if schema is False and name not in listed:
                    self.problems.append(unknown_property(at, node))
                else:
                    value[name] = self.visit(schema, value[name], at)
        needed = dict.fromkeys(node.get("required", ()), "it is required")
        for name, others in node.get("dependentRequired", {}).items():
            if name in value:
                needed |= dict.fromkeys(others, f"it is required with {brief(name)}")
        for name, reason in needed.items():
            if name not in value:
                wanted = self._summary(listed.get(name, True))
                self.problems.append(
                    Problem(pointer(path, name), f"{wanted}; {reason} but missing")
                )
        for name in [name for name in listed if name not in value] if self.fill else ():
            defaults = [part["default"] for part in self._parts(listed[name]) if "default" in part]
            if defaults:
                value[name] = loads(dumps(defaults[0]))
        return value

    def _summary(self, node: Node) -> str:
        for part in self._parts(node):
            if (listed := nodes.choices(part)) is not None:
                return expectation("enum", listed)
        types = self._types(node)
        return expectation("type", types) if 0 < len(types) < len(nodes.BY_TYPE) else "a value"


def unknown_property(path: str, owner: JSON) -> Problem:
    """The problem with a key that the schema `owner` does not allow."""
    allowed = f"the properties are {brief(list(islice(owner.get('properties', ()), 400)), 400)}"
    if patterns := owner.get("patternProperties"):
        allowed += f" and those that match {brief(list(patterns), 200)}"
    return Problem(path, f"no such property; {allowed}")


def _decoded(text: str) -> Any:
    """The integer, array or object that `text` spells out whole, or else `text`."""
    if _INTEGER.fullmatch(text):
        return int(text)
    if text.lstrip().startswith(("[", "{")):
        with suppress(ValueError):
            return loads(text)
    return text
