"""Tools that are written with `type` statements, deferred annotations and lazy imports."""

import sqlite3  # noqa: F401 (annotations in quotes use it)
import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Literal, TypedDict, Unpack

import pydantic
import pytest

import toolwire as tw
from tests.support import ROOT, need_module
from toolwire.schema.functions import binding
from toolwire.schema.outputs import output_type

type Count = Annotated[int, "How many."]
type Amount = Count
type Unit = Literal["c", "f"]
type Tree = dict[str, int | Tree]
type User = tw.Context[str]
type Given[T] = tw.Context[T]
type Loop = Loop
type Maybe[T] = T | None
type Described[T] = Annotated[T, "How many."]
type Same[T] = T
UNSET = sentinel("UNSET")
type Omissible[T] = T | UNSET


def test_an_alias_gives_the_schema_and_description_of_its_value():
    def aliased(n: Amount, unit: Unit = "c"): ...
    def spelt_out(n: Annotated[int, "How many."], unit: Literal["c", "f"] = "c"): ...

    assert tw.tool(aliased).input_schema == tw.tool(spelt_out).input_schema


@pytest.mark.parametrize("kind", [Count | None, None | Count, Maybe[Count], Described[int] | None])
def test_a_description_survives_beside_none(kind):
    def count(n: kind = None): ...

    described = tw.tool(count).input_schema["properties"]["n"]
    assert described["description"] == "How many."
    assert described["anyOf"] == [{"type": "integer"}, {"type": "null"}]


def test_an_alias_may_hold_itself_but_not_be_itself():
    def grow(tree: Tree): ...
    def spin(loop: Loop): ...

    assert list(tw.tool(grow).input_schema["$defs"]) == ["Tree"]
    with pytest.raises(tw.InputError, match="'loop'"):
        tw.tool(spin)


def aliased(n: int, context: User): ...
def generic(n: int, context: Given[str]): ...
def optional(n: int, context: User | None = None): ...
def undefined(n: int, context: tw.Context[Missing]): ...  # noqa: F821
def undefined_optional(n: int, context: tw.Context[Missing] | None = None): ...  # noqa: F821


@pytest.mark.parametrize("function", [aliased, generic, optional, undefined, undefined_optional])
def test_a_context_is_hidden_from_the_model_however_it_is_spelt(function):
    assert list(tw.tool(function).input_schema["properties"]) == ["n"]


@pytest.mark.parametrize("kind", [Maybe[User], Maybe[tw.Context[str]], Described[User], Same[User]])
def test_a_context_is_hidden_inside_a_generic_alias_too(kind):
    def who(n: int, context: kind): ...

    assert list(tw.tool(who).input_schema["properties"]) == ["n"]


@pytest.mark.parametrize(
    "kind",
    [
        "Given[Missing]",
        "Annotated[tw.Context[Missing], 'Who asks.']",
        "tw.Context[missing.Name[int]] | None",
        "tw.Context[sqlite3.OnlyInStubs]",
        "tw.Context[sqlite3.Row[int]]",
    ],
)
def test_a_quoted_context_is_hidden_whatever_it_holds(kind):
    def who(context: kind): ...

    assert tw.tool(who).input_schema["properties"] == {}
    assert binding(tw.Tool("who", "", {}, handler=who)).context_parameter == "context"


@dataclass
class Holder:
    context: tw.Context[str]


class Caller(tw.Context[str]):
    pass


@pytest.mark.parametrize("kind", [list[User], Holder, dict[str, tw.Context], Caller, Caller | None])
def test_a_context_inside_another_type_is_refused(kind):
    def who(held: kind): ...

    with pytest.raises(tw.InputError, match=r"'held'.*a parameter by itself"):
        tw.tool(who)


@pytest.mark.parametrize("root", [dict, frozendict])
def test_a_frozen_schema_becomes_plain_json(root):
    frozen = root(type="object", properties=frozendict(n=frozendict(enum=(1, 2))))
    plain = {"type": "object", "properties": {"n": {"enum": [1, 2]}}}
    assert repr(tw.Tool("t", "", frozen).input_schema) == repr(plain)
    assert repr(output_type(frozen).schema) == repr(plain)


