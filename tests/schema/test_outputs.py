import sqlite3
from dataclasses import dataclass
from datetime import date
from typing import Literal, TypedDict

import pytest
from pydantic import BaseModel, RootModel, field_validator

from toolwire import InputError
from toolwire.schema.outputs import output_type
from toolwire.schema.problems import Invalid
from toolwire.schema.validation import Validator


@dataclass
class Node:
    kids: list[Node]


class Day(TypedDict):
    on: date


class Even(BaseModel):
    """An even number."""

    n: int

    @field_validator("n")
    @classmethod
    def even(cls, n):
        if n % 2:
            raise ValueError("an even number")
        return n


NUMBER = {"n": {"type": "integer"}}


@pytest.mark.parametrize(
    ("wanted", "answer", "built"),
    [
        (Even, {"n": 2}, Even(n=2)),
        (Node, {"kids": [{"kids": []}]}, Node([Node([])])),
        (Day, {"on": "2027-01-02"}, {"on": date(2027, 1, 2)}),
        (list[Even], {"value": [{"n": 2}]}, [Even(n=2)]),
        (Even | None, {"value": None}, None),
        (RootModel[list[int]], {"value": [1]}, RootModel[list[int]]([1])),
        (Literal["a", "b"], {"value": "a"}, "a"),
        (dict[str, int], {"value": {"a": 1}}, {"a": 1}),
        ({"properties": NUMBER}, {"n": 1}, {"n": 1}),
        ({"type": "array", "items": {"$ref": "#"}}, {"value": [[[]]]}, [[[]]]),
        ({"items": {"$ref": "#/$defs/n"}, "$defs": NUMBER}, {"value": [1]}, [1]),
        ({"items": {"$ref": "#/definitions/n"}, "definitions": NUMBER}, {"value": [1]}, [1]),
    ],
)
def test_an_answer_is_an_object_that_builds_the_type(wanted, answer, built):
    output = output_type(wanted)
    assert output.schema["type"] == "object"
    assert output.build(Validator(output.schema).check(answer)[0]) == built


def test_a_model_is_its_own_lean_schema():
    output_type(Even).schema["properties"].clear()
    assert output_type(Even)[:2] == (
        "Even",
        {
            "type": "object",
            "description": "An even number.",
            "properties": NUMBER,
            "required": ["n"],
            "additionalProperties": False,
        },
    )


@pytest.mark.parametrize(
    ("wanted", "answer", "path"),
    [(Even, {"n": 1}, "/n"), (list[Even], {"value": [{"n": 1}]}, "/value/0/n")],
)
def test_a_validator_objects_at_the_path_that_the_model_wrote(wanted, answer, path):
    with pytest.raises(Invalid, match=f"^{path}: an even number$"):
        output_type(wanted).build(answer)


@pytest.mark.parametrize("wanted", [sqlite3.Connection, "Even", 3, Even(n=2), [Even]])
def test_what_cannot_be_an_output(wanted):
    with pytest.raises(InputError, match="output type"):
        output_type(wanted)


def test_types_that_compare_equal_keep_their_own_schemas():
    orders = [list[Literal["a", "b"]], list[Literal["b", "a"]]]
    enums = [output_type(one).schema["properties"]["value"]["items"]["enum"] for one in orders]
    assert enums == [["a", "b"], ["b", "a"]]
    output_type(list[date]).schema.clear()
    assert output_type(list[date]).schema["required"] == ["value"]
