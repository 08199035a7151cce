"""A payload, decoded and with its tools compiled. A loop's steps share all but their messages."""

from functools import lru_cache
from typing import Any

from msgspec.json import decode
from msgspec.structs import replace

from toolwire.core.errors import InputError
from toolwire.core.json import JSON
from toolwire.core.messages import Message
from toolwire.core.requests import Request
from toolwire.dialects.codec import Codec
from toolwire.dialects.parsing import decode_own_messages, decode_own_request
from toolwire.dialects.sdk_objects import finite, plain, wire_json
from toolwire.dialects.wire import plain_text
from toolwire.porting.builtin_choice import to_withhold
from toolwire.porting.extras import dropped_fields
from toolwire.porting.plan import Plan
from toolwire.profiles.profile import Profile

#: The most entries that any list at the top of a payload may have: messages, or tools.
MAX_ENTRIES = 100_000
# A list past that limit takes more than this.
_MOST_REMEMBERED_BYTES = 200_000
_MOST_SIGHTINGS = 1024
_sightings: set[int] = set()


def within_limits(payload: Any) -> Any:
    """`payload`, if none of its lists is too long."""
    for value in payload.values() if isinstance(payload, dict) else (payload,):
        if isinstance(value, list) and len(value) > MAX_ENTRIES:
            raise InputError(
                f"The payload has a list of {len(value):,} entries, and the limit is "
                f"{MAX_ENTRIES:,}. Shorten the conversation, or offer fewer tools."
            )
    return payload


def copied(payload: Any) -> Any:
    """`payload` as JSON that no one else holds. Raises `InputError` if it cannot be that."""
    return finite(plain(within_limits(payload)))


def prepared(payload: JSON, reader: Codec, profile: Profile) -> tuple[Request, Plan, bool]:
    """The request and its plan, and whether its messages may hold what other requests share."""
    key = reader.MESSAGES_FIELD
    if type(entries := payload.get(key)) is not list or len(entries) > MAX_ENTRIES:
        return *_compiled(copied(payload), reader, profile, False), True
    rest = {**payload, key: []}
    if len(text := wire_json(rest)) > _MOST_REMEMBERED_BYTES:
        request, plan = _compiled(within_limits(decode(text)), reader, profile, False)
        has_null = True
    else:
        request, plan, has_null = _latest(text, reader, profile)
    if has_null:  # That is what NaN or an infinity would have become.
        finite(rest)
    messages = decode_own_messages(plain(entries), reader, False)
    if request.messages:
        messages[:0] = request.messages
    return replace(request, messages=messages), plan, bool(request.messages or request.cache)


def plan_for(request: Request, profile: Profile, own: bool = False) -> Plan:
    if not request.tools and request.output is None:
        return _empty_plan(profile)
    withheld = to_withhold(request, request.tools, profile)
    return Plan(profile, request.tools, request.output, withheld=withheld, own=own)


@lru_cache(64)
def without(profile: Profile, *rules: str) -> Profile:
    # A payload does not say what its reasoning was bound to, so there is nothing to compare.
    return replace(profile, prefix_bound=False, **dict.fromkeys(rules, False))


def _unspelt(message: Message) -> Message:
    """Words without the record of how they were spelt, which would hide that they are ordinary."""
    if not message.extra or plain_text(message.parts) is None or dropped_fields(message.extra, ""):
        return message
    return Message(message.role, message.parts)


@lru_cache(1)
def _latest(text: bytes, reader: Codec, profile: Profile) -> tuple[Request, Plan, bool]:
    """To keep requests that never come again would cost each of them a fifth more."""
    if (mark := hash(text)) in _sightings:
        return _remembered(text, reader, profile)
    if len(_sightings) >= _MOST_SIGHTINGS:
        _sightings.clear()
    _sightings.add(mark)
    return _from_text(text, reader, profile)


def _from_text(text: bytes, reader: Codec, profile: Profile) -> tuple[Request, Plan, bool]:
    """The request, its plan, and whether it may hold a null, as more than a type's name."""
    has_null = b"null" in text and text.count(b"null") > text.count(b'"null')
    return *_compiled(decode(text), reader, profile, True), has_null


_remembered = lru_cache(32)(_from_text)
_empty_plan = lru_cache(64)(Plan)


def _compiled(payload: JSON, reader: Codec, profile: Profile, own: bool) -> tuple[Request, Plan]:
    request = decode_own_request(payload, reader)
    if request.messages:
        request = replace(request, messages=[*map(_unspelt, request.messages)])
    # Code that reads the target's calls without `restore` must still get what it declared.
    return request, plan_for(request, without(profile, "strict_reencodes"), own)
