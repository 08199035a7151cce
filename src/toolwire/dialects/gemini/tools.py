"""The entries of `tools`.

A declaration whose `extra` holds `_openapi` is written with `parameters`, and any other with
`parametersJsonSchema`.
"""

from collections.abc import Sequence
from typing import Any

from toolwire.core.errors import NotPortable
from toolwire.core.json import JSON
from toolwire.core.tools import Builtin, Declaration, Dialect
from toolwire.dialects.extras import restored
from toolwire.dialects.gemini.keys import listed, tidy
from toolwire.dialects.wire import schema_or_empty

NAME: Dialect = "gemini"

_BUILTINS = {
    "web_search": "googleSearch",
    "web_fetch": "urlContext",
    "code_execution": "codeExecution",
}
_KINDS = {key: kind for kind, key in _BUILTINS.items()}
_KINDS |= {"googleSearchRetrieval": "web_search", "mcpServers": "mcp"}


def decode_tools(tools: Sequence[Any]) -> list[Declaration | Builtin]:
    decoded: list[Declaration | Builtin] = []
    for entry in listed(tools):
        for key, value in tidy(entry).items():
            if key == "functionDeclarations":
                decoded += map(_decode, listed(value))
            else:
                decoded.append(Builtin(_KINDS.get(key, key), {key: value}, NAME))
    return decoded


def encode_tools(tools: Sequence[Declaration | Builtin]) -> list[JSON]:
    """All functions share one entry, which stands where the first of them did."""
    entries: list[JSON] = []
    functions: list[JSON] = []
    for tool in tools:
        if type(tool) is Builtin:
            entries.append(_builtin(tool))
            continue
        if not functions:
            entries.append({"functionDeclarations": functions})
        functions.append(_function(tool))
    return entries


def _decode(rest: JSON) -> Declaration:
    name, description = rest.pop("name"), rest.pop("description", "")
    schema = rest.pop("parametersJsonSchema", None)
    if schema is None:
        rest["_openapi"] = True
        schema = rest.pop("parameters", None)
        if schema is not None and _takes_nothing(schema):
            rest["_empty_parameters"] = True
    return Declaration(
        name,
        description,
        schema_or_empty(schema),
        False,
        extra=rest or None,
        dialect=NAME if rest else None,
    )


def _function(tool: Declaration) -> JSON:
    wire: JSON = {"name": tool.name, "description": tool.description}
    extra = tool.extra or {}
    if not extra.get("_openapi"):
        wire["parametersJsonSchema"] = tool.schema
    elif "_empty_parameters" in extra or not _takes_nothing(tool.schema):
        wire["parameters"] = tool.schema
    return restored(wire, extra)


def _takes_nothing(schema: JSON) -> bool:
    """Some endpoints refuse such a schema under `parameters`, and all accept its absence."""
    return not any(map(schema.get, ("properties", "anyOf", "any_of", "ref", "$ref")))


def _builtin(tool: Builtin) -> JSON:
    if tool.data:
        return dict(tool.data)
    if tool.kind not in _BUILTINS:
        raise NotPortable(
            f"Gemini has no built-in tool {tool.kind!r}. Use one of {', '.join(_BUILTINS)}, "
            "or give Gemini's own declaration as a dict.",
            feature=tool.kind,
        )
    return {_BUILTINS[tool.kind]: {}}
