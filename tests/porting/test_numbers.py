"""NaN and the infinities are refused where JSON would hold null in their place."""

import re
from math import inf, nan

import pytest
from google.genai import types

import toolwire as tw
from tests.porting.payloads import ANTHROPIC, CHAT, RESPONSES, chat, claude, obj
from toolwire.audit import audit


def tools(value):
    return [{"name": "f", "input_schema": obj(a={"default": value})}]


def answered(value):
    part = {"functionResponse": {"name": "f", "response": {"a": [1.5, value]}}}
    return {"contents": [{"role": "user", "parts": [part]}]}


def reply(value):
    call = {"type": "tool_use", "id": "c", "name": "f", "input": {"a/b": value}}
    return {"type": "message", "content": [call], "stop_reason": "tool_use"}


def refused(path, value):
    return pytest.raises(tw.InputError, match=f"^{re.escape(path)} is {value}, which JSON cannot")


REQUESTS = {
    "/temperature": lambda value: chat(temperature=value),
    "/metadata/a": lambda value: chat(metadata={"cut": "\ud83d", "big": 10**30, "a": value}),
    "/tools/0/input_schema/properties/a/default": lambda value: claude(tools=tools(value)),
    "/0/input_schema/properties/a/default": tools,
    "/config/topP": lambda v: {"contents": "Go.", "config": types.GenerateContentConfig(top_p=v)},
    "/contents/0/parts/0/functionResponse/response/a/1": answered,
    "/messages/1/content/0/input/a~1b": lambda v: claude(
        {"role": "assistant", "content": reply(v)["content"]}
    ),
}


@pytest.mark.parametrize("value", [nan, inf, -inf])
@pytest.mark.parametrize("path", REQUESTS)
def test_one_is_refused_by_its_path(path, value):
    target = RESPONSES
    for _ in range(3):  # A remembered request with null there must not stand for it.
        tw.convert(REQUESTS[path](None), target)
    with refused(path, value):
        tw.convert(REQUESTS[path](value), target)
    with refused(path, value):
        audit(REQUESTS[path](value), to=target)


def test_within_a_dialect_one_is_kept_or_refused():
    given = claude(tools=tools(inf))
    assert tw.convert(given, ANTHROPIC).payload == given
    given["tools"][0]["name"] = "files.read"
    with refused("/tools/0/input_schema/properties/a/default", inf):
        tw.convert(given, ANTHROPIC)


def test_one_in_a_reply_is_refused():
    with pytest.raises(tw.errors.BadReplyError, match="/a~1b is nan"):
        tw.parse(reply(nan))
    with refused("/content/0/input/a~1b", nan):
        tw.convert(reply(nan), CHAT)
    with refused("/content/0/input/a~1b", nan):
        tw.convert(chat(), ANTHROPIC).restore(reply(nan))


@pytest.mark.parametrize("value", [1.7976931348623157e308, 0xCB7FF000, "NaN", "\u02c0", 10**30])
def test_what_only_looks_like_one_is_kept(value):
    [sent] = tw.convert(claude(tools=tools([None, value])), CHAT).payload["tools"]
    assert sent["function"]["parameters"] == obj(a={"default": [None, value]})


@pytest.mark.parametrize("literal", ["NaN", "-Infinity", "1e999"])
def test_such_a_number_in_json_text_is_named(literal):
    with pytest.raises(tw.InputError, match=f"{literal} is not a JSON number"):
        tw.convert(f'{{"messages": [], "temperature": {literal}}}', "anthropic")
