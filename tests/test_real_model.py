"""The whole loop on a real model. Its wording varies, so these look at calls and figures."""

import subprocess
import sys

import pytest

import toolwire as tw
from tests.servers import LLAMA_MODEL, cached_weights, start_llama_server
from tests.support import ROOT, need_module

QUESTION = "What is the weather in Tokyo and Osaka?"


@pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])
@pytest.mark.parametrize(
    ("provider", "path"), [("openai-chat", "/v1"), ("openai", "/v1"), ("anthropic", "")]
)
def test_the_loop_finishes_on_llama_server(llama_server, provider, path, streamed):
    model = tw.Model(f"{provider}:{LLAMA_MODEL}", base_url=llama_server + path, max_tokens=200)
    agent = tw.Agent(model, tw.load_tools(ROOT / "examples/weather.py"), max_steps=4)
    if streamed:
        with agent.stream(QUESTION) as events:
            pieces = [event.text for event in events if isinstance(event, tw.events.TextDelta)]
        run = events.run
        assert len(pieces) > 1
        assert "".join(pieces).endswith(run.text)
    else:
        run = agent.run(QUESTION)
    assert [(call.name, call.args, call.error) for call in run.calls] == [
        ("get_weather", {"city": "Tokyo"}, None),
        ("get_weather", {"city": "Osaka"}, None),
    ]
    assert all(str(call.value["celsius"]) in run.text for call in run.calls)
    assert run.usage.input_tokens > run.usage.output_tokens > 0


def test_a_run_fails_over_when_its_server_is_killed(llama_server):
    (weather,) = tw.load_tools(ROOT / "examples/weather.py")
    asked = []
    with start_llama_server() as doomed:

        @tw.tool(description=weather.description)
        def get_weather(city: str):
            asked.append(city)
            doomed.process.kill()
            doomed.process.wait()
            return weather(city)

        first = tw.Model(f"openai-chat:{LLAMA_MODEL}", base_url=f"{doomed.url}/v1", max_tokens=200)
        second = tw.Model(f"anthropic:{LLAMA_MODEL}", base_url=llama_server, max_tokens=200)
        run = tw.Agent(first, [get_weather], fallback=[second], max_steps=4).run(QUESTION)
    assert sorted(asked) == ["Osaka", "Tokyo"]
    assert [(attempt.model, attempt.error) for attempt in run.attempts] == [
        (first.spec, None),
        *[(first.spec, "NetworkError")] * 3,
        (second.spec, None),
    ]
    assert all(celsius in run.text for celsius in ("18", "21"))


def test_the_first_command_of_the_readme():
    need_module("xllamacpp")
    cached_weights()
    command = [sys.executable, "-c", "from toolwire.cli import main; main()", "run"]
    command += ["--tools", "examples/weather.py", "--model", "local", QUESTION]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    calls = [line for line in done.stderr.splitlines() if "get_weather(" in line]
    assert [("Tokyo" in call, "Osaka" in call) for call in calls] == [(True, False), (False, True)]
    assert "sample data" in done.stderr
    assert all(celsius in done.stdout for celsius in ("18", "21"))
