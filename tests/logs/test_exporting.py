import json
from contextlib import suppress

import pytest
from pydantic import TypeAdapter

import toolwire as tw
from tests.driving import DIALECTS, calls
from tests.support import need_module
from toolwire.core.messages import Message, Text, ToolCall
from toolwire.evals import evaluate
from toolwire.logs import Log, LogReader, export
from toolwire.state.records import Record
from toolwire.testing import Fail, Say
from toolwire.testing.checks import refusal


@tw.tool(name="db.find")
def find(where: dict[str, dict[str, int]], type: str = "row", password: str = ""):
    """Find rows."""
    return {"rows": 1}


def weather(city: str):
    """The weather."""
    if city == "Atlantis":
        raise tw.ToolError("No such city.")
    return "clear"


TOOLS = [find, weather]
OSLO, WHERE = ("weather", {"city": "Oslo"}), {"where": {"age": {"$gt": 3}}}


def secret_call(received):
    return calls((received.body["tools"][0]["name"], WHERE | {"password": "swordfish"}))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "calls.db"


@pytest.fixture
def play(mock_provider, path):
    def play(*steps, dialect="anthropic", prompt="Go.", history=(), **options):
        mock_provider.script(*steps)
        agent = tw.Agent(mock_provider.model(dialect), TOOLS, log=path, **options)
        with suppress(tw.ProviderError):
            return agent.run(prompt, history=history, run_id="same")

    return play


def converse(play, mock_provider, dialect):
    """Three runs, each the history of the next."""
    both = calls(OSLO, ("weather", {"city": "Rome"}), reasoning="Hm.")
    options = {"dialect": dialect, "instructions": "Be brief."}
    run = play(both, Say("Clear."), prompt="Weather?", **options)
    run = play(Say("Welcome."), prompt="Thanks.", history=run.messages, **options)
    play(calls(OSLO), Say("Still clear."), prompt="And now?", history=run.messages, **options)
    return [both, Say("Welcome."), calls(OSLO)]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_eval_reads_the_cases_as_they_are(dialect, play, mock_provider, path, tmp_path):
    first_steps = converse(play, mock_provider, dialect)
    export(LogReader(path), "evals").save(cases := tmp_path / "cases.jsonl")
    for steps, accuracy in ((first_steps, 1), ([Say("No.")] * 3, 1 / 3)):
        mock_provider.script(*steps)
        results = evaluate(cases, model=mock_provider.model("gemini"), tools=TOOLS, concurrency=1)
        [metrics] = results.models.values()
        assert metrics.routing_accuracy == pytest.approx(accuracy)
    sent = json.dumps(mock_provider.requests[-1].body)
    assert all(words in sent for words in ("Be brief.", "Rome", "Welcome.", "And now?"))
    assert all("model-labelled" in case["tags"] for case in export(LogReader(path), "evals"))


def test_a_case_expects_only_what_is_known(play, mock_provider, path):
    play(secret_call, Say("One."))
    play(calls(("weather", {"city": "Atlantis"})), Say("Sunk."))
    secret, failed = export(LogReader(path), "evals")
    assert secret["expected_args"] == {"where": {"$exact": WHERE["where"]}}
    assert (secret["tags"][-1], failed["tags"][-1]) == ("redacted", "call-failed")
    mock_provider.script(secret_call)
    results = evaluate([secret], model=mock_provider.model("anthropic"), tools=TOOLS)
    assert [metrics.argument_accuracy for metrics in results.models.values()] == [1]


@pytest.mark.parametrize("to", ["evals", "openai", "gemini"])
@pytest.mark.parametrize(
    ("steps", "options", "reason"),
    [
        ([Fail(400)], {}, "failed"),
        ([calls(("weather", {"town": 1})), calls(OSLO), Say("Ok.")], {}, "invalid"),
        ([calls("invented"), Say("Ok.")], {}, "invalid"),
        ([Say("A cat.")], {"prompt": ["What?", tw.Media("image/png", "aGk=")]}, "media"),
        ([Say("No."), calls(OSLO), Say("Ok.")], {"tool_choice": "weather"}, "tool_choice|again"),
    ],
)
def test_what_would_mislead_is_left_out_and_counted(to, steps, options, reason, play, path):
    play(*steps, **options)
    lines = export(LogReader(path), to)
    assert list(lines) == []
    [(said, count)] = lines.skipped.items()
    assert count == 1
    assert any(word in said for word in reason.split("|"))


