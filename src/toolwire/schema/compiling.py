"""Rebuilding a schema from what a provider accepts, as shapes that know the way back."""

import re
from collections.abc import Callable
from itertools import compress
from typing import Any

from toolwire.core.json import JSON, dumps
from toolwire.schema import acceptance, containers, merging, nodes
from toolwire.schema.checking import Checker
from toolwire.schema.merging import Parts, Sources
from toolwire.schema.nodes import Node
from toolwire.schema.normalising import Normal
from toolwire.schema.overlap import Overlap
from toolwire.schema.rules import SchemaRules
from toolwire.schema.shapes import Either, JsonText, Labels, Link, Record, Shape, altering
from toolwire.schema.wording import brief, expectation, say, sketch
from toolwire.schema.writing import Writer

#: How often a recursive schema is written out inside itself before it is cut.
UNROLLED = 2
#: The branches of a larger union are taken to look alike, since each pair would need comparing.
MOST_COMPARED = 100
_OWN = nodes.CONSTRAINTS - {"$ref", "allOf"}
_BEYOND_TYPE = nodes.CONSTRAINTS - {"type"}
_SCALARS = ("string", "integer", "number", "boolean")
_CONTAINERS = {"object", "array"}


class TooLarge(Exception):
    """The wire schema has outgrown its budget."""


