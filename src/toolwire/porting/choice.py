"""Fits a tool choice to a profile, emulating the modes that the target lacks."""

from collections.abc import Container, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from toolwire.core.errors import InputError
from toolwire.core.json import JSON, dumps, loads
from toolwire.core.messages import ToolCall
from toolwire.core.notes import Note
from toolwire.core.replies import Reply
from toolwire.core.requests import OutputFormat
from toolwire.core.tools import Builtin, Declaration, ToolChoice
from toolwire.dialects.replies import with_text_as
from toolwire.porting.names import digest
from toolwire.porting.tools import Toolset
from toolwire.profiles.profile import Profile

_PATH = "/tool_choice"


class FittedChoice(Struct, frozen=True):
    """How a choice is put to the target."""

    choice: ToolChoice | None = None
    #: To append as a user turn.
    words: str = ""
    #: The words hold for later requests too, so once is enough.
    standing: bool = False
    #: An output format that only a call fits.
    output: OutputFormat | None = None
    withholds_tools: bool = False


def fit_choice(
    choice: ToolChoice,
    tools: Toolset,
    builtins: Container[str],
    profile: Profile,
    reasoning: bool,
    added: bool,
    notes: list[Note],
) -> FittedChoice:
    """The choice may name `builtins`, and any tool if the history has `added` some of its own."""
    if not added and not (tools.functions or (tools.wire and profile.builtin_choice)):
        if choice.mode == "force" and not (
            tools.wire or tools.fields or choice.tool_name in builtins
        ):
            raise _undeclared(choice.tool_name, tools)
        text = "There is no function to choose from, so the choice is left out."
        notes.append(Note("choice-without-tools", "dropped", _PATH, text))
        return FittedChoice()
    choice = _under_wire_names(choice, tools, builtins, profile, added, notes)
    if not choice.parallel and not profile.serial_choice:
        choice = replace(choice, parallel=True)
        text = f"{profile.label} cannot be held to one call at a time."
        notes.append(Note("serial-calls-dropped", "dropped", _PATH, text))
    if choice.mode == "none":
        if profile.none_choice:
            return FittedChoice(replace(choice, allowed=None))
        text = f"{profile.label} ignores the choice `none`, so it is sent no tools."
        notes.append(Note("tools-withheld", "rewritten", _PATH, text))
        return FittedChoice(withholds_tools=True)
    way = "native" if choice.mode == "auto" else profile.forced_choice
    if way == "output" and (offered := [t for t in tools.functions if choice.permits(t.name)]):
        text = f"{profile.label} ignores a forced choice, so its output format demands a call."
        notes.append(Note("choice-as-output", "rewritten", _PATH, text))
        return FittedChoice(output=_call_format(offered))
    if way == "words" or (way == "without-reasoning" and reasoning):
        text = f"{profile.label} cannot be forced to call a tool here, so it is asked in words."
        notes.append(Note("choice-in-words", "relaxed", _PATH, text))
        return FittedChoice(ToolChoice("auto", parallel=choice.parallel), demand(choice))
    return _narrowed(choice, tools, profile, notes)


def demand(choice: ToolChoice) -> str:
    """`choice` in words.

    >>> demand(ToolChoice("force", "search"))
    'Answer by calling the tool `search`.'
    """
    if choice.mode == "force":
        return f"Answer by calling the tool `{choice.tool_name}`."
    names = ", ".join(f"`{name}`" for name in choice.allowed or ())
    if choice.mode == "auto":
        return f"If you call a tool, use only these: {names}."
    return (
        f"Answer by calling one of these tools: {names}." if names else "Answer by calling a tool."
    )


def as_call(reply: Reply) -> Reply:
    """Read a reply that was held to `FittedChoice.output` as the call that it stands for."""
    try:
        written = loads(reply.text)
        name, arguments = written["name"], dumps(written["arguments"]).decode()
    except ValueError, KeyError, TypeError:
        return reply
    if reply.stop != "end" or not isinstance(name, str):
        return reply
    call = ToolCall(f"call_{digest(f'{reply.id}{reply.text}')[:24]}", name, arguments)
    return replace(with_text_as(reply, call), stop="tool_calls")


