import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import urllib3
from click.testing import CliRunner

from toolwire.cli import main
from toolwire.testing import Cut, Drop, Fail, Hang, Say
from toolwire.testing.scripts import read_script


@pytest.mark.parametrize(("entry", "step"), [
    ("Hi", Say("Hi")),
    ({"say": {"calls": [{"name": "f", "args": "{", "id": "c"}]}}, Say(calls=[("f", "{", "c")])),
    ({"fail": 429}, Fail(429)),
    ({"fail": {"status": 529, "after": "So"}}, Fail(529, after=Say("So"))),
    ({"cut": "So"}, Cut(Say("So"))),
    ({"drop": None}, Drop()),
    ({"hang": "So"}, Hang(Say("So"))),
])  # fmt: skip
def test_steps(entry, step):
    assert read_script([entry], "script") == [step]


@pytest.mark.parametrize(("text", "words"), [
    ("say: Hi", "a list of steps"),
    ("[Hi, {sya: Hi}]", "step 2: a step is text"),
    ("[{say: {txt: Hi}}]", "unknown field `txt`"),
    ("[{say: {usage: {input: 1}}}]", "unknown field `input`"),
    ("[{fail: {retry: 1}}]", "no field 'retry'"),
    ("[{fail: 42}]", "HTTP status"),
    ("[{fail: {retry_after: soon}}]", "retry_after"),
    ("[{fail: {retry_after: .inf}}]", "script.yaml"),
])  # fmt: skip
def test_a_bad_script_is_explained(tmp_path, text, words):
    (tmp_path / "script.yaml").write_text(text)
    result = CliRunner().invoke(main, ["mock", "--script", str(tmp_path / "script.yaml")])
    assert result.exit_code == 2
    assert words in result.stderr


def test_it_serves_a_script_until_interrupted(tmp_path):
    (tmp_path / "script.json").write_text(json.dumps([{"fail": 429}, "Hello"]))
    command = [Path(sys.executable).with_name("toolwire"), "mock", "--script", "script.json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A shell starts background jobs with Ctrl-C ignored, and their children inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        signal.signal(signal.SIGINT, previous)
        try:
            url = process.stdout.readline().strip().removeprefix("export OPENAI_BASE_URL=")
            body = {"model": "gpt-6-sol", "input": "Hi"}
            failed, said = (urllib3.request("POST", f"{url}/responses", json=body) for _ in "12")
        finally:
            process.send_signal(signal.SIGINT)
        log = process.stderr.read()
    assert (failed.status, said.json()["output"][0]["content"][0]["text"]) == (429, "Hello")
    assert "429 openai-responses gpt-6-sol" in log
    assert process.returncode == 0
