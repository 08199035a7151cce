import copy
import json

import pytest
from jsonschema import Draft202012Validator

from tests.schema.generating import vendor_refusal
from toolwire.core.errors import InputError
from toolwire.profiles.schema_rules import rule_names, schema_rules
from toolwire.schema.enforcement import enforcement
from toolwire.schema.lowering import ADVISORY, lower
from toolwire.schema.normalising import normalise
from toolwire.schema.problems import Invalid
from toolwire.schema.validation import validator

STRING, INTEGER, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}
TYPED = ["openai-strict", "anthropic-strict", "gemini-openapi"]
every_mode = pytest.mark.parametrize("mode", rule_names())


def obj(properties, required=None, **more):
    required = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": required, **more}


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def defs(**definitions):
    return {"$defs": definitions}


def map_of(values):
    return {"type": "object", "additionalProperties": values}


def low(schema, mode):
    return lower(schema, schema_rules(mode))


def crosses(schema, mode, *values):
    """Lower `schema`, and check that the mock takes it and that `values` come back equal."""
    lowered = low(schema, mode)
    assert vendor_refusal(mode, lowered.schema) is None
    for value in values:
        encoded = lowered.encode(value)
        Draft202012Validator(normalise(lowered.schema)).validate(encoded)
        assert validator(schema).check(lowered.lift(encoded)) == (value, ())
    return lowered


def codes(lowered):
    return {(note.code, note.path) for note in lowered.notes}


AWKWARD = {
    "maps-in-look-alike-branches": (
        obj({"x": {"anyOf": [obj({"m": map_of(INTEGER)}), obj({"m": {"type": "array"}})]}}),
        [{"x": {"m": {}}}, {"x": {"m": []}}, {"x": {"m": [{"key": "a", "value": 1}]}}],
    ),
    "string-or-anything": (obj({"x": {"anyOf": [STRING, {}]}}), [{"x": "1"}, {"x": 1}]),
    "nullable-enum": (
        obj({"x": {"type": "string", "enum": ["a"], "nullable": True}}, []),
        [{}, {"x": None}, {"x": "a"}],
    ),
    "nullable-reference": (
        obj({"x": {"$ref": "#/components/A", "nullable": True}}, components={"A": INTEGER}),
        [{"x": None}, {"x": 1}],
    ),
    "mixed-enum": (obj({"x": {"enum": [1, "1", [1], True]}}), [{"x": x} for x in (1, "1", [1])]),
    "anchors": (
        obj(
            {"a": {"$ref": "#n"}, "b": {"$ref": "other.json#/properties/s"}},
            **defs(N={"$anchor": "n", **INTEGER}, O={"$id": "other.json", **obj({"s": STRING})}),
        ),
        [{"a": 1, "b": "x"}],
    ),
    "reference-into-properties": (
        obj({"a b": map_of(STRING), "c": {"$ref": "#/properties/a%20b"}}),
        [{"a b": {"k": "v"}, "c": {"l": "w"}}],
    ),
    "mutual-recursion": (
        obj({"a": ref("A")}, **defs(A=obj({"b": ref("B")}, []), B=obj({"a": map_of(ref("A"))}))),
        [{"a": {"b": {"a": {"k": {"b": {"a": {"l": {"b": {"a": {"m": {}}}}}}}}}}}],
    ),
    "recursion-through-all-of": (
        {**ref("N"), **defs(N=obj({"up": {"allOf": [ref("N"), obj({"n": INTEGER})]}}, []))},
        [{"up": {"n": 1, "up": {"n": 2, "up": {"n": 3, "up": {"n": 4}}}}}],
    ),
    "required-recursion": (
        obj({"e": ref("E")}, **defs(E={"anyOf": [INTEGER, obj({"neg": ref("E")})]})),
        [{"e": {"neg": {"neg": {"neg": {"neg": 1}}}}}],
    ),
    "boolean-schemas": (obj({"yes": True, "no": False}, ["yes"]), [{"yes": {"a": [None]}}]),
    "required-but-unlisted": (obj({"a": STRING}, ["a", "b"]), [{"a": "x", "b": [1]}]),
    "pattern-properties": (
        obj({"a": STRING}, patternProperties={"^x-": INTEGER}, additionalProperties=False),
        [{"a": "x"}, {"a": "x", "x-b": 1}],
    ),
    "conditional-property": (
        obj({"a": STRING}, **{"if": obj({"a": {"const": "n"}}), "then": obj({"n": INTEGER})}),
        [{"a": "n", "n": 1}, {"a": "x"}],
    ),
    "root-union": (
        {"oneOf": [obj({"k": {"const": "a"}, "v": STRING}), obj({"k": {"const": 2}, "v": NULL})]},
        [{"k": "a", "v": "x"}, {"k": 2, "v": None}],
    ),
    "root-map": (map_of(INTEGER), [{}, {"other_properties": 1}]),
    "root-array": ({"type": "array", "items": map_of(INTEGER)}, [[{"a": 1}]]),
    "null-default-that-is-counted": (
        obj({k: {"type": ["string", "null"], "default": None} for k in "ab"}, [], maxProperties=1),
        [{"a": "x"}, {"b": None}],
    ),
}


