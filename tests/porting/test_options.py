"""Tool choice, settings, output formats and other fields."""

import json

import pytest

import toolwire as tw
from tests.porting.payloads import (
    ALL,
    ANTHROPIC,
    CHAT,
    GEMINI,
    OLD_CLAUDE,
    RESPONSES,
    USER,
    chat,
    claude,
    codes,
    obj,
    parts,
    port,
)
from tests.servers import LLAMA_MODEL
from toolwire.core.messages import Text
from toolwire.core.requests import Settings
from toolwire.dialects.parsing import decode_request

LLAMA = f"llama-cpp:{LLAMA_MODEL}"
FORCE = {"type": "function", "function": {"name": "a"}}
BUDGET = {"type": "enabled", "budget_tokens": 3000}
OUTPUT = {"type": "json_schema", "json_schema": {"name": "o", "schema": obj(n={"type": "integer"})}}


def subset(mode, names):
    tools = [{"type": "function", "function": {"name": name}} for name in names]
    return {"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": tools}}


@pytest.mark.parametrize(
    ("choice", "target", "model", "sent", "words"),
    [
        (FORCE, ANTHROPIC, OLD_CLAUDE, tw.ToolChoice("force", "a"), None),
        (FORCE, ANTHROPIC, "claude-opus-5-6", tw.ToolChoice("auto"), "the tool `a`"),
        ("required", ANTHROPIC, "claude-fable-5-1", tw.ToolChoice("auto"), "calling a tool"),
        ("required", ANTHROPIC, "claude-haiku-5-5", tw.ToolChoice("any"), None),
        ("none", GEMINI, None, tw.ToolChoice("none"), None),
        (subset("required", "a"), ANTHROPIC, OLD_CLAUDE, tw.ToolChoice("force", "a"), None),
        (subset("required", "ab"), ANTHROPIC, OLD_CLAUDE, tw.ToolChoice("any"), "`a`, `b`"),
        (subset("auto", "a"), ANTHROPIC, None, tw.ToolChoice("auto"), "only these: `a`"),
        (subset("auto", "a"), GEMINI, None, tw.ToolChoice("auto", allowed=("a",)), None),
        (subset("auto", ""), RESPONSES, None, tw.ToolChoice("none"), None),
        (FORCE, "deepseek:deepseek-reasoner", None, tw.ToolChoice("auto"), "the tool `a`"),
        (FORCE, "deepseek:deepseek-chat", None, tw.ToolChoice("force", "a"), None),
    ],
)
def test_a_choice_is_native_or_put_in_words(choice, target, model, sent, words):
    converted = port(chat(tools="abc", tool_choice=choice), target, model)
    request = decode_request(converted.payload)
    assert (request.choice, len(request.tools)) == (sent, 3)
    assert (words or "Go.") in request.messages[-1].text
    assert any(note.level == "relaxed" for note in converted.notes) == bool(words)


def test_a_choice_of_an_undeclared_tool_is_an_error():
    with pytest.raises(tw.InputError, match=r"names 'a', which is not declared. Declared: b"):
        tw.convert(chat(tools="b", tool_choice=FORCE), GEMINI)


def test_llama_cpp_is_sent_no_tools_for_none():
    assert port(chat(tool_choice="none"), LLAMA).payload.keys() == {"model", "messages"}


@pytest.mark.parametrize("choice", [tw.ToolChoice("force", "ship.it"), tw.ToolChoice("any")])
def test_a_forced_call_works_on_llama_cpp(llama_server, choice):
    place = obj(["city"], city={"enum": ["Oslo", "Rome"]})
    schema = {**obj(["to"], to={"$ref": "#/$defs/Place"}), "$defs": {"Place": place}}
    tools = [tw.Tool("ship.it", "Ships a parcel.", schema), tw.Tool("now", "The time.", obj())]
    model = tw.Model(LLAMA, base_url=f"{llama_server}/v1", max_tokens=100)
    reply = model.generate("Just say hello.", tools=tools, tool_choice=choice)
    [call] = reply.calls
    assert (reply.stop, reply.text, choice.permits(call.name)) == ("tool_calls", "", True)
    expected = {"now": [{}], "ship.it": [{"to": {"city": city}} for city in ("Oslo", "Rome")]}
    assert call.args in expected[call.name]


