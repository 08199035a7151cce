"""The entries of `contents`.

Neighbouring model turns are written as one, since a call must follow a user's turn, unless the
private key `_apart` says that they came as two.
"""

from collections.abc import Container, Iterator, Sequence
from itertools import groupby
from typing import Any

from toolwire.core.errors import InputError
from toolwire.core.json import JSON
from toolwire.core.messages import Message, Origin, Role, Text, ToolResult
from toolwire.dialects.extras import extra_of, leftovers, restored
from toolwire.dialects.gemini.keys import listed, tidy
from toolwire.dialects.gemini.parts import decode_part, encode_part
from toolwire.dialects.gemini.tools import NAME
from toolwire.dialects.turns import message_from, results_joined

ORIGIN = Origin(NAME)
# "skip_thought_signature_validator" in base64: Google's stand-in for another model's call.
PLACEHOLDER_SIGNATURE = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="

_FIELDS = frozenset({"role", "parts"})
_ROLES: dict[str, Role] = {
    "user": "user",
    "model": "assistant",
    "assistant": "assistant",
    "function": "user",
    "tool": "user",
    "system": "system",
}


def decode_messages(entries: Sequence[Any], exact: bool = True) -> list[Message]:
    messages: list[Message] = []
    previous, split = None, False
    for index, entry in _contents(entries):
        extra = None
        if not _FIELDS.issuperset(entry):
            entry = as_content(entry)
            extra = leftovers(entry, _FIELDS)
        word = entry.get("role") or "user"
        if (role := _ROLES.get(word.lower())) is None:
            raise InputError(f"contents[{index}] has the role {word!r}. Use user or model.")
        parts = tuple([decode_part(part) for part in listed(entry.get("parts"))])
        if role == "assistant" == previous:
            extra = extra_of(extra, _apart=exact)
        elif role == "user" and ToolResult in map(type, parts):
            results = tuple([part for part in parts if type(part) is ToolResult])
            messages.append(message_from(ORIGIN, "tool", results, extra))
            split |= previous == "tool"
            if len(results) == len(parts):
                previous = "tool"
                continue
            parts, extra = tuple([part for part in parts if type(part) is not ToolResult]), None
        messages.append(message_from(ORIGIN, role, parts, extra))
        previous = role
    return results_joined(messages) if split else messages


def encode_messages(messages: Sequence[Message], spellings: Container[str] = ()) -> list[JSON]:
    ids, media = "no-call-ids" not in spellings, "media-after-results" not in spellings
    contents: list[JSON] = []
    previous = None
    for message in messages:
        role, extra = message.role, message.extra
        parts = [encode_part(part, ids, media) for part in message.parts]
        if role == previous and role in ("assistant", "tool") and "_apart" not in (extra or ()):
            contents[-1]["parts"] += parts
        else:
            contents.append({"role": "model" if role == "assistant" else "user", "parts": parts})
        if extra:
            restored(contents[-1], extra)
        previous = role
        if role == "tool" and not media and (moved := _attachments(message)):
            contents.append({"role": "user", "parts": moved})
            previous = "user"
    if "placeholder-signatures" in spellings:
        for content in contents:
            for part in content["parts"]:
                if "functionCall" in part:
                    part.setdefault("thoughtSignature", PLACEHOLDER_SIGNATURE)
                    break
    return contents


def is_content(entry: Any) -> bool:
    return isinstance(entry, dict) and not (entry and _FIELDS.isdisjoint(entry))


def _contents(entries: Any) -> Iterator[tuple[int, JSON]]:
    """Each content and its index. As in the SDK, neighbouring bare parts form one."""

    def speaker(pair: tuple[int, Any]) -> str | None:
        entry = pair[1]
        if is_content(entry) or isinstance(entry, list | tuple):
            return None
        return "model" if isinstance(entry, dict) and "functionCall" in tidy(entry) else "user"

    for role, run in groupby(enumerate(listed(entries)), speaker):
        if role:
            indexes, parts = zip(*run, strict=True)
            yield indexes[0], {"role": role, "parts": list(parts)}
        else:
            yield from ((at, one if isinstance(one, dict) else {"parts": one}) for at, one in run)


def as_content(entry: Any) -> JSON:
    """A tidy content, from one that may be just its text or its parts."""
    entry = tidy(entry)
    return entry if isinstance(entry, dict) and entry.keys() & _FIELDS else {"parts": entry}


def _attachments(message: Message) -> list[JSON]:
    """The media of each result, after words that say whose they are."""
    parts: list[JSON] = []
    for result in message.parts:
        if isinstance(result, ToolResult) and (
            media := [encode_part(part) for part in result.parts if not isinstance(part, Text)]
        ):
            parts += {"text": f"Attached to the result of {result.name}:"}, *media
    return parts
