"""Fits requests to one profile, and gives the way back for their replies."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from toolwire.core.json import JSON
from toolwire.core.messages import Message, Opaque, Origin, Text, ToolCall, ToolResult
from toolwire.core.notes import Note
from toolwire.core.replies import Reply
from toolwire.core.requests import OutputFormat, Request
from toolwire.core.tools import Builtin, Declaration
from toolwire.dialects.codec import codec
from toolwire.dialects.field_tools import TOOL_FIELDS, field_tools
from toolwire.porting.binding import drop_stale, tools_digest
from toolwire.porting.builtin_choice import (
    builtin_names,
    is_selective,
    note_newly_excluded,
    to_withhold,
    with_builtins_chosen,
)
from toolwire.porting.caching import fit_markers, fit_tool_markers, moving_marker, tool_markers
from toolwire.porting.calls import key_of, without_repeats
from toolwire.porting.choice import FittedChoice, as_call, fit_choice
from toolwire.porting.extras import fit_extra
from toolwire.porting.history import (
    GO_ON,
    ends_unanswerably,
    fit_history,
    ordinary_history,
    with_instruction,
)
from toolwire.porting.item_tools import as_calls, item_kinds
from toolwire.porting.messages import MessageFitter
from toolwire.porting.names import CallIds
from toolwire.porting.ordinary import is_ordinary
from toolwire.porting.output import FittedOutput, ask_for_json, fit_output, lower_output
from toolwire.porting.settings import (
    check_reasoning_stops,
    fit_settings,
    is_reasoning,
    thinking_clash,
)
from toolwire.porting.tools import Toolset
from toolwire.profiles.profile import Profile

_NO_CHOICE = FittedChoice()
_ANY = FittedOutput()
_NONE = frozenset[str]()


class Fitted(Struct, frozen=True, gc=False):
    """A request that is ready to encode. Its tools are `plan.tools`, unless they are withheld."""

    request: Request
    #: This request's own, without those of the plan that was asked.
    notes: tuple[Note, ...]
    #: Words that were appended. They belong in the transcript, before the reply.
    injected: Message | None
    #: What the reply's reasoning will be bound to, on a model that binds it.
    prefix: str | None
    #: The plan that was asked, or another if the history adds tools or the choice withholds some.
    plan: Plan
    #: The reply's text will be a call in disguise, so it is not for showing.
    call_as_text: bool = False


class Plan:
    """Tools and an output format, compiled once for a profile. Safe to share between threads.

    `issuer` names the endpoint, which alone is sent the opaque state that it gave. `auto_cache`
    places prompt-cache markers in requests that have none. `withheld` holds the places of built-ins
    that a tool choice rules out. `own` says that the tools' schemas are JSON within the size limit
    which nobody else holds, so that ordinary ones need no copy. `like` is a plan for the same
    profile, whose work on the declarations that the two share is not done again.
    """

    def __init__(
        self,
        profile: Profile,
        tools: Sequence[Declaration | Builtin] = (),
        output: OutputFormat | None = None,
        *,
        issuer: str | None = None,
        auto_cache: bool = False,
        withheld: frozenset[int] = frozenset(),
        own: bool = False,
        like: Plan | None = None,
    ) -> None:
        self.profile, self._issuer, self._auto_cache = profile, issuer, auto_cache
        self._given = (tuple(tools), output)
        self._withheld = withheld
        self._narrower: Plan | None = None
        self._fitters: dict[bool, MessageFitter] = {}
        notes: list[Note] = []
        lowering = lower_output(output, profile, bool(tools)) if output else None
        lender = like._tools if like and like.profile is profile else None
        toolset = Toolset(profile, tools, lowering, notes, withheld, own, lender)
        self._tools: Toolset = toolset
        self.tools = toolset.wire
        self._markers: Sequence[JSON] = ()
        if auto_cache or toolset.has_markers:
            self.tools = fit_tool_markers(self.tools, profile, auto_cache, notes)
            self._markers = tool_markers(self.tools)
        self.output = fit_output(output, lowering, profile, bool(tools), notes) if output else _ANY
        self.notes = tuple(dict.fromkeys(notes)) if notes else ()
        #: What a request must hold beside these tools.
        self.fields = toolset.fields
        #: The built-ins whose calls the caller knows as items, and the target as functions.
        self.items = self._builtins = _NONE
        if toolset.has_builtins:
            self._builtins = _NONE.union(*builtin_names(tools).values())
            self.items = item_kinds(tools, profile)
            if 0 < len(toolset.functions) < len(self.tools):
                self.fields = (profile.mixed_tools or {}) | self.fields
        self._spellings = _spellings(profile, toolset.has_strict)
        if toolset.functions and not profile.reasoning_with_tools:
            check_reasoning_stops(profile)

    def fit(self, request: Request) -> Fitted:
        """`request`, with this plan's tools and output format, as the target will take it."""
        profile, native = self.profile, request.dialect == self.profile.dialect
        notes: list[Note] = []
        if self._builtins and not native and is_selective(request):
            request = with_builtins_chosen(request, self._builtins)
            if narrower := self._narrowed(request):
                return self._fit_by(narrower, request)
            note_newly_excluded(request, self._given[0], profile, notes)
        if self.items:
            request = as_calls(request, self.items)
        extra = fit_extra(request, profile, self.fields, notes)
        messages, resumed = request.messages, bool(request.server_state)
        if is_ordinary(messages, self._tools.calls):
            history = ordinary_history(messages, profile, resumed, notes)
        else:
            history = fit_history(messages, self._fitter(extra), profile, resumed, notes)
        foreign = request.extra and not native and not request.extra.keys().isdisjoint(TOOL_FIELDS)
        if (history.adds_tools or foreign) and (wider := self._widened(request, extra)):
            return self._fit_by(wider, request)
        if self._auto_cache and history.has_markers and profile.max_cache_markers:
            # The caller's markers come first. Ours only follows the conversation, if there is room.
            marker = moving_marker(history, self._unmarked._markers, profile)
            return self._unmarked.fit(replace(request, cache=request.cache or marker))
        if self.output.words:
            with_instruction(history, self.output.words)
        if self.output.format and request.dialect not in (None, profile.dialect):
            ask_for_json(history.messages, self.output.format, profile, notes)
        chosen = _NO_CHOICE
        if request.choice:
            reasoning = is_reasoning(request.settings, profile)
            chosen = fit_choice(
                request.choice,
                self._tools,
                self._builtins,
                profile,
                reasoning,
                history.adds_tools,
                notes,
            )
        injected = None
        if chosen.words or (history.messages and history.messages[-1].role == "assistant"):
            injected = self._inject(history.messages, chosen, notes)
        tools = () if chosen.withholds_tools else self.tools
        prefix = None
        if profile.prefix_bound:
            # Without an issuer the caller holds the history, and may show us only its end.
            counted = len(history.messages) if self._issuer else history.instructions
            history.messages, prefix = drop_stale(history.messages, self._digest, counted, notes)
        if (cache := request.cache) is not None or history.has_markers or self._auto_cache:
            cache = fit_markers(history, cache, self._markers, profile, self._auto_cache, notes)
        clash, settings = None, request.settings
        if profile.manual_thinking and (settings.effort or settings.thinking_budget):
            clash = thinking_clash(history.messages, chosen.choice)
        has_functions = bool(tools and self._tools.functions)
        ready = Request(
            messages=history.messages,
            model=profile.model or request.model,
            tools=tools,
            choice=chosen.choice,
            output=chosen.output or self.output.format,
            settings=fit_settings(settings, profile, has_functions, clash, notes),
            stream=request.stream,
            cache=cache,
            extra=extra,
            dialect=profile.dialect,
            server_state=request.server_state,
            spellings=self._spell(request, notes) if native else self._spellings,
        )
        return Fitted(ready, tuple(notes), injected, prefix, self, chosen.output is not None)

    def reads_tools(self, request: Request) -> bool:
        """Whether encoding a fitted `request` needs its tools, beyond `encoded_tools`."""
        choice = request.choice
        return bool(
            request.tools is not self.tools
            or not request.spellings <= self.profile.spellings
            or (choice and (choice.tool_name or choice.allowed))
        )

    @cached_property
    def encoded_tools(self) -> list[JSON]:
        """Shared, so change nothing in it."""
        return codec(self.profile.dialect).encode_tools(self.tools)

    def restore(self, reply: Reply, fitted: Fitted | None = None) -> Reply:
        """`reply` in the terms that were declared, marked with who issued it."""
        if fitted and fitted.call_as_text:
            reply = as_call(reply)
        calls = (fitted.plan if fitted else self)._tools.calls
        ids = CallIds(bool)
        parts, notes = [], list(reply.notes)
        for part in without_repeats(reply.message.parts, notes):
            if type(part) is ToolCall:
                part = calls.receive(part)
                if (id := ids.take(part.id)) != part.id:
                    part = replace(part, id=id, given_id=part.id or None)
            parts.append(part)
        origin = Origin(self.profile.dialect, self._issuer, fitted.prefix if fitted else None)
        message = replace(reply.message, parts=tuple(parts), origin=origin)
        return replace(reply, message=message, notes=tuple(notes))

    def restore_output(self, value: Any) -> Any:
        """The model's parsed answer under the schema that was declared."""
        return self.output.lift(value)

    @cached_property
    def _digest(self) -> int:
        return tools_digest(self.tools)

    @cached_property
    def _unmarked(self) -> Plan:
        return Plan(self.profile, *self._given, issuer=self._issuer, withheld=self._withheld)

    def _fit_by(self, other: Plan, request: Request) -> Fitted:
        fitted, known = other.fit(request), set(self.notes)
        new = [note for note in other.notes if note not in known]
        return replace(fitted, notes=(*new, *fitted.notes))

    def _narrowed(self, request: Request) -> Plan | None:
        """A plan without the built-ins that the choice rules out, if this one has any of them."""
        withheld = to_withhold(request, self._given[0], self.profile)
        if withheld <= self._withheld:
            return None
        if (plan := self._narrower) is None or plan._withheld != withheld:
            plan = self._narrower = self._with(self._given[0], withheld)
        return plan

    def _with(self, tools: Sequence[Declaration | Builtin], withheld: frozenset[int]) -> Plan:
        return Plan(
            self.profile,
            tools,
            self._given[1],
            issuer=self._issuer,
            auto_cache=self._auto_cache,
            withheld=withheld,
        )

    def _fitter(self, extra: JSON | None) -> MessageFitter:
        stored = not extra or extra.get("store") is not False
        if stored not in self._fitters:
            self._fitters[stored] = MessageFitter(
                self.profile, self._tools.calls, self._issuer, stored
            )
        return self._fitters[stored]

    def _widened(self, request: Request, extra: JSON | None) -> Plan | None:
        """A plan that also has the tools which another provider's parts and fields stand for."""
        tools, fitter = self._given[0], self._fitter(extra)
        added = {
            key_of(tool): replace(tool, deferred=False)
            for message in request.messages
            if not fitter.owns(message)
            for outer in message.parts
            for part in (outer.parts if isinstance(outer, ToolResult) else (outer,))
            if isinstance(part, Opaque)
            for tool in part.tools
            if key_of(tool) not in self._tools.calls
        }
        builtins = (
            field_tools(request, tools)
            if request.dialect not in (None, self.profile.dialect)
            else []
        )
        if not added and not builtins:
            return None
        wider = self._with((*tools, *builtins, *added.values()), self._withheld)
        text = "It was added in mid-conversation, and is now declared from the start."
        wider.notes += tuple(Note("tool-hoisted", "rewritten", "", text, key[1]) for key in added)
        return wider

    def _inject(
        self, messages: list[Message], chosen: FittedChoice, notes: list[Note]
    ) -> Message | None:
        words = chosen.words
        if words:
            said = messages if chosen.standing else messages[-1:]
            if any(message.role == "user" and message.text == words for message in said):
                words = ""
        if not words and ends_unanswerably(messages, self.profile):
            words = GO_ON
            text = f"{self.profile.label} cannot go on from its own turn, so it is asked to."
            notes.append(Note("closing-added", "rewritten", "/messages", text))
        if not words:
            return None
        messages.append(Message("user", (Text(words),)))
        return messages[-1]

    def _spell(self, request: Request, notes: list[Note]) -> frozenset[str]:
        given, refused = request.spellings, self.profile.refused_spellings
        for name in sorted(given & refused):
            text = f"{self.profile.label} knows {name} by another name."
            notes.append(Note("field-renamed", "rewritten", f"/{name}", text))
        # How the output is spelt follows from how it was lowered.
        return ((given - {"openapi-schema"}) | self._spellings) - refused


@lru_cache(128)
def _spellings(profile: Profile, strict: bool) -> frozenset[str]:
    spellings = profile.spellings
    if profile.strict_spelling and strict:
        spellings |= {profile.strict_spelling}
    if profile.openapi_schema == (profile.output_schema or profile.schema):
        spellings |= {"openapi-schema"}
    if profile.call_signature:
        spellings |= {"placeholder-signatures"}
    return spellings - profile.refused_spellings