def test_p27_a_forced_choice_turns_manual_thinking_off():
    converted = port(claude(thinking=BUDGET, tool_choice={"type": "any"}), ANTHROPIC)
    assert "thinking" not in converted.payload
    assert converted.payload["tool_choice"] == {"type": "any"}
    assert [(n.code, n.path) for n in converted.notes] == [
        ("reasoning-off", "/thinking/budget_tokens")
    ]


@pytest.mark.parametrize(
    ("target", "model", "last"),
    [(ANTHROPIC, OLD_CLAUDE, "Well"), (ANTHROPIC, None, "Continue."), (GEMINI, None, "Continue.")],
)
def test_p27_a_final_assistant_turn(target, model, last):
    converted = port(chat({"role": "assistant", "content": "Well"}), target, model)
    assert parts(converted.payload, Text)[-1].text == last


@pytest.mark.parametrize(
    ("model", "asked", "sent"),
    [
        ("gpt-5.2", "low", "low"),
        ("gpt-5.4", "low", "none"),
        ("gpt-5.4", None, None),
        ("gpt-5.6-sol", None, "none"),
    ],
)
def test_p27_chat_tools_need_reasoning_off(model, asked, sent):
    converted = port(chat(reasoning_effort=asked), CHAT, model)
    assert converted.payload.get("reasoning_effort") == sent
    assert ("reasoning-off" in codes(converted)) == (asked != sent)


def test_p27_a_model_that_cannot_stop_reasoning_is_refused_on_chat():
    with pytest.raises(tw.NotPortable, match="openai-responses") as caught:
        tw.convert(chat(), CHAT, model="gpt-6.3-astra")
    assert caught.value.feature == "tools-with-reasoning"


@pytest.mark.parametrize("target", ALL)
def test_p27_no_choice_without_tools(target):
    converted = port(chat(tools=(), parallel_tool_calls=False, tool_choice="auto"), target)
    assert decode_request(converted.payload).choice is None


@pytest.mark.parametrize(
    ("target", "model", "output", "native"),
    [
        (GEMINI, "gemini-2.5-flash", OUTPUT, False),
        (GEMINI, None, OUTPUT, True),
        (ANTHROPIC, None, OUTPUT, True),
        (ANTHROPIC, "claude-sonnet-4-0", OUTPUT, False),
        (ANTHROPIC, None, {"type": "json_object"}, False),
    ],
)
def test_p27_an_output_format_is_native_or_in_the_instructions(target, model, output, native):
    converted = port(chat(response_format=output), target, model)
    request = decode_request(converted.payload)
    assert (request.output is not None, "JSON" in request.messages[0].text) == (native, not native)
    assert ("output-in-words" in codes(converted)) is not native


def test_an_answer_comes_back_under_the_declared_schema():
    output = {"type": "json_schema", "json_schema": {**OUTPUT["json_schema"], "strict": True}}
    converted = port(chat(response_format=output), RESPONSES)
    answer = {"type": "message", "content": [{"type": "output_text", "text": '{"n":null}'}]}
    reply = {
        "object": "response",
        "status": "completed",
        "output": [{**answer, "role": "assistant"}],
    }
    assert json.loads(tw.parse(converted.restore(reply).payload).text) == {}


def asks(**fields):
    return chat(tools=(), **fields)


