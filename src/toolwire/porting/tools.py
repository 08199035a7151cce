"""Fits a request's tools to a profile."""

from collections.abc import Container, Sequence

from msgspec.structs import replace

from toolwire.core.errors import InputError, NotPortable
from toolwire.core.json import JSON, dumps
from toolwire.core.notes import Note
from toolwire.core.tools import Builtin, Declaration
from toolwire.porting.builtins import as_function, fit_builtins
from toolwire.porting.calls import CallMap, FittedTool, Key, key_of
from toolwire.porting.extras import dropped_fields
from toolwire.porting.names import alias, matcher
from toolwire.porting.places import as_given
from toolwire.porting.strictness import Lowering, lower_for, spend_budgets
from toolwire.profiles.profile import Profile
from toolwire.profiles.schema_rules import schema_rules
from toolwire.schema.lowering import Lowered
from toolwire.schema.ordinary import is_ordinary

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
        like: Toolset | None,
    ) -> None:
        self._profile, self._notes = profile, notes
        #: What the request must hold beside `wire`.
        self.fields: JSON = {}
        self.has_builtins = Builtin in map(type, tools)
        if self.has_builtins:
            tools = [as_function(t, profile, notes) if type(t) is Builtin else t for t in tools]
        declared = self._unique(tools)
        if profile.max_tools is not None and len(declared) > profile.max_tools:
            self._too_many(len(declared))
        builtins: dict[int, Builtin] = {}
        self._searchable = self.has_strict = self.has_markers = False
        if self.has_builtins:
            builtins = fit_builtins(tools, profile, self.fields, notes, withheld)
            self._searchable = "tool_search" in [tool.kind for tool in builtins.values()]
        aliases = self._aliases(declared, builtins)
        lent = like._lend(declared, aliases, self._searchable) if like else {}
        lowerings = self._lowerings(declared, lent, own)
        self._budgeted = spend_budgets(profile, lowerings.values(), output)
        self._fits: dict[Key, FittedTool] = {}
        self.functions: list[Declaration] = []
        for key, tool in declared.items():
            fit = lent.get(key) or self._fit(tool, aliases.get(key, key[1]), lowerings.get(key))
            self._fits[key] = fit
            self.functions.append(fit.wire)
            notes += fit.notes
            if fit.wire.strict:
                self.has_strict = True
            if fit.wire.cache:
                self.has_markers = True
        self.calls = CallMap(profile, self._fits)
        wire: list[Declaration | Builtin] = [*self.functions]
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
                text = "It was declared twice, and is sent once."
                self._notes.append(_rewritten(tool, "duplicate-tool", text))
            else:
                raise InputError(f"Two different tools are named {tool.name!r}. Rename one.")
        return declared

    def _too_many(self, count: int) -> None:
        profile = self._profile
        text = f"{profile.label} takes at most {profile.max_tools} tools, and there are {count}"
        if profile.is_certain("max_tools"):
            raise NotPortable(f"{text}. Offer fewer at a time.", feature="too-many-tools")
        text = f"{text}. All are sent, as that limit is unverified."
        self._notes.append(Note("unverified-limit", "relaxed", "/tools", text))

    def _aliases(
        self, declared: dict[Key, Declaration], builtins: dict[int, Builtin]
    ) -> dict[Key, str]:
        """Legal names stay. The rest are handled in sorted order, so the given one is moot."""
        grouped, legal = self._profile.namespaces, matcher(self._profile.name_pattern)
        reserved, unfit = set(), []
        for tool in builtins.values():
            if tool.data and "name" in tool.data:
                reserved.add(str(tool.data["name"]))
        for group, name in declared:
            if (group is not None and not grouped) or not legal(name) or name in reserved:
                unfit.append((group, name))
        if not unfit:
            return {}
        names: dict[Key, str] = {}
        taken = reserved.union(key[1] for key in declared.keys() - unfit)
        for key in sorted(unfit, key=repr):
            name = key[1] if grouped or key[0] is None else f"{key[0]}__{key[1]}"
            if name in taken or not legal(name):
                name = alias(name, legal, taken)
            names[key] = name
            taken.add(name)
        return names

    def _lend(
        self, declared: dict[Key, Declaration], aliases: dict[Key, str], searchable: bool
    ) -> dict[Key, FittedTool]:
        """Our fits for those very declarations, where their new neighbours change nothing."""
        if self._budgeted or searchable != self._searchable:
            return {}
        return {
            key: fit
            for key, fit in self._fits.items()
            if declared.get(key) is fit.declared and aliases.get(key, key[1]) == fit.wire.name
        }

    def _lowerings(
        self, declared: dict[Key, Declaration], lent: Container[Key], own: bool
    ) -> dict[Key, Lowering]:
        """For each schema to send, but those that are `lent`, or our `own` and need nothing."""
        profile, lowerings = self._profile, {}
        usual = schema_rules(profile.schema)
        for key, tool in declared.items():
            if key in lent:
                continue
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
            lowerings[key].deferred = tool.deferred
        return lowerings

    def _fit(self, tool: Declaration, name: str, lowering: Lowering | None) -> FittedTool:
        profile = self._profile
        wire = tool
        lowered = None
        notes: list[Note] = []
        if lowering:
            unsaid = tool.strict is None and not profile.strict_by_default
            strict = None if unsaid else lowering.strict
            wire = replace(tool, schema=lowering.lowered.schema, strict=strict)
            lowered = None if lowering.lowered.identity else lowering.lowered
            for note in lowering.lowered.notes:
                notes.append(replace(note, tool=tool.name))
            if notes and notes[0].code in ("respelt", "modernised"):  # Those come first.
                notes = [replace(note, path=as_given(tool.schema, note.path)) for note in notes]
            if lowering.refusal:
                code, why = lowering.refusal
                text = f"{why}, so this tool is not strict. Its arguments need checking."
                notes.append(Note(code, "relaxed", "", text, tool.name))
            elif unsaid and is_strict_unasked(tool) and tool.dialect != profile.dialect:
                text = f"{tool.dialect} makes it strict unasked, and {profile.label} does not."
                notes.append(
                    Note("strict-unavailable", "relaxed", "", f"{text} Set `strict`.", tool.name)
                )
        if name != tool.name:
            wire = replace(wire, name=name)
            text = f"It is sent to {profile.label} as {name!r}."
            notes.append(_rewritten(tool, "name-aliased", text))
        if tool.examples or tool.free_text or tool.namespace or tool.deferred:
            wire = self._without_missing_features(tool, wire, lowered, notes)
        if tool.extra and tool.dialect != profile.dialect:
            notes += dropped_fields(tool.extra, "", tool.name)
            wire = replace(wire, extra=None)
        if profile.openapi_schema == profile.schema:
            wire = replace(wire, extra={**(wire.extra or {}), "_openapi": True})
        return FittedTool(tool, wire, lowered, notes)

    def _without_missing_features(
        self, tool: Declaration, wire: Declaration, lowered: Lowered | None, notes: list[Note]
    ) -> Declaration:
        """What the target has no field for goes in the description."""
        profile = self._profile
        words = [tool.description]
        if tool.namespace and not profile.namespaces:
            words.insert(0, tool.namespace[1])
            wire = replace(wire, namespace=None)
            text = f"{profile.label} has no namespaces, so {tool.namespace[0]!r} joins the name."
            notes.append(_rewritten(tool, "namespace-flattened", text))
        if tool.free_text and not profile.free_text_tools:
            wire = replace(wire, free_text=None)
            text = "Its text travels as the argument `input`."
            notes.append(_rewritten(tool, "free-text-wrapped", text))
            if grammar := tool.free_text.get("definition"):
                words.append(f"`input` must fit this {tool.free_text.get('syntax')}:\n{grammar}")
                text = "Its grammar is stated in the description, and nothing enforces it."
                notes.append(Note("grammar-described", "dropped", "", text, tool.name))
        examples: list[JSON] = [lowered.encode(e) if lowered else e for e in tool.examples]
        if examples and not profile.tool_examples:
            words.append("\n".join(["Example arguments:", *(dumps(e).decode() for e in examples)]))
            examples = []
            text = "Its examples are in the description."
            notes.append(_rewritten(tool, "examples-described", text))
        findable = profile.deferred_tools == "with-search" and self._searchable
        if tool.deferred and not (findable or profile.deferred_tools == "always"):
            wire = replace(wire, deferred=False)
            text = "It is declared from the start, not deferred."
            notes.append(_rewritten(tool, "tool-undeferred", text))
        return replace(wire, description="\n\n".join(filter(None, words)), examples=tuple(examples))


def is_strict_unasked(tool: Declaration) -> bool:
    """Whether it came from Responses without `strict`, and with a schema written for that mode."""
    omitted = tool.extra is not None and "_strict_omitted" in tool.extra
    return omitted and tool.schema.get("additionalProperties") is False


def _rewritten(tool: Declaration, code: str, text: str) -> Note:
    return Note(code, "rewritten", "", text, tool.name)
