"""`toolwire serve` as a user starts it, and a plain HTTP client for it."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import urllib3

COMMAND = [sys.executable, "-c", "from toolwire.cli import main; main()", "serve"]
CLAUDE = "anthropic:claude-sonnet-5-6"
MODELS = {
    "openai-chat": "openai-chat:gpt-5.4",
    "openai-responses": "openai:gpt-6-sol",
    "anthropic": CLAUDE,
    "gemini": "gemini:gemini-3.8-flash",
}
SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "days": {"type": "integer", "maximum": 5}},
    "required": ["city"],
}
ASK = {"role": "user", "content": "Weather?"}
OSLO, TOKYO = ("weather", {"city": "Oslo"}), ("weather", {"city": "東京"})


def request_in(front, model=CLAUDE, *, stream=False, name="weather", schema=SCHEMA):
    """The path and body of a first request with one tool."""
    function = {"name": name, "parameters": schema}
    if front == "gemini":
        verb = "streamGenerateContent?alt=sse" if stream else "generateContent"
        tools = [{"functionDeclarations": [{"name": name, "parametersJsonSchema": schema}]}]
        contents = [{"role": "user", "parts": [{"text": "Weather?"}]}]
        return f"/v1beta/models/{model}:{verb}", {"contents": contents, "tools": tools}
    body = {"model": model, "stream": stream}
    if front == "anthropic":
        tools = [{"name": name, "input_schema": schema}]
        return "/v1/messages", body | {"messages": [ASK], "tools": tools, "max_tokens": 2000}
    if front == "openai-responses":
        tools = [{"type": "function", **function}]
        return "/v1/responses", body | {"input": [ASK], "tools": tools}
    tools = [{"type": "function", "function": function}]
    return "/v1/chat/completions", body | {"messages": [ASK], "tools": tools}


def answered(response):
    """The Chat messages that follow `response`, from a client that keeps only standard fields."""
    calls = response.json()["choices"][0]["message"]["tool_calls"]
    kept = [{key: call[key] for key in ("id", "type", "function")} for call in calls]
    results = [{"role": "tool", "tool_call_id": call["id"], "content": "Sun"} for call in calls]
    return [ASK, {"role": "assistant", "content": None, "tool_calls": kept}, *results]


def notes(response):
    return [note["code"] for note in json.loads(response.headers.get("x-toolwire-notes", "[]"))]


def eventually(probe):
    """What `probe` returns, once that is true."""
    for _ in range(3000):
        if found := probe():
            return found
        time.sleep(0.01)
    return pytest.fail("It never happened.")


class Served:
    def __init__(self, process, log, key):
        self.process, self.log, self.key = process, log, key
        found = eventually(
            lambda: process.poll() is not None or re.search(r"http://\S+\d", log.read_text())
        )
        assert process.poll() is None, log.read_text()
        self.url = found[0]
        self.http = urllib3.PoolManager(retries=False, timeout=120, maxsize=8)

    def send(self, method, path, body=None, headers=(), **options):
        headers = {
            "authorization": f"Bearer {self.key}",
            "content-type": "application/json",
            **dict(headers),
        }
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        return self.http.request(method, self.url + path, body=data, headers=headers, **options)

    def post(self, path, body, headers=(), **options):
        return self.send("POST", path, body, headers, **options)

    def chat(self, model=CLAUDE, headers=(), **fields):
        path, body = request_in("openai-chat", model)
        return self.post(path, body | fields, headers)

    def logged(self, response):
        """The access log's line for `response`."""
        pattern = rf'(?m)^{{.*"{response.headers["x-request-id"]}".*}}$'
        return json.loads(eventually(lambda: re.search(pattern, self.log.read_text()))[0])

    def metric(self, name):
        lines = self.send("GET", "/metrics").data.decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if re.match(f"toolwire_{name}", line))


def environment(variables):
    """This process's, without a developer's own keys, endpoints and proxies."""
    vendors = re.compile(r"_(API_KEY|BASE_URL|AUTH_TOKEN|PROXY)$", re.IGNORECASE)
    return {k: value for k, value in os.environ.items() if not vendors.search(k)} | variables


@contextmanager
def serving(variables, *options, config=None, key="a-dummy-key"):
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "stderr")
        if config is not None:
            Path(folder, "gateway.toml").write_text(config)
            options += ("--config", "gateway.toml")
        command = [*COMMAND, "--port", "0", *options]
        with (
            log.open("w") as stderr,
            subprocess.Popen(command, cwd=folder, env=environment(variables), stderr=stderr) as one,
        ):
            try:
                yield Served(one, log, key)
            finally:
                one.terminate()
        assert "Traceback" not in log.read_text()
