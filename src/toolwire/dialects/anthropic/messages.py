"""The entries of `messages`.

Results and the user's words after them share one entry, except where the private key `_apart`
says that a result or the words began an entry of their own.
"""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from toolwire.core.errors import InputError
from toolwire.core.json import JSON
from toolwire.core.messages import Message, Origin, Part, Text, ToolResult
from toolwire.dialects.anthropic.blocks import decode_content, encode_block, encode_content
from toolwire.dialects.anthropic.tools import NAME
from toolwire.dialects.extras import extra_of, leftovers, restored
from toolwire.dialects.turns import message_from, results_joined
from toolwire.dialects.wire import plain_text

ORIGIN = Origin(NAME)

_FIELDS = frozenset({"role", "content"})
# How each role's plain text is written by default. An assistant's is a list, as in a reply.
_FORMS = {"user": "string", "system": "string", "assistant": "list"}


def decode_messages(entries: Sequence[Any], exact: bool = True) -> list[Message]:
    messages: list[Message] = []
    results: tuple[Part, ...]
    after_results = split = False
    for index, entry in enumerate(entries):
        role, content = entry["role"], entry.get("content")
        if role not in _FORMS:
            raise InputError(
                f"messages[{index}] has the role {role!r}. Use user, assistant or system."
            )
        is_text = type(content) is str
        if is_text and len(entry) == 2 and not (exact and (after_results or role == "assistant")):
            messages.append(Message(role, (Text(content),)))
            after_results = False
            continue
        parts = decode_content(content, exact)
        extra = leftovers(entry, _FIELDS) if len(entry) > 2 or content is None else None
        if role == "user" and ToolResult in map(type, parts):
            results = (
                parts if len(parts) == 1 else tuple([p for p in parts if type(p) is ToolResult])
            )
            if after_results:
                split, first = True, results[0]
                results = (replace(first, extra=extra_of(first.extra, _apart=True)), *results[1:])
            messages.append(message_from(ORIGIN, "tool", results, extra))
            if after_results := len(results) == len(parts):
                continue
            parts, extra = tuple([part for part in parts if type(part) is not ToolResult]), None
        elif exact and (form := "string" if is_text else "list") != _FORMS[role]:
            extra = extra_of(extra, _form=plain_text(parts) is not None and form)
        if exact and after_results and role == "user":
            extra = extra_of(extra, _apart=True)
        after_results = False
        messages.append(message_from(ORIGIN, role, parts, extra))
    return results_joined(messages) if split else messages


def encode_messages(messages: Sequence[Message]) -> list[JSON]:
    entries: list[JSON] = []
    after_results = False
    for message in messages:
        role, extra = message.role, message.extra
        if role == "tool":
            for part in message.parts:
                if not after_results or "_apart" in (part.extra or ()):
                    entries.append({"role": "user", "content": []})
                    after_results = True
                entries[-1]["content"].append(encode_block(part))
        elif after_results and role == "user" and "_apart" not in (extra or ()):
            entries[-1]["content"] += map(encode_block, message.parts)
        else:
            form = (extra and extra.get("_form")) or _FORMS[role]
            entries.append({"role": role, "content": encode_content(message.parts, form)})
        if extra:
            restored(entries[-1], extra)
        after_results &= role == "tool"
    return entries


def decode_system(system: Any) -> Message:
    parts = decode_content(system)
    listed = plain_text(parts) is not None and not isinstance(system, str)
    return message_from(ORIGIN, "system", parts, {"_form": "list"} if listed else None)
