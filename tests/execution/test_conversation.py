"""`Toolbox.conversation`, driven by each official SDK."""

import asyncio

import anthropic
import openai
import pytest
from google import genai

import toolwire as tw
from tests.driving import DIALECTS, calls
from toolwire.dialects.detection import read_tools
from toolwire.dialects.parsing import decode_request
from toolwire.testing import Say


@pytest.fixture(params=DIALECTS)
def sdk(request, mock_provider):
    """A model's name, an opening message, and a function that sends a request with its SDK."""
    dialect = request.param
    spec, url = mock_provider.model(dialect).spec, mock_provider.base_url(dialect)
    name, opening = spec.partition(":")[2], {"role": "user", "content": "Go."}
    if dialect == "gemini":
        client = genai.Client(api_key="key", http_options={"base_url": url})
        opening = {"role": "user", "parts": [{"text": "Go."}]}
    else:
        maker = anthropic.Anthropic if dialect == "anthropic" else openai.OpenAI
        client = maker(api_key="key", base_url=url)
    send = {
        "openai-chat": lambda m, f: client.chat.completions.create(model=name, messages=m, **f),
        "openai-responses": lambda m, f: client.responses.create(model=name, input=m, **f),
        "anthropic": lambda m, f: client.messages.create(
            model=name, max_tokens=99, messages=m, **f
        ),
        "gemini": lambda m, f: client.models.generate_content(model=name, contents=m, config=f),
    }[dialect]
    with client:
        yield spec, [opening], send


def finish(chat, messages, send):
    for _ in range(6):
        turn = chat.answer(send(messages, chat.fields))
        messages += turn.messages
        if turn.done:
            return turn
    pytest.fail("the loop did not end")


def test_a_loop_with_reasoning_aliases_and_parallel_calls(sdk, mock_provider):
    spec, messages, send = sdk
    seen = []

    @tw.tool(name="files/read")
    def read(path: str, context: tw.Context[str]):
        seen.append((path, context.value))
        return {"$ref": path}

    def call_twice(received):
        (name,) = [tool.name for tool in read_tools(received.body)]
        return calls((name, {"path": "a"}), (name, {"path": "b"}), (name, {}), reasoning="Hm.")

    mock_provider.script(call_twice, Say("Both read."), Say("Welcome."))
    chat = tw.Toolbox([read]).conversation(spec, context="ada")
    assert finish(chat, messages, send).text == "Both read."
    assert sorted(seen) == [("a", "ada"), ("b", "ada")]
    assert "INVALID_ARGUMENTS" in str(mock_provider.requests[1].body)
    assert finish(chat, [*messages, messages[0]], send).text == "Welcome."


def test_p40_a_demanded_call_is_asked_for_until_made_and_then_no_more(sdk, mock_provider):
    spec, messages, send = sdk
    mock_provider.script("I would rather chat.", calls("now"), "Noon.")
    chat = tw.Toolbox([tw.tool(lambda: "12:00", name="now")]).conversation(spec, choice="any")
    assert finish(chat, messages, send).text == "Noon."
    last = mock_provider.requests[-1]
    assert decode_request(last.body, last.dialect).choice in (None, tw.ToolChoice("auto"))


def test_approval_and_a_response_answered_twice(sdk, mock_provider):
    spec, messages, send = sdk
    effects = []
    pay = tw.tool(lambda: effects.append("pay"), name="pay", needs_approval=True)
    mail = tw.tool(lambda: effects.append("mail"), name="mail")
    mock_provider.script(calls("pay", "mail"), "Other.", "Paid.")
    chat = tw.Toolbox([pay, mail]).conversation(spec)
    response = send(messages, chat.fields)
    paused = chat.answer(response)
    assert ([c.name for c in paused.pending], paused.messages, paused.done) == (["pay"], [], False)
    with pytest.raises(tw.InputError, match="waits for approval"):
        chat.answer(send(messages, chat.fields))
    turn = asyncio.run(chat.aanswer(response, approve=[paused.pending[0].id]))
    assert chat.answer(response).messages == turn.messages
    assert effects == ["mail", "pay"]
    assert finish(chat, messages + turn.messages, send).text == "Paid."


def test_each_conversation_has_its_own_ledger(sdk, mock_provider):
    spec, messages, send = sdk
    box = tw.Toolbox([tw.tool(lambda: 1 / 0, name="pay")])
    first, second = box.conversation(spec), box.conversation(spec)
    mock_provider.script(*[calls("pay")] * 3)
    turns = [chat.answer(send(messages, chat.fields)) for chat in (first, first, second)]
    assert [turn.calls[0].error for turn in turns] == [
        "TOOL_FAILED",
        "OUTCOME_UNKNOWN",
        "TOOL_FAILED",
    ]
    assert len(first.unknown) == 1


@pytest.mark.parametrize(("stop", "reason"), [("refusal", "refusal"), ("length", "max_tokens")])
def test_a_failed_turn_is_never_done(sdk, mock_provider, stop, reason):
    spec, messages, send = sdk
    mock_provider.script(Say("I", stop=stop))
    chat = tw.Toolbox([]).conversation(spec)
    with pytest.raises(tw.RunError) as caught:
        chat.answer(send(messages, chat.fields))
    assert caught.value.reason == reason


def test_fields_are_the_callers_to_change():
    chat = tw.Toolbox([tw.tool(lambda: 1, name="one")]).conversation("anthropic:claude-sonnet-5-6")
    chat.fields["tools"].clear()
    assert [tool["name"] for tool in chat.fields["tools"]] == ["one"]


def test_an_earlier_response_does_not_run_again(sdk, mock_provider):
    spec, messages, send = sdk
    effects = []
    chat = tw.Toolbox([tw.tool(lambda: effects.append(1), name="pay")]).conversation(spec)
    first, second = (send(messages, chat.fields) for _ in range(2))
    chat.answer(first), chat.answer(second)
    with pytest.raises(tw.InputError, match="answered before"):
        chat.answer(first)
    assert effects == [1, 1]
