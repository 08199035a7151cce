import base64
import json

import pytest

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
from toolwire.core.messages import Media, Reasoning, Text, ToolCall, ToolResult
from toolwire.dialects.gemini.messages import PLACEHOLDER_SIGNATURE

THINKING = {"type": "thinking", "thinking": "", "signature": "c2ln"}
REDACTED = {"type": "redacted_thinking", "data": "eA=="}
USE = {"type": "tool_use", "id": "toolu_1", "name": "a", "input": {}}
PNG = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
MARKER = {"type": "ephemeral"}


def turn(*content, before=(), **more):
    """An Anthropic call and its result."""
    block = {"type": "tool_result", "tool_use_id": "toolu_1", "content": list(content), **more}
    return {"role": "assistant", "content": [*before, USE]}, {"role": "user", "content": [block]}


def text(words, **more):
    return {"type": "text", "text": words, **more}


def exchanges(converted):
    """(call's name, result's text), paired by position and checked by id."""
    made, answers = (parts(converted.payload, kind) for kind in (ToolCall, ToolResult))
    assert [call.id for call in made] == [answer.call_id for answer in answers]
    return [(call.name, answer.text) for call, answer in zip(made, answers, strict=True)]


@pytest.mark.parametrize("target", [*ALL, "mistral:mistral-large-latest"])
def test_p16_foreign_ids_are_hashed_and_valid_ones_kept(target):
    ids = ["lookup:0", "", "x" * 90, "x" * 89 + "y", "abcDEF123"]
    request = chat(calls(*((id, "a") for id in ids)), *(result(id, f"r{id}") for id in ids))
    converted = port(request, target)
    assert exchanges(converted) == [("a", f"r{id}") for id in ids]
    sent = [call.id for call in parts(converted.payload, ToolCall)]
    assert (len(set(sent)), sent[-1]) == (5, "abcDEF123")
    assert target in ALL or all(len(id) == 9 and id.isalnum() for id in sent)
    assert port(request, target).payload == converted.payload


@pytest.mark.parametrize("target", ALL)
def test_p17_repeated_ids_pair_within_their_turn(target):
    first = calls(("call_0", "a"), ("call_0", "b")), result("call_0", "1"), result("call_0", "2")
    converted = port(chat(*first, calls(("call_0", "a")), result("call_0", "3")), target)
    assert exchanges(converted) == [("a", "1"), ("b", "2"), ("a", "3")]
    assert len({call.id for call in parts(converted.payload, ToolCall)}) == 3


def gemini_calls(**signature):
    made = [{"functionCall": {"name": "a"}, **signature}, {"functionCall": {"name": "b"}}]
    answers = [{"functionResponse": {"name": n, "response": {"output": n}}} for n in "ba"]
    turns = ("user", [{"text": "Go."}]), ("model", made), ("user", answers)
    return {"contents": [{"role": role, "parts": each} for role, each in turns]}


@pytest.mark.parametrize(
    ("payload", "signature"),
    [
        (gemini_calls(thoughtSignature="c2ln"), "c2ln"),
        (gemini_calls(), PLACEHOLDER_SIGNATURE),
        (chat(calls(("1", "a"), ("2", "b")), result("1"), result("2")), PLACEHOLDER_SIGNATURE),
    ],
)
def test_p18_signatures_stay_and_foreign_calls_get_the_placeholder(payload, signature):
    made = port(payload, GEMINI, "gemini-3.8-flash").payload["contents"][1]["parts"]
    assert [part.get("thoughtSignature") for part in made] == [signature, None]


@pytest.mark.parametrize("target", [CHAT, RESPONSES, ANTHROPIC])
def test_p18_calls_without_ids_pair_by_name_and_lose_their_signature(target):
    converted = port(gemini_calls(thoughtSignature="c2ln"), target)
    assert exchanges(converted) == [("a", "a"), ("b", "b")]
    assert "c2ln" not in json.dumps(converted.payload)
    assert "field-dropped" in codes(converted)


