"""Relates a decoded request or reply to the payload that it was read from."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any

from msgspec.structs import replace

from toolwire.core.errors import NotPortable
from toolwire.core.json import JSON
from toolwire.core.messages import Message
from toolwire.core.notes import Note
from toolwire.core.replies import Reply
from toolwire.core.tools import Builtin, Declaration
from toolwire.dialects.codec import Codec, codec
from toolwire.dialects.sdk_objects import plain
from toolwire.porting.extras import dropped_fields
from toolwire.profiles.profile import Profile
from toolwire.schema.nodes import unescaped

_MESSAGE = re.compile(r"Message (\d+)")
_GROUP = "function_declarations"
_POINTER = re.compile(r"/[^\s:]*")


def relocated(
    notes: Sequence[Note], payload: Any, messages: Sequence[Message], reader: Codec
) -> list[Note]:
    """`notes`, with paths into `payload` in place of paths into the decoded request."""
    places: list[str] | None = None
    tools: tuple[str, list[str]] | None = None
    moved = []
    for note in notes:
        path = note.path
        head, _, rest = path[1:].partition("/")
        if note.tool is not None or head in ("", "model"):
            pass
        elif head == "tools":
            path, places_of_tools = tools = tools or _tool_places(payload)
            index, _, rest = rest.partition("/")
            if index.isdigit() and int(index) < len(places_of_tools):
                path = places_of_tools[int(index)]
                path = as_given(payload, f"{path}/{rest}") if rest else path
        elif head == "messages" and rest.isdigit():
            places = places or _message_places(payload, messages, reader)
            path = places[int(rest)]
        elif head == "messages":
            path = f"/{reader.MESSAGES_FIELD}"
        elif head == "settings":
            path = _find(payload, path[1:], reader) or _unset(payload, rest, reader)
        elif head in reader.PLACES and (found := _find(payload, head, reader)):
            path = as_given(payload, f"{found}/{rest}") if rest else found
        elif rest or head not in payload:
            path = as_given(payload, _in_config(payload, path, reader))
        moved.append(note if path == note.path else replace(note, path=path))
    return moved


def relocated_path(path: str, payload: Any, messages: Sequence[Message], reader: Codec) -> str:
    """As `relocated`, for one path that belongs to no note."""
    return relocated([Note("", "dropped", path, "")], payload, messages, reader)[0].path


def relocated_refusal(
    error: NotPortable, payload: Any, messages: Sequence[Message], reader: Codec
) -> NotPortable:
    """`error`, opening with a path into `payload` if it opened with a message or a path."""
    text = str(error)
    if found := _MESSAGE.match(text):
        path = _message_places(payload, messages, reader)[int(found[1])]
    elif found := _POINTER.match(text):
        path = relocated_path(found[0], payload, messages, reader)
    else:
        return error
    return NotPortable((path + text[found.end() :]).lstrip(": "), feature=error.feature)


def as_given(root: Any, path: str) -> str:
    """`path` in the spelling that `root` has, as far as it leads there.

    >>> as_given({"any_of": [{"max_items": 1}]}, "/anyOf/0/maxItems")
    '/any_of/0/max_items'
    """
    return _followed(root, path)[0]


def _followed(node: Any, path: str) -> tuple[str, Any]:
    """As `as_given`, with the value at the end of `path`, or None."""
    given = ""
    for step in path.split("/")[1:]:
        if not isinstance(node, (dict, list, tuple)):
            node = plain(node)
        if isinstance(node, dict):
            key = unescaped(step)
            if key not in node:
                key, step = _respelt(key), _respelt(step)
            if key in node:
                node, given = node[key], f"{given}/{step}"
            elif step != "0":  # Gemini takes one object in place of a list.
                return given, None
        elif isinstance(node, (list, tuple)) and step.isdecimal() and int(step) < len(node):
            node, given = node[int(step)], f"{given}/{step}"
        else:
            return given, None
    return given, node


@lru_cache(1024)
def _respelt(key: str) -> str:
    """Gemini's other spelling of a field or a keyword."""
    return re.sub("(?=[A-Z])", "_", key).lower().removeprefix("$")


def _find_tools(payload: Any) -> tuple[str, Any]:
    """The path and the value of the tools in anything that `read_tools` takes."""
    if isinstance(payload, dict) and "type" not in payload:
        for key in ("config", "result", "tools", "functions"):
            if held := payload.get(key):
                if key in ("config", "result") and (found := _followed(held, "/tools"))[1]:
                    return f"/{key}/tools", found[1]
                if key != "config":
                    return f"/{key}", held
    return "", payload


def _tool_places(payload: Any) -> tuple[str, list[str]]:
    """The path of the tools, and for each that they decode to, the path of its entry."""
    path, entries = _find_tools(payload)
    if not isinstance(entries, (list, tuple)):
        return path, [path] * _tool_count(entries)
    places = []
    for number, entry in enumerate(entries):
        places += [f"{path}/{number}"] * _tool_count(entry)
    return path, places


