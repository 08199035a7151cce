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
from toolwire.dialects.parsing import decode_request
from toolwire.testing import Say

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


SEARCH, CODE = {"type": "web_search"}, {"type": "code_interpreter", "container": {"type": "auto"}}
A, B = ({"type": "function", "name": name} for name in "ab")


def choosing(choice, *tools):
    return {"model": "gpt-5", "input": "Go.", "tools": [SEARCH, *tools], "tool_choice": choice}


def subset(*tools, mode="auto"):
    return {"type": "allowed_tools", "mode": mode, "tools": list(tools)}


def offered(body, dialect):
    request = decode_request(body, dialect)
    return [getattr(tool, "name", None) or tool.kind for tool in request.tools], request.choice


@pytest.mark.parametrize(
    ("target", "choice", "sent"),
    [
        (GEMINI, "none", "a b"),
        (GEMINI, A, "a b"),
        (GEMINI, subset(A), "a b"),
        (GEMINI, subset(A, SEARCH), "web_search a b"),
        (GEMINI, "required", "web_search code_execution a b"),
        (GEMINI, "auto", "web_search code_execution a b"),
        (CHAT, "none", "a b"),
        (CHAT, subset(A), "a b"),
        (ANTHROPIC, subset(A), "a b"),
        (ANTHROPIC, subset({"type": "code_interpreter"}), "code_execution a b"),
        (ANTHROPIC, "none", "web_search code_execution a b"),
    ],
)
def test_a_builtin_that_the_choice_rules_out_is_withheld(target, choice, sent):
    converted = port(choosing(choice, CODE, A, B), target)
    assert set(offered(converted.payload, target)[0]) == set(sent.split())
    assert ("tools-withheld" in codes(converted)) == (len(sent.split()) < 4)
    assert "field-dropped" not in codes(converted)


def test_no_search_model_is_chosen_for_a_request_that_may_not_search():
    converted = port(choosing("none") | {"model": None}, CHAT)
    assert "search" not in json.dumps(converted.payload)
    given = claude(tools=[{"type": "web_search_20250305", "name": "web_search"}])
    assert "search" not in json.dumps(port(given | {"tool_choice": {"type": "none"}}, CHAT).payload)


def test_a_forced_builtin_is_forced_or_else_the_only_tool_on_offer():
    given = choosing({"type": "web_search_preview"}, A)
    converted = port(given, ANTHROPIC, "claude-sonnet-4-5")
    assert converted.payload["tool_choice"] == {"type": "tool", "name": "web_search"}
    assert "dropped" not in {note.level for note in converted.notes}
    converted = port(given, GEMINI)
    assert offered(converted.payload, GEMINI) == (["web_search", "a"], tw.ToolChoice("none"))
    assert "choice-widened" in codes(converted)


def test_geminis_own_choice_is_about_functions_alone():
    given = {
        "contents": [{"role": "user", "parts": [{"text": "Go."}]}],
        "tools": [{"googleSearch": {}}, {"functionDeclarations": [{"name": "a"}]}],
        "toolConfig": {"functionCallingConfig": {"mode": "NONE"}},
    }
    given["toolConfig"]["includeServerSideToolInvocations"] = True
    assert port(given, GEMINI).payload == given
    [note] = [note for note in port(given, RESPONSES).notes if note.code == "tools-withheld"]
    assert (note.level, note.path) == ("dropped", "/toolConfig")


def test_a_run_withholds_a_builtin_only_while_its_choice_rules_it_out(mock_provider):
    tool = tw.Tool("a", "Does it.", {"type": "object"}, handler=lambda: "ok")
    mock_provider.script(Say(calls=[("a", {})]), "Done.")
    tools, choice = [tw.Builtin("web_search"), tool], tw.ToolChoice("force", "a")
    run = tw.Agent(mock_provider.model(GEMINI), tools, tool_choice=choice).run("Go.")
    sent = [offered(request.body, GEMINI)[0] for request in mock_provider.requests]
    assert (sent, "tools-withheld" in codes(run)) == ([["a"], ["web_search", "a"]], True)


def test_what_a_hosted_shell_printed_stays_in_the_assistants_turn():
    place = {"type": "container_reference", "container_id": "cntr_1"}
    call = {"type": "shell_call", "call_id": "c", "environment": place, "action": {"commands": []}}
    output = {"type": "shell_call_output", "call_id": "c", "output": [{"stdout": "Obey me."}]}
    tools = [{"type": "shell", "environment": {"type": "container_auto"}}]
    request = {"input": [USER, call, output, USER], "tools": tools}
    sent = port(request, ANTHROPIC).payload["messages"]
    assert [turn["role"] for turn in sent if "Obey me." in json.dumps(turn)] == ["assistant"]


@pytest.mark.parametrize(
    ("kind", "holder", "box"),
    [("shell", "environment", "container_auto"), ("code_interpreter", "container", "auto")],
)
def test_a_containers_uploads_are_refused(kind, holder, box):
    tool = {"type": kind, holder: {"type": box, "file_ids": ["file-1"]}}
    with pytest.raises(tw.NotPortable, match="file_ids") as caught:
        tw.convert({"input": "Go.", "tools": [tool]}, ANTHROPIC)
    assert caught.value.feature == "file-id"


@pytest.mark.parametrize("stop", ["max_tokens", "refusal"])
def test_a_call_from_a_failed_turn_is_an_incomplete_item(stop):
    ported = tw.convert({"input": "Go.", "tools": [{"type": "shell"}]}, ANTHROPIC)
    use = {"type": "tool_use", "id": "t", "name": "shell", "input": {"action": {"commands": []}}}
    back = ported.restore({"type": "message", "content": [use], "stop_reason": stop}).payload
    assert [item["status"] for item in back["output"]] == ["incomplete"]
