import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import toolwire as tw
from tests.driving import FACES, calls, go
from toolwire.integrations.otel import Tracing
from toolwire.testing import Fail, Say


@pytest.mark.parametrize("face", FACES)
@pytest.mark.parametrize("content", [False, True])
def test_spans_nest_and_hold_content_only_when_asked(mock_provider, face, content):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))

    def look(name: str):
        with provider.get_tracer("app").start_as_current_span("query"):
            return "secret result"

    mock_provider.script(
        Fail(429, "secret cause", retry_after=0),
        calls(("look", {"name": "secret argument"}), "nope", usage=tw.Usage(7, 2)),
        Say("secret answer", usage=tw.Usage(9, 1)),
    )
    hooks = [Tracing(provider, content=content)]
    go(face, tw.Agent(mock_provider.model("anthropic"), [look], hooks=hooks), "secret prompt")
    spans = exporter.get_finished_spans()
    names = {span.context.span_id: span.name for span in spans}
    assert [
        (span.name, span.parent and names[span.parent.span_id], span.attributes.get("error.type"))
        for span in spans
    ] == [
        ("chat claude-sonnet-5-6", "invoke_agent", "RateLimitError"),
        ("chat claude-sonnet-5-6", "invoke_agent", None),
        ("execute_tool nope", "invoke_agent", "UNKNOWN_TOOL"),
        ("query", "execute_tool look", None),
        ("execute_tool look", "invoke_agent", None),
        ("chat claude-sonnet-5-6", "invoke_agent", None),
        ("invoke_agent", None, None),
    ]
    assert spans[-1].attributes["gen_ai.usage.input_tokens"] == 16
    recorded = "".join(span.to_json() for span in spans)
    for word in ("prompt", "argument", "result", "answer"):
        assert (f"secret {word}" in recorded) == content
    assert "secret cause" not in recorded
