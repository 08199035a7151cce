import json
import re

import pytest
from click.testing import CliRunner
from google import genai
from openai.types.chat import ChatCompletionFunctionTool, ChatCompletionMessage
from pydantic import BaseModel

import toolwire as tw
from tests.porting.payloads import (
    ALL,
    ANTHROPIC,
    CHAT,
    GEMINI,
    RESPONSES,
    USER,
    calls,
    chat,
    claude,
    codes,
    function,
    obj,
    port,
    result,
)
from tests.support import ROOT
from toolwire.cli import main
from toolwire.dialects.detection import read_tools
from toolwire.dialects.parsing import decode_request
from toolwire.porting.prepared import MAX_ENTRIES
from toolwire.testing.checks import refusal


def reply(message, finish="tool_calls"):
    return {"id": "r", "model": "m", "choices": [{"message": message, "finish_reason": finish}]}


@pytest.mark.parametrize(
    ("to", "model", "chosen", "noted"),
    [
        (RESPONSES, None, "gpt-5", False),
        (ANTHROPIC, None, "claude-sonnet-5-6", True),
        (GEMINI, None, "gemini-3.8-flash", True),
        (ANTHROPIC, "claude-opus-5", "claude-opus-5", False),
        ("anthropic:claude-opus-5", None, "claude-opus-5", False),
        ("openai:gpt-5.5", None, "gpt-5.5", False),
        (CHAT, "gpt-4o", "gpt-4o", False),
    ],
)
def test_the_model(to, model, chosen, noted):
    converted = port(chat(), to, model)
    assert converted.model == converted.payload.get("model", chosen) == chosen
    assert ("model-chosen" in codes(converted)) is noted


@pytest.mark.parametrize("target", ALL)
def test_tool_lists_convert_and_then_stay_as_they_are(target):
    listing = {
        "tools": [{"name": "a", "description": "A.", "inputSchema": obj(x={"type": "string"})}]
    }
    tools = tw.convert(listing, target).payload
    assert [(tool.name, list(tool.schema["properties"])) for tool in read_tools(tools)] == [
        ("a", ["x"])
    ]
    again = tw.convert(tools, target)
    assert (again.payload, again.notes) == (tools, [])


def test_a_reply_gets_ids_that_its_new_dialect_takes_and_notes_what_it_loses():
    converted = tw.convert(reply(calls(("a:0", "a"), reasoning_content="Hm.")), ANTHROPIC)
    [block] = converted.payload["content"]
    assert block["id"].startswith("call_")
    assert codes(converted) == {"id-replaced", "reasoning-dropped"}


def test_a_broken_call_never_becomes_one_that_can_run():
    broken = calls(("c", "a", '{"x": '))
    assert tw.parse(tw.convert(reply(broken, "length"), ANTHROPIC).payload).stop == "length"
    with pytest.raises(tw.NotPortable, match="not a JSON object"):
        tw.convert(reply(broken), ANTHROPIC)


