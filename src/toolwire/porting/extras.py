"""Wire fields that have no place in the canonical form, and so belong to one dialect."""

from typing import Any

from toolwire.core.errors import NotPortable
from toolwire.core.json import JSON, merge, nested
from toolwire.core.messages import Media, Part, Text, ToolResult
from toolwire.core.notes import Note
from toolwire.core.requests import Request
from toolwire.core.tools import Declaration
from toolwire.dialects.extras import PRIVATE, leftovers
from toolwire.dialects.field_tools import TOOL_FIELDS
from toolwire.profiles.models import vendor_of
from toolwire.profiles.profile import Profile
from toolwire.schema.nodes import pointer

# A provider's own bookkeeping, which tells another model nothing.
_ENVELOPE = frozenset({"id", "status", "type", "index"})
# These are carried, so what an `extra` holds under them is only their unread rest.
_HOLDERS = frozenset(
    {"image_url", "video_url", "audio_url", "input_audio", "source", "file", "function", "custom"}
    | {"functionCall", "functionResponse", "inlineData", "fileData"}
)
_BREAKPOINT = "prompt_cache_breakpoint"
# Chat's older fields, which are left unread only beside the newer ones.
_OVERRULED = {
    "/max_tokens": "max_completion_tokens is given too, and its value is the one sent.",
    "/functions": "tools is given too, and is sent in place of functions.",
}


def dropped_fields(extra: JSON | None, path: str, tool: str | None = None) -> list[Note]:
    """The note for leaving out `extra`, if it says anything."""
    if not (names := extra and _field_names(extra)):
        return []
    text = f"Left out {', '.join(names)}, which only the provider it was written for can read."
    return [Note("field-dropped", "dropped", path, text, tool)]


def unwritten_fields(request: Request, notes: list[Note]) -> list[Note]:
    """Notes for the caller's fields that start with `_`, which `restored` leaves out."""
    # Where another provider's fields were left out, `notes` name these too.
    said = {(note.path, note.tool) for note in notes if note.code == "field-dropped"}
    holders: list[tuple[Any, str, str | None]] = [(request, "", None)]
    holders += [(tool, "", tool.name) for tool in request.tools if type(tool) is Declaration]
    for index, message in enumerate(request.messages):
        inner = [one for part in message.parts if type(part) is ToolResult for one in part.parts]
        holders += [(one, f"/messages/{index}", None) for one in (message, *message.parts, *inner)]
    return [
        Note("field-dropped", "dropped", path, f"Left out {key}, since it starts with `_`.", tool)
        for holder, path, tool in holders
        for key in holder.extra or ()
        if key.startswith("_") and key not in PRIVATE and (path, tool) not in said
    ]


def _field_names(extra: JSON) -> list[str]:
    names = []
    for key, value in extra.items():
        # A codec keeps the fields of an enclosing item or group under a private key.
        if key in ("_item", "_namespace") and isinstance(value, dict):
            names += _field_names(value)
        elif key not in PRIVATE and key not in _ENVELOPE:
            is_rest = key in _HOLDERS and isinstance(value, dict)
            names.append(f"{', '.join(value)} of {key}" if is_rest else key)
    return names


def fit_extra(request: Request, profile: Profile, needed: JSON, notes: list[Note]) -> JSON | None:
    """The request's own fields that the target reads, over those that it `needed` anyway."""
    # A conversation that is kept on the server has to go on being stored.
    fields = {} if request.server_state else profile.fields.copy()
    if needed:
        merge(fields, needed)
    if not (extra := request.extra):
        return fields or None
    for path in extra.get("_unread", ()):
        text = _OVERRULED.get(path, "This field is unknown, so left out.")
        notes.append(Note("field-dropped", "dropped", path, text))
    if request.dialect not in (None, profile.dialect):
        if request.server_state:
            raise NotPortable(
                f"/{request.server_state[0]} points to state on the provider's server, which "
                f"{profile.label} cannot read. Send the whole conversation in its place.",
                feature="server-state",
            )
        extra = _carried(extra, request, profile, notes)
    return merge(fields, extra) or None


def _carried(extra: JSON, request: Request, profile: Profile, notes: list[Note]) -> JSON:
    """The fields that the target's dialect has too. Each other gets a note."""
    kept: JSON = {}
    moved: JSON = {}
    shared = profile.shared_fields.get(request.dialect or "", ())
    # A compatible server gives the same fields values of its own.
    if shared and (request.model is None or vendor_of(request.model)):
        moved, extra = _moved(extra, profile.moved_fields)
    else:
        shared = ()
    for key, value in extra.items():
        if key in shared:
            kept[key] = value
        # The fields that become tools have notes of their own.
        elif key not in PRIVATE and key not in TOOL_FIELDS:
            inner = f" ({', '.join(value)})" if value and isinstance(value, dict) else ""
            text = f"{profile.dialect} has no equivalent of {key}{inner}."
            if request.dialect == "openai-chat":
                text = _OVERRULED.get(f"/{key}", text)
            notes.append(Note("field-dropped", "dropped", pointer("", key), text))
    return kept | moved


def shared_part_fields(part: Part, profile: Profile) -> tuple[JSON, JSON]:
    """Of the fields that the vendor's other dialect gave `part`, those for `profile`; the rest."""
    paths = {_BREAKPOINT: _BREAKPOINT} if type(part) in (Text, Media) else {}
    if type(part) is Media and part.mime_type.startswith("image/"):
        paths |= profile.moved_image_fields
    return _moved(part.extra or {}, paths)


def _moved(extra: JSON, paths: dict[str, str]) -> tuple[JSON, JSON]:
    """The fields at `paths`, each in its new place, and the rest of `extra`."""
    moved: JSON = {}
    for source, target in paths.items():
        key, _, inner = source.partition("/")
        if key not in extra:
            continue
        value, rest = extra[key], None
        if inner:
            holder = value if isinstance(value, dict) else {}
            value, rest = holder.get(inner), leftovers(holder, (inner,))
        if value is not None:
            extra = {k: v for k, v in {**extra, key: rest}.items() if v is not None}
            merge(moved, nested(target, value))
    return moved, extra
