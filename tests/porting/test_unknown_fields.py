"""A field that we have never heard of is kept or noted, wherever it stands."""

import copy
import json
import traceback
from functools import reduce
from operator import getitem

import anthropic
import openai
import pytest

import toolwire as tw
from tests.porting.payloads import (
    ALL,
    ANTHROPIC,
    CHAT,
    GEMINI,
    OTHERS,
    RESPONSES,
    USER,
    calls,
    chat,
    claude,
    obj,
    result,
)
from toolwire.dialects.extras import PRIVATE, unreserved

NEW = {"novelty": "x"}
FORMAT = {"name": "answer", "schema": obj(), "strict": True}
TOOLS = [{"type": "function", "name": "a", "parameters": obj(), "strict": True}]
ASKED = {"model": "gpt-5", "input": "Go.", "tools": TOOLS}
SAID = {"contents": [{"role": "user", "parts": [{"text": "Go."}]}]}
PICTURE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}}
SOUND = {"type": "input_audio", "input_audio": {"data": "AA==", "format": "wav", **NEW}}
SUBSET = {
    "type": "allowed_tools",
    "mode": "auto",
    "tools": [{"type": "function", "name": "a"} | NEW],
}
REQUESTS = [
    (CHAT, chat(response_format={"type": "json_schema", "json_schema": FORMAT} | NEW)),
    (CHAT, chat(response_format={"type": "json_schema", "json_schema": FORMAT | NEW})),
    (CHAT, chat(tool_choice={"type": "function", "function": {"name": "a"} | NEW})),
    (RESPONSES, ASKED | {"text": {"format": {"type": "json_schema"} | FORMAT | NEW}}),
    (RESPONSES, ASKED | {"tool_choice": SUBSET}),
    (ANTHROPIC, claude(output_config={"format": {"type": "json_schema", "schema": obj()} | NEW})),
    (
        ANTHROPIC,
        claude({"role": "user", "content": [PICTURE | {"source": PICTURE["source"] | NEW}]}),
    ),
    (GEMINI, SAID | {"systemInstruction": {"parts": [{"text": "Be brief."}]} | NEW}),
    (
        GEMINI,
        SAID
        | {
            "generationConfig": {"responseFormat": {"text": {"mimeType": "application/json"} | NEW}}
        },
    ),
]


def is_noted(converted):
    return any("novelty" in note.path + note.message for note in converted.notes)


@pytest.mark.parametrize("target", ALL)
@pytest.mark.parametrize(("source", "payload"), REQUESTS)
def test_it_stays_in_its_dialect_and_is_noted_in_another(source, payload, target):
    converted = tw.convert(payload, target, source=source)
    kept = "novelty" in json.dumps(converted.payload)
    assert (kept, is_noted(converted)) == (source == target, source != target)


def test_it_is_noted_when_something_else_has_its_request_rewritten():
    payload = chat(
        tools=["a.b"], response_format={"type": "json_schema", "json_schema": FORMAT | NEW}
    )
    assert "/response_format/json_schema/novelty" in {
        n.path for n in tw.convert(payload, CHAT).notes
    }


def test_it_is_noted_in_a_sound_and_in_a_remote_server():
    server = {"type": "url", "name": "s", "url": "https://example.com", **NEW}
    assert is_noted(tw.convert(chat({"role": "user", "content": [SOUND]}), GEMINI))
    assert is_noted(tw.convert(claude(mcp_servers=[server]), RESPONSES))


@pytest.mark.parametrize("target", ALL)
def test_an_argument_that_an_sdk_marks_as_not_given_is_absent(target):
    marked = chat(temperature=anthropic.omit, top_p=openai.NOT_GIVEN)
    marked["tools"][0]["function"]["strict"] = openai.omit
    marked["messages"] = [USER | {"name": openai.omit}]
    assert tw.convert(marked, target) == tw.convert(chat(), target)
    assert tw.convert(marked["tools"], target) == tw.convert(chat()["tools"], target)


def test_such_a_mark_is_not_blamed_for_another_fault():
    with pytest.raises(tw.InputError, match=r"messages\[1\]") as raised:
        tw.convert(chat({"content": "No role."}, top_p=openai.omit), ANTHROPIC)
    assert "Omit" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    ("target", "field"), [(CHAT, "max_completion_tokens"), ("mistral:mistral-large", "max_tokens")]
)
def test_the_newer_chat_limit_wins_within_the_dialect_too(target, field):
    converted = tw.convert(chat(max_tokens=10, max_completion_tokens=2000), target)
    assert {k: v for k, v in converted.payload.items() if "tokens" in k} == {field: 2000}
    assert ("field-dropped", "/max_tokens") in [(note.code, note.path) for note in converted.notes]


def test_a_chat_tool_is_no_built_in_of_anthropics():
    with pytest.raises(tw.errors.InputError, match=r"`tools` is not valid anthropic.*OpenAI's"):
        tw.convert(chat(), GEMINI, source=ANTHROPIC)


@pytest.mark.parametrize("name", ["_id", *sorted(PRIVATE)])
@pytest.mark.parametrize("dialect", ALL)
def test_one_that_starts_with_an_underscore_is_kept_or_noted(dialect, name):
    said = {"role": "assistant", "content": "Done."}
    usual = tw.convert(chat(calls(("c1", "a")), result("c1"), said, USER), dialect).payload
    field = {RESPONSES: "input", GEMINI: "contents"}.get(dialect, "messages")
    tools = ("tools", 0, "functionDeclarations") if dialect == GEMINI else ("tools",)
    for place in [(), (*tools, 0), *((field, n) for n in range(len(usual[field])))]:
        given = copy.deepcopy(usual)
        reduce(getitem, place, given)[name] = 7
        other = tw.convert(given, ALL[ALL.index(dialect) - 1], source=dialect)
        assert any(name in note.message for note in other.notes)
        assert tw.convert(given, dialect, source=dialect).payload == given
        second = reduce(getitem, tools, given)[1]
        second.get("function", second)["name"] = "illegal name"
        converted = tw.convert(given, dialect, source=dialect)
        noted = [note.tool or note.path for note in converted.notes if name in note.message]
        path = "a" if "tools" in place else "".join(f"/{step}" for step in place)
        assert noted == ([] if f'"{unreserved(name)}"' in json.dumps(converted.payload) else [path])


@pytest.mark.parametrize("target", OTHERS)
def test_an_older_chat_field_is_noted_as_overruled_by_the_newer(target):
    both = chat(max_tokens=10, max_completion_tokens=2000, functions=[{"name": "c"}])
    said = {note.path: note.message for note in tw.convert(both, target).notes}
    assert said["/max_tokens"].startswith("max_completion_tokens is given too")
    assert said["/functions"].startswith("tools is given too")
