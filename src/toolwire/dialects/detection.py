"""Which dialect a payload is in, told from its shape."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from toolwire.core.errors import InputError
from toolwire.core.json import JSON
from toolwire.core.tools import DIALECTS, Builtin, Declaration, Dialect
from toolwire.dialects.codec import codec
from toolwire.dialects.extras import leftovers
from toolwire.dialects.guards import MISSHAPEN, check_tools, fault
from toolwire.dialects.sdk_objects import plain
from toolwire.dialects.wire import schema_or_empty

_GEMINI_REPLY = frozenset(
    {"candidates", "promptFeedback", "prompt_feedback", "usageMetadata", "usage_metadata"}
)
_REPLY = _GEMINI_REPLY | {"choices", "output", "object", "type", "stop_reason", "error"}
_RESPONSES_REQUEST = frozenset({"input", "instructions", "previous_response_id", "conversation"})
_REQUEST = _RESPONSES_REQUEST | {"messages", "contents"}
_ANTHROPIC_REQUEST = frozenset({"system", "stop_sequences", "anthropic_version", "output_config"})
_ANTHROPIC_CHOICES = ("auto", "any", "tool", "none")
_CHAT_REQUEST = frozenset(
    {"max_completion_tokens", "response_format", "reasoning_effort", "parallel_tool_calls", "n"}
    | {"stream_options", "functions", "stop", "seed", "presence_penalty", "frequency_penalty"}
    | {"logprobs", "logit_bias", "store", "user", "prompt_cache_key", "reasoning", "verbosity"}
)
_CHAT_MESSAGE = frozenset({"tool_calls", "function_call", "reasoning_content", "tool_call_id"})
_PART_TYPES: dict[str, Dialect] = {
    **dict.fromkeys(("image_url", "input_audio", "file", "document_url"), "openai-chat"),
    **dict.fromkeys(("input_text", "output_text", "input_image", "input_file"), "openai-responses"),
    **dict.fromkeys(("image", "document", "redacted_thinking", "search_result"), "anthropic"),
}
_SCHEMA_KEYS = ("parameters", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
_SAY_WHICH = f"Name its dialect: {', '.join(DIALECTS)}."


def payload_kind(payload: Any) -> Literal["request", "reply", "tools"]:
    if isinstance(payload, list):
        return "tools"
    if isinstance(payload, dict):
        if not _REPLY.isdisjoint(payload) and (_reply_dialect(payload) or payload.get("error")):
            return "reply"
        if not _REQUEST.isdisjoint(payload) or isinstance(payload.get("prompt"), dict):
            return "request"
        if payload.keys() & {"tools", "result", "name", "type"} or _tool_dialect(payload):
            return "tools"
    raise InputError(
        "The payload is not a request, a reply or a list of tools in any dialect. A request has "
        "`messages`, `input` or `contents`; a reply has `choices`, `output`, `content` or "
        "`candidates`."
    )


def reply_dialect(body: JSON) -> Dialect:
    """The dialect of a reply, or of one event of a stream."""
    if dialect := isinstance(body, dict) and _reply_dialect(body):
        return dialect
    raise InputError(f"This does not look like a model's reply. {_SAY_WHICH}")


def _reply_dialect(body: JSON) -> Dialect | None:
    if "choices" in body:
        return "openai-chat"
    if not _GEMINI_REPLY.isdisjoint(body):
        return "gemini"
    if "output" in body or body.get("object") == "response":
        return "openai-responses"
    if "type" in body:
        if (kind := str(body["type"])).startswith("response."):
            return "openai-responses"
        if kind.startswith(("message", "content_block")) or kind == "ping":
            return "anthropic"
    return "anthropic" if "stop_reason" in body else None


def request_dialect(body: JSON) -> Dialect:
    """A request of plain text that Chat and Anthropic would both read alike counts as Chat."""
    if isinstance(body, dict) and "contents" in body:
        return "gemini"
    if isinstance(body, dict) and "messages" in body:
        return _chat_or_anthropic(body)
    if isinstance(body, dict) and body.keys() & {"prompt", *_RESPONSES_REQUEST}:
        return "openai-responses"
    raise InputError("This is no request: it has no `messages`, `input` or `contents`.")


def _chat_or_anthropic(body: JSON) -> Dialect:
    messages = _objects(body["messages"])
    signs = {*map(_message_dialect, messages), *map(_tool_dialect, _objects(body.get("tools")))}
    if {"openai-chat", "anthropic"} <= signs:
        raise InputError(f"The request mixes openai-chat and anthropic shapes. {_SAY_WHICH}")
    if "openai-chat" in signs:
        return "openai-chat"
    choice = plain(body.get("tool_choice"))
    typed_choice = isinstance(choice, dict) and choice.get("type") in _ANTHROPIC_CHOICES
    if "anthropic" in signs or typed_choice or body.keys() & _ANTHROPIC_REQUEST:
        return "anthropic"
    if "max_tokens" not in body or choice or body.keys() & _CHAT_REQUEST:
        return "openai-chat"
    if messages and messages[0].get("role") in ("system", "developer"):
        return "openai-chat"
    # What is left differs only in its unread fields, which belong with the model's vendor.
    native = "thinking" in body or str(body.get("model")).startswith("claude")
    return "anthropic" if native else "openai-chat"


def messages_dialect(entries: Sequence[Any]) -> Dialect:
    """Plain text, which three dialects write alike, counts as Chat."""
    return _only(map(_message_dialect, _objects(entries)), "conversation") or "openai-chat"


def _message_dialect(entry: JSON) -> Dialect | None:
    if "parts" in entry:
        return "gemini"
    if entry.get("role") in ("tool", "function"):
        return "openai-chat"
    if not _CHAT_MESSAGE.isdisjoint(entry) and any(map(entry.get, _CHAT_MESSAGE)):
        return "openai-chat"
    for part in () if type(content := entry.get("content")) is str else _objects(content):
        kind = str(part.get("type"))
        if kind.endswith(("tool_use", "tool_result")) or "signature" in part:
            return "anthropic"
        if kind in _PART_TYPES:
            return _PART_TYPES[kind]
    if entry.get("type") and "stop_reason" not in entry:
        return "openai-responses"
    return None


def tools_dialect(tools: Sequence[Any]) -> Dialect | None:
    """None for declarations in no dialect: bare ones and MCP's."""
    return _only(map(_tool_dialect, _objects(tools)), "list of tools")


