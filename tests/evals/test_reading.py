import csv
import io
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.evals.helpers import DECLARED, run
from toolwire import InputError
from toolwire.evals.cases import Expected
from toolwire.evals.reading import read_cases


def read(name, text):
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return read_cases(name, lambda case: case, print)


FIRST = '{"input": "Tōkyō, 天気?", "expected_tool": "weather", "expected_args": {"city": "NO"}}'
SECOND = '{"input": "Hi", "expected_tool": null}'
TABLE = 'input,expected_tool,expected_args\n"Tōkyō, 天気?",weather,"{""city"": ""NO""}"\nHi,,\n'
YAML = "- input: Tōkyō, 天気?\n  expected_tool: weather\n  expected_args: {city: NO}\n"
YAML += "- input: Hi\n  expected_tool:\n"


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        ("a.jsonl", f"{FIRST}\n{SECOND}", [1, 2]),
        ("a.jsonl", f"\ufeff\r\n{FIRST}\r\n\r\n{SECOND}\r\n", [2, 4]),
        ("a.json", f"[\n{FIRST},\n{SECOND}\n]\n", [2, 3]),
        ("a.yaml", YAML, [1, 4]),
        ("a.YML", f"# Ours\ncases:\n{YAML}", [3, 6]),
        ("a.yaml", f"{FIRST}\n---\n{SECOND}\n---\n", [1, 3]),
        ("a.csv", TABLE, [2, 3]),
        ("a.csv", "\ufeff" + TABLE.replace("\n", "\r\n") + ",,\r\n", [2, 3]),
        (
            "a.csv",
            "Our input, by hand\n\n" + TABLE.replace("expected_tool", "Expected Tool"),
            [4, 5],
        ),
        (
            "a.csv",
            'sep=;\ninput;expected_tool;expected_args;x\nTōkyō, 天気?;weather;{"city": "NO"};y\nHi',
            [3, 4],
        ),
        (
            "a.tsv",
            'input\texpected_tool\texpected_args\nTōkyō, 天気?\tweather\t{"city": "NO"}\nHi\t\t',
            [2, 3],
        ),
    ],
)
def test_every_form_reads_alike(name, text, lines):
    cases = read(name, text)
    assert [(case.input, case.accepted) for case in cases] == [
        ("Tōkyō, 天気?", ((Expected("weather", {"city": "NO"}),),)),
        ("Hi", ((),)),
    ]
    assert [case.place for case in cases] == [f"{name}:{line}" for line in lines]


