"""Each row is a request, and words of its refusal, or None where the vendor accepts it."""

import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwire.core.errors import InputError
from toolwire.core.tools import DIALECTS
from toolwire.testing.checks import Refused, check, refusal

TEXT = {"type": "string"}
USER = {"role": "user", "content": "Hi"}
SAID = {"role": "assistant", "content": "Hello"}
CACHED = {"type": "text", "text": "x", "cache_control": {"type": "ephemeral"}}
CACHED_LONG = {**CACHED, "cache_control": {"type": "ephemeral", "ttl": "1h"}}


def closed(**properties):
    fixed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **fixed}


def optional(count):
    return {**closed(**{f"p{n}": TEXT for n in range(count)}), "required": []}


def nested(levels):
    return closed(a=nested(levels - 1)) if levels else TEXT


def one(kind, **keywords):
    return closed(a={"type": kind, **keywords})


def holding(schema):
    return closed(a=schema)


DEFINED = {"$defs": {"A": TEXT}}
REF = {"$ref": "#/$defs/A"}
RECURSIVE = {**holding(REF), "$defs": {"A": one("array", items=REF)}}


def verdict(dialect, body, expected):
    before = copy.deepcopy(body)
    found = refusal(dialect, body)
    assert body == before
    assert found is None if expected is None else expected in (found or "accepted")


def chat(*messages, model="gpt-5.4", **fields):
    return {"model": model, "messages": list(messages or [USER]), **fields}


def chat_tool(name="f", schema=None, **fields):
    function = {"name": name, "parameters": schema or closed(), **fields}
    return {"type": "function", "function": function}


