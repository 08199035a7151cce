"""Our tools in a Pydantic AI agent."""

import base64
from typing import Any

from pydantic_ai import BinaryContent, DocumentUrl, ImageUrl, ModelResponse, RunContext
from pydantic_ai.exceptions import ApprovalRequired, ToolFailed
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool
from pydantic_core import SchemaValidator, core_schema

from toolwire.core.flow import adrive
from toolwire.core.messages import Media
from toolwire.execution.toolbox import Tools
from toolwire.integrations.hosting import host

_UNCHECKED = SchemaValidator(core_schema.any_schema())


def to_pydantic_ai(tools: Tools) -> AbstractToolset[Any]:
    """A toolset for `Agent(toolsets=[...])`. A handler's `Context.value` is the run's `deps`."""
    return _Toolset(tools)


class _Toolset(AbstractToolset[Any]):
    def __init__(self, tools: Tools) -> None:
        self._hosted = {hosted.name: hosted for hosted in host(tools)}

    @property
    def id(self) -> str | None:
        return None

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return {
            name: ToolsetTool(
                toolset=self,
                tool_def=ToolDefinition(
                    name=name,
                    description=hosted.description,
                    parameters_json_schema=hosted.schema(),
                    strict=hosted.tool.strict,
                    sequential=hosted.tool.sequential,
                ),
                max_retries=ctx.max_retries,
                args_validator=_UNCHECKED,
            )
            for name, hosted in self._hosted.items()
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        hosted = self._hosted[name]
        # After an approval, the run that made the call goes on under a new id.
        makers = (one.run_id for one in reversed(ctx.messages) if isinstance(one, ModelResponse))
        run = hosted.runs.find(next(makers, None), ctx.run_id)
        call = hosted.call(ctx.tool_call_id or name, tool_args)
        outcome = await adrive(run.answer(call, ctx.deps, approved=ctx.tool_call_approved or None))
        if outcome is None:
            raise ApprovalRequired
        result = outcome.result
        if result.is_error:
            raise ToolFailed(result.text)
        media = [_media(part) for part in result.parts if isinstance(part, Media)]
        return [*filter(None, [result.text]), *media] if media else result.text


def _media(media: Media) -> BinaryContent | ImageUrl | DocumentUrl:
    if media.url is None:
        return BinaryContent(base64.b64decode(media.data or ""), media_type=media.mime_type)
    kind = ImageUrl if media.mime_type.startswith("image/") else DocumentUrl
    return kind(media.url, media_type=media.mime_type)