@pytest.mark.parametrize(
    ("payload", "target", "model", "settings"),
    [
        (asks(), ANTHROPIC, None, Settings(max_tokens=16384)),
        (asks(max_tokens=1), RESPONSES, None, Settings(max_tokens=16)),
        (asks(max_tokens=10**6), ANTHROPIC, OLD_CLAUDE, Settings(max_tokens=64000)),
        (
            asks(max_tokens=9, temperature=1.5, seed=1),
            ANTHROPIC,
            OLD_CLAUDE,
            Settings(max_tokens=9, temperature=1),
        ),
        (asks(max_tokens=9, temperature=0.5), ANTHROPIC, None, Settings(max_tokens=9)),
        (asks(temperature=0.5, stop="x"), RESPONSES, None, Settings()),
        (asks(temperature=0.5), RESPONSES, "gpt-5.4", Settings(temperature=0.5)),
        (asks(stop=list("abcdefg")), GEMINI, None, Settings(stop=tuple("abcde"))),
        (asks(reasoning_effort="minimal"), RESPONSES, "gpt-5.2", Settings(effort="low")),
        (asks(reasoning_effort="max"), CHAT, "gpt-6-sol", Settings(effort="xhigh")),
        (asks(reasoning_effort="high"), CHAT, "gpt-4o", Settings()),
        (asks(reasoning_effort="none"), GEMINI, None, Settings(effort="low")),
        (asks(reasoning_effort="none"), GEMINI, "gemini-2.5-flash", Settings(effort="none")),
        (asks(reasoning_effort="none"), GEMINI, "gemini-2.5-pro", Settings(thinking_budget=128)),
        (asks(reasoning_effort="xhigh"), GEMINI, "gemini-helium", Settings(effort="xhigh")),
        (
            asks(reasoning_effort="high"),
            ANTHROPIC,
            OLD_CLAUDE,
            Settings(max_tokens=20480, thinking_budget=16384),
        ),
        (
            asks(reasoning_effort="high", max_tokens=4000),
            ANTHROPIC,
            OLD_CLAUDE,
            Settings(max_tokens=4000, thinking_budget=2000),
        ),
        (
            asks(reasoning_effort="high", max_tokens=100),
            ANTHROPIC,
            OLD_CLAUDE,
            Settings(max_tokens=100),
        ),
        (
            claude(thinking=BUDGET),
            ANTHROPIC,
            "claude-opus-5",
            Settings(max_tokens=4000, effort="low"),
        ),
        (
            claude(thinking={"type": "disabled"}),
            ANTHROPIC,
            "claude-fable-5",
            Settings(max_tokens=4000, effort="low"),
        ),
        (
            claude(thinking={"type": "adaptive"}),
            RESPONSES,
            "gpt-5.4",
            Settings(max_tokens=4000, effort="medium"),
        ),
    ],
)
def test_settings_fit_the_model(payload, target, model, settings):
    converted = port(payload, target, model)
    assert decode_request(converted.payload, target).settings == settings
    changed = settings != decode_request(payload).settings
    assert bool(codes(converted) - {"model-chosen"}) == changed


def test_max_tokens_is_renamed_for_a_reasoning_model():
    assert port(asks(max_tokens=9), CHAT).payload["max_completion_tokens"] == 9


def test_fields_cross_only_where_they_mean_the_same():
    request = chat(prompt_cache_key="k", logit_bias={"1": 2})
    converted = port(request, RESPONSES)
    assert converted.payload["prompt_cache_key"] == "k"
    assert [(n.level, n.path) for n in converted.notes] == [("dropped", "/logit_bias")]


def test_server_state_stays_with_its_provider():
    output = {"type": "function_call_output", "call_id": "c", "output": "ok"}
    request = {"model": "gpt-5", "input": [output, USER], "previous_response_id": "resp_1"}
    assert tw.convert(request, RESPONSES).payload == request
    with pytest.raises(tw.NotPortable, match="previous_response_id") as caught:
        tw.convert(request, CHAT)
    assert caught.value.feature == "server-state"
