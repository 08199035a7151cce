"""`parse`, the guarded decoders and detection, on inputs of our own."""

import pytest
from anthropic.types import TextBlock
from openai.types.chat import ChatCompletionChunk

import toolwire as tw
from toolwire.core.errors import BadReplyError, InputError
from toolwire.dialects.detection import (
    messages_dialect,
    payload_kind,
    read_tools,
    request_dialect,
    tools_dialect,
)
from toolwire.dialects.parsing import decode_messages, decode_request

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
BARE = {"name": "f", "description": "F.", "parameters": SCHEMA}
TOOLS = {
    "openai-chat": {"type": "function", "function": BARE},
    "openai-responses": {"type": "function", **BARE},
    "anthropic": {"name": "f", "description": "F.", "input_schema": SCHEMA},
    "gemini": {"functionDeclarations": [BARE]},
    None: BARE,
}
MCP = {"name": "f", "description": "F.", "inputSchema": SCHEMA, "annotations": {}}
USER = {"role": "user", "content": "Hi"}


@pytest.mark.parametrize(
    "body",
    [None, 5, "", "<html>", b"\xff", "[" * 10**5, {}, [], {"choices": []}, {"output": [{}]}],
    ids=lambda body: repr(body)[:20],
)
def test_what_is_no_reply_is_an_error(body):
    with pytest.raises(BadReplyError):
        tw.parse(body)


def test_a_callers_mistake_is_named():
    loop = []
    loop.append(loop)
    for arguments, words in [
        (({}, "openai"), "two dialects"),
        ((object(),), "type object"),
        ((loop,), "nested too deeply"),
    ]:
        with pytest.raises(InputError, match=words):
            tw.parse(*arguments)


def test_the_events_of_an_sdks_stream_are_a_reply():
    choices = [{"delta": {"content": "H"}}, {"delta": {"content": "i"}, "finish_reason": "stop"}]
    assert tw.parse(ChatCompletionChunk.construct(choices=[c]) for c in choices).text == "Hi"


def test_a_reply_shares_nothing_with_its_body():
    body = {"output": [{"type": "reasoning", "summary": [{"text": "hm"}]}]}
    reply = tw.parse(body)
    body["output"][0]["summary"].clear()
    assert reply.message.parts[0].data["summary"] == [{"text": "hm"}]


def test_a_history_may_hold_an_sdks_objects():
    history = [USER, {"role": "assistant", "content": [TextBlock(type="text", text="Yes")]}]
    assert [message.text for message in decode_messages(history)] == ["Hi", "Yes"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ([], "a JSON object"),
        ({"model": "m"}, "no `messages`"),
        ({"messages": "Hi"}, "`messages` must be a list"),
        ({"messages": [USER, {"content": "Hi"}]}, r"messages\[1\].*'role'"),
        ({"messages": [{"role": "robot"}]}, "'robot'"),
        ({"input": [USER, {"type": "function_call"}]}, r"input\[1\].*'name'"),
        ({"messages": [USER], "temperature": "hot"}, "temperature"),
        ({"messages": [USER], "tool_choice": "always"}, "'always'"),
        ({"messages": [USER], "model": 5}, r"^`model` .* got `int`\.$"),
        ({"messages": [USER], "seed": 1, "stop": 5}, "^`stop` "),
        ({"messages": [USER], "tool_choice": 7}, "^`tool_choice` "),
        ({"contents": [], "generationConfig": {"topK": "x"}}, "^`generationConfig` "),
        ({"messages": [USER], "tools": [{"function": {**BARE, "parameters": 5}}]}, "tool 'f'"),
        ({"messages": [USER], "tools": [TOOLS["openai-chat"], TOOLS["anthropic"]]}, "mixes"),
    ],
)
def test_a_malformed_request_names_its_fault(body, words):
    with pytest.raises(InputError, match=words):
        decode_request(body)


@pytest.mark.parametrize(
    ("fields", "dialect"),
    [
        ({}, "openai-chat"),
        ({"max_tokens": 5}, "openai-chat"),
        ({"max_tokens": 5, "system": "Be brief."}, "anthropic"),
        ({"max_tokens": 5, "model": "claude-x"}, "anthropic"),
        ({"max_tokens": 5, "tool_choice": {"type": "any"}}, "anthropic"),
        ({"max_tokens": 5, "model": "claude-x", "tool_choice": "auto"}, "openai-chat"),
        ({"max_tokens": 5, "model": "claude-x", "tools": [TOOLS["openai-chat"]]}, "openai-chat"),
        ({"tools": [{"type": "web_search_20260318", "name": "web_search"}]}, "anthropic"),
    ],
)
def test_chat_is_told_from_anthropic(fields, dialect):
    assert request_dialect({"messages": [USER], **fields}) == dialect