@every_mode
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_schemas_cross_the_wire(case, mode):
    schema, values = AWKWARD[case]
    crosses(schema, mode, *values)


def test_p1_references_are_written_out_with_their_siblings():
    address = obj({"city": STRING}, description="An address.")
    schema = obj({"to": {**ref("Address"), "description": "Where to."}}, **defs(Address=address))
    inlined = crosses(schema, "gemini-openapi").schema
    assert inlined == obj({"to": obj({"city": STRING}, description="Where to.")})
    kept = crosses(schema, "openai-strict").schema["properties"]["to"]
    assert kept == {"anyOf": [ref("Address")], "description": "Where to."}


@every_mode
def test_p2_recursion_is_kept_or_cut_with_a_note(mode):
    schema = obj({"n": ref("N")}, **defs(N=obj({"kids": {"type": "array", "items": ref("N")}})))
    tree = {"kids": []}
    for _ in range(8):
        tree = {"kids": [tree]}
    lowered = crosses(schema, mode, {"n": tree})
    was_cut = ("nesting-cut", "/$defs/N/properties/kids/items") in codes(lowered)
    assert was_cut == lowered.reencoded == (mode in ("anthropic-strict", "gemini-openapi"))


@every_mode
def test_p2_doubling_definitions_stay_small(mode):
    table = {f"D{i}": obj({"a": ref(f"D{i + 1}"), "b": ref(f"D{i + 1}")}, []) for i in range(25)}
    value = 1
    for _ in range(25):
        value = {"a": value}
    lowered = crosses(obj({"x": ref("D0")}, **defs(**table, D25=INTEGER)), mode, {"x": value})
    assert len(json.dumps(lowered.schema)) < 100_000
    assert any(n.code == "nesting-cut" for n in lowered.notes) == (mode == "gemini-openapi")


@pytest.mark.parametrize("mode", TYPED)
def test_unions_that_multiply_are_cut(mode):
    pairs = [{"anyOf": [obj({f"a{i}": STRING}), obj({f"b{i}": STRING})]} for i in range(20)]
    value = {"x": {f"a{i}": "s" for i in range(20)}}
    assert ("nesting-cut", "/properties/x") in codes(
        crosses(obj({"x": {"allOf": pairs}}), mode, value)
    )


@every_mode
def test_p3_parameters_named_like_keywords(mode):
    names = ["title", "type", "default", "definitions", "properties", "nullable", "ref", "required"]
    schema = obj({**dict.fromkeys(names, STRING), "const": {"enum": ["$ref", "oneOf"]}})
    wire = crosses(schema, mode, {**dict.fromkeys(names, "x"), "const": "$ref"}).schema
    assert list(wire["properties"]) == wire["required"] == [*names, "const"]


@pytest.mark.parametrize("mode", TYPED)
def test_p4_open_maps_travel_as_entries(mode):
    schema = obj({"labels": map_of(STRING)})
    lowered = crosses(schema, mode, {"labels": {"env": "prod"}})
    assert lowered.reencoded
    entries = [{"key": "env", "value": "prod"}]
    assert lowered.encode({"labels": {"env": "prod"}}) == {"labels": entries}
    with pytest.raises(Invalid):
        validator(schema).check(lowered.lift({"labels": [*entries, {"key": "env", "value": "x"}]}))


def test_p5_null_stands_for_absent_only_where_it_is_forbidden():
    inner = obj({"unit": {"type": "string", "enum": ["c"]}}, [])
    maybe = {"type": ["string", "null"], "default": None}
    schema = obj(
        {"limit": INTEGER, "all": {"type": "array", "items": inner}, "tag": maybe}, ["all"]
    )
    lowered = crosses(schema, "openai-strict")
    sent = {"limit": None, "all": [{"unit": None}], "tag": None}
    Draft202012Validator(lowered.schema).validate(sent)
    assert lowered.lift(sent) == {"all": [{}], "tag": None}
    assert not lowered.reencoded