def _tool_count(entry: Any) -> int:
    """How many tools it decodes to. Decoding again would undo the cache of plans."""
    if type(entry) is not dict:
        return 1 if isinstance(entry, Declaration | Builtin) else _tool_count(plain(entry))
    if "name" in entry or "type" in entry or "function" in entry or "custom" in entry:
        return len(entry["tools"]) if entry.get("type") == "namespace" else 1
    return sum(
        len(value) if _respelt(key) == _GROUP and isinstance(value, list | tuple) else 1
        for key, value in entry.items()
        if value is not None
    )


def placed_in_reply(notes: Sequence[Note], reply: Reply, body: Any) -> list[Note]:
    """`notes`, pointing to the turn or the stop reason in the `body` that `reply` was read from."""
    if not notes or reply.message.origin is None:
        return list(notes)
    places = codec(reply.message.origin.dialect).PLACES
    turn, stop = f"/{places['reply/message']}", f"/{places['reply/stop']}"
    if isinstance(body, dict):
        turn, stop = as_given(body, turn), as_given(body, stop)
    at_root = dropped_fields(reply.extra, "")
    return [
        note
        if note.path or note in at_root
        else replace(note, path=stop if note.code == "stop-changed" else turn)
        for note in notes
    ]


def regrouping(given: JSON, written: JSON, profile: Profile) -> list[Note]:
    """A note if results are laid out otherwise than they came, which decoding alone hides."""
    reader = codec(profile.dialect)
    if profile.results_layout == "apart" or _entries(given, reader) == _entries(written, reader):
        return []
    before, after = (_result_entries(body, reader) for body in (given, written))
    if not all(first for first, _ in before):
        code, text = "results-moved", "Results now come first in their turn."
    elif len(before) > len(after):
        code, text = "results-joined", "The results of one turn now stand together."
    elif profile.results_layout == "together" and any(mixed for _, mixed in before):
        code, text = "results-moved", "What followed the results is now a turn of its own."
    else:
        return []
    return [Note(code, "rewritten", "/messages", text)]


def _entries(payload: JSON, reader: Codec) -> list[Any]:
    entries = payload.get(reader.MESSAGES_FIELD)
    return entries if isinstance(entries, list) else []


def _result_entries(payload: JSON, reader: Codec) -> list[tuple[bool, bool]]:
    """For each entry with results: whether it opens with one, and whether it holds more."""
    found = []
    for entry in _entries(payload, reader):
        decoded = reader.decode_messages([entry])
        if decoded and decoded[0].role == "tool":
            opening = {k: v[:1] if isinstance(v, list) else v for k, v in entry.items()}
            found.append((reader.decode_messages([opening])[0].role == "tool", len(decoded) > 1))
    return found


def _message_places(payload: JSON, messages: Sequence[Message], reader: Codec) -> list[str]:
    """Decoding joins and splits entries but keeps their parts, so those are what is counted."""

    def size(decoded: Sequence[Message]) -> int:
        return sum([len(message.parts) or 1 for message in decoded])

    field, entries = reader.MESSAGES_FIELD, _entries(payload, reader)
    if not entries:
        return [f"/{field}"] * len(messages)
    instructions = _find(payload, "instructions", reader) or ""
    # Only results and the words after them are split, so without those a join shows in the count.
    same_count = len(messages) == len(entries) + bool(instructions)
    if same_count and ("tool", "user") not in pairwise([message.role for message in messages]):
        return [instructions] * bool(instructions) + [f"/{field}/{n}" for n in range(len(entries))]
    ends = list(
        accumulate(size(reader.decode_messages([entry], False)) for entry in plain(entries))
    )
    at, places = ends[-1] - size(messages), []
    for message in messages:
        places.append(instructions if at < 0 else f"/{field}/{bisect_right(ends, at)}")
        at += len(message.parts) or 1
    return places


def _find(payload: JSON, name: str, reader: Codec) -> str | None:
    """The first of the places for `name` that `payload` has."""
    for place in reader.PLACES.get(name, "").split():
        path, value = _followed(payload, _in_config(payload, f"/{place}", reader))
        if value is not None:
            return path
    return None


def _unset(payload: JSON, setting: str, reader: Codec) -> str:
    """Where a setting would stand, or does if it has no place but its name."""
    places = reader.PLACES.get(f"settings/{setting}", setting).split()
    path = _in_config(payload, f"/{setting if setting in places else places[0]}", reader)
    held = as_given(payload, path)
    return "/".join([held, *path.split("/")[held.count("/") + 1 :]])


def _in_config(payload: JSON, path: str, reader: Codec) -> str:
    """`path`, or its place in the `config` of the Gemini SDK if the field is there."""
    if "config" not in payload or reader.NAME != "gemini":
        return path
    inside = f"/config{path.removeprefix('/generationConfig')}"
    return path if as_given(payload, path) and _followed(payload, inside)[1] is None else inside
