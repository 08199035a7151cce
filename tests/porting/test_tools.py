import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import toolwire as tw
from tests.porting.payloads import (
    ALL,
    ANTHROPIC,
    CHAT,
    GEMINI,
    OLD_CLAUDE,
    OTHERS,
    RESPONSES,
    USER,
    calls,
    chat,
    claude,
    codes,
    function,
    obj,
    parts,
    port,
    result,
)
from toolwire.core.messages import ToolCall
from toolwire.core.tools import Builtin, Declaration
from toolwire.dialects.codec import codec
from toolwire.dialects.parsing import decode_request
from toolwire.porting.names import alias
from toolwire.porting.plan import Plan
from toolwire.profiles.models import profile_for, target_profile

TEXT = {"type": "string"}
AWKWARD = ["files.read", "files/read", "files_read", "3d_view", "x" * 130, "x" * 131, "天気"]


def responses(tools, *items):
    return {"model": "gpt-5.5", "input": [USER, *items], "tools": tools}


def declarations(converted):
    return [t for t in decode_request(converted.payload).tools if isinstance(t, Declaration)]


def test_p6_strict_is_always_written_for_responses():
    tool = port(chat(tools=[function("book", obj(room=TEXT))]), RESPONSES).payload["tools"][0]
    assert (tool["strict"], tool["parameters"]["required"]) == (False, [])


@pytest.mark.parametrize(
    ("target", "schema", "asked", "strict"),
    [
        (RESPONSES, obj(room=TEXT), None, True),
        (RESPONSES, obj(tags={"type": "object", "additionalProperties": TEXT}), None, False),
        (RESPONSES, obj(tags={"type": "object", "additionalProperties": TEXT}), True, True),
        (RESPONSES, obj(note={"type": ["string", "null"], "default": "x"}), None, False),
        (RESPONSES, obj(room=TEXT), False, False),
        (ANTHROPIC, obj(room=TEXT), None, False),
        (ANTHROPIC, obj(room=TEXT), True, True),
        ("ollama:llama3", obj(room=TEXT), True, False),
    ],
)
def test_strictness_defaults(target, schema, asked, strict):
    plan = Plan(target_profile(target), [Declaration("f", "", schema, asked)])
    assert bool(plan.tools[0].strict) is strict
    assert ("strict-unavailable" in codes(plan)) == bool(asked and not strict)


def test_a_converted_tool_gives_up_strict_mode_before_its_shape():
    schema = obj(tags={"type": "object", "additionalProperties": TEXT})
    request = {
        "contents": "Go.",
        "tools": [{"functionDeclarations": [{"name": "a", "parametersJsonSchema": schema}]}],
        "toolConfig": {"functionCallingConfig": {"mode": "VALIDATED"}},
    }
    converted = port(request, RESPONSES)
    assert [(tool.schema, tool.strict) for tool in declarations(converted)] == [(schema, False)]
    assert "strict-unavailable" in codes(converted)


def test_strict_becomes_validated_on_gemini():
    body = port(chat(tools=[function("a", strict=True)]), GEMINI).payload
    assert body["toolConfig"] == {"functionCallingConfig": {"mode": "VALIDATED"}}


@pytest.mark.parametrize(
    ("optionals", "relaxed"),
    [([0] * 21, {"t9"}), ([20, 10, 10, 4], {"t0"}), ([25, 1], {"t0"}), ([12, 12], set())],
)
def test_p11_the_costliest_tools_are_relaxed(optionals, relaxed):
    tools = [
        function(f"t{n}", obj(**{f"p{k}": TEXT for k in range(count)}), strict=True)
        for n, count in enumerate(optionals)
    ]
    for order in (tools, tools[::-1]):
        converted = port(chat(tools=order), ANTHROPIC, OLD_CLAUDE)
        assert {tool.name for tool in declarations(converted) if not tool.strict} == relaxed
        assert {n.tool for n in converted.notes if n.code == "strict-budget"} == relaxed
    assert "strict-budget" not in codes(port(chat(tools=tools), ANTHROPIC, "claude-opus-5-6"))


def test_a_deferred_tool_leaves_the_strict_budget_to_an_offered_one():
    tools = [
        {"name": name, "input_schema": obj(**{f"p{k}": TEXT for k in range(width)}), "strict": True}
        for name, width in (("deferred", 10), ("offered", 20))
    ]
    tools[0]["defer_loading"] = True
    notes = tw.convert(tools, ANTHROPIC, model=OLD_CLAUDE).notes
    assert [note.tool for note in notes if note.code == "strict-budget"] == ["deferred"]


def test_p11_the_output_schema_is_served_first():
    wide = obj(**{f"p{k}": TEXT for k in range(20)})
    output = {"type": "json_schema", "json_schema": {"name": "o", "schema": wide}}
    request = chat(tools=[function("a", wide, strict=True)], response_format=output)
    body = port(request, ANTHROPIC, OLD_CLAUDE).payload
    assert "format" in body["output_config"]
    assert "strict" not in body["tools"][0]