@pytest.mark.parametrize("target", ALL)
def test_p19_thinking_goes_only_to_its_issuer(target):
    request = claude(*turn(text("ok"), before=[THINKING, REDACTED]))
    converted = port(request, target)
    if target == ANTHROPIC:
        assert converted.payload == request
    else:
        assert not any(secret in json.dumps(converted.payload) for secret in ("c2ln", "eA=="))
        assert [n.path for n in converted.notes if n.code == "reasoning-dropped"] == ["/messages/1"]


@pytest.mark.parametrize(
    ("more", "thinks"), [((), False), (({"role": "assistant", "content": "Done."}, USER), True)]
)
def test_p19_manual_thinking_is_off_while_a_foreign_tool_turn_goes_on(more, thinks):
    request = chat(calls(("c", "a")), result("c"), *more, reasoning_effort="low")
    converted = port(request, ANTHROPIC, OLD_CLAUDE)
    assert ("thinking" in converted.payload) is thinks
    assert ("reasoning-off" in codes(converted)) is not thinks


@pytest.mark.parametrize("state", [{"encrypted_content": "eA=="}, {}])
def test_p20_an_item_id_goes_only_with_reasoning_that_can_be_replayed(state):
    items = [
        USER,
        {"type": "reasoning", "id": "rs_1", "summary": [], **state},
        {"type": "function_call", "id": "fc_1", "call_id": "c", "name": "a", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "ok"},
    ]
    body = port({"model": "gpt-5", "input": items, "store": False}, RESPONSES).payload
    assert [item["id"] for item in body["input"] if "id" in item] == ["rs_1", "fc_1"] * bool(state)


def test_p20_reasoning_without_its_item_is_left_out():
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "eA=="}
    items = [USER, reasoning, {"role": "assistant", "content": "Edited."}, USER]
    assert not parts(port({"model": "gpt-5", "input": items}, RESPONSES).payload, Reasoning)


def test_p20_nothing_is_stored_and_state_is_asked_for():
    body = port(chat(), RESPONSES).payload
    assert (body["store"], body["include"]) == (False, ["reasoning.encrypted_content"])
    assert port(chat(store=True), RESPONSES).payload["store"] is True


@pytest.mark.parametrize(("model", "kept"), [(None, True), ("gpt-5", False)])
def test_p21_chat_reasoning_stays_with_its_vendor(model, kept):
    made = calls(("c", "a"), reasoning_content="check stock")
    request = chat(made, result("c"), model="deepseek-reasoner")
    assert ("check stock" in json.dumps(tw.convert(request, CHAT, model=model).payload)) is kept


@pytest.mark.parametrize("target", OTHERS)
def test_p22_order_is_kept(target):
    request = chat(calls(("c", "b", '{"z":1,"a":2}')), result("c"), tools=["b", "a"])
    wire = json.dumps(port(request, target).payload)
    assert list(parts(json.loads(wire), ToolCall)[0].args) == ["z", "a"]
    assert wire.rindex('"name": "b"') < wire.rindex('"name": "a"')


def test_p22_a_changed_prefix_costs_bound_thinking():
    request = claude(*turn(text("ok"), before=[THINKING]), model="claude-opus-5-6")
    assert port(request, ANTHROPIC).payload == request
    request["tools"].append({"name": "a.b", "input_schema": obj()})
    assert not parts(port(request, ANTHROPIC).payload, Reasoning)


@pytest.mark.parametrize("target", ALL)
def test_p23_orphans_are_repaired_in_both_directions(target):
    history = result("gone", "stray"), calls(("1", "a"), ("2", "b")), result("1"), USER
    converted = port(chat(*history), target)
    (_, first), (_, second) = exchanges(converted)
    assert (first, json.loads(second)["error_code"]) == ("ok", "OUTCOME_UNKNOWN")
    assert any("stray" in part.text for part in parts(converted.payload, Text))
    paths = {note.code: note.path for note in converted.notes}
    assert (paths["result-as-text"], paths["result-added"]) == ("/messages/1", "/messages/2")


