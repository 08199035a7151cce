"""Declare an LLM tool once and run it on OpenAI, Anthropic, Gemini or a local model."""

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

# Imported at first use, so that a program starts only what it needs.
lazy from toolwire.agent.agent import Agent
lazy from toolwire.agent.extraction import aextract, extract
lazy from toolwire.agent.run import Run
lazy from toolwire.client.model import Model
lazy from toolwire.dialects.parsing import parse
lazy from toolwire.execution.loading import load_tools
lazy from toolwire.execution.toolbox import Toolbox
lazy from toolwire.porting.conversion import convert
lazy from toolwire.schema.functions import tool
lazy from toolwire.state.log import Log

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