def test_p5_leaving_out_and_clearing_stay_apart():
    schema = obj({"note": {"type": ["string", "null"], "default": "x"}}, [])
    lowered = crosses(schema, "openai-strict", {}, {"note": None}, {"note": "y"})
    assert lowered.reencoded
    assert lowered.lift({"note": {"value": None}}) == {"note": None}


def test_p7_the_openapi_subset():
    tags = {"type": ["array", "null"], "items": STRING}
    size = {"type": "number", "exclusiveMinimum": 0}
    schema = obj({"tags": tags, "op": {"const": "x"}, "size": size, "n": {"enum": [1, 2]}})
    schema["$schema"] = "http://json-schema.org/draft-07/schema#"
    lowered = crosses(schema, "gemini-openapi", {"tags": None, "op": "x", "size": 1, "n": 2})
    assert lowered.schema["properties"] == {
        "tags": {"type": "array", "items": STRING, "nullable": True},
        "op": {"type": "string", "enum": ["x"]},
        "size": {"type": "number", "description": "(exclusiveMinimum: 0)"},
        "n": {"type": "string", "enum": ["1", "2"]},
    }
    assert lowered.lift({"n": "2"}) == {"n": 2}
    assert low(schema, "gemini").schema == schema


@pytest.mark.parametrize("mode", ["openai", "openai-strict", "gemini-openapi"])
def test_p8_tuples_and_bare_lists_get_items(mode):
    pair = {"type": "array", "prefixItems": [INTEGER, INTEGER], "minItems": 2, "maxItems": 2}
    schema = obj({"box": pair, "extra": {"type": "array"}})
    box = crosses(schema, mode, {"box": [1, 2], "extra": [1, "a", {}]}).schema["properties"]["box"]
    assert (box["items"], box["minItems"], box["maxItems"]) == (INTEGER, 2, 2)


@pytest.mark.parametrize("mode", ["openai", "anthropic", *TYPED])
def test_p9_root_combinators_are_merged_described_and_enforced(mode):
    schema = obj({"id": {}, "url": {}}, [], oneOf=[{"required": ["id"]}, {"required": ["url"]}])
    lowered = crosses(schema, mode, {"id": 1}, {"url": "u"})
    assert '{"required":["url"]}' in lowered.schema["description"]
    assert ("constraint-described", "/oneOf") in codes(lowered)
    with pytest.raises(Invalid, match="exactly one"):
        validator(schema).check(lowered.lift(lowered.encode({"id": 1, "url": "u"})))


@every_mode
@pytest.mark.parametrize("schema", [{}, {"type": "object"}, {"type": "object", "properties": {}}])
def test_p10_no_parameters(schema, mode):
    lowered = crosses(schema, mode, {})
    assert not lowered.schema.get("properties")
    assert lowered.identity


def test_p12_inputs_and_the_cache_are_safe_from_each_other():
    schema = obj({"a": {"enum": ["x"]}}, additionalProperties=False)
    before = copy.deepcopy(schema)
    first = [copy.deepcopy(low(schema, mode).schema) for mode in rule_names()]
    assert schema == before
    schema["properties"]["a"]["enum"].append("y")
    assert [low(before, mode).schema for mode in rule_names()] == first
    assert low(schema, "openai").schema == schema


@pytest.mark.parametrize("mode", ["anthropic", "anthropic-strict", "gemini-openapi"])
def test_p15_property_keys_get_aliases(mode):
    names = ["page[size]", "$top", "top", "x" * 70, "x" * 71, "名"]
    value = {name: index for index, name in enumerate(names)}
    lowered = crosses(obj(dict.fromkeys(names, INTEGER)), mode, value)
    assert lowered.schema["required"] == list(lowered.schema["properties"])
    assert lowered.lift({"page_size": 3}) == {"page[size]": 3}
    assert not lowered.reencoded
    assert low(obj(dict.fromkeys(names[::-1], INTEGER)), mode).encode(value) == lowered.encode(
        value
    )


def test_a_tagged_union_needs_no_wrapping():
    pets = [obj({"kind": {"const": kind}, "name": STRING}, ["kind"]) for kind in ("cat", "dog")]
    lowered = crosses(obj({"pet": {"oneOf": pets}}), "openai-strict", {"pet": {"kind": "dog"}})
    assert not lowered.reencoded


