"""The TOML file, and what it turns on."""

import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.gateway.running import ASK, CLAUDE, COMMAND, MODELS, environment, notes, serving
from tests.support import free_port, need_module
from toolwire.core.errors import InputError
from toolwire.gateway.config import read_config
from toolwire.testing import Fail, Say

KEYS = {name: f"{name.lower()}-0123456789abcdef" for name in ("APP", "SMALL", "PICKY")}
CONFIG = """
[limits]
body_bytes = 20_000

[clients]
app = { key_env = "APP" }
small = { key_env = "SMALL", requests_per_minute = 2 }
picky = { key_env = "PICKY", models = ["fast", "gemini:*"] }

[models]
fast = "gemini:gemini-3.8-flash"
smart = { model = "anthropic:claude-sonnet-5-6", max_tokens = 777, retries = 0, fallback = ["own"] }
own = { model = "openai-chat:granite", base_url = "%s", api_key_env = "OWN_KEY" }
down = { model = "anthropic:claude-sonnet-5-6", base_url = "http://127.0.0.1:%d", retries = 0 }
slow = { model = "anthropic:claude-sonnet-5-6", timeout = 0.05, retries = 0 }
"""


@pytest.fixture(scope="module")
def configured(provider):
    config = CONFIG % (provider.base_url("openai"), free_port())
    variables = provider.env() | KEYS | {"OWN_KEY": "own-key"}
    with serving(variables, config=config, key=KEYS["APP"]) as served:
        yield served


def bearer(name):
    return {"authorization": f"Bearer {KEYS.get(name, name)}"}


@pytest.mark.parametrize(("headers", "status"), [
    (bearer("APP"), 200),
    ({"authorization": "", "x-api-key": KEYS["APP"]}, 200),
    ({"authorization": "", "x-goog-api-key": KEYS["APP"]}, 200),
    (bearer("APP") | {"host": "gateway.example.com"}, 200),
    (bearer("wrong"), 401),
    ({"authorization": ""}, 401),
    (bearer("PICKY"), 403),
])  # fmt: skip
def test_client_keys(configured, mock, headers, status):
    assert configured.chat(headers=headers).status == status
    assert len(mock.requests) == (status == 200)
    assert "0123456789abcdef" not in str([received.headers for received in mock.requests])


def test_only_health_needs_no_key(configured):
    paths = ["/health", "/metrics", "/v1/models", f"/v1beta/models?key={KEYS['APP']}"]
    statuses = [configured.send("GET", path, headers=bearer("")).status for path in paths]
    assert statuses == [200, 401, 401, 200]


def test_a_client_sees_and_uses_only_its_models(configured, mock):
    listed = configured.send("GET", "/v1/models", headers=bearer("PICKY")).json()["data"]
    assert [model["id"] for model in listed] == ["fast", MODELS["gemini"]]
    assert configured.chat("fast", bearer("PICKY")).json()["model"] == "fast"


def test_a_rate_limit_is_each_clients_own(configured, mock):
    *allowed, refused = [configured.chat(headers=bearer("SMALL")) for _ in range(3)]
    assert [response.status for response in (*allowed, refused)] == [200, 200, 429]
    assert 1 <= int(refused.headers["retry-after"]) <= 60
    assert (len(mock.requests), configured.chat().status) == (2, 200)


def test_an_alias_has_its_settings_and_its_fallbacks(configured, mock):
    mock.script(Fail(500), "Sun.")
    response = configured.chat("smart")
    first, second = mock.requests
    assert (first.body["max_tokens"], second.headers["authorization"]) == (777, "Bearer own-key")
    assert (response.status, response.headers["x-toolwire-model"]) == (200, "openai-chat:granite")
    assert configured.metric('upstream_requests_total.*"ServerError".*"anthropic"') == 1
    assert configured.metric('tokens_total.*"app".*"input".*"openai-chat"') > 0


def test_an_absent_or_slow_provider(configured, mock):
    mock.script(Say("Late.", delay=5))
    assert [configured.chat(name).status for name in ("down", "slow")] == [502, 504]


def test_the_body_limit_holds_without_a_length(configured, mock):
    chunks = iter([b" " * 15_000, b" " * 15_000, b"{}"])
    assert configured.post("/v1/chat/completions", chunks).status == 413


