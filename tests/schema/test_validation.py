import copy

import pytest

from toolwire.core.errors import InputError
from toolwire.schema.problems import Invalid
from toolwire.schema.validation import MAX_PROBLEMS, Validator, validator

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
STRINGS = {"type": "array", "items": STRING}


def obj(**properties):
    return {"type": "object", "properties": properties}


def problems(schema, value):
    with pytest.raises(Invalid) as caught:
        Validator(schema).check(value)
    return {problem.path: problem.expected for problem in caught.value.problems}


def test_p34_only_containers_are_decoded():
    schema = obj(tags=STRINGS, body=STRING, either={"anyOf": [STRINGS, STRING]}, free={})
    schema["properties"]["deep"] = {"anyOf": [obj(tags=STRINGS), {"type": "null"}]}
    kept = {"body": '{"k":1}', "either": '["a"]', "free": "[]"}
    given = {"tags": '["a"]', "deep": '{"tags": "[\\"b\\"]"}', **kept}
    before = copy.deepcopy(given)
    value, notes = Validator(schema).check(given)
    assert value == {"tags": ["a"], "deep": {"tags": ["b"]}, **kept}
    assert [note.path for note in notes] == ["/tags", "/deep", "/deep/tags"]
    assert given == before


@pytest.mark.parametrize(
    ("node", "given", "expected"),
    [
        (INTEGER, 3.0, 3),
        (INTEGER, "9007199254740993", 9007199254740993),
        ({"anyOf": [INTEGER, {"type": "null"}]}, 3.0, 3),
        ({"enum": [1, 2]}, 2.0, 2),
        ({"type": "number"}, 3.0, 3.0),
        ({"anyOf": [INTEGER, {"type": "number"}]}, 1e30, 1e30),
        ({"type": ["integer", "string"]}, "3", "3"),
    ],
)
def test_p35_numbers(node, given, expected):
    value = Validator(obj(id=node)).check({"id": given})[0]["id"]
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize("given", [1e30, 2.0**53, 3.5, "007", "3.5", " 3", True, None, [3]])
def test_p35_no_repair_that_could_change_the_meaning(given):
    assert "an integer" in problems(obj(id={**INTEGER, "default": 1}), {"id": given})["/id"]


@pytest.mark.parametrize("given", ['["a"', "a", '{"a": 1}'])
def test_cut_or_wrong_json_is_not_repaired(given):
    assert list(problems(obj(tags=STRINGS), {"tags": given})) == ["/tags"]


def test_every_problem_is_listed_with_what_is_expected():
    schema = obj(n={**INTEGER, "minimum": 1}, day={"format": "date"}, tags=STRINGS)
    schema["properties"]["unit"] = {"enum": ["c", "f"]}
    value = {"n": 0, "day": "Monday", "tags": ["a", 2], "a/b": 1}
    assert problems({**schema, "required": ["unit"]}, value) == {
        "/a~1b": 'no such property; the properties are ["n","day","tags","unit"]',
        "/n": "a number of at least 1, not 0",
        "/day": 'a string in the format "date", such as 2030-12-31, not "Monday"',
        "/tags/1": "a string, not 2",
        "/unit": 'one of ["c","f"]; it is required but missing',
    }


def test_a_union_reports_the_branch_that_was_meant():
    pets = [obj(kind={"const": "cat"}, lives=INTEGER), obj(kind={"const": "dog"}, tricks=STRINGS)]
    found = problems(obj(pet={"oneOf": pets}), {"pet": {"kind": "dog", "tricks": [1]}})
    assert found == {"/pet/tricks/0": "a string, not 1"}


def test_problems_are_bounded():
    found = problems(obj(ids={"items": INTEGER}), {"ids": ["x" * 10_000] * 1000})
    assert len(found) == MAX_PROBLEMS + 1
    assert "950 more" in found[""]
    assert max(map(len, found.values())) < 100


@pytest.mark.parametrize(
    ("schema", "allowed"),
    [
        (obj(a={}), False),
        (obj(), False),
        ({"anyOf": [obj(a={}), obj(b={})]}, False),
        ({"$ref": "#/$defs/A", "$defs": {"A": obj(a={})}}, False),
        ({**obj(a={}), "patternProperties": {"^x": {}}}, False),
        ({**obj(a={}), "patternProperties": {"^d": {}}}, True),
        ({**obj(a={}), "additionalProperties": True}, True),
        ({**obj(a={}), "required": ["dryRun"]}, True),
        ({**obj(a={}), "allOf": [obj(dryRun={})]}, True),
        ({"type": "object"}, True),
    ],
)
def test_the_top_level_is_closed_unless_it_says_otherwise(schema, allowed):
    if allowed:
        assert Validator(schema).check({"dryRun": True}) == ({"dryRun": True}, ())
    else:
        assert list(problems(schema, {"dryRun": True})) == ["/dryRun"]