@pytest.mark.parametrize("target", ALL)
@pytest.mark.parametrize(
    "history",
    [
        [calls(("1", "a"), ("2", "b")), result("2", "B"), result("1", "A")],
        [calls(("1", "a"), ("2", "b")), result("1", "A"), USER, result("2", "B")],
        [calls(("1", "a")), calls(("2", "b")), result("1", "A"), result("2", "B")],
    ],
    ids=["reversed", "interrupted", "two-turns"],
)
def test_p24_results_stand_together_in_call_order(history, target):
    assert exchanges(port(chat(*history), target)) == [("a", "A"), ("b", "B")]


def test_p24_a_gemini_request_with_split_results_is_mended():
    request = gemini_calls(thoughtSignature="c2ln")
    first, second = request["contents"].pop()["parts"]
    request["contents"] += [{"role": "user", "parts": [part]} for part in (second, first)]
    assert len(port(request, GEMINI).payload["contents"]) == 3


def test_results_come_before_text_for_anthropic():
    request = claude(*turn(text("ok")))
    request["messages"][2]["content"].insert(0, text("Also this."))
    blocks = port(request, ANTHROPIC).payload["messages"][2]["content"]
    assert [block["type"] for block in blocks] == ["tool_result", "text"]


def test_p25_empty_content():
    blank = {"role": "assistant", "content": " \n"}
    body = port(
        chat(blank, USER, calls(("c", "a"), content=""), result("c", "")), ANTHROPIC
    ).payload
    assert [part.text for part in parts(body, Text)] == ["Go.", "Go.", "(no output)"]
    failed = port(claude(*turn(text(""), is_error=True)), ANTHROPIC)
    assert exchanges(failed) == [("a", "The tool failed.")]


@pytest.mark.parametrize(("content", "unchanged"), [("", True), ([], False), ([text("")], False)])
def test_p25_only_an_empty_string_passes_as_an_anthropic_result(content, unchanged):
    request = claude(*turn())
    request["messages"][2]["content"][0]["content"] = content
    assert (port(request, ANTHROPIC).payload == request) is unchanged


@pytest.mark.parametrize("target", ALL)
@pytest.mark.parametrize("raw", ['{"path": "a', "[]"])
def test_p26_a_broken_call_is_replayed_as_an_object(raw, target):
    converted = port(chat(calls(("c", "a", raw)), result("c", "bad JSON")), target)
    assert parts(converted.payload, ToolCall)[0].args == {"invalid_arguments": raw}
    assert exchanges(converted) == [("a", "bad JSON")]


@pytest.mark.parametrize("target", ALL)
def test_p36_a_call_that_missed_is_made_legal_for_replay(target):
    converted = port(chat(calls(("c", "default api:serch")), result("c")), target)
    assert exchanges(converted)[0][0].startswith("default_api_serch_")


@pytest.mark.parametrize(
    ("content", "response"),
    [
        ("[1,2]", {"output": [1, 2]}),
        ("ok", {"output": "ok"}),
        ('{"s":{"$ref":"#/A"}}', {"output": '{"s":{"$ref":"#/A"}}'}),
    ],
)
def test_p38_gemini_results_are_objects(content, response):
    body = port(chat(calls(("c", "a")), result("c", content)), GEMINI).payload
    assert body["contents"][2]["parts"][0]["functionResponse"]["response"] == response


