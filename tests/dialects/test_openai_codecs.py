"""What the Chat and Responses codecs make of requests and replies."""

import pytest
from msgspec.structs import replace

import toolwire as tw
from toolwire.core.messages import Media, Message, Opaque, Origin, Text, ToolCall, ToolResult
from toolwire.core.requests import Request, Settings
from toolwire.core.tools import Builtin, Declaration
from toolwire.dialects import openai_chat as chat
from toolwire.dialects import openai_responses as responses
from toolwire.dialects.codec import codec

SCHEMA = {"type": "object", "properties": {"room": {"type": "string"}}}
FUNCTION = {"name": "f", "parameters": SCHEMA}
USER = {"role": "user", "content": "Hi"}
WIRE_CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
ITEM_CALL = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "eA=="}


def chat_reply(finish="stop", usage=None, **message):
    return tw.parse({"choices": [{"message": message, "finish_reason": finish}], "usage": usage})


def responses_reply(*output, status="completed", **fields):
    return tw.parse({"status": status, "output": output, **fields})


def test_p6_strict_is_always_written_for_responses():
    from_chat = chat.decode_tools([{"type": "function", "function": FUNCTION}])
    written = responses.encode_tools([*from_chat, Declaration("g", "", SCHEMA)])
    assert [tool["strict"] for tool in written] == [False, False]
    [unsaid] = responses.decode_tools([{"type": "function", **FUNCTION}])
    assert unsaid.strict is responses.encode_tools([unsaid])[0]["strict"] is None


def test_p20_an_item_id_goes_back_only_with_its_reasoning():
    message = responses_reply(THOUGHT, {**ITEM_CALL, "id": "fc_1"}).message
    assert responses.encode_messages([message]) == [THOUGHT, {**ITEM_CALL, "id": "fc_1"}]
    assert responses.encode_messages([replace(message, parts=message.parts[1:])]) == [ITEM_CALL]
    assert responses.encode_messages([Message("assistant", (ToolCall("c", "f"),))]) == [ITEM_CALL]


@pytest.mark.parametrize(
    "state",
    [
        {"reasoning_content": "check stock"},
        {"reasoning_content": ""},
        {"reasoning": "hm", "reasoning_details": [{"type": "reasoning.encrypted", "data": "eA=="}]},
        {"extra_content": {"google": {"thought_signature": "c2ln"}}},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}]},
    ],
)
def test_p21_reasoning_goes_back_but_what_only_describes_the_answer_does_not(state):
    reply = chat_reply(tool_calls=[WIRE_CALL], executed_tools=[{"type": "search"}], **state)
    assert (reply.text, reply.message.origin) == ("", Origin("openai-chat"))
    sent = {"role": "assistant", "content": None, "tool_calls": [WIRE_CALL], **state}
    assert chat.encode_messages([reply.message]) == [sent]


REFUSAL = {
    "type": "message",
    "role": "assistant",
    "content": [{"type": "refusal", "refusal": "No"}],
}
SHELL = {"type": "shell_call", "call_id": "s", "action": {}}


@pytest.mark.parametrize(
    ("reply", "stop"),
    [
        (chat_reply("stop", tool_calls=[WIRE_CALL]), "tool_calls"),
        (chat_reply(None, function_call=WIRE_CALL["function"]), "tool_calls"),
        (chat_reply("length", tool_calls=[WIRE_CALL]), "length"),
        (chat_reply("content_filter", tool_calls=[WIRE_CALL]), "refusal"),
        (chat_reply("stop", refusal="No", tool_calls=[WIRE_CALL]), "refusal"),
        (chat_reply("tool_calls", content="Let me look."), "malformed"),
        (chat_reply("function_call_filter: MALFORMED_FUNCTION_CALL"), "malformed"),
        (chat_reply("insufficient_system_resource", tool_calls=[WIRE_CALL]), "other"),
        (responses_reply(ITEM_CALL), "tool_calls"),
        (responses_reply({**ITEM_CALL, "status": "incomplete"}), "length"),
        (responses_reply(ITEM_CALL, status="incomplete"), "other"),
        (responses_reply(ITEM_CALL, status="cancelled"), "other"),
        (responses_reply(status="queued"), "other"),
        (responses_reply(REFUSAL, ITEM_CALL), "refusal"),
        (responses_reply(SHELL), "other"),
        (responses_reply(SHELL, {"type": "shell_call_output", "call_id": "s"}), "end"),
    ],
)
def test_why_a_turn_stopped(reply, stop):
    assert reply.stop == stop
    again = tw.parse(codec(reply.message.origin.dialect).encode_reply(reply))
    assert (again.stop, again.text) == (stop, reply.text)


def test_a_refusal_is_detail_and_not_text():
    for reply in (chat_reply(refusal="No"), responses_reply(REFUSAL)):
        assert (reply.text, reply.detail) == ("", "No")


