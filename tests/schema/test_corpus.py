"""Real schemas: all of them lower, and what a vendor was seen to accept is left alone."""

import json
from functools import cache
from random import Random

import pytest
from jsonschema import Draft202012Validator

from tests.schema.generating import valid_values, vendor_refusal
from tests.support import corpus
from toolwire.profiles.schema_rules import rule_names, schema_rules
from toolwire.schema.lowering import lower
from toolwire.schema.normalising import normalise
from toolwire.schema.validation import Validator


def lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def mcp_schemas():
    files = sorted((corpus() / "schemas" / "mcp").glob("*.json"))
    return [t["inputSchema"] for file in files for t in json.loads(file.read_bytes())["tools"]]


@cache
def every_schema():
    found = [record["schema"] for record in lines(corpus() / "schemas" / "real.jsonl")]
    for file in sorted((corpus() / "bfcl").glob("*.json")):
        found += [tool["parameters"] for case in lines(file) for tool in case["function"]]
    return list({json.dumps(schema): schema for schema in found + mcp_schemas()}.values())


@pytest.mark.parametrize("name", rule_names())
def test_every_schema_lowers_to_one_that_the_mock_accepts(name):
    for schema in every_schema():
        lowered = lower(schema, schema_rules(name))
        assert lowered.fits
        assert vendor_refusal(name, lowered.schema) is None, schema
        assert lowered.notes or lowered.schema == schema


def test_every_schema_has_a_validator():
    assert all(Validator(schema) for schema in every_schema())


def mode_of(seen):
    if seen["dialect"] == "gemini":
        return "gemini-openapi" if seen["field"] == "parameters" else "gemini"
    vendor = seen["vendor"]
    if vendor in ("openai", "anthropic") and seen["dialect"].startswith(vendor):
        return f"{vendor}-strict" if seen["strict"] else vendor
    return None


def test_what_a_vendor_accepted_is_left_alone_and_what_it_refused_is_not():
    outcomes = [
        (seen["outcome"], mode, record["schema"])
        for record in lines(corpus() / "schemas" / "real.jsonl")
        for seen in record["seen"]
        if (mode := mode_of(seen)) and seen["outcome"] != "failed_otherwise"
    ]
    assert {outcome for outcome, _, _ in outcomes} == {"accepted", "rejected"}
    for outcome, mode, schema in outcomes:
        unchanged = lower(schema, schema_rules(mode)).schema == schema
        assert unchanged == (outcome == "accepted"), (mode, schema)


@pytest.mark.parametrize("name", ["openai-strict", "anthropic-strict", "gemini-openapi"])
def test_arguments_of_mcp_tools_cross_the_wire_and_come_back(name):
    rng, crossed = Random(0), 0
    for schema in mcp_schemas():
        lowered = lower(schema, schema_rules(name))
        wire = Draft202012Validator(normalise(lowered.schema))
        for value in valid_values(rng, schema, 2):
            wire.validate(lowered.encode(value))
            returned = lowered.lift(lowered.encode(value))
            assert returned == {**dict.fromkeys(returned), **value}
            crossed += 1
    assert crossed > 200
