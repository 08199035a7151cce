"""What only some models can take is sent to those, and a refusal names them."""

import json

import pytest

import toolwire as tw
from tests.porting.payloads import (
    ANTHROPIC,
    CHAT,
    GEMINI,
    RESPONSES,
    USER,
    claude,
    codes,
    obj,
    parts,
    port,
)
from toolwire.core.messages import Media, Message, Origin
from toolwire.core.requests import Request
from toolwire.porting.plan import Plan
from toolwire.profiles.models import target_profile

SEARCH = {"type": "web_search_20250305", "name": "web_search"}
FETCH = {"type": "web_fetch_20250910", "name": "web_fetch"}
CODE = {"type": "code_execution_20250825", "name": "code_execution"}
ONLY = {"allowed_domains": ["a.test"]}
ROUTER, GROQ = "openrouter:qwen/qwen3", "groq:openai/gpt-oss-20b"
WAV = {"contents": [{"parts": [{"inlineData": {"mimeType": "audio/wav", "data": "UklG"}}]}]}


def showing(part):
    return {"model": "gpt-5", "input": [{"role": "user", "content": [part]}]}


PDF = showing({"type": "input_file", "file_url": "https://a.test/a.pdf"})


@pytest.mark.parametrize(
    ("tools", "target", "expected"),
    [
        ([SEARCH, CODE], GROQ, [{"type": "browser_search"}, {"type": "code_interpreter"}]),
        (
            [SEARCH | ONLY | {"max_uses": 2}, FETCH],
            ROUTER,
            [
                {"type": "openrouter:web_search", "parameters": ONLY | {"max_uses": 2}},
                {"type": "openrouter:web_fetch"},
            ],
        ),
        ([SEARCH, FETCH], RESPONSES, [{"type": "web_search"}]),
    ],
)
def test_a_builtin_takes_the_targets_form(tools, target, expected):
    assert port(claude(tools=tools), target).payload["tools"] == expected


@pytest.mark.parametrize("limit", [ONLY, {"blocked_domains": ["b.test"]}])
def test_a_search_keeps_its_limits_through_openrouter(limit):
    there = port(claude(tools=[SEARCH | limit]), ROUTER)
    assert port(there.payload, ANTHROPIC).payload["tools"] == [SEARCH | limit]


OFFLINE = {"type": "web_search", "external_web_access": False}


@pytest.mark.parametrize(
    ("payload", "target", "option"),
    [
        (claude(tools=[SEARCH | ONLY]), GEMINI, "allowed_domains"),
        (claude(tools=[FETCH | ONLY]), GEMINI, "allowed_domains"),
        (claude(tools=[SEARCH | {"blocked_domains": ["b.test"]}]), GEMINI, "blocked_domains"),
        ({"input": "Go.", "tools": [OFFLINE]}, ANTHROPIC, "external_web_access"),
    ],
)
def test_a_tool_that_is_kept_from_some_of_the_web_is_never_let_loose(payload, target, option):
    with pytest.raises(tw.NotPortable, match=f"/tools/0/{option}: .* Remove the limit"):
        tw.convert(payload, target)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (RESPONSES, {"type": "web_search", "filters": {"blocked_domains": ["b.test"]}}),
        ("vertex:gemini-3.8-flash", {"googleSearch": {"excludeDomains": ["b.test"]}}),
    ],
)
def test_blocked_domains_go_there_and_back(target, expected):
    search = SEARCH | {"blocked_domains": ["b.test"]}
    there = tw.convert([search], target).payload
    assert (there, tw.convert(there, ANTHROPIC).payload) == ([expected], [search])


def test_two_searches_that_differ_are_not_sent_under_one_name():
    tools = [{"type": "web_search_preview"}, {"type": "web_search", "filters": ONLY}]
    with pytest.raises(tw.NotPortable, match=r"/tools/1: .* Keep one"):
        tw.convert({"input": "Go.", "tools": tools}, ANTHROPIC)


