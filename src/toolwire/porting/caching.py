"""Keeps prompt-cache markers within a target's rules, and places them for those who ask."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from toolwire.core.json import JSON
from toolwire.core.messages import Message, Part, Reasoning, ToolResult
from toolwire.core.notes import Note
from toolwire.core.tools import Builtin, Declaration
from toolwire.porting.history import History
from toolwire.profiles.profile import Profile

Tools = tuple[Declaration | Builtin, ...]
MARKER = {"type": "ephemeral"}


def fit_tool_markers(tools: Tools, profile: Profile, auto: bool, notes: list[Note]) -> Tools:
    """Keep the last markers that may stay. With `auto` and none given, mark the last tool."""
    marked = [(n, t) for n, t in enumerate(tools) if isinstance(t, Declaration) and t.cache]
    if not marked and not (auto and profile.max_cache_markers > 2):
        return tools
    fitted = list(tools)
    shown = [(n, t) for n, t in enumerate(tools) if isinstance(t, Declaration) and not t.deferred]
    if not marked and shown:
        fitted[shown[-1][0]] = replace(shown[-1][1], cache=MARKER)
    room = profile.max_cache_markers
    for index, tool in reversed(marked):
        if room and not tool.deferred:
            room -= 1
        else:
            fitted[index] = replace(tool, cache=None)
            notes.append(_dropped(profile, "", tool.name))
    return tuple(fitted)


def tool_markers(tools: Tools) -> list[JSON]:
    return [tool.cache for tool in tools if isinstance(tool, Declaration) and tool.cache]


def moving_marker(history: History, on_tools: Sequence[JSON], profile: Profile) -> JSON | None:
    """A marker for the whole request, if the others leave room for one."""
    placed = sum(1 for message in history.messages for _ in _markers(message.parts))
    return MARKER if placed + len(on_tools) < profile.max_cache_markers else None


def fit_markers(
    history: History,
    whole: JSON | None,
    on_tools: Sequence[JSON],
    profile: Profile,
    auto: bool,
    notes: list[Note],
) -> JSON | None:
    """Fit the markers in `history`, and return the one for the `whole` request."""
    messages, room = history.messages, profile.max_cache_markers - len(on_tools)
    if auto and not history.has_markers and whole is None and room > 0:
        whole = MARKER
        if history.instructions and room > 1:
            _mark(messages, history.instructions - 1, MARKER)
    elif not history.has_markers and whole is None:
        return None
    if whole and messages and not profile.request_cache_marker:
        _mark(messages, len(messages) - 1, whole)
        whole = None
    elif not history.has_markers and room > 0 and whole == MARKER:
        return whole
    markers = [marker for message in messages for marker in _markers(message.parts)]
    first = sum(1 for message in messages[: history.instructions] for _ in _markers(message.parts))
    fitted = _within_limit([*markers, whole] if whole else markers, first, on_tools, profile, notes)
    if None in fitted:
        in_instructions = history.instructions == 1 and None not in fitted[first:]
        path = "/messages/0" if in_instructions else "/messages"
        notes.append(_dropped(profile, path if history.has_markers else "/cache_control"))
    replacements = iter(fitted)
    for index, message in enumerate(messages):
        if any(_markers(message.parts)):
            parts = _with_markers(message.parts, replacements)
            messages[index] = message if parts == message.parts else replace(message, parts=parts)
    return next(replacements, None)


def _within_limit(
    markers: list[JSON], first: int, on_tools: Sequence[JSON], profile: Profile, notes: list[Note]
) -> list[JSON | None]:
    """The oldest markers of the conversation go first, then the `first`, on the instructions."""
    excess = max(len(markers) + len(on_tools) - profile.max_cache_markers, 0)
    last = len(markers) - 1
    gone = set([*range(first, last), *range(min(first, last)), last][:excess])
    short = any(marker.get("ttl") != "1h" for marker in on_tools)
    fitted: list[JSON | None] = []
    for index, marker in enumerate(markers):
        if index not in gone:
            if short and marker.get("ttl") == "1h":
                marker = dict(MARKER)
                text = "A one-hour marker cannot follow a shorter one, so it is shortened."
                notes.append(Note("cache-marker-shortened", "dropped", "/messages", text))
            short = marker.get("ttl") != "1h"
        fitted.append(None if index in gone else marker)
    return fitted


def _mark(messages: list[Message], index: int, marker: JSON) -> None:
    message = messages[index]
    if message.parts and not isinstance(last := message.parts[-1], Reasoning) and not last.cache:
        parts = (*message.parts[:-1], replace(last, cache=marker))
        messages[index] = replace(message, parts=parts)


def _markers(parts: Sequence[Part]) -> Iterator[JSON]:
    for part in parts:
        if isinstance(part, ToolResult):
            yield from _markers(part.parts)
        if part.cache:
            yield part.cache


def _with_markers[P: Part](parts: Sequence[P], markers: Iterator[JSON | None]) -> tuple[P, ...]:
    """`parts` with each marker replaced by the next of `markers`."""
    marked = []
    for part in parts:
        if isinstance(part, ToolResult):
            part = replace(part, parts=_with_markers(part.parts, markers))
        marked.append(replace(part, cache=next(markers)) if part.cache else part)
    return tuple(marked)


def _dropped(profile: Profile, path: str, tool: str | None = None) -> Note:
    limit = profile.max_cache_markers
    takes = f"at most {limit} cache markers, and none on a deferred tool" if limit else "no markers"
    text = f"A cache marker is left out: {profile.label} takes {takes}."
    return Note("cache-marker-dropped", "dropped", path, text, tool)
