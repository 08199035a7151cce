"""What the gateway refuses, and what it says when something fails."""

import json
from http.client import HTTPConnection

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.gateway.running import ASK, CLAUDE, MODELS, notes, request_in, serving
from toolwire.core.notes import Note
from toolwire.testing import Fail

PATH, BODY = request_in("openai-chat")
SHAPES = {
    "openai-chat": lambda body: body["error"]["type"],
    "openai-responses": lambda body: body["error"]["type"],
    "anthropic": lambda body: body["type"] == "error" and body["error"]["type"],
    "gemini": lambda body: body["error"]["code"] and body["error"]["status"],
}


@pytest.mark.parametrize(("headers", "status"), [
    ({"origin": "https://example.com"}, 403),
    ({"origin": "null"}, 403),
    ({"sec-fetch-site": "cross-site"}, 403),
    ({"host": "example.com:8400"}, 403),
    ({"host": "localhost.example.com"}, 403),
    ({"content-type": "text/plain"}, 415),
    ({"content-type": "text/plain; application/json"}, 415),
    ({"content-type": "application/x-www-form-urlencoded"}, 415),
    ({"content-encoding": "gzip"}, 415),
    ({"host": "LOCALHOST:1"}, 200),
    ({"host": "[::1]:8400"}, 200),
    ({"content-type": "Application/JSON; charset=utf-8"}, 200),
    ({"authorization": ""}, 200),
])  # fmt: skip
def test_a_web_page_cannot_spend_the_keys(gateway, mock, headers, status):
    response = gateway.chat(headers=headers)
    assert (response.status, len(mock.requests)) == (status, int(status == 200))
    assert not [name for name in response.headers if name.lower().startswith("access-control")]


@pytest.mark.parametrize(("body", "status", "words"), [
    (b"", 400, "not valid JSON"),
    (b'{"model": ', 400, "not valid JSON"),
    (b"\xff\xfe{", 400, "not valid JSON"),
    (b"[]", 400, "must be a JSON object"),
    (b'{"a":' * 201 + b"1" + b"}" * 201, 400, "The limit is 200 levels"),
    (b'{"model":"openai:x","messages":[],"tools":' + b"[" * 201 + b"]" * 201 + b"}", 400, "200"),
    (b"[" * 100_000, 400, "nested too deeply"),
    (b'{"a":[' + b"[]," * 1_000_000 + b"1]}", 413, "1,000,000 objects and arrays"),
    ({"model": CLAUDE}, 400, "`messages` must be a list"),
    ({"messages": [ASK]}, 400, "`model` must be"),
    ({"model": "anthropic:a\nb", "messages": [ASK]}, 400, "`model` must be"),
    ({"model": "gpt-5.4", "messages": [ASK]}, 404, "provider:name"),
    ({"model": "local:weights.gguf", "messages": [ASK]}, 404, "cannot name a file"),
    (request_in("openai-chat", schema={"type": "thing"})[1], 400, "weather"),
], ids=lambda value: value if isinstance(value, str) else "")  # fmt: skip
def test_a_bad_request_is_told_why(gateway, mock, body, status, words):
    response = gateway.post(PATH, body)
    assert (response.status, mock.requests) == (status, [])
    assert words in response.json()["error"]["message"]


def test_a_large_body_is_refused_before_it_is_sent(gateway):
    connection = HTTPConnection(gateway.url.removeprefix("http://"))
    headers = {"content-type": "application/json", "content-length": str(32 * 2**20 + 1)}
    connection.request("POST", PATH, b"", headers)
    assert connection.getresponse().status == 413
    connection.close()


def test_brackets_in_text_are_not_nesting(gateway, mock):
    text = "[{" * 600_000
    assert gateway.chat(messages=[{"role": "user", "content": text}]).status == 200


def test_half_an_emoji_does_not_fail_a_request(gateway, mock):
    path, body = request_in("openai-chat", schema={"description": "\ud83d", "type": "object"})
    assert gateway.post(path, body | {"messages": [ASK | {"content": "\ud83d"}]}).status == 200
    assert len(mock.requests[0].body["tools"]) == 1


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "text", "function", "user"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["type", "name", "role", "text", "id"]), inner, max_size=2
        )
    ),
    max_leaves=4,
)


@pytest.mark.parametrize("front", MODELS)
def test_no_misshapen_field_crashes_it(gateway, provider, front):
    def places(node):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from places(node[key])

    @settings(max_examples=100)
    @given(st.data(), JUNK, st.sampled_from(list(MODELS.values())))
    def check(data, junk, model):
        path, body = json.loads(json.dumps(request_in(front, model)))
        optional = ["tool_choice", "previous_response_id", "system", "stop", "generationConfig"]
        node, key = data.draw(st.sampled_from([*places(body), *((body, k) for k in optional)]))
        node[key] = junk
        response = gateway.post(path, body)
        assert b"The gateway failed" not in response.data

    check()


@pytest.mark.parametrize(("method", "path", "status"), [
    ("GET", PATH, 405), ("POST", "/chat/completions", 404), ("OPTIONS", PATH, 405),
    ("GET", "/health", 200), ("HEAD", "/health", 200), ("GET", "/v1/models/nothing", 404),
])  # fmt: skip
def test_other_paths_and_methods(gateway, method, path, status):
    assert gateway.send(method, path).status == status


