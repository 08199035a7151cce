"""Our tools in a LlamaIndex agent."""

import os
from dataclasses import dataclass
from typing import Any

from llama_index.core.agent.workflow import ToolCall as CallEvent
from llama_index.core.base.llms.types import DocumentBlock, ImageBlock, TextBlock
from llama_index.core.tools import AsyncBaseTool, ToolMetadata, ToolOutput
from llama_index.core.workflow import Context, HumanResponseEvent, InputRequiredEvent
from llama_index_instrumentation.dispatcher import active_instrument_tags
from workflows.runtime.types.results import StepWorkerStateContextVar

from toolwire.core.flow import adrive, drive
from toolwire.core.json import JSON
from toolwire.core.messages import Media, ToolCall
from toolwire.core.outcomes import Outcome
from toolwire.execution.single import HostedRun
from toolwire.execution.toolbox import Tools
from toolwire.integrations.hosting import Hosted, host


def to_llama_index(tools: Tools) -> list[AsyncBaseTool]:
    """Tools for `FunctionAgent` and its kin. `Context.value` is the workflow's context."""
    return [_HostedTool(hosted) for hosted in host(tools)]


@dataclass(kw_only=True)
class _Metadata(ToolMetadata):
    hosted: Hosted

    def get_parameters_dict(self) -> JSON:
        return self.hosted.schema()


class _HostedTool(AsyncBaseTool):
    def __init__(self, hosted: Hosted) -> None:
        self._hosted = hosted
        self._metadata = _Metadata(hosted.description, hosted.name, hosted=hosted)

    @property
    def metadata(self) -> ToolMetadata:
        return self._metadata

    def call(self, /, **arguments: Any) -> ToolOutput:  # type: ignore[override]
        run, call, context = self._begin(arguments)
        return self._output(drive(run.answer(call, context)), arguments)

    async def acall(self, /, **arguments: Any) -> ToolOutput:  # type: ignore[override]
        run, call, context = self._begin(arguments)
        outcome = await adrive(run.answer(call, context))
        if outcome is None and context is not None:
            outcome = await adrive(run.answer(call, context, approved=await _ask(context, call)))
        return self._output(outcome, arguments)

    def _begin(self, arguments: JSON) -> tuple[HostedRun, ToolCall, Context[Any] | None]:
        # An agent tells a tool neither its call's id nor its run, but the step under way has both.
        event = getattr(StepWorkerStateContextVar.get(None), "event", None)
        run = self._hosted.runs.find(active_instrument_tags.get().get("llamaindex.run_id"))
        if isinstance(event, CallEvent) and event.tool_name == self._hosted.name:
            return run, self._hosted.call(event.tool_id, arguments), Context.get_step_context()
        return run, self._hosted.call(os.urandom(8).hex(), arguments), None

    def _output(self, outcome: Outcome | None, arguments: JSON) -> ToolOutput:
        if outcome is None:
            raise self._hosted.nobody_to_ask("Call it from a LlamaIndex agent, which can pause.")
        result = outcome.result
        media = [_block(part) for part in result.parts if isinstance(part, Media)]
        return ToolOutput(
            self._hosted.name,
            blocks=[TextBlock(text=result.text), *media],
            raw_input=arguments,
            raw_output=outcome.value,
            is_error=result.is_error,
        )


async def _ask(context: Context[Any], call: ToolCall) -> bool:
    # Some providers give no ids, and then parallel calls differ only in their place in the queue.
    ticket = f"{call.id}~{StepWorkerStateContextVar.get().state.work_item_id}"
    answer = await context.wait_for_event(
        HumanResponseEvent,
        InputRequiredEvent(id=ticket, name=call.name, args=call.args),  # type: ignore[call-arg]
        requirements={"id": ticket},
    )
    return answer.get("approve") is True


def _block(media: Media) -> ImageBlock | DocumentBlock:
    data = media.data.encode() if media.data else None
    if media.mime_type.startswith("image/"):
        return ImageBlock(image=data, url=media.url, image_mimetype=media.mime_type)
    return DocumentBlock(
        data=data, url=media.url, title=media.filename, document_mimetype=media.mime_type
    )