def _tool_dialect(tool: JSON) -> Dialect | None:
    kind = tool.get("type")
    if "function" in tool or "custom" in tool:
        return "openai-chat"
    if not kind:
        if "name" in tool:
            return "anthropic" if "input_schema" in tool else None
        # Gemini names each kind of tool by a key, with a list or an object under it.
        keyed = tool and all(isinstance(value, dict | list) for value in tool.values())
        return "gemini" if keyed and tool.keys().isdisjoint(_SCHEMA_KEYS) else None
    dated = str(kind).rpartition("_")[2]
    if "input_schema" in tool or kind == "mcp_toolset" or (len(dated) == 8 and dated.isdigit()):
        return "anthropic"
    if str(kind).startswith("tool_search_tool"):
        return "anthropic"
    return "openai-chat" if ":" in str(kind) else "openai-responses"


def _only(signs: Iterable[Dialect | None], what: str) -> Dialect | None:
    found = sorted({sign for sign in signs if sign})
    if len(found) > 1:
        raise InputError(f"The {what} mixes dialects: {' and '.join(found)}. Use one of them.")
    return found[0] if found else None


def _objects(value: Any) -> list[JSON]:
    """The entries of a list that are objects, the SDKs' included."""
    if not isinstance(value, (list, tuple)):
        return []
    return [v for one in value if type(v := one) is dict or type(v := plain(one)) is dict]


def read_tools(payload: Any) -> list[Declaration | Builtin]:
    """The tools in a list, a single declaration, a whole request or an MCP `tools/list` result.

    Each may be in any dialect, or bare.

    >>> read_tools({"name": "now", "description": "The time."})[0].schema
    {'type': 'object', 'properties': {}}
    """
    payload = plain(payload)
    if isinstance(payload, dict) and not is_named_tool(payload):
        payload = payload["result"] if isinstance(payload.get("result"), dict) else payload
        if "contents" in payload and isinstance(payload.get("config"), dict):
            payload = payload | payload["config"]
        if payload.keys() & {"tools", "functions", *_REQUEST}:
            payload = payload.get("tools") or payload.get("functions") or []
    tools: list[Declaration | Builtin] = []
    for number, wire in enumerate(payload if isinstance(payload, list | tuple) else [payload], 1):
        try:
            dialect = _tool_dialect(wire)
            tools += check_tools(codec(dialect).decode_tools([wire]) if dialect else [_bare(wire)])
        except MISSHAPEN as error:
            raise InputError(f"Tool {number} is not a declaration: {fault(error)}.") from None
    return tools


def is_named_tool(item: JSON, listed: bool = False) -> bool:
    """Whether `item` is one declaration. A manifest and a package.json have a name too."""
    if "name" not in item or "type" in item:
        return "name" in item
    if isinstance(item.get("tools"), list):
        return False
    has_schema = any(re.search("(?i)schema$|^parameters", key) for key in item)
    if listed or has_schema or item.keys() <= {"name", "description"}:
        return True
    raise InputError("This has a name, but no schema and no `tools`, so it is no declaration.")


def _bare(wire: JSON) -> Declaration:
    schemas = (wire[key] for key in _SCHEMA_KEYS if wire.get(key) is not None)
    schema = schema_or_empty(next(schemas, None))
    # Such as MCP's annotations, which are for the host and not for the model.
    unread = leftovers(wire, ("name", "description", "strict", *_SCHEMA_KEYS))
    extra = {"_unread": unread} if unread else None
    name, description = wire["name"], wire.get("description") or ""
    return Declaration(name, description, schema, wire.get("strict"), extra=extra)
