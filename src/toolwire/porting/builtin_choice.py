"""What a tool choice means for built-in tools, which only some providers hold to it."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from toolwire.core.notes import Note
from toolwire.core.requests import Request
from toolwire.core.tools import Builtin, Declaration, ToolChoice
from toolwire.dialects.openai_shared import decode_builtin
from toolwire.porting.builtins import is_native
from toolwire.profiles.models import target_profile
from toolwire.profiles.profile import Profile

_Tools = Sequence[Declaration | Builtin]


def builtin_names(tools: _Tools) -> dict[int, set[str]]:
    """By its place, what a choice may call each built-in. A function has first claim to a name."""
    if Builtin not in map(type, tools):
        return {}
    taken = {tool.name for tool in tools if type(tool) is Declaration}
    return {
        index: {tool.kind, str((tool.data or {}).get("name", tool.kind))} - taken
        for index, tool in enumerate(tools)
        if type(tool) is Builtin
    }


def is_selective(request: Request) -> bool:
    """Whether its choice, or one that only its wire fields hold, could rule out any tool."""
    if (choice := request.choice) and (
        choice.mode in ("none", "force") or choice.allowed is not None
    ):
        return True
    return request.extra is not None and "tool_choice" in request.extra


def with_builtins_chosen(request: Request, kinds: Collection[str]) -> Request:
    """`request` with a choice that names the `kinds` which its wire choice points to by type."""
    if not isinstance(wire := (request.extra or {}).get("tool_choice"), dict):
        return request
    choice = request.choice or ToolChoice("auto")
    listed = [wire] if choice.allowed is None else wire.get("allowed_tools", wire)["tools"]
    pointers = [one for one in listed if one.get("type") not in (None, "function", "custom")]
    named = [
        decode_builtin({"type": str(one["type"])}, "openai-responses").kind for one in pointers
    ]
    if not (known := [kind for kind in named if kind in kinds]):
        return request
    if choice.allowed is None:
        choice = replace(choice, mode="force", tool_name=known[0])
    else:
        choice = replace(choice, allowed=tuple(dict.fromkeys([*choice.allowed, *known])))
    # What says more, such as the label of one MCP server, stays in order to get its note.
    whole = known == named and all(len(one) == 1 for one in pointers)
    rest = {key: value for key, value in (request.extra or {}).items() if key != "tool_choice"}
    return replace(request, choice=choice, extra=(rest or None) if whole else request.extra)


def to_withhold(request: Request, tools: _Tools, profile: Profile) -> frozenset[int]:
    """The places of the built-ins that the choice excludes, and `profile` would use or refuse."""
    selects = request.dialect != profile.dialect and is_selective(request)
    if not (selects and Builtin in map(type, tools) and _covers_builtins(request)):
        return frozenset()
    choice, excluded = _excluded(request, tools)
    held = profile.builtin_choice and (choice.allowed is None or bool(profile.subset_choice))
    return frozenset(
        index
        for index, tool in excluded.items()
        if not (held and (is_native(tool, profile) or tool.kind in profile.builtins))
    )


def note_newly_excluded(
    request: Request, tools: _Tools, profile: Profile, notes: list[Note]
) -> None:
    """The other way round: the choice was about functions, and the target applies it to all."""
    if profile.builtin_choice and not _covers_builtins(request):
        for tool in _excluded(request, tools)[1].values():
            text = f"On {profile.label}, the choice of functions also rules out {tool.kind}."
            notes.append(Note("tools-withheld", "dropped", "/tool_choice", text))


def _covers_builtins(request: Request) -> bool:
    return request.dialect is None or target_profile(request.dialect).builtin_choice


def _excluded(request: Request, tools: _Tools) -> tuple[ToolChoice, dict[int, Builtin]]:
    names = builtin_names(tools)
    choice = with_builtins_chosen(request, set[str]().union(*names.values())).choice
    choice = choice or ToolChoice("auto")
    # A tool search only finds the functions that may be called.
    return choice, {
        index: tool
        for index, its in names.items()
        if type(tool := tools[index]) is Builtin
        and tool.kind != "tool_search"
        and not any(map(choice.permits, its or [""]))
    }
