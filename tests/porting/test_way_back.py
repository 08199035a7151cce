"""Wire values that have no declared form, though the declared schema would let them through."""

import json

import pytest

import toolwire as tw
from tests.porting.payloads import calls, chat, function, parts, port, result
from toolwire.core.messages import ToolCall
from toolwire.testing import MockProvider, Say

OPEN = {"type": "object", "properties": {"a": {"type": "integer"}}, "additionalProperties": True}
UNTYPED_MAP = {"type": "object", "properties": {"m": {"additionalProperties": {"type": "string"}}}}
TWICE = [{"key": "b", "value": "1"}, {"key": "b", "value": "2"}]
FLAWED = pytest.mark.parametrize(
    ("schema", "written", "said"),
    [
        (OPEN, {"a": 1, "other_properties": TWICE}, "one value for the key 'b'"),
        (OPEN, {"a": 1, "other_properties": [{"key": "a", "value": "2"}]}, "the key 'a'"),
        (OPEN, {"a": 1, "other_properties": ["b"]}, "a list of keys and values"),
        (UNTYPED_MAP, {"m": TWICE}, "one value for the key 'b'"),
    ],
)


@FLAWED
@pytest.mark.parametrize("spec", ["openai:gpt-6-sol", "anthropic:claude-sonnet-5-6"])
def test_flawed_entries_never_reach_a_handler(spec, schema, written, said):
    seen = []
    tool = tw.Tool("f", "", schema, handler=lambda **args: seen.append(args), strict=True)
    with MockProvider() as mock:
        mock.script(Say(calls=[("f", written)]), "Sorry.")
        run = tw.Agent(mock.model(spec), [tool]).run("Go.")
    assert (seen, run.calls[0].error) == ([], "INVALID_ARGUMENTS")
    assert said in json.dumps(mock.requests[-1].body)


@FLAWED
def test_an_answer_with_flawed_entries_is_asked_for_again(schema, written, said):
    with MockProvider() as mock:
        mock.script(json.dumps(written), "{}")
        assert tw.extract(mock.model("anthropic:claude-sonnet-5-6"), "Go.", schema) == {}
    assert said in json.dumps(mock.requests[-1].body)


def test_restore_reports_what_it_left_out_or_could_not_read():
    converted = tw.convert([{"name": "f", "parameters": OPEN, "strict": True}], "anthropic")
    call = {"type": "tool_use", "id": "c", "name": "f", "input": {"other_properties": TWICE}}
    reply = {"type": "message", "content": [call, call], "stop_reason": "tool_use"}
    notes = converted.restore(reply).notes
    assert [note.code for note in notes] == ["duplicate-call", "broken-arguments"]


NESTED = {"type": "array", "items": {"anyOf": [{"type": "integer"}, {"$ref": "#"}]}, "minItems": 1}


@pytest.mark.parametrize("dialect", ["openai-responses", "anthropic", "gemini"])
@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [(NESTED, [1, [2]], [1, []]), ({"enum": ["a", "b"]}, "a", {"value": "a"})],
)
def test_a_root_that_is_no_object_reaches_the_handler_as_value(
    mock_provider, dialect, schema, good, bad
):
    tool = tw.Tool("t", "Takes it.", schema, handler=lambda value: [value], needs_approval=True)
    mock_provider.script(Say(calls=[("t", {"value": bad}), ("t", {"value": good})]), "Done.")
    agent = tw.Agent(mock_provider.model(dialect), [tool])
    run = agent.run("Go.")
    assert [call.args for call in run.pending] == [{"value": good}]
    refused, ran = agent.resume(run, approve=[run.pending[0].id]).calls
    assert (refused.error, ran.value) == ("INVALID_ARGUMENTS", [good])


def test_an_earlier_call_to_such_a_tool_is_wrapped_too():
    given = chat(calls(("c1", "t", "[1]")), result("c1"), tools=[function("t", NESTED)])
    [call] = parts(port(given, "anthropic").payload, ToolCall, "anthropic")
    assert call.args == {"value": [1]}
