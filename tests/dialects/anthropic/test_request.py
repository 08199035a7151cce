import pytest

from toolwire.core.errors import InputError, NotPortable
from toolwire.core.messages import Media, Message, Text, ToolCall, ToolResult
from toolwire.core.requests import OutputFormat, Request, Settings
from toolwire.core.tools import Declaration, ToolChoice
from toolwire.dialects import anthropic

HELLO = {"role": "user", "content": "Hello"}
CACHE = {"type": "ephemeral", "ttl": "1h"}
SCHEMA = {"type": "object", "properties": {"q": {"type": "string"}}}


def text(words, **more):
    return {"type": "text", "text": words, **more}


def result(call_id, **more):
    return {"type": "tool_result", "tool_use_id": call_id, **more}


def round_trip(**fields):
    body = {"messages": [HELLO], **fields}
    request = anthropic.decode_request(body)
    assert anthropic.encode_request(request) == body
    return request


@pytest.mark.parametrize(
    ("wire", "choice"),
    [
        ({"type": "auto"}, ToolChoice("auto")),
        ({"type": "none"}, ToolChoice("none")),
        ({"type": "any", "disable_parallel_tool_use": True}, ToolChoice("any", parallel=False)),
        ({"type": "tool", "name": "find"}, ToolChoice("force", "find")),
    ],
)
def test_tool_choice(wire, choice):
    assert round_trip(tool_choice=wire).choice == choice


@pytest.mark.parametrize(
    ("thinking", "effort", "settings"),
    [
        ({"type": "enabled", "budget_tokens": 2000}, None, Settings(thinking_budget=2000)),
        ({"type": "enabled", "budget_tokens": 9}, "low", Settings(effort="low", thinking_budget=9)),
        ({"type": "disabled"}, None, Settings(effort="none")),
        ({"type": "disabled"}, "high", Settings(effort="none")),
        ({"type": "adaptive", "display": "omitted"}, None, Settings(effort="auto")),
        ({"type": "adaptive"}, "max", Settings(effort="max")),
        ({"type": "between_tools"}, "low", Settings(effort="low")),
        (None, "low", Settings(effort="low")),
    ],
)
def test_thinking(thinking, effort, settings):
    fields = {"thinking": thinking, "output_config": effort and {"effort": effort}}
    assert round_trip(**{k: v for k, v in fields.items() if v}).settings == settings


@pytest.mark.parametrize(("effort", "wire"), [(None, None), ("none", {"type": "disabled"})])
def test_an_option_of_thinking_goes_with_it(effort, wire):
    extra = {"thinking": {"display": "omitted"}}
    request = Request(messages=[], settings=Settings(effort=effort), extra=extra)
    assert anthropic.encode_request(request).get("thinking") == wire


def test_settings_output_and_server_state():
    request = round_trip(
        max_tokens=9,
        temperature=0,
        stop_sequences=["END"],
        output_config={"format": {"type": "json_schema", "schema": SCHEMA}},
        cache_control=CACHE,
        container="container_1",
        stream=True,
    )
    assert request.settings == Settings(max_tokens=9, temperature=0, stop=("END",))
    assert (request.output, request.cache) == (OutputFormat(SCHEMA, strict=True), CACHE)
    assert (request.server_state, request.stream) == (("container",), True)


def test_tools():
    find = {"name": "find", "description": "Find.", "input_schema": SCHEMA, "strict": True}
    more = {"input_examples": [{"q": "a"}], "defer_loading": True, "cache_control": CACHE}
    lax = {**find, "type": "custom", "strict": False}
    builtins = [{"type": "bash_20250124"}, {"type": "tool_search_tool_regex_20251119"}]
    tools = round_trip(tools=[find | more, lax, *builtins]).tools
    assert tools[0] == Declaration(
        "find", "Find.", SCHEMA, True, ({"q": "a"},), deferred=True, cache=CACHE
    )
    assert tools[1].strict is False
    assert [tool.kind for tool in tools[2:]] == ["bash", "tool_search"]


