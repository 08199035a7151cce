# ruff: noqa: UP037 (annotations in quotes are among what is tested)
import asyncio
import dataclasses
import enum
import functools
import inspect
import sqlite3
import subprocess
import sys
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Final, Literal, NotRequired, Optional, TypedDict
from uuid import UUID

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema
from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    ConfigDict,
    Field,
    NaiveDatetime,
    TypeAdapter,
    create_model,
    field_validator,
)
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import Doc

from tests.support import need_module
from toolwire import Context, InputError, Tool, tool
from toolwire.core.json import dumps
from toolwire.schema.functions import binding
from toolwire.schema.plain_types import plain_type
from toolwire.schema.problems import Invalid
from toolwire.schema.validation import Validator


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Span(TypedDict):
    start: date
    days: NotRequired[int]


@dataclasses.dataclass
class Trip:
    span: Span
    colour: Colour = Colour.RED


class Account(BaseModel):
    model_config = ConfigDict(strict=True)
    title: str
    opened: date | None = None

    @field_validator("title")
    @classmethod
    def not_reserved(cls, title):
        if title == "root":
            raise ValueError("a title other than root")
        return title


def taking(annotation, default=inspect.Parameter.empty):
    def function(x):
        return x

    function.__annotations__ = {"x": annotation}
    if default is not inspect.Parameter.empty:
        function.__defaults__ = (default,)
    return function


def call(declared, args):
    checked, _ = Validator(declared.input_schema).check(args)
    return declared.handler(**binding(declared).bind(checked))


def properties(declared):
    return declared.input_schema["properties"]


def test_a_tool_is_still_its_function():
    @tool(timeout=5, idempotent=True)
    def add(a: int, b: int = 2) -> int:
        """Add."""
        return a + b

    assert isinstance(add, Tool)
    assert (add(1), add.__name__, add.__doc__, add.timeout) == (3, "add", "Add.", 5)
    assert str(inspect.signature(add)) == "(a: int, b: int = 2) -> int"
    assert add.input_schema == {
        "type": "object",
        "properties": {"a": {"type": "integer"}, "b": {"type": "integer", "default": 2}},
        "required": ["a"],
        "additionalProperties": False,
    }
    renamed = tool(add, name="plus")
    assert (renamed.name, renamed.timeout, call(renamed, {"a": 2})) == ("plus", 5, 4)
    assert (tool(add), add.name) == (add, "add")


@pytest.mark.parametrize(
    ("annotation", "sent", "received"),
    [
        (float, 3, 3.0),
        (Literal[1, 2], 2, 2),
        (Colour, "red", Colour.RED),
        (Literal[Colour.RED], "red", Colour.RED),
        (list[Literal[Colour.RED, Colour.BLUE]] | None, ["blue"], [Colour.BLUE]),
        (Iterable[int] | Iterable[Iterable[int]], [[1]], [[1]]),
        (Iterable[Iterable[date]], [["2027-01-02"]], [[date(2027, 1, 2)]]),
        (date, "2027-01-02", date(2027, 1, 2)),
        (NaiveDatetime, "2027-01-02T09:30:00", datetime(2027, 1, 2, 9, 30)),
        (Decimal, 19.99, Decimal("19.99")),
        (UUID, str(UUID(int=1)), UUID(int=1)),
        (tuple[int, str], [1, "a"], (1, "a")),
        (set[int], [1], {1}),
        (dict[int, str], {"1": "a"}, {1: "a"}),
        (int | str, "1", "1"),
        (Span, {"start": "2027-01-02"}, {"start": date(2027, 1, 2)}),
        (list[Trip], [{"span": {"start": "2027-01-02"}}], [Trip({"start": date(2027, 1, 2)})]),
        (
            Account,
            {"title": "a", "opened": "2027-01-02"},
            Account(title="a", opened=date(2027, 1, 2)),
        ),
    ],
)
def test_handlers_get_real_instances(annotation, sent, received):
    assert repr(call(tool(taking(annotation)), {"x": sent})) == repr(received)


@pytest.mark.parametrize(
    ("annotation", "default", "schema"),
    [
        (str | None, None, {"anyOf": [{"type": "string"}, {"type": "null"}], "default": None}),
        (int, None, {"type": "integer"}),
        (float, float("inf"), {"type": "number"}),
        (Any, object(), {}),
        (Colour, Colour.BLUE, {"$ref": "#/$defs/Colour", "default": "blue"}),
        (date, date(2027, 1, 2), {"type": "string", "format": "date", "default": "2027-01-02"}),
        (Annotated[int, "Count."], 1, {"type": "integer", "default": 1, "description": "Count."}),
        (Annotated[int, Doc("N.")], 1, {"type": "integer", "default": 1, "description": "N."}),
        (Annotated[int, Field(ge=1)], 1, {"type": "integer", "minimum": 1, "default": 1}),
        (int, Field(3, le=5), {"type": "integer", "maximum": 5, "default": 3}),
        (int, Field(3, title="Kept"), {"type": "integer", "title": "Kept", "default": 3}),
    ],
)
def test_optional_parameters(annotation, default, schema):
    declared = tool(taking(annotation, default))
    assert properties(declared) == {"x": schema}
    assert "required" not in declared.input_schema
    assert call(declared, {}) == getattr(default, "default", default)


