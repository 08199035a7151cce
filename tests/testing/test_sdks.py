"""The official SDKs take the mock for their own vendor."""

import json

import pytest

from tests.support import need_module
from toolwire.testing import Fail, Say

openai = need_module("openai")
anthropic = need_module("anthropic")
genai = need_module("google.genai")

SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
ASK = {"role": "user", "content": "Weather?"}


def chat_loop(stream, seen):
    function = {"name": "weather", "parameters": SCHEMA, "strict": True}
    tools, messages = [{"type": "function", "function": function}], [ASK]
    with openai.OpenAI(max_retries=0) as client:
        while True:
            request = {"model": "gpt-5.4", "messages": messages, "tools": tools}
            if stream:
                with client.chat.completions.stream(**request) as events:
                    reply = events.get_final_completion()
            else:
                reply = client.chat.completions.create(**request)
            messages.append(message := reply.choices[0].message)
            if not message.tool_calls:
                return message.content
            for call in message.tool_calls:
                seen.append(json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": "Sun"})


def responses_loop(stream, seen):
    tools = [{"type": "function", "name": "weather", "parameters": SCHEMA, "strict": True}]
    items = [ASK]
    with openai.OpenAI(max_retries=0) as client:
        while True:
            request = {"model": "gpt-6-sol", "input": items, "tools": tools, "store": False}
            if stream:
                with client.responses.stream(**request) as events:
                    reply = events.get_final_response()
            else:
                reply = client.responses.create(**request)
            items += reply.output
            if not (calls := [item for item in reply.output if item.type == "function_call"]):
                return reply.output_text
            for call in calls:
                seen.append(json.loads(call.arguments))
                items.append(
                    {"type": "function_call_output", "call_id": call.call_id, "output": ""}
                )


def anthropic_loop(stream, seen):
    tools, messages = [{"name": "weather", "input_schema": SCHEMA}], [ASK]
    with anthropic.Anthropic(max_retries=0) as client:
        while True:
            request = {"model": "claude-sonnet-5-6", "messages": messages, "tools": tools}
            if stream:
                with client.messages.stream(**request, max_tokens=99) as events:
                    reply = events.get_final_message()
            else:
                reply = client.messages.create(**request, max_tokens=99)
            if not (calls := [block for block in reply.content if block.type == "tool_use"]):
                return reply.content[-1].text
            seen += [call.input for call in calls]
            results = [{"type": "tool_result", "tool_use_id": call.id} for call in calls]
            messages.append({"role": "assistant", "content": reply.content})
            messages.append({"role": "user", "content": results})


def gemini_loop(stream, seen):
    declaration = {"name": "weather", "parameters_json_schema": SCHEMA}
    config = {"tools": [{"function_declarations": [declaration]}]}
    contents = [{"role": "user", "parts": [{"text": "Weather?"}]}]
    with genai.Client(vertexai=False) as client:
        while True:
            request = {"model": "gemini-3.8-flash", "contents": contents, "config": config}
            if stream:
                chunks = list(client.models.generate_content_stream(**request))
            else:
                chunks = [client.models.generate_content(**request)]
            if not (calls := [call for chunk in chunks for call in chunk.function_calls or ()]):
                return "".join(chunk.text or "" for chunk in chunks)
            seen += [call.args for call in calls]
            answer = {"function_response": {"name": "weather", "response": {"output": "Sun"}}}
            contents += [chunk.candidates[0].content for chunk in chunks]
            contents.append({"role": "user", "parts": [answer] * len(calls)})


LOOPS = [chat_loop, responses_loop, anthropic_loop, gemini_loop]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("reasoning", [None, "Two cities."])
@pytest.mark.parametrize("loop", LOOPS)
def test_a_scripted_loop_finishes(mock_provider, loop, reasoning, stream):
    cities, seen = [{"city": "Oslo"}, {"city": "東京"}], []
    mock_provider.script(
        Say("Let me look.", calls=[("weather", city) for city in cities], reasoning=reasoning),
        Say("Sun in both.", reasoning=reasoning),
    )
    assert (loop(stream, seen), seen) == ("Sun in both.", cities)
    assert [received.stream for received in mock_provider.requests] == [stream] * 2


@pytest.mark.parametrize("loop", LOOPS)
def test_an_unscripted_loop_finishes(mock_provider, loop):
    seen = []
    assert "answer" in loop(False, seen)
    assert seen == [{"city": "example"}]


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize(("status", "name", "googles"), [
    (400, "BadRequestError", "INVALID_ARGUMENT"),
    (401, "AuthenticationError", "UNAUTHENTICATED"),
    (429, "RateLimitError", "RESOURCE_EXHAUSTED"),
    (500, "InternalServerError", "INTERNAL"),
])  # fmt: skip
def test_faults_raise_the_sdks_own_errors(mock_provider, loop, status, name, googles):
    mock_provider.script(Fail(status, "Not today"))
    if loop is gemini_loop:
        kind = genai.errors.ServerError if status == 500 else genai.errors.ClientError
        words = f"{googles}.*Not today"
    else:
        kind, words = getattr(anthropic if loop is anthropic_loop else openai, name), "Not today"
    with pytest.raises(kind, match=words):
        loop(False, [])


@pytest.mark.parametrize("loop", LOOPS)
def test_an_error_inside_a_stream_is_raised(mock_provider, loop):
    mock_provider.script(Fail(503, "Not today", after=Say("It is")))
    with pytest.raises((openai.APIError, anthropic.APIError, genai.errors.APIError), match="today"):
        loop(True, [])
    assert mock_provider.requests[0].status == 200