def test_results_make_a_message_of_their_own():
    content = [result("a", content="1"), result("b", status="failed"), text("Go on")]
    results, words = round_trip(messages=[{"role": "user", "content": content}]).messages
    assert results.role == "tool"
    assert [(r.call_id, r.text, r.is_error) for r in results.parts] == [
        ("a", "1", False),
        ("b", "", True),
    ]
    assert words == Message("user", (Text("Go on"),))
    round_trip(messages=[{"role": "user", "content": content[:2]}, HELLO])


def test_p24_results_in_two_entries_are_one_message_ahead_of_text():
    entries = [
        {"role": "user", "content": [result("a")]},
        {"role": "user", "content": [text("Go on"), result("b")]},
    ]
    messages = anthropic.decode_messages(entries)
    assert [len(message.parts) for message in messages] == [2, 1]
    entries[1]["content"].reverse()
    assert anthropic.encode_messages(messages) == entries


def test_p19_thinking_is_replayed_unchanged_and_in_order():
    content = [
        {"type": "thinking", "thinking": "", "signature": "c2ln"},
        {"type": "redacted_thinking", "data": "eA=="},
        {"type": "tool_use", "id": "a", "name": "f", "input": {"z": 1, "a": 2**70}},
    ]
    message = anthropic.decode_reply({"content": content, "stop_reason": "tool_use"}).message
    [entry] = anthropic.encode_messages([message])
    assert (message.origin.dialect, entry["content"]) == ("anthropic", content)
    assert list(entry["content"][2]["input"]) == ["z", "a"]


DOCUMENT = {"type": "document", "source": {"type": "content", "content": [text("Clause 1")]}}
FOUND = {"type": "search_result", "title": "Faq", "source": "kb", "content": [text("Yes")]}
ADDED = {"type": "tool_definition", "definition": {"name": "find", "input_schema": SCHEMA}}


@pytest.mark.parametrize(
    ("block", "told", "tools", "essential"),
    [
        (DOCUMENT, "Clause 1", [], None),
        (FOUND | {"cache_control": CACHE}, "Faq\nkb\nYes", [], None),
        ({"type": "compaction", "content": "So far"}, "So far", [], None),
        ({"type": "compaction", "encrypted_content": "eA=="}, "", [], "compaction"),
        ({"type": "container_upload", "file_id": "f"}, "", [], "container-upload"),
        (
            {"type": "tool_addition", "tool": ADDED},
            "The tool find is now available.",
            ["find"],
            None,
        ),
        ({"type": "not_yet_invented", "x": 1}, "", [], None),
    ],
)
def test_a_block_of_anthropics_own_says_what_others_can_be_told(block, told, tools, essential):
    [message] = round_trip(messages=[{"role": "system", "content": [block]}]).messages
    [part] = message.parts
    assert (part.text, [t.name for t in part.tools], part.essential) == (told, tools, essential)
    assert message.origin


def test_instructions_lead_and_later_ones_stay_in_place():
    later = {"role": "system", "content": "Be brief."}
    request = round_trip(system=[text("Help.", cache_control=CACHE)], messages=[HELLO, later])
    assert request.messages[0] == Message("system", (Text("Help.", cache=CACHE),))


def test_cache_markers_on_every_kind_of_part():
    parts = (
        Media("image/png", "eA==", cache=CACHE),
        ToolCall("a", "f", cache=CACHE),
        ToolResult("a", "f", (Text("1"),), cache=CACHE),
    )
    [entry] = anthropic.encode_messages([Message("user", parts)])
    assert [block["cache_control"] for block in entry["content"]] == [CACHE] * 3


def test_what_cannot_be_read_or_written_is_named():
    with pytest.raises(InputError, match="'required'"):
        round_trip(tool_choice={"type": "required"})
    with pytest.raises(NotPortable, match="audio"):
        anthropic.encode_messages([Message("user", (Media("audio/wav", "eA=="),))])
    with pytest.raises(NotPortable, match="schema"):
        anthropic.encode_request(Request(messages=[], output=OutputFormat(None)))
