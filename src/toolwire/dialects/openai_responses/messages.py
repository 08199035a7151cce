"""The items of `input` and `output`. An assistant's consecutive items form one message.

Private keys: `_role` on a system message that was an item, `_item` for an item's own fields on the
first part made from it, and `_after` for the id of the reasoning that the item followed.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from msgspec.structs import replace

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
from toolwire.core.tools import Declaration
from toolwire.dialects.extras import extra_of, leftovers, restored, spelt
from toolwire.dialects.openai_responses.content import (
    Content,
    decode_content,
    encode_content,
    encode_part,
)
from toolwire.dialects.openai_responses.tools import NAME, decode_tools
from toolwire.dialects.openai_shared import call_arguments
from toolwire.dialects.sdk_objects import exact_text
from toolwire.dialects.turns import message_from
from toolwire.dialects.wire import picked

ORIGIN = Origin(NAME)

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
}
_IDENTITY = ("id", "status")
_MESSAGE_FIELDS = frozenset({"type", "role", "content", *_IDENTITY})
_RESULT_FIELDS = frozenset({"type", "call_id", "output", *_IDENTITY})
# `parsed_arguments` is the SDK's own addition.
_CALL_FIELDS = frozenset(
    {"type", "call_id", "name", "namespace", "arguments", "input", "parsed_arguments", *_IDENTITY}
)
# What a built-in tool was asked and what it found, as against ids and encrypted state.
_TELLING = ("name", "action", "operation", "arguments", "input", "queries", "code")
_TELLING_RESULTS = ("output", "outputs", "results", "result", "error")
# These stand for history that only the issuer can read.
_ESSENTIAL = ("item_reference", "compaction")


def decode_messages(entries: Sequence[Any], exact: bool = True) -> list[Message]:
    messages: list[Message] = []
    hosted: set[Any] = set()

    def role_of(item: JSON) -> Role:
        """What ran in the provider's container was not sent by the user."""
        if isinstance(place := item.get("environment"), dict) and place.get("type") != "local":
            hosted.add(item.get("call_id"))
        ran = item.get("type") == "shell_call_output" and item.get("call_id") in hosted
        return "assistant" if ran else _role(item)

    for role, run in groupby(entries, role_of):
        if role == "assistant":
            messages.append(message_from(ORIGIN, role, tuple(decode_assistant(run)), None))
        elif role == "tool":
            messages.append(message_from(ORIGIN, role, tuple(map(_decode_result, run)), None))
        else:
            messages += [_decode_message(item, role, exact) for item in run]
    return messages


def _kind(item: JSON) -> str:
    return item.get("type") or ("item_reference" if item.keys() == {"id"} else "message")


def _role(item: JSON) -> Role:
    kind = _kind(item)
    if kind == "message":
        return _ROLES[item["role"]]
    if kind in ("function_call_output", "custom_tool_call_output"):
        return "tool"
    from_client = kind.endswith(("_call_output", "_response", "_trigger", "_tools", "_update"))
    if kind == "tool_search_output":
        from_client = item.get("execution") == "client"
    return "user" if from_client and kind != "mcp_list_tools" else "assistant"


def _decode_message(item: JSON, role: Role, exact: bool) -> Message:
    if _kind(item) != "message":
        return message_from(ORIGIN, role, (_decode_opaque(item),), None)
    extra = leftovers(item, _MESSAGE_FIELDS) if len(item) > 2 else None
    if exact and (len(item) > 2 or role == "system"):
        stated = picked(item, ("type", *_IDENTITY))
        extra = extra_of(extra, stated, _role=role == "system" and item["role"])
    return message_from(ORIGIN, role, tuple(decode_content(item["content"])), extra)


def _decode_result(item: JSON) -> ToolResult:
    output = item.get("output")
    if not isinstance(output, str | list):
        output = "" if output is None else exact_text(output)
    return ToolResult(
        item.get("call_id") or "",
        "",
        tuple(decode_content(output)),
        free_text=item["type"] == "custom_tool_call_output",
        extra=extra_of(leftovers(item, _RESULT_FIELDS), picked(item, _IDENTITY)),
    )


def decode_assistant(items: Iterable[JSON], *, cut: bool = False) -> list[Part]:
    parts: list[Part] = []
    after = None
    for item in items:
        kind = _kind(item)
        if kind == "reasoning":
            parts.append(Reasoning(reasoning_text(item), leftovers(item, ()) or {}))
            after = item.get("id")
        elif kind == "message":
            first, *others = decode_content(item["content"]) or [Text("", extra={"_list": True})]
            own = leftovers(item, ("role", "content")) or {}
            extra = {**(extra_of(first.extra, _after=after) or {}), "_item": own}
            parts += [replace(first, extra=extra), *others]
        elif is_client_call(item):
            parts.append(_decode_call(item, after, cut))
        else:
            parts.append(_decode_opaque(item))
    return parts


def is_client_call(item: JSON) -> bool:
    # xAI reports the searches that it ran itself as custom calls.
    kind, call_id = item.get("type"), item.get("call_id") or ""
    return kind == "function_call" or (kind == "custom_tool_call" and call_id[:3] != "xs_")


