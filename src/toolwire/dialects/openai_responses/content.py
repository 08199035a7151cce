"""The content of a Responses message, or of a call's output.

Private keys: `_list` (content that need not have been a list), `_refusal`, `_file` (sent as a
file, whatever its type), and `_content` on an `Opaque` that is content and no item of its own.
"""

from collections.abc import Sequence
from typing import Any

from toolwire.core.json import JSON
from toolwire.core.messages import Media, Opaque, Text
from toolwire.dialects.extras import extra_of, leftovers, restored, spelt
from toolwire.dialects.openai_shared import decode_media, file_name, media_url
from toolwire.dialects.wire import present

Content = Text | Media | Opaque

_MEDIA_FIELDS = frozenset({"type", "image_url", "file_data", "file_url", "file_id", "filename"})


def decode_content(content: Any) -> list[Content]:
    return [Text(content)] if isinstance(content, str) else [*map(_decode_part, content)]


def _decode_part(wire: JSON) -> Content:
    match wire["type"]:
        case "input_text" | "output_text" | "text":
            # `parsed` is the SDK's own addition.
            rest = leftovers(wire, ("type", "text", "parsed"))
            text = "" if wire["text"] is None else wire["text"]
            return Text(text, extra=extra_of(rest, _list=True))
        case "refusal":
            return Text(wire["refusal"], extra={"_refusal": True})
        case "input_image":
            known = _MEDIA_FIELDS | {"detail"} if wire.get("detail") == "auto" else _MEDIA_FIELDS
            return decode_media(
                "image/*", wire.get("image_url"), wire, extra=leftovers(wire, known)
            )
        case "input_file":
            source = wire.get("file_data") or wire.get("file_url")
            extra = extra_of(leftovers(wire, _MEDIA_FIELDS), _file=True)
            return decode_media("application/*", source, wire, extra=extra)
        case "input_audio" if "input_audio" not in wire:
            rest = leftovers(wire, ("type", "audio_url", "file_id"))
            return decode_media("audio/*", wire.get("audio_url"), wire, extra=rest)
    return Opaque(wire, essential=wire["type"], extra={"_content": True})


def encode_content(parts: Sequence[Content]) -> str | list[JSON]:
    if len(parts) == 1 and type(text := parts[0]) is Text and not text.extra:
        return text.text
    return [encode_part(part, "input_text") for part in parts] or ""


def encode_part(part: Content, text_type: str) -> JSON:
    wire: JSON
    if isinstance(part, Opaque):
        return part.data
    if isinstance(part, Media):
        wire = _encode_media(part)
    elif spelt(part.extra, "_refusal"):
        wire = {"type": "refusal", "refusal": part.text}
    else:
        wire = {"type": text_type, "text": part.text}
        if text_type == "output_text":
            wire["annotations"] = []
    return restored(wire, part.extra)


def _encode_media(media: Media) -> JSON:
    if media.mime_type.startswith("image/") and not spelt(media.extra, "_file"):
        source = present(image_url=media_url(media), file_id=media.file_id)
        return {"type": "input_image", **source, "detail": "auto"}
    if media.mime_type.startswith("audio/") and not spelt(media.extra, "_file"):
        return present(type="input_audio", audio_url=media_url(media), file_id=media.file_id)
    source = {"file_url" if media.data is None else "file_data": media_url(media)}
    # A name beside a URL or an id is refused as a second source.
    name = None if media.data is None and not spelt(media.extra, "_file") else file_name(media)
    return present(type="input_file", filename=name, **source, file_id=media.file_id)