@given(
    st.lists(st.text("ab ,;|\t\"'\n\u2028é").map(str.strip).filter(bool), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
)
def test_any_text_survives_a_spreadsheet(inputs, separator):
    sheet = io.StringIO()
    rows = [("input", "expected_tool"), *((text, "") for text in inputs)]
    csv.writer(sheet, delimiter=separator).writerows(rows)
    cases = read("a.csv", sheet.getvalue())
    assert [case.input for case in cases] == inputs
    assert len({case.id for case in cases}) == len(inputs)


def second(**fields):
    return f"{SECOND}\n{json.dumps({'input': 'q', 'expected_tool': 'weather'} | fields)}"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", "\n", ":1: the file holds no cases"),
        ("a.jsonl", f'{SECOND}\n{{"input": "cut\n{SECOND}', ":2: not valid JSON"),
        ("a.jsonl", f"{SECOND}\n" + "[" * 100_000, ":2: not valid JSON"),
        ("a.jsonl", f"{SECOND}\n7", ":2: a case is an object"),
        ("a.jsonl", '{"input": "q"}', ":1: expected_tool is missing"),
        ("a.jsonl", second(input=" "), ":2: input is missing"),
        ("a.jsonl", second(input=5), ":2: Expected `str`, got `int` - at `\\$.input`"),
        ("a.jsonl", second(expected_tool="wether"), ":2: .*Did you mean 'weather'"),
        ("a.jsonl", second(near="fly"), ":2: there is no tool named 'fly'"),
        ("a.jsonl", second(expected_arguments={}), ":2: .*Did you mean 'expected_args'"),
        ("a.jsonl", second(arguments={}), ":2: .*Did you mean 'expected_args'\\?$"),
        ("a.jsonl", second(expected_tool=["pay"]), ":2: .*For several calls, write"),
        ("a.jsonl", second(alternatives=["pay"]), ':2: .*Write each as {"expected_tool"'),
        ("a.jsonl", second(expected_args={"town": "x"}), ":2: .*town"),
        ("a.jsonl", second(expected_args={"city": {"$regex": "("}}), ":2: .*no regular expr"),
        ("a.jsonl", second(expected_args={"city": {"$regexp": "a"}}), ":2: .*Use \\$regex"),
        ("a.jsonl", second(expected_args={"city": {"$approx": 1}}), ":2: .*\\$tolerance"),
        ("a.jsonl", second(expected_args={"city": {"$judge": "a"}}), ":2: .*--judge"),
        ("a.jsonl", second(expected_tool="", expected_args={"a": 1}), ":2: .*needs an expected_t"),
        ("a.jsonl", second(expected_state={}), ":2: .*--run-handlers"),
        ("a.jsonl", second(history=[{"who": "me"}]), ":2: "),
        ("a.jsonl", f"{second(id=1)}\n{second(id=1)}", ":4: .*already used at a.jsonl:2"),
        ("a.yaml", f"{YAML}- input: q\n  expected_tool: fly\n", ":6: there is no tool"),
        ("a.yaml", f"{YAML}- input: [\n", ".*[67]"),
        ("a.yaml", "input: q", ":1: expected a list"),
        ("a.csv", "question,tool\nq,pay", ":1: found no header"),
        ("a.csv", "input,Input,expected_tool\n", ":1: two columns"),
        ("a.csv", TABLE + '"two\nlines",,\nq,pay,{amount: 1}', ":6: expected_args is not JSON"),
        ("a.csv", TABLE + "Hello, you,weather,{}", ":4: 4 cells under 3 headings"),
        ("a.csv", TABLE + '"open,,\nq,,', ":4: not valid CSV"),
        ("a.csv", "input,expected_tool\ncafé,".encode("cp1252"), ":2: this is not UTF-8"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_case_is_placed_before_any_request(mock_provider, name, text, message):
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    with pytest.raises(InputError, match=name + message):
        run(mock_provider, name)
    assert mock_provider.requests == []


def test_remarks_and_impossible_values_are_pointed_out(mock_provider):
    asked = {"input": "q", "expected_tool": "pay", "expected_args": {"amount": "5"}, "owner": "x"}
    ignored, impossible = run(mock_provider, [asked]).notes
    assert "owner" in ignored
    assert "case 1: /amount" in impossible


@pytest.mark.parametrize(("given", "sent"), [(None, "Own."), ("New.", "New.")])
def test_history_and_instructions_are_sent(mock_provider, given, sent):
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    asked = {"input": "q", "expected_tool": "", "history": history, "instructions": "Own."}
    run(mock_provider, [asked], instructions=given)
    body = mock_provider.requests[0].body
    assert [message["content"] for message in body["messages"]] == [sent, "Hi", "Hello", "q"]
    assert len(body["tools"]) == len(DECLARED)


def test_tags_and_a_seeded_sample_narrow_the_cases(mock_provider):
    cases = [{"id": n, "input": "q", "expected_tool": "", "tags": ["ab"[n % 2]]} for n in range(20)]
    drawn = [set(run(mock_provider, c, tags=["a"], sample=4).cases) for c in (cases, cases[::-1])]
    assert drawn[0] == drawn[1]
    assert [int(name) % 2 for name in drawn[0]] == [0] * 4


def test_a_table_in_a_markdown_fence_has_no_extra_case():
    cases = read("cases.csv", f"```csv\n{TABLE}```\n")
    assert len(cases) == len(read("cases.csv", TABLE))
