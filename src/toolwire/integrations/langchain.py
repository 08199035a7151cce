"""Our tools in LangChain and LangGraph, and LangChain's tools as ours."""

import os
from collections.abc import Hashable
from typing import Any, Unpack

from langchain_core.messages import ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool, ToolException
from langchain_core.tools import Tool as SingleInputTool
from pydantic import PrivateAttr
lazy from langgraph.runtime import get_runtime
lazy from langgraph.types import interrupt

from toolwire.core.errors import InputError, ToolError
from toolwire.core.flow import Flow, adrive, drive
from toolwire.core.json import JSON
from toolwire.core.messages import Media, ToolCall
from toolwire.core.tools import Context, Tool
from toolwire.execution.toolbox import Tools
from toolwire.integrations.hosting import Hosted, host
from toolwire.schema.functions import Options, tool


def to_langchain(tools: Tools) -> list[BaseTool]:
    """Tools for `create_agent`, `ToolNode` or `bind_tools`. `Context.value` is the graph's."""
    return [_HostedTool(hosted) for hosted in host(tools)]


class _HostedTool(BaseTool):
    _hosted: Hosted = PrivateAttr()

    def __init__(self, hosted: Hosted) -> None:
        super().__init__(
            name=hosted.name,
            description=hosted.description,
            args_schema=hosted.schema(),
            handle_tool_error=True,
        )
        self._hosted = hosted

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> tuple[Any, JSON]:
        # As keywords, arguments named `config` or `run_manager` would be taken for LangChain's.
        return (self._hosted.call(tool_call_id or os.urandom(8).hex(), tool_input),), {}

    def _run(self, call: ToolCall) -> Any:
        return drive(self._answer(call))

    async def _arun(self, call: ToolCall) -> Any:
        return await adrive(self._answer(call))

    def _answer(self, call: ToolCall) -> Flow[Any]:
        configurable = ensure_config().get("configurable", {})
        keys: list[Hashable] = [configurable.get("thread_id")]
        context = step = None
        if in_graph := "checkpoint_ns" in configurable:
            runtime: Any = get_runtime()
            context, step = runtime.context, runtime.execution_info.task_id
            # Each invocation has its own control. A resumed one is known by its checkpoint.
            keys = [runtime.execution_info.checkpoint_id, (*keys, runtime.control)]
        run = self._hosted.runs.find(*keys)
        approved = None
        while not (outcome := (yield from run.answer(call, context, approved=approved, step=step))):
            if not in_graph:
                raise self._hosted.nobody_to_ask("Call it from a LangGraph agent, which can pause.")
            approved = _ask(call)
        result = outcome.result
        if result.is_error:
            raise ToolException(result.text)
        media = [_block(part) for part in result.parts if isinstance(part, Media)]
        words = [{"type": "text", "text": result.text}] if result.text else []
        return [*words, *media] if media else result.text


def _ask(call: ToolCall) -> bool:
    """Pause until an answer names this call: calls in one node get each other's answers."""
    how = 'Resume with {"approve": [id]} or {"deny": [id]}.'
    while True:
        answer = interrupt({"id": call.id, "name": call.name, "args": call.args, "message": how})
        for verdict in ("deny", "approve"):
            ids = answer.get(verdict) if isinstance(answer, dict) else None
            if isinstance(ids, list | tuple) and call.id in ids:
                return verdict == "approve"


def _block(media: Media) -> JSON:
    kind = media.mime_type.partition("/")[0]
    block = {
        "type": kind if kind in ("image", "audio", "video") else "file",
        "mime_type": media.mime_type,
        "base64": media.data,
        "url": media.url,
        "file_id": media.file_id,
        "filename": media.filename,
    }
    return {key: value for key, value in block.items() if value is not None}


def from_langchain(source: BaseTool, **options: Unpack[Options]) -> Tool:
    """A LangChain tool as ours. Call this only to pass the options that `@tool` takes."""
    if not isinstance(source, BaseTool):
        raise InputError(f"from_langchain takes one LangChain tool, not {type(source).__name__}.")

    def run(toolwire_context: Context[Any], **arguments: Any) -> Any:
        try:
            return _value(source.invoke(_checked(source, arguments, toolwire_context.call_id)))
        except ToolException as error:
            raise ToolError(str(error)) from error

    async def arun(toolwire_context: Context[Any], **arguments: Any) -> Any:
        try:
            call = _checked(source, arguments, toolwire_context.call_id)
            return _value(await source.ainvoke(call))
        except ToolException as error:
            raise ToolError(str(error)) from error

    is_async = getattr(source, "coroutine", type(source)._arun is not BaseTool._arun)
    ours = Tool(source.name, source.description, _schema(source), handler=arun if is_async else run)
    return tool(ours, **options)  # type: ignore[call-overload,no-any-return]


def _schema(source: BaseTool) -> JSON:
    if isinstance(source, SingleInputTool) and not source.args_schema:
        return {"type": "object", "properties": source.args, "required": list(source.args)}
    model: Any = source.tool_call_schema
    if not isinstance(model, dict):
        model = (getattr(model, "model_json_schema", None) or model.schema)()
    return {key: value for key, value in model.items() if key not in ("title", "description")}


def _checked(source: BaseTool, arguments: JSON, call_id: str) -> JSON:
    """The call in LangChain's form. Once it runs, a validator's error looks like the tool's own."""
    try:
        source._parse_input(dict(arguments), call_id)
    except ValueError as error:
        raise ToolError(str(error), code="INVALID_ARGUMENTS") from error
    return {"type": "tool_call", "id": call_id, "name": source.name, "args": arguments}


def _value(message: Any) -> Any:
    if not isinstance(message, ToolMessage):
        return message
    if message.status == "error":
        raise ToolError(str(message.text))
    if isinstance(message.content, str):
        return message.content
    items = [_item(dict(block)) for block in message.content_blocks]
    return items[0] if len(items) == 1 else items


def _item(block: JSON) -> Any:
    if block["type"] in ("image", "audio", "video", "file"):
        kind = "application" if block["type"] == "file" else block["type"]
        places = [block.get(key) for key in ("base64", "url", "file_id")]
        return Media(block.get("mime_type") or f"{kind}/*", *places)
    return block["text"] if block["type"] == "text" else block.get("value", block)
