"""The `tools` of a Chat request."""

from collections.abc import Sequence
from typing import Any

from toolwire.core.errors import NotPortable
from toolwire.core.json import JSON
from toolwire.core.tools import Builtin, Declaration, Dialect
from toolwire.dialects import openai_shared as shared
from toolwire.dialects.extras import leftovers, restored
from toolwire.dialects.wire import flag, schema_or_empty

NAME: Dialect = "openai-chat"
_USUAL = frozenset({"name", "description", "parameters"})


def decode_tools(tools: Sequence[Any]) -> list[Declaration | Builtin]:
    return [_decode_tool(tool) for tool in tools]


def _decode_tool(wire: JSON) -> Declaration | Builtin:
    kind = wire.get("type") or "function"
    if kind not in ("function", "custom"):
        return shared.decode_builtin(wire, NAME)
    fields = wire[kind]
    if len(wire) == 2 and wire.get("type") == "function" and _USUAL.issuperset(fields):
        schema = schema_or_empty(fields.get("parameters"))
        return Declaration(fields["name"], fields.get("description") or "", schema, False)
    extra = leftovers(wire, ("type", kind, "cache_control"))
    if inner := leftovers(fields, shared.FUNCTION_FIELDS):
        extra = {**(extra or {}), kind: inner}
    return shared.decode_declaration(
        kind,
        fields,
        strict=flag("strict", fields.get("strict")),
        cache=wire.get("cache_control"),
        extra=extra,
        dialect=NAME if extra else None,
    )


def encode_tools(tools: Sequence[Declaration | Builtin]) -> list[JSON]:
    return [_encode_tool(tool) for tool in tools]


def _encode_tool(tool: Declaration | Builtin) -> JSON:
    if type(tool) is Builtin:
        if tool.data is None or tool.dialect not in (None, NAME):
            raise NotPortable(
                f"{NAME} has no built-in {tool.kind!r}. Use openai-responses.", feature=tool.kind
            )
        return tool.data
    fields = shared.encode_declaration(tool)
    if tool.free_text is None:
        if tool.strict:
            fields["strict"] = True
    elif tool.free_text["type"] == "grammar":
        fields["format"] = tagged("grammar", leftovers(tool.free_text, ("type",)) or {})
    wire = tagged("function" if tool.free_text is None else "custom", fields)
    if tool.cache:
        wire["cache_control"] = tool.cache
    return restored(wire, tool.extra) if tool.extra else wire


def tagged(kind: str, fields: JSON) -> JSON:
    return {"type": kind, kind: fields}