class Compiler(Writer):
    """Compiles one schema into at most `budget` nodes, expanding nothing deeper than `reach`."""

    def __init__(self, normal: Normal, rules: SchemaRules, *, reach: int, budget: int) -> None:
        super().__init__(normal, rules)
        self.reach = reach
        self.budget = budget
        self.checker = Checker(self.root)
        self.overlap = Overlap()
        self.flattened_tuple = False
        #: Work that waits until every definition is compiled.
        self.optionals: list[Callable[[], None]] = []
        self._unions: list[tuple[str, Either, list[JSON]]] = []
        self._links: list[tuple[Link, str]] = []
        self._refs: dict[Any, str] = {}
        self._waiting: list[tuple[str, Sources]] = []
        self._open: list[Any] = []
        self._sketches: dict[Any, str] = {}
        self._refused = acceptance.refused_targets(self.root, rules)
        self._table = "definitions" if "definitions" in self.root else "$defs"

    def compile(self) -> Shape:
        """The shape of the whole schema. Raises `TooLarge`."""
        root = self._root()
        targets = {"#": root}
        for ref, sources in self._waiting:
            targets[ref] = self.shape(sources, 1) or containers.nothing()
            root.wire.setdefault(self._table, {})[ref.rpartition("/")[2]] = targets[ref].wire
        self.overlap.targets = {ref: shape.wire for ref, shape in targets.items()}
        for link, ref in self._links:
            link.target = targets[ref]
        for offer_null in self.optionals:
            offer_null()
        self._separate_branches()
        if "$schema" in self.root and acceptance.keyword_is_accepted("$schema", "", self.rules):
            root.wire["$schema"] = self.root["$schema"]
        return root

    def _root(self) -> Shape:
        types = nodes.possible_types(self.root, self.root)
        parts = merging.expand(self.root, [("", self.root)]) or [("", {})]
        if types and "object" not in types:
            message = 'The root must be an object, so the value is sent under the key "value".'
            self.note("root-wrapped", "rewritten", "", message)
            content = self.shape([("", self.root)], 1) or containers.nothing()
            return containers.box(self, "value", content)
        if 1 < len(types) < len(nodes.BY_TYPE):
            message = "The root must be an object, so its other types are not offered."
            self.note("root-narrowed", "dropped", "", message)
        elif self.root.get("type") != "object" or "properties" not in self.root:
            self.note("root-as-object", "rewritten", "", "The root must be a plain object schema.")
        self._note_merges(parts)
        shape = containers.record(self, parts, 0)
        assert shape is not None
        # The root is one object, so the unions of every part become rules about its keys.
        self.constrain(shape.wire, parts, ["object"], native=_is_native(shape), at_root=True)
        for path, part in parts:
            for keyword in ("enum", "const"):
                if keyword in part:
                    say(shape.wire, f"({self.statement(path, keyword, part[keyword])})")
        self.annotate(shape.wire, parts, native=True)
        return shape

    def shape(self, sources: Sources, depth: int) -> Shape | None:
        """The shape of a value that meets all of `sources`. None if no value can."""
        self.budget -= 1
        if self.budget < 0:
            raise TooLarge
        path, first = sources[0]
        if len(sources) == 1 and first is not False and (found := self._lone(path, first)):
            return found
        parts = merging.expand(self.root, sources)
        if parts is None:
            return None
        parts = parts or [(path, {})]
        key = tuple((at, len(part)) for at, part in parts if not _OWN.isdisjoint(part))
        expands = len(parts) > 1 or merging.has(parts, *nodes.UNIONS)
        if key in self._open and self.rules.references == "any":
            return self._link(key, sources, key[0][0])
        self._note_merges(parts)
        shape: Shape | None
        if self._open.count(key) >= UNROLLED or (expands and depth >= self.reach):
            shape = self._cut(parts, key)
        else:
            self._open.append(key)
            shape = self._build(parts, depth)
            self._open.pop()
        if shape is not None:
            self.annotate(shape.wire, parts, native=not shape.reencodes)
        return shape

    def either(self, alternatives: list[Sources], depth: int, path: str = "") -> Shape | None:
        """The shape of a value that meets one of `alternatives`."""
        if len(alternatives) == 1:
            return self.shape(alternatives[0], depth)
        distinct: dict[bytes, tuple[Shape | None, JSON]] = {}
        for sources in alternatives:
            declared = {"allOf": [node for _, node in sources]}
            if (text := dumps(declared)) not in distinct:
                distinct[text] = self.shape(sources, depth), declared
        return self._union(list(distinct.values()), path or _first_path(alternatives))

    def opaque(self, parts: Parts, what: str, code: str) -> Shape:
        """A value that the wire schema cannot describe, sent as text."""
        message = f"The provider cannot describe {what} here, so it is sent as JSON in a string."
        self.note(code, "relaxed", parts[0][0], message)
        example = (
            ' A string needs its own quotes: "\\"text\\"".' if code == "untyped-as-text" else ""
        )
        description = f"The JSON text of {what}.{example}"
        return JsonText({"type": "string", "description": description})

    def _lone(self, path: str, node: Node) -> Shape | None:
        """The shape of a schema that applies alone, if it has nothing to expand or merge."""
        if self.passes_unchanged(node):
            return Shape(dict(node) if isinstance(node, dict) else {})
        if not isinstance(node, dict):
            return None
        if node.get("type") in _SCALARS and _BEYOND_TYPE.isdisjoint(node):
            shape = Shape({"type": node["type"]})
            self.annotate(shape.wire, [(path, node)], native=True)
            return shape
        return self._kept(path, node) if "$ref" in node else None

    def _build(self, parts: Parts, depth: int) -> Shape | None:
        path = parts[0][0]
        if union := merging.first_union(self.root, parts):
            at, keyword, alternatives = union
            if keyword == "oneOf":
                message = (
                    "oneOf is sent as anyOf, and toolwire checks that only one branch matches."
                )
                self.note("one-of-as-any-of", "relaxed", at, message, keyword)
            return self.either(alternatives, depth, at)
        if (values := merging.common_values(parts)) is not None:
            return self._choice(parts, values) if values else None
        types = merging.common_types(parts)
        if merging.has(parts, "type"):
            return self._of_types(parts, types, depth)
        if implied := merging.implied_types(parts):
            shape = self._of_types(parts, implied, depth)
            if self.rules.typed:
                message = f"A type is needed, so only {expectation('type', implied)} is offered."
                self.note("type-inferred", "dropped", path, message)
            elif shape is not None:
                shape.wire.pop("type", None)
            return shape
        shape = (
            self.opaque(parts, "any value", "untyped-as-text") if self.rules.typed else Shape({})
        )
        self.constrain(shape.wire, parts, types, native=not shape.reencodes)
        if merging.has(parts, "required"):
            names = [name for _, part in parts for name in part.get("required", ())]
            say(shape.wire, f"({self.statement(path, 'required', names)})")
        return shape

    def _of_types(self, parts: Parts, types: list[str], depth: int) -> Shape | None:
        solid = [kind for kind in types if kind != "null"]
        if not types:
            return None
        if len(solid) > 1 and not (self.rules.type_lists and _CONTAINERS.isdisjoint(solid)):
            self.note(
                "types-as-union", "rewritten", parts[0][0], "The types are sent as anyOf.", "type"
            )
            split = [(self._of_types(parts, [kind], depth), {"type": kind}) for kind in types]
            return self._union(split, parts[0][0])
        shape: Shape | None
        if solid == ["object"]:
            shape = containers.record(self, parts, depth)
            if shape is None:
                return Shape({"type": "null"}) if "null" in types else None
        elif solid == ["array"]:
            shape, parts = containers.array(self, parts, depth)
        else:
            shape = Shape({"type": types[0] if len(types) == 1 else types})
        if len(types) > 1 and isinstance(shape.wire["type"], str):
            shape.wire["type"] = [kind if kind == "null" else shape.wire["type"] for kind in types]
        self.constrain(shape.wire, parts, types, native=_is_native(shape))
        return shape

    def _choice(self, parts: Parts, values: list[Any]) -> Shape:
        path, rules = parts[0][0], self.rules
        found = [nodes.type_of(value) for value in values]
        declared = merging.common_types(parts) if merging.has(parts, "type") else found
        types = [t for t in dict.fromkeys(declared) if any(nodes.among(f, [t]) for f in found)]
        shape = Shape({"type": types[0] if len(types) == 1 else types})
        if types == ["null"] and not rules.type_lists:
            return shape
        if acceptance.keyword_is_accepted("enum", values, rules):
            single = merging.has(parts, "const")
            if single and acceptance.keyword_is_accepted("const", values[0], rules):
                shape.wire["const"] = values[0]
            else:
                shape.wire["enum"] = values
            if single and "enum" in shape.wire:
                self.note("enum-typed", "rewritten", path, "const is sent as an enum of one value.")
            elif rules.typed and not merging.has(parts, "type"):
                self.note("enum-typed", "rewritten", path, "The values are sent as a typed enum.")
        elif rules.typed:
            labels = {v if isinstance(v, str) else dumps(v).decode(): v for v in values}
            if len(labels) < len(values):
                labels = {dumps(value).decode(): value for value in values}
            shape = Labels({"type": "string", "enum": list(labels)}, labels)
            message = "An enum cannot hold these values, so they are sent as strings."
            self.note("enum-as-strings", "rewritten", path, message)
        else:
            say(shape.wire, f"({self.statement(path, 'enum', values)})")
            shape.wire |= {"items": {}} if "array" in types else {}
        self.constrain(shape.wire, parts, types, native=not shape.reencodes)
        return shape

    def _union(self, options: list[tuple[Shape | None, JSON]], path: str) -> Shape | None:
        branches = [shape for shape, _ in options if shape is not None]
        if len(branches) < 2:
            return branches[0] if branches else None
        declared = [node for shape, node in options if shape is not None]
        wires = [branch.wire for branch in branches]
        union = Either({"anyOf": wires}, branches, declared, self.checker, self.overlap)
        self._unions.append((path, union, wires))
        return union

    def _separate_branches(self) -> None:
        """Box each branch that changes its values and could be taken for another."""
        if not self._unions:
            return
        count, altered = 0, altering(*(union for _, union, _ in self._unions))
        for path, union, wires in self._unions:
            changing = [branch in altered for branch in union.branches]
            union.chooses = any(changing)
            if not union.chooses or self.overlap.tagged(wires):
                continue
            for index in compress(range(len(wires)), changing):
                others = (other for at, other in enumerate(wires) if at != index)
                if len(wires) > MOST_COMPARED or any(
                    self.overlap.between(wires[index], other) for other in others
                ):
                    count += 1
                    boxed = containers.box(self, f"option_{count}", union.branches[index])
                    union.branches[index], wires[index] = boxed, boxed.wire
                    message = "Two branches would look alike on the wire, so one is wrapped."
                    self.note("branch-wrapped", "rewritten", path, message)

    def _kept(self, path: str, node: JSON) -> Link | None:
        """`node` as a reference on the wire, if it is only that and the provider takes it."""
        if self.rules.references == "none" or nodes.CONSTRAINTS & node.keys() != {"$ref"}:
            return None
        target, found = nodes.resolve(self.root, node["$ref"])
        if target in self._refused or found is False:
            return None
        plain = self.root.get("type") == "object" and nodes.IN_PLACE.isdisjoint(self.root)
        if not target and plain and self.rules.root_reference and self.root.get("properties"):
            self._refs[target] = "#"
        link = self._link(target, [(target, found)], target)
        if link.wire["$ref"] != node["$ref"]:
            message = "The target is sent as a top-level definition."
            self.note("reference-moved", "rewritten", path, message, "$ref")
        self.annotate(link.wire, [(path, node)], native=True)
        if acceptance.has_refused_siblings(link.wire, self.rules):
            message = "Keywords may not stand beside $ref, so it is sent inside an anyOf."
            self.note("reference-wrapped", "rewritten", path, message, "$ref")
        return link

    def _link(self, key: Any, sources: Sources, path: str) -> Link:
        if key not in self._refs:
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", path.rpartition("/")[2]) or "root"
            ref = f"#/{self._table}/{name}"
            while ref in self.overlap.targets:
                ref += f"_{len(self._refs)}"
            self._refs[key], self.overlap.targets[ref] = ref, {}
            self._waiting.append((ref, sources))
        link = Link({"$ref": self._refs[key]})
        self._links.append((link, self._refs[key]))
        return link

    def _cut(self, parts: Parts, key: Any) -> Shape:
        """What stands for a schema that cannot be written out any further."""
        if self.rules.typed:
            shape = self.opaque(parts, "a deeply nested value", "nesting-cut")
        else:
            shape = Shape({})
            message = "The schema cannot be written out past here, so toolwire enforces the rest."
            self.note("nesting-cut", "relaxed", parts[0][0], message)
        if key not in self._sketches:
            own = [{k: v for k, v in part.items() if k in _OWN} for _, part in parts]
            shown = [sketch(self.root, part, follow=False) for part in own if part]
            self._sketches[key] = brief(shown[0] if len(shown) == 1 else {"allOf": shown}, 600)
        if self.reach > 1:
            self.budget -= len(self._sketches[key]) // 50
        say(shape.wire, f"Its schema is {self._sketches[key]}")
        return shape

    def _note_merges(self, parts: Parts) -> None:
        for path, part in parts:
            if "$ref" in part:
                self.note(
                    "reference-inlined", "rewritten", path, "The target is written out.", "$ref"
                )
            if "allOf" in part:
                self.note("all-of-merged", "rewritten", path, "The members are merged.", "allOf")


def _is_native(shape: Shape) -> bool:
    """Whether the wire value has the type and the size of the declared one."""
    return not shape.reencodes and not (isinstance(shape, Record) and shape.others)


def _first_path(alternatives: list[Sources]) -> str:
    return alternatives[0][-1][0] if alternatives else ""
