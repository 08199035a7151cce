import json

import jsonschema_rs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import corpus
from toolwire.testing.samples import sample

NODE = {"$ref": "#/$defs/node"}


def fits(schema):
    validator = jsonschema_rs.validator_for(schema, validate_formats=True, offline=True)
    return validator.is_valid(sample(schema))


@pytest.mark.parametrize("schema", [
    {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 0.1},
    {"type": "integer", "exclusiveMaximum": -3, "multipleOf": 2},
    {"type": "string", "minLength": 20},
    {"type": "string", "maxLength": 2},
    {"type": "string", "pattern": r"^[A-Z]{3}-\d{2,}(x|y)[^a-z]\.$"},
    {"type": "string", "pattern": "^[a-f]+$", "minLength": 5},
    *({"type": "string", "format": name} for name in ("date-time", "uuid", "email", "uri")),
    {"type": "array", "items": {"type": "integer"}, "minItems": 3, "uniqueItems": True},
    {"type": "array", "prefixItems": [{"const": 1}, {"enum": ["a"]}], "minItems": 2},
    {"type": "object", "additionalProperties": {"type": "boolean"}, "minProperties": 2},
    {"allOf": [{"properties": {"a": {"type": "integer"}}}, {"required": ["a"]}]},
    {**NODE, "$defs": {"node": {"required": ["next"], "properties": {
        "next": {"anyOf": [NODE, {"type": "integer"}]}}}}},
])  # fmt: skip
def test_a_sample_fits(schema):
    assert fits(schema)


@given(st.integers(-999, 999), st.integers(0, 20), st.integers(1, 9))
def test_a_number_is_found_whenever_one_exists(low, width, step):
    schema = {"type": "integer", "minimum": low, "maximum": low + width, "multipleOf": step}
    assert fits(schema) == any(n % step == 0 for n in range(low, low + width + 1))


def test_endless_recursion_gives_up():
    both = {"anyOf": [{"$ref": "#"}, {"$ref": "#"}]}
    assert sample({"required": ["a"], "properties": {"a": both}}) == {}


def test_real_tools_get_valid_arguments():
    files = (corpus() / "schemas" / "mcp").glob("*.json")
    tools = [tool for file in files for tool in json.loads(file.read_bytes())["tools"]]
    assert tools
    assert [tool["name"] for tool in tools if not fits(tool["inputSchema"])] == []
