"""Rewriting a schema into what a provider accepts, with the way back."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from toolwire.core.errors import InputError
from toolwire.core.json import JSON, dumps
from toolwire.core.notes import Note
from toolwire.schema import acceptance, measuring, nodes
from toolwire.schema.coverage import coverage
from toolwire.schema.normalising import Normal, by_content, parse, read, serialise
from toolwire.schema.ordinary import is_ordinary
from toolwire.schema.rules import SchemaRules
lazy from toolwire.schema.compiling import Compiler, TooLarge
lazy from toolwire.schema.shapes import reachable
lazy from toolwire.schema.writing import spell_out

if TYPE_CHECKING:  # A dataclass would load a lazy import to look at its field.
    from toolwire.schema.shapes import Shape

#: The codes of notes that do not mean that the provider would refuse the declared schema.
ADVISORY = frozenset({"not-enforced", "modernised", "definitions-unused", "const-as-enum"})

#: A wire schema may have this many nodes, and `GROWTH` more for each declared one.
BASE_NODES = 1000
GROWTH = 4
_REACHES = (32, 8, 5, 3, 2, 1)
#: Older spellings that are still valid 2020-12, where they mean nothing or the same.
_TOLERATED = {"nullable", "dependencies", "enum", "$schema", "$id", "id", "$anchor", "$ref"}


@dataclass(eq=False)
class Lowered:
    """A schema as one provider gets it. It is shared through a cache, so change nothing in it."""

    schema: JSON
    #: Each change, with its path in the declared schema.
    notes: tuple[Note, ...] = ()
    #: Whether some value travels in another form. Null for absent and renamed keys do not count.
    reencoded: bool = False
    #: False if `schema` is past the provider's limits for this mode.
    fits: bool = True
    _shape: Shape | None = None

    @property
    def identity(self) -> bool:
        """Whether `lift` and `encode` change nothing."""
        return self._shape is None

    @cached_property
    def optional_count(self) -> int:
        return measuring.optional_count(self.schema)

    @cached_property
    def union_count(self) -> int:
        return measuring.union_count(self.schema)

    def lift(self, value: Any) -> Any:
        """A wire value in its declared form. What cannot be read is left for the validator.

        Raises `Invalid` for a flaw that the validator could not see, such as a key given twice.
        """
        return value if self._shape is None else _tolerantly(self._shape.lift, value)

    def encode(self, value: Any) -> Any:
        """A declared value in its wire form."""
        return value if self._shape is None else _tolerantly(self._shape.encode, value)


def _tolerantly(change: Callable[[Any], Any], value: Any) -> Any:
    try:
        return change(value)
    except RecursionError, UnicodeEncodeError:
        return value


def lower(schema: JSON, rules: SchemaRules) -> Lowered:
    """Rewrite `schema` into what `rules` accept. What they accept already is left alone.

    The input is not changed. Raises `InputError` for a non-schema or one past the limits.

    >>> rules = SchemaRules("plain keys", property_names="[a-z_]+")
    >>> lowered = lower({"type": "object", "properties": {"$top": {"type": "integer"}}}, rules)
    >>> list(lowered.schema["properties"]), lowered.lift({"top": 3})
    (['top'], {'$top': 3})
    """
    return _lower(serialise(schema), rules)


@by_content
def _lower(text: bytes, rules: SchemaRules) -> Lowered:
    declared = parse(text)
    if is_ordinary(declared, rules):
        return Lowered(declared)
    normal = read(declared)
    lowered = Lowered(normal.schema) if _is_accepted(normal, rules) else _compile(normal, rules)
    notes = list(lowered.notes)
    if lowered.identity and lowered.schema == declared:
        lowered, notes = Lowered(declared), []
    else:
        respelt = _respellings(normal, rules)
        notes = respelt + notes
        if not respelt and all(note.code in ADVISORY for note in notes):
            message = "The schema is restated in the form that the provider accepts."
            notes.append(Note("restated", "rewritten", "", message))
    if rules.const_as_enum and b'"const"' in text:
        notes += _consts_as_enums(lowered, normal)
    # A typed mode enforces every keyword that it takes, but for this one.
    if rules.enforced and (not rules.typed or b'"prefixItems"' in text):
        noted = {note.path for note in notes if note.level == "relaxed"}
        for (path, keyword), enforced in coverage(normal, rules, notes).items():
            if not enforced and f"{path}/{keyword}" not in noted:
                message = f"The provider accepts {keyword} here but only toolwire enforces it."
                notes.append(Note("not-enforced", "relaxed", f"{path}/{keyword}", message))
    if rules.limits and (excess := measuring.excess(lowered.schema, rules.limits)):
        lowered.fits = False
        notes.append(Note("over-limit", "relaxed", "", f"The schema has {excess}."))
    lowered.notes = tuple(notes)
    return lowered


def _is_accepted(normal: Normal, rules: SchemaRules) -> bool:
    root = normal.schema
    return (
        not rules.typed
        and acceptance.root_is_accepted(root, rules)
        and all(acceptance.node_is_accepted(node, rules) for node in nodes.walk(root))
        and not acceptance.refused_targets(root, rules)
    )


def _compile(normal: Normal, rules: SchemaRules) -> Lowered:
    budget = BASE_NODES + GROWTH * dumps(normal.schema).count(b"{")
    for reach in _REACHES:
        compiler = Compiler(normal, rules, reach=reach, budget=budget)
        with suppress(TooLarge, RecursionError):
            shape = compiler.compile()
            break
    else:
        raise InputError(
            f"The schema expands to more than {budget:,} nodes for {rules.name}. "
            "Simplify its unions and patternProperties, or split the tool."
        )
    wire = parse(dumps(shape.wire))
    spell_out(wire, rules, upper_case=not rules.type_lists and ("", "type") in normal.respelt)
    if not normal.schema.keys().isdisjoint(nodes.DEFINITIONS):
        used = nodes.reached(normal.schema, normal.schema, "", nodes.NESTING)
        for keyword, path, _ in nodes.children(normal.schema):
            if keyword in nodes.DEFINITIONS and path not in used:
                message = "Definitions that nothing refers to are left out."
                compiler.note("definitions-unused", "rewritten", "", message, keyword)
    shapes = reachable(shape)
    return Lowered(
        wire,
        tuple(compiler.notes.values()),
        reencoded=compiler.flattened_tuple or any(found.reencodes for found in shapes),
        _shape=shape if any(found.alters() for found in shapes) else None,
    )


def _consts_as_enums(lowered: Lowered, normal: Normal) -> list[Note]:
    lowered.schema = parse(dumps(lowered.schema))
    for node in nodes.walk(lowered.schema):
        if "const" in node and "enum" not in node:
            node["enum"] = [node.pop("const")]
    message = "const is sent as an enum of one value, which the provider enforces."
    return [
        Note("const-as-enum", "rewritten", f"{normal.origins.get(path, path)}/const", message)
        for path, node in nodes.reached(normal.schema, normal.schema, "", nodes.APPLICATORS).items()
        if isinstance(node, dict) and "const" in node and "enum" not in node
    ]


def _respellings(normal: Normal, rules: SchemaRules) -> list[Note]:
    """One note for each keyword that was read as 2020-12, at the first place where it stands."""
    places: dict[str, list[str]] = {}
    for path, keyword in normal.respelt:
        places.setdefault(keyword, []).append(path)
    notes = []
    for keyword, paths in places.items():
        own_form = not rules.type_lists and (keyword in ("nullable", "type") or "_" in keyword)
        code = (
            "modernised" if own_form or (keyword in _TOLERATED and not rules.typed) else "respelt"
        )
        where = f", in {len(paths)} places" if len(paths) > 1 else ""
        message = f"{keyword} is read as JSON Schema 2020-12 spells it{where}."
        notes.append(Note(code, "rewritten", nodes.pointer(paths[0], keyword), message))
    return notes
