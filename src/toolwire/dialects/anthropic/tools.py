"""The entries of `tools`."""

from collections.abc import Sequence
from typing import Any

from toolwire.core.errors import NotPortable
from toolwire.core.json import JSON
from toolwire.core.tools import Builtin, Declaration, Dialect
from toolwire.dialects.extras import leftovers, restored, set_aside
from toolwire.dialects.wire import schema_or_empty

NAME: Dialect = "anthropic"

# The versions that the most models accept.
_BUILTINS = {
    "web_search": {"type": "web_search_20250305", "name": "web_search"},
    "web_fetch": {"type": "web_fetch_20250910", "name": "web_fetch"},
    "code_execution": {"type": "code_execution_20250825", "name": "code_execution"},
    "tool_search": {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"},
}
_USUAL = frozenset({"name", "description", "input_schema"})
_FIELDS = _USUAL | {"input_examples", "cache_control"}
_DEFAULTS = {"type": "custom", "strict": False, "defer_loading": False}


def decode_tools(tools: Sequence[Any], servers: Sequence[JSON] = ()) -> list[Declaration | Builtin]:
    """An MCP toolset gets its entry in `servers` under the private key `_server`."""
    named = {server.get("name"): server for server in servers} if servers else {}
    return [_decode(tool, named) for tool in tools]


def encode_tools(tools: Sequence[Declaration | Builtin]) -> list[JSON]:
    return [_builtin(tool) if type(tool) is Builtin else _function(tool) for tool in tools]


def _decode(tool: JSON, servers: dict[Any, JSON]) -> Declaration | Builtin:
    if _USUAL.issuperset(tool) and (schema := tool.get("input_schema")):
        return Declaration(tool["name"], tool.get("description") or "", schema, False)
    kind = tool.get("type") or "custom"
    if kind == "mcp_toolset":
        server = servers.get(tool.get("mcp_server_name"))
        return Builtin("mcp", {**tool, "_server": server} if server else tool, NAME)
    if kind == "function":
        raise ValueError("a tool of the type 'function' is OpenAI's")
    if kind != "custom":
        family = next((name for name in _BUILTINS if kind.startswith(name)), None)
        return Builtin(family or kind.rstrip("0123456789").rstrip("_"), tool, NAME)
    rest = set_aside(leftovers(tool, _FIELDS), _DEFAULTS) or {}
    strict, deferred = rest.pop("strict", False), rest.pop("defer_loading", False)
    return Declaration(
        tool["name"],
        tool.get("description") or "",
        schema_or_empty(tool.get("input_schema")),
        strict,
        tuple(tool.get("input_examples") or ()),
        deferred=deferred,
        cache=tool.get("cache_control"),
        extra=rest or None,
        dialect=NAME if rest else None,
    )


def _function(tool: Declaration) -> JSON:
    wire: JSON = {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
    if tool.strict:
        wire["strict"] = True
    if tool.examples:
        wire["input_examples"] = list(tool.examples)
    if tool.deferred:
        wire["defer_loading"] = True
    if tool.cache:
        wire["cache_control"] = tool.cache
    return restored(wire, tool.extra)


def _builtin(tool: Builtin) -> JSON:
    if (wire := tool.data or _BUILTINS.get(tool.kind)) is None:
        raise NotPortable(
            f"Anthropic has no built-in tool {tool.kind!r}. Use one of {', '.join(_BUILTINS)}, "
            "or give Anthropic's own declaration as a dict.",
            feature=tool.kind,
        )
    return restored({}, wire)
