import json
import re
import shlex
from pathlib import Path

import jsonschema_rs
import pytest
import yaml
from click.testing import CliRunner

from tests.audit.samples import TEXT, USER, holding, many, tool
from tests.support import ROOT, corpus
from toolwire.audit.catalogue import KINDS
from toolwire.cli import main

EXAMPLE = str(ROOT / "examples" / "audit" / "support_bot.py")
STATEFUL = {"input": "Hi", "previous_response_id": "resp_1"}
TOUCH = "open('ran', 'w').close()\nprint('noise')\n"


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")


def run(*arguments, **options):
    return CliRunner().invoke(main, ["audit", *arguments], catch_exceptions=False, **options)


def saved(data, name="tools.json"):
    Path(name).write_text(data if isinstance(data, str) else json.dumps(data, indent=1), "utf-8")
    return name


def findings(*arguments):
    result = run(*arguments, "--to", "anthropic", "--format", "json")
    return json.loads(result.stdout)["targets"]["anthropic"]["findings"]


@pytest.mark.parametrize(
    ("data", "options", "status"),
    [
        ([tool()], "--as-is --fail-on warning", 0),
        ([tool("a.b")], "", 0),
        ([tool("a.b")], "--as-is", 1),
        ([tool("a.b")], "--as-is --to gemini", 0),
        ([tool("a.b")], "--fail-on warning", 1),
        ([tool("t", {"type": "object", "properties": {"a": TEXT}})], "--fail-on warning", 0),
        ([tool("t", {"type": "object", "properties": {"a": TEXT}})], "--fail-on info", 1),
        (many(129), "--to openai-chat --to gemini", 1),
        (STATEFUL, "", 1),
        ([tool()], "--to nowhere", 2),
        ([tool()], "--sample t", 2),
    ],
)
def test_exit_codes(data, options, status):
    assert run(saved(data), *options.split()).exit_code == status


def test_json_is_keyed_by_the_target_as_given():
    to = "anthropic:claude-opus-5"
    report = json.loads(run(saved([tool(), tool("a.b")]), "--to", to, "--format", "json").stdout)
    assert (list(report["targets"]), report["targets"][to]["verdict"]) == ([to], "ship")
    first = report["targets"][to]["findings"][0]
    assert first.keys() >= {"code", "severity", "tool", "path", "message", "fix", "evidence"}
    assert '"a.b"' in Path("tools.json").read_text().splitlines()[first["line"] - 1]
    assert report["top_change"] == f"To clear 1 finding on {to} (a.b), rename the tool."


def test_diff_shows_before_and_after():
    arguments = saved([tool("a.b")]), "--to", "anthropic", "--diff"
    text = run(*arguments).stdout
    assert re.search(r'^-  "inputSchema": \{\n(.*\n)*\+  "input_schema": \{', text, re.MULTILINE)
    assert "name-aliased at /" in text
    report = json.loads(run(*arguments, "--format", "json").stdout)
    (ported,) = report["targets"]["anthropic"]["declarations"]
    assert (ported["before"], ported["after"]["name"]) == (tool("a.b"), ported["sent_as"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.json", json.dumps({"jsonrpc": "2.0", "result": {"tools": [tool("a.b")]}})),
        ("t.json", json.dumps(tool("a.b"))),
        ("t.JSON", "\ufeff" + json.dumps([tool("a.b")], indent=1).replace("\n", "\r\n")),
        ("t.yaml", yaml.safe_dump({"tools": [tool("a.b")]})),
        ("t.jsonl", f"{json.dumps(tool())}\n\n{json.dumps(tool('a.b'))}\n"),
        ("t.json", json.dumps({"messages": USER, "functions": [{"name": "a.b"}]})),
        ("t.jsonl", f"null\r{json.dumps({'params': {'tools': [tool('a.b')]}})}\r"),
        ("-", json.dumps([tool("a.b")])),
    ],
)
def test_forms_of_source(name, text):
    result = run(name if name == "-" else saved(text, name), "--to", "anthropic", input=text)
    assert "refused if sent unchanged: a.b" in result.stdout


def test_json_lines_give_each_finding_once_at_its_first_line():
    plain = {"messages": USER, "tools": [{"type": "function", "function": {"name": "a.b"}}]}
    records = [plain, {"custom_id": "1", "body": plain}, None, {"request": STATEFUL}, STATEFUL]
    records.append({"request": None})
    text = "\n".join(json.dumps(record) if record else "" for record in records)
    found = [(f["code"], f["line"]) for f in findings(saved(text, "log.jsonl"))]
    assert found == [("server-state", 4), ("refused-as-is", 1), ("name-aliased", 1)]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("t.json", "[]", "t.json holds no tools"),
        ("t.json", "[1, 2]", "t.json holds no tools"),
        ("t.json", '{"a": 1}', "not a request"),
        ("t.json", '{"choices": []}', "a model's reply"),
        ("t.jsonl", '{"input": "Hi"}\n{"messages": 3}', "t.jsonl, line 2"),
        ("t.jsonl", '{"input": "Hi"}\n{"mess', "t.jsonl, line 2"),
    ],
)
def test_bad_sources(name, text, words):
    result = run(saved(text, name))
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


