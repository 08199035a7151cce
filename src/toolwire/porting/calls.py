"""Carries calls between the tools as they were declared and as they are sent."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from toolwire.core.json import dumps, loads
from toolwire.core.messages import Part, ToolCall
from toolwire.core.notes import Note
from toolwire.core.tools import Declaration
from toolwire.porting.names import alias, matcher
from toolwire.profiles.profile import Profile
from toolwire.schema.lowering import Lowered
from toolwire.schema.nodes import fingerprint
from toolwire.schema.problems import UNREADABLE, Invalid

#: A tool's namespace, if any, and its name.
Key = tuple[str | None, str]


class FittedTool(Struct, gc=False):
    declared: Declaration
    wire: Declaration
    #: None where arguments travel as declared.
    lowered: Lowered | None
    notes: Sequence[Note]


def key_of(tool: Declaration) -> Key:
    return tool.namespace[0] if tool.namespace else None, tool.name


class CallMap:
    def __init__(self, profile: Profile, declared: dict[Key, FittedTool]) -> None:
        self._profile, self._declared = profile, declared
        self._legal = matcher(profile.name_pattern)
        self._legal_id = matcher(profile.id_pattern)

    @cached_property
    def _sent(self) -> dict[Key, FittedTool]:
        return {key_of(fit.wire): fit for fit in self._declared.values()}

    @cached_property
    def _by_name(self) -> dict[str, FittedTool]:
        return {name: fit for (_, name), fit in reversed(self._declared.items())}

    def is_verbatim(self, call: ToolCall) -> bool:
        """Whether this target takes `call` as it is."""
        fit = self._declared.get((None, call.name))
        if fit is None or fit.lowered or fit.wire.name != call.name or call.namespace:
            return False
        return bool(call.id and self._legal_id(call.id)) and call.args is not None

    def __contains__(self, key: Key) -> bool:
        return key in self._declared

    def wire_name(self, name: str) -> str | None:
        """What the tool declared as `name`, in any namespace, is sent as."""
        fit = self._declared.get((None, name)) or self._by_name.get(name)
        return fit.wire.name if fit else None

    def legal_name(self, name: str) -> str:
        """The name under which to replay a call, even to a tool that is not declared."""
        if fit := self._declared.get((None, name)):
            return fit.wire.name
        return name if self._legal(name) else alias(name, self._legal)

    def send(self, call: ToolCall, as_written: bool, notes: list[Note]) -> ToolCall:
        """A call from the history as the target should see it. Notes have no path."""
        profile = self._profile
        fit = self._declared.get((call.namespace, call.name))
        fit = fit or self._declared.get((None, call.name))
        name, arguments = fit.wire.name if fit else call.name, call.arguments
        free_text = call.free_text and profile.free_text_tools
        if as_written and call.written:
            name, arguments = call.written
        elif call.free_text and not free_text:
            arguments = as_input(arguments)
        elif fit and fit.lowered and (args := _value(call)) is not None:
            encoded = fit.lowered.encode(args)
            if encoded != args:
                arguments = dumps(encoded).decode()
                text = f"The arguments of {call.name!r} now follow the schema that is sent."
                notes.append(Note("arguments-reencoded", "rewritten", "", text))
        if not fit and not self._legal(name):
            name = alias(name, self._legal)
            text = f"The call to {call.name!r}, which is no legal name, is replayed as {name!r}."
            notes.append(Note("name-aliased", "rewritten", "", text))
        namespace = call.namespace if profile.namespaces else None
        same = name == call.name and arguments == call.arguments
        if not same or namespace != call.namespace or free_text != call.free_text:
            call = replace(
                call, name=name, arguments=arguments, namespace=namespace, free_text=free_text
            )
        return call if free_text else as_object(call, notes)

    def receive(self, call: ToolCall) -> ToolCall:
        """A model's call under the name and the schema that were declared."""
        plain = (None, call.name)
        fit = self._sent.get((call.namespace, call.name)) or self._sent.get(plain)
        fit = fit or self._declared.get(plain)
        if fit is None:
            return call
        namespace, name = key_of(fit.declared)
        arguments, free_text, extra = call.arguments, call.free_text, call.extra
        if fit.declared.free_text and not free_text:
            if isinstance(text := (call.args or {}).get("input"), str):
                arguments, free_text = text, True
        elif fit.lowered:
            if (args := call.args) is not None:
                try:
                    arguments = dumps(fit.lowered.lift(args)).decode()
                except Invalid as invalid:
                    extra = {**(extra or {}), UNREADABLE: invalid.problems[0].expected}
        elif name == call.name:
            return call
        return replace(
            call,
            name=name,
            arguments=arguments,
            namespace=namespace or call.namespace,
            free_text=free_text,
            written=(call.name, call.arguments),
            extra=extra,
        )


def _value(call: ToolCall) -> Any:
    """The arguments, of any type, since a declared root need not be an object."""
    try:
        return None if call.free_text else loads(call.arguments)
    except ValueError:
        return None


def without_repeats(parts: Sequence[Part], notes: list[Note]) -> Sequence[Part]:
    """`parts` less each call that has the id, the name and the arguments of an earlier one."""
    ids = [part.id for part in parts if type(part) is ToolCall]
    if len(set(ids)) == len(ids):
        return parts
    kept, seen = [], set()
    for part in parts:
        if type(part) is ToolCall and part.id and (args := part.args) is not None:
            # Arguments too deep to compare are kept, for the validator to refuse.
            with suppress(RecursionError):
                if (key := (part.id, part.name, fingerprint(args))) in seen:
                    text = f"Call {part.id!r} came twice with the same arguments, and is kept once."
                    notes.append(Note("duplicate-call", "rewritten", "", text))
                    continue
                seen.add(key)
        kept.append(part)
    return kept


def as_input(free_text: str) -> str:
    """The arguments that carry a free-text call where there are only functions."""
    return dumps({"input": free_text}).decode()


def as_object(call: ToolCall, notes: list[Note]) -> ToolCall:
    """`call`, with arguments that are no JSON object put inside one."""
    if call.args is not None:
        return call
    text = f"The arguments of {call.name!r} are no JSON object, so they are sent inside one."
    notes.append(Note("broken-arguments", "rewritten", "", text))
    return replace(call, arguments=dumps({"invalid_arguments": call.arguments}).decode())
