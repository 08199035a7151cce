"""OpenTelemetry spans under the GenAI semantic conventions."""

import copy
from typing import Any

from toolwire.core.errors import missing_extra
from toolwire.core.hooks import Hooks
from toolwire.core.json import JSON, dumps
from toolwire.core.messages import Message, Text, ToolCall, ToolResult
lazy from toolwire.agent.run import Run
lazy from toolwire.core.outcomes import Outcome
lazy from toolwire.core.replies import Attempt, Reply, Usage
lazy from toolwire.core.requests import Request

try:
    from opentelemetry import context, trace
except ImportError:
    raise missing_extra("otel", "Tracing") from None


# Where the conventions' name for a provider differs from ours.
_PROVIDERS = {
    "openai-chat": "openai",
    "azure": "azure.ai.openai",
    "gemini": "gcp.gemini",
    "vertex": "gcp.vertex_ai",
    "bedrock": "aws.bedrock",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}


class Tracing(Hooks):
    """A span for each run, with one inside it for each model request and each tool call.

    Messages, arguments and results are recorded only with `content=True`. An error is recorded by
    its type or code alone, since its message may hold a secret.
    """

    def __init__(
        self, tracer_provider: trace.TracerProvider | None = None, *, content: bool = False
    ) -> None:
        self._tracer = trace.get_tracer("toolwire", tracer_provider=tracer_provider)
        self._content = content
        self._run: trace.Span | None = None
        self._request: trace.Span = trace.INVALID_SPAN
        self._calls: dict[str, trace.Span] = {}

    def for_run(self) -> Tracing:
        tracing = copy.copy(self)
        tracing._calls = {}
        return tracing

    def before_run(self, run: Run[Any]) -> None:
        self._run = self._start("invoke_agent", "", {"gen_ai.conversation.id": run.id})

    def after_run(self, run: Run[Any], error: BaseException | None) -> None:
        for span in self._calls.values():
            _end(span, "OUTCOME_UNKNOWN")
        if self._run:
            self._run.set_attributes(_usage(run.usage))
            _end(self._run, type(error).__name__ if error else None)

    def before_request(self, model: str, request: Request) -> None:
        provider, _, name = model.partition(":")
        attributes = {
            "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
            "gen_ai.request.model": name or provider,
        }
        if self._content:
            attributes["gen_ai.input.messages"] = _json(list(map(_message, request.messages)))
        self._request = self._start("chat", name or provider, attributes, trace.SpanKind.CLIENT)

    def after_request(self, attempt: Attempt, reply: Reply | None) -> None:
        span = self._request
        span.set_attributes(_usage(attempt.usage))
        if reply:
            span.set_attribute("gen_ai.response.finish_reasons", [reply.raw_stop or reply.stop])
            for name, value in (("id", reply.id), ("model", reply.model)):
                if value:
                    span.set_attribute(f"gen_ai.response.{name}", value)
            if self._content:
                output = {**_message(reply.message), "finish_reason": reply.stop}
                span.set_attribute("gen_ai.output.messages", _json([output]))
        _end(span, attempt.error)

    def before_call(self, call: ToolCall) -> None:
        span = self._calls[call.id] = self._start_call(call.id, call.name)
        # These context variables are the call's own copy, so there is nothing to detach.
        context.attach(trace.set_span_in_context(span))

    def after_call(self, outcome: Outcome) -> None:
        span = self._calls.pop(outcome.id, None) or self._start_call(outcome.id, outcome.name)
        if self._content:
            span.set_attribute("gen_ai.tool.call.arguments", _json(outcome.args))
            span.set_attribute("gen_ai.tool.call.result", outcome.result.text)
        _end(span, outcome.error)

    def _start_call(self, call_id: str, name: str) -> trace.Span:
        tool = {"gen_ai.tool.name": name, "gen_ai.tool.type": "function"}
        return self._start("execute_tool", name, {**tool, "gen_ai.tool.call.id": call_id})

    def _start(
        self,
        operation: str,
        subject: str,
        attributes: dict[str, str],
        kind: trace.SpanKind = trace.SpanKind.INTERNAL,
    ) -> trace.Span:
        return self._tracer.start_span(
            f"{operation} {subject}".strip(),
            trace.set_span_in_context(self._run) if self._run else None,
            kind,
            {"gen_ai.operation.name": operation, **attributes},
        )


def _end(span: trace.Span, error: str | None) -> None:
    if error:
        span.set_attribute("error.type", error)
        span.set_status(trace.StatusCode.ERROR)
    span.end()


def _usage(usage: Usage) -> dict[str, int]:
    return {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
    }


def _message(message: Message) -> JSON:
    parts: list[JSON] = []
    for part in message.parts:
        match part:
            case Text(text):
                parts.append({"type": "text", "content": text})
            case ToolCall(id, name, arguments):
                parts.append({"type": "tool_call", "id": id, "name": name, "arguments": arguments})
            case ToolResult(id):
                parts.append({"type": "tool_call_response", "id": id, "response": part.text})
    return {"role": message.role, "parts": parts}


def _json(value: object) -> str:
    return dumps(value).decode()
