"""Content blocks, as requests and replies both hold them.

A private `_form` in `extra` says that content came as a `list` or a `string` where we would have
chosen the other.
"""

from binascii import a2b_base64, b2a_base64
from collections.abc import Sequence
from typing import Any, assert_never

from toolwire.core.errors import InputError, NotPortable
from toolwire.core.json import JSON, valid_text
from toolwire.core.messages import Media, Opaque, Part, Reasoning, Text, ToolCall, ToolResult
from toolwire.core.tools import Declaration
from toolwire.dialects.anthropic.tools import NAME, decode_tools
from toolwire.dialects.extras import extra_of, leftovers, restored, set_aside
from toolwire.dialects.turns import in_words
from toolwire.dialects.wire import arguments_text, flag, object_arguments, plain_text

# The SDK adds `parsed_output`, which the API would refuse.
_TEXT = frozenset({"type", "cache_control", "text", "parsed_output"})
_CALL = frozenset({"type", "cache_control", "id", "name", "input"})
_RESULT = frozenset({"type", "cache_control", "tool_use_id", "content"})
_MEDIA = frozenset({"type", "cache_control", "source", "title"})
_SOURCE = frozenset({"type", "media_type", "data", "url", "file_id"})
_OF_A_RESULT = frozenset({Text, Media, Opaque})
_CALL_DEFAULTS = {"caller": {"type": "direct"}}
_RESULT_DEFAULTS = {"is_error": False, "status": "completed"}


def decode_content(content: Any, exact: bool = True) -> tuple[Part, ...]:
    if isinstance(content, str):
        return (Text(content),)
    parts = []
    for block in (content,) if type(content) is dict else () if content is None else content:
        parts.append(decode_block(block, exact))
    return tuple(parts)


def encode_content(parts: Sequence[Part], form: str = "string") -> str | list[JSON]:
    if form == "string" and (text := plain_text(parts)) is not None:
        return text
    return [encode_block(part) for part in parts]


def decode_block(block: JSON, exact: bool = True) -> Part:
    kind, cache = block["type"], block.get("cache_control")
    if kind == "text":
        extra = leftovers(block, _TEXT) if len(block) > 2 else None
        return Text(block["text"], cache=cache, extra=extra)
    if kind == "tool_use":
        extra = None if _CALL.issuperset(block) else _unread(block, _CALL, _CALL_DEFAULTS, exact)
        arguments = arguments_text(block.get("input"))
        return ToolCall(block.get("id") or "", block["name"], arguments, cache=cache, extra=extra)
    if kind == "tool_result":
        return _decode_result(block, exact)
    if kind in ("thinking", "redacted_thinking"):
        return Reasoning(block.get("thinking") or "", block)
    if kind in ("image", "document") and (media := _decode_media(block)):
        return media
    return _opaque(block)


def encode_block(part: Part) -> JSON:
    block: JSON
    if isinstance(part, Text):
        block = {"type": "text", "text": part.text}
    elif isinstance(part, ToolCall):
        args = object_arguments(part, NAME)
        block = {"type": "tool_use", "id": part.id, "name": part.name, "input": args}
    elif isinstance(part, ToolResult):
        block = _encode_result(part)
    elif isinstance(part, Media):
        block = _encode_media(part)
    elif isinstance(part, Reasoning | Opaque):
        block = dict(part.data)
    else:
        assert_never(part)
    if part.cache:
        block["cache_control"] = part.cache
    return restored(block, part.extra) if part.extra else block


def _unread(block: JSON, known: frozenset[str], defaults: JSON, exact: bool) -> JSON | None:
    rest = leftovers(block, known)
    return (
        set_aside(rest, defaults)
        if rest and (exact or not rest.items() <= defaults.items())
        else None
    )


def _decode_result(block: JSON, exact: bool) -> ToolResult:
    content = block.get("content")
    if len(block) == 3 and type(content) is str and (call_id := block.get("tool_use_id")):
        return ToolResult(call_id, "", (Text(content),))
    parts: Any = decode_content(content, exact)
    rest = _unread(block, _RESULT, _RESULT_DEFAULTS, exact) or {}
    if not isinstance(content, str):
        if not _OF_A_RESULT.issuperset(map(type, parts)):
            raise InputError("A tool_result holds a call, a result or thinking. Send it as text.")
        if exact and (content == [] or plain_text(parts) is not None):
            rest["_form"] = "list"
    return ToolResult(
        block.get("tool_use_id") or "",
        "",
        parts,
        flag("is_error", rest.pop("is_error", None)) or rest.get("status") == "failed",
        cache=block.get("cache_control"),
        extra=rest or None,
    )


