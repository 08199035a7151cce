"""The official SDKs, each in front of each provider. The mock refuses what its vendor would."""

import json
import subprocess
from itertools import product
from pathlib import Path

import pytest

from tests.gateway.running import CLAUDE, MODELS, OSLO, SCHEMA, TOKYO, serving
from tests.gateway.sdks import SDKS, anthropic, genai, openai
from tests.servers import cached_weights
from tests.support import absent, need_module, need_program
from toolwire.testing import Fail, Say

CITIES = [{"city": city} for city in ("Oslo", "東京", "Lima", "Oslo")]
STEPS = [
    Say("Let me look.", calls=[OSLO, TOKYO], reasoning="Two cities."),
    Say(calls=[("weather", city) for city in CITIES[2:]], reasoning="Two more."),
    Say("Sun in all.", reasoning="Done."),
]
#: Shows in a request that holds the state of a turn.
STATE = {"anthropic": '"signature": "dG9v'}
STATE |= {"openai-responses": '"encrypted_content": "dG9v', "gemini": '"thoughtSignature": "dG9v'}


def point_sdks_at(url, monkeypatch):
    for name in ("OPENAI", "ANTHROPIC", "GOOGLE"):
        monkeypatch.setenv(f"{name}_API_KEY", "a-dummy-key")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", url)


@pytest.fixture(autouse=True)
def _sdks(gateway, monkeypatch):
    point_sdks_at(gateway.url, monkeypatch)


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
@pytest.mark.parametrize("upstream", MODELS)
@pytest.mark.parametrize("sdk", SDKS)
def test_a_loop_with_parallel_calls_finishes(mock, sdk, upstream, stream):
    mock.script(*STEPS)
    assert sdk(MODELS[upstream], stream).finish() == ("Sun in all.", CITIES)
    assert [(one.dialect, one.stream) for one in mock.requests] == [(upstream, stream)] * 3
    if upstream != "openai-chat":
        assert json.dumps(mock.requests[-1].body).count(STATE[upstream]) == 2
    assert "a-dummy-key" not in str([(one.path, one.headers) for one in mock.requests])


def test_openais_node_sdk_finishes_every_loop(gateway, mock):
    node = need_program("node")
    if subprocess.run([node, "-e", "require('openai')"], capture_output=True).returncode:
        absent("the npm package openai, in a folder that NODE_PATH names")
    cases = list(product(["chat", "responses"], MODELS.values(), [False, True]))
    mock.script(*STEPS * len(cases))
    given = json.dumps({"baseURL": f"{gateway.url}/v1", "parameters": SCHEMA, "cases": cases})
    done = subprocess.run([node, Path(__file__).with_name("loop.cjs"), given], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout) == [["Sun in all.", CITIES]] * len(cases)


@pytest.mark.parametrize("sdk", SDKS)
def test_p48_sdks_read_past_pings(mock, sdk, impatient, monkeypatch):
    point_sdks_at(impatient.url, monkeypatch)
    mock.script(Say("Let me look.", calls=[OSLO, TOKYO], delay=0.2), Say("Sun.", delay=0.1))
    assert sdk(CLAUDE, True).finish() == ("Sun.", CITIES[:2])


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
@pytest.mark.parametrize("sdk", SDKS)
def test_a_rate_limit_is_the_sdks_own_error(mock, sdk, stream):
    mock.script(Fail(429, "Not today", retry_after=30))
    errors = openai.RateLimitError, anthropic.RateLimitError, genai.errors.ClientError
    with pytest.raises(errors, match="Not today") as caught:
        sdk(CLAUDE, stream).finish()
    assert caught.value.response.headers["retry-after"] == "30"


@pytest.mark.parametrize("sdk", SDKS)
def test_a_failure_after_some_text_is_raised(mock, sdk, impatient, monkeypatch):
    point_sdks_at(impatient.url, monkeypatch)
    mock.responder = lambda _: Say("Let me look.", calls=[("weather", {"city": 1})], delay=0.05)
    with pytest.raises((openai.APIError, anthropic.APIError, genai.errors.APIError), match="valid"):
        sdk(CLAUDE, True).finish()


def test_each_sdk_lists_models():
    with openai.OpenAI() as first, anthropic.Anthropic() as second, genai.Client() as third:
        names = [model.id for model in first.models.list()]
        assert CLAUDE in names
        assert [model.id for model in second.models.list()] == names
        assert [model.name for model in third.models.list()] == [f"models/{n}" for n in names]
        assert first.models.retrieve(CLAUDE).id == second.models.retrieve(CLAUDE).id == CLAUDE
        assert third.models.get(model=CLAUDE).name == f"models/{CLAUDE}"


def test_geminis_sdk_finishes_a_loop_on_the_local_model(monkeypatch):
    need_module("xllamacpp")
    cached_weights()
    asked = []

    def get_weather(city: str) -> dict:
        """Current weather for a city."""
        asked.append(city)
        return {"city": city, "celsius": {"Tokyo": 18, "Osaka": 21}[city]}

    with serving({}) as served:
        point_sdks_at(served.url, monkeypatch)
        with genai.Client() as client:
            reply = client.models.generate_content(
                model="local",
                contents="What is the weather in Tokyo and Osaka?",
                config={"tools": [get_weather], "temperature": 0, "max_output_tokens": 200},
            )
    assert asked == ["Tokyo", "Osaka"]
    assert "18" in reply.text
    assert "21" in reply.text