@pytest.mark.parametrize(
    ("annotation", "good", "bad"),
    [
        (Annotated[int | float, Field(ge=1)], 1, 0.5),
        (Annotated[int, AfterValidator(lambda n: n), Field(lt=9)], 8, 9),
        (dict[int, str], {"-1": "a"}, {"one": "a"}),
        (Literal[Colour.RED], "red", "blue"),
    ],
)
def test_the_schema_tells_the_model_what_the_type_demands(annotation, good, bad):
    checker = Validator(tool(taking(annotation)).input_schema)
    checker.check({"x": good})
    with pytest.raises(Invalid):
        checker.check({"x": bad})


def test_fields_give_aliases_factories_and_requirements():
    @tool
    def send(
        sender: Annotated[str, Field(alias="from")],
        n: int,
        to: str = Field(description="Whom."),
        tags: list[str] = Field(default_factory=list),  # noqa: B008
    ):
        return sender, n, to, tags

    assert list(properties(send)) == ["from", "n", "to", "tags"]
    assert send.input_schema["required"] == ["from", "n", "to"]
    assert call(send, {"from": "a", "n": 1, "to": "b"}) == ("a", 1, "b", [])


@pytest.mark.parametrize(
    "alias",
    [AliasPath("names", 0), AliasPath("a", "b"), AliasPath("a"), AliasChoices(AliasPath("a", 0))],
)
def test_a_field_that_only_a_path_can_fill_is_refused(alias):
    first = Annotated[str, Field(validation_alias=alias)]
    holders = (
        create_model("Person", first=(first, "silently kept")),
        dataclasses.make_dataclass("Person", [("first", first)]),
        TypedDict("Person", {"first": first}),
    )
    for annotation in (first, *(list[holder] for holder in holders)):
        with pytest.raises(InputError, match=r"field '(first|x)'.*AliasPath.*AliasChoices"):
            tool(taking(annotation))


@pytest.mark.parametrize("config", [{"validate_by_name": True}, {"populate_by_name": True}, {}])
def test_a_field_with_a_path_and_a_name_is_filled(config):
    path = AliasPath("names", 0)

    class Person(BaseModel):
        model_config = config
        first: str = Field(validation_alias=path if config else AliasChoices(path, "first"))
        hidden: SkipJsonSchema[int] = Field(0, validation_alias=AliasPath("a", 0))

    def greet(person: Person):
        return person.first

    assert call(tool(greet), {"person": {"first": "Ada"}}) == "Ada"


def test_a_typed_dict_may_inherit():
    class Day(TypedDict):
        on: date

    class Visit(Day):
        guests: int

    def book(visit: Visit):
        return visit

    booked = call(tool(book), {"visit": {"on": "2027-01-02", "guests": 2}})
    assert booked == {"on": date(2027, 1, 2), "guests": 2}


@pytest.mark.parametrize("annotation", [int, Annotated[int, Field(ge=0)]])
def test_p3_parameters_named_like_keywords(annotation):
    def post(title, type, default, definitions, required, schema, model_config, _id, self): ...

    names = list(inspect.signature(post).parameters)
    post.__annotations__ = dict.fromkeys(names, annotation)
    declared = tool(post)
    assert list(properties(declared)) == declared.input_schema["required"] == names
    assert binding(declared).bind(dict.fromkeys(names, 1)) == dict.fromkeys(names, 1)


def test_p13_postponed_local_types_under_a_partial():
    @dataclasses.dataclass
    class Bank:
        code: "int"

    @dataclasses.dataclass
    class Payee:
        bank: "Bank"

    def pay(db: "Missing", to: "Payee", n: "Annotated[int, Field(ge=1)]", key="") -> "Missing":  # noqa: F821
        """Pay."""
        return db, to, n, key

    declared = tool(functools.partial(pay, "db", key="secret"))
    assert (declared.name, declared.description) == ("pay", "Pay.")
    assert properties(declared) == {
        "to": {"$ref": "#/$defs/Payee"},
        "n": {"type": "integer", "minimum": 1},
    }
    assert call(declared, {"to": {"bank": {"code": 7}}, "n": 1}) == (
        ("db", Payee(Bank(7)), 1, "secret")
    )