def _encode_result(result: ToolResult) -> JSON:
    block: JSON = {"type": "tool_result", "tool_use_id": result.call_id}
    extra = result.extra or {}
    if result.parts:
        block["content"] = encode_content(result.parts, extra.get("_form", "string"))
    # The API refuses the two together.
    if result.is_error and "status" not in extra:
        block["is_error"] = True
    return block


def _decode_media(block: JSON) -> Media | None:
    source, image = block["source"], block["type"] == "image"
    place: JSON
    match source["type"]:
        case "base64":
            mime_type, place = source["media_type"], {"data": source["data"]}
        case "text":
            data = b2a_base64(valid_text(source["data"]).encode(), newline=False).decode()
            mime_type, place = "text/plain", {"data": data}
        case "url":
            mime_type, place = "image/*" if image else "application/pdf", {"url": source["url"]}
        case "file":
            mime_type = "image/*" if image else "application/*"
            place = {"file_id": source["file_id"]}
        case _:
            return None
    return Media(
        mime_type,
        filename=block.get("title"),
        cache=block.get("cache_control"),
        extra=extra_of(leftovers(block, _MEDIA), source=leftovers(source, _SOURCE)),
        **place,
    )


def _encode_media(media: Media) -> JSON:
    family = media.mime_type.partition("/")[0]
    if family in ("audio", "video"):
        raise NotPortable(f"Anthropic takes no {family}. Send a transcript.", feature=family)
    if media.file_id:
        source = {"type": "file", "file_id": media.file_id}
    elif media.data is None:
        source = {"type": "url", "url": media.url or ""}
    elif family == "text":
        text = a2b_base64(media.data).decode(errors="replace")
        source = {"type": "text", "media_type": "text/plain", "data": text}
    else:
        mime_type = "application/pdf" if media.mime_type == "application/*" else media.mime_type
        source = {"type": "base64", "media_type": mime_type, "data": media.data}
    if family == "image":
        return {"type": "image", "source": source}
    block = {"type": "document", "source": source}
    return {**block, "title": media.filename} if media.filename else block


def _opaque(block: JSON) -> Opaque:
    """A block of Anthropic's own, with what it would mean to another provider."""
    text, essential, changes = "", None, []
    match block["type"]:
        case "tool_reference":
            text = f"The tool {block['tool_name']} is now available."
        case "tool_addition" | "tool_removal":
            tool, changes = block["tool"], [block]
            name = (tool.get("definition") or tool).get("name") or tool.get("server_name")
            state = "now" if block["type"] == "tool_addition" else "no longer"
            text = f"The tool {name} is {state} available."
        case "compaction":
            text, changes = block.get("content") or "", block.get("tool_changes") or []
            essential = "compaction" if not text and block.get("encrypted_content") else None
        case "search_result":
            heading = (block.get("title"), block.get("source"))
            text = "\n".join(filter(None, (*heading, _words(block.get("content")))))
        case "document" | "image":
            content = block["source"].get("content")
            text = "\n".join(filter(None, (block.get("title"), _words(content))))
            parts = decode_content(content)
            if not parts or not all(isinstance(part, Text) for part in parts):
                essential = f"{block['type']}-source"
        case "container_upload":
            essential = "container-upload"
        case kind if kind.endswith(("_tool_use", "_tool_result")):
            text = in_words(kind, block)
    data = dict(block)
    cache = data.pop("cache_control", None)
    return Opaque(data, text, _added(changes) if changes else (), essential, cache=cache)


def _added(changes: list[JSON]) -> tuple[Declaration, ...]:
    tools = decode_tools([found for c in changes if (found := c["tool"].get("definition"))])
    return tuple(tool for tool in tools if isinstance(tool, Declaration))


def _words(content: Any) -> str:
    return "\n".join(part.text for part in decode_content(content) if isinstance(part, Text))