def test_files_are_one_set_unless_separate():
    files = saved([tool()], "a.json"), saved([tool(description="Another.")], "b.json")
    assert [(f["code"], f["file"]) for f in findings(*files)] == [("duplicate-name", "b.json")]
    assert findings(*files, "--separate") == []


def test_only_the_tools_option_runs_anything():
    saved(f"{TOUCH}import toolwire\n@toolwire.tool\ndef now(): 'The time.'\n", "app.py")
    servers = {"mcpServers": {"s": {"command": "touch", "args": ["ran"]}}}
    assert [f["code"] for f in findings("app.py")] == ["unread-code"]
    assert [f["code"] for f in findings(".")] == ["unread-code"]
    for source in ("app.py:now", "app:now", saved(servers, "mcp.json")):
        result = run(source)
        assert (result.exit_code, "--tools" in result.stderr) == (2, True)
    assert not Path("ran").exists()
    assert json.loads(run("--tools", "app.py", "--format", "json").stdout)["tools"] == 1
    assert Path("ran").exists()


@pytest.mark.parametrize("count", [12, 120])
def test_the_report_is_one_page(count):
    schema = holding({"type": "array"}, "ids[]")
    lines = run(saved([tool(f"crm.t{n}", schema) for n in range(count)])).stdout.splitlines()
    assert len(lines) <= 75
    assert max(map(len, lines)) <= 80


def test_text_from_a_source_stays_text():
    file = saved([tool("\x1b[2J<b>|[x](y)\n# z", description="```")])
    assert "\x1b" not in run(file, "--diff").stdout
    page = run(file, "--format", "markdown").stdout
    assert "<b>|[x](y) #" in page
    assert "<b>" not in re.sub(r"(`+) .*? \1(?!`)", "", page)
    assert "````diff" in run(file, "--format", "markdown", "--diff").stdout


def test_sarif_is_valid_and_located():
    sources = EXAMPLE, saved([tool("a.b"), *many(129)], "my tools.json"), saved(STATEFUL)
    log = json.loads(run(*sources, "--format", "sarif").stdout)
    places = {
        result["ruleId"]: result["locations"][0]["physicalLocation"]
        for result in log["runs"][0]["results"]
    }
    assert places["parses-arguments"]["region"] == {"startLine": 34}
    assert places["name-aliased"]["artifactLocation"] == {"uri": "my%20tools.json"}
    schema = json.loads((corpus() / "sarif-schema-2.1.0.json").read_bytes())
    jsonschema_rs.validator_for(schema, validate_formats=True, offline=True).validate(log)


def test_the_pre_commit_hook():
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_bytes())
    options = hook["entry"].removeprefix("toolwire audit").split()
    assert re.search(hook["files"], "server/tools.json")
    assert re.search(hook["files"], "mcp_tools.v2.yaml")
    assert not any(re.search(hook["files"], name) for name in ("package.json", "toolchain.yml"))
    assert [run(*options, saved([tool(name)])).exit_code for name in ("a", "a.b")] == [0, 1]


def test_reports_in_the_docs_are_real(monkeypatch):
    monkeypatch.chdir(ROOT)
    pages = "\n".join(Path(page).read_text("utf-8") for page in ("README.md", "docs/audit.md"))
    shown = re.findall(r"(?m)^\$ toolwire audit ((?:.*\\\n)*.*)\n((?s:.*?))```", pages)
    assert shown
    for command, output in shown:
        assert run(*shlex.split(command.replace("\\\n", " "))).stdout == output


def test_every_code_is_documented():
    page = (ROOT / "docs" / "audit.md").read_text("utf-8")
    assert [code for code in KINDS if f"`{code}`" not in page] == []


@pytest.mark.parametrize(
    ("data", "status", "said"),
    [
        ({"name": "server", "version": "1", "tools": [tool("a.b")]}, 1, "unchanged: a.b"),
        ({"name": "package", "version": "1"}, 2, "so it is no declaration"),
        ({"name": "now", "description": "The time."}, 0, "1 tool"),
        ([tool(), {"name": "u", "args_schema": holding(TEXT)}], 1, "schema from 'args_schema'"),
        ([{"name": "u", "outputSchema": holding(TEXT)}], 0, "1 tool"),
        ({"messages": USER, "toolConfig": {"tools": [{"toolSpec": tool()}]}}, 2, "Converse"),
        ({"assistant_id": "asst_1", "tools": [tool()]}, 1, "blocked-by-feature: server-state"),
        (STATEFUL, 1, "(previous_response_id)"),
    ],
)
def test_nothing_ships_for_having_been_misread(data, status, said):
    result = run(saved(data), "--as-is", "--to", "anthropic")
    assert (result.exit_code, said in " ".join(result.output.split())) == (status, True)


def test_a_shared_finding_says_what_each_target_minds_and_answers():
    page = run(saved([tool("a b")]), "--to", "anthropic", "--to", "gemini").stdout
    for name in "anthropic", "gemini":
        assert f"a b on {name}: A tool's name must match" in page
        assert f"{name} answers: " in page
