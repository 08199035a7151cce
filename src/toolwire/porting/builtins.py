"""Respells a provider's built-in tools for another provider."""

from collections.abc import Sequence
from functools import cache, lru_cache, partial

from toolwire.core.errors import NotPortable
from toolwire.core.json import JSON, merge, nested
from toolwire.core.notes import Note
from toolwire.core.tools import Builtin, Declaration
from toolwire.dialects.codec import codec
from toolwire.dialects.extras import leftovers
from toolwire.dialects.field_tools import as_field
from toolwire.porting.names import matcher
from toolwire.profiles.models import elsewhere, model_data
from toolwire.profiles.profile import Profile
from toolwire.schema.nodes import fingerprint
lazy from toolwire.dialects.remote_mcp import respell

#: The options that keep a tool from some of the web.
_LIMITS = matcher(r".*[dD]omains|url_sources.*|external_web_access")


def is_native(tool: Builtin, profile: Profile) -> bool:
    return tool.data is not None and tool.dialect == profile.dialect


def as_function(tool: Builtin, profile: Profile, notes: list[Note]) -> Declaration | Builtin:
    """Another vendor's tool that the caller runs, as a function with the same arguments."""
    data = tool.data or {}
    if not data or is_native(tool, profile):
        return tool
    known = model_data("client_tools").get(tool.kind, {})
    name = tool.kind if "item_prefix" in known else data.get("name")
    if not known or not isinstance(name, str):
        return tool
    match data.get("environment"):
        case None | {"type": "local"}:
            pass
        case {"type": "container_auto"}:
            return Builtin("code_execution", data, tool.dialect)
        case _:
            raise NotPortable(
                f"The {tool.kind} runs in a container on its provider's server, which "
                f"{profile.label} cannot reach. Let it make a new one, or run it locally.",
                feature="server-state",
            )
    text = f"The built-in {tool.kind} is declared as a function with the same arguments."
    notes.append(Note("builtin-as-function", "rewritten", "", text, name))
    said = ("environment",) if data.get("environment") == {"type": "local"} else ()
    return Declaration(
        name,
        known["description"],
        {"type": "object", "properties": known["properties"], "required": known["required"]},
        strict=False,
        cache=data.get("cache_control"),
        extra=leftovers(data, ("name", "cache_control", *said)),
        dialect=tool.dialect,
    )


def fit_builtins(
    tools: Sequence[Declaration | Builtin],
    profile: Profile,
    fields: JSON,
    notes: list[Note],
    withheld: frozenset[int],
) -> dict[int, Builtin]:
    """The target's own tools, by their place in the list. Adds to the request's `fields`."""
    given = {index: tool for index, tool in enumerate(tools) if type(tool) is Builtin}
    if not given:
        return {}
    mixed = len(given) < len(tools)
    unmixable = profile.mixed_tools is None and profile.is_certain("mixed_tools")
    for index in sorted(withheld & given.keys()):
        tool = given.pop(index)
        text = f"The tool choice rules out {tool.kind}, so {profile.label} is not sent it."
        notes.append(Note("tools-withheld", "rewritten", "/tool_choice", text))
    searches = any(tool.kind == "web_search" for tool in given.values())
    fitted: dict[object, tuple[int, Builtin]] = {}
    earlier: list[Builtin] = []
    for index, tool in given.items():
        if not is_native(tool, profile):
            path = (tool.data or {}).get("_at", f"/tools/{index}")
            if note := _done_without(tool, profile, searches, path):
                notes.append(note)
                continue
            takes = partial(_takes, tool, mixed)
            if (own := _fit(tool, profile, path, fields, notes)) is None:
                raise NotPortable(
                    f"{path}: {profile.label} has no equivalent of the built-in tool {tool.kind!r} "
                    f"over {profile.dialect}. Remove it, or declare a function tool that does the "
                    f"same.{elsewhere(profile, takes)}",
                    feature=tool.kind,
                )
            tool = own
            if unmixable and mixed:
                raise NotPortable(
                    f"{profile.label} cannot use the built-in {tool.kind!r} beside function "
                    f"tools. Remove one kind, or choose a newer model." + elsewhere(profile, takes),
                    feature="builtin-with-functions",
                )
            twins = (other for other in earlier if other.kind == tool.kind != "mcp")
            if any(other.data != tool.data for other in twins):
                raise NotPortable(
                    f"{path}: {profile.label} takes one {tool.kind}, and this one has other "
                    "options than an earlier one. Keep one of them.",
                    feature=tool.kind,
                )
            if tool.data and "_field" in tool.data:
                earlier.append(tool)
                fields |= as_field(tool.data)
                continue
        earlier.append(tool)
        fitted.setdefault((tool.kind, fingerprint(tool.data)), (index, tool))
    return dict(fitted.values())


