import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwire.client import chain
from toolwire.client.model import Model
from toolwire.client.text_calls import recover_calls
from toolwire.core.errors import InputError, ProviderError
from toolwire.core.messages import Message, Text
from toolwire.core.replies import Reply
from toolwire.core.tools import DIALECTS, Tool
from toolwire.testing import Fail, Say

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
READ = Tool("files.read", "Read a file.", SCHEMA)
WRITTEN = '<tool_call>\n{"name": "read", "arguments": {"path": "a"}}\n</tool_call>'


def get_weather(city: str) -> str:
    """Current weather."""


@pytest.mark.parametrize("dialect", DIALECTS)
def test_generate_gives_calls_as_declared(mock_provider, dialect):
    model = mock_provider.model(dialect)
    reply = model.generate(
        "?", tools=[READ, get_weather], instructions="Be brief.", tool_choice="any"
    )
    assert (reply.stop, reply.calls[0].name) == ("tool_calls", "files.read")
    assert "Be brief." in str(mock_provider.requests[0].body)
    assert bool(reply.notes) or dialect == "gemini"  # The others take no dot in a name.
    history = [{"role": "user", "content": "?"}]
    assert asyncio.run(model.agenerate(history, tools=[get_weather])).calls[0].name == "get_weather"


def test_tools_are_compiled_once_but_a_changed_dict_is_seen(mock_provider, monkeypatch):
    plans, build = [], chain.Plan
    monkeypatch.setattr(chain, "Plan", lambda *a, **k: plans.append(a) or build(*a, **k))
    model = mock_provider.model("anthropic")
    search = {"type": "web_search_20250305", "name": "web_search", "max_uses": 1}
    for uses in (1, 1, 2, 1):
        search["max_uses"] = uses
        model.generate("?", tools=[READ, get_weather, search])
    assert len(plans) == 2
    assert [sent.body["tools"][2]["max_uses"] for sent in mock_provider.requests] == [1, 1, 2, 1]


def test_options_reach_the_wire(mock_provider):
    extra = {"generationConfig": {"mediaResolution": "MEDIA_RESOLUTION_LOW"}}
    options = {"max_tokens": 50, "stop": "END", "extra_body": extra, "headers": {"X-Team": "a"}}
    model = mock_provider.model("gemini", **options)
    extra["generationConfig"].clear()
    model.generate("?")
    [received] = mock_provider.requests
    assert received.headers["x-team"] == "a"
    assert received.body["generationConfig"] == {
        "maxOutputTokens": 50,
        "stopSequences": ["END"],
        "mediaResolution": "MEDIA_RESOLUTION_LOW",
    }


def test_a_profile_rule_can_be_overridden():
    assert Model("openai-chat:gpt-5.4", profile={"max_tools": 7}).profile.max_tools == 7


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_tokens": "9"}, "max_tokens"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"effort": "hard"}, "low, medium, high"),
        ({"timeout": None}, "timeout"),
        ({"connect_timeout": 0}, "connect_timeout"),
        ({"retries": -1}, "retries"),
        ({"headers": {"a": 1}}, "headers"),
        ({"api_key": 7}, "api_key"),
        ({"extra_body": {"tools": []}}, "would replace 'tools'"),
        ({"extra_body": {"a": object()}}, "plain JSON"),
    ],
)
def test_bad_options_are_refused_when_built(options, words):
    with pytest.raises(InputError, match=words):
        Model("openai:m", **options)


@pytest.mark.parametrize(
    ("said", "options", "calls", "text"),
    [
        pytest.param(Say(WRITTEN), {}, 1, "", id="alone"),
        pytest.param(Say(f"So: {WRITTEN}{WRITTEN}!"), {}, 2, "So: !", id="two-in-prose"),
        pytest.param(Say(WRITTEN.replace("arguments", "parameters")), {}, 1, "", id="parameters"),
        pytest.param(Say(WRITTEN), {"recover_text_calls": False}, 0, None, id="not-asked-for"),
        pytest.param(Say(WRITTEN.replace("read", "rm")), {}, 0, None, id="undeclared"),
        pytest.param(Say(WRITTEN.replace("arguments", "argv")), {}, 0, None, id="unknown-field"),
        pytest.param(Say(WRITTEN[:-12]), {}, 0, None, id="unclosed"),
        pytest.param(Say(WRITTEN, stop="length"), {}, 0, None, id="truncated"),
    ],
)
def test_p36_text_calls_are_recovered_on_request(mock_provider, said, options, calls, text):
    mock_provider.script(said)
    model = mock_provider.model("ollama:m", **{"recover_text_calls": True, **options})
    reply = model.generate("?", tools=[Tool("read", "Read.", SCHEMA)])
    assert [(call.name, call.args) for call in reply.calls] == [("read", {"path": "a"})] * calls
    assert reply.text == (said.text if text is None else text)
    assert (reply.stop == "tool_calls") == ("text-call" in str(reply.notes)) == bool(calls)


@given(st.lists(st.sampled_from([WRITTEN, "<tool_call>", "</tool_call>", "{", "[1]", "so"])))
def test_text_recovery_takes_out_whole_calls_and_nothing_else(pieces):
    reply = recover_calls(Reply(Message("assistant", (Text("".join(pieces)),)), "end"), {"read"})
    assert len(reply.calls) == pieces.count(WRITTEN)
    assert reply.text == "".join(piece for piece in pieces if piece != WRITTEN)


def test_an_error_carries_the_providers_request_id(mock_provider):
    mock_provider.script(Fail(400, headers={"Request-Id": "req_7"}))
    with pytest.raises(ProviderError) as caught:
        mock_provider.model("anthropic").generate("Hi.")
    assert caught.value.request_id == "req_7"
