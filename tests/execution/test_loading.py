import json
import sys
from pathlib import Path

import pytest

import toolwire as tw
from toolwire.execution.loading import load_sources
from toolwire.schema.functions import binding

TWO = """import toolwire as tw
from toolwire import Toolbox
@tw.tool
def b(): ...
@tw.tool
def a(): ...
def plain(): ...
"""
SCHEMA = {"type": "object", "properties": {"on": {"type": "string", "enum": ["no"]}}}
BARE = {"name": "a", "description": "A.", "parameters": SCHEMA}


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def names(source):
    return [getattr(one, "name", None) or one.kind for one in tw.load_tools(source)]


@pytest.mark.parametrize(
    ("more", "attribute", "expected"),
    [
        ("", "", ["b", "a"]),
        ("alias = a\n_private = tw.tool(plain)", "", ["b", "a"]),
        ("tools = [a, plain]", "", ["a", "plain"]),
        (
            "box = Toolbox([a, plain, tw.Builtin('web_fetch')])",
            "",
            ["b", "a", "plain", "web_fetch"],
        ),
        (
            "class S:\n def list_tools(self): return [tw.tool(plain)]\ns = S()",
            "",
            ["b", "a", "plain"],
        ),
        ("", ":plain", ["plain"]),
        ("class C:\n @tw.tool\n def m(self): ...\nc = C()", ":c.m", ["m"]),
        ("box = Toolbox([a])", ":box", ["a"]),
    ],
)
def test_a_python_file(more, attribute, expected):
    assert names(write("my tools.py", TWO + more) + attribute) == expected


def test_a_module_in_the_current_folder():
    write("loaded_by_name.py", TWO + "chosen = (a, plain)")
    assert names("loaded_by_name:chosen") == ["a", "plain"]


def test_a_toolbox_can_keep_its_hooks():
    sources = load_sources(write("t.py", TWO + "box = Toolbox([a], hooks=[tw.Hooks()])"))
    box = tw.Toolbox(sources)
    assert (list(box.tools), len(box.hooks)) == (["b", "a"], 1)


def test_siblings_dataclasses_and_a_standard_module_name():
    write("loaded_sibling.py", "RATE = 2")
    write("relative.py", "FEE = 1")
    source = """\ufefffrom __future__ import annotations
import calendar, dataclasses, toolwire
from .relative import FEE
@dataclasses.dataclass
class Price:
    n: int
@toolwire.tool
def total(price: Price):
    from loaded_sibling import RATE
    return price.n * RATE + FEE + calendar.MONDAY
"""
    [total] = tw.load_tools(Path(write("calendar.py", source)))
    assert total(**binding(total).bind({"price": {"n": 3}})) == 7


def test_a_file_runs_again_only_when_it_changes():
    assert tw.load_tools(write("t.py", TWO)) == tw.load_tools("t.py")
    assert names(write("t.py", TWO.replace("def a", "def c"))) == ["b", "c"]


@pytest.mark.parametrize(
    ("source", "text", "message"),
    [
        ("t.py", "from os.path import join\ndef f(): ...", r"@toolwire.tool.*tools = \[f\]"),
        ("t.py", "import json\njson.loads('')", "t.py, line 2: JSONDecodeError"),
        ("t.py", "\ndef f(:", "t.py, line 2: SyntaxError"),
        ("t.py", "raise SystemExit(2)", "t.py, line 1: SystemExit"),
        ("t.py", "import toolwire\n@toolwire.tool\ndef f(*a): ...", "line 2: Tool 'f'"),
        ("t.py", "tools = [3]", "t.py: A tool is"),
        ("t.py:nope", "", "has no 'nope'"),
        ("missing.py", "", "missing.py cannot be read"),
        ("no_such_module:tools", "", "No module named 'no_such_module'"),
        (["t.py"], "", "takes a path"),
    ],
)
def test_a_bad_source_is_named_with_its_cause(source, text, message):
    write("t.py", text)
    for _ in range(2):
        with pytest.raises(tw.InputError, match=message):
            tw.load_tools(source)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.json", json.dumps({"messages": [], "tools": [{"type": "function", "function": BARE}]})),
        ("t.json", json.dumps([{"name": "a", "description": "A.", "input_schema": SCHEMA}])),
        ("t.json", json.dumps([{"functionDeclarations": [BARE]}])),
        ("t.jsonl", json.dumps({"type": "function", **BARE})),
        (
            "t.yaml",
            "tools:\n- name: a\n  description: A.\n  inputSchema:\n    type: object\n"
            "    properties: {on: {type: string, enum: [no]}}",
        ),
    ],
)
def test_declarations(name, text):
    [found] = tw.load_tools(write(name, text))
    assert (found.name, found.description, found.input_schema) == ("a", "A.", SCHEMA)


@pytest.mark.parametrize("text", ["[]", "[3]", '{"a": 1}', '"text"', '{"messages": []}'])
def test_a_file_that_declares_no_tools(text):
    with pytest.raises(tw.InputError, match=r"^t\.json"):
        tw.load_tools(write("t.json", text))


def test_null_as_a_yaml_type_name():
    text = "name: a\nparameters:\n properties:\n  type: {type: [string, null]}\n  b: {type: null}"
    [found] = tw.load_tools(write("t.yaml", text))
    assert found.input_schema["properties"] == {
        "type": {"type": ["string", "null"]},
        "b": {"type": "null"},
    }


def test_a_loaded_tool_keeps_the_fields_of_its_format(tmp_path):
    declared = {
        "name": "look",
        "description": "Look.",
        "input_schema": {"type": "object", "properties": {}},
        "cache_control": {"type": "ephemeral"},
        "eager_input_streaming": True,
    }
    (tmp_path / "tools.json").write_text(json.dumps([declared]))
    box = tw.Toolbox(tw.load_tools(tmp_path / "tools.json"))
    assert box.conversation("anthropic:claude-sonnet-5-6").fields["tools"] == [declared]


def test_a_manifest_gives_its_tools_and_a_package_file_none(tmp_path):
    path = tmp_path / "server.json"
    path.write_text(json.dumps({"name": "server", "tools": [{"name": "look"}]}))
    assert [tool.name for tool in tw.load_tools(path)] == ["look"]
    path.write_text(json.dumps({"name": "server", "version": "1.0.0"}))
    with pytest.raises(tw.InputError, match="no declaration"):
        tw.load_tools(path)
