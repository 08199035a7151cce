"""Built-in tools, and what they leave in a conversation, on another provider."""

import json

import pytest

import toolwire as tw
from tests.porting.payloads import (
    ANTHROPIC,
    CHAT,
    GEMINI,
    RESPONSES,
    USER,
    chat,
    claude,
    codes,
    port,
)

URL = "https://wiki.test/mcp"
SERVER = {"type": "url", "name": "wiki", "url": URL, "authorization_token": "s3cret"}
TOOLSET = {"type": "mcp_toolset", "mcp_server_name": "wiki"}
ONLY_ASK = {"default_config": {"enabled": False}, "configs": {"ask": {"enabled": True}}}
MCP = {"type": "mcp", "server_label": "wiki", "server_url": URL, "authorization": "s3cret"}
MCP |= {"require_approval": "never"}


def responses(*tools):
    return {"model": "gpt-5", "input": "Go.", "tools": list(tools)}


@pytest.mark.parametrize(
    "fields",
    [
        {"mcp_servers": [SERVER], "tools": [TOOLSET | ONLY_ASK]},
        {"mcp_servers": [SERVER | {"tool_configuration": {"allowed_tools": ["ask"]}}], "tools": []},
    ],
)
def test_an_mcp_server_moves_with_its_key_and_its_allowed_tools(fields):
    there = port(claude(**fields), RESPONSES)
    assert there.payload["tools"] == [MCP | {"allowed_tools": ["ask"]}]
    back = port(there.payload, ANTHROPIC)
    assert (back.payload["mcp_servers"], back.payload["tools"]) == ([SERVER], [TOOLSET | ONLY_ASK])
    assert "field-dropped" not in codes(there)
    assert "s3cret" not in str(there.notes + back.notes)


def test_an_mcp_server_moves_to_gemini_and_back():
    assert port(port(responses(MCP), GEMINI).payload, RESPONSES).payload["tools"] == [MCP]


def test_a_toolset_is_written_back_as_it_came():
    request = claude(mcp_servers=[SERVER], tools=[TOOLSET], model="claude-opus-5", top_k=3)
    converted = port(request, ANTHROPIC)
    assert "setting-dropped" in codes(converted)
    assert (converted.payload["mcp_servers"], converted.payload["tools"]) == ([SERVER], [TOOLSET])


def test_a_header_that_cannot_move_is_named():
    notes = port(responses(MCP | {"headers": {"X-Team": "a"}}), ANTHROPIC).notes
    assert [note.path for note in notes if note.level == "dropped"] == ["/tools/0/headers/X-Team"]


@pytest.mark.parametrize(
    ("payload", "target"),
    [
        (responses(MCP | {"require_approval": None}), ANTHROPIC),
        (responses(MCP | {"allowed_tools": {"read_only": True}}), ANTHROPIC),
        (responses(MCP | {"allowed_tools": ["ask"]}), GEMINI),
        (responses({"type": "mcp", "connector_id": "c", "require_approval": "never"}), ANTHROPIC),
        (responses(MCP | {"allowed_tools": "ask"}), ANTHROPIC),
        (responses(MCP), CHAT),
        (claude(mcp_servers=[SERVER | {"tool_configuration": {"enabled": False}}]), RESPONSES),
        (
            claude(mcp_servers=[SERVER], tools=[TOOLSET | {"configs": {"rm": {"enabled": False}}}]),
            RESPONSES,
        ),
        ([TOOLSET], RESPONSES),
    ],
)
def test_an_mcp_server_never_moves_without_its_restrictions(payload, target):
    with pytest.raises(tw.NotPortable) as caught:
        tw.convert(payload, target)
    assert caught.value.feature == "mcp"


@pytest.mark.parametrize("target", [CHAT, RESPONSES, GEMINI])
@pytest.mark.parametrize("kind", ["bash_20250124", "text_editor_20250728", "memory_20250818"])
def test_a_builtin_that_the_caller_runs_becomes_a_function(kind, target):
    converted = port(claude(tools=[{"type": kind, "name": "it"}]), target)
    assert '"command"' in json.dumps(converted.payload["tools"])
    assert [note.tool for note in converted.notes if note.code == "builtin-as-function"] == ["it"]


def test_chats_search_options_keep_their_meaning():
    place = {"type": "approximate", "approximate": {"city": "Oslo"}}
    request = chat(
        tools=(), web_search_options={"search_context_size": "low", "user_location": place}
    )
    flat = {"type": "approximate", "city": "Oslo"}
    assert port(request, RESPONSES).payload["tools"] == [
        {"type": "web_search", "search_context_size": "low", "user_location": flat}
    ]
    converted = port(request, ANTHROPIC)
    assert converted.payload["tools"][0]["user_location"] == flat
    lost = [note.path for note in converted.notes if note.level == "dropped"]
    assert lost == ["/web_search_options/search_context_size"]


def after_claude(kind, content):
    use = {"type": "server_tool_use", "id": "srvtoolu_1", "name": kind, "input": {"q": "asked"}}
    found = {"type": f"{kind}_tool_result", "tool_use_id": "srvtoolu_1", "content": content}
    return claude({"role": "assistant", "content": [use, found]}, USER)


RAN = [{"executableCode": {"code": "asked"}}, {"codeExecutionResult": {"output": "learnt"}}]


@pytest.mark.parametrize(
    "payload",
    [
        after_claude("code_execution", {"stdout": "learnt"}),
        after_claude("web_search", [{"title": "learnt", "encrypted_content": "c2VhbGVk"}]),
        after_claude(
            "web_fetch", {"url": "learnt", "source": {"type": "base64", "data": "c2VhbGVk"}}
        ),
        {"contents": [{"parts": [{"text": "Go."}]}, {"role": "model", "parts": RAN}]},
    ],
)
def test_what_a_server_tool_found_is_kept_as_text(payload):
    converted = port(payload, CHAT)
    said = json.dumps(converted.payload)
    assert ("asked" in said, "learnt" in said, "c2VhbGVk" in said) == (True, True, False)
    assert {note.level for note in converted.notes if note.code == "opaque-as-text"} == {"dropped"}