def test_lenient_rewrites_keep_what_is_accepted():
    rule = {"type": "string", "not": {"const": ""}, "x-order": 1}
    lowered = low(obj({"a": rule, "b": {"type": "array"}}, minProperties=1), "openai")
    assert lowered.schema == obj({"a": rule, "b": {"type": "array", "items": {}}}, minProperties=1)
    assert codes(lowered) == {("items-added", "/properties/b")}


def test_llama_cpp_gets_only_what_its_grammar_builder_takes():
    schema = obj({"any": True, "up": {"$ref": "#"}, "id": {"type": "string", "pattern": "a+"}}, [])
    assert crosses(schema, "llama-cpp", {"up": {"any": 1}}).schema["properties"] == {
        "any": {},
        "up": ref("root"),
        "id": {"type": "string", "description": '(pattern: "a+")'},
    }


def test_validated_mode_gets_const_as_an_enum():
    lowered = low(obj({"op": {"const": "x"}}), "gemini-validated")
    assert lowered.schema == obj({"op": {"enum": ["x"]}})
    assert codes(lowered) == {("const-as-enum", "/properties/op/const")}


def test_notes_point_into_the_schema_as_declared():
    schema = obj({"t": {"type": "array", "items": [INTEGER], "additionalItems": {"maxLength": 1}}})
    path = "/properties/t/additionalItems/maxLength"
    assert ("constraint-described", path) in codes(low(schema, "anthropic-strict"))


def test_advisory_notes_mean_no_refusal():
    schema = obj({"a": {"type": "string", "maxLength": 3}})
    assert {note.code for note in low(schema, "gemini-validated").notes} == {"not-enforced"}
    assert "not-enforced" in ADVISORY
    assert ADVISORY.isdisjoint(note.code for note in low(schema, "anthropic-strict").notes)


def nested(levels):
    schema = STRING
    for _ in range(levels):
        schema = obj({"a": schema})
    return schema


@pytest.mark.parametrize(
    ("schema", "fits"),
    [
        (nested(10), True),
        (nested(11), False),
        (obj({"e": {"enum": list(range(1001))}}), False),
        (obj({"e": {"enum": [f"{i:060}" for i in range(251)]}}), False),
        (obj({f"p{i}": STRING for i in range(5001)}), False),
    ],
)
def test_limits_of_strict_mode(schema, fits):
    lowered = low(schema, "openai-strict")
    assert lowered.fits == fits == (vendor_refusal("openai-strict", lowered.schema) is None)


@every_mode
def test_the_deepest_schema_allowed_lowers(mode):
    assert low(nested(64), mode).schema["type"] == "object"
    with pytest.raises(InputError, match="64 levels"):
        low(nested(65), mode)


def test_counts_for_request_wide_budgets():
    schema = obj({"a": {"type": ["string", "null"]}, "b": obj({"c": STRING}, [])}, ["b"])
    lowered = low(schema, "anthropic-strict")
    assert (lowered.optional_count, lowered.union_count) == (2, 1)


@pytest.mark.parametrize(
    ("mode", "by_provider"),
    [
        ("openai", set()),
        ("openai-strict", {"type", "minimum", "maxItems"}),
        ("anthropic-strict", {"type"}),
        ("gemini-validated", {"type", "minimum", "maxItems"}),
    ],
)
def test_who_enforces_each_constraint(mode, by_provider):
    numbers = {"type": "array", "items": ref("N"), "maxItems": 3, "uniqueItems": True}
    schema = obj({"n": numbers}, **defs(N={"type": "integer", "minimum": 1}))
    found = [c for c in enforcement(schema, schema_rules(mode)) if c.path]
    assert {c.keyword for c in found} == {"type", "minimum", "maxItems", "uniqueItems"}
    assert {c.keyword for c in found if c.by == "provider"} == by_provider


def test_unknown_rules_are_named():
    with pytest.raises(InputError, match="openai-strict"):
        schema_rules("strict")


def test_a_tuple_that_openai_accepted_as_strict_is_left_alone():
    pair = {"type": "array", "prefixItems": [STRING, INTEGER], "minItems": 2, "maxItems": 2}
    schema = obj({"t": pair | {"items": {"anyOf": [STRING, INTEGER]}}}, additionalProperties=False)
    lowered = crosses(schema, "openai-strict", {"t": ["a", 1]})
    assert lowered.schema == schema
    assert {note.code for note in lowered.notes} == {"not-enforced"}
