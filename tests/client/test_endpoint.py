import logging
import traceback

import pytest

from tests.client.wires import STREAM_HEAD, ask, chunk, http
from tests.support import traffic
from toolwire.client.chain import Chain
from toolwire.client.model import Model
from toolwire.core.errors import AuthenticationError, InputError, ProviderError
from toolwire.core.flow import drive
from toolwire.core.tools import DIALECTS
from toolwire.profiles.providers import providers

KEY = "sk-live/4f9a7c21e8"
REMOTE = [name for name, provider in providers().items() if not provider.in_process]


def located(spec, **options):
    """Where a request would go. Nothing is sent."""
    return drive(Model(spec, **options).endpoint.locate())


def url(spec, **options):
    destination = located(spec, api_key="k", **options)
    return f"{destination.route.server}{destination.target}"


def places(name):
    return dict.fromkeys(providers()[name].places, "global")


VERTEX = "https://{}aiplatform.googleapis.com/{}/projects/p/locations/{}/publishers/{}/models/m:{}"


@pytest.mark.parametrize(
    ("spec", "variables", "expected"),
    [
        ("openai:m", {}, "https://api.openai.com/v1/responses"),
        ("openai-chat:m", {"OPENAI_BASE_URL": "http://h:1/"}, "http://h:1/chat/completions"),
        (
            "openai:m",
            {"OPENAI_BASE_URL": "https://[::1]/a b?v=1"},
            "https://[::1]/a%20b/responses?v=1",
        ),
        ("anthropic:m", {"ANTHROPIC_BASE_URL": "https://h/x"}, "https://h/x/v1/messages"),
        (
            "gemini:models/m",
            {"GOOGLE_GEMINI_BASE_URL": "https://h"},
            "https://h/v1beta/models/m:generateContent",
        ),
        (
            "gemini:../a?b#c",
            {"GOOGLE_GEMINI_BASE_URL": "https://h"},
            "https://h/v1beta/models/..%2Fa%3Fb%23c:generateContent",
        ),
        (
            "azure:m",
            {"AZURE_OPENAI_ENDPOINT": "https://r.openai.azure.com/"},
            "https://r.openai.azure.com/openai/v1/responses",
        ),
        (
            "vertex:m",
            {"GOOGLE_CLOUD_PROJECT": "p"},
            VERTEX.format("", "v1beta1", "global", "google", "generateContent"),
        ),
        (
            "vertex-anthropic:m",
            {"ANTHROPIC_VERTEX_PROJECT_ID": "p", "CLOUD_ML_REGION": "us-east5"},
            VERTEX.format("us-east5-", "v1", "us-east5", "anthropic", "rawPredict"),
        ),
        (
            "bedrock-anthropic:m",
            {"AWS_REGION": "eu-west-1"},
            "https://bedrock-mantle.eu-west-1.api.aws/anthropic/v1/messages",
        ),
        ("ollama:m", {}, "http://localhost:11434/v1/chat/completions"),
        ("vllm:m", {"VLLM_BASE_URL": "http://h/v1"}, "http://h/v1/chat/completions"),
    ],
)
def test_urls(monkeypatch, spec, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert url(spec) == expected


@pytest.mark.parametrize(
    ("name", "vendor"),
    [
        *((name, name) for name in ("openai", "anthropic", "azure", "vertex", "bedrock", "ollama")),
        *((name, name) for name in ("groq", "mistral", "deepseek", "openrouter")),
        ("openai-chat", "openai"),
        ("gemini", "google"),
        ("bedrock-chat", "bedrock"),
    ],
)
def test_a_recorded_request_went_to_the_same_path(monkeypatch, name, vendor):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://r.openai.azure.com")
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "PROJECT")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    recorded = {
        record["url_path"].replace(record["model"] or "{}", "m")
        for record in traffic(providers()[name].dialect)
        if record["vendor"] == vendor and record["status"] == 200 and record["url_path"]
    }
    destination = located(f"{name}:m", api_key="k")
    assert {destination.target, destination.stream_target} <= recorded