@pytest.mark.parametrize(
    ("usage", "counted"),
    [
        ({"completion_tokens_details": {"reasoning_tokens": 3}}, tw.Usage(10, 5, 0, 0, 3)),
        (
            {"prompt_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 2}},
            tw.Usage(10, 5, 4, 2),
        ),
        ({"prompt_cache_hit_tokens": 4, "prompt_tokens_details": None}, tw.Usage(10, 5, 4)),
        (
            {"total_tokens": 45, "completion_tokens_details": {"reasoning_tokens": 30}},
            tw.Usage(10, 35, 0, 0, 30),
        ),
    ],
)
def test_p44_each_token_is_counted_once(usage, counted):
    reply = chat_reply(usage={"prompt_tokens": 10, "completion_tokens": 5, **usage})
    assert reply.usage == counted
    doubled = replace(reply, usage=counted + counted)
    assert tw.parse(chat.encode_reply(doubled)).usage == counted + counted


GRAMMAR = {"syntax": "lark", "definition": "start: NAME"}
AUDIO = {"type": "input_audio", "input_audio": {"data": "AA==", "format": "mp3"}}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA==", "detail": "low"}}


@pytest.mark.parametrize(
    ("wire", "fields"),
    [
        (chat, {"messages": [{"role": "developer", "name": "ops", "content": "Be brief."}, USER]}),
        (chat, {"messages": [{"role": "user", "content": [AUDIO, IMAGE, {"type": "new"}]}]}),
        (chat, {"messages": [{"role": "assistant", "content": REFUSAL["content"]}]}),
        (chat, {"max_tokens": 5, "tool_choice": "any", "stream": True, "stop": ["x"], "n": 2}),
        (chat, {"stream": True, "stream_options": {"include_usage": True, "other": False}}),
        (
            chat,
            {
                "tools": [
                    {
                        "type": "custom",
                        "custom": {"name": "g", "format": {"type": "grammar", "grammar": GRAMMAR}},
                    }
                ]
            },
        ),
        (
            chat,
            {
                "functions": [FUNCTION],
                "function_call": {"name": "f"},
                "messages": [
                    {"role": "assistant", "content": None, "function_call": WIRE_CALL["function"]},
                    {"role": "function", "name": "f", "content": "ok"},
                ],
            },
        ),
        (responses, {"input": "Hi", "instructions": "Be brief.", "previous_response_id": "r"}),
        (responses, {"input": [{"role": "system", "content": "A"}, USER, {"id": "msg_1"}]}),
        (responses, {"tool_choice": {"type": "web_search"}, "parallel_tool_calls": False}),
        (
            responses,
            {"reasoning": {"effort": "low", "summary": "auto"}, "text": {"verbosity": "low"}},
        ),
        (
            responses,
            {
                "input": [
                    {**ITEM_CALL, "namespace": "crm"},
                    {"type": "function_call_output", "call_id": "c", "output": ""},
                ]
            },
        ),
    ],
)
def test_a_request_comes_back_exactly(wire, fields):
    body = {"model": "m", wire.MESSAGES_FIELD: [USER], **fields}
    assert wire.encode_request(wire.decode_request(body)) == body


def test_legacy_functions_are_ordinary_tools():
    request = chat.decode_request(
        {"messages": [], "functions": [FUNCTION], "function_call": "none"}
    )
    assert request.tools == [Declaration("f", "", SCHEMA, strict=False)]
    assert request.choice == tw.ToolChoice("none")
    assert "tools" in chat.encode_request(replace(request, spellings=frozenset()))


def test_items_group_into_turns():
    result = {"type": "function_call_output", "call_id": "c", "output": "ok"}
    added = {
        "type": "additional_tools",
        "role": "developer",
        "tools": [{"type": "function", **FUNCTION}],
    }
    items = [USER, THOUGHT, ITEM_CALL, ITEM_CALL, result, result, added, {"type": "compaction"}]
    request = responses.decode_request({"input": items, "conversation": "conv_1"})
    shape = [(message.role, len(message.parts)) for message in request.messages]
    assert shape == [("user", 1), ("assistant", 3), ("tool", 2), ("user", 1), ("assistant", 1)]
    assert [message.origin is not None for message in request.messages] == [0, 1, 0, 1, 1]
    assert request.messages[3].parts[0].tools[0].name == "f"
    assert request.messages[4].parts[0].essential == "compaction"
    assert request.server_state == ("conversation",)


def test_chat_puts_the_media_of_results_after_the_last_of_them():
    results = (
        ToolResult("a", "f", (Media("image/png", "AA=="),)),
        ToolResult("b", "f", (Text("2"),)),
    )
    entries = chat.encode_messages([Message("tool", results), Message("user", (Text("Hi"),))])
    assert [entry["role"] for entry in entries] == ["tool", "tool", "user", "user"]
    assert all(isinstance(entry["content"], str) and entry["content"] for entry in entries[:2])
    assert entries[2]["content"][1]["image_url"] == {"url": "data:image/png;base64,AA=="}


def test_built_ins_are_spelt_anew_or_refused():
    foreign = Builtin("code_execution", {"codeExecution": {}}, "gemini")
    written = responses.encode_tools([Builtin("web_search"), foreign])
    assert [tool["type"] for tool in written] == ["web_search", "code_interpreter"]
    assert [tool.kind for tool in responses.decode_tools(written)] == [
        "web_search",
        "code_execution",
    ]
    for wire, kind in ((chat, "web_search"), (responses, "web_fetch")):
        with pytest.raises(tw.NotPortable, match=kind):
            wire.encode_tools([Builtin(kind)])


@pytest.mark.parametrize("wire", [chat, responses])
def test_nothing_foreign_reaches_a_reply(wire):
    secret = {"thoughtSignature": "SECRET"}
    parts = Text("Hi", extra=secret), Opaque(secret), ToolCall("c", "f", extra=secret)
    message = Message("assistant", (*parts, Media("image/png", "AA==")), Origin("gemini"), secret)
    body = str(wire.encode_reply(tw.Reply(message, "tool_calls", extra=secret)))
    assert "SECRET" not in body
    assert "AA==" in body


@pytest.mark.parametrize("wire", [chat, responses])
def test_nothing_is_sent_unasked(wire):
    request = Request(model="m", messages=[Message("user", (Text("Hi"),))], settings=Settings())
    assert wire.encode_request(request) == {"model": "m", wire.MESSAGES_FIELD: [USER]}