def test_half_an_emoji_in_a_frozen_schema_is_mended_as_in_a_dict():
    frozen = frozendict(type="object", description="\ud83d")
    assert tw.Tool("t", "", frozen).input_schema == tw.Tool("t", "", dict(frozen)).input_schema


def test_unpacked_keywords_are_refused_with_the_fix():
    class Filters(TypedDict):
        city: str

    def find(**filters: Unpack[Filters]): ...

    with pytest.raises(tw.InputError, match=r"\*\*filters: Unpack.*type is the TypedDict"):
        tw.tool(find)


@pytest.mark.parametrize(
    ("kind", "default", "meant"),
    [
        (int | UNSET, UNSET, int),
        (int | pydantic.MISSING, pydantic.MISSING, int),
        (UNSET | int | None, UNSET, int | None),
        (date | int | UNSET, UNSET, date | int),
        (Omissible[int], UNSET, int),
        (Omissible[int] | None, UNSET, int | None),
        (Count | UNSET, UNSET, Count),
        (Annotated[int | UNSET, "How many."], UNSET, Count),
        (Annotated[int | UNSET, pydantic.Field(ge=1)], UNSET, pydantic.conint(ge=1)),
    ],
)
def test_a_sentinel_stands_for_an_argument_left_out(kind, default, meant):
    def optional(n: kind = default):
        return n

    def required(n: meant): ...

    declared, expected = tw.tool(optional), tw.tool(required).input_schema
    del expected["required"]
    assert declared.input_schema == expected
    bind = binding(declared).bind
    assert (optional(**bind({})), optional(**bind({"n": 1}))) == (default, 1)


def test_type_checkers_see_any_output_type(tmp_path):
    need_module("mypy")
    (tmp_path / "program.py").write_text(
        "from typing import Any, Literal, TypeForm, assert_type\n"
        "import toolwire as tw\n"
        "type Answer = int | list[int]\n"
        "assert_type(tw.Agent('m').run('?').output, str)\n"
        "assert_type(tw.Agent('m', output=TypeForm(int | None)).run('?').output, int | None)\n"
        "assert_type(tw.Agent('m', output=TypeForm(Answer)).run('?').output, Answer)\n"
        "assert_type(tw.extract('m', '?', Literal['a']), Literal['a'])\n"
        "assert_type(tw.extract('m', '?', {'type': 'string'}), Any)\n"
        "tw.Agent('m', output={'type': 'string'})\n"
    )
    command = [sys.executable, "-m", "mypy", "--strict", tmp_path / "program.py"]
    checked = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert checked.returncode == 0, checked.stdout


@pytest.fixture
def tools_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    shared = 'import toolwire as tw\nfar = tw.tool(lambda: 1, name="far")\ntools = [far]\n'
    (tmp_path / "lazy_neighbour.py").write_text(shared)
    yield tmp_path / "main.py"
    sys.modules.pop("lazy_neighbour", None)


@pytest.mark.parametrize(
    "code",
    [
        "lazy from lazy_neighbour import far",
        "lazy import not_installed\nlazy from lazy_neighbour import tools",
    ],
)
def test_a_lazily_imported_tool_is_loaded(tools_file, code):
    tools_file.write_text(code)
    assert [tool.name for tool in tw.load_tools(tools_file)] == ["far"]


def test_an_attribute_that_is_none_is_not_called_missing(tools_file):
    tools_file.write_text("far = None")
    with pytest.raises(tw.InputError, match="None"):
        tw.load_tools(f"{tools_file}:far")


@pytest.mark.parametrize("attribute", ["", ":far"])
def test_a_lazy_import_that_fails_is_an_input_error(tools_file, attribute):
    tools_file.write_text("lazy from not_installed import far")
    with pytest.raises(tw.InputError, match="not_installed"):
        tw.load_tools(f"{tools_file}{attribute}")
