import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwire import InputError
from toolwire.execution import documents
from toolwire.execution.documents import read_document
from toolwire.execution.yaml_data import read_yaml

BOMB = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(1500))


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_document(tmp_path / name)

    return read


@pytest.mark.parametrize(
    ("name", "content", "data"),
    [
        ("a.JSON", '\ufeff{"a":\r\n"é"}', {"a": "é"}),
        ("a.json", '{"a": "é"}'.encode("utf-16"), {"a": "é"}),
        ("a.json", '{"a": 1}\n{"a": 2}\n', [{"a": 1}, {"a": 2}]),
        ("a.jsonl", '{"a": 1}', [{"a": 1}]),
        ("a.jsonl", '{"a": "\u2028"}\r\n\r\n{"a": 2}', [{"a": "\u2028"}, {"a": 2}]),
        ("a.txt", "a: 1", {"a": 1}),
        ("a.yaml", "{a: 1}", {"a": 1}),
        ("a.yml", "---\na: 1\n---\na: 2\n---\n", [{"a": 1}, {"a": 2}]),
        (
            "a.yaml",
            "[on, NO, 2027-01-02, 12:30, 0755]",
            ["on", "NO", "2027-01-02", "12:30", "0755"],
        ),
        (
            "a.yaml",
            "[1e3, -.5, 0x10, True, ~, '1', !!str 1]",
            [1e3, -0.5, 16, True, None, "1", "1"],
        ),
        ("a.yaml", "{on: 1, 200: 2, null: 3, 1.10: 4}", {"on": 1, "200": 2, "null": 3, "1.10": 4}),
        ("a.yaml", "- &a {x: 1, y: 1}\n- {y: 2, <<: *a}", [{"x": 1, "y": 1}, {"x": 1, "y": 2}]),
    ],
)
def test_files_as_people_save_them(read, name, content, data):
    assert repr(read(name, content)) == repr(data)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", " \n", "a.json is empty"),
        ("a.yaml", "# nothing", "a.yaml is empty"),
        ("a.json", b'{\n"a": "\xe9"}', "line 2.*UTF-8"),
        ("a.json", '{\n"a": 1,\n}', "line [23].*comma"),
        ("a.json", "{\n// note\n}", "line 2.*comments"),
        ("a.json", "[NaN]", "JSON has no NaN"),
        ("a.json", "```json\n[]\n```", "Markdown fence"),
        ("a.jsonl", '{}\n\n{"a":', "line 3"),
        ("a.yaml", "a:\n\tb: 1", "line 2.*tabs"),
        ("a.yaml", "a: \x00 b", "not valid YAML"),
        ("a.yaml", "a: 1\na: 2", "line 2.*'a' is given twice"),
        ("a.yaml", "a: !!python/name:os.system", "tag"),
        ("a.yaml", "a: &a [*a]", r"use \$ref"),
        ("a.yaml", "<<: 1", "merges"),
        ("a.yaml", "a: {{b}}", "key must be text"),
        pytest.param("a.json", "[" * 100_000, "nested too deeply", id="deep-json"),
        pytest.param("a.yaml", "[" * 100_000, "line 1.*nest", id="deep-yaml"),
        pytest.param("a.yaml", CHAIN, "nested over", id="deep-aliases"),
        pytest.param("a.yaml", BOMB, "aliases repeat", id="alias-bomb"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


def test_a_file_past_the_limit(read, monkeypatch):
    monkeypatch.setattr(documents, "MAX_BYTES", 4)
    with pytest.raises(InputError, match="over the limit"):
        read("a.json", "[1, 2]")


def test_stdin(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"[1]")))
    assert read_document("-") == [1]


words = st.text(st.characters(max_codepoint=0xFFFF, exclude_categories=["Cs"]), max_size=9)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | words,
    lambda inner: st.lists(inner) | st.dictionaries(words, inner),
)


@given(st.lists(values))
def test_json_means_the_same_as_yaml(value):
    assert repr(read_yaml(json.dumps(value), "a")) == repr(value)
