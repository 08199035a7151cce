"""The `messages` of a Chat request.

Private keys: `_role` (`developer`), `_list` (content that need not have been a list), `_refusal`
and `_type` (Mistral's `document_url`).
"""

from collections.abc import Sequence
from typing import Any

from toolwire.core.errors import NotPortable
from toolwire.core.json import JSON
from toolwire.core.messages import (
    Media,
    Message,
    Opaque,
    Origin,
    Part,
    Reasoning,
    Role,
    Text,
    ToolCall,
    ToolResult,
)
from toolwire.dialects.extras import extra_of, leftovers, restored, spelt
from toolwire.dialects.openai_chat.tools import NAME
from toolwire.dialects.openai_shared import call_arguments, decode_media, file_name, media_url
from toolwire.dialects.turns import message_from
from toolwire.dialects.wire import arguments_text, picked, plain_text, present

ORIGIN = Origin(NAME)

_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")
_REASONING = frozenset(_REASONING_FIELDS)
# `parsed` and `parsed_arguments` are the SDK's own additions.
ASSISTANT_FIELDS = frozenset(
    {"role", "content", "refusal", "tool_calls", "function_call", "parsed", *_REASONING_FIELDS}
)
_CALL_FIELDS = frozenset({"id", "type", "index", "function", "custom", "cache_control"})
_FUNCTION_FIELDS = frozenset({"name", "arguments", "input", "parsed_arguments"})
_RESULT_FIELDS = frozenset({"role", "content", "tool_call_id", "name"})
_RESULT_ROLES = ("tool", "function")
_SPEAKERS = ("user", "assistant", "system")
_ROLES: dict[str, Role] = {"system": "system", "developer": "system", "user": "user"}
_MEDIA_KINDS = {"image_url": "image/*", "video_url": "video/*", "audio_url": "audio/*"}
_AUDIO_FORMATS = {"mpeg": "mp3", "x-wav": "wav", "wave": "wav"}


def decode_messages(entries: Sequence[Any], exact: bool = True) -> list[Message]:
    messages: list[Message] = []
    results: list[Part] = []
    free_text: set[str] = set()
    for entry in entries:
        role = entry["role"]
        if role in _RESULT_ROLES:
            if not results and messages:
                for call in messages[-1].parts:
                    if type(call) is ToolCall and call.free_text:
                        free_text.add(call.id)
            results.append(_decode_result(entry, free_text, exact))
            continue
        if results:
            messages.append(message_from(ORIGIN, "tool", tuple(results), None))
            results.clear()
            free_text.clear()
        if len(entry) == 2 and role in _SPEAKERS and type(text := entry.get("content")) is str:
            messages.append(Message(role, (Text(text),)))
        elif role == "assistant":
            parts = decode_assistant(entry, exact=exact)
            if entry.get("refusal"):
                parts.append(Text(entry["refusal"], extra={"_refusal": True}))
            extra = (
                None if ASSISTANT_FIELDS.issuperset(entry) else leftovers(entry, ASSISTANT_FIELDS)
            )
            messages.append(message_from(ORIGIN, role, tuple(parts), extra))
        else:
            messages.append(_decode_prompt(entry, exact))
    if results:
        messages.append(message_from(ORIGIN, "tool", tuple(results), None))
    return messages


def _decode_prompt(entry: JSON, exact: bool) -> Message:
    role, extra = entry["role"], leftovers(entry, ("role", "content"))
    if exact and role == "developer":
        extra = extra_of(extra, _role=role)
    return message_from(ORIGIN, _ROLES[role], _decode_content(entry.get("content"), exact), extra)


def decode_assistant(entry: JSON, *, cut: bool = False, exact: bool = True) -> list[Part]:
    """The reasoning, content and calls of a message, in that order."""
    parts: list[Part] = []
    if not _REASONING.isdisjoint(entry):
        state = leftovers(picked(entry, _REASONING_FIELDS), ())
        parts += [Reasoning(reasoning_text(state), state)] if state else ()
    if (content := entry.get("content")) is not None:
        parts += _decode_content(content, exact)
    for wire in entry.get("tool_calls") or ():
        parts.append(_decode_call(wire, cut, exact))
    if (legacy := entry.get("function_call")) and legacy.get("name"):
        # Some servers repeat a call in the legacy field. Anything else there is a call too.
        call = _decode_call({"function": legacy}, cut, exact)
        twins = [one.args for one in parts if type(one) is ToolCall and one.name == call.name]
        if not twins or call.args not in (*twins, {}, None):
            parts.append(call)
    return parts


