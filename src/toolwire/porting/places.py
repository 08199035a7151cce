"""Relates a decoded request or reply to the payload that it was read from."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from msgspec.structs import replace

from toolwire.core.errors import NotPortable
from toolwire.core.json import JSON
from toolwire.core.messages import Message
from toolwire.core.notes import Note
from toolwire.core.replies import Reply
from toolwire.dialects.codec import Codec, codec
from toolwire.dialects.sdk_objects import plain
from toolwire.porting.extras import dropped_fields
from toolwire.profiles.profile import Profile

_GROUPING = ("openai-responses", "gemini")
_MESSAGE = re.compile(r"Message (\d+)")
_GROUP = "function_declarations"


def relocated(
    notes: Sequence[Note], payload: JSON, messages: Sequence[Message], reader: Codec
) -> list[Note]:
    """`notes`, with paths into `payload` in place of paths into the decoded request."""
    places: list[str] | None = None
    moved = []
    tool_ends: list[int] | None = None
    for note in notes:
        head, _, rest = note.path[1:].partition("/")
        path = note.path
        if note.tool is not None:
            pass
        elif head == "tools" and (tool_ends := tool_ends or _tool_ends(payload, reader)):
            path = _at_entry(path, tool_ends)
        elif head == "messages" and rest.isdigit():
            places = places or _message_places(payload, messages, reader)
            path = places[int(rest)]
        elif head == "messages":
            path = f"/{reader.MESSAGES_FIELD}"
        elif "config" in payload and head not in payload and reader.NAME == "gemini":
            path = "/config"
        elif head == "settings":
            # No dialect has a field `effort`, so one that was left unset needs its usual place.
            usual = reader.PLACES["settings/effort"].split()[0] if rest == "effort" else rest
            path = _find(payload, path[1:], reader) or f"/{usual}"
        elif found := _find(payload, head, reader):
            path = f"{found}/{rest}" if rest else found
        elif head not in payload and _snake(head) in payload:
            path = path.replace(head, _snake(head), 1)
        moved.append(note if path == note.path else replace(note, path=path))
    return moved


def relocated_refusal(
    error: NotPortable, payload: JSON, messages: Sequence[Message], reader: Codec
) -> NotPortable:
    """`error`, opening with a path into `payload` if it opened with a message or a tool."""
    text = str(error)
    if found := _MESSAGE.match(text):
        text = _message_places(payload, messages, reader)[int(found[1])] + text[found.end() :]
    elif text.startswith("/tools/") and (ends := _tool_ends(payload, reader)):
        text = _at_entry(text, ends)
    else:
        return error
    return NotPortable(text, feature=error.feature)


def _at_entry(text: str, ends: list[int]) -> str:
    return re.sub(r"^/tools/(\d+)", lambda at: f"/tools/{bisect_right(ends, int(at[1]))}", text)


def _tool_ends(payload: JSON, reader: Codec) -> list[int]:
    """Where an entry can be a group of tools, how many there are up to the end of each."""
    if reader.NAME in _GROUPING and isinstance(entries := payload.get("tools"), list | tuple):
        return list(accumulate(map(_tool_count, entries)))
    return []


def _tool_count(entry: Any) -> int:
    """How many tools it decodes to. Decoding again would undo the cache of plans."""
    entry = entry if type(entry) is dict else plain(entry)
    if "type" in entry:
        return len(entry["tools"]) if entry["type"] == "namespace" else 1
    return sum(
        len(value) if _snake(key) == _GROUP and isinstance(value, list | tuple) else 1
        for key, value in entry.items()
        if value is not None
    )


def placed_in_reply(notes: Sequence[Note], reply: Reply) -> list[Note]:
    """`notes`, pointing to the turn or the stop reason in the body that `reply` was read from."""
    if not notes or reply.message.origin is None:
        return list(notes)
    places = codec(reply.message.origin.dialect).PLACES
    turn, stop = f"/{places['reply/message']}", f"/{places['reply/stop']}"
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
        value: Any = payload
        path = ""
        for key in place.split("/"):
            if value is not None and not isinstance(value, dict):
                value = plain(value)
            if isinstance(value, dict):
                key = key if key in value else _snake(key)
                value, path = value.get(key), f"{path}/{key}"
            else:
                value = None
        if value is not None:
            return path
    return None


def _snake(key: str) -> str:
    """Gemini's other spelling of a field."""
    return key if key.islower() else re.sub("(?=[A-Z])", "_", key).lower()
