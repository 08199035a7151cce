"""What every framework needs of a toolbox."""

from dataclasses import dataclass
from typing import Any

from toolwire.core.errors import InputError, NotPortable, RunError
from toolwire.core.json import JSON, dumps
from toolwire.core.messages import ToolCall
from toolwire.core.tools import Builtin, Tool
from toolwire.execution.single import HostedRuns
from toolwire.execution.toolbox import Toolbox, Tools
from toolwire.porting.names import alias, matcher
from toolwire.schema.normalising import normalise
from toolwire.schema.plain_types import copied

_SAFE_NAME = matcher("[a-zA-Z0-9_-]{1,64}")


@dataclass(frozen=True)
class Hosted:
    """A tool as a framework declares it, and the runs in which it is called."""

    name: str
    description: str
    tool: Tool
    runs: HostedRuns

    def schema(self) -> JSON:
        """A new copy each time, since frameworks rewrite schemas in place."""
        return {"type": "object", "properties": {}, **copied(normalise(self.tool.input_schema))}

    def call(self, call_id: str, arguments: Any) -> ToolCall:
        return ToolCall(call_id, self.tool.name, dumps(arguments).decode())

    def nobody_to_ask(self, fix: str) -> RunError:
        message = f"{self.tool.name} needs approval, so it did not run. {fix}"
        return RunError(message, reason="needs_approval")


def host(tools: Tools) -> list[Hosted]:
    box = tools if isinstance(tools, Toolbox) else Toolbox(tools)
    runs, hosted = HostedRuns(box), []
    for tool in box:
        if isinstance(tool, Builtin):
            raise NotPortable(
                f"The built-in {tool.kind} runs at the provider. Declare it in the framework.",
                feature=tool.kind,
            )
        if tool.handler is None:
            raise InputError(f"Tool {tool.name!r} has no handler for a framework to call.")
        name = tool.name if _SAFE_NAME(tool.name) else alias(tool.name, _SAFE_NAME, box.tools)
        examples = [f"Example arguments: {dumps(one).decode()}" for one in tool.examples]
        hosted.append(Hosted(name, "\n".join([tool.description, *examples]), tool, runs))
    return hosted