def test_a_model_is_not_taught_to_write_the_mark(play, path):
    play(secret_call, Say("One."))
    play(Say("Noted."), prompt="My password is swordfish.")
    assert len(list(export(LogReader(path), "openai"))) == 1
    assert len(list(export(LogReader(path), "openai", keep_redacted=True))) == 2


@pytest.mark.parametrize("dialect", DIALECTS)
def test_openai_examples(dialect, play, mock_provider, path):
    chat = need_module("openai.types.chat")
    converse(play, mock_provider, dialect)
    first, _, last = examples = list(export(LogReader(path), "openai"))
    for example in examples:
        assert list(example) == ["messages", "tools"]
        messages = [{k: v for k, v in m.items() if k != "weight"} for m in example["messages"]]
        TypeAdapter(list[chat.ChatCompletionMessageParam]).validate_python(messages)
        TypeAdapter(list[chat.ChatCompletionFunctionToolParam]).validate_python(example["tools"])
        assert refusal("openai-chat", example | {"model": "gpt-4.1", "messages": messages}) is None
    roles = [message["role"] for message in first["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "tool", "assistant"]
    weights = [m.get("weight", 1) for m in last["messages"] if m["role"] == "assistant"]
    assert weights == [0, 0, 0, 1, 1]
    assert "Hm." not in json.dumps(examples)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_gemini_examples(dialect, play, mock_provider, path):
    types = need_module("google.genai.types")
    converse(play, mock_provider, dialect)
    examples = list(export(LogReader(path), "gemini"))
    for example in examples:
        assert list(example) == ["systemInstruction", "contents", "tools"]
        roles = [types.Content.model_validate(entry).role for entry in example["contents"]]
        assert roles == ["user", "model"] * (len(roles) // 2)
        types.Tool.model_validate(example["tools"][0])
    parameters = examples[0]["tools"][0]["functionDeclarations"][0]["parameters"]
    assert (parameters["type"], parameters["properties"]["type"]["type"]) == ("OBJECT", "STRING")
    assert examples[0]["contents"][1]["parts"][0] == {
        "functionCall": {"name": "weather", "args": {"city": "Oslo"}}
    }


@pytest.mark.parametrize("to", ["evals", "openai", "gemini"])
def test_a_single_request_ends_with_its_calls(to, path):
    log, call = Log(path), ToolCall("c1", "weather", '{"city":"Oslo"}')
    given, added = [Message("user", (Text("Oslo?"),))], [Message("assistant", (call,))]
    tools = [tw.tool(weather).declaration]
    log.submit(Record(id="request", given=given, added=added, calls=[call], tools=tools)).result()
    [line] = lines = export(LogReader(path), to)
    if to == "evals":
        assert (line["expected_tool"], line["expected_args"]) == OSLO
    else:
        _, reply = line.get("messages") or line["contents"]
        assert "weather" in json.dumps(reply)
        assert all(note.tool for note in lines.notes)


def test_a_routed_run_declares_the_tools_that_it_was_offered(mock_provider, path):
    many = [tw.Tool(f"t{n}", "Other.", {"type": "object"}, handler=dict) for n in range(200)]
    agent = tw.Agent(mock_provider.model("openai-chat"), [*many, weather], max_tools=4, log=path)
    mock_provider.script(calls(OSLO), Say("Ok."), calls(("search_tools", {"query": "x"})), Say("?"))
    for _ in range(2):
        agent.run("The weather?")
    assert [case["expected_tool"] for case in export(LogReader(path), "evals")] == ["weather"]
    assert [len(line["tools"]) for line in export(LogReader(path), "openai")] == [2, 3]
