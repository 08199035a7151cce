"""Declare an LLM tool once and run it on OpenAI, Anthropic, Gemini or a local model."""

from importlib import import_module
from typing import TYPE_CHECKING

from toolwire.core import errors, events
from toolwire.core.errors import (
    InputError,
    NotPortable,
    ProviderError,
    RunError,
    ToolError,
    ToolwireError,
)
from toolwire.core.hooks import Hooks
from toolwire.core.messages import Media, Message, ToolCall
from toolwire.core.notes import Note
from toolwire.core.outcomes import Outcome
from toolwire.core.replies import Reply, Usage
from toolwire.core.tools import Builtin, Context, Tool, ToolChoice

__all__ = [
    "Agent",
    "Builtin",
    "Context",
    "Hooks",
    "InputError",
    "Log",
    "Media",
    "Message",
    "Model",
    "NotPortable",
    "Note",
    "Outcome",
    "ProviderError",
    "Reply",
    "Run",
    "RunError",
    "Tool",
    "ToolCall",
    "ToolChoice",
    "ToolError",
    "Toolbox",
    "ToolwireError",
    "Usage",
    "aextract",
    "convert",
    "errors",
    "events",
    "extract",
    "load_tools",
    "parse",
    "tool",
]

if TYPE_CHECKING:
    from toolwire.agent.agent import Agent
    from toolwire.agent.extraction import aextract, extract
    from toolwire.agent.run import Run
    from toolwire.client.model import Model
    from toolwire.dialects.parsing import parse
    from toolwire.execution.loading import load_tools
    from toolwire.execution.toolbox import Toolbox
    from toolwire.porting.conversion import convert
    from toolwire.schema.functions import tool
    from toolwire.state.log import Log
else:
    # Imported at first use, so that a program starts only what it needs.
    _HOMES = {
        "Agent": "agent.agent",
        "aextract": "agent.extraction",
        "extract": "agent.extraction",
        "Run": "agent.run",
        "Model": "client.model",
        "parse": "dialects.parsing",
        "load_tools": "execution.loading",
        "Toolbox": "execution.toolbox",
        "convert": "porting.conversion",
        "tool": "schema.functions",
        "Log": "state.log",
    }

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'toolwire' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"toolwire.{_HOMES[name]}"), name)
        return value

    def __dir__():
        return __all__
