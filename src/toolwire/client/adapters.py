"""Ways in for other libraries' tools. They live in a higher layer, so they are named as data."""

from collections.abc import Callable
from typing import Any
lazy from pkgutil import resolve_name

#: By the class that a foreign tool derives from, what makes it a `Tool`.
_TOOLS = {"langchain_core.tools.base.BaseTool": "toolwire.integrations.langchain:from_langchain"}
#: By the key that marks a config file, what makes its data and path a tool source.
_CONFIGS = dict.fromkeys(["mcpServers", "servers"], "toolwire.integrations.mcp.config:read_config")


def tool_adapter(item: object) -> Callable[..., Any] | None:
    classes = (f"{kind.__module__}.{kind.__qualname__}" for kind in type(item).__mro__)
    return next((_resolve(_TOOLS[name]) for name in classes if name in _TOOLS), None)


def config_adapter(document: object) -> Callable[..., Any] | None:
    """OpenAPI has `servers` too, but as a list."""
    if isinstance(document, dict):
        for key, path in _CONFIGS.items():
            if isinstance(document.get(key), dict):
                return _resolve(path)
    return None


def _resolve(path: str) -> Callable[..., Any]:
    found: Callable[..., Any] = resolve_name(path)
    return found
