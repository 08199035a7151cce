"""The parts of a content, as requests and replies both hold them."""

from typing import Any, assert_never
lazy import mimetypes

from toolwire.core.json import JSON
from toolwire.core.messages import Media, Opaque, Part, Reasoning, Text, ToolCall, ToolResult
from toolwire.dialects.extras import extra_of, leftovers, restored, set_aside, spelt
from toolwire.dialects.gemini.keys import listed, tidy_top
from toolwire.dialects.gemini.results import read_response, write_response
from toolwire.dialects.gemini.tools import NAME
from toolwire.dialects.replies import MADE_UP
from toolwire.dialects.turns import in_words
from toolwire.dialects.wire import arguments_text, object_arguments, present

_CALL = frozenset({"id", "name", "args"})
_RESULT = frozenset({"id", "name", "response", "parts"})
_MEDIA = frozenset({"mimeType", "data", "fileUri"})
_SERVER_TOOLS = ("executableCode", "codeExecutionResult", "toolCall", "toolResponse")
_DEFAULTS = {"thought": False}
# Files that only Google can read.
_STORED = ("gs://", "files/", "https://generativelanguage.googleapis.com/")
_USUAL_TYPES = {
    "image/*": "image/jpeg",
    "application/*": "application/pdf",
    "audio/*": "audio/mpeg",
    "video/*": "video/mp4",
}


def decode_part(wire: Any) -> Part:
    if isinstance(wire, str):
        return Text(wire)
    if len(wire) == 1 and (text := wire.get("text")) is not None:
        return Text(text)
    wire = tidy_top(wire)
    if "functionCall" in wire:
        call = tidy_top(wire["functionCall"])
        return ToolCall(
            call.get("id", ""),
            call["name"],
            arguments_text(call.get("args")),
            extra=_extra(wire, "functionCall", leftovers(call, _CALL)),
        )
    if "functionResponse" in wire:
        return _decode_result(wire)
    # A signature may come on a part that says nothing. It is state, not text that is blank.
    if wire.get("thought") or (wire.get("thoughtSignature") and _is_silent(wire)):
        return Reasoning(wire.get("text", ""), wire)
    if "text" in wire:
        return Text(wire["text"], extra=_extra(wire, "text", None))
    if "inlineData" in wire or "fileData" in wire:
        return _decode_media(wire)
    if uri := wire.get("uri") or wire.get("fileUri"):  # The SDK takes an upload as a part.
        return _decode_media({"fileData": present(fileUri=uri, mimeType=wire.get("mimeType"))})
    kind = next((key for key in _SERVER_TOOLS if key in wire), None)
    return Opaque(wire, in_words(kind, wire[kind]) if kind else "")


def encode_part(part: Part, ids: bool = True, media: bool = True) -> JSON:
    """`ids` writes calls' ids, except those that we made up. `media` writes a result's media."""
    wire: JSON
    if isinstance(part, Text):
        wire = {"text": part.text}
    elif isinstance(part, ToolCall):
        call = {"name": part.name, "args": object_arguments(part, NAME)}
        if ids and part.id and not part.id.startswith(MADE_UP):
            call["id"] = part.id
        wire = {"functionCall": call}
    elif isinstance(part, ToolResult):
        wire = {"functionResponse": _encode_result(part, ids, media)}
    elif isinstance(part, Media):
        wire = _encode_media(part)
    elif isinstance(part, Reasoning | Opaque):
        wire = dict(part.data)
    else:
        assert_never(part)
    return restored(wire, part.extra) if part.extra else wire


def _is_silent(wire: JSON) -> bool:
    return not wire.get("text") and wire.keys() <= {"text", "thought", "thoughtSignature"}


def _extra(wire: JSON, key: str, inner: JSON | None) -> JSON | None:
    """What stands beside `key`, and what was left unread below it."""
    rest = set_aside(leftovers(wire, (key,)), _DEFAULTS) if len(wire) > 1 else None
    return {**(rest or {}), key: inner} if inner else rest


def _decode_result(wire: JSON) -> ToolResult:
    result = tidy_top(wire["functionResponse"])
    text, is_error, shape = read_response(result.get("response"))
    extra = _extra(wire, "functionResponse", leftovers(result, _RESULT))
    parts: list[Text | Media | Opaque] = [Text(text)]
    for item in listed(result.get("parts")):
        part = decode_part(item)
        parts.append(part if isinstance(part, Media) else Opaque(tidy_top(item)))
    if shape:
        extra = extra_of(extra, _shape=shape)
    return ToolResult(
        result.get("id", ""), result.get("name", ""), tuple(parts), is_error, extra=extra
    )


def _encode_result(result: ToolResult, ids: bool, media: bool) -> JSON:
    attached = [encode_part(p) for p in result.parts if media and not isinstance(p, Text)]
    shape = spelt(result.extra, "_shape")
    response = write_response(result.text, result.is_error, shape, bool(attached))
    wire: JSON = {"name": result.name, "response": response}
    if ids and result.call_id and not result.call_id.startswith(MADE_UP):
        wire["id"] = result.call_id
    if attached:
        wire["parts"] = attached
    return wire


def _decode_media(wire: JSON) -> Media:
    key = "inlineData" if "inlineData" in wire else "fileData"
    source = wire[key]
    extra = _extra(wire, key, leftovers(source, _MEDIA)) or {}
    if key == "fileData":
        uri = source["fileUri"]
        place = {"file_id" if uri.startswith(_STORED) else "url": uri}
    else:
        # Google's SDK writes the URL-safe alphabet, which no other provider reads.
        uri, place = "", {"data": source["data"].replace("-", "+").replace("_", "/")}
        if place["data"] != source["data"]:
            extra["_urlsafe"] = True
    if not (mime_type := source.get("mimeType")):
        mime_type = _guess_type(uri) or "application/octet-stream"
        extra["_untyped"] = True
    return Media(mime_type, extra=extra or None, **place)


def _encode_media(media: Media) -> JSON:
    extra, uri = media.extra or {}, media.file_id or media.url or ""
    mime_type = None if "_untyped" in extra else media.mime_type
    if mime_type in _USUAL_TYPES:
        mime_type = _guess_type(media.filename or uri) or _USUAL_TYPES[media.mime_type]
    if (data := media.data) is None:
        return {"fileData": present(mimeType=mime_type, fileUri=uri)}
    if "_urlsafe" in extra:
        data = data.replace("+", "-").replace("/", "_")
    return {"inlineData": present(mimeType=mime_type, data=data)}


def _guess_type(name: str) -> str | None:
    return mimetypes.guess_type(name.partition("?")[0])[0]