def test_json_text_and_event_streams_are_read():
    assert tw.convert(json.dumps(chat()), GEMINI) == tw.convert(chat(), GEMINI)
    chunk = {"choices": [{"index": 0, "delta": {"content": "Hi"}, "finish_reason": "stop"}]}
    body = tw.convert(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", ANTHROPIC).payload
    assert body["content"] == [{"type": "text", "text": "Hi"}]


@pytest.mark.parametrize(("name", "path"), [("_meta", "/_meta"), ("a/b~", "/a~1b~0")])
def test_a_field_with_an_odd_name_is_not_dropped_silently(name, path):
    notes = port(chat(USER | {name: 1}, max_tokens=99, **{name: 1}), GEMINI).notes
    assert {note.path for note in notes if note.code == "field-dropped"} == {path, "/messages/1"}


def test_a_note_on_a_budget_points_to_the_effort_that_it_came_from():
    notes = port(
        chat(reasoning_effort="high", max_tokens=3000), ANTHROPIC, "claude-sonnet-4-5"
    ).notes
    assert [note.path for note in notes] == ["/reasoning_effort"] * 2


def test_an_output_that_gemini_enforced_is_not_relaxed_silently():
    schema = obj(["a"], a={"type": "string", "enum": list(map(str, range(1001)))})
    config = {"responseMimeType": "application/json", "responseJsonSchema": schema}
    assert "strict-unavailable" in codes(
        port({"contents": "Go.", "generationConfig": config}, CHAT)
    )


def test_a_note_points_into_the_payload_as_given():
    history = calls(("1", "a"), ("2", "a")), result("1"), result("2"), calls(("3", "a"))
    request = chat(*history, max_tokens=9)
    assert [note.path for note in port(request, RESPONSES).notes] == ["/messages/4", "/max_tokens"]
    request = claude({"role": "assistant", "content": []}, USER, system="Help.")
    assert [note.path for note in port(request, CHAT, "gpt-5").notes] == ["/messages/1"]


def nested(depth):
    value = {}
    for _ in range(depth):
        value = {"type": "object", "properties": {"a": value}}
    return value


@pytest.mark.parametrize(
    ("payload", "options", "message"),
    [
        (chat(), {"to": "openai"}, "'openai-chat' or 'openai-responses'"),
        (chat(), {"to": "claude"}, "Target 'claude' is unknown"),
        (chat(), {"to": None}, "are strings"),
        (chat(), {"source": "chat"}, "Dialect 'chat' is unknown"),
        (3, {}, "not a request"),
        ("{", {}, "not JSON"),
        (
            {"contents": [{"parts": [{"inlineData": {"mimeType": "text/plain", "data": "é"}}]}]},
            {"to": ANTHROPIC},
            "not base64",
        ),
        ({"tools": 3}, {}, "Tool 1"),
        ({"messages": [{"content": "x"}]}, {}, r"messages\[0\]"),
        ({"messages": [USER] * (MAX_ENTRIES + 1)}, {}, "the limit is 100,000"),
        (chat(metadata=nested(100_000)), {}, "nested too deeply"),
        (chat(tools=[function("a", nested(300))]), {}, "nest|deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_in_words(payload, options, message):
    with pytest.raises(tw.InputError, match=message):
        tw.convert(payload, **{"to": GEMINI, **options})


def run(payload, *options):
    return CliRunner().invoke(main, ["convert", "-", *options], input=json.dumps(payload))


def test_the_command_prints_the_payload_and_its_notes_apart():
    done = run(chat(seed=1), "--to", ANTHROPIC, "--model", "claude-opus-5", "--from", CHAT)
    assert (done.exit_code, json.loads(done.stdout)["model"]) == (0, "claude-opus-5")
    assert "dropped: /seed" in done.stderr
    whole = json.loads(run(chat(), "--to", GEMINI, "--format", "json").stdout)
    assert (whole["model"], whole["notes"][0]["code"]) == ("gemini-3.8-flash", "model-chosen")


@pytest.mark.parametrize(
    ("payload", "status", "message"),
    [
        ({"input": "Hi", "previous_response_id": "r"}, 1, "previous_response_id"),
        ({"nothing": 1}, 2, "not a request"),
        ({"error": {"message": "Overloaded"}}, 2, "Overloaded"),
    ],
)
def test_the_commands_exit_codes(payload, status, message):
    done = run(payload, "--to", GEMINI)
    assert (done.exit_code, done.stdout, message in done.stderr) == (status, "", True)


def test_the_manual_lists_every_note_code():
    source = "".join(path.read_text() for path in (ROOT / "src/toolwire/porting").glob("*.py"))
    used = set(
        re.findall(r'(?:Note\(\s*|_note\(tool, |code\b[^"\n]*)"([a-z]+(?:-[a-z]+)+)"', source)
    )
    assert len(used) > 40
    assert used <= set(re.findall(r"`([a-z-]+)`", (ROOT / "docs/notes.md").read_text()))


PDF = {"filename": "q3.pdf", "file_data": "data:application/pdf;base64,JVBERg=="}
WITH_PDF = chat({"role": "user", "content": [{"type": "file", "file": PDF}]})
ASIDE = {"role": "assistant", "content": "Hm.", "phase": "commentary"}
FORMAT = {"name": "out", "description": "The total due.", "schema": obj()}
DESCRIBED = chat(response_format={"type": "json_schema", "json_schema": FORMAT})


@pytest.mark.parametrize("target", ALL)
@pytest.mark.parametrize(
    ("payload", "word"),
    [
        (WITH_PDF, "q3.pdf"),
        ({"model": "gpt-5", "input": [USER, ASIDE, USER]}, "phase"),
        (DESCRIBED, "The total due."),
        (chat(stream=True), "stream"),
        ({"tools": [{"name": "a", "inputSchema": obj(), "outputSchema": obj()}]}, "outputSchema"),
    ],
)
def test_a_detail_is_either_kept_or_named_in_a_note(payload, word, target):
    converted = tw.convert(payload, target)
    assert (word in json.dumps(converted.payload)) != (word in str(converted.notes))


@pytest.mark.parametrize("target", [CHAT, RESPONSES])
@pytest.mark.parametrize(("prompt", "added"), [("List three.", True), ("As json.", False)])
def test_json_mode_gets_the_word_that_openai_demands(target, prompt, added):
    config = {"responseMimeType": "application/json"}
    request = {"contents": [{"parts": [{"text": prompt}]}], "generationConfig": config}
    converted = port(request, target)
    assert ("Answer in JSON." in json.dumps(converted.payload)) is added
    assert ("json-requested" in codes(converted)) is added


@pytest.mark.parametrize(
    ("url", "mime_type"),
    [
        ("https://example.com/cat.png?size=2", "image/png"),
        ("https://example.com/cat", "image/jpeg"),
        ("R0lGODlh", "image/gif"),
        ("data:image/jpg;base64,/9j/", "image/jpeg"),
    ],
)
def test_a_guessed_media_type_has_a_note(url, mime_type):
    picture = {"type": "image_url", "image_url": {"url": url}}
    ported = tw.convert({"messages": [{"role": "user", "content": [picture]}]}, "gemini")
    [source] = ported.payload["contents"][0]["parts"][0].values()
    assert source["mimeType"] == mime_type
    assert [note.path for note in ported.notes if note.code == "media-typed"] == ["/messages/0"]


def test_a_bare_image_reaches_anthropic_with_a_type():
    picture = {"type": "image_url", "image_url": {"url": "iVBORw0KGgo="}}
    ported = tw.convert({"messages": [{"role": "user", "content": [picture]}]}, "anthropic")
    assert ported.payload["messages"][0]["content"][0]["source"]["media_type"] == "image/png"


def test_a_replys_notes_point_into_it():
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
    reply = {"type": "message", "content": [thinking], "stop_reason": "pause_turn", "own": 1}
    assert [(note.code, note.path) for note in tw.convert(reply, "gemini").notes] == [
        ("reasoning-dropped", "/content"),
        ("field-dropped", ""),
        ("stop-changed", "/stop_reason"),
    ]


@pytest.mark.parametrize("role", ["user", "assistant"])
def test_a_call_and_its_result_in_one_turn_are_refused(role):
    call = {"type": "tool_use", "id": "c", "name": "a", "input": {}}
    turn = {"role": role, "content": [{"type": "tool_result", "tool_use_id": "c"}, call]}
    with pytest.raises(tw.errors.NotPortable, match=f"misplaced in this {role} turn"):
        tw.convert({"max_tokens": 9, "messages": [turn]}, "gemini")


def test_a_repeated_call_with_very_deep_arguments_is_restored():
    call = {"id": "c", "function": {"name": "a", "arguments": '{"a":' * 700 + "1" + "}" * 700}}
    reply = {"choices": [{"message": {"tool_calls": [call, call]}, "finish_reason": "tool_calls"}]}
    restored = tw.convert({"messages": []}, "openai-chat").restore(reply)
    assert {call.name for call in tw.parse(restored.payload).calls} == {"a"}


def test_a_request_that_its_owner_changes_is_converted_anew():
    schema = {"type": "object", "properties": {"a": {"type": "string"}}}
    request = {
        "model": "claude-sonnet-5-6",
        "max_tokens": 50,
        "system": "First.",
        "messages": [{"role": "user", "content": "Hi."}],
        "tools": [{"name": "f", "input_schema": schema}],
    }
    first = tw.convert(request, "openai-responses").payload
    first["tools"][0]["parameters"]["properties"].clear()
    assert tw.convert(request, "openai-responses").payload["tools"][0]["parameters"] == schema
    schema["properties"]["b"], request["system"] = {"type": "integer"}, "Second."
    changed = tw.convert(request, "openai-responses").payload
    assert (changed["tools"][0]["parameters"], changed["instructions"]) == (schema, "Second.")


@pytest.mark.parametrize("holder", [list, tw.Toolbox])
def test_our_own_tools_convert_and_their_calls_come_back(holder):
    tools = holder([tw.Tool("files.read", "Read.", {"type": "object"})])
    ported = tw.convert(tools, "anthropic")
    assert [note.code for note in ported.notes] == ["name-aliased"]
    call = {"type": "tool_use", "id": "toolu_1", "name": ported.payload[0]["name"], "input": {}}
    back = ported.restore({"type": "message", "content": [call], "stop_reason": "tool_use"})
    assert tw.parse(back.payload).calls[0].name == "files.read"


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("target", ALL)
def test_legacy_functions_are_answered_in_kind(target, count):
    given = chat(tools=(), functions=[function("a")["function"], function("b")["function"]])
    said = calls(*[("c1", "a"), ("c2", "b")][:count])
    reply = tw.convert({"choices": [{"message": said, "finish_reason": "tool_calls"}]}, target)
    back = port(given, target).restore(reply.payload)
    [choice] = back.payload["choices"]
    assert (choice["finish_reason"], "tool_calls" in choice["message"]) == ("function_call", False)
    assert choice["message"]["function_call"] == {"name": "a", "arguments": "{}"}
    assert ("calls-withheld" in codes(back)) == (count > 1)
    given["messages"] += [choice["message"], {"role": "function", "name": "a", "content": "ok"}]
    assert codes(port(given, target)).isdisjoint({"result-added", "result-as-text"})


@pytest.mark.parametrize(
    ("target", "model", "sent"),
    [
        (ANTHROPIC, "anthropic:claude-sonnet-4-5", "claude-sonnet-4-5"),
        (ANTHROPIC, "bedrock:anthropic.claude-opus-4-1-v1:0", "anthropic.claude-opus-4-1-v1:0"),
        (ANTHROPIC, "anthropic.claude-opus-4-1-v1:0", None),
        (GEMINI, "gemini:gemini-2.5-flash", "gemini-2.5-flash"),
        (RESPONSES, "openai:gpt-5", "gpt-5"),
        (CHAT, "openai:gpt-5", "gpt-5"),
        (CHAT, "ollama:qwen3:8b", "qwen3:8b"),
        (CHAT, "mistral:mistral-large-latest", "mistral-large-latest"),
        (CHAT, "qwen3:8b", None),
        (CHAT, "mistral:7b", None),
        (CHAT, "mistral:latest", None),
        (CHAT, "ft:gpt-4.1:acme::x1", None),
        pytest.param(CHAT, "anthropic:claude-sonnet-4-5", None, id="for-a-gateway"),
        ("ollama:x", "ollama:mistral:7b", "mistral:7b"),
        ("ollama:x", "mistral:custom", None),
    ],
)
def test_a_providers_prefix_is_no_part_of_the_models_name(target, model, sent):
    converted = tw.convert(chat(), target, model=model)
    assert converted.model == converted.payload.get("model", sent) == (sent or model)


def test_the_note_on_a_chosen_model_names_the_requests_own():
    note = tw.convert(chat(), ANTHROPIC).notes[0]
    assert (note.code, note.message.split()[0]) == ("model-chosen", "gpt-5")


def test_a_class_in_place_of_a_schema_is_named():
    class Order(BaseModel):
        id: int

    with pytest.raises(tw.errors.InputError, match=r"the class Order\. Write its JSON Schema"):
        tw.convert(chat(response_format=Order), ANTHROPIC)


CONFIG = {
    "system_instruction": ["Be brief.", "Be kind."],
    "tools": [{"function_declarations": [{"name": "a", "parameters_json_schema": obj(a_b={})}]}],
    "tool_config": {"function_calling_config": {"mode": "NONE"}},
    "max_output_tokens": 99,
    "http_options": {"headers": {"x-secret": "s3cret"}},
}


@pytest.mark.parametrize("target", ALL)
@pytest.mark.parametrize("config", [CONFIG, genai.types.GenerateContentConfig(**CONFIG)])
def test_the_gemini_sdks_keyword_arguments_are_read(config, target):
    keywords = {"model": "gemini-2.5-flash", "contents": "Go.", "config": config}
    converted = tw.convert(keywords, target)
    assert refusal(target, converted.payload, converted.model) is None
    sent = decode_request(converted.payload, target)
    assert [message.text.replace("\n", "") for message in sent.messages] == [
        "Be brief.Be kind.",
        "Go.",
    ]
    assert [list(tool.schema["properties"]) for tool in sent.tools] == [["a_b"]]
    assert (sent.choice.mode, sent.settings.max_tokens) == ("none", 99)
    [lost] = [note for note in converted.notes if note.code == "field-dropped"]
    assert (lost.path, "httpOptions" in lost.message) == ("/config", True)
    assert "s3cret" not in str(converted)
    assert [tool.name for tool in read_tools(keywords)] == ["a"]


def test_server_state_in_the_sdks_config_is_refused():
    with pytest.raises(tw.NotPortable, match=r"^/config/cached_content "):
        tw.convert({"contents": "Go.", "config": {"cached_content": "c"}}, ANTHROPIC)


def test_a_request_that_comes_back_equal_has_no_notes():
    call = {"role": "assistant", "content": None, "function_call": {"name": "f", "arguments": "{}"}}
    messages = [USER, call, {"role": "function", "name": "f", "content": "ok"}]
    functions = [{"name": "f", "parameters": {"type": "object", "properties": {}}}]
    request = {"model": "gpt-4o", "messages": messages, "functions": functions}
    same = tw.convert(request, "openai-chat")
    assert (same.payload, same.notes) == (request, [])


def test_a_request_that_comes_back_equal_keeps_its_warning():
    tool = {"type": "function", "parameters": {"type": "object", "properties": {}}, "strict": False}
    tools = [{**tool, "name": f"tool_{number}"} for number in range(300)]
    request = {"model": "gpt-5.2", "input": "Go.", "tools": tools}
    assert codes(tw.convert(request, "openai-responses")) == {"unverified-limit"}


def test_requests_that_alternate_keep_their_own_tools():
    for name in "abacbabbca":
        schema = {"type": "object", "properties": {name: {"type": "string"}}}
        tool = {"name": "f", "input_schema": schema}
        request = {"model": "m", "max_tokens": 5, "messages": [USER], "tools": [tool]}
        [sent] = tw.convert(request, RESPONSES, source=ANTHROPIC).payload["tools"]
        assert sent["parameters"] == schema
        sent["parameters"]["properties"].clear()
        schema["properties"].clear()


@pytest.mark.parametrize("source", [None, CHAT])
@pytest.mark.parametrize("target", ALL)
def test_an_sdks_objects_convert_as_their_json_does(source, target):
    turn, tool = calls(("c1", "a"), content="So.", reasoning_content="Hm."), function("a")
    as_json = chat(turn, tools=[tool], max_tokens=99, model="claude-x")
    as_objects = as_json | {
        "messages": [USER, ChatCompletionMessage(**turn)],
        "tools": [ChatCompletionFunctionTool(**tool)],
    }
    expected = tw.convert(as_json, target, source=source)
    assert "/messages/1" in {note.path for note in expected.notes}
    assert tw.convert(as_objects, target, source=source) == expected
