"""Telling a reply that ends a loop badly from one that answers it."""

from msgspec.structs import replace

from toolwire.core.errors import RunError
from toolwire.core.notes import Note
from toolwire.core.replies import Reply
from toolwire.core.tools import ToolChoice


def dead_end(reply: Reply) -> RunError | None:
    """The error for a reply that neither answers nor leaves the model a way to go on."""
    detail = f": {reply.detail}" if reply.detail else "."
    if reply.stop == "refusal":
        return RunError(f"The model refused ({reply.raw_stop}){detail}", reason="refusal")
    if reply.stop in ("end", "pause") or reply.message.calls:
        return None
    if reply.stop == "length":
        return RunError(
            "The answer was cut off at the token limit. Raise the model's max_tokens.",
            reason="max_tokens",
        )
    return RunError(
        f"The model stopped without an answer ({reply.raw_stop}){detail}", reason="no_answer"
    )


def silence(reply: Reply) -> list[Note]:
    """A model may finish without a word, as after a task that needs no report."""
    if reply.stop != "end" or reply.text:
        return []
    return [Note("empty-answer", "rewritten", "", "The model ended its turn without any text.")]


def after_first_step(choice: ToolChoice | None) -> ToolChoice | None:
    """A choice that demands a call holds for one step, or the model could never answer."""
    if choice and choice.mode in ("any", "force"):
        return replace(choice, mode="auto", tool_name=None)
    return choice