def reasoning_text(fields: JSON) -> str:
    """The thinking in a message or a delta. Servers that give it twice give the same words."""
    text = fields.get("reasoning_content") or fields.get("reasoning")
    if text and isinstance(text, str):
        return text
    details = fields.get("reasoning_details") or ()
    return "".join([detail.get("text") or detail.get("summary") or "" for detail in details])


def thinking_text(chunk: JSON) -> str:
    """The words of one of Mistral's `thinking` chunks."""
    thinking = chunk.get("thinking") or ""
    return thinking if isinstance(thinking, str) else "".join(c.get("text", "") for c in thinking)


def _decode_call(wire: JSON, cut: bool, exact: bool) -> ToolCall:
    if len(wire) == 3 and wire.get("type") == "function" and type(id := wire.get("id")) is str:
        fields = wire["function"]
        if len(fields) == 2 and type(text := fields.get("arguments")) is str and text[:1] == "{":
            return ToolCall(id, fields["name"], text)
    custom = wire.get("type") == "custom"
    kind = "custom" if custom else "function"
    fields = wire[kind]
    inner = {kind: leftovers(fields, _FUNCTION_FIELDS)}
    extra = extra_of(
        leftovers(wire, _CALL_FIELDS), picked(wire, ("index",)) if exact else None, **inner
    )
    return ToolCall(
        str(wire.get("id") or ""),
        fields["name"],
        (fields.get("input") or "") if custom else call_arguments(fields.get("arguments"), cut=cut),
        free_text=custom,
        cache=wire.get("cache_control"),
        extra=extra,
    )


def _decode_result(entry: JSON, free_text: set[str], exact: bool) -> ToolResult:
    call_id, name = entry.get("tool_call_id") or "", entry.get("name") or ""
    content = entry.get("content")
    if type(content) is str and len(entry) == 3 and call_id and not free_text:
        return ToolResult(call_id, "", (Text(content),))
    extra = leftovers(entry, _RESULT_FIELDS)
    if exact and name and entry["role"] == "tool":
        extra = extra_of(extra, {"name": name})
    parts = _decode_content(arguments_text(content) if type(content) is dict else content, exact)
    return ToolResult(call_id, name, parts, free_text=call_id in free_text, extra=extra)


def _decode_content(content: Any, exact: bool) -> tuple[Any, ...]:
    if isinstance(content, str):
        return (Text(content),)
    if content is None:
        return ()
    return tuple([_decode_part(wire, exact and len(content) == 1) for wire in content])


def _decode_part(wire: JSON, alone: bool) -> Part:
    kind = wire["type"]
    if kind == "text" and len(wire) == 2 and not alone:
        return Text(wire[kind])
    value, cache = wire.get(kind), wire.get("cache_control")
    rest = leftovers(wire, ("type", kind, "cache_control"))
    if kind in ("text", "refusal"):
        extra = extra_of(rest, _refusal=kind == "refusal", _list=alone and not cache)
        return Text(wire[kind], cache=cache, extra=extra)
    if kind == "thinking":
        return Reasoning(thinking_text(wire), wire)
    if kind in _MEDIA_KINDS:
        fields = {"url": value} if isinstance(value, str) else wire[kind]
        stated = {"detail": "auto"} if fields.get("detail") == "auto" else {}
        unread = {kind: leftovers(fields, ("url", *stated))}
        extra = extra_of(rest, stated and {kind: stated}, **unread)
        return decode_media(_MEDIA_KINDS[kind], fields["url"], {}, cache=cache, extra=extra)
    if kind == "input_audio" and isinstance(value, dict):
        subtype = "mpeg" if value["format"] == "mp3" else value["format"]
        extra = extra_of(rest, input_audio=leftovers(value, ("data", "format")))
        return Media(f"audio/{subtype}", value["data"], cache=cache, extra=extra)
    if kind == "file" and isinstance(value, dict):
        extra = extra_of(rest, file=leftovers(value, ("file_data", "file_id", "filename")))
        return decode_media(
            "application/*", value.get("file_data"), value, cache=cache, extra=extra
        )
    if kind == "document_url":
        extra = extra_of(rest, _type=kind)
        return decode_media("application/*", value, {}, cache=cache, extra=extra)
    # What a model added can be left out elsewhere. What a user attached cannot.
    return Opaque(wire, essential=None if kind in ("reference", "redacted_thinking") else kind)


