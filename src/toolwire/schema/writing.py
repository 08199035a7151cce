"""Writing declared keywords into a wire schema, or into its description, with notes."""

import re
from collections import Counter
from functools import cached_property, lru_cache
from typing import Any
from zlib import crc32

from toolwire.core.json import JSON, dumps
from toolwire.core.notes import Level, Note
from toolwire.schema import acceptance, merging, nodes
from toolwire.schema.merging import Parts
from toolwire.schema.nodes import Node
from toolwire.schema.normalising import Normal
from toolwire.schema.rules import SchemaRules
from toolwire.schema.wording import brief, say, sketch

#: Keywords that the compiler turns into structure.
_STRUCTURE = {"type", "enum", "const", "$ref", "allOf", "properties", "required", "items"}
_STRUCTURE |= {"prefixItems", "additionalProperties"}
#: Keywords whose meaning depends on their neighbours or on the names of keys.
_CONTEXTUAL = (nodes.APPLICATORS - _STRUCTURE) | {"dependentRequired", "minContains", "maxContains"}
_FOLDED = {"patternProperties", "unevaluatedProperties", "unevaluatedItems"}
_NOT_ANNOTATIONS = nodes.CONSTRAINTS | {*nodes.DEFINITIONS, "$schema", "$id"}
_SAMPLES = ("default", "example", "examples")
_WORTH_SAYING = {*_SAMPLES, "deprecated", "readOnly", "contentEncoding", "contentMediaType"}