def test_nested_objects_stay_open():
    assert Validator(obj(a={"$ref": "#"})).check({"a": {"b": 1}})[0] == {"a": {"b": 1}}


@pytest.mark.parametrize(
    ("node", "value"),
    [
        ({"type": "number"}, float("nan")),
        ({"format": "email"}, "\ud83d"),
        ({"not": STRING}, "x"),
        ({"contains": STRING, "minContains": 2}, ["x", 1]),
        ({"propertyNames": {"maxLength": 1}}, {"ab": 1}),
        ({"allOf": [obj(a={})], "unevaluatedProperties": False}, {"b": 1}),
        ({"dependentRequired": {"a": ["b"]}}, {"a": 1}),
        ({"pattern": r"\A[\w-.]+\Z"}, "a b"),
    ],
)
def test_other_ways_to_be_wrong(node, value):
    assert "a value that matches the schema" not in problems(obj(x=node), {"x": value}).values()


def test_deep_values_are_explained_or_refused():
    steps = [obj(left={"$ref": "#/properties/e"}, op={"const": op}) for op in "abcd"]
    schema = obj(e={"oneOf": [INTEGER, *steps]})
    value = "x"
    for _ in range(40):
        value = {"left": value, "op": "d"}
    assert len(problems(schema, {"e": value})) == 1
    for _ in range(5000):
        value = [value]
    assert "100 levels" in problems(schema, {"e": value})[""]


def test_a_bad_pattern_is_the_users_error():
    with pytest.raises(InputError, match="/properties/a/pattern"):
        Validator(obj(a={"pattern": "("}))


def test_defaults_are_filled_at_any_depth_and_never_shared():
    checker = Validator(obj(n={"default": []}, rows={"items": obj(unit={"default": "c"})}))
    value = {"rows": [{}, {"unit": "f"}]}
    checker.with_defaults(value)["n"].append(1)
    assert checker.with_defaults(value) == {"n": [], "rows": [{"unit": "c"}, {"unit": "f"}]}
    assert value == {"rows": [{}, {"unit": "f"}]}


@pytest.mark.parametrize(
    ("schema", "value", "filled"),
    [
        (obj(n={"default": []}, m={"default": 1}), {"m": 2}, {"m": 2, "n": []}),
        (obj(default={}, n={"default": []}), {}, {"n": []}),
        (obj(n={"default": []}, up={"$ref": "#"}), {"up": {}}, {"up": {"n": []}, "n": []}),
        ({"allOf": [obj(n={"default": []})]}, {}, {"n": []}),
    ],
)
def test_top_level_defaults_apply_wherever_their_schema_does(schema, value, filled):
    checker = Validator(schema)
    checker.with_defaults(value)["n"].append(1)
    assert checker.with_defaults(value) == filled


def test_the_cache_goes_by_content():
    schema = obj(a=dict(STRING))
    first = validator(schema)
    assert validator(copy.deepcopy(schema)) is first
    schema["properties"]["a"]["type"] = "integer"
    assert validator(schema).check({"a": 1}) == ({"a": 1}, ())
    assert first.check({"a": "x"}) == ({"a": "x"}, ())


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^{[a-z]{2}}$", "{ab}", "{a}"),
        (r"^\${{.+}}$", "${{a}}", "${a}"),
        (r"^[.-\w]+$", "a-b.c", "a/b"),
        (r"^[\W-a]$", "-", "b"),
        (r"^[\\w-z]$", "x", "-"),
        (r"^[{\-]\p{Lu}$", "{É", "{é"),
        (r"^\<b\>$", "<b>", "b"),
    ],
)
def test_a_pattern_means_what_it_does_in_javascript(pattern, good, bad):
    keyed = {"patternProperties": {pattern: {}}, "additionalProperties": False}
    schema = obj(text={"pattern": pattern}, table=keyed)
    validator(schema).check({"text": good, "table": {good: 1}})
    assert len(problems(schema, {"text": bad, "table": {bad: 1}})) == 2


def test_a_tuple_may_have_no_members():
    schema = obj(x={"type": "array", "prefixItems": [], "items": False})
    validator(schema).check({"x": []})
    assert problems(schema, {"x": [1]})
