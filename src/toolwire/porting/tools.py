"""Fits a request's tools to a profile."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from toolwire.core.errors import InputError, NotPortable
from toolwire.core.json import JSON, dumps
from toolwire.core.notes import Note
from toolwire.core.tools import Builtin, Declaration
from toolwire.porting.builtins import as_function, fit_builtins
from toolwire.porting.calls import CallMap, FittedTool, Key, key_of
from toolwire.porting.extras import dropped_fields
from toolwire.porting.names import alias, matcher
from toolwire.porting.strictness import Lowering, lower_for, spend_budgets
from toolwire.profiles.profile import Profile
from toolwire.profiles.schema_rules import schema_rules
from toolwire.schema.acceptance import is_ordinary
from toolwire.schema.lowering import Lowered

_TEXT_SCHEMA = {
    "type": "object",
    "properties": {"input": {"type": "string"}},
    "required": ["input"],
    "additionalProperties": False,
}


class Toolset:
    """`wire` is what to send. `output` is a schema that shares the tools' strict budgets."""

    def __init__(
        self,
        profile: Profile,
        tools: Sequence[Declaration | Builtin],
        output: Lowering | None,
        notes: list[Note],
        withheld: frozenset[int],
        own: bool,
    ) -> None:
        self._profile, self._notes = profile, notes
        self._legal = matcher(profile.name_pattern)
        tools = [as_function(t, profile, notes) if type(t) is Builtin else t for t in tools]
        #: What the request must hold beside `wire`.
        self.fields: JSON = {}
        declared = self._unique(tools)
        self._check_count(len(declared))
        builtins = fit_builtins(tools, profile, self.fields, notes, withheld)
        self._searchable = any(tool.kind == "tool_search" for tool in builtins.values())
        aliases = self._aliases(declared, builtins)
        lowerings = self._lowerings(declared, own)
        spend_budgets(profile, list(lowerings.values()), output)
        fits = {
            key: self._fit(tool, aliases.get(key, key[1]), lowerings.get(key))
            for key, tool in declared.items()
        }
        self.calls = CallMap(profile, fits)
        self.functions = [fit.wire for fit in fits.values()]
        wire: list[Declaration | Builtin] = list(self.functions)
        for index, builtin in builtins.items():
            wire.insert(index, builtin)
        self.wire = tuple(wire)

    def _unique(self, tools: Sequence[Declaration | Builtin]) -> dict[Key, Declaration]:
        declared: dict[Key, Declaration] = {}
        for tool in tools:
            if type(tool) is not Declaration:
                continue
            if (key := key_of(tool)) not in declared:
                declared[key] = tool
            elif declared[key] == tool:
                self._note(tool, "duplicate-tool", "It was declared twice, and is sent once.")
            else:
                raise InputError(f"Two different tools are named {tool.name!r}. Rename one.")
        return declared

    def _check_count(self, count: int) -> None:
        profile = self._profile
        if profile.max_tools is None or count <= profile.max_tools:
            return
        text = f"{profile.label} takes at most {profile.max_tools} tools, and there are {count}"
        if profile.is_certain("max_tools"):
            raise NotPortable(f"{text}. Offer fewer at a time.", feature="too-many-tools")
        text = f"{text}. All are sent, as that limit is unverified."
        self._notes.append(Note("unverified-limit", "relaxed", "/tools", text))

    def _aliases(
        self, declared: dict[Key, Declaration], builtins: dict[int, Builtin]
    ) -> dict[Key, str]:
        """Legal names stay. The rest are handled in sorted order, so the given one is moot."""
        reserved = {str(t.data["name"]) for t in builtins.values() if t.data and "name" in t.data}
        grouped = self._profile.namespaces
        unfit = [
            (group, name)
            for group, name in declared
            if (group is not None and not grouped) or not self._legal(name) or name in reserved
        ]
        names: dict[Key, str] = {}
        taken = reserved.union(key[1] for key in declared.keys() - unfit) if unfit else reserved
        for key in sorted(unfit, key=repr):
            name = key[1] if grouped or key[0] is None else f"{key[0]}__{key[1]}"
            if name in taken or not self._legal(name):
                name = alias(name, self._legal, taken)
            names[key] = name
            taken.add(name)
        return names

    def _lowerings(self, declared: dict[Key, Declaration], own: bool) -> dict[Key, Lowering]:
        """For each tool that has a schema to send, unless that is our `own` and needs nothing."""
        profile, lowerings = self._profile, {}
        usual = schema_rules(profile.schema)
        for key, tool in declared.items():
            schema = tool.schema
            # A tool goes in the dialect's OpenAPI field if it came there.
            openapi = profile.openapi_schema if tool.extra and "_openapi" in tool.extra else None
            if tool.free_text:
                if profile.free_text_tools:
                    continue
                schema = _TEXT_SCHEMA
            elif own and tool.strict is False and not openapi and is_ordinary(schema, usual):
                continue
            rules = profile.schema if profile.openapi_schema == profile.schema else openapi
            owner = f"Tool {tool.name!r}"
            lowerings[key] = lower_for(
                profile, schema, tool.strict, owner, rules, profile.strict_reencodes
            )
        return lowerings

    def _fit(self, tool: Declaration, name: str, lowering: Lowering | None) -> FittedTool:
        profile = self._profile
        wire = tool
        lowered = None
        if lowering:
            unsaid = tool.strict is None and not profile.strict_by_default
            strict = None if unsaid else lowering.strict
            wire = replace(tool, schema=lowering.lowered.schema, strict=strict)
            lowered = None if lowering.lowered.identity else lowering.lowered
            for note in lowering.lowered.notes:
                self._notes.append(replace(note, tool=tool.name))
            if lowering.refusal:
                code, why = lowering.refusal
                text = f"{why}, so this tool is not strict. Its arguments need checking."
                self._notes.append(Note(code, "relaxed", "", text, tool.name))
        if name != tool.name:
            wire = replace(wire, name=name)
            self._note(tool, "name-aliased", f"It is sent to {profile.label} as {name!r}.")
        if tool.examples or tool.free_text or tool.namespace or tool.deferred:
            wire = self._without_missing_features(tool, wire, lowered)
        if tool.extra and tool.dialect != profile.dialect:
            self._notes += dropped_fields(tool.extra, "", tool.name)
            wire = replace(wire, extra=None)
        if profile.openapi_schema == profile.schema:
            wire = replace(wire, extra={**(wire.extra or {}), "_openapi": True})
        return FittedTool(tool, wire, lowered)

    def _without_missing_features(
        self, tool: Declaration, wire: Declaration, lowered: Lowered | None
    ) -> Declaration:
        """What the target has no field for goes in the description."""
        profile = self._profile
        words = [tool.description]
        if tool.namespace and not profile.namespaces:
            words.insert(0, tool.namespace[1])
            wire = replace(wire, namespace=None)
            text = f"{profile.label} has no namespaces, so {tool.namespace[0]!r} joins the name."
            self._note(tool, "namespace-flattened", text)
        if tool.free_text and not profile.free_text_tools:
            wire = replace(wire, free_text=None)
            self._note(tool, "free-text-wrapped", "Its text travels as the argument `input`.")
            if grammar := tool.free_text.get("definition"):
                words.append(f"`input` must fit this {tool.free_text.get('syntax')}:\n{grammar}")
                text = "Its grammar is stated in the description, and nothing enforces it."
                self._notes.append(Note("grammar-described", "dropped", "", text, tool.name))
        examples: list[JSON] = [lowered.encode(e) if lowered else e for e in tool.examples]
        if examples and not profile.tool_examples:
            words.append("\n".join(["Example arguments:", *(dumps(e).decode() for e in examples)]))
            examples = []
            self._note(tool, "examples-described", "Its examples are in the description.")
        findable = profile.deferred_tools == "with-search" and self._searchable
        if tool.deferred and not (findable or profile.deferred_tools == "always"):
            wire = replace(wire, deferred=False)
            self._note(tool, "tool-undeferred", "It is declared from the start, not deferred.")
        return replace(wire, description="\n\n".join(filter(None, words)), examples=tuple(examples))

    def _note(self, tool: Declaration, code: str, text: str) -> None:
        self._notes.append(Note(code, "rewritten", "", text, tool.name))
