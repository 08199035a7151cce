"""Reasoning state outlives a client that keeps only the standard fields."""

import json

import pytest

import toolwire as tw
from tests.gateway.running import ASK, CLAUDE, MODELS, OSLO, TOKYO, answered, notes, request_in
from toolwire.testing import Say

THOUGHT = Say("Let me look.", calls=[OSLO, TOKYO], reasoning="Two cities.")
#: How each signature of the mock begins.
SIGNED = "dG9vbHdpcmVtb2Nr"
signing = pytest.mark.parametrize("upstream", list(MODELS.values())[1:])


def has_state(received):
    return SIGNED in str(received.body)


@signing
def test_state_goes_back_to_its_provider(gateway, mock, upstream):
    mock.script(THOUGHT, "Sun.")
    first = gateway.chat(upstream)
    assert "state-kept" in notes(first)
    assert SIGNED not in first.data.decode()
    second = gateway.chat(upstream, messages=answered(first))
    assert has_state(mock.requests[1])
    assert "Let me look." not in str(mock.requests[1].body)  # The client left the text out.
    assert "state-missed" not in notes(second)


@signing
def test_another_client_does_not_get_it(gateway, mock, upstream):
    mock.script(THOUGHT, "Sun.")
    messages = answered(gateway.chat(upstream))
    response = gateway.chat(upstream, {"authorization": "Bearer other"}, messages=messages)
    assert (response.status, has_state(mock.requests[1])) == (200, False)
    assert "state-missed" in notes(response)


def test_another_provider_does_not_get_it(gateway, mock):
    mock.script(THOUGHT, "Sun.")
    response = gateway.chat(MODELS["gemini"], messages=answered(gateway.chat(CLAUDE)))
    assert (response.status, has_state(mock.requests[1])) == (200, False)
    assert "reasoning-dropped" in notes(response)


def test_a_turn_without_state_is_no_miss(gateway, mock):
    mock.script(Say(calls=[OSLO]), "Sun.")
    assert notes(gateway.chat(messages=answered(gateway.chat()))) == []


def test_what_the_client_changed_stays_changed(gateway, mock):
    mock.script(THOUGHT, "Sun.")
    ask, turn, result, _ = answered(gateway.chat())
    turn["content"] = "Edited."
    del turn["tool_calls"][1]
    turn["tool_calls"][0]["function"]["arguments"] = '{"city":"Bergen"}'
    gateway.chat(messages=[ask, turn, result])
    thinking, text, call = mock.requests[1].body["messages"][1]["content"]
    assert (thinking["thinking"], text["text"]) == ("Two cities.", "Edited.")
    assert call["input"] == {"city": "Bergen"}


@signing
def test_a_result_may_follow_each_call_directly(gateway, mock, upstream):
    mock.script(THOUGHT, "Sun.")
    ask, turn, *results = answered(gateway.chat(upstream))
    messages = [ask]
    for call, result in zip(turn["tool_calls"], results, strict=True):
        messages += [turn | {"tool_calls": [call]}, result]
    response = gateway.chat(upstream, messages=messages)
    assert (response.status, has_state(mock.requests[1])) == (200, True)
    assert "state-missed" not in notes(response)


def test_an_id_that_a_server_reuses_does_not_mix_conversations(gateway, mock):
    histories = {}
    for word in ("first", "second"):
        mock.script(Say(calls=[(*OSLO, "call_0")], reasoning=f"The {word} thought."))
        ask = {"role": "user", "content": word}
        histories[word] = [ask, *answered(gateway.chat(messages=[ask]))[1:]]
    for word, messages in histories.items():
        gateway.chat(messages=messages)
        assert f"The {word} thought." in str(mock.requests[-1].body)


@signing
def test_a_gemini_client_may_drop_ids_too(gateway, mock, upstream):
    mock.script(THOUGHT, "Sun.")
    path, body = request_in("gemini", upstream)
    calls = tw.parse(gateway.post(path, body).data).calls
    made = [{"functionCall": {"name": call.name, "args": call.args}} for call in calls]
    results = [{"functionResponse": {"name": "weather", "response": {"sun": 1}}}] * 2
    body["contents"] += [{"role": "model", "parts": made}, {"role": "user", "parts": results}]
    assert (gateway.post(path, body).status, has_state(mock.requests[1])) == (200, True)


@signing
@pytest.mark.parametrize("front", MODELS)
def test_thinking_is_dropped_after_asking_again(gateway, mock, front, upstream):
    mock.script(Say(calls=[("weather", {})], reasoning="First."), THOUGHT)
    response = gateway.post(*request_in(front, upstream))
    assert has_state(mock.requests[1])
    assert SIGNED not in response.data.decode()
    assert "Two cities." not in response.data.decode()
    assert "reasoning-dropped" in notes(response)
    if front == "openai-chat":
        assert gateway.chat(upstream, messages=answered(response)).status == 200
        assert not has_state(mock.requests[2])


def test_thinking_that_a_stream_put_last_goes_back_first(gateway, mock):
    mock.script(Say("Sun.", reasoning="Easy."), "Yes.")
    path, body = request_in("anthropic")
    thinking, text = gateway.post(path, body).json()["content"]
    body["messages"] += [{"role": "assistant", "content": [text, thinking]}, ASK]
    gateway.post(path, body)
    assert mock.requests[1].body["messages"][1]["content"] == [thinking, text]


@pytest.mark.parametrize("field", ["previous_response_id", "conversation"])
def test_server_state_cannot_cross_providers(gateway, mock, field):
    response = gateway.post("/v1/responses", {"model": CLAUDE, "input": "And?", field: "x_1"})
    assert (response.status, mock.requests) == (400, [])
    assert f"/{field} points to state on the provider's server" in json.dumps(response.json())


@pytest.mark.parametrize("stream", [False, True])
def test_server_state_works_on_its_own_provider_when_stored(gateway, mock, stream):
    body = {"model": MODELS["openai-responses"], "input": "Hi.", "stream": stream}
    issued = {"id": "resp_upstream", "object": "response", "status": "completed", "output": []}
    for stored, status in [({}, 400), ({"store": True}, 200)]:
        mock.script(tw.testing.Fail(200, body=issued))
        given = tw.parse(gateway.post("/v1/responses", body | stored).data).id
        response = gateway.post("/v1/responses", body | {"previous_response_id": given})
        assert response.status == status
    assert mock.requests[-1].body["previous_response_id"] == "resp_upstream"


@pytest.mark.parametrize("role", ["system", "user", "tool"])
def test_conversations_that_end_alike_do_not_share_state(gateway, mock, role):
    histories = {}
    for word in ("first", "second"):
        call = {"id": "c", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
        before = [{"role": role, "content": word}]
        if role == "tool":
            turn = {"role": "assistant", "tool_calls": [call]}
            before = [ASK, turn, before[0] | {"tool_call_id": "c"}]
        before += [ASK, {"role": "assistant", "content": "Sure?"}, ASK | {"content": "Yes."}]
        mock.script(Say(calls=[(*OSLO, "call_0")], reasoning=f"The {word} thought."))
        histories[word] = (
            before + answered(gateway.chat(MODELS["openai-chat"], messages=before))[1:]
        )
    for word, messages in histories.items():
        gateway.chat(MODELS["openai-chat"], messages=messages)
        assert f"The {word} thought." in str(mock.requests[-1].body)
