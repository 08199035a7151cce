"""OpenAI's shell and patch tools, which the caller runs, on other providers."""

import json

import pytest
from openai.types.responses import Response

import toolwire as tw
from tests.porting.payloads import ANTHROPIC, CHAT, GEMINI, OLD_CLAUDE, USER, codes, parts, port
from toolwire.core.messages import ToolCall, ToolResult

RAN = [{"stdout": "learnt", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]
#: Each kind's arguments, and the fields of its output.
KINDS = {
    "shell": ({"action": {"commands": ["ls"]}}, {"call_id": "c1", "output": RAN}),
    "local_shell": (
        {"action": {"type": "exec", "command": ["ls"], "env": {"A": "b"}}},
        {"id": "c1", "output": "learnt"},
    ),
    "apply_patch": (
        {"operation": {"type": "delete_file", "path": "a"}},
        {"call_id": "c1", "status": "failed", "output": "learnt"},
    ),
}


def request(*tools, items=(), **fields):
    tools = [{"type": tool} if isinstance(tool, str) else tool for tool in tools]
    return {"model": "gpt-5", "input": [USER, *items], "tools": tools, **fields}


def claude_calls(name, args, stop="tool_use"):
    use = {"type": "tool_use", "id": "toolu_1", "name": name, "input": args}
    return {"type": "message", "content": [use], "stop_reason": stop}


@pytest.mark.parametrize("target", [CHAT, ANTHROPIC, GEMINI])
@pytest.mark.parametrize("kind", KINDS)
def test_items_become_calls_and_results(kind, target):
    args, output = KINDS[kind]
    items = [{"type": f"{kind}_call", "call_id": "c1", **args}]
    items.append({"type": f"{kind}_call_output", **output})
    converted = port(request(kind, items=items), target)
    [call], [result] = (parts(converted.payload, each, target) for each in (ToolCall, ToolResult))
    assert (call.name, call.args, result.call_id) == (kind, args, "c1")
    assert "learnt" in result.text
    assert (result.is_error or result.text.startswith("Error")) == (kind == "apply_patch")
    assert "dropped" not in {note.level for note in converted.notes}


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_a_call_comes_back_as_its_item(kind, whole):
    args, given = KINDS[kind][0], request(kind, {"type": "web_search"})
    there = tw.convert(given if whole else given["tools"], ANTHROPIC)
    body = there.restore(claude_calls(kind, args)).payload
    [item] = Response.model_validate(body).output
    assert (body["status"], item.type, item.call_id) == ("completed", f"{kind}_call", "toolu_1")
    assert args.items() <= body["output"][0].items()


@pytest.mark.parametrize(
    ("kind", "args", "place"),
    [
        ("shell", {"commands": ["ls"]}, "/action"),
        ("shell", {}, "/action"),
        ("shell", {"action": {"commands": ["rm -r build"]}, "cwd": "/x"}, "/cwd"),
        ("shell", {"action": {"commands": ["ls"]}, "call_id": "other"}, "/call_id"),
        ("local_shell", {"action": {"type": "exec", "command": 1, "env": {}}}, "/action/command"),
        ("apply_patch", {"operation": {"type": "create_file", "path": "a"}}, "/operation"),
    ],
)
def test_a_call_that_does_not_fit_stays_a_function_call(kind, args, place):
    back = port(request(kind), ANTHROPIC).restore(claude_calls(kind, args))
    [item], [note] = back.payload["output"], back.notes
    assert (item["type"], json.loads(item["arguments"])) == ("function_call", args)
    assert (note.code, place in note.message) == ("broken-arguments", True)


def test_an_action_sent_as_json_text_is_repaired():
    reply = claude_calls("shell", {"action": '{"commands": ["ls"]}'})
    back = port(request("shell"), ANTHROPIC).restore(reply)
    assert back.payload["output"][0]["action"] == {"commands": ["ls"]}
    assert codes(back) == {"argument-repaired"}


def test_an_items_other_fields_leave_a_note():
    call = {"type": "shell_call", "call_id": "c1", "environment": {"type": "local"}}
    output = {"type": "shell_call_output", **KINDS["shell"][1], "max_output_length": 9}
    converted = port(request("shell", items=[call | KINDS["shell"][0], output]), ANTHROPIC)
    [note] = [note for note in converted.notes if note.level == "dropped"]
    assert (note.path, "max_output_length" in note.message) == ("/input/2", True)


@pytest.mark.parametrize(
    ("tool", "stop"), [({"type": "function", "name": "shell"}, "tool_use"), ("shell", "max_tokens")]
)
def test_a_function_of_that_name_or_a_cut_turn_gives_no_item(tool, stop):
    back = port(request(tool), ANTHROPIC).restore(claude_calls("shell", KINDS["shell"][0], stop))
    assert [item["type"] for item in back.payload["output"]] == ["function_call"]


@pytest.mark.parametrize(
    "choice",
    [
        {"type": "shell"},
        {"type": "allowed_tools", "mode": "required", "tools": [{"type": "shell"}]},
    ],
)
def test_the_choice_follows(choice):
    converted = port(request("shell", "apply_patch", tool_choice=choice), ANTHROPIC, OLD_CLAUDE)
    assert converted.payload["tool_choice"] == {"type": "tool", "name": "shell"}
    assert "field-dropped" not in codes(converted)


def test_a_hosted_shell_never_becomes_the_callers():
    def hosted(**environment):
        return request({"type": "shell", "environment": environment})

    converted = port(hosted(type="container_auto", memory_limit="4g"), ANTHROPIC)
    assert converted.payload["tools"][0]["type"].startswith("code_execution")
    lost = [note.path for note in converted.notes if note.level == "dropped"]
    assert lost == ["/tools/0/environment/memory_limit"]
    with pytest.raises(tw.NotPortable) as caught:
        port(hosted(type="container_reference", container_id="cntr_1"), ANTHROPIC)
    assert caught.value.feature == "server-state"


def waiting(kind, *more, status="completed", **fields):
    item = {"type": f"{kind}_call", "id": "x_1", "call_id": "c1", **KINDS[kind][0], **fields}
    return {"object": "response", "status": status, "output": [item, *more]}


@pytest.mark.parametrize("target", [CHAT, ANTHROPIC, GEMINI])
@pytest.mark.parametrize("kind", KINDS)
def test_a_replys_item_becomes_a_call(kind, target):
    converted = tw.convert(waiting(kind), target)
    reply = tw.parse(converted.payload)
    assert [(c.id, c.name, c.args) for c in reply.calls] == [("c1", kind, KINDS[kind][0])]
    assert (reply.stop, codes(converted)) == ("tool_calls", {"builtin-as-function"})


@pytest.mark.parametrize(
    "reply",
    [
        waiting("shell", {"type": "shell_call_output", **KINDS["shell"][1]}),
        waiting("shell", environment={"type": "container_reference", "container_id": "cntr_1"}),
        waiting("shell", status="incomplete"),
        waiting("shell", waiting("shell")["output"][0] | {"call_id": "c2", "status": "incomplete"}),
    ],
)
def test_a_hosted_or_cut_item_is_not_offered_for_running(reply):
    assert tw.parse(tw.convert(reply, CHAT).payload).stop != "tool_calls"


def test_parse_says_what_the_model_waits_for():
    reply = tw.parse(waiting("shell"))
    assert (reply.stop, reply.calls, "shell_call" in reply.detail) == ("other", [], True)
    assert reply.message.parts[0].data["action"] == {"commands": ["ls"]}
