import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwire.core.errors import InputError
from toolwire.core.messages import Media, Message, Text, ToolCall, ToolResult
from toolwire.core.requests import OutputFormat, Request, Settings
from toolwire.core.tools import Declaration, ToolChoice
from toolwire.dialects import gemini
from toolwire.dialects.gemini.messages import PLACEHOLDER_SIGNATURE

HELLO = {"role": "user", "parts": [{"text": "Hello"}]}
SCHEMA = {"type": "object", "properties": {"user_id": {"type": "string", "default": None}}}
PNG = {"inlineData": {"mimeType": "image/png", "data": "eA=="}}


def round_trip(**fields):
    body = {"contents": [HELLO], **fields}
    request = gemini.decode_request(body)
    assert gemini.encode_request(request) == body
    return request


def contents(*messages, spellings=()):
    request = Request(messages=messages, spellings=frozenset(spellings))
    return gemini.encode_request(request)["contents"]


def response_to(text, is_error=False):
    [content] = contents(Message("tool", (ToolResult("a", "f", (Text(text),), is_error),)))
    return content["parts"][0]["functionResponse"]["response"]


def answer(response, **more):
    part = {"functionResponse": {"name": "f", "response": response, **more}}
    return {"role": "user", "parts": [part]}


@pytest.mark.parametrize(
    ("mode", "names", "choice"),
    [
        ("AUTO", None, ToolChoice("auto")),
        ("NONE", None, ToolChoice("none")),
        ("ANY", None, ToolChoice("any")),
        ("ANY", ["a"], ToolChoice("force", "a")),
        ("ANY", ["a", "b"], ToolChoice("any", allowed=("a", "b"))),
        ("VALIDATED", None, ToolChoice("auto")),
        ("VALIDATED", ["a"], ToolChoice("auto", allowed=("a",))),
    ],
)
def test_tool_choice(mode, names, choice):
    calling = {"mode": mode} | ({"allowedFunctionNames": names} if names else {})
    tools = [{"functionDeclarations": [{"name": "a", "description": ""}]}]
    request = round_trip(tools=tools, toolConfig={"functionCallingConfig": calling})
    assert (request.choice, request.tools[0].strict) == (choice, mode == "VALIDATED")


@pytest.mark.parametrize(("allowed", "mode"), [(["a"], "VALIDATED"), ([], "NONE")])
def test_a_subset_takes_a_mode_that_obeys_it(allowed, mode):
    body = gemini.encode_request(Request(messages=[], choice=ToolChoice("auto", allowed=allowed)))
    assert body["toolConfig"]["functionCallingConfig"]["mode"] == mode


def test_an_unknown_mode_is_named():
    with pytest.raises(InputError, match="'ALWAYS'"):
        round_trip(toolConfig={"functionCallingConfig": {"mode": "ALWAYS"}})


@pytest.mark.parametrize(
    ("thinking", "settings"),
    [
        ({"thinkingBudget": 500, "includeThoughts": True}, Settings(thinking_budget=500)),
        ({"thinkingBudget": 0}, Settings(effort="none")),
        ({"thinkingBudget": -1}, Settings(effort="auto")),
        ({"thinkingLevel": "LOW"}, Settings(effort="low")),
    ],
)
def test_thinking(thinking, settings):
    assert round_trip(generationConfig={"thinkingConfig": thinking}).settings == settings


@pytest.mark.parametrize("key", ["responseJsonSchema", "responseSchema", None])
def test_structured_output(key):
    config = {"responseMimeType": "application/json"} | ({key: SCHEMA} if key else {})
    assert round_trip(generationConfig=config).output == OutputFormat(
        SCHEMA if key else None, strict=True
    )


def test_the_newer_spelling_of_structured_output_is_read():
    config = {"responseFormat": {"text": {"mimeType": "APPLICATION_JSON", "schema": SCHEMA}}}
    request = gemini.decode_request({"contents": [], "generationConfig": config})
    assert (request.output, request.extra) == (OutputFormat(SCHEMA, strict=True), None)


def test_a_cache_on_the_server_is_server_state():
    assert round_trip(cachedContent="cachedContents/1").server_state == ("cachedContent",)


def test_snake_case_and_single_objects_read_alike_and_user_data_is_untouched():
    data = {"user_id": None, "more_data": {"a_b": []}}
    loose = {
        "system_instruction": "Help.",
        "contents": {
            "role": "model",
            "parts": {"function_call": {"name": "f", "args": data}, "thought_signature": "c2ln"},
        },
        "tools": {"function_declarations": {"name": "f", "parameters_json_schema": SCHEMA}},
        "tool_config": {"function_calling_config": {"mode": "any", "allowed_function_names": "f"}},
        "generation_config": {"top_k": 3.0, "stop_sequences": "END", "seed": None},
        "labels": {"cost_centre": "a"},
    }
    call = {"functionCall": {"name": "f", "args": data}, "thoughtSignature": "c2ln"}
    function = {"name": "f", "description": "", "parametersJsonSchema": SCHEMA}
    assert gemini.encode_request(gemini.decode_request(loose)) == {
        "systemInstruction": {"parts": [{"text": "Help."}]},
        "contents": [{"role": "model", "parts": [call]}],
        "tools": [{"functionDeclarations": [function]}],
        "toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["f"]}},
        "generationConfig": {"topK": 3, "stopSequences": ["END"]},
        "labels": {"cost_centre": "a"},
    }


@pytest.mark.parametrize(
    ("schema", "wire"), [(SCHEMA, {"parameters": SCHEMA}), ({"type": "OBJECT"}, {})]
)
def test_p10_the_openapi_field_is_left_out_when_empty(schema, wire):
    [entry] = gemini.encode_tools([Declaration("f", "Do.", schema, extra={"_openapi": True})])
    assert entry == {"functionDeclarations": [{"name": "f", "description": "Do.", **wire}]}