@pytest.mark.parametrize(
    ("target", "model", "failed", "native"),
    [
        (CHAT, None, False, False),
        (RESPONSES, None, False, True),
        (GEMINI, None, False, True),
        (GEMINI, "gemini-2.5-flash", False, False),
        (ANTHROPIC, None, True, False),
    ],
)
def test_p39_an_image_stays_in_its_result_or_follows_it(target, model, failed, native):
    converted = port(claude(*turn(text("See."), PNG, is_error=failed)), target, model)
    assert [media.data for media in parts(converted.payload, Media)] == ["AAAA"]
    [answer] = parts(converted.payload, ToolResult)
    assert any(isinstance(part, Media) for part in answer.parts) is native
    assert ("media-moved" in codes(converted)) is not native


def test_a_failure_is_said_in_words_where_there_is_no_flag():
    assert exchanges(port(claude(*turn(text("42"), is_error=True)), CHAT)) == [("a", "Error: 42")]


def with_media(part):
    return {"contents": [{"role": "user", "parts": [part]}]}


@pytest.mark.parametrize(
    ("part", "target", "feature"),
    [
        ({"inlineData": {"mimeType": "video/mp4", "data": "AAAA"}}, RESPONSES, "video"),
        ({"inlineData": {"mimeType": "audio/wav", "data": "AAAA"}}, ANTHROPIC, "audio"),
        ({"inlineData": {"mimeType": "image/heic", "data": "AAAA"}}, ANTHROPIC, "image"),
        ({"fileData": {"mimeType": "image/png", "fileUri": "gs://b/a.png"}}, CHAT, "file-id"),
        ({"fileData": {"fileUri": "https://a.test/a.pdf"}}, CHAT, "document-url"),
    ],
)
def test_media_without_an_equivalent_is_refused(part, target, feature):
    with pytest.raises(tw.NotPortable, match=feature) as caught:
        tw.convert(with_media(part), target)
    assert caught.value.feature == feature


def test_a_text_document_is_inlined_and_sound_reaches_a_model_that_hears():
    data = base64.b64encode("a,é".encode()).decode()
    table = with_media({"inlineData": {"mimeType": "text/csv", "data": data}})
    assert port(table, CHAT).payload["messages"][0]["content"] == "a,é"
    sound = with_media({"inlineData": {"mimeType": "audio/wav", "data": "AAAA"}})
    assert parts(port(sound, CHAT, "gpt-4o-audio-preview").payload, Media)


@pytest.mark.parametrize(("model", "role"), [(OLD_CLAUDE, "user"), ("claude-opus-5", "system")])
def test_a_late_system_message(model, role):
    late = {"role": "system", "content": "Be brief."}
    message = port(chat(late), ANTHROPIC, model).payload["messages"][-1]
    assert (message["role"], "Be brief." in message["content"]) == (role, True)


def test_a_conversation_opens_with_the_user_on_gemini():
    request = {**chat(), "messages": [calls(("c", "a")), result("c")]}
    assert port(request, GEMINI).payload["contents"][0]["role"] == "user"


def test_history_arguments_follow_the_lowered_schema():
    tool = function("a", obj(**{"page[size]": {"type": "integer"}}))
    request = chat(calls(("c", "a", '{"page[size]":3}')), result("c"), tools=[tool])
    body = port(request, ANTHROPIC).payload
    [key] = body["tools"][0]["input_schema"]["properties"]
    assert key != "page[size]"
    assert parts(body, ToolCall)[0].args == {key: 3}


def test_cache_markers_are_limited_ordered_or_dropped():
    said = [{"role": "user", "content": [text(f"m{n}", cache_control=MARKER)]} for n in range(5)]
    said[-1]["content"][0]["cache_control"] = {**MARKER, "ttl": "1h"}
    request = claude(*said, system=[text("s", cache_control=MARKER)])
    kept = [(p.text, p.cache) for p in parts(port(request, ANTHROPIC).payload, Text) if p.cache]
    assert kept == [(words, MARKER) for words in ("s", "m2", "m3", "m4")]
    converted = port(request, CHAT)
    assert "cache_control" not in json.dumps(converted.payload)
    assert "cache-marker-dropped" in codes(converted)
