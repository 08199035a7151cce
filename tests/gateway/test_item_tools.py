"""A Responses client's shell, run for a model of another vendor's."""

import pytest

from tests.gateway.running import ASK, MODELS
from tests.gateway.sdks import openai
from toolwire.testing import Say

ACTION = {"commands": ["ls"]}
RAN = [{"stdout": "a.txt", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("upstream", ["anthropic", "gemini"])
def test_a_shell_call_is_checked_and_keeps_its_state(gateway, mock, upstream, stream):
    bad, good = (("shell", {"action": action}) for action in ({"commands": 1}, ACTION))
    mock.script(Say("Look.", calls=[good], reasoning="Hm."), Say(calls=[bad]), Say(calls=[good]))
    items = [ASK]
    with openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=gateway.key) as client:
        for _ in range(2):
            fields = {"model": MODELS[upstream], "input": items, "tools": [{"type": "shell"}]}
            if stream:
                with client.responses.stream(**fields) as events:
                    output = events.get_final_response().output
            else:
                output = client.responses.create(**fields).output
            call = output[-1]
            assert (call.type, call.action.to_dict()) == ("shell_call", ACTION)
            result = {"type": "shell_call_output", "call_id": call.call_id, "output": RAN}
            items = [*items, call.to_dict(), result]
    assert len(mock.requests) == 3
    assert all(text in str(mock.requests[1].body) for text in ("a.txt", "dG9vbHdpcmVtb2Nr"))


@pytest.mark.parametrize("args", [ACTION, {}, {"action": ACTION, "cwd": "/x"}])
def test_a_call_that_does_not_fit_never_reaches_the_client(gateway, mock, args):
    mock.script(Say(calls=[("shell", args)]), Say(calls=[("shell", {"action": ACTION})]))
    with openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=gateway.key) as client:
        fields = {"model": MODELS["anthropic"], "input": [ASK], "tools": [{"type": "shell"}]}
        [call] = client.responses.create(**fields).output
    assert call.action.to_dict() == ACTION
    assert "INVALID_ARGUMENTS" in str(mock.requests[1].body)
