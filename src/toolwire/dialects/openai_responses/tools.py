"""The `tools` of a Responses request.

Private keys: `_strict_omitted`, and `_namespace` for the unread fields of a tool's namespace.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from toolwire.core.errors import NotPortable
from toolwire.core.json import JSON
from toolwire.core.tools import Builtin, Declaration, Dialect
from toolwire.dialects import openai_shared as shared
from toolwire.dialects.extras import extra_of, leftovers, restored, spelt
from toolwire.dialects.wire import flag

NAME: Dialect = "openai-responses"

_TOOL_FIELDS = shared.FUNCTION_FIELDS | {"defer_loading"}
_BUILTINS: dict[str, JSON] = {
    "web_search": {},
    "code_execution": {"type": "code_interpreter", "container": {"type": "auto"}},
    "tool_search": {},
}


def decode_tools(tools: Sequence[Any]) -> list[Declaration | Builtin]:
    decoded: list[Declaration | Builtin] = []
    for wire in tools:
        if wire["type"] == "namespace":
            decoded += [_decode_tool(member, wire) for member in wire["tools"]]
        elif wire["type"] in ("function", "custom"):
            decoded.append(_decode_tool(wire, None))
        else:
            decoded.append(shared.decode_builtin(wire, NAME))
    return decoded


def _decode_tool(wire: JSON, group: JSON | None) -> Declaration:
    strict = False if wire["type"] == "custom" else wire.get("strict")
    extra = leftovers(wire, _TOOL_FIELDS)
    if group or strict is None:
        unread = group and leftovers(group, ("type", "name", "description", "tools"))
        extra = extra_of(extra, _strict_omitted=strict is None, _namespace=unread)
    return shared.decode_declaration(
        wire["type"],
        wire,
        strict=strict,
        namespace=(group["name"], group.get("description") or "") if group else None,
        deferred=flag("defer_loading", wire.get("defer_loading")),
        extra=extra,
        dialect=NAME if extra else None,
    )


def encode_tools(tools: Sequence[Declaration | Builtin]) -> list[JSON]:
    encoded: list[JSON] = []
    for namespace, run in groupby(tools, lambda tool: getattr(tool, "namespace", None)):
        members = list(run)
        wires = [_encode_tool(tool) for tool in members]
        if namespace:
            group = {"type": "namespace", "name": namespace[0], "description": namespace[1]}
            unread = spelt(getattr(members[0], "extra", None), "_namespace") or {}
            wires = [{**group, **unread, "tools": wires}]
        encoded += wires
    return encoded


def _encode_tool(tool: Declaration | Builtin) -> JSON:
    if type(tool) is Builtin:
        if tool.data is not None and tool.dialect in (None, NAME):
            return tool.data
        if tool.kind not in _BUILTINS:
            raise NotPortable(f"{NAME} has no built-in {tool.kind!r}.", feature=tool.kind)
        return {"type": tool.kind, **_BUILTINS[tool.kind]}
    wire = {"type": "custom" if tool.free_text else "function", **shared.encode_declaration(tool)}
    if not tool.free_text:
        # Left unsaid, it makes optional arguments required, so only a source that did so gets null.
        unsaid = tool.strict is None and spelt(tool.extra, "_strict_omitted")
        wire["strict"] = None if unsaid else bool(tool.strict)
    if tool.deferred:
        wire["defer_loading"] = True
    return restored(wire, tool.extra)
