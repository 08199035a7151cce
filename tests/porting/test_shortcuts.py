"""The quick ways through tools and entries give what the long ways give."""

import copy
from functools import partial
from random import Random
from typing import get_args
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import toolwire as tw
from tests.porting.payloads import ALL, ANTHROPIC, CHAT, USER, calls, chat, function, obj, result
from tests.schema.generating import ANYTHING
from tests.support import traffic
from toolwire.core.requests import Settings
from toolwire.dialects.parsing import decode_own_messages, decode_request
from toolwire.porting import prepared
from toolwire.profiles.profile import Sampling
from toolwire.profiles.schema_rules import rule_names, schema_rules
from toolwire.schema import lowering
from toolwire.schema.normalising import MAX_BYTES, MAX_DEPTH
from toolwire.schema.ordinary import is_ordinary

KEYWORDS = ["type", "description", "properties", "required", "enum", "items", "anyOf", "default"]
KEYWORDS += ["additionalProperties", "minimum", "minItems", "format", "$schema", "nullable"]
KEYWORDS += ["maximum", "maxItems", "minLength", "title"]
ODD = [*ANYTHING, "array", "object", "STRING", ["a", "a"], ["a"], {"a b": {"type": "string"}}]
ODD += ["string", "integer", "null", "date", "uri", 2, ["number", "null"], ["city"]]
ODD += [{"type": "null"}, [{"type": "null"}]]
ODD += [[{"type": "null"}] * 2, [{"type": "number"}, {"type": "integer"}]]


def usual_schema():
    return obj(
        ["city"],
        city={"type": "string", "description": "Where.", "enum": ["Oslo", "Lima"]},
        tags={"type": "array", "items": {"type": "string"}, "minItems": 1},
        days={"anyOf": [{"type": "integer", "minimum": 0}, {"type": "null"}], "default": None},
    )


def strict_schema():
    def closed(**properties):
        return obj(list(properties), **properties) | {"additionalProperties": False}

    return closed(
        city={"type": "string", "description": "Where.", "enum": ["Oslo", "Lima"]},
        stops={"type": "array", "items": closed(name={"type": ["string", "null"]}), "minItems": 1},
        days={"anyOf": [{"type": "integer"}, {"type": "null"}], "title": "Days"},
    )


def objects(value):
    inside = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [value] * isinstance(value, dict) + [one for item in inside for one in objects(item)]


def damaged(rng, value, keys):
    for _ in range(rng.randrange(3)):
        node = rng.choice(objects(value))
        key = rng.choice([*node, *node, rng.choice(keys)])
        if rng.random() < 0.2:
            node.pop(key, None)
        else:
            node[key] = copy.deepcopy(rng.choice(ODD))
    return value


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except tw.ToolwireError as error:
        return type(error)


def check_the_long_way(schema, rules):
    if is_ordinary(schema, rules):
        with mock.patch.object(lowering, "is_ordinary", return_value=False):
            # Under another name, so that no cached result answers.
            lowered = lowering.lower(schema, replace(rules, name="the long way"))
        assert (lowered.schema, lowered.notes, lowered.identity) == (schema, (), True)
        assert (lowered.fits, lowered.reencoded) == (True, False)


@pytest.mark.parametrize("start", [usual_schema, strict_schema])
@settings(max_examples=1000)
@given(seed=st.integers(0, 2**32))
def test_an_ordinary_schema_is_one_that_lowering_leaves_alone(start, seed):
    schema = damaged(Random(seed), start(), KEYWORDS)
    for mode in rule_names():
        check_the_long_way(schema, schema_rules(mode))


@pytest.mark.parametrize("mode", ["openai-strict", "anthropic-strict", "gemini-validated"])
def test_a_schema_that_is_strict_already_is_ordinary(mode):
    assert is_ordinary(strict_schema(), schema_rules(mode))


@pytest.mark.parametrize(("values", "length", "levels"), [(1001, 1, 1), (251, 61, 1), (1, 1, 11)])
def test_a_strict_schema_past_a_limit_is_not_ordinary(values, length, levels):
    schema = {"type": "string", "enum": [f"{n:0{length}}" for n in range(values)]}
    for _ in range(levels):
        schema = obj(["a"], a=schema) | {"additionalProperties": False}
    assert not lowering.lower(schema, schema_rules("openai-strict")).fits


@pytest.mark.parametrize("mode", ["openai", "anthropic", "gemini"])
def test_the_usual_schema_is_ordinary_however_wide(mode):
    wide = obj(**{f"p{n}": {"type": "string"} for n in range(500)})
    assert all(is_ordinary(one, schema_rules(mode)) for one in (usual_schema(), wide))


def test_an_ordinary_schema_is_held_to_the_limits():
    deep = {"type": "string"}
    for _ in range(MAX_DEPTH + 1):
        deep = obj(inner=deep)
    large = obj(a={"type": "string", "description": "x" * MAX_BYTES})
    for schema, words in ((deep, "deep"), (large, "the limit is")):
        with pytest.raises(tw.InputError, match=words):
            tw.convert(chat(tools=()) | {"tools": [function("a", schema)]}, ANTHROPIC)


@pytest.mark.parametrize("source", [CHAT, ANTHROPIC])
@settings(max_examples=600)
@given(seed=st.integers(0, 2**32))
def test_a_field_that_says_nothing_changes_no_reading(source, seed):
    """The shortcuts go by how many fields there are, so one more forces the long way."""
    said = {"role": "assistant", "content": "Done."}
    usual = chat(USER, calls(("c1", "a")), result("c1"), said, USER)
    usual = usual if source == CHAT else tw.convert(usual, source).payload
    usual["messages"][-2] = said
    request = damaged(Random(seed), copy.deepcopy(usual), ["id", "name", "content", "type"])
    padded = copy.deepcopy(request)
    for node in objects(padded):
        if node.get("role") or node.get("name") or node.get("type") in ("function", "tool_result"):
            node |= {"unsaid": None, "unsaid_too": None}
    quick, long = (outcome(decode_request, one, source) for one in (request, padded))
    assert "unsaid" in repr(long) or quick == long


@pytest.mark.parametrize("name", Settings.__struct_fields__)
def test_each_sampling_setting_counts_as_one_even_at_zero(name):
    assert Settings(**{name: 0}).has_sampling() == (name in get_args(Sampling))


THOUGHT = {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": "Yes."}]}


@pytest.mark.parametrize(
    "instructions",
    [
        {},
        {"systemInstruction": "Be brief."},
        {"system_instruction": "Be brief."},
        {"config": {"system_instruction": "Be brief."}},
    ],
)
@pytest.mark.parametrize("opening", [["Go."], ["Go.", "Now."]], ids=["one", "joined"])
def test_a_note_finds_its_entry_whatever_was_joined_or_put_first(instructions, opening):
    given = {"contents": [*opening, THOUGHT, "More."], **instructions}
    notes = tw.convert(given, CHAT, source="gemini").notes
    paths = [note.path for note in notes if note.code == "reasoning-dropped"]
    assert paths == [f"/contents/{len(opening)}"]


@pytest.mark.parametrize("source", ALL)
def test_forgetting_spellings_changes_nothing_for_another_dialect(source):
    def exactly(entries, reader, exact):
        return decode_own_messages(entries, reader, True)

    for request in filter(None, (exchange["request"] for exchange in traffic(source))):
        for target in sorted(set(ALL) - {source}):
            convert = partial(tw.convert, request, target, source=source)
            with mock.patch.object(prepared, "decode_own_messages", exactly):
                long = outcome(convert)
            assert outcome(convert) == long
