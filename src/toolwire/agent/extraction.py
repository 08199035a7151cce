"""Structured output without tools."""

from typing import Any, TypeForm, overload

from toolwire.agent.agent import Agent
from toolwire.client.model import Model
from toolwire.client.prompts import Prompt

_INSTRUCTIONS = "Extract the requested data from the user's message. Invent nothing."


@overload
def extract[T](
    model: str | Model, text: Prompt, kind: TypeForm[T], *, instructions: str = ...
) -> T: ...
@overload
def extract(model: str | Model, text: Prompt, kind: object, *, instructions: str = ...) -> Any: ...
def extract(
    model: str | Model, text: Prompt, kind: Any, *, instructions: str = _INSTRUCTIONS
) -> Any:
    """Have `model` read `text` into a valid `kind`, which is a type or a JSON Schema.

    An invalid answer goes back to the model with its problems, twice at most, and then `RunError`
    is raised. For fallbacks, usage or notes, use `Agent(output=kind)`.
    """
    return Agent(model, output=kind, instructions=instructions).run(text).output


@overload
async def aextract[T](
    model: str | Model, text: Prompt, kind: TypeForm[T], *, instructions: str = ...
) -> T: ...
@overload
async def aextract(
    model: str | Model, text: Prompt, kind: object, *, instructions: str = ...
) -> Any: ...
async def aextract(
    model: str | Model, text: Prompt, kind: Any, *, instructions: str = _INSTRUCTIONS
) -> Any:
    """`extract`, on an event loop."""
    return (await Agent(model, output=kind, instructions=instructions).arun(text)).output