def test_a_second_search_does_not_overwrite_the_field_of_the_first():
    tools = [{"type": "web_search", "search_context_size": size} for size in ("low", "high")]
    with pytest.raises(tw.NotPortable, match=r"/tools/1: .* Keep one"):
        tw.convert({"input": "Go.", "tools": tools}, CHAT, model="gpt-5-search-api")


@pytest.mark.parametrize("open", [{"external_web_access": True}, {"filters": {}}])
def test_a_limit_that_limits_nothing_stops_no_conversion(open):
    given = {"input": "Go.", "tools": [{"type": "web_search", **open}]}
    assert port(given, GEMINI).payload["tools"] == [{"googleSearch": {}}]


@pytest.mark.parametrize("model", [None, "gpt-4o-search-preview"])
def test_a_search_model_is_asked_by_its_field(model):
    tool = SEARCH | {"user_location": {"type": "approximate", "city": "Oslo"}}
    choice = {"type": "tool", "name": "web_search"}
    given = claude(tools=[tool], tool_choice=choice, temperature=0)
    body = port(given, CHAT, model).payload
    place = {"type": "approximate", "approximate": {"city": "Oslo"}}
    assert body["web_search_options"] == {"user_location": place}
    assert body["model"] == (model or "gpt-5-search-api")
    assert body.keys().isdisjoint({"tools", "tool_choice", "temperature", "reasoning_effort"})


@pytest.mark.parametrize("target", [CHAT, ANTHROPIC, GEMINI])
def test_a_programs_tools_are_called_directly(target):
    tool = {"type": "function", "name": "a", "parameters": obj()}
    tools = [tool | {"allowed_callers": ["programmatic"]}, {"type": "programmatic_tool_calling"}]
    items = [USER, {"type": "program", "call_id": "p", "code": "asked", "fingerprint": "sealed"}]
    converted = port({"model": "gpt-5", "input": items, "tools": tools}, target)
    said = json.dumps(converted.payload)
    assert len(converted.payload["tools"]) == 1
    assert ("asked" in said, "sealed" in said, "programmatic" in said) == (True, False, False)
    assert "programs-dropped" in codes(converted)


@pytest.mark.parametrize(
    ("target", "model"), [(CHAT, "gpt-audio-1.5"), (RESPONSES, "gpt-6.3-astra")]
)
def test_audio_goes_to_a_model_that_hears_and_comes_back(target, model):
    there = port(WAV | {"tools": [{"functionDeclarations": [{"name": "a"}]}]}, target)
    assert (there.model, "reasoning_effort" in there.payload) == (model, False)
    assert model in next(note.message for note in there.notes if note.code == "model-chosen")
    assert parts(port(there.payload, GEMINI).payload, Media) == parts(WAV, Media)


def test_openrouter_takes_a_pdf_by_url():
    assert [media.url for media in parts(port(PDF, ROUTER).payload, Media)] == [
        "https://a.test/a.pdf"
    ]


def test_an_upload_moves_between_openais_dialects_only():
    there = port(showing({"type": "input_file", "file_id": "file-a1"}), CHAT)
    assert [m.file_id for m in parts(port(there.payload, RESPONSES).payload, Media)] == ["file-a1"]
    elsewhere = Message("user", tuple(parts(there.payload, Media)), Origin(CHAT, "azure"))
    with pytest.raises(tw.NotPortable, match="file-id"):
        Plan(target_profile(RESPONSES), issuer="openai").fit(Request(messages=[elsewhere]))