def reasoning_text(item: JSON) -> str:
    sections = item.get("summary") or item.get("content") or ()
    return "\n\n".join([section.get("text") or "" for section in sections])


def _decode_call(item: JSON, after: str | None, cut: bool) -> ToolCall:
    custom = item["type"] == "custom_tool_call"
    own = picked(item, _IDENTITY)
    return ToolCall(
        item.get("call_id") or "",
        item["name"],
        (item.get("input") or "") if custom else call_arguments(item.get("arguments"), cut=cut),
        namespace=item.get("namespace"),
        free_text=custom,
        extra=extra_of(leftovers(item, _CALL_FIELDS), _item=own, _after=own and after),
    )


def _decode_opaque(item: JSON) -> Opaque:
    kind = _kind(item)
    if kind in ("tool_search_output", "additional_tools"):
        added = [tool for tool in decode_tools(item["tools"]) if isinstance(tool, Declaration)]
        return Opaque(item, tools=tuple(added))
    # A generated image or a screenshot is base64, which tells a model nothing as text.
    pictorial = kind in ("image_generation_call", "computer_call_output")
    told = picked(item, _TELLING if pictorial else _TELLING + _TELLING_RESULTS)
    text = f"[{kind}: {exact_text(told)}]" if told else ""
    return Opaque(item, text, essential=kind if kind in _ESSENTIAL else None)


def encode_messages(messages: Sequence[Message]) -> list[JSON]:
    items: list[JSON] = []
    for message in messages:
        role, parts = message.role, message.parts
        if len(parts) == 1 and not message.extra:
            # Most messages are one item, with nothing to put back.
            if type(only := parts[0]) is Text and not only.extra:
                if role == "assistant":
                    items.append({"type": "message", "role": role, "content": only.text})
                else:
                    items.append({"role": role, "content": only.text})
                continue
            if type(only) is not Media and not only.extra:
                items.append(_encode_item(only))
                continue
        items += encode_assistant(parts) if role == "assistant" else _encode_input(message)
    return items


def _encode_input(message: Message) -> Iterator[JSON]:
    role = spelt(message.extra, "_role") if message.role == "system" else None
    for are_content, run in groupby(message.parts, _is_content):
        parts: list[Any] = list(run)
        if are_content:
            item = {"role": role or message.role, "content": encode_content(parts)}
            yield restored(item, message.extra)
        else:
            yield from map(_encode_item, parts)


def _is_content(part: Part) -> bool:
    return type(part) in (Text, Media) or bool(part.extra and part.extra.get("_content"))


def encode_assistant(parts: Sequence[Part]) -> list[JSON]:
    # OpenAI refuses an item's id without the reasoning that came before it.
    reasoning = {str(part.data.get("id")) for part in parts if isinstance(part, Reasoning)}
    runs: list[list[Any]] = []
    for part in parts:
        continues = _is_content(part) and spelt(part.extra, "_item") is None
        if continues and runs and _is_content(runs[-1][0]):
            runs[-1].append(part)
        else:
            runs.append([part])
    items = []
    for run in runs:
        own = spelt(run[0].extra, "_item")
        if own and (after := spelt(run[0].extra, "_after")) and str(after) not in reasoning:
            own = leftovers(own, _IDENTITY)
        is_message = _is_content(run[0])
        items.append(_encode_answer(run, own) if is_message else _encode_item(run[0]) | (own or {}))
    return items


def _encode_answer(parts: list[Content], own: JSON | None) -> JSON:
    listed = False
    for part in parts:
        if isinstance(part, Media):
            raise NotPortable(
                f"{NAME} has no place for {part.mime_type} in an assistant's turn.",
                feature="assistant-media",
            )
        if part.extra and any(map(part.extra.get, ("_list", "_refusal", "_content"))):
            listed = True
    content: str | list[JSON]
    if listed:
        content = [encode_part(part, "output_text") for part in parts]
    else:
        content = "".join([part.text for part in parts if isinstance(part, Text)])
    # llama.cpp knows an assistant's message only by its type.
    return {
        **({"type": "message"} if own is None else own),
        "role": "assistant",
        "content": content,
    }


def _encode_item(part: Part) -> JSON:
    if type(part) is ToolCall:
        custom = part.free_text
        item: JSON = {
            "type": "custom_tool_call" if custom else "function_call",
            "call_id": part.id,
            "name": part.name,
            "input" if custom else "arguments": part.arguments,
        }
        if part.namespace:
            item["namespace"] = part.namespace
    elif type(part) is ToolResult:
        kind = "custom_tool_call_output" if part.free_text else "function_call_output"
        item = {"type": kind, "call_id": part.call_id, "output": encode_content(part.parts)}
    elif type(part) is Reasoning:
        item = {"type": "reasoning", "summary": [], **part.data}
    else:
        assert isinstance(part, Opaque)
        item = dict(part.data)
    return restored(item, part.extra) if part.extra else item