@pytest.mark.parametrize("front", MODELS)
@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
@pytest.mark.parametrize(("fault", "status", "wait"), [
    (Fail(400), 400, None), (Fail(401), 401, None), (Fail(404), 404, None),
    (Fail(429, retry_after=30), 429, "30"), (Fail(503, retry_after=7), 503, "7"),
])  # fmt: skip
def test_a_providers_error_comes_in_the_callers_dialect(
    gateway, mock, front, stream, fault, status, wait
):
    mock.script(fault)
    response = gateway.post(*request_in(front, MODELS["openai-chat"], stream=stream))
    assert (response.status, response.headers.get("retry-after")) == (status, wait)
    assert SHAPES[front](response.json())
    assert len(mock.requests) == 1


@pytest.mark.parametrize(("front", "status"), [("anthropic", 529), ("gemini", 503)])
def test_overload_has_each_dialects_status(gateway, mock, front, status):
    mock.script(Fail(529, retry_after=9))
    assert gateway.post(*request_in(front)).status == status


def test_a_short_wait_is_sat_out(gateway, mock):
    mock.script(Fail(429, retry_after=0), "Sun.")
    assert (gateway.chat().status, len(mock.requests)) == (200, 2)


@pytest.mark.parametrize("status", [400, 401, 403])
def test_a_key_that_the_provider_echoes_reaches_nobody(gateway, mock, status):
    mock.script(Fail(status, "Bad key mock-key.", headers={"x-echo": "mock-key"}))
    response = gateway.chat()
    assert "mock-key" not in str((response.data, response.headers, gateway.logged(response)))


def test_a_client_chooses_neither_address_nor_headers(gateway, mock):
    elsewhere = f"{mock.url}/elsewhere"
    headers = {"x-api-key": "theirs", "x-base-url": elsewhere, "cookie": "theirs"}
    response = gateway.chat(headers=headers, base_url=elsewhere, api_base=elsewhere)
    [received] = mock.requests
    assert (received.path, received.headers["x-api-key"]) == ("/v1/messages", "mock-key")
    assert "theirs" not in str(received.headers)
    assert notes(response) == ["field-dropped"] * 2


def test_a_models_name_stays_within_its_place_in_the_url(gateway, mock):
    gateway.chat("gemini:../../files?x=#")
    assert mock.requests[0].path == "/v1beta/models/..%2F..%2Ffiles%3Fx%3D%23:generateContent"


def test_the_beta_header_goes_only_where_it_is_read(gateway, mock):
    header = {"anthropic-beta": "some-beta-2026-01-01"}
    assert notes(gateway.chat(CLAUDE, header)) == []
    assert "header-dropped" in notes(gateway.chat(MODELS["gemini"], header))
    sent = [received.headers.get("anthropic-beta") for received in mock.requests]
    assert sent == [header["anthropic-beta"], None]


@given(st.lists(st.text(), max_size=300))
def test_the_notes_header_is_one_short_line_of_json(texts):
    from toolwire.gateway.visit import MAX_NOTES_BYTES, notes_header

    header = notes_header([Note("code", "dropped", text, text * 20, text) for text in texts])
    assert header.isascii()
    assert header.isprintable()
    assert len(header) <= MAX_NOTES_BYTES
    shown = json.loads(header)
    assert len(shown) == len(texts) or shown[-1]["code"] == "more-notes"


def test_the_access_log_has_notes_and_no_content(gateway, mock):
    mock.script(Fail(400, "Cannot read 'my secret'."))
    failed = gateway.chat(messages=[{"role": "user", "content": "my secret"}])
    line = gateway.logged(gateway.chat(logit_bias={"1": 1}))
    assert (line["status"], line["model"], line["stop"]) == (200, CLAUDE, "tool_calls")
    assert line["notes"] == ["field-dropped /logit_bias"]
    assert gateway.logged(failed)["error"] == "BadRequestError"
    for hidden in ("my secret", "example", "a-dummy-key", "mock-key"):
        assert hidden not in gateway.log.read_text()


@pytest.mark.parametrize("fault", [
    Fail(429, "No.", retry_after=30),
    Fail(400, "prompt is too long: 3 tokens > 2 maximum"),
])  # fmt: skip
def test_a_client_is_not_advised_to_set_the_librarys_options(gateway, mock, fault):
    mock.script(fault)
    assert "(" not in gateway.chat().json()["error"]["message"]


def test_a_redirect_is_the_providers_failure(gateway, mock):
    mock.script(Fail(302, headers={"location": f"{mock.url}/login?ticket=private"}))
    response = gateway.chat()
    assert (response.status, b"private" in response.data) == (502, False)


def test_a_later_failure_does_not_quote_the_refusal_of_a_key(mock):
    mock.script(Fail(401, "Incorrect key: mo***ey."), Fail(503, "Busy.", retry_after=30))
    config = f'models.a = {{ model = "{CLAUDE}", fallback = "{MODELS["gemini"]}" }}'
    with serving(mock.env(), config=config) as served:
        message = served.chat("a").json()["error"]["message"]
    assert ("Busy." in message, "mo***ey" in message) == (True, False)


def test_advice_is_for_the_gateway_and_not_the_library(mock):
    mock.script(Fail(403, "Not for you (yet)."))
    variables = {name: value for name, value in mock.env().items() if name != "GOOGLE_API_KEY"}
    with serving(variables) as served:
        refused, keyless, bare = (
            served.chat(model).json()["error"]["message"]
            for model in (CLAUDE, MODELS["gemini"], "gpt-4o")
        )
    assert refused.endswith("Not for you (yet).")
    assert keyless.endswith("Set GOOGLE_API_KEY or GEMINI_API_KEY where the gateway runs.")
    assert "alias" in bare
