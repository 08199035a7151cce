"""What became of a tool call."""

from typing import Any

from msgspec import Struct

from toolwire.core.json import JSON, dumps
from toolwire.core.messages import Text, ToolCall, ToolResult


class Outcome(Struct, frozen=True):
    """A call and its result, as the caller sees them."""

    id: str
    name: str
    #: Validated where the call got that far, else as the model sent them.
    args: JSON | None
    #: What the model is shown.
    result: ToolResult
    #: What the handler returned, uncut. In a run loaded from a store, its JSON form.
    value: Any = None
    #: The `error_code` that the model saw, or None on success.
    error: str | None = None
    exception: BaseException | None = None
    seconds: float = 0.0
    #: The tool may or may not have had its effect.
    unknown: bool = False

    def __repr__(self) -> str:
        ending = self.error or f"{self.value!r:.200}"
        return f"<Outcome {self.name}({self.args!r:.200}) -> {ending}>"


def failure(call: ToolCall, code: str, message: str, **details: Any) -> ToolResult:
    """The one shape in which a model sees a failure.

    >>> failure(ToolCall("c1", "pay"), "DENIED", "Not approved.").text
    '{"success":false,"error_code":"DENIED","message":"Not approved."}'
    """
    body = dumps({"success": False, "error_code": code, "message": message, **details})
    return ToolResult(call.id, call.name, (Text(body.decode()),), is_error=True)