@pytest.mark.parametrize("name", sorted({*REMOTE} - {"bedrock-anthropic", "vllm", "llama-cpp"}))
def test_the_vendors_recorded_replies_are_read(wire, name):
    vendor = "google" if name == "gemini" else name.partition("-")[0]
    records = traffic(providers()[name].dialect)
    records = [record for record in records if record["vendor"] == vendor and "expect" in record]
    records = [record for record in records if "malformed_call" not in record["tags"]]
    server = wire()
    model = Model(f"{name}:m", base_url=server.url, retries=0, **places(name))
    assert records
    for record in records[:20]:
        server.steps.append(http(record.get("response") or record["sse"].encode()))
        reply = drive(ask(model, stream="sse" in record))
        assert reply.text == record["expect"]["text"]


def test_claude_on_vertex_gets_the_body_that_was_recorded(mock_provider):
    mock_provider.model("vertex-anthropic:claude-haiku-4-5@20251001", **places("vertex")).generate(
        "?"
    )
    [received] = mock_provider.requests
    assert received.path.endswith("/claude-haiku-4-5@20251001:rawPredict")
    fields = ("model", "anthropic_version")
    recorded = [r["request"] for r in traffic("anthropic") if r["vendor"] == "vertex"]
    assert {tuple(map(body.get, fields)) for body in recorded} == {
        tuple(map(received.body.get, fields))
    }


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("name", REMOTE)
def test_every_provider_finishes_a_request(mock_provider, name, stream):
    mock_provider.script("ok")
    assert drive(ask(mock_provider.model(f"{name}:m", **places(name)), stream=stream)).text == "ok"
    assert mock_provider.requests[0].stream == stream


