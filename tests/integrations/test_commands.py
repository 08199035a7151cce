"""`audit` and `eval` reach the tools of MCP servers and of LangChain."""

import json
import sys

import pytest
from click.testing import CliRunner

from tests.driving import calls
from tests.integrations import plain_server
from tests.support import need_module
from toolwire.cli import main

SERVER = {"command": sys.executable, "args": [plain_server.__file__], "includeTools": ["echo"]}
LANGCHAIN = '''
from langchain_core.tools import tool

@tool
def echo(text: str):
    """Say it again."""
    return text
'''


@pytest.fixture(params=["mcp.json", "theirs.py"])
def source(request, tmp_path):
    path = tmp_path / request.param
    if path.suffix == ".py":
        need_module("langchain_core")
    path.write_text(LANGCHAIN if path.suffix == ".py" else json.dumps({"servers": {"a": SERVER}}))
    return str(path)


def test_audit(source):
    result = CliRunner().invoke(main, ["audit", "--tools", source, "--format", "json"])
    assert (result.exit_code, '"echo"' in result.stdout) == (0, True), result.output


@pytest.mark.parametrize(("text", "rate"), [("hi", 1), ("ho", 0)])
def test_eval(source, text, rate, tmp_path, mock_provider):
    case = {"input": "Echo hi.", "expected_tool": "echo", "expected_args": {"text": "hi"}}
    (tmp_path / "cases.jsonl").write_text(json.dumps(case))
    mock_provider.script(calls(("echo", {"text": text})))
    arguments = ["eval", str(tmp_path / "cases.jsonl"), "--tools", source, "--format", "json"]
    arguments += ["--model", "anthropic:claude-sonnet-5-6", "--base-url", mock_provider.url]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0, result.output
    (scores,) = json.loads(result.stdout)["models"].values()
    assert (scores["routing_accuracy"], scores["pass_rate"]) == (1, rate)