@pytest.mark.parametrize(
    ("entry", "dialect"),
    [
        (USER, "openai-chat"),
        ({"role": "user", "parts": []}, "gemini"),
        ({"role": "user", "content": [{"type": "tool_result"}]}, "anthropic"),
        ({"role": "user", "content": [{"type": "input_text"}]}, "openai-responses"),
        ({"type": "function_call"}, "openai-responses"),
    ],
)
def test_a_conversation_is_detected(entry, dialect):
    assert messages_dialect([USER, entry]) == dialect


@pytest.mark.parametrize(("dialect", "tool"), [*TOOLS.items(), (None, MCP)])
def test_tools_are_read_in_any_dialect_and_wrapping(dialect, tool):
    assert tools_dialect([tool]) == dialect
    wrapped = [tool, [tool], {"tools": [tool]}, {"jsonrpc": "2.0", "result": {"tools": [tool]}}]
    assert {payload_kind(payload) for payload in wrapped} == {"tools"}
    for payload in (*wrapped, {"messages": [], "tools": [tool]}):
        [read] = read_tools(payload)
        assert (read.name, read.description, read.schema) == ("f", "F.", SCHEMA)


@pytest.mark.parametrize("tool", ["f", {}, {"name": 5}, {"name": "f", "parameters": []}])
def test_what_is_no_tool_is_named(tool):
    with pytest.raises(InputError, match="Tool 2 "):
        read_tools([BARE, tool])


@pytest.mark.parametrize(
    ("dialect", "fields", "name"),
    [
        ("openai-chat", {"stream": "yes"}, "stream"),
        ("openai-responses", {"stream": "false"}, "stream"),
        ("anthropic", {"stream": 1}, "stream"),
        ("openai-chat", {"parallel_tool_calls": "false"}, "parallel_tool_calls"),
        (
            "openai-chat",
            {"stream": True, "stream_options": {"include_usage": "no"}},
            "include_usage",
        ),
        ("openai-chat", {"tools": [{"function": {"name": "f", "strict": "false"}}]}, "strict"),
        (
            "openai-responses",
            {"tools": [{"type": "function", "name": "f", "defer_loading": "no"}]},
            "defer_loading",
        ),
        (
            "anthropic",
            {"tool_choice": {"type": "auto", "disable_parallel_tool_use": "no"}},
            "disable_parallel_tool_use",
        ),
        (
            "anthropic",
            {
                "messages": [
                    {
                        "role": "user",
                        "content": [
                            {"type": "tool_result", "tool_use_id": "a", "is_error": "false"}
                        ],
                    }
                ]
            },
            "is_error",
        ),
    ],
)
def test_a_flag_is_true_or_false(dialect, fields, name):
    body = {"input" if dialect == "openai-responses" else "messages": [USER], **fields}
    with pytest.raises(InputError, match=f"`{name}` must be true or false"):
        decode_request(body, dialect)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("legacy", "expected"),
    [
        ({"name": "f", "arguments": '{"n": 1}'}, [("f", {"n": 1})]),
        ({"name": "f", "arguments": ""}, [("f", {"n": 1})]),
        ({"name": "", "arguments": ""}, [("f", {"n": 1})]),
        ({"name": "f", "arguments": '{"n":2}'}, [("f", {"n": 1}), ("f", {"n": 2})]),
        ({"name": "g", "arguments": "{}"}, [("f", {"n": 1}), ("g", {})]),
    ],
)
def test_a_legacy_call_beside_tool_calls_counts_unless_it_repeats_one(legacy, expected, streamed):
    call = {"index": 0, "id": "c", "function": {"name": "f", "arguments": '{"n":1}'}}
    message = {"role": "assistant", "tool_calls": [call], "function_call": legacy}
    choice = {"delta" if streamed else "message": message, "finish_reason": "tool_calls"}
    reply = tw.parse([{"choices": [choice]}] if streamed else {"choices": [choice]}, "openai-chat")
    assert [(one.name, one.args) for one in reply.calls] == expected
    assert len({one.id for one in reply.calls} - {""}) == len(expected)
