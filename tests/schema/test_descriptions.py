"""The text in `Annotated[T, "text"]` describes its node, wherever that is."""

import subprocess
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import InitVar, dataclass, make_dataclass
from datetime import date
from typing import Annotated, Literal, NamedTuple, NewType, NotRequired, TypedDict

import pydantic
import pytest
from pydantic import AfterValidator, BaseModel, Field, RootModel, create_model
from typing_extensions import Doc

from toolwire import tool
from toolwire.schema.outputs import output_type


@dataclass
class Box[T]:
    item: T
    more: list[Box[T]]


class Page[T](BaseModel):
    item: T


class Cat(BaseModel):
    kind: Literal["cat", "kitten"]


class Dog(BaseModel):
    kind: Literal["dog"]


type Many[T] = list[T]


def schemas(kind):
    def function(x: kind): ...

    return tool(function).input_schema, output_type(kind).schema


def described(schema, path=""):
    """The path and text of each description."""
    if isinstance(schema, list):
        schema = dict(enumerate(schema))
    if not isinstance(schema, dict):
        return {}
    found = {path: schema["description"]} if "description" in schema else {}
    for key, value in schema.items():
        found |= described(value, f"{path}/{key}")
    return found


PLACES = {
    "alone": lambda one: one,
    "list": lambda one: list[one],
    "deep": lambda one: dict[str, list[one] | None],
    "tuple": lambda one: tuple[None, one],
    "long-tuple": lambda one: tuple[one, ...],
    "set": lambda one: frozenset[one],
    "deque": lambda one: deque[one],
    "sequence": lambda one: Sequence[one],
    "iterable": lambda one: Iterable[one],
    "mapping": lambda one: Mapping[str, one],
    "defaultdict": lambda one: defaultdict[str, list[one]],
    "union": lambda one: None | bool | one,
    "nullable": lambda one: list[one | None],
    "validated": lambda one: Annotated[list[one], AfterValidator(list), Field(min_length=1)],
    "alias": lambda one: Many[one],
    "dataclass": lambda one: make_dataclass("A", [("a", str), ("b", one, None)]),
    "init-var": lambda one: make_dataclass("A", [("a", InitVar[one])]),
    "pydantic-dataclass": lambda one: pydantic.dataclasses.dataclass(
        make_dataclass("A", [("a", one)])
    ),
    "typed-dict": lambda one: TypedDict("A", {"a": NotRequired[one]}),
    "extra-items": lambda one: TypedDict("A", {"a": str}, extra_items=one),
    "named-tuple": lambda one: NamedTuple("A", [("a", str), ("b", one)]),
    "model": lambda one: create_model("A", a=(one, Field(alias="b"))),
    "missing": lambda one: create_model("A", a=(one | pydantic.MISSING, pydantic.MISSING)),
    "nested-model": lambda one: create_model("A", a=list[create_model("B", b=list[one])]),
    "root-model": lambda one: create_model("A", __base__=RootModel, root=list[one]),
    "generic": lambda one: Box[one],
    "generic-model": lambda one: Page[one],
}


@pytest.mark.parametrize("base", [int, date, Dog, int | str])
@pytest.mark.parametrize("place", PLACES)
def test_text_describes_the_node_that_a_field_would(place, base):
    text = schemas(PLACES[place](Annotated[base, "Text."]))
    field = schemas(PLACES[place](Annotated[base, Field(description="Text.")]))
    for ours, theirs in zip(text, field, strict=True):
        assert set(described(ours).values()) == {"Text."}
        if place in ("alias", "generic", "generic-model"):  # Their definitions' names differ.
            assert len(described(ours)) == len(described(theirs))
        else:
            assert described(ours) == described(theirs)


type Count = Annotated[int, "Text."]


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        (list[Annotated[date, Doc("Text.")]], "/items"),
        (list[Annotated[int, "Earlier.", "Text."]], "/items"),
        (list[Annotated[date, "Earlier.", "Text."]], "/items"),
        (list[Annotated[int, Field(description="Text."), "Other."]], "/items"),
        (list[Annotated[int, "Text.", Field(ge=1)]], "/items"),
        (list[Count], "/items"),
        (list[NewType("Id", Annotated[int, "Text."])], "/items"),
        (dict[Annotated[str, "Text."], int], "/propertyNames"),
        (dict[Annotated[int, "Text."], int], "/propertyNames"),
        (Counter[Annotated[str, "Text."]], "/propertyNames"),
        (tuple[Dog, Annotated[Dog, "Text."]], "/prefixItems/1"),
        (Annotated[Cat | Annotated[Dog, "Text."], Field(discriminator="kind")], "/oneOf/1"),
    ],
)
def test_where_the_text_goes(kind, path):
    assert described(schemas(kind)[0]) == {f"/properties/x{path}": "Text."}


def test_a_model_keeps_its_own_descriptions_and_its_own_schema():
    class Order(BaseModel):
        n: Annotated[int, "Other."] = Field(description="Explicit.")
        note: Annotated[str, "Text."]

        @pydantic.model_validator(mode="before")
        @classmethod
        def unchanged(cls, value):
            return value

    explicit = {"/properties/n": "Explicit."}
    assert described(output_type(Order).schema) == explicit | {"/properties/note": "Text."}
    assert described(Order.model_json_schema()) == explicit


class Early(BaseModel):
    late: Annotated[Late, "Text."]


@dataclass
class Late:
    on: "Annotated[date, 'Day.']"  # noqa: UP037


def test_postponed_annotations_keep_their_text():
    assert described(output_type(Early).schema) == {
        "/properties/late": "Text.",
        "/$defs/Late/properties/on": "Day.",
    }


def test_text_on_plain_types_needs_no_pydantic():
    script = (
        "import sys, typing, toolwire as tw\n"
        "Name = typing.Annotated[str, 'Text.']\n"
        "def f(a: list[Name], **more: Name): ...\n"
        "print(str(tw.tool(f).input_schema).count('Text.'), 'pydantic' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "2 False\n"


type City = Annotated[str, "a city"]


@pytest.mark.parametrize("city", [City, NewType("Town", Annotated[str, "a city"])])
def test_a_parameters_own_text_wins_over_its_types(city):
    def fly(a: Annotated[city, "from"], b: city, c: Annotated[city, "to"] | None = None): ...

    found = tool(fly).input_schema["properties"].values()
    assert [one["description"] for one in found] == ["from", "a city", "to"]