def scribble(value):
    for item in list(value.values() if isinstance(value, dict) else value):
        if isinstance(item, dict | list):
            scribble(item)
    value.clear()


@pytest.mark.parametrize("target", ALL)
@pytest.mark.parametrize("whole", [True, False], ids=["request", "tools"])
def test_p12_a_result_shares_nothing_with_its_input_or_our_caches(target, whole):
    request = chat(calls(("c", "a")), result("c"), tools=[function("a", obj(x=TEXT))])
    payload = request if whole else request["tools"]
    before, first = json.dumps(payload), tw.convert(payload, target).payload
    expected = json.dumps(first)
    scribble(first)
    assert json.dumps(payload) == before
    assert json.dumps(tw.convert(payload, target).payload) == expected


@pytest.mark.parametrize("target", ALL)
def test_p14_aliases_reach_history_and_choice_and_come_back(target):
    choice = {"type": "function", "function": {"name": "files/read"}}
    request = chat(calls(("c", "files/read")), result("c"), tools=AWKWARD, tool_choice=choice)
    converted = port(request, target, OLD_CLAUDE if target == ANTHROPIC else None)
    names = [tool.name for tool in declarations(converted)]
    assert len(set(names)) == len(AWKWARD)
    assert names[2] == "files_read"
    assert parts(converted.payload, ToolCall)[0].name == names[1]
    assert decode_request(converted.payload).choice.tool_name == names[1]
    made = calls(*((f"c{n}", name) for n, name in enumerate(names)))
    reply = tw.convert({"choices": [{"message": made, "finish_reason": "tool_calls"}]}, target)
    restored = converted.restore(reply.payload).payload["choices"][0]["message"]["tool_calls"]
    assert [call["function"]["name"] for call in restored] == AWKWARD


@given(st.lists(st.text("ab._/ é", min_size=1, max_size=4), unique=True, max_size=8), st.randoms())
def test_p14_aliases_do_not_depend_on_order(names, random):
    def aliases(order):
        plan = Plan(target_profile(CHAT), [Declaration(name, "", obj()) for name in order])
        return dict(zip(order, (tool.name for tool in plan.tools), strict=True))

    # Tools that are already named like another's alias must not merge with it.
    names = list(dict.fromkeys([*names, *aliases(names).values()]))
    found = aliases(names)
    assert len(set(found.values())) == len(names)
    assert aliases(random.sample(names, len(names))) == found


def test_duplicate_names():
    assert len(declarations(port(chat(tools=["a", "a"]), ANTHROPIC))) == 1
    with pytest.raises(tw.InputError, match="Two different tools are named 'a'"):
        tw.convert(chat(tools=["a", function("a", obj(x=TEXT))]), ANTHROPIC)


def test_only_a_verified_tool_limit_raises():
    request = chat(tools=[f"t{n}" for n in range(300)])
    with pytest.raises(tw.NotPortable, match="at most 128") as caught:
        tw.convert(request, CHAT)
    assert caught.value.feature == "too-many-tools"
    assert "unverified-limit" in codes(tw.convert(request, RESPONSES))


def test_examples_are_native_or_described():
    tool = Declaration("f", "Finds.", obj(**{"$q": TEXT}), examples=({"$q": "x"},))
    native = Plan(target_profile(ANTHROPIC), [tool]).tools[0]
    assert native.examples == (dict.fromkeys(native.schema["properties"], "x"),)
    described = Plan(target_profile(GEMINI), [tool]).tools[0]
    assert described.description == 'Finds.\n\nExample arguments:\n{"$q":"x"}'


@pytest.mark.parametrize("target", [ANTHROPIC, GEMINI])
def test_a_free_text_tool_travels_as_a_function_and_back(target):
    grammar = {"type": "grammar", "syntax": "regex", "definition": "a+"}
    call = {"type": "custom_tool_call", "call_id": "c", "name": "say", "input": "aa"}
    output = {"type": "custom_tool_call_output", "call_id": "c", "output": "ok"}
    request = responses([{"type": "custom", "name": "say", "format": grammar}], call, output)
    converted = port(request, target)
    assert "a+" in declarations(converted)[0].description
    assert parts(converted.payload, ToolCall)[0].args == {"input": "aa"}
    reply = tw.convert({"object": "response", "status": "completed", "output": [call]}, target)
    item = converted.restore(reply.payload).payload["output"][0]
    assert (item["type"], item["input"]) == ("custom_tool_call", "aa")


