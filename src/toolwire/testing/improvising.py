"""What the mock does without a script: one call, then an answer."""

from toolwire.core.errors import ToolwireError
from toolwire.core.json import dumps
from toolwire.core.messages import ToolCall
from toolwire.core.tools import Declaration, ToolChoice
from toolwire.dialects.codec import codec
from toolwire.testing.checks.common import MALFORMED
from toolwire.testing.playing import call_id
from toolwire.testing.samples import sample
from toolwire.testing.steps import Fail, Received, Say


def improvise(received: Received) -> Say | Fail:
    """Call the first permitted tool, unless the last turn made a call. Otherwise answer."""
    try:
        return _next_turn(received)
    except (ToolwireError, *MALFORMED) as error:
        return Fail(400, f"The request is malformed: {error!r}")


def _next_turn(received: Received) -> Say:
    request = codec(received.dialect).decode_request(received.body)
    choice = request.choice or ToolChoice("auto")
    tools = (tool for tool in request.tools if isinstance(tool, Declaration))
    tool = next((tool for tool in tools if choice.permits(tool.name)), None)
    turns = [message for message in request.messages if message.role == "assistant"]
    if tool and (choice.mode != "auto" or not (turns and turns[-1].calls)):
        free_text = tool.free_text is not None
        arguments = "example" if free_text else dumps(sample(tool.schema, "object")).decode()
        namespace = tool.namespace[0] if tool.namespace else None
        return Say(calls=[ToolCall(call_id(received), tool.name, arguments, namespace, free_text)])
    if request.output:
        return Say(dumps(sample(request.output.schema or {}, "object")).decode())
    return Say("This is the mock provider's answer.")