def test_tokens_are_counted_by_the_provider_or_else_estimated(mock):
    received = []

    class Counter(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            received.append((self.path, json.loads(body)))
            self.wfile.write(b'HTTP/1.0 200 OK\r\n\r\n{"input_tokens": 1234}')

    with HTTPServer(("127.0.0.1", 0), Counter) as server, ThreadPoolExecutor() as pool:
        server.timeout = 60
        pool.submit(server.handle_request)
        address = {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_port}"}
        with serving(mock.env() | address) as served:
            exact, estimate = (
                served.post("/v1/messages/count_tokens", {"model": model, "messages": [ASK] * 100})
                for model in (CLAUDE, MODELS["gemini"])
            )
    assert (exact.json(), notes(exact)) == ({"input_tokens": 1234}, [])
    [(path, body)] = received
    assert (path, list(body)) == ("/v1/messages/count_tokens", ["model", "messages"])
    assert (estimate.json(), notes(estimate)) == ({"input_tokens": 251}, ["tokens-estimated"])


@pytest.mark.parametrize(("text", "words"), [
    ("port = ", "not valid TOML"),
    ("prot = 1", "unknown field `prot`"),
    ("limits.tries = 0", r"`limits\.tries`"),
    ('host = "0.0.0.0"', "could spend your provider keys"),
    ('host = ""', "could spend your provider keys"),
    ('clients.a.key = "a-key-in-the-file"', "unknown field `key`"),
    ('clients.a.key_env = "a-key-in-the-file"', r"clients\.a\.key_env must name"),
    ('clients.a.key_env = "SHORT"', "16 or more"),
    ('clients.a.key_env = "APP"\nclients.b.key_env = "APP"', "client 'b' must be its own"),
    ('models.a = "claude"', r"models\.a: .*provider:name"),
    ("models.a = {}", r"models\.a: The table needs model"),
    ('models.a = {model = "openai:x", api_key = "a-key-in-the-file"}', "'api_key' is unknown"),
    ('models.a = {model = "openai:x", fallback = ["b"]}', "'b' names no known provider"),
    ('models.a = {model = "openai:x", temperature = "hot"}', r"models\.a: .*wrong type"),
    ('log.calls = {path = "calls.db", share = 1}', "log.calls takes"),
    ('log.access = "no/such/folder/log"', "cannot be written"),
])  # fmt: skip
def test_a_mistake_in_the_file_is_named(tmp_path, monkeypatch, text, words):
    need_module("prometheus_client")
    from toolwire.gateway.app import Gateway

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHORT", "short")
    monkeypatch.setenv("APP", KEYS["APP"])
    (tmp_path / "gateway.toml").write_text(text)
    with pytest.raises(InputError, match=words) as caught:
        Gateway(read_config("gateway.toml"))
    assert "a-key-in-the-file" not in str(caught.value)


def test_both_logs_can_be_files(mock, tmp_path):
    access, calls = tmp_path / "access.jsonl", tmp_path / "calls.db"
    config = f"log = {{ access = '{access}', calls = {{ path = '{calls}', fields = ['city'] }} }}"
    mock.script(Say(calls=[("weather", {"city": "Oslo", "days": 4})]))
    with serving(mock.env(), config=config) as served:
        id = served.chat().headers["x-request-id"]
    assert json.loads(access.read_text())["id"] == id
    command = [*COMMAND[:-1], "logs", "show", calls, id, "--format", "json"]
    shown = subprocess.run(command, capture_output=True, check=True).stdout
    [call] = json.loads(shown)["calls"]
    assert (call["name"], call["args"]["days"], b"Oslo" in shown) == ("weather", 4, False)


def test_a_file_from_windows_reads_like_any_other(tmp_path):
    (path := tmp_path / "gateway.toml").write_bytes(b"\xef\xbb\xbfport = 1\r\nworkers = 2\r\n")
    config = read_config(str(path), port=7, workers=None)
    assert (config.port, config.workers) == (7, 2)


def test_the_command_refuses_a_busy_port_and_a_public_address(provider):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        for options, words in [
            (["--port", str(busy.getsockname()[1])], "Cannot listen"),
            (["--host", "0.0.0.0"], "clients"),
        ]:
            done = subprocess.run(
                [*COMMAND, *options], env=environment({}), capture_output=True, timeout=60
            )
            assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
            assert words.encode() in done.stderr