def test_namespaces_keep_tools_apart_and_come_back():
    member = {"type": "function", "name": "search", "parameters": obj(), "strict": False}
    groups = [{"type": "namespace", "name": n, "description": n, "tools": [member]} for n in "xy"]
    converted = port(responses(groups), ANTHROPIC)
    assert [tool.name for tool in declarations(converted)] == ["x__search", "y__search"]
    block = {"type": "tool_use", "id": "c", "name": "y__search", "input": {}}
    reply = {"type": "message", "content": [block], "stop_reason": "tool_use"}
    item = converted.restore(reply).payload["output"][0]
    assert (item["namespace"], item["name"]) == ("y", "search")


@pytest.mark.parametrize(
    ("target", "deferred"), [(RESPONSES, True), (CHAT, False), (GEMINI, False)]
)
def test_deferred_tools_stay_so_only_beside_a_search(target, deferred):
    search = {"type": "tool_search_tool_regex_20251119", "name": "tool_search_tool_regex"}
    tool = {"name": "a", "input_schema": obj(), "defer_loading": True}
    assert declarations(port(claude(tools=[search, tool]), target))[0].deferred is deferred


def test_tools_added_in_mid_conversation_are_declared():
    tool = {"type": "function", "name": "late", "parameters": obj(), "strict": False}
    added = {"type": "additional_tools", "role": "developer", "tools": [tool]}
    converted = port(responses([], added), GEMINI)
    assert [tool.name for tool in declarations(converted)] == ["late"]
    assert "tool-hoisted" in codes(converted)


def test_a_web_search_keeps_the_options_that_the_target_has():
    search = {"type": "web_search_20250305", "name": "web_search", "max_uses": 2}
    converted = port(claude(tools=[{**search, "allowed_domains": ["a.test"]}]), RESPONSES)
    filters = {"allowed_domains": ["a.test"]}
    assert converted.payload["tools"] == [{"type": "web_search", "filters": filters}]
    assert [n.path for n in converted.notes if n.level == "dropped"] == ["/tools/0/max_uses"]
    assert port(converted.payload, ANTHROPIC).payload["tools"][0]["allowed_domains"] == ["a.test"]


def test_a_search_asked_for_by_a_field_is_mapped():
    body = port(chat(web_search_options={}), GEMINI).payload
    assert {"googleSearch": {}} in body["tools"]
    assert body["toolConfig"] == {"includeServerSideToolInvocations": True}


@pytest.mark.parametrize(
    ("target", "kind", "feature"),
    [
        (CHAT, "web_search", "web_search"),
        (RESPONSES, "web_fetch", "web_fetch"),
        (ANTHROPIC, "teleport", "teleport"),
        ("gemini:gemini-2.5-flash", "web_search", "builtin-with-functions"),
    ],
)
def test_a_builtin_without_an_equivalent_is_refused(target, kind, feature):
    with pytest.raises(tw.NotPortable, match=kind) as caught:
        Plan(target_profile(target), [Builtin(kind), Declaration("f", "", obj())])
    assert caught.value.feature == feature


def test_geminis_openapi_subset_is_an_option():
    profile = profile_for(GEMINI, "gemini-3.8-flash", {"schema": "gemini-openapi"})
    plan = Plan(profile, [Declaration("f", "", obj(x={"type": ["string", "null"]}))])
    wire = codec(GEMINI).encode_tools(plan.tools)[0]["functionDeclarations"][0]
    assert wire["parameters"]["properties"]["x"]["nullable"] is True


@pytest.mark.parametrize("target", OTHERS)
def test_a_bad_schema_names_its_tool(target):
    with pytest.raises(tw.InputError, match="Tool 'a'"):
        tw.convert([function("a", {"type": "object", "properties": 3})], target)


#: Two tools with these are past an older Claude's budget for optional parameters, and one is not.
WIDE = {f"p{n}": {"type": "string"} for n in range(20)}
POOL = [
    Builtin("tool_search"),
    Declaration("plain", "", obj()),
    Declaration("a.b", "", obj(), deferred=True),
    Declaration(alias("a.b", str.isidentifier), "", obj()),
    Declaration("web_search", "", obj(), examples=({},)),
    Builtin("web_search"),
    Declaration("shown", "", obj()),
    Declaration("shown", "", obj(), deferred=True),
    *(
        Declaration(f"wide_{n}", "", {"type": "object", "properties": WIDE}, strict=True)
        for n in range(2)
    ),
]
SOME_OF_THE_POOL = st.lists(
    st.sampled_from(POOL), unique_by=lambda tool: getattr(tool, "name", id(tool))
)


@pytest.mark.parametrize("target", [ANTHROPIC, "anthropic:claude-sonnet-4-5", RESPONSES, GEMINI])
@given(first=SOME_OF_THE_POOL, second=SOME_OF_THE_POOL)
@example(first=POOL[-1:], second=POOL[-2:])
def test_a_plan_that_borrows_from_another_is_as_one_made_alone(target, first, second):
    profile = target_profile(target)
    alone, borrowing = Plan(profile, second), Plan(profile, second, like=Plan(profile, first))
    assert (borrowing.tools, borrowing.notes) == (alone.tools, alone.notes)
