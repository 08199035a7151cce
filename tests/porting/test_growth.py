"""Inputs that invite work on every pair of their parts. Work is counted in lines run, not timed."""

import sys
from contextlib import suppress

import pytest

import toolwire as tw
from tests.porting.payloads import ANTHROPIC, CHAT, RESPONSES, calls, chat, function, obj, result
from toolwire.profiles.schema_rules import schema_rules
from toolwire.schema.lowering import lower
from toolwire.schema.problems import Invalid
from toolwire.schema.validation import validator


def completion(*made):
    return {"choices": [{"message": calls(*made), "finish_reason": "tool_calls"}]}


def one_id_in_a_history(n):
    tw.convert(chat(calls(*[("c", "a")] * n), *[result("c")] * n), ANTHROPIC)


def one_id_in_a_reply(n):
    reply = completion(*[("c", "a", f'{{"n":{i // 2}}}') for i in range(n)])
    assert len(tw.parse(tw.convert(chat(), CHAT).restore(reply).payload).calls) == n // 2


def a_new_id_on_each_fragment(n):
    pieces = [{"name": "a", "arguments": '{"k":[0'}, *[{"arguments": ",{}"}] * n]
    fragments = [{"index": 0, "id": f"c{i}", "function": one} for i, one in enumerate(pieces)]
    fragments.append({"index": 0, "function": {"arguments": "]}"}})
    events = [{"choices": [{"delta": {"tool_calls": [one]}}]} for one in fragments]
    reply = tw.parse([*events, {"choices": [{"finish_reason": "tool_calls"}]}])
    assert [call.args for call in reply.calls] == [{"k": [0, *[{}] * n]}]


def every_tool_allowed(n):
    tools = [function(f"t{i}") for i in range(n)]
    choice = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": tools}}
    tw.convert(chat(tools=tools, tool_choice=choice), RESPONSES)


def enums_that_intersect(n):
    both = [{"enum": list(range(n))}, {"enum": list(range(1, n + 1))}]
    wire = lower(obj(["a"], a={"allOf": both}), schema_rules("anthropic-strict")).schema
    assert wire["properties"]["a"]["enum"] == list(range(1, n))


def enum_values_as_labels(n):
    schema = obj(["a"], a={"type": "array", "items": {"enum": list(range(n))}})
    encoded = lower(schema, schema_rules("gemini-openapi")).encode({"a": list(range(n))})
    assert encoded == {"a": list(map(str, range(n)))}


def a_union_of_constants(n):
    schema = obj(["a"], a={"anyOf": [{"const": i} for i in range(n)]})
    assert lower(schema, schema_rules("gemini-openapi")).encode({"a": 7}) == {"a": "7"}


def a_union_without_tags(n):
    text = {"type": "string"}
    branches = [obj([f"k{i}"], note=text, **{f"k{i}": text}) for i in range(n)]
    lowered = lower(obj(["a"], a={"anyOf": branches}), schema_rules("openai-strict"))
    assert lowered.lift(lowered.encode({"a": {"k7": "x"}})) == {"a": {"k7": "x"}}


def unions_that_share_a_definition(n):
    optional = {"anyOf": [{"$ref": "#/$defs/wide"}, {"type": "null"}]}
    wide = obj(**{f"k{i}": {"type": "string"} for i in range(n)})
    schema = {**obj(**{f"k{i}": optional for i in range(n)}), "$defs": {"wide": wide}}
    lower(schema, schema_rules("anthropic-strict"))


def many_values_outside_an_enum(n):
    with suppress(Invalid):
        schema = obj(a={"type": "array", "items": {"enum": list(range(n))}})
        validator(schema).check({"a": [-1.0] * n})


def lines_run(work, size):
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        work(size)
    finally:
        sys.settrace(before)
    return count


@pytest.mark.parametrize(
    "work",
    [
        one_id_in_a_history,
        one_id_in_a_reply,
        a_new_id_on_each_fragment,
        every_tool_allowed,
        enums_that_intersect,
        enum_values_as_labels,
        a_union_of_constants,
        a_union_without_tags,
        unions_that_share_a_definition,
        many_values_outside_an_enum,
    ],
)
def test_work_grows_with_the_input(work):
    work(10)
    assert lines_run(work, 480) < 5 * lines_run(work, 120)


def test_an_object_merged_from_too_many_branches_is_refused():
    branches = [{"properties": {f"k{i}": {"type": "string"}}} for i in range(600)]
    with pytest.raises(tw.errors.InputError, match="limit is 250,000 pairs"):
        lower({"type": "object", "anyOf": branches}, schema_rules("openai"))


def test_a_pattern_that_backtracks_refuses_the_value():
    for pattern in ("^(a+)+$", r"^((?=a)a+)+\1$"):
        with pytest.raises(Invalid):
            validator(obj(a={"pattern": pattern})).check({"a": "a" * 60 + "!"})