@pytest.mark.parametrize(
    ("payload", "target", "feature", "advice"),
    [
        (WAV, "openai-chat:gpt-5", "audio", "openai-chat:gpt-audio-1.5"),
        (WAV, "openai:gpt-5", "audio", "openai-responses:gpt-6.3-astra"),
        (WAV, ANTHROPIC, "audio", None),
        (PDF, CHAT, "document-url", "openai-responses"),
        (showing({"type": "input_image", "file_id": "file-a1"}), CHAT, "file-id", None),
        (showing({"type": "input_file", "file_id": "file-a1"}), ROUTER, "file-id", None),
        (claude(tools=[SEARCH]), "openai-chat:gpt-5", "web_search", "gpt-5-search-api"),
        (claude(tools=[SEARCH]), "groq:llama-3.3", "web_search", "groq:openai/gpt-oss-120b"),
        (claude(tools=[SEARCH | ONLY]), CHAT, "web_search", "openai-responses"),
        (claude(tools=[SEARCH | ONLY]), GROQ, "web_search", None),
        (claude(tools=[FETCH | ONLY]), ROUTER, "web_fetch", None),
        (claude(tools=[FETCH]), RESPONSES, "web_fetch", None),
        (claude(tools=[SEARCH, FETCH | ONLY]), RESPONSES, "web_fetch", None),
        (claude(tools=[SEARCH, FETCH]), "openai:gpt-4.1", "web_fetch", None),
        (claude(tools=[CODE]), CHAT, "code_execution", "openai-responses"),
        (
            claude(tools=[SEARCH, *claude()["tools"]]),
            "openai-chat:gpt-5-search-api",
            "builtin-with-functions",
            "openai-responses",
        ),
        (
            claude(tools=[{"type": "computer_20251124", "name": "computer"}]),
            GEMINI,
            "computer",
            None,
        ),
    ],
)
def test_a_refusal_names_the_target_that_would_do(payload, target, feature, advice):
    with pytest.raises(tw.NotPortable) as caught:
        tw.convert(payload, target)
    assert caught.value.feature == feature
    assert advice in str(caught.value) if advice else "can take it" not in str(caught.value)


@pytest.mark.parametrize(
    ("options", "others"),
    [({"allowed_domains": ["a.test"]}, []), ({}, [{"name": "a", "input_schema": obj()}])],
)
def test_a_refusal_recommends_no_model_that_would_refuse_too(options, others):
    given = claude(
        tools=[{"type": "web_search_20250305", "name": "web_search", **options}, *others]
    )
    with pytest.raises(tw.NotPortable, match=r"same\. openai-responses can take it"):
        tw.convert(given, CHAT)


PICTURE, BREAKPOINT = "https://a.test/a.png", {"prompt_cache_breakpoint": {"mode": "explicit"}}
BOTH = {
    "model": "gpt-5.6",
    "moderation": {"model": "omni-moderation-latest"},
    "store": False,
    "stream": True,
}


def in_chat(detail="low", **fields):
    image = {"type": "image_url", "image_url": {"url": PICTURE, "detail": detail}}
    content = [{"type": "text", "text": "Go.", **BREAKPOINT}, image]
    return {"messages": [{"role": "user", "content": content}], **fields}


def test_fields_that_both_openai_dialects_have_are_carried():
    options = {"include_obfuscation": False}
    chat = in_chat(**BOTH, verbosity="low", stream_options={"include_usage": True, **options})
    chat["response_format"] = {"type": "json_object"}
    chat["messages"][0]["content"][0]["text"] = "As JSON."
    there = port(chat, RESPONSES)
    assert there.payload["input"][0]["content"] == [
        {"type": "input_text", "text": "As JSON.", **BREAKPOINT},
        {"type": "input_image", "image_url": PICTURE, "detail": "low"},
    ]
    assert there.payload["text"] == {"format": {"type": "json_object"}, "verbosity": "low"}
    assert (there.payload["stream_options"], there.notes) == (options, [])
    assert port(there.payload, CHAT).payload == chat


@pytest.mark.parametrize(("detail", "noted"), [("low", True), ("auto", False)])
def test_a_note_names_the_part_of_an_image_that_is_lost(detail, noted):
    said = " ".join(note.message for note in port(in_chat(detail), ANTHROPIC).notes)
    assert (said.count("image_url"), "detail of image_url" in said) == (noted, noted)


def test_a_breakpoint_in_an_assistants_turn_has_no_place_in_responses():
    said = {"role": "assistant", "content": [{"type": "text", "text": "Hi.", **BREAKPOINT}]}
    assert "field-dropped" in codes(port({"model": "gpt-5.6", "messages": [USER, said]}, RESPONSES))