def _done_without(tool: Builtin, profile: Profile, searches: bool, path: str) -> Note | None:
    """The note for leaving out a tool whose work the target's model can do anyway."""
    kind, label = tool.kind, profile.label
    if kind == "tool_search" and (
        kind not in profile.builtins or profile.deferred_tools == "never"
    ):
        text = f"{label} has no tool search, so it is shown every tool."
        return Note("tool-search-dropped", "dropped", path, text)
    if kind == "programmatic_tool_calling":
        text = f"{label} calls each tool itself, not from a program, and sees every result."
        return Note("programs-dropped", "dropped", path, text)
    covered = kind == "web_fetch" and searches and profile.search_fetches
    if covered and not any(map(_LIMITS, _options(tool.data or {}, {}))):
        text = f"The web search of {label} opens pages, so it stands for web_fetch too."
        return Note("builtin-mapped", "dropped", path, text)
    return None


def _takes(tool: Builtin, beside_functions: bool, profile: Profile) -> bool:
    """Whether `profile` is worth recommending: it has `tool`, and can keep its limits."""
    if tool.kind not in profile.builtins or (beside_functions and profile.mixed_tools is None):
        return False
    try:
        return is_native(tool, profile) or _fit(tool, profile, "", {}, []) is not None
    except NotPortable:
        return False


def _fit(
    tool: Builtin, profile: Profile, path: str, fields: JSON, notes: list[Note]
) -> Builtin | None:
    data = None
    if tool.kind in profile.builtins:
        if tool.kind == "mcp":
            return _remote_server(tool, profile, path, fields, notes)
        data = profile.builtin_forms.get(tool.kind) or _usual(tool.kind, profile.dialect)
    if data is None:
        return None
    if tool.data is not None:
        data = _with_options(data, tool, profile, path, notes)
        text = f"The built-in {tool.kind} is now that of {profile.label}, whose results may differ."
        notes.append(Note("builtin-mapped", "rewritten", path, text))
    return Builtin(tool.kind, data, profile.dialect)


def _remote_server(
    tool: Builtin, profile: Profile, path: str, fields: JSON, notes: list[Note]
) -> Builtin:
    data, lost = respell(tool, profile.dialect, fields)
    text = f"{profile.label} now calls this MCP server, and is given any credentials for it."
    text += " Your own SDK must send the MCP connector's `anthropic-beta`." if fields else ""
    notes.append(Note("builtin-mapped", "rewritten", path, text))
    notes += [_dropped(tool, profile, f"{path}/{place}") for place in lost]
    return Builtin(tool.kind, data, profile.dialect)


def _dropped(tool: Builtin, profile: Profile, path: str) -> Note:
    text = f"The {tool.kind} of {profile.label} has no such option."
    return Note("builtin-option-dropped", "dropped", path, text)


@lru_cache(64)
def _usual(kind: str, dialect: str) -> JSON | None:
    """Shared, so change nothing in it."""
    try:
        return codec(dialect).encode_tools([Builtin(kind)])[0]
    except NotPortable:
        return None


@lru_cache(64)
def _usual_options(kind: str, dialect: str) -> JSON:
    return _options(_usual(kind, dialect) or {}, _meanings())


@cache
def _meanings() -> dict[str, str]:
    """What each search option means, by its place in any provider's tool."""
    spelt = [block.get("search_options", {}) for block in model_data()["rules"]]
    return {place: meaning for places in spelt for meaning, place in places.items()}


def _with_options(
    data: JSON, tool: Builtin, profile: Profile, path: str, notes: list[Note]
) -> JSON:
    meanings = _meanings()
    usual = _usual_options(tool.kind, tool.dialect or profile.dialect)
    options = _options(tool.data or {}, meanings)
    targets = dict(profile.search_options) if tool.kind == "web_search" else {}
    if "domains" in map(meanings.get, options):
        targets.pop("blocked", None)  # Not every provider takes both lists.
    for place, value in options.items():
        if place in ("type", "name", "_at", "environment/type") or value == usual.get(place):
            continue
        if target := targets.get(meanings.get(place, "")):
            data = merge(dict(data), nested(target, value))
        elif place.endswith("file_ids") and value:
            raise NotPortable(
                f"{path}/{place}: {profile.label} cannot read files that were uploaded to another "
                "provider. Remove them, and send their bytes in a message.",
                feature="file-id",
            )
        elif _LIMITS(place) and value not in ([], True):
            raise NotPortable(
                f"{path}/{place}: toolwire knows no way to put this limit on the {tool.kind} of "
                f"{profile.label}. Remove the limit, or choose another target.",
                feature=tool.kind,
            )
        else:
            notes.append(_dropped(tool, profile, f"{path}/{place}"))
    return data


def _options(data: JSON, whole: dict[str, str]) -> JSON:
    """The options that are set, by their path. Those in `whole` are not opened."""
    options: JSON = {}
    for key, value in data.items():
        if isinstance(value, dict) and key not in whole:
            options |= {f"{key}/{name}": v for name, v in value.items() if v is not None}
        elif value is not None:
            options[key] = value
    return options
