"""Tools that are written with `type` statements, deferred annotations and lazy imports."""

import sys
from typing import Annotated, Literal

import pytest

import toolwire as tw

type Count = Annotated[int, "How many."]
type Amount = Count
type Unit = Literal["c", "f"]
type Tree = dict[str, int | Tree]
type User = tw.Context[str]
type Given[T] = tw.Context[T]
type Loop = Loop


def test_an_alias_gives_the_schema_and_description_of_its_value():
    def aliased(n: Amount, unit: Unit = "c"): ...
    def spelt_out(n: Annotated[int, "How many."], unit: Literal["c", "f"] = "c"): ...

    assert tw.tool(aliased).input_schema == tw.tool(spelt_out).input_schema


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


@pytest.mark.parametrize("attribute", ["", ":far"])
def test_a_lazy_import_that_fails_is_an_input_error(tools_file, attribute):
    tools_file.write_text("lazy from not_installed import far")
    with pytest.raises(tw.InputError, match="not_installed"):
        tw.load_tools(f"{tools_file}{attribute}")
