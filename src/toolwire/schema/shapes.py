"""A wire schema with the way there and back for its values.

`encode` turns a declared value into its wire form and `lift` turns it back. Both leave alone what
they cannot read, for the validator to judge, and neither changes what it is given. Where the
validator might take the wire form for a value, `lift` raises `Invalid`.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from toolwire.core.json import JSON, dumps, loads
from toolwire.schema import nodes
from toolwire.schema.checking import Checker
from toolwire.schema.overlap import Overlap
from toolwire.schema.problems import Invalid, Problem


@dataclass(eq=False)
class Shape:
    """A value that crosses the wire as it is."""

    wire: JSON
    #: Whether the value travels as another kind of value.
    reencodes: ClassVar[bool] = False

    def inner(self) -> Iterable[Shape]:
        return ()

    def alters(self) -> bool:
        """Whether this shape, those inside it aside, changes any value."""
        return self.reencodes

    def lift(self, value: Any) -> Any:
        return value

    def encode(self, value: Any) -> Any:
        return value


def reachable(*shapes: Shape) -> list[Shape]:
    """`shapes` and every shape inside them."""
    found, seen = list(shapes), set(shapes)
    for current in found:
        fresh = [inner for inner in current.inner() if inner not in seen]
        seen.update(fresh)
        found += fresh
    return found


def altering(*shapes: Shape) -> set[Shape]:
    """Of the shapes reachable from `shapes`, those that change a value or hold one that does."""
    every = reachable(*shapes)
    holders: dict[Shape, list[Shape]] = {}
    for shape in every:
        for inner in shape.inner():
            holders.setdefault(inner, []).append(shape)
    found = [shape for shape in every if shape.alters()]
    for shape in found:
        found += holders.pop(shape, ())
    return set(found)


class JsonText(Shape):
    """Any value, as its JSON in a string."""

    reencodes = True

    def lift(self, value: Any) -> Any:
        try:
            return loads(value) if isinstance(value, str) else value
        except ValueError:
            return value

    def encode(self, value: Any) -> Any:
        return dumps(value).decode()


@dataclass(eq=False)
class Labels(Shape):
    """One of some listed values, as a string that stands for it."""

    values: dict[str, Any]
    reencodes = True

    def lift(self, value: Any) -> Any:
        known = isinstance(value, str) and value in self.values
        return loads(dumps(self.values[value])) if known else value

    def encode(self, value: Any) -> Any:
        return self._labels.get(nodes.fingerprint(value), value)

    @cached_property
    def _labels(self) -> dict[Hashable, str]:
        return {nodes.fingerprint(value): label for label, value in reversed(self.values.items())}


@dataclass(eq=False)
class Boxed(Shape):
    """A value under the only key of an object, which tells it from those it could be taken for."""

    key: str
    content: Shape
    reencodes = True

    def inner(self) -> Iterable[Shape]:
        return (self.content,)

    def holds(self, value: Any) -> bool:
        return isinstance(value, dict) and value.keys() == {self.key}

    def lift(self, value: Any) -> Any:
        return self.content.lift(value[self.key] if self.holds(value) else value)

    def encode(self, value: Any) -> Any:
        return {self.key: self.content.encode(value)}


@dataclass(eq=False)
class Link(Shape):
    """A reference. Its target is set once that has been compiled."""

    target: Shape = field(default_factory=lambda: Shape({}))

    def inner(self) -> Iterable[Shape]:
        return (self.target,)

    def lift(self, value: Any) -> Any:
        return self.target.lift(value)

    def encode(self, value: Any) -> Any:
        return self.target.encode(value)


@dataclass(eq=False)
class Items(Shape):
    """An array, whose leading items may each have a shape of their own."""

    leading: list[Shape]
    rest: Shape

    def inner(self) -> Iterable[Shape]:
        return (*self.leading, self.rest)

    def lift(self, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        return [self._at(index).lift(item) for index, item in enumerate(value)]

    def encode(self, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        return [self._at(index).encode(item) for index, item in enumerate(value)]

    def _at(self, index: int) -> Shape:
        return self.leading[index] if index < len(self.leading) else self.rest


@dataclass(eq=False)
class Entries(Shape):
    """A map, as a list of keys and values."""

    values: Shape
    reencodes = True

    def inner(self) -> Iterable[Shape]:
        return (self.values,)

    def lift(self, value: Any) -> Any:
        if not isinstance(value, list) or not all(map(_is_entry, value)):
            return value
        lifted: JSON = {}
        for entry in value:
            # To keep one of two values for a key would drop the other in silence.
            if not nodes.same(lifted.setdefault(entry["key"], entry["value"]), entry["value"]):
                raise _given_twice(entry["key"])
        return {key: self.values.lift(item) for key, item in lifted.items()}

    def encode(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return [{"key": key, "value": self.values.encode(item)} for key, item in value.items()]


def _given_twice(key: str) -> Invalid:
    return Invalid([Problem("", f"one value for the key {key[:200]!r}, not two")])


def _is_entry(item: Any) -> bool:
    return isinstance(item, dict) and item.keys() == {"key", "value"} and type(item["key"]) is str


@dataclass(eq=False)
class Field:
    """One listed property, with its declared `name` and its `key` on the wire."""

    name: str
    key: str
    shape: Shape
    #: Whether null goes on the wire when the property is left out, and whether it means only that.
    padded: bool = False
    null_is_absent: bool = False


@dataclass(eq=False)
class Record(Shape):
    """An object. Unlisted keys stay in place with the shape `rest`, or gather under `others`."""

    fields: list[Field]
    rest: Shape = field(default_factory=lambda: Shape({}))
    others: Field | None = None

    def inner(self) -> Iterable[Shape]:
        return (*(f.shape for f in self.fields), self.others.shape if self.others else self.rest)

    def alters(self) -> bool:
        return any(f.padded or f.key != f.name for f in self.fields)

    @cached_property
    def _by_key(self) -> dict[str, Field]:
        return {f.key: f for f in self.fields}

    def lift(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        lifted = {}
        for key, item in value.items():
            known = self._by_key.get(key)
            if known is None or (known.name != key and known.name in value):
                lifted[key] = self.rest.lift(item)
            elif item is not None or not known.null_is_absent:
                lifted[known.name] = known.shape.lift(item)
        if self.others and self.others.key in lifted:
            entries = lifted.pop(self.others.key)
            others = {} if entries is None else self.others.shape.lift(entries)
            if not isinstance(others, dict):
                raise Invalid([Problem("", f"a list of keys and values in {self.others.key}")])
            if twice := lifted.keys() & others.keys():
                raise _given_twice(min(twice))
            lifted |= others
        return lifted

    def encode(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        by_name = {f.name: f for f in self.fields}
        encoded, others = {}, {}
        for name, item in value.items():
            if known := by_name.get(name):
                encoded[known.key] = known.shape.encode(item)
            elif self.others:
                others[name] = item
            else:
                encoded[name] = self.rest.encode(item)
        encoded |= {f.key: None for f in self.fields if f.padded and f.name not in value}
        if self.others:
            encoded[self.others.key] = self.others.shape.encode(others)
        return encoded


@dataclass(eq=False)
class Either(Shape):
    """A union. Two branches share a wire value only if neither changes it."""

    branches: list[Shape]
    #: What each branch stands for in the declared schema.
    declared: list[JSON]
    checker: Checker
    overlap: Overlap
    #: False if no branch changes any value, so that none needs choosing.
    chooses: bool = True

    def inner(self) -> Iterable[Shape]:
        return self.branches

    def lift(self, value: Any) -> Any:
        if not self.chooses:
            return value
        # A box comes first, since a branch that takes anything would take it too.
        for branch in self.branches:
            if isinstance(branch, Boxed) and branch.holds(value):
                return branch.lift(value)
        for branch in self.branches:
            if self.overlap.admits(branch.wire, value):
                return branch.lift(value)
        likeness = [self._likeness(branch, value) for branch in self.branches]
        return self.branches[likeness.index(max(likeness))].lift(value) if any(likeness) else value

    def encode(self, value: Any) -> Any:
        if not self.chooses:
            return value
        encodings = []
        for branch, declared in zip(self.branches, self.declared, strict=True):
            if self.checker.accepts(declared, value):
                encodings.append(branch.encode(value))
                # An open object also accepts keys that only another branch can carry.
                if self.overlap.admits(branch.wire, encodings[-1]):
                    return encodings[-1]
        return encodings[0] if encodings else value

    def _likeness(self, branch: Shape, value: Any) -> int:
        """How many keys of a value that fits no branch would be right in this one."""
        if not isinstance(value, dict):
            return 0
        tables = [form.get("properties", {}) for form in self.overlap.forms(branch.wire)]
        fit = [
            [self.overlap.admits(t[k], value[k]) for k in t.keys() & value.keys()] for t in tables
        ]
        return max((sum(2 if right else 1 for right in keys) for keys in fit), default=0)