@pytest.mark.parametrize(
    ("spec", "variables", "expected"),
    [
        (
            "openai:m",
            {"OPENAI_API_KEY": " a\n", "OPENAI_ORG_ID": "o"},
            {"authorization": "Bearer a", "openai-organization": "o"},
        ),
        (
            "anthropic:m",
            {"ANTHROPIC_API_KEY": "a", "ANTHROPIC_AUTH_TOKEN": "b"},
            {"x-api-key": "a", "authorization": None},
        ),
        (
            "anthropic:m",
            {"ANTHROPIC_API_KEY": "", "ANTHROPIC_AUTH_TOKEN": "b"},
            {"authorization": "Bearer b"},
        ),
        (
            "anthropic:m",
            {"ANTHROPIC_API_KEY": "a", "ANTHROPIC_CUSTOM_HEADERS": "X-Team: a:b\r\n\nx-tier:1"},
            {"x-team": "a:b", "x-tier": "1"},
        ),
        ("openai:m", {"OPENAI_API_KEY": "a", "OPENAI_CUSTOM_HEADERS": "X-A: 1"}, {"x-a": "1"}),
        ("groq:m", {"GROQ_API_KEY": "a", "OPENAI_CUSTOM_HEADERS": "X-A: 1"}, {"x-a": None}),
        ("gemini:m", {"GEMINI_API_KEY": "b", "GOOGLE_API_KEY": "a"}, {"x-goog-api-key": "a"}),
        (
            "azure:m",
            {"AZURE_OPENAI_ENDPOINT": "https://h", "AZURE_OPENAI_API_KEY": "a"},
            {"api-key": "a"},
        ),
        ("ollama:m", {"OPENAI_API_KEY": "a"}, {"authorization": None}),
    ],
)
def test_keys_from_the_environment(monkeypatch, spec, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert {name: located(spec).headers.get(name) for name in expected} == expected


@pytest.mark.parametrize("name", REMOTE)
def test_nothing_from_the_environment_goes_to_a_base_url_argument(monkeypatch, name):
    for provider in providers().values():
        for variable in (*provider.keys, *provider.header_variables):
            monkeypatch.setenv(variable, KEY)
    assert KEY not in str(located(f"{name}:m", base_url="http://h", **places(name)).headers)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_environment_is_read_at_the_first_request(mock_provider, monkeypatch, dialect):
    for name in mock_provider.env():
        monkeypatch.delenv(name)
    model = Model(f"{dialect}:m")
    chain = Chain([model])
    with pytest.raises(AuthenticationError, match=next(iter(model.provider.keys))):
        drive(model.endpoint.locate())
    for name, value in mock_provider.env().items():
        monkeypatch.setenv(name, value)
    assert mock_provider.url in model.issuer
    assert drive(ask(chain)).message.origin.issuer == model.issuer


def test_a_header_may_stand_in_for_the_key():
    assert (
        located("openai:m", headers={"Authorization": "Basic x"}).headers["authorization"]
        == "Basic x"
    )


def test_a_credential_function_is_called_for_each_request(face, wire):
    server = wire(http(b"", 500))
    face(ask(server.model(api_key=iter("ab").__next__, retries=1)))
    assert [headers["authorization"] for _, headers in server.requests] == ["Bearer a", "Bearer b"]
    with pytest.raises(AuthenticationError, match="function raised KeyError"):
        face(ask(server.model(api_key=lambda: {}["token"])))


@pytest.mark.parametrize(
    "response",
    [
        pytest.param(http({"error": {"message": f"Bad key {KEY}", "code": KEY}}, 401), id="status"),
        pytest.param(http(b"x" * 3988 + KEY.encode(), 500), id="cut"),
        pytest.param(http({"error": {"message": KEY}}), id="under-200"),
        pytest.param(http(KEY.encode()), id="unreadable"),
        pytest.param(http("x" * 44 + KEY), id="quoted-in-part"),
        pytest.param(http(b"", 302, f"Location: /?k={KEY.replace('/', '%2F')}\r\n"), id="location"),
        pytest.param(lambda peer: peer.sendall(f"{KEY}\r\n\r\n".encode()), id="status-line"),
        pytest.param(STREAM_HEAD + chunk(b'data: {"error": "%s"}\n\n' % KEY.encode()), id="stream"),
    ],
)
def test_an_echoed_key_reaches_no_error_or_log(face, wire, caplog, response):
    model = wire(response).model(api_key=KEY)
    with caplog.at_level(logging.DEBUG), pytest.raises(ProviderError) as caught:
        face(ask(model, stream=True))
    error = caught.value
    said = [*traceback.format_exception(error), vars(error), error.__context__, model, vars(model)]
    assert "sk-live" not in f"{said} {caplog.text}"


@pytest.mark.parametrize(
    ("spec", "options", "words"),
    [
        ("openai:m", {"api_key": f"{KEY}\nHost: h"}, "line break"),
        ("openai:m", {"api_key": ""}, "api_key is empty"),
        ("openai:m", {"api_key": lambda: None}, "must return a string"),
        ("openai:m", {"base_url": f"https://me:{KEY.replace('/', '')}@h"}, "holds a login"),
        ("openai:m", {"base_url": "localhost:8080"}, "base_url must be a URL"),
        ("openai:m", {"base_url": ""}, "base_url must be a URL"),
        ("openai:m", {"base_url": "http://h:port"}, "base_url must be a URL"),
        ("openai:m", {"headers": {"x-key": f"{KEY}\r\nA: b"}}, "one line"),
        ("openai:m", {"api_key": "k", "proxy": "socks5://h"}, "proxy must be a URL"),
        ("openai:m", {"region": "eu"}, "takes no region"),
        ("azure:m", {"api_key": "k"}, "needs AZURE_OPENAI_ENDPOINT"),
        ("vertex:m", {"api_key": "k"}, "GOOGLE_CLOUD_PROJECT"),
        ("bedrock:m", {"api_key": "k", "region": "h.example/"}, "needs a region"),
    ],
)
def test_mistakes_name_the_fix_and_not_the_key(spec, options, words):
    with pytest.raises((InputError, AuthenticationError), match=words) as caught:
        located(spec, **options)
    assert "sk-live" not in str(caught.value)


def test_the_local_server_starts_once_at_the_first_request(face, wire, monkeypatch):
    server, proxy, started = wire(), wire(), []
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    monkeypatch.setattr(
        "toolwire.client.endpoint.serve", lambda name: started.append(name) or (server.url, "k")
    )
    chain = Chain(["local:my.gguf"])
    assert not started
    assert [face(ask(chain)).message.origin.issuer for _ in range(2)] == ["local", "local"]
    assert (started, server.requests[1][1]["authorization"]) == (["my.gguf"], "Bearer k")
