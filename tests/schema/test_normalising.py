import copy

import pytest

from toolwire.core.errors import InputError
from toolwire.profiles.schema_rules import schema_rules
from toolwire.schema.lowering import lower
from toolwire.schema.normalising import normalise
from toolwire.schema.problems import Invalid
from toolwire.schema.validation import Validator

STRING = {"type": "string"}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"type": "STRING", "min_length": "2"}, {"type": "string", "minLength": 2}),
        ({"type": "INTEGER", "enum": ["1", "2"]}, {"type": "integer", "enum": [1, 2]}),
        ({"type": "dict", "description": None}, {"type": "object"}),
        ({"type": "tuple", "items": {"type": "any"}}, {"type": "array", "items": {}}),
        ({"maximum": 3, "exclusiveMaximum": False}, {"maximum": 3}),
        ({"items": [STRING], "additionalItems": False}, {"prefixItems": [STRING], "items": False}),
        (
            {"dependencies": {"a": ["b"], "c": {"required": ["d"]}}},
            {"dependentRequired": {"a": ["b"]}, "dependentSchemas": {"c": {"required": ["d"]}}},
        ),
        (
            {"properties": {"a": {"required": True}}, "required": ["b", "b"]},
            {"properties": {"a": {}}, "required": ["b", "a"]},
        ),
        (
            {"allOf": [STRING], "nullable": True},
            {"anyOf": [{"allOf": [STRING]}, {"type": "null"}]},
        ),
        (
            {"items": [STRING, {"$ref": "#/items/0"}]},
            {"prefixItems": [STRING, {"$ref": "#/prefixItems/0"}]},
        ),
        (
            {"$id": "https://example.com/a", "items": {"$ref": "https://example.com/a#"}},
            {"items": {"$ref": "#"}},
        ),
        ({"$dynamicAnchor": "n", "items": {"$dynamicRef": "#n"}}, {"items": {"$ref": "#"}}),
        (
            {"defs": {"A": STRING}, "items": {"ref": "#/defs/A"}},
            {"$defs": {"A": STRING}, "items": {"$ref": "#/$defs/A"}},
        ),
        ({"default": {"type": "INT", "$ref": "x"}}, {"default": {"type": "INT", "$ref": "x"}}),
    ],
)
def test_every_dialect_reads_as_2020_12(given, expected):
    before = copy.deepcopy(given)
    assert normalise(given) == expected == normalise(expected)
    assert given == before


def holding(node, **more):
    return {"type": "object", "properties": {"a": node}, **more}


def table(**names):
    return {"definitions": {"n": {**names, "type": "integer"}}}


def components(**schemas):
    return {"components": {"schemas": schemas}}


@pytest.mark.parametrize(
    ("node", "rest"),
    [
        ({"$ref": "n.json"}, table(**{"$id": "n.json"})),
        ({"$ref": "../n"}, {"$id": "https://x.test/a/r", **table(id="/n")}),
        ({"$ref": "n"}, {"$id": "app://h/a/r", **table(id="app://h/a/n")}),
        ({"$ref": "../n"}, {"$id": "resource:/a/r", **table(id="/n")}),
        ({"$ref": "urn:x:r#/definitions/n"}, {"$id": "urn:x:r", **table()}),
        ({"$ref": "r#/definitions/n"}, {"id": "https://x.test/r#top", **table()}),
        ({"$ref": "#n"}, table(id="#n")),
        ({"$ref": "#/any/label"}, table(id="#/any/label")),
        ({"$ref": "#a%2Db"}, table(**{"$anchor": "a-b"})),
        ({"id": "a", "$ref": "#/definitions/n"}, table()),
        ({"id": "a", "allOf": [{"$ref": "#n"}]}, {"id": "https://x.test/r", **table(id="#n")}),
        (
            {"id": "a", "allOf": [{"$ref": "#/definitions/n"}], **table()},
            {"definitions": {"n": STRING}},
        ),
        ({"$ref": "#n"}, components(n={"$anchor": "n", "type": "integer"})),
        (
            {"$ref": "d/m"},
            components(m={"$id": "d/m", "$ref": "n"}, n={"$id": "d/n", "type": "integer"}),
        ),
    ],
)
def test_a_reference_finds_what_the_document_names(node, rest):
    schema = holding(node, **rest)
    for read in (normalise(schema), lower(schema, schema_rules("anthropic")).schema):
        check = Validator(read).check
        assert check({"a": 1})[0] == {"a": 1}
        with pytest.raises(Invalid):
            check({"a": "x"})


def doubling():
    table = {f"D{i}": {"allOf": [{"$ref": f"#/$defs/D{i + 1}"}] * 2} for i in range(40)}
    return holding({"$ref": "#/$defs/D0"}, **{"$defs": {**table, "D40": STRING}})


def circular():
    schema = holding({})
    schema["properties"]["a"] = schema
    return schema


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ([], "must be a JSON object"),
        (holding("string"), "/properties/a: expected a schema"),
        (holding({"type": "text"}), "/properties/a/type: expected one or more of"),
        (holding({"type": [["string"]]}), "/properties/a/type"),
        (holding({"minimum": "1"}), "/properties/a/minimum: expected a number"),
        (holding({"minLength": -1}), "/properties/a/minLength"),
        (holding({"anyOf": []}), "a list of schemas"),
        (holding({}, required="a"), "/required: expected a list"),
        (holding({"default": object()}), "plain JSON"),
        (holding({"$ref": "#/$defs/Gone"}), "leads to nothing"),
        (holding({"$ref": "other.json"}), "never fetched"),
        (holding({"$ref": "n"}, default={"id": "n"}), "never fetched"),
        (holding({"$ref": "b:/n"}, **table(id="a:/n")), "never fetched"),
        (holding({"$ref": "#/type"}), "expected a schema"),
        (holding({"anyOf": [{"$ref": "#/properties/a"}]}), "without end"),
        ({"$ref": "#"}, "without end"),
        (doubling(), "more than 10,000"),
        (holding({"description": "x" * 2_000_000}), "limit is 2,000,000"),
        (circular(), "64 levels"),
    ],
)
def test_refusals_name_the_place_and_the_cause(schema, message):
    for read in (normalise, lambda given: lower(given, schema_rules("openai"))):
        with pytest.raises(InputError, match=message):
            read(schema)
