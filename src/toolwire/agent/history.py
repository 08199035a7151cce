"""The unknown outcomes that a run takes over from its history."""

from collections.abc import Iterator, Sequence

from toolwire.core.messages import Message, ToolCall, ToolResult
from toolwire.execution.checking import Refused, check_call
from toolwire.execution.ledger import MAY_HAVE_ACTED
from toolwire.execution.toolbox import Toolbox
from toolwire.execution.vetting import vet


def unreported(messages: Sequence[Message], box: Toolbox) -> Iterator[str]:
    """The identities of the calls since the model's last answer whose outcomes are unknown.

    Nobody has been told of those, so a new prompt is no consent to repeat them.
    """
    for call in _unknown_calls(messages):
        if (tool := box.tools.get(call.name)) and tool.handler and not tool.idempotent:
            try:
                args, _ = check_call(call, "tool_calls", box.validators, None)
                yield from vet(call, box, args, {}).keys
            except Refused:  # Its repeat would be refused as well.
                continue


def _unknown_calls(messages: Sequence[Message]) -> Iterator[ToolCall]:
    results: dict[str, ToolResult] = {}
    for message in reversed(messages):
        if message.role != "assistant":
            results |= {p.call_id: p for p in message.parts if isinstance(p, ToolResult)}
        elif calls := message.calls:
            yield from (call for call in calls if _is_unknown(results.pop(call.id, None)))
        elif message.text:
            return


def _is_unknown(result: ToolResult | None) -> bool:
    if result is None:
        return True
    # Some dialects have no error flag.
    failed = result.is_error or result.text.startswith('{"success":false')
    return failed and MAY_HAVE_ACTED in result.text