class Shelf:
    class Size(enum.Enum):
        BIG = "big"

    def list(self, sizes: "list[Size]"):
        return sizes


def test_postponed_types_of_a_class_body():
    assert call(tool(Shelf().list), {"sizes": ["big"]}) == [Shelf.Size.BIG]


def test_nested_objects_are_lean_and_closed():
    class Open(BaseModel, extra="allow"):
        a: int

    definitions = tool(taking(tuple[Trip, Account, Open])).input_schema["$defs"]
    closed = {name for name, one in definitions.items() if one.get("additionalProperties") is False}
    assert closed == {"Trip", "Span", "Account"}
    assert not any("title" in one for one in definitions.values())
    assert definitions["Account"]["properties"]["title"] == {"type": "string"}


@pytest.mark.parametrize(
    ("annotation", "sent", "path", "expected"),
    [
        (list[Account | int], [{"title": "root"}], "/x/0/title", "a title other than root"),
        (float, 10**400, "/x", "a number that fits in a float"),
    ],
)
def test_what_only_the_type_can_refuse(annotation, sent, path, expected):
    with pytest.raises(Invalid) as caught:
        binding(tool(taking(annotation))).bind({"x": sent})
    assert (caught.value.problems[0].path, caught.value.problems[0].expected) == (path, expected)


@pytest.mark.parametrize(
    "declared",
    [tool(taking(Any)), tool(taking(tuple[Any])), Tool("t", "", {}, handler=taking(Any))],
)
def test_a_handler_cannot_change_the_recorded_arguments(declared):
    args = {"x": [{"a": [1]}]}
    binding(declared).bind(args)["x"][0]["a"].append(2)
    assert args == {"x": [{"a": [1]}]}


class Counter:
    def __init__(self, start=0):
        self.start = start

    @tool(once=True)
    def decorated(self, n: int):
        return self.start + n

    def plain(self, n: int):
        return self.start + n

    @tool
    @classmethod
    def class_inside(cls, n: int):
        return cls(10).start + n

    @classmethod
    @tool
    def class_outside(cls, n: int):
        return cls(10).start + n

    @tool
    @staticmethod
    def static_inside(n: int):
        return 10 + n

    @staticmethod
    @tool
    def static_outside(n: int):
        return 10 + n

    def __call__(self, n: "int"):
        """Count on."""
        return self.start + n


@pytest.mark.parametrize(
    "name",
    ["decorated", "plain", "class_inside", "class_outside", "static_inside", "static_outside"],
)
def test_methods(name):
    method, _other = getattr(Counter(10), name), getattr(Counter(20), name)
    declared = tool(method)
    assert (declared.name, list(properties(declared))) == (name, ["n"])
    assert call(declared, {"n": 1}) == method(1) == 11


def test_a_callable_object():
    declared = tool(Counter(10))
    assert (declared.name, declared.description) == ("Counter", "Count on.")
    assert call(declared, {"n": 1}) == 11


@pytest.mark.parametrize("method", [Counter.decorated, Counter.plain])
def test_a_method_needs_its_instance(method):
    with pytest.raises(InputError, match="needs an instance"):
        binding(tool(method))


async def fetch(url: str, retries: int = 0):
    return url


class Fetcher:
    async def __call__(self, url: str):
        return url

    @tool
    async def get(self, url: str):
        return url


@pytest.mark.parametrize(
    "declared",
    [
        tool(fetch),
        tool(functools.partial(fetch, retries=1)),
        tool(functools.partial(tool(fetch), retries=1)),
        tool(Fetcher()),
        Fetcher().get,
        Tool("t", "", {}, handler=tool(fetch)),
    ],
)
def test_async_handlers(declared):
    assert binding(declared).is_async
    assert asyncio.run(call(declared, {"url": "u"})) == "u"


@pytest.mark.parametrize(
    "annotation", [Context, Context[int], Context[int] | None, "Context[OnlyForTypeCheckers]"]
)
def test_the_context_is_hidden(annotation):
    declared = tool(taking(annotation))
    assert properties(declared) == {}
    assert binding(declared).context_parameter == "x"
    assert binding(Tool("t", "", {}, handler=taking(annotation))).context_parameter == "x"


@pytest.mark.parametrize("hidden", ["user", "context", "db"])
def test_other_keywords_cannot_replace_what_is_hidden(hidden):
    def label(db, context: Context = None, **labels: str):
        return labels

    declared = tool(functools.partial(label, "db", user="me"))
    assert call(declared, {"a": "b"}) == {"user": "me", "a": "b"}
    with pytest.raises(Invalid):
        call(declared, {hidden: "other"})