class Writer:
    """Knows one declared schema and one set of rules, and keeps the notes."""

    def __init__(self, normal: Normal, rules: SchemaRules) -> None:
        self.root = normal.schema
        self.origins = normal.origins
        self.rules = rules
        self.notes: dict[tuple[str, str], Note] = {}

    def note(self, code: str, level: Level, path: str, message: str, keyword: str = "") -> None:
        """Record a change to the node at `path`, or to one of its keywords."""
        place = self.origins.get(path, path)
        place = nodes.pointer(place, keyword) if keyword else place
        self.notes.setdefault((code, place), Note(code, level, place, message))

    def passes_unchanged(self, node: Node) -> bool:
        """Whether `node` and all inside it can go on the wire as declared, wherever it stands."""
        return not self.rules.typed and all(
            "$ref" not in found and acceptance.node_is_accepted(found, self.rules)
            for found in nodes.walk(node)
        )

    @cached_property
    def aliases(self) -> dict[str, str]:
        """A wire name for each refused property name. It does not depend on the order of keys."""
        every = list(nodes.walk(self.root)) if self.rules.property_names else []
        names = {
            n for node in every for n in (*node.get("properties", ()), *merging.mentioned(node))
        }
        plain = {
            name: re.sub(r"^(?=\d|$)", "p", re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_"))
            for name in names
            if not acceptance.name_is_accepted(name, self.rules)
        }
        if not plain:
            return {}
        uses = Counter([*names, *plain.values()])
        # Where any key may appear, a plain alias could be some other key.
        is_open = any(n.get("additionalProperties") or "patternProperties" in n for n in every)
        return {
            name: alias
            if uses[alias] == 1 and len(alias) <= 64 and not is_open
            else f"{alias[:55]}_{crc32(dumps(name)):08x}"
            for name, alias in plain.items()
        }

    def constrain(
        self, wire: JSON, parts: Parts, types: list[str], *, native: bool, at_root: bool = False
    ) -> None:
        """Carry the constraints on values of `types` into `wire`, and state those that cannot go.

        Unless the value is `native` on the wire, not one of them applies to it there.
        """
        carried = _carried(*types)
        rules = [(at, word, part[word]) for at, part in parts for word in part if word in carried]
        if not rules:
            return
        contextual = [rule for rule in rules if rule[1] in _CONTEXTUAL]
        in_context = len({path for path, _, _ in contextual}) == 1 and not self.aliases
        in_context = in_context and all(self.passes_unchanged({k: v}) for _, k, v in contextual)
        stated = []
        for path, keyword, value in rules:
            fits = native and acceptance.keyword_is_accepted(keyword, value, self.rules)
            if keyword in _CONTEXTUAL:
                refused = _FOLDED | (self.rules.refused_at_root if at_root else set())
                fits = fits and in_context and keyword not in refused
            if fits and keyword in wire and keyword.lower().startswith(("m", "exclusive")):
                fits = keyword != "multipleOf"
                tighter = max if "min" in keyword.lower() else min
                wire[keyword] = tighter(wire[keyword], value) if fits else wire[keyword]
            elif fits:
                fits = wire.setdefault(keyword, value) == value
            if not fits and (keyword, value) != ("uniqueItems", False):
                stated.append(self.statement(path, keyword, value))
        if stated:
            say(wire, f"({', '.join(dict.fromkeys(stated))})")

    def statement(self, path: str, keyword: str, value: Any) -> str:
        """One constraint as a description gives it. Notes that it is now ours to enforce."""
        message = (
            f"{keyword} cannot be sent here, so the description states it and toolwire enforces it."
        )
        self.note("constraint-described", "relaxed", path, message, keyword)
        shown = (
            sketch(self.root, {keyword: value})[keyword] if keyword in nodes.APPLICATORS else value
        )
        return f"{keyword}: {brief(shown, 2000)}"

    def annotate(self, wire: JSON, parts: Parts, *, native: bool) -> None:
        """Carry descriptions, defaults and the like into `wire`. The outermost part wins."""
        seen = set()
        for path, part in parts:
            for keyword, value in part.items():
                if keyword in _NOT_ANNOTATIONS or keyword in seen:
                    continue
                seen.add(keyword)
                accepted = acceptance.keyword_is_accepted(keyword, value, self.rules)
                if keyword == "description":
                    wire[keyword] = " ".join(filter(None, (value, wire.get(keyword))))
                elif keyword == "propertyOrdering" and accepted and isinstance(value, list):
                    keys = [self.aliases.get(str(name), str(name)) for name in value]
                    wire[keyword] = [key for key in keys if key in wire.get("properties", ())]
                elif accepted and (native or keyword not in _SAMPLES):
                    wire[keyword] = value
                elif keyword in _WORTH_SAYING:
                    if value is not None:
                        say(wire, f"({keyword}: {brief(value, 500)})")
                    message = f"{keyword} cannot be sent here, so the description states it."
                    self.note("annotation-described", "rewritten", path, message, keyword)
                else:
                    message = f"{brief(keyword)} is not accepted. It constrains nothing."
                    self.note("annotation-dropped", "dropped", path, message, keyword)


@lru_cache(64)
def _carried(*types: str) -> frozenset[str]:
    """The constraints that apply to values of `types`, and are not turned into structure."""
    idle = nodes.TYPE_SPECIFIC.difference(*(nodes.BY_TYPE[kind] for kind in types))
    return nodes.CONSTRAINTS - _STRUCTURE - idle


def spell_out(wire: JSON, rules: SchemaRules, *, upper_case: bool) -> None:
    """Give a finished wire schema the provider's spelling of null, types and references."""
    for node in reversed(list(nodes.walk(wire))):
        if acceptance.has_refused_siblings(node, rules):
            node["anyOf"] = [{"$ref": node.pop("$ref")}]
        elif "anyOf" in node and rules.typed:
            nested = (b["anyOf"] if b.keys() == {"anyOf"} else [b] for b in node["anyOf"])
            node["anyOf"] = [branch for branches in nested for branch in branches]
        if not rules.type_lists:
            _as_openapi(node)
    for node in nodes.walk(wire) if upper_case else ():
        if "type" in node:
            node["type"] = node["type"].upper()


def _as_openapi(node: JSON) -> None:
    if isinstance(node.get("type"), list):
        node["type"], *null = sorted(node["type"], key=lambda kind: kind == "null")
        node |= {"nullable": True} if null else {}
    if None in node.get("enum", ()):
        node["enum"] = [value for value in node["enum"] if value is not None]
    others = [branch for branch in node.get("anyOf", ()) if branch.get("type") != "null"]
    if others and len(others) < len(node["anyOf"]):
        node |= {"anyOf": others, "nullable": True}
        if len(others) == 1:
            del node["anyOf"]
            if "description" in node and "description" in others[0]:
                say(node, others[0]["description"])
            node |= others[0] | node