def _under_wire_names(
    choice: ToolChoice,
    tools: Toolset,
    builtins: Container[str],
    profile: Profile,
    added: bool,
    notes: list[Note],
) -> ToolChoice:
    def wire_name(name: str) -> str | None:
        """None for a built-in that the target has no name for."""
        if found := tools.calls.wire_name(name):
            return found
        for tool in tools.wire:
            if isinstance(tool, Builtin) and name in (tool.kind, (tool.data or {}).get("name")):
                return (tool.data or {}).get("name")
        if name in builtins:
            return None
        if added:
            return name
        raise _undeclared(name, tools)

    given = [choice.tool_name] if choice.tool_name is not None else choice.allowed
    if given is None:
        return choice
    if not given:
        if choice.mode == "any":
            raise InputError("The tool choice demands a call and allows no tool. Allow one.")
        return ToolChoice("none")
    names = [found for name in given if (found := wire_name(name))]
    if len(names) < len(given) and not profile.builtin_choice:
        # Its choice is among functions, and demanding one would keep it from the built-in.
        if choice.mode != "auto":
            text = f"{profile.label} cannot be forced to use a built-in tool, so it may use none."
            notes.append(Note("choice-widened", "dropped", _PATH, text))
        return ToolChoice("auto" if names else "none", None, tuple(names), choice.parallel)
    if len(names) < len(given):
        text = f"{profile.label} cannot be pointed to a built-in tool, so any tool may be called."
        notes.append(Note("choice-widened", "dropped", _PATH, text))
        return ToolChoice("auto" if choice.mode == "auto" else "any", parallel=choice.parallel)
    if choice.mode == "force":
        return replace(choice, tool_name=names[0], allowed=None)
    return replace(choice, allowed=tuple(names))


def _narrowed(
    choice: ToolChoice, tools: Toolset, profile: Profile, notes: list[Note]
) -> FittedChoice:
    allowed = choice.allowed
    if allowed is None or choice.mode in profile.subset_choice:
        return FittedChoice(choice)
    if choice.mode == "any" and len(allowed) == 1:
        return FittedChoice(ToolChoice("force", allowed[0], parallel=choice.parallel))
    if len(set(allowed)) == len(tools.wire):
        return FittedChoice(replace(choice, allowed=None))
    # Sending fewer tools would spoil the prompt cache, and reasoning that is bound to them.
    text = f"{profile.label} cannot be held to some of its tools, so it is asked in words."
    notes.append(Note("subset-in-words", "relaxed", _PATH, text))
    return FittedChoice(
        replace(choice, allowed=None), demand(choice), standing=choice.mode == "auto"
    )


def _call_format(tools: Sequence[Declaration]) -> OutputFormat:
    calls = [
        {
            "type": "object",
            "properties": {"name": {"const": tool.name}, "arguments": {"$ref": f"#/$defs/t{n}"}},
            "required": ["name", "arguments"],
            "additionalProperties": False,
        }
        for n, tool in enumerate(tools)
    ]
    schemas = {f"t{n}": _rebased(tool.schema, f"#/$defs/t{n}") for n, tool in enumerate(tools)}
    schema: JSON = {"anyOf": calls, "$defs": schemas}
    return OutputFormat(schema, "tool_call", strict=True)


def _rebased(node: Any, root: str) -> Any:
    if isinstance(node, list):
        return [_rebased(item, root) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: root + value[1:] if key == "$ref" and isinstance(value, str) else _rebased(value, root)
        for key, value in node.items()
    }


def _undeclared(name: str | None, tools: Toolset) -> InputError:
    known = ", ".join(tool.name for tool in tools.functions) or "none"
    return InputError(f"The tool choice names {name!r}, which is not declared. Declared: {known}.")