def encode_messages(messages: Sequence[Message]) -> list[JSON]:
    entries: list[JSON] = []
    # A tool message holds only text, so the results' media follow the last of them.
    attachments: list[Part] = []
    for message in messages:
        if message.role == "tool":
            for result in message.parts:
                if type(result) is ToolResult:
                    entries.append(_encode_result(result, attachments))
            continue
        if attachments:
            entries.append({"role": "user", "content": _encode_content(attachments)})
            attachments = []
        entry: JSON
        if not message.extra and (text := plain_text(message.parts)) is not None:
            entry = {"role": message.role, "content": text}
        elif message.role == "assistant":
            entry = encode_assistant(message.parts)
            if entry["content"] is None and "tool_calls" not in entry:
                entry["content"] = ""
        else:
            role = spelt(message.extra, "_role") if message.role == "system" else None
            entry = {"role": role or message.role, "content": _encode_content(message.parts)}
        entries.append(restored(entry, message.extra) if message.extra else entry)
    if attachments:
        entries.append({"role": "user", "content": _encode_content(attachments)})
    return entries


def encode_assistant(parts: Sequence[Part]) -> JSON:
    entry: JSON = {"role": "assistant", "content": None}
    content: list[Part] = []
    for part in parts:
        if type(part) is ToolCall:
            entry.setdefault("tool_calls", []).append(_encode_call(part))
        elif type(part) is Reasoning and "type" not in part.data:
            entry.update(part.data)
        elif type(part) is Media:
            raise NotPortable(
                f"{NAME} has no place for {part.mime_type} in an assistant's turn.",
                feature="assistant-media",
            )
        else:
            content.append(part)
    if content:
        entry["content"] = _encode_content(content)
    return entry


def _encode_call(call: ToolCall) -> JSON:
    kind, field = ("custom", "input") if call.free_text else ("function", "arguments")
    wire: JSON = {"id": call.id, "type": kind, kind: {"name": call.name, field: call.arguments}}
    if call.cache:
        wire["cache_control"] = call.cache
    return restored(wire, call.extra) if call.extra else wire


def _encode_result(result: ToolResult, attachments: list[Part]) -> JSON:
    if not (result.extra or result.cache) and (text := plain_text(result.parts)) is not None:
        return {"role": "tool", "tool_call_id": result.call_id, "content": text}
    parts: list[Part] = [part for part in result.parts if type(part) is not Media]
    if len(parts) < len(result.parts):
        attachments.append(Text(f"Attached to the result of call {result.call_id}:"))
        attachments += [part for part in result.parts if isinstance(part, Media)]
        parts = parts or [Text("The result is attached to the next user message.")]
    content = _encode_content(parts)
    if result.cache and content:
        content = [_encode_part(part) for part in parts]
        content[-1] = {**content[-1], "cache_control": result.cache}
    entry = {"role": "tool", "tool_call_id": result.call_id, "content": content}
    return restored(entry, result.extra)


def _encode_content(parts: Sequence[Part]) -> str | list[JSON]:
    if (text := plain_text(parts)) is not None:
        return text
    return [_encode_part(part) for part in parts] or ""


def _encode_part(part: Part) -> JSON:
    match part:
        case Text():
            kind = "refusal" if spelt(part.extra, "_refusal") else "text"
            wire: JSON = {"type": kind, kind: part.text}
        case Media():
            kind, value = _encode_media(part)
            wire = {"type": kind, kind: value}
        case Reasoning() | Opaque():
            wire = dict(part.data)
        case _:
            raise NotPortable(
                f"{NAME} has calls only in assistant turns, and results only in tool turns.",
                feature="misplaced-call",
            )
    if part.cache:
        wire["cache_control"] = part.cache
    return restored(wire, part.extra)


def _encode_media(media: Media) -> tuple[str, Any]:
    family, _, subtype = media.mime_type.partition("/")
    if spelt(media.extra, "_type"):
        return "document_url", media_url(media)
    if family == "audio" and media.data is not None:
        return "input_audio", {"data": media.data, "format": _AUDIO_FORMATS.get(subtype, subtype)}
    if f"{family}_url" in _MEDIA_KINDS and not media.file_id:
        return f"{family}_url", {"url": media_url(media)}
    file = present(filename=file_name(media), file_data=media_url(media), file_id=media.file_id)
    return "file", file
