"""Decides whether a target can take an image, document, sound or video."""

import base64

from msgspec.structs import replace

from toolwire.core.errors import InputError, NotPortable
from toolwire.core.json import dumps
from toolwire.core.messages import Media, Message, Origin, Text
from toolwire.core.notes import Note
from toolwire.dialects.codec import codec
from toolwire.porting.names import matcher
from toolwire.profiles.models import elsewhere, model_data
from toolwire.profiles.profile import Profile

_PROBE = "a file name"
_SEND_BYTES = "Send the file's bytes in its place."
#: How files of each type begin, in base64.
_OPENINGS = {
    "JVBER": "application/pdf",
    "iVBOR": "image/png",
    "/9j/": "image/jpeg",
    "R0lGOD": "image/gif",
    "UklGR": "image/webp",
}
#: What callers get by putting a file's suffix after `image/`.
_USUAL_NAMES = {"image/jpg": "image/jpeg"}
_TEXTUAL = matcher(r"text/.*|application/(.*\+)?(json|xml|yaml)")


def is_shared(media: Media, origin: Origin | None, profile: Profile) -> bool:
    """Whether `media` is an upload in a payload written for another dialect of the same vendor."""
    pattern = origin and origin.issuer is None and profile.shared_files.get(origin.dialect)
    return bool(pattern and matcher(pattern)(f"{media.mime_type} {media.file_id}"))


def fit_media(media: Media, profile: Profile, own: bool, notes: list[Note]) -> Media | Text:
    """`media` in a form that the target reads. `own` says that the target issued its file id."""
    if media.file_id is not None:
        if own:
            return media
        raise _refusal(profile, "a file that was uploaded to another provider", "file-id")
    if media.mime_type.endswith("/*"):
        media = _typed(media, profile, notes)
    if usual := _USUAL_NAMES.get(media.mime_type.lower()):
        notes.append(Note("media-typed", "rewritten", "", f"{media.mime_type} is sent as {usual}."))
        media = replace(media, mime_type=usual)
    mime_type = media.mime_type.partition(";")[0].lower()
    kind = mime_type.partition("/")[0]
    kind = kind if kind in ("image", "audio", "video") else "document"
    if kind == "document" and "document-url" in profile.spellings:
        media = replace(media, extra={**(media.extra or {}), "_type": "document_url"})
    if media.url is not None:
        home = next(
            (
                dialect
                for dialect, urls in model_data()["private_urls"].items()
                if matcher(urls)(media.url)
            ),
            profile.dialect,
        )
        if home != profile.dialect:
            raise _refusal(profile, f"a URL that only {home} can read", "private-url")
        if matcher(profile.media_urls)(mime_type) or not profile.is_certain("media_urls"):
            return media
        others = elsewhere(profile, lambda other: matcher(other.media_urls)(mime_type))
        if matcher(profile.media)(mime_type):
            raise _refusal(profile, f"{mime_type} by URL", f"{kind}-url", _SEND_BYTES + others)
    else:
        # Read first, since an encoder may decode it too and takes its base64 on trust.
        text = _as_text(media) if _TEXTUAL(mime_type) else None
        if matcher(profile.media)(mime_type) or not profile.is_certain("media"):
            return media
        if text is not None:
            notes.append(Note("document-inlined", "rewritten", "", f"{mime_type} is sent as text."))
            return text
        others = elsewhere(profile, lambda other: matcher(other.media)(mime_type))
    raise _refusal(profile, mime_type, kind, f"Remove it, or choose a model that reads it.{others}")


def _typed(media: Media, profile: Profile, notes: list[Note]) -> Media:
    """`media` of which only the kind is known, with the type that its first bytes show."""
    kind, data = media.mime_type.removesuffix("*"), media.data or ""
    shown = (each for start, each in _OPENINGS.items() if data.startswith(start))
    # No other document is taken without its type.
    usual = "text/plain" if kind == "application/" and media.data is not None else None
    if guess := next((each for each in shown if each.startswith(kind)), usual):
        notes.append(Note("media-typed", "rewritten", "", f"Media without a type is {guess}."))
        return replace(media, mime_type=guess)
    if profile.typed_media:
        text = f"{profile.label} needs the type of {media.mime_type}, so it is guessed by name."
        notes.append(Note("media-typed", "rewritten", "", text))
    return media


def note_lost_name(media: Media, profile: Profile, notes: list[Note]) -> None:
    """Which media keep a file name is the encoder's business, so it is asked."""
    probe = Message("user", (replace(media, data=media.data and "", filename=_PROBE),))
    if _PROBE.encode() not in dumps(codec(profile.dialect).encode_messages([probe])):
        text = f"{profile.dialect} has no place here for the file name {media.filename!r}."
        notes.append(Note("field-dropped", "dropped", "", text))


def fits_in_result(media: Media, profile: Profile, is_error: bool) -> bool:
    return (
        bool(matcher(profile.result_media)(media.mime_type))
        and (profile.error_media or not is_error)
        and (profile.result_media_urls or media.url is None)
    )


def _as_text(media: Media) -> Text:
    try:
        text = base64.urlsafe_b64decode(media.data or "").decode("utf-8", "replace")
    except ValueError:
        raise InputError(f"The data of a {media.mime_type} document is not base64.") from None
    return Text(f"{media.filename}:\n{text}" if media.filename else text, cache=media.cache)


def _refusal(profile: Profile, what: str, feature: str, fix: str = _SEND_BYTES) -> NotPortable:
    return NotPortable(
        f"{profile.label} cannot take {what} over {profile.dialect} ({feature}). {fix}",
        feature=feature,
    )
