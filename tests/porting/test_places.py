"""Notes and errors point to the place in the payload as it was given."""

import pytest
from google.genai import types

import toolwire as tw
from tests.porting.payloads import ANTHROPIC, CHAT, GEMINI, RESPONSES, USER, chat, claude, obj

FUNCTIONS = [{"name": "f"}, {"name": "g"}]
SAID = {"contents": "Go."}


def paths(payload, target, code):
    return [note.path for note in tw.convert(payload, target).notes if note.code == code]


@pytest.mark.parametrize(
    "group",
    [
        {"functionDeclarations": FUNCTIONS},
        {"function_declarations": FUNCTIONS, "code_execution": None},
        types.Tool(function_declarations=FUNCTIONS),
    ],
)
def test_a_gemini_built_in_is_placed_after_a_group_of_functions(group):
    searching = SAID | {"tools": [group, {"googleSearch": {}, "urlContext": {}}]}
    assert paths(searching, ANTHROPIC, "builtin-mapped") == ["/tools/1", "/tools/1"]
    with pytest.raises(tw.NotPortable, match=r"^/tools/1: ") as refused:
        tw.convert(SAID | {"tools": [group, {"googleMaps": {}}]}, ANTHROPIC)
    assert refused.value.feature == "googleMaps"


def test_a_responses_built_in_is_placed_after_a_namespace():
    members = [{"type": "function", **one} for one in FUNCTIONS]
    tools = [{"type": "namespace", "name": "n", "tools": members}, {"type": "web_search"}]
    assert paths({"input": "Go.", "tools": tools}, ANTHROPIC, "builtin-mapped") == ["/tools/1"]


def test_a_note_keeps_geminis_snake_case():
    given = SAID | {"generation_config": {"top_k": 3}, "safety_settings": [{"category": "a"}]}
    found = {note.path for note in tw.convert(given, CHAT).notes}
    assert found == {"/model", "/generation_config/top_k", "/safety_settings"}


def test_a_marker_on_the_instructions_is_noted_there():
    marked = [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
    assert paths(claude(system=marked), GEMINI, "cache-marker-dropped") == ["/system"]
    whole = claude(cache_control={"type": "ephemeral"})
    assert paths(whole, GEMINI, "cache-marker-dropped") == ["/cache_control"]
    turn = {"role": "user", "content": marked}
    assert paths(claude(turn, system="Hi."), GEMINI, "cache-marker-dropped") == ["/messages"]


@pytest.mark.parametrize(
    ("source", "entry", "words"),
    [
        (CHAT, USER | {"content": 5}, "`content`, or a field inside it, has the wrong type."),
        (CHAT, USER | {"content": {"type": "text", "text": "a"}}, "`content`, or a field"),
        (CHAT, USER | {"content": [{"type": 1}]}, "(Expected `str | null`, got `int`)."),
        (CHAT, {"role": "assistant", "content": "a", "tool_calls": [5]}, "`tool_calls`, or a"),
        (CHAT, USER | {"role": "human"}, "it has the role 'human'. Use one such as user"),
        (CHAT, USER | {"role": [5]}, "`role` must be a string"),
        (RESPONSES, {"type": 5}, "`type` must be a string"),
        (RESPONSES, {"call_id": "c", "output": "x"}, "it needs a `type`"),
        (CHAT, "Hello", "it must be an object"),
        (RESPONSES, USER | {"role": "human"}, "it has the role 'human'"),
        (RESPONSES, USER | {"content": 5}, "`content`, or a field"),
        (ANTHROPIC, USER | {"content": [5]}, "`content`, or a field"),
        (GEMINI, {"role": "user", "parts": [{"text": 5}]}, "`parts`, or a field"),
    ],
)
def test_a_malformed_message_names_its_field(source, entry, words):
    field = {RESPONSES: "input", GEMINI: "contents"}.get(source, "messages")
    with pytest.raises(tw.InputError) as raised:
        tw.convert({field: [entry]}, ANTHROPIC, source=source)
    assert str(raised.value).startswith(f"{field}[0] is not valid {source}: ")
    assert words in str(raised.value)


def test_a_request_without_messages_says_that_only_its_tools_were_converted():
    given = {"model": "gpt-5", "temperature": 1, "tools": chat()["tools"]}
    [note] = tw.convert(given, ANTHROPIC).notes
    assert (note.code, note.message[-28:]) == ("field-dropped", "Left out model, temperature.")
    assert not tw.convert({"tools": given["tools"], "nextCursor": "2"}, ANTHROPIC).notes
    gemini = {"tools": [{"functionDeclarations": FUNCTIONS}], "systemInstruction": "Be brief."}
    assert paths(gemini, CHAT, "field-dropped") == [""]


def test_a_stored_prompt_makes_a_request():
    given = {"model": "gpt-5", "prompt": {"id": "p"}, "tools": [{"type": "web_search"}]}
    assert tw.convert(given, RESPONSES).payload == given


def test_a_refusal_counts_the_messages_as_they_were_given():
    upload = {"type": "image", "source": {"type": "file", "file_id": "file_1"}}
    with pytest.raises(tw.NotPortable, match=r"^/messages/1: "):
        tw.convert(claude({"role": "user", "content": [upload]}, system="Be brief."), GEMINI)


@pytest.mark.parametrize(
    ("target", "noted"), [(CHAT, 0), (RESPONSES, 0), (ANTHROPIC, 1), (GEMINI, 1)]
)
def test_the_strict_mode_that_responses_applies_unasked_is_kept_or_noted(target, noted):
    tools = [
        {"type": "function", "name": "closed", "parameters": obj(["a"], a={"type": "string"})},
        {"type": "function", "name": "open", "parameters": {"type": "object"}},
    ]
    notes = tw.convert({"model": "gpt-5", "input": "Go.", "tools": tools}, target).notes
    assert [note.tool for note in notes if note.code == "strict-unavailable"] == ["closed"] * noted


@pytest.mark.parametrize(("content", "kept"), [({}, True), ({"content": []}, False)])
def test_an_anthropic_result_may_lack_content(content, kept):
    call = {"type": "tool_use", "id": "c1", "name": "a", "input": {}}
    answer = {"type": "tool_result", "tool_use_id": "c1", **content}
    given = claude({"role": "assistant", "content": [call]}, {"role": "user", "content": [answer]})
    assert (tw.convert(given, ANTHROPIC).payload == given) == kept