@pytest.mark.parametrize(
    "doc",
    [
        "Find.\n\nNote: slow.\n\nArgs:\n    x (int): The\n        key.\n\nReturns:\n    A row.",
        "Find.\n\nArgs:\n    x: The key.\n\nRaises:\n    KeyError: If none.\n\nNote: slow.",
        "Find. \n\nNote: slow. \n\nArgs: \n    x: The key. ",
        "Find.\n\nNote: slow.\nKeyword Args:\n    x: The key.",
        "Find.\n\nNote: slow.\n\nParameters\n----------\nx : int\n    The key.\n\n"
        "Returns\n-------\nint\n    A row.",
        "Find.\n\nNote: slow.\n\n:param x: The\n    key.\n:type x: int\n:returns: A row.",
        "Find.\n\n:param int x: The key.\n:raises KeyError: If none.\n\nNote: slow.",
    ],
)
def test_docstring_styles(doc):
    function = taking(int)
    function.__doc__ = doc
    declared = tool(function)
    assert declared.description == "Find.\n\nNote: slow."
    assert properties(declared)["x"]["description"] == "The key."


@pytest.mark.parametrize(
    "doc", ["Find.\n\nArgs:\n    just some prose", "Find.\n\nWarning:\n    Slow.", ":param : x"]
)
def test_what_is_no_parameter_list_stays_in_the_description(doc):
    function = taking(int)
    function.__doc__ = doc
    assert tool(function).description == doc


def generator():
    yield


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("name", r"@tool\(name="),
        (Account, "parameter's type"),
        (lambda: 0, "lambda has no name"),
        (generator, "generator"),
        (divmod, "positional-only"),
        (functools.partial(print), r"cannot fill \*objects"),
        (taking(sqlite3.Connection), "cannot write 'x'.*functools.partial"),
        (taking(type[int]), "cannot write 'x'"),
        (taking(Final[int]), "cannot write 'x'"),
        (taking(Final[int], 1), r"Tool .*Final\[int\] is not valid"),
        (taking("Missing"), "'x'.*'Missing' is not defined"),
        (taking(Annotated[int, msgspec.Meta(ge=1)]), "'x'.*pydantic.Field"),
        (taking(list[Annotated[int, msgspec.Meta(ge=1)]]), "'x'.*pydantic.Field"),
        (taking(TypedDict("Row", {"n": Annotated[int, msgspec.Meta(ge=1)]})), "pydantic.Field"),
    ],
)
def test_what_cannot_be_a_tool(function, message):
    with pytest.raises(InputError, match=message):
        tool(function)


def test_an_unknown_option():
    with pytest.raises(InputError, match="no option 'timeuot'"):
        tool(timeuot=1)


plain_annotations = st.recursive(
    st.sampled_from([str, int, float, bool, Literal["a", "b"], list, dict]),
    lambda inner: st.one_of(
        inner.map(lambda one: list[one]),
        inner.map(lambda one: dict[str, one]),
        inner.map(lambda one: Optional[one]),  # noqa: UP045
    ),
)


@settings(max_examples=60)
@given(plain_annotations, st.data())
def test_plain_types_agree_with_pydantic(annotation, data):
    plain, adapter = plain_type(annotation), TypeAdapter(annotation)
    assert plain.schema == adapter.json_schema()
    value = data.draw(from_schema(plain.schema))
    assert repr(plain.build(value)) == repr(adapter.validate_json(dumps(value)))


def test_plain_tools_import_nothing_heavy():
    script = (
        "import sys, toolwire as tw\n"
        "@tw.tool\n"
        "def f(a: list[int], b: str | None = None):\n"
        "    'Plain.'\n"
        "print({'pydantic', 'docstring_parser', 'asyncio'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_type_checkers_see_the_signature(tmp_path, request):
    # mypy raises the recursion limit, on which other tests rely.
    request.addfinalizer(functools.partial(sys.setrecursionlimit, sys.getrecursionlimit()))
    api = need_module("mypy.api")
    program = (
        "from toolwire.schema.functions import tool\n"
        "@tool(once=True)\n"
        "def f(a: int) -> str: return ''\n"
        "class C:\n"
        "    @tool\n"
        "    def m(self, a: int) -> str: return ''\n"
        "good: str = f(1) + C().m(1)\n"
        "f('x')\n"
        "C().m('x')\n"
        "@tool\n"
        "async def g(b: str, c: float = 0) -> int: return 0\n"
        "tools = [f, g]\n"
        "names: list[str] = [one.name for one in tools] + [f(a=1)]\n"
    )
    options = ["--config-file=", "--follow-imports=silent", f"--cache-dir={tmp_path}"]
    report, _, _ = api.run([*options, "-c", program])
    assert [line.split(":")[1] for line in report.splitlines() if "error:" in line] == ["8", "9"]