def test_p18_a_signature_stays_on_its_part_and_foreign_calls_get_the_placeholder():
    parts = [
        {"functionCall": {"name": "a", "args": {}}, "thoughtSignature": "c2ln"},
        {"functionCall": {"name": "b", "args": {}}},
    ]
    own = gemini.decode_reply({"candidates": [{"content": {"parts": parts}}]}).message
    foreign = Message("assistant", (Text("Well"), ToolCall("1", "a"), ToolCall("2", "b")))
    turns = contents(own, Message("user", ()), foreign, spellings={"placeholder-signatures"})
    assert turns[0]["parts"] == parts
    signatures = [part.get("thoughtSignature") for part in turns[2]["parts"]]
    assert signatures == [None, PLACEHOLDER_SIGNATURE, None]


def test_p24_results_share_one_turn_and_text_takes_the_next():
    entries = [answer({"n": 1}), answer({"n": 2}, id="b")]
    entries[1]["parts"].append({"text": "Go on"})
    results, words = gemini.decode_messages(entries)
    assert [(r.call_id, r.name, r.text) for r in results.parts] == [
        ("", "f", '{"n":1}'),
        ("b", "f", '{"n":2}'),
    ]
    assert [len(content["parts"]) for content in contents(results, words)] == [2, 1]


def test_ids_are_echoed_but_not_invented():
    parts = [{"functionCall": {"name": "f", "id": "a"}}, {"functionCall": {"name": "f"}}]
    message = gemini.decode_reply({"candidates": [{"content": {"parts": parts}}]}).message
    results = Message("tool", tuple(ToolResult(call.id, "f", ()) for call in message.calls))
    for spellings, ids in (((), ["a", None]), (["no-call-ids"], [None, None])):
        for content in contents(message, results, spellings=spellings):
            assert [inner.get("id") for part in content["parts"] for inner in part.values()] == ids


def test_p39_media_go_in_the_result_or_after_all_results():
    result = ToolResult("a", "draw", (Text("ok"), Media("image/png", "eA==")))
    message = Message("tool", (result, result))
    [inside] = contents(message)
    assert inside["parts"][0]["functionResponse"]["parts"] == [PNG]
    results, after = contents(message, spellings={"media-after-results"})
    assert "inlineData" not in str(results)
    assert after["parts"] == [{"text": "Attached to the result of draw:"}, PNG] * 2


@pytest.mark.parametrize(
    ("part", "field", "value"),
    [
        ({"inlineData": {"mimeType": "image/png", "data": "a-_b"}}, "data", "a+/b"),
        ({"fileData": {"mimeType": "image/png", "fileUri": "gs://b/a"}}, "file_id", "gs://b/a"),
        ({"fileData": {"fileUri": "https://example.com/a.png?v=1"}}, "mime_type", "image/png"),
        (PNG | {"mediaResolution": {"level": "LOW"}}, "data", "eA=="),
    ],
)
def test_media(part, field, value):
    [message] = round_trip(contents=[{"role": "user", "parts": [part]}]).messages
    assert getattr(message.parts[0], field) == value


@pytest.mark.parametrize(
    ("text", "response"),
    [
        ('{"a": 1}', {"a": 1}),
        ("[1, 2]", {"output": [1, 2]}),
        ('{"error": "only data"}', {"output": {"error": "only data"}}),
        ('{"price": "$ref"}', {"price": "$ref"}),
        ('{"n": 9007199254740992}', {"n": 2**53}),
        ('{"n": 0.30000000000000004}', {"n": 0.1 + 0.2}),
        ('{"card": "12345678901234567890"}', {"card": "12345678901234567890"}),
    ],
)
def test_p38_a_result_becomes_an_object(text, response):
    assert response_to(text) == response


@pytest.mark.parametrize(
    "text",
    [
        "ok",
        "",
        "007",
        '{"cut": "ha',
        '{"schema": {"$ref": "#/$defs/A"}}',
        '[{"\\u0024ref" : "a"}]',
        '{"id": 9007199254740993}',
        '{"id": -123456789012345678901234567890}',
        '{"amount": 1234567890.123456789012}',
    ],
)
def test_p38_what_gemini_would_misread_goes_as_a_string(text):
    assert response_to(text) == {"output": text}
    assert response_to(text, is_error=True) == {"error": text}


@pytest.mark.parametrize(
    ("response", "text", "is_error"),
    [
        ({"output": "ok"}, "ok", False),
        ({"error": "No."}, "No.", True),
        ({"error": {"code": 4}}, '{"code":4}', True),
        ({"error": "No.", "code": 4}, '{"error":"No.","code":4}', True),
        ({"error": None}, '{"error":null}', False),
        ({"id": 2**70}, f'{{"id":{2**70}}}', False),
    ],
)
def test_a_response_is_read_as_text_and_a_flag(response, text, is_error):
    [result] = round_trip(contents=[answer(response)]).messages[0].parts
    assert (result.text, result.is_error) == (text, is_error)


def test_a_reference_to_attached_media_is_kept():
    named = {"inlineData": PNG["inlineData"] | {"displayName": "a.png"}}
    round_trip(contents=[answer({"image": {"$ref": "a.png"}}, parts=[named])])


keys = st.sampled_from(["output", "error", "result", "a_b"])
leaves = st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text(max_size=4)
values = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(keys, inner) | inner.map(json.dumps)
    ),
    max_leaves=5,
)


@given(st.dictionaries(keys, values, max_size=2))
def test_any_response_survives(response):
    round_trip(contents=[answer(response)])
