"""Fits requests to one profile, and gives the way back for their replies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from toolwire.core.errors import NotPortable
from toolwire.core.json import JSON, dumps, loads
from toolwire.core.messages import Message, Opaque, Origin, Reasoning, Text, ToolCall, ToolResult
from toolwire.core.notes import Note
from toolwire.core.replies import Reply
from toolwire.core.requests import OutputFormat, Request
from toolwire.core.tools import Builtin, Declaration
from toolwire.porting.binding import drop_stale, tools_digest
from toolwire.porting.caching import fit_markers, fit_tool_markers, tool_markers
from toolwire.porting.choice import Choosing, as_call, fit_choice
from toolwire.porting.extras import field_tools, fit_extra
from toolwire.porting.history import GO_ON, ends_unanswerably, fit_history, with_instruction
from toolwire.porting.messages import MessageFitter
from toolwire.porting.names import CallIds
from toolwire.porting.settings import fit_settings, is_reasoning
from toolwire.porting.strictness import Lowering, lower_for
from toolwire.porting.tools import Toolset, key_of
from toolwire.profiles.profile import Profile

_NO_CHOICE = Choosing()


class Fitted(Struct, frozen=True):
    """A request that is ready to encode. Its tools are `plan.tools`, unless they are withheld."""

    request: Request
    #: This request's own, without those of the plan that was asked.
    notes: tuple[Note, ...]
    #: Words that were appended. They belong in the transcript, before the reply.
    injected: Message | None
    #: What the reply's reasoning will be bound to, on a model that binds it.
    prefix: str | None
    #: The plan that was asked, or a wider one if the history adds tools.
    plan: Plan
    #: The reply's text will be a call in disguise, so it is not for showing.
    call_as_text: bool = False


class Plan:
    """Tools and an output format, compiled once for a profile. Safe to share between threads.

    `issuer` names the endpoint, which alone is sent the opaque state that it gave. `auto_cache`
    places prompt-cache markers in requests that have none.
    """

    def __init__(
        self,
        profile: Profile,
        tools: Sequence[Declaration | Builtin] = (),
        output: OutputFormat | None = None,
        *,
        issuer: str | None = None,
        auto_cache: bool = False,
    ) -> None:
        self.profile, self._issuer, self._auto_cache = profile, issuer, auto_cache
        self._given = (tuple(tools), output)
        notes: list[Note] = []
        self._lowering = self._lower_output(output, bool(tools))
        self._tools = Toolset(profile, tools, self._lowering, notes)
        self.tools = fit_tool_markers(self._tools.wire, profile, auto_cache, notes)
        self._output, self._output_words = self._fit_output(output, notes)
        self.notes = tuple(notes)
        self._markers = tool_markers(self.tools)
        self._digest = tools_digest(self.tools) if profile.prefix_bound else None
        self._fitters: dict[bool, MessageFitter] = {}
        functions = self._tools.functions
        mixed = functions and len(functions) < len(self.tools)
        self._fields: JSON = (mixed and profile.mixed_tools) or {}
        self._spellings = profile.spellings
        if profile.strict_spelling and any(tool.strict for tool in functions):
            self._spellings |= {profile.strict_spelling}
        if profile.openapi_schema == (profile.output_schema or profile.schema):
            self._spellings |= {"openapi-schema"}
        if profile.call_signature:
            self._spellings |= {"placeholder-signatures"}
        if functions and not profile.reasoning_with_tools:
            _check_reasoning_stops(profile)

    def fit(self, request: Request) -> Fitted:
        """`request`, with this plan's tools and output format, as the target will take it."""
        profile = self.profile
        notes: list[Note] = []
        extra = fit_extra(request, profile, self._fields, notes)
        fitter = self._fitter(stored=not extra or extra.get("store") is not False)
        history = fit_history(request.messages, fitter, profile, bool(request.server_state), notes)
        foreign = request.extra and request.dialect != profile.dialect
        if (history.adds_tools or foreign) and (wider := self._widened(request, fitter)):
            fitted = wider.fit(request)
            known = set(self.notes)
            new = [note for note in wider.notes if note not in known]
            return replace(fitted, notes=(*new, *fitted.notes))
        if self._output_words:
            with_instruction(history, self._output_words)
        choosing = _NO_CHOICE
        if request.choice:
            reasoning = is_reasoning(request.settings, profile)
            choosing = fit_choice(request.choice, self._tools, profile, reasoning, notes)
        injected = self._inject(history.messages, choosing, notes)
        tools = () if choosing.withholds_tools else self.tools
        prefix = None
        if self._digest is not None:
            # Without an issuer the caller holds the history, and may show us only its end.
            counted = len(history.messages) if self._issuer else history.instructions
            history.messages, prefix = drop_stale(history.messages, self._digest, counted, notes)
        cache = fit_markers(history, request.cache, self._markers, profile, self._auto_cache, notes)
        clash = _thinking_clash(history.messages, choosing) if profile.manual_thinking else None
        has_functions = bool(tools and self._tools.functions)
        ready = Request(
            messages=history.messages,
            model=profile.model or request.model,
            tools=tools,
            choice=choosing.choice,
            output=choosing.output or self._output,
            settings=fit_settings(request.settings, profile, has_functions, clash, notes),
            stream=request.stream,
            cache=cache,
            extra=extra,
            dialect=profile.dialect,
            server_state=request.server_state,
            spellings=self._spell(request, notes),
        )
        return Fitted(ready, tuple(notes), injected, prefix, self, choosing.output is not None)

    def restore(self, reply: Reply, fitted: Fitted | None = None) -> Reply:
        """`reply` in the terms that were declared, marked with who issued it."""
        if fitted and fitted.call_as_text:
            reply = as_call(reply)
        tools = (fitted.plan if fitted else self)._tools
        ids = CallIds(bool)
        parts = []
        for part in reply.message.parts:
            if isinstance(part, ToolCall):
                part = tools.receive(part)
                if (id := ids.take(part.id)) != part.id:
                    part = replace(part, id=id)
            parts.append(part)
        origin = Origin(self.profile.dialect, self._issuer, fitted.prefix if fitted else None)
        return replace(reply, message=replace(reply.message, parts=tuple(parts), origin=origin))

    def restore_output(self, value: Any) -> Any:
        """The model's parsed answer under the schema that was declared."""
        return self._lowering.lowered.lift(value) if self._output and self._lowering else value

    def with_declared_output(self, reply: Reply) -> Reply:
        """`reply` with its text, if that is the output, restated under the declared schema."""
        if not self._lowering or self._lowering.lowered.identity:
            return reply
        try:
            text = Text(dumps(self.restore_output(loads(reply.text))).decode())
        except ValueError:
            return reply
        rest = [part for part in reply.message.parts if not isinstance(part, Text)]
        return replace(reply, message=replace(reply.message, parts=(*rest, text)))

    def _lower_output(self, output: OutputFormat | None, has_tools: bool) -> Lowering | None:
        profile = self.profile
        if output is None or output.schema is None or not _has_output(profile, has_tools):
            return None
        strict = profile.strict_output or output.strict
        openapi = profile.openapi_schema if profile.openapi_schema == profile.schema else None
        rules = profile.output_schema or openapi
        return lower_for(profile, output.schema, strict, "The output schema", rules)

    def _fit_output(
        self, output: OutputFormat | None, notes: list[Note]
    ) -> tuple[OutputFormat | None, str]:
        """The native format, or else the words that ask for it."""
        profile, lowering = self.profile, self._lowering
        if output is None:
            return None, ""
        if lowering and (lowering.strict or not profile.strict_output):
            lowered = lowering.lowered
            notes += [replace(note, path=f"/output{note.path}") for note in lowered.notes]
            if lowering.refusal and profile.strict_schema:
                code, why = lowering.refusal
                notes.append(Note(code, "relaxed", "/output", f"{why}, so it is not strict."))
            return replace(output, schema=lowered.schema, strict=lowering.strict), ""
        if output.schema is None and profile.json_mode and _has_output(profile, bool(self.tools)):
            return output, ""
        text = (
            f"{profile.label} cannot be held to this format here, so the instructions ask for it."
        )
        notes.append(Note("output-in-words", "relaxed", "/output", text))
        words = ["Give your final answer as JSON alone, with no other text and no code fence."]
        if output.schema is not None:
            words.append(f"It must fit this JSON Schema: {dumps(output.schema).decode()}")
        return None, "\n".join(filter(None, [*words, output.description]))

    def _fitter(self, stored: bool) -> MessageFitter:
        if stored not in self._fitters:
            self._fitters[stored] = MessageFitter(self.profile, self._tools, self._issuer, stored)
        return self._fitters[stored]

    def _widened(self, request: Request, fitter: MessageFitter) -> Plan | None:
        """A plan that also has the tools which another provider's parts and fields stand for."""
        tools, output = self._given
        added = {
            key_of(tool): replace(tool, deferred=False)
            for message in request.messages
            if not fitter.owns(message)
            for outer in message.parts
            for part in (outer.parts if isinstance(outer, ToolResult) else (outer,))
            if isinstance(part, Opaque)
            for tool in part.tools
            if key_of(tool) not in self._tools
        }
        builtins = [tool for tool in field_tools(request, self.profile) if tool not in tools]
        if not added and not builtins:
            return None
        wider = Plan(
            self.profile,
            (*tools, *builtins, *added.values()),
            output,
            issuer=self._issuer,
            auto_cache=self._auto_cache,
        )
        text = "It was added in mid-conversation, and is now declared from the start."
        wider.notes += tuple(Note("tool-hoisted", "rewritten", "", text, key[1]) for key in added)
        return wider

    def _inject(
        self, messages: list[Message], choosing: Choosing, notes: list[Note]
    ) -> Message | None:
        words = choosing.words
        if words:
            said = messages if choosing.standing else messages[-1:]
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
        refused = self.profile.refused_spellings
        given = request.spellings if request.dialect == self.profile.dialect else frozenset()
        for name in sorted(given & refused):
            text = f"{self.profile.label} knows {name} by another name."
            notes.append(Note("field-renamed", "rewritten", f"/{name}", text))
        # How the output is spelt follows from how it was lowered.
        return ((given - {"openapi-schema"}) | self._spellings) - refused


def _has_output(profile: Profile, has_tools: bool) -> bool:
    way = profile.structured_output
    return way == "always" or (way == "without-tools" and not has_tools)


def _check_reasoning_stops(profile: Profile) -> None:
    always = profile.efforts and "none" not in profile.efforts and profile.reasons_by_default
    if always and profile.is_certain("efforts") and profile.is_certain("reasoning_with_tools"):
        raise NotPortable(
            f"{profile.label} always reasons, and over {profile.dialect} it takes no tools while "
            "it does. Reach it over its provider's other dialect, or choose another model.",
            feature="tools-with-reasoning",
        )


def _thinking_clash(messages: Sequence[Message], choosing: Choosing) -> str | None:
    if choosing.choice and choosing.choice.mode in ("any", "force"):
        return "a forced tool choice"
    opening = None
    for message in reversed(messages):
        if message.role == "assistant":
            opening = message
        elif message.role == "user" and opening:
            break
        elif message.role == "user" and messages[-2:-1] and messages[-2].role != "tool":
            return None
    if opening is None or any(isinstance(part, Reasoning) for part in opening.parts):
        return None
    return "a turn that began without thinking"
