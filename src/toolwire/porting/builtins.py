"""Respells a provider's built-in tools for another provider."""

from __future__ import annotations

from toolwire.core.errors import NotPortable
from toolwire.core.json import JSON, merge
from toolwire.core.notes import Note
from toolwire.core.tools import Builtin, Declaration
from toolwire.dialects.codec import codec
from toolwire.dialects.extras import leftovers
from toolwire.profiles.models import model_data, profile_for
from toolwire.profiles.profile import Profile


def is_native(tool: Builtin, profile: Profile) -> bool:
    return tool.data is not None and tool.dialect == profile.dialect


def as_function(tool: Builtin, profile: Profile, notes: list[Note]) -> Declaration | Builtin:
    """Another vendor's tool that the caller runs, as a function with the same arguments."""
    data = tool.data or {}
    foreign = isinstance(data.get("name"), str) and not is_native(tool, profile)
    if not (known := foreign and model_data("client_tools").get(tool.kind)):
        return tool
    text = f"The built-in {tool.kind} is declared as a function with the same arguments."
    notes.append(Note("builtin-as-function", "rewritten", "", text, data["name"]))
    return Declaration(
        data["name"],
        known["description"],
        {"type": "object", "properties": known["properties"], "required": known["required"]},
        strict=False,
        cache=data.get("cache_control"),
        extra=leftovers(data, ("name", "cache_control")),
        dialect=tool.dialect,
    )


def fit_builtin(
    tool: Builtin, profile: Profile, path: str, fields: JSON, notes: list[Note]
) -> Builtin | None:
    """The target's own tool of the same kind. None for a tool search that it can do without.

    Adds to `fields` what the request must hold beside it.
    """
    if is_native(tool, profile):
        return tool
    path = (tool.data or {}).get("_at", path)
    if tool.kind == "mcp" and tool.kind in profile.builtins:
        return _remote_server(tool, profile, path, fields, notes)
    data = _usual(tool.kind, profile.dialect) if tool.kind in profile.builtins else None
    if tool.kind == "tool_search" and (data is None or profile.deferred_tools == "never"):
        text = f"{profile.label} has no tool search, so it is shown every tool."
        notes.append(Note("tool-search-dropped", "dropped", path, text))
        return None
    if data is None:
        raise NotPortable(
            f"{path}: {profile.label} has no equivalent of the built-in tool {tool.kind!r} over "
            f"{profile.dialect}. Remove it, or declare a function tool that does the same.",
            feature=tool.kind,
        )
    if tool.data is not None:
        data = _with_options(data, tool, profile, path, notes)
        text = f"The built-in {tool.kind} is now that of {profile.label}, whose results may differ."
        notes.append(Note("builtin-mapped", "rewritten", path, text))
    return Builtin(tool.kind, data, profile.dialect)


def _remote_server(
    tool: Builtin, profile: Profile, path: str, fields: JSON, notes: list[Note]
) -> Builtin:
    from toolwire.dialects.remote_mcp import respell

    data, lost = respell(tool, profile.dialect, fields)
    text = f"{profile.label} now calls this MCP server, and is given any credentials for it."
    text += " Your own SDK must send the MCP connector's `anthropic-beta`." if fields else ""
    notes.append(Note("builtin-mapped", "rewritten", path, text))
    notes += [_dropped(tool, profile, f"{path}/{place}") for place in lost]
    return Builtin(tool.kind, data, profile.dialect)


def _dropped(tool: Builtin, profile: Profile, path: str) -> Note:
    text = f"The {tool.kind} of {profile.label} has no such option."
    return Note("builtin-option-dropped", "dropped", path, text)


def _usual(kind: str, dialect: str) -> JSON | None:
    try:
        return codec(dialect).encode_tools([Builtin(kind)])[0]
    except NotPortable:
        return None


def _with_options(
    data: JSON, tool: Builtin, profile: Profile, path: str, notes: list[Note]
) -> JSON:
    source = profile_for(tool.dialect or profile.dialect, None)
    meanings = {place: meaning for meaning, place in source.search_options.items()}
    usual = _options(_usual(tool.kind, source.dialect) or {}, meanings)
    for place, value in _options(tool.data or {}, meanings).items():
        if place in ("type", "name", "_at") or value == usual.get(place):
            continue
        target = profile.search_options.get(meanings.get(place, ""))
        if target and tool.kind == "web_search":
            for key in reversed(target.split("/")):
                value = {key: value}
            data = merge(dict(data), value)
        else:
            notes.append(_dropped(tool, profile, f"{path}/{place}"))
    return data


def _options(data: JSON, whole: dict[str, str]) -> JSON:
    """The options that are set, by their path. Those in `whole` are not opened."""
    options: JSON = {}
    for key, value in data.items():
        opened = isinstance(value, dict) and key not in whole
        options |= {f"{key}/{name}": v for name, v in value.items()} if opened else {key: value}
    return {place: value for place, value in options.items() if value is not None}
