import json
import re
import socket
from http.client import HTTPConnection

import pytest

import toolwire as tw
from tests.gateway.running import MODELS, OSLO, TOKYO, eventually, notes, request_in, serving
from toolwire.core.errors import ProviderError
from toolwire.testing import Cut, Drop, Fail, Hang, Say

fronts = pytest.mark.parametrize("front", MODELS)
JSON = {"content-type": "application/json"}
BAD = ("weather", {"city": 7})


def events(response):
    lines = response.data.decode().splitlines()
    return [json.loads(line[6:]) for line in lines if line.startswith("data: {")]


def test_p48_pings_then_text_and_two_announced_calls(impatient, mock):
    mock.script(Say("Let me look.", calls=[OSLO, TOKYO], delay=0.3))
    stream = events(impatient.post(*request_in("anthropic", MODELS["gemini"], stream=True)))
    assert [event["type"] for event in stream[:3]] == ["message_start", "ping", "ping"]
    starts = [event for event in stream if event["type"] == "content_block_start"]
    assert [start["index"] for start in starts] == [0, 1, 2]
    assert len({start["content_block"]["id"] for start in starts[1:]}) == 2
    for start, (_, args) in zip(starts[1:], [OSLO, TOKYO], strict=True):
        deltas = [e["delta"] for e in stream if e.get("index") == start["index"] and "delta" in e]
        assert start["content_block"]["input"] == {}
        assert json.loads("".join(delta["partial_json"] for delta in deltas)) == args
    assert stream[-2]["delta"]["stop_reason"] == "tool_use"


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
def test_p48_a_client_that_leaves_cancels_the_request_and_blames_nobody(mock, stream):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        config = f"""[models.slow]
            model = "anthropic:claude-sonnet-5-6"
            base_url = "http://127.0.0.1:{silent.getsockname()[1]}"
            fallback = ["gemini:gemini-3.8-flash"]"""
        with serving(mock.env(), config=config) as served:
            path, body = request_in("openai-chat", "slow", stream=stream)
            for _ in range(7):  # Five failures would open the breaker.
                connection = HTTPConnection(served.url.removeprefix("http://"))
                connection.request("POST", path, json.dumps(body), JSON)
                with silent.accept()[0] as upstream:
                    upstream.settimeout(60)
                    connection.close()
                    while upstream.recv(65_536):
                        pass
            eventually(lambda: served.metric('requests_total.*"499"') == 7)
            assert served.metric('upstream_requests_total.*"cancelled"') == 7
            assert (served.metric("in_flight"), mock.requests) == (0, [])


@fronts
def test_text_flows_at_once_and_calls_wait_for_the_stop_reason(gateway, mock, front):
    mock.script(Hang(Say("Looking.", calls=[OSLO])))
    request = request_in(front, stream=True, name="weather.v2/get")
    response, seen = gateway.post(*request, preload_content=False), b""
    for chunk in response.read_chunked():
        if b"Looking." in (seen := seen + chunk):
            break
    response.close()
    assert b"Looking." in seen
    assert b"Oslo" not in seen
    assert "name-aliased" in notes(response)


@fronts
@pytest.mark.parametrize("fault", [Cut, Drop, lambda said: Fail(500, after=said)])
def test_a_stream_that_breaks_after_text_ends_in_an_error(impatient, mock, front, fault):
    mock.responder = lambda _: fault(Say("It is " * 20_000, calls=[OSLO]))
    response = impatient.post(*request_in(front, stream=True))
    assert b"Oslo" not in response.data
    assert len(mock.requests) == 1
    with pytest.raises(ProviderError):
        tw.parse(response.data)


def test_a_stream_that_breaks_before_any_text_is_sent_again(gateway, mock):
    mock.script(Cut(Say(calls=[TOKYO])), Say(calls=[OSLO]))
    [call] = tw.parse(gateway.chat(stream=True).data).calls
    assert call.args == OSLO[1]


@fronts
@pytest.mark.parametrize(("second", "text"), [
    (Say("Looking.", calls=[OSLO]), "Looking."),
    (Say(calls=[OSLO]), "Looking."),
    (Say("I cannot."), "Looking.\n\nI cannot."),
])  # fmt: skip
def test_asking_again_does_not_repeat_the_text(gateway, mock, front, second, text):
    mock.script(Say("Looking.", calls=[BAD]), second)
    response = gateway.post(*request_in(front, stream=True))
    reply = tw.parse(response.data)
    assert (reply.text, [(c.name, c.args) for c in reply.calls]) == (text, list(second.calls))
    assert "asked-again" in gateway.logged(response)["notes"]


def test_geminis_stream_without_events_is_an_array(gateway, mock):
    mock.script("Sun.")
    path, body = request_in("gemini", stream=True)
    [piece] = gateway.post(path.partition("?")[0], body).json()
    assert tw.parse(piece).text == "Sun."


@fronts
def test_notes_made_after_the_headers_come_in_a_comment(impatient, mock, front):
    mock.script(Say("Looking.", calls=[BAD], delay=0.2), Say(calls=[OSLO]))
    response = impatient.post(*request_in(front, stream=True))
    comments = re.findall(r"(?m)^: x-toolwire-notes: (.*)$", response.data.decode())
    late = [note["code"] for comment in comments for note in json.loads(comment)]
    assert ("asked-again" in late) == (front != "gemini")
    assert not set(late) & set(notes(response))
    assert tw.parse(response.data).calls[0].args == OSLO[1]
