"""Both directions of lowering, and validation, on generated schemas."""

import copy
import json
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from tests.schema.generating import ANYTHING, LEAVES, random_schema, valid_values, vendor_refusal
from toolwire.core.errors import InputError
from toolwire.profiles.schema_rules import schema_rules
from toolwire.schema import nodes
from toolwire.schema.lowering import ADVISORY, lower
from toolwire.schema.normalising import normalise
from toolwire.schema.problems import Invalid
from toolwire.schema.validation import validator

MODES = ["openai", "openai-strict", "anthropic", "anthropic-strict", "gemini"]
MODES += ["gemini-validated", "gemini-openapi", "llama-cpp"]
seeds = given(seed=st.integers(0, 2**32))
quick = settings(max_examples=50)


def padded(returned, sent):
    """Whether `returned` is `sent`, but for nulls where the default is null."""
    if isinstance(sent, dict) and isinstance(returned, dict):
        added = all(returned[key] is None for key in returned.keys() - sent.keys())
        return added and all(k in returned and padded(returned[k], v) for k, v in sent.items())
    if isinstance(sent, list) and isinstance(returned, list):
        return len(sent) == len(returned) and all(map(padded, returned, sent, strict=False))
    return json.dumps(returned) == json.dumps(sent)


@pytest.mark.parametrize("mode", MODES)
@quick
@seeds
def test_a_valid_value_can_be_expressed_and_comes_back_equal(mode, seed):
    rng = Random(seed)
    schema = random_schema(rng)
    before = copy.deepcopy(schema)
    lowered = lower(schema, schema_rules(mode))
    assert schema == before
    assert not lowered.fits or vendor_refusal(mode, lowered.schema) is None
    assert lowered.notes or lowered.schema == schema
    if vendor_refusal(mode, schema):
        assert any(note.code not in ADVISORY for note in lowered.notes)
    wire = Draft202012Validator(normalise(lowered.schema))
    may_pad = mode == "openai-strict" and '"default": null' in json.dumps(schema)
    for value in valid_values(rng, schema):
        encoded = lowered.encode(value)
        wire.validate(encoded)
        returned = lowered.lift(encoded)
        assert padded(returned, value)
        assert may_pad or returned == value


@pytest.mark.parametrize("mode", MODES)
@quick
@seeds
def test_no_invalid_value_gets_through(mode, seed):
    rng = Random(seed)
    schema = random_schema(rng)
    lowered = lower(schema, schema_rules(mode))
    oracle = Draft202012Validator(schema)
    sent = valid_values(rng, normalise(lowered.schema), 5)
    for value in [*sent, *(damaged(rng, value) for value in sent)]:
        before = copy.deepcopy(value)
        try:
            checked, _ = validator(schema).check(lowered.lift(value))
        except Invalid:
            continue
        finally:
            assert value == before
        oracle.validate(checked)


@settings(max_examples=200)
@seeds
def test_the_validator_passes_what_is_valid_and_explains_the_rest(seed):
    rng = Random(seed)
    schema = random_schema(rng)
    oracle = Draft202012Validator(schema)
    for value in valid_values(rng, schema):
        assert validator(schema).check(value) == (value, ())
        if not oracle.is_valid(wrong := damaged(rng, value)):
            problems, notes = outcome(schema, wrong)
            assert problems or notes
            assert all(p.expected != "a value that matches the schema" for p in problems)


@pytest.mark.parametrize("mode", MODES)
@settings(max_examples=30)
@seeds
def test_every_note_points_at_a_declared_schema_or_its_keyword(mode, seed):
    schema = random_schema(Random(seed))
    places = {""} | {at for at in nodes.reached(schema, schema, "", nodes.APPLICATORS) if at}
    for note in lower(schema, schema_rules(mode)).notes:
        assert note.path in places or note.path.rpartition("/")[0] in places


def outcome(schema, value):
    try:
        return [], validator(schema).check(value)[1]
    except Invalid as invalid:
        return invalid.problems, []


def damaged(rng, value):
    """`value` with one piece replaced, removed or encoded twice."""
    if isinstance(value, dict | list) and value and rng.random() < 0.8:
        value = copy.copy(value)
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = damaged(rng, value[key])
        if rng.random() < 0.15:
            del value[key]
        return value
    return rng.choice([json.dumps(value), *ANYTHING])


@settings(max_examples=150)
@seeds
def test_a_damaged_schema_lowers_or_gets_a_clear_error(seed):
    rng = Random(seed)
    schema = json.loads(json.dumps(random_schema(rng)))
    node = rng.choice(list(nodes.walk(schema)))
    keywords = [*sorted(nodes.CONSTRAINTS), "$id", "$defs", "nullable", "dependencies", "title"]
    for keyword in rng.sample(keywords, 2):
        node[keyword] = copy.deepcopy(rng.choice([*ANYTHING, *LEAVES, LEAVES[:2], "#", ["a"]]))
    for mode in MODES:
        try:
            lowered = lower(schema, schema_rules(mode))
        except InputError:
            continue
        assert not lowered.fits or vendor_refusal(mode, lowered.schema) is None