def chat_calls(*ids, name="f", arguments="{}"):
    function = {"name": name, "arguments": arguments}
    calls = [{"id": id, "type": "function", "function": function} for id in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def chat_result(id):
    return {"role": "tool", "tool_call_id": id, "content": "ok"}


def user(*parts):
    return {"role": "user", "content": list(parts)}


@pytest.mark.parametrize(("schema", "lax", "strict"), [
    (closed(title=TEXT, oneOf=TEXT, type=TEXT), None, None),
    (RECURSIVE, None, None),
    (TEXT, "'type: \"object\"'", "'type: \"object\"'"),
    ({**closed(), "anyOf": [closed()]}, "at the top level", "at the top level"),
    (one("text"), "not valid", "not valid"),
    (one("number", exclusiveMinimum=True), "not of type", "not of type"),
    (one("array"), "missing items", "missing items"),
    (one("array", items=TEXT, enum=[["a"]]), "enum values", "enum values"),
    (one("string", pattern=r"\p{L}"), "regex", "regex"),
    (one("string", pattern=r"\(?=\\p{2}"), None, None),
    (one("string", pattern="(?=a)"), None, "lookaround"),
    ({"type": "object", "properties": {}}, None, "'additionalProperties' is required"),
    (one("object", additionalProperties=False), None, "missing properties"),
    (optional(1), None, "Missing 'p0'"),
    ({**closed(), "required": ["x"]}, None, "Extra required key 'x'"),
    (holding({}), None, "'type' key"),
    (holding({"const": 1}), None, "'type' key"),
    *[(one("string", **{key: value}), None, f"'{key}' is not permitted") for key, value in [
        ("oneOf", [TEXT]), ("allOf", [TEXT]), ("not", TEXT), ("if", TEXT), ("uniqueItems", True),
        ("contains", TEXT), ("minProperties", 1), ("patternProperties", {}),
        ("propertyNames", TEXT),
    ]],
    (one("array", items=TEXT, prefixItems=[TEXT], minItems=2), None, None),
    (holding({**REF, "description": "x"}) | DEFINED, None, "$ref cannot have keywords"),
    (closed(a=TEXT, b={"$ref": "#/properties/a"}), None, "top level of the schema"),
    (holding(REF), None, "top level of the schema"),
    (one("string", format="uri"), None, "not a valid format"),
    (one("string", format="date", default="x", maxLength=10), None, None),
    (nested(10), None, None),
    (nested(11), None, "11 levels"),
    (closed(**{f"p{n}": TEXT for n in range(5001)}), None, "5001 object properties"),
    (one("integer", enum=list(range(1001))), None, "1001 enum values"),
    (one("string", const="x" * 120_000), None, "limit of 120000"),
    (one("string", enum=[f"{n:060}" for n in range(251)]), None, "limit of 15000"),
])  # fmt: skip
def test_openai_schemas(schema, lax, strict):
    verdict("openai-chat", chat(tools=[chat_tool(schema=schema)]), lax)
    verdict("openai-chat", chat(tools=[chat_tool(schema=schema, strict=True)]), strict)
    output = {"type": "json_schema", "name": "o", "schema": schema, "strict": True}
    verdict("openai-responses", responses(text={"format": output}), strict)


F = [chat_tool()]
NAMED = {"type": "function", "function": {"name": "g"}}


@pytest.mark.parametrize(("body", "expected"), [
    (chat(USER, chat_calls("a", "b"), chat_result("b"), chat_result("a"), tools=F), None),
    (chat(model=""), "model parameter"),
    ({"model": "gpt-5.4"}, "Missing required parameter: 'messages'"),
    (chat(top_k=1), "Unknown parameter: 'top_k'"),
    (chat(model="llama-4", top_k=1, max_tokens=5), None),
    (chat(max_tokens=5), "Use 'max_completion_tokens'"),
    (chat(stream_options={"include_usage": True}), "only allowed when 'stream'"),
    (chat(temperature=0.5), None),
    (chat(temperature=3), "from 0 to 2"),
    (chat(temperature=0.5, reasoning_effort="low"), "'temperature' is not supported"),
    (chat(model="o3", top_p=0.5), "'top_p' is not supported"),
    (chat(model="gpt-5", logprobs=True), "logprobs are not supported"),
    (chat(reasoning_effort="minimal"), "does not support 'minimal'"),
    (chat(reasoning_effort="auto"), "'auto' is not supported"),
    (chat(model="gpt-6-sol", reasoning_effort="max"), "does not support 'max'"),
    (chat(model="gpt-6-astra", reasoning_effort="none"), "does not support 'none'"),
    (chat(tools=F, reasoning_effort="low"), "Function tools with reasoning_effort"),
    (chat(tools=F, model="gpt-5.5"), None),
    (chat(tools=F, model="gpt-6-sol"), "Function tools with reasoning_effort"),
    (chat(tools=F, model="gpt-6-sol", reasoning_effort="none"), None),
    (chat(model="gpt-4o", web_search_options={}), "Web search options"),
    (chat(tools=F * 128), None),
    (chat(tools=F * 129), "array too long"),
    (chat(tools=[chat_tool("a.b")]), "does not match pattern"),
    (chat(tools=[chat_tool("a" * 129)]), "string too long"),
    (chat(tools=[{"type": "function", "name": "f"}]), "'tools[0].function'"),
    (chat(tool_choice="auto"), "only allowed when 'tools'"),
    (chat(parallel_tool_calls=False), "only allowed when 'tools'"),
    (chat(tools=F, tool_choice="any"), "'any' is not supported"),
    (chat(tools=F, tool_choice="any", model="mistral-large"), None),
    (chat(tools=F, tool_choice=NAMED), "'g' not found"),
    (chat(tools=F, tool_choice={"type": "allowed_tools", "allowed_tools": {
        "mode": "auto", "tools": [NAMED]}}), "'g' not found"),
    (chat(response_format={"type": "json_schema", "json_schema": {
        "name": "o", "strict": True, "schema": optional(1)}}), "response_format 'o'"),
    (chat(USER, chat_calls("a", "b"), chat_result("a")), "response messages: b"),
    (chat(USER, chat_calls("a"), USER, chat_result("a")), "must be followed by tool messages"),
    (chat(USER, chat_result("a")), "preceeding"),
    (chat(USER, chat_calls("a" * 65)), "maximum length 64"),
    (chat(USER, chat_calls("")), "empty string"),
    (chat(USER, chat_calls(*"a" * 129)), "array too long"),
    (chat(USER, chat_calls("a", name="x:y")), "does not match pattern"),
    (chat(USER, chat_calls("a", arguments={})), "expected a string"),
    (chat(USER, {**SAID, "tool_calls": []}), "empty array"),
    (chat(USER, {"role": "assistant", "content": None}), "'messages[1].content'"),
    (chat({"role": "model", "content": "x"}), "'model' is not supported"),
    (chat({**USER, "role": "system"}, model="o1-mini"), "does not support 'system'"),
    (chat(user({"type": "input_text", "text": "x"})), "'input_text' is not supported"),
    (chat(user({"type": "file", "file": {"file_data": "eA=="}})), "Invalid file data"),
    (chat(user({"type": "input_audio", "input_audio": {}})), "either text or image_url"),
])  # fmt: skip
def test_openai_chat(body, expected):
    verdict("openai-chat", body, expected)


def responses(*items, model="gpt-6-sol", **fields):
    return {"model": model, "input": [USER, *items], **fields}


CALL = {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "a", "output": "ok"}
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": []}
FLAT = {"type": "function", "name": "f", "parameters": optional(1)}


@pytest.mark.parametrize(("body", "expected"), [
    (responses(THOUGHT, {**CALL, "id": "fc_1"}, OUTPUT, tools=[FLAT] * 200), None),
    ({"input": "Hi"}, "'model'"),
    ({"model": "gpt-6-sol"}, "'input'"),
    (responses(max_tokens=20), "Unknown parameter: 'max_tokens'"),
    (responses(max_output_tokens=15), ">= 16"),
    (responses(temperature=0), "'temperature' is not supported"),
    (responses(reasoning={"effort": "max"}), None),
    (responses(reasoning={"effort": "max"}, model="gpt-5.5"), "does not support 'max'"),
    (responses(tools=F), "'tools[0].name'"),
    (responses(tools=[{**FLAT, "strict": True}]), "Missing 'p0'"),
    (responses(tools=[{"type": "namespace", "name": "n", "tools": F}]), "tools[0].tools[0].name"),
    (responses(tools=[FLAT], tool_choice={"type": "function", "name": "g"}), "'g' not found"),
    (responses(tools=[FLAT], tool_choice="any"), "'any' is not supported"),
    (responses(CALL), "No tool output found"),
    (responses(OUTPUT), "No tool call found"),
    (responses(OUTPUT, previous_response_id="resp_1"), None),
    (responses({**CALL, "id": "call_1"}, OUTPUT), "begins with 'fc'"),
    (responses(*[{**CALL, "id": "fc_1"}, OUTPUT] * 2), "Duplicate item"),
    (responses({**CALL, "call_id": "a" * 65}), "maximum length 64"),
    (responses({**CALL, "name": "a b"}, OUTPUT), "does not match pattern"),
    (responses({**CALL, "arguments": " " * (2**20 + 1)}, OUTPUT), "maximum length 1048576"),
    (responses(CALL, {**OUTPUT, "output": {}}), "Invalid type"),
    (responses(THOUGHT, USER), "required following item"),
    (responses(THOUGHT, SAID, USER), "required following item"),
    (responses(THOUGHT, CALL, OUTPUT, store=False), "not persisted"),
    (responses({"type": "reasoning"}), "summary"),
    (responses(user({"type": "text", "text": "x"})), "'text' is not supported"),
    (responses({**SAID, "tool_calls": []}), "Unknown parameter"),
])  # fmt: skip
def test_openai_responses(body, expected):
    verdict("openai-responses", body, expected)


def claude(*messages, model="sonnet-4-5", **fields):
    return chat(*messages, model=f"claude-{model}", **{"max_tokens": 2000, **fields})


def claude_tool(name="f", schema=None, **fields):
    return {"name": name, "input_schema": schema or closed(), **fields}


def strict_tools(count, schema=None):
    return [claude_tool(f"f{n}", schema, strict=True) for n in range(count)]


def uses(*ids, input=None):
    block = {"type": "tool_use", "name": "f", "input": input or {}}
    return {"role": "assistant", "content": [{**block, "id": id} for id in ids]}


def result(id, **fields):
    return {"type": "tool_result", "tool_use_id": id, **fields}


@pytest.mark.parametrize(("schema", "lax", "strict"), [
    (closed(minimum=TEXT, b=REF) | DEFINED, None, None),
    (TEXT, "should be 'object'", "should be 'object'"),
    ({**closed(), "oneOf": [closed()]}, "top level", "top level"),
    (one("array", items=[TEXT]), "draft 2020-12", "draft 2020-12"),
    (closed(**{"$top": TEXT}), "Property keys", "Property keys"),
    (holding(closed(**{"$top": TEXT})), None, None),
    (one("object"), None, "explicitly set to false"),
    (holding({}), None, "type is missing"),
    *[(one("string", **{key: value}), None, f"'{key}' is not supported") for key, value in [
        ("oneOf", [TEXT]), ("not", TEXT), ("minimum", 1), ("multipleOf", 2), ("maxLength", 1),
        ("maxItems", 1), ("uniqueItems", True), ("prefixItems", [TEXT]), ("minProperties", 1),
    ]],
    (one("string", **{"if": TEXT}), None, None),
    (one("array", items=TEXT, minItems=1), None, None),
    (one("array", items=TEXT, minItems=2), None, "other than 0 or 1"),
    (one("string", anyOf=[TEXT]), None, "For 'anyOf'"),
    (holding({"allOf": [REF]}) | DEFINED, None, "For 'allOf'"),
    (holding({"allOf": [TEXT, {"type": "null"}]}), None, "conflicting"),
    (closed(a=TEXT, b={"$ref": "#/properties/a"}), None, "top-level definition"),
    ({**closed(), **DEFINED, "definitions": {}}, None, "both"),
    (RECURSIVE, None, "Circular"),
    (holding({"const": {}}), None, "Complex types"),
    (one("string", format="uri"), None, None),
    (one("string", format="byte"), None, "format 'byte'"),
    (one("string", pattern=r"\bx"), None, "regex feature"),
])  # fmt: skip
def test_anthropic_schemas(schema, lax, strict):
    verdict("anthropic", claude(tools=[claude_tool(schema=schema)]), lax)
    verdict("anthropic", claude(tools=strict_tools(1, schema)), strict)


T = [claude_tool()]
ANY = {"type": "any"}
IMAGE = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
NEWER = {"anthropic_version": "2026-10-21"}


def budget(tokens):
    return {"type": "enabled", "budget_tokens": tokens}


@pytest.mark.parametrize(("body", "expected"), [
    (claude(USER, uses("a", "b"), user(result("b")), user(result("a")), USER, tools=T), None),
    (claude(USER, uses("a"), user(result("a")), uses("a"), user(result("a"))), None),
    (claude(max_tokens=None), "max_tokens: Field required"),
    ({"max_tokens": 1, "messages": [USER]}, "model: Field required"),
    (claude(max_tokens=64_001), "> 64000"),
    (claude(seed=1), "seed: Extra inputs"),
    (claude(messages=[]), "at least one message"),
    (claude(tools=T * 2), "names must be unique"),
    (claude(tools=[claude_tool("a.b")]), "should match pattern"),
    (claude(tools=[claude_tool(parameters={})]), "parameters: Extra inputs"),
    (claude(tools=[claude_tool(defer_loading=True)]), "defer_loading=false"),
    (claude(tools=strict_tools(20)), None),
    (claude(tools=strict_tools(21)), "Too many strict tools"),
    (claude(tools=strict_tools(21, optional(5)), model="opus-5-6"), None),
    (claude(tools=strict_tools(2, optional(12))), None),
    (claude(tools=strict_tools(2, optional(12)), output_config={"format": {
        "type": "json_schema", "schema": optional(1)}}), "too many optional"),
    (claude(tools=strict_tools(1, holding(REF) | {"$defs": {"A": optional(30)}})), None),
    (claude(tools=strict_tools(17, one(["string", "null"]))), "union types"),
    (claude(output_config={"format": {"schema": RECURSIVE}}), "Circular"),
    (claude(tools=T, tool_choice=ANY, model="haiku-5-5"), None),
    (claude(tools=T, tool_choice=ANY, model="sonnet-5-6"), "not supported for this model"),
    (claude(tools=T, tool_choice=ANY, thinking=budget(1024)), "Thinking may not be enabled"),
    (claude(tools=T, tool_choice={"type": "tool", "name": "g"}), "'g' not found"),
    (claude(tools=T, tool_choice="auto"), "valid dictionary"),
    (claude(tools=T, tool_choice={"type": "required"}), "Input tag"),
    (claude(tool_choice={"type": "none", "disable_parallel_tool_use": True}), "Extra inputs"),
    (claude(thinking=budget(1023)), "equal to 1024"),
    (claude(thinking=budget(2000)), "must be greater than `thinking"),
    (claude(thinking=budget(1024), model="opus-4-7"), "type.enabled"),
    (claude(thinking={"type": "adaptive"}), "type.adaptive"),
    (claude(thinking={"type": "disabled"}, model="fable-5"), "type.disabled"),
    (claude(output_config={"effort": "xhigh"}, model="opus-4-6"), "effort level"),
    (claude(temperature=0.5, model="sonnet-4-20250514"), None),
    (claude(temperature=1, model="opus-5"), None),
    (claude(temperature=0.5, model="opus-5"), "`temperature` is deprecated"),
    (claude(top_k=5, **NEWER), "top_k: Extra inputs"),
    (claude(user({"type": "text", "text": "x", "citations": [{}]}), **NEWER), "citations"),
    (claude(USER, {**SAID, "content": [{"type": "document"}]}, **NEWER), "`document` blocks"),
    (claude(USER, SAID), None),
    (claude(USER, SAID, model="opus-4-6"), "prefill"),
    (claude(USER, {**SAID, "content": [{"type": "server_tool_use"}]}, model="opus-5"), None),
    (claude(USER, {**USER, "role": "system"}), "role 'system'"),
    (claude(USER, {**USER, "role": "tool"}), "'user' or 'assistant'"),
    (claude({**USER, "name": "ops"}), "name: Extra inputs"),
    (claude(USER, {**SAID, "content": []}, USER), "non-empty content"),
    (claude(user({"type": "text", "text": ""})), "must be non-empty"),
    (claude(user({"type": "text", "text": "x", "annotations": []})), "Extra inputs"),
    (claude(user({"type": "image_url"})), "Input tag"),
    (claude(user({"type": "thinking", "thinking": "x", "signature": ""})), "Invalid `signature`"),
    (claude(USER, uses("a", "b"), user(result("a"))), "immediately after: b"),
    (claude(USER, uses("a"), user(CACHED, result("a"))), "immediately after: a"),
    (claude(user(result("a"))), "unexpected `tool_use_id`"),
    (claude(USER, uses("a", "a"), user(result("a"), result("a"))), "ids must be unique"),
    (claude(USER, uses("a:0"), user(result("a:0"))), "should match pattern"),
    (claude(USER, uses("a", input="{"), user(result("a"))), "valid dictionary"),
    (claude(USER, uses("a"), user(result("a", content=[]))), "at least 1 item"),
    (claude(USER, uses("a"), user(result("a", is_error=True))), "cannot be empty"),
    (claude(USER, uses("a"), user(result("a", is_error=True, content=[IMAGE]))), "type `text`"),
    (claude(user(CACHED_LONG, *[CACHED] * 3)), None),
    (claude(user(*[CACHED] * 4), system=[CACHED]), "maximum of 4"),
    (claude(user(CACHED_LONG), system=[CACHED]), "must not come after"),
    (claude(tools=[*T, claude_tool("g", defer_loading=True, cache_control={"type": "ephemeral"})]),
     "cannot use cache_control"),
])  # fmt: skip
def test_anthropic(body, expected):
    verdict("anthropic", body, expected)


def turn(role, *parts):
    return {"role": role, "parts": list(parts)}


ASK = turn("user", {"text": "Hi"})
BARE = {"functionCall": {"name": "f"}}
SIGNED = {**BARE, "thoughtSignature": "c2ln"}


def answer(response=None, **fields):
    return {"functionResponse": {"name": "f", "response": response or {}, **fields}}


def gemini(*contents, model="3.8-flash", **fields):
    return {"model": f"gemini-{model}", "contents": list(contents or [ASK]), **fields}


def answered(*parts, **fields):
    return gemini(ASK, turn("model", SIGNED), turn("user", *parts), **fields)


def declaring(*declarations, **fields):
    return gemini(tools=[{"functionDeclarations": list(declarations)}], **fields)


def subset(**node):
    return declaring({"name": "f", "parameters": {"type": "OBJECT", "properties": {"a": node}}})


def full(schema):
    return declaring({"name": "f", "parameters_json_schema": schema})


def calling(**config):
    return declaring({"name": "f"}, toolConfig={"functionCallingConfig": config})


def level(name, model):
    return gemini(model=model, generationConfig={"thinkingConfig": {"thinkingLevel": name}})


def media(mime_type):
    return [{"inlineData": {"mimeType": mime_type, "data": "eA==", "displayName": "x"}}]


MIXED = [{"functionDeclarations": [{"name": "f"}]}, {"googleSearch": {}}]
JSON_MODE = {"responseMimeType": "application/json"}


@pytest.mark.parametrize(("body", "expected"), [
    (gemini(ASK, turn("model", SIGNED, BARE), turn("user", answer(), answer())), None),
    (gemini(ASK, turn("model", SIGNED), turn("model", BARE), turn("user", *[answer()] * 2)), None),
    (gemini(contents=[]), "contents is not specified"),
    (gemini(stream=True), 'Unknown name "stream"'),
    (gemini(tools=F), 'Unknown name "type"'),
    (gemini(cachedContent="c", tools=MIXED), "CachedContent"),
    (declaring({"name": "a.b:c"}), None),
    (declaring({"name": "3d"}), "Invalid function name"),
    (declaring({"name": "f"}, {"name": "f"}), "Duplicate function"),
    (declaring(*[{"name": f"f{n}"} for n in range(513)]), "At most 512"),
    (declaring({"name": "f", "strict": True}), 'Unknown name "strict"'),
    (declaring({"name": "f", "parameters": {}, "parametersJsonSchema": {}}), "exclusive"),
    (declaring({"name": "f", "parameters": {"properties": {"a-b": TEXT}}}), "parameter name"),
    (subset(type="STRING", nullable=True, max_length=3), None),
    (subset(type="NUMBER", exclusiveMinimum=0), 'Unknown name "exclusiveMinimum"'),
    (subset(anyOf=[{"const": 1}]), 'Unknown name "const"'),
    (subset(type=["string", "null"]), "not repeating"),
    (subset(type="dict"), "must be specified"),
    (subset(type="ARRAY"), "items: missing field"),
    (subset(type="INTEGER", enum=[1]), "only allowed for STRING"),
    (subset(type="OBJECT", required=["x"]), "property is not defined"),
    (full(RECURSIVE), None),
    (full(TEXT), "type OBJECT"),
    (full(holding(REF)), "undefined schema"),
    (full(holding({**REF, "description": "x"}) | DEFINED), None),
    (full(holding({**REF, "minLength": 1}) | DEFINED), "alongside minLength"),
    (full(holding({"$ref": "#"})), "ref loop"),
    (gemini(generationConfig={"responseJsonSchema": REF}), "undefined schema"),
    (gemini(generationConfig={"responseSchema": closed()}), "additionalProperties"),
    (calling(mode="VALIDATED", allowedFunctionNames=["f"]), None),
    (calling(mode="AUTO", allowedFunctionNames=["f"]), "only when"),
    (calling(mode="ANY", allowedFunctionNames=["g"]), "subset"),
    (calling(mode="REQUIRED"), "Invalid value"),
    (declaring({"name": "f"}, generationConfig=JSON_MODE), None),
    (declaring({"name": "f"}, generationConfig=JSON_MODE, model="2.5-pro"), "response mime type"),
    (gemini(tools=MIXED, model="2.5-pro"), "Tool use with function calling"),
    (level("XHIGH", "helium"), None),
    (level("XHIGH", "4-carbon"), "Thinking level"),
    (level("MINIMAL", "3.7-flash"), "Thinking level"),
    (level("LOW", "2.5-pro"), "Thinking level"),
    (gemini(turn("assistant", {"text": "x"})), "valid role"),
    (gemini(turn("user")), "must not be empty"),
    (gemini(turn("user", {"type": "text"})), 'Unknown name "type"'),
    (gemini(ASK, turn("model", {"text": "x"})), "ending with a model turn"),
    (gemini(turn("model", SIGNED), turn("user", answer())), "call turn comes immediately after"),
    (gemini(turn("user", answer())), "response turn comes immediately after"),
    (answered(answer(), answer()), "number of function response parts"),
    (answered(answer(), {"text": "x"}), "may follow a function response"),
    (answered(answer(), {"text": "x"}, model="3.5-flash"), None),
    (answered(answer(name="")), "Name cannot be empty"),
    (answered(answer([1])), "Struct"),
    (answered(answer({"a": [{"$ref": "#"}]})), "referenced name"),
    (answered(answer({"$ref": "x"}, parts=media("image/png"))), None),
    (answered(answer(parts=media("audio/wav"))), "Unsupported MIME type"),
    (answered(answer(parts=media("image/png")), model="2.5-pro"), "Multimodal"),
    (gemini(ASK, turn("model", BARE), turn("user", answer())), "missing a thought_signature"),
    (gemini(ASK, turn("model", BARE), turn("user", answer()), ASK), None),
    (gemini(ASK, turn("model", BARE), turn("user", answer()), model="2.5-pro"), None),
])  # fmt: skip
def test_gemini(body, expected):
    verdict("gemini", body, expected)


GEMINI_API, VERTEX = "/v1beta/models/m", "/v1/publishers/google/models/m"


@pytest.mark.parametrize(("body", "refuses", "accepts", "expected"), [
    (gemini(tools=MIXED), GEMINI_API, VERTEX, "include_server_side"),
    (gemini(generationConfig={"presencePenalty": 1}), GEMINI_API, VERTEX, "Penalty"),
    (subset(ref="#/defs/a"), GEMINI_API, VERTEX, "Unknown name"),
    (subset(description="anything"), VERTEX, GEMINI_API, "must be specified"),
])  # fmt: skip
def test_googles_two_endpoints_differ(body, refuses, accepts, expected):
    check("gemini", body, path=accepts)
    assert refusal("gemini", body) is None
    with pytest.raises(Refused, match=expected):
        check("gemini", body, path=refuses)


def test_an_unknown_dialect_is_the_callers_mistake():
    with pytest.raises(InputError, match="openai-chat"):
        refusal("openai", {})


KEYS = st.sampled_from(["tools", "messages", "input", "contents", "type", "role", "parts", "name"])
JUNK = st.recursive(
    st.none() | st.integers() | KEYS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@given(st.sampled_from(DIALECTS), st.dictionaries(KEYS, JUNK))
def test_any_shape_gets_a_verdict(dialect, junk):
    assert isinstance(refusal(dialect, {"model": "m", "max_tokens": 1, **junk}), str | None)


@pytest.mark.parametrize(("model", "refused"), [("gpt-5", True), ("granite-4", False)])
def test_only_openai_holds_an_output_schema_to_its_strict_subset(model, refused):
    output = {"name": "call", "strict": True, "schema": {"anyOf": [{"type": "object"}]}}
    body = {
        "model": model,
        "messages": [{"role": "user", "content": "Go."}],
        "response_format": {"type": "json_schema", "json_schema": output},
    }
    assert (refusal("openai-chat", body) is not None) is refused
