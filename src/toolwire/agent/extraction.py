"""Structured output without tools."""

from __future__ import annotations

from typing import TypeVar

from toolwire.agent.agent import Agent
from toolwire.client.model import Model
from toolwire.client.prompts import Prompt
from toolwire.core.json import JSON

T = TypeVar("T")

_INSTRUCTIONS = "Extract the requested data from the user's message. Invent nothing."


def extract(
    model: str | Model, text: Prompt, kind: type[T] | JSON, *, instructions: str = _INSTRUCTIONS
) -> T:
    """Have `model` read `text` into a valid `kind`, which is a type or a JSON Schema.

    An invalid answer goes back to the model with its problems, twice at most, and then `RunError`
    is raised. For fallbacks, usage or notes, use `Agent(output=kind)`.
    """
    output: T = Agent(model, output=kind, instructions=instructions).run(text).output
    return output


async def aextract(
    model: str | Model, text: Prompt, kind: type[T] | JSON, *, instructions: str = _INSTRUCTIONS
) -> T:
    """`extract`, on an event loop."""
    output: T = (await Agent(model, output=kind, instructions=instructions).arun(text)).output
    return output
