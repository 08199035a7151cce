import json

import pytest
from click.testing import CliRunner

import toolwire as tw
from tests.driving import DIALECTS, calls
from toolwire.cli import main
from toolwire.dialects.parsing import decode_request
from toolwire.probing import MOST_REQUESTS, overrides, probe
from toolwire.testing import Fail, Say

TOKYO, OSAKA = ("get_weather", {"city": "Tokyo"}), ("get_weather", {"city": "Osaka"})


def obedient(received):
    request = decode_request(received.body, received.dialect)
    choice = request.choice or tw.ToolChoice("auto")
    if choice.mode in ("any", "force"):
        return calls((choice.tool_name or "get_time", {"city": "Tokyo"}))
    if request.tools and choice.mode == "auto":
        return calls(TOKYO, OSAKA) if choice.parallel else calls(TOKYO)
    return Say('{"code": "k7"}' if request.output else "Hello.")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_model_that_is_as_its_profile_says_needs_no_override(mock_provider, dialect):
    mock_provider.responder = obedient
    assert overrides(probe(mock_provider.model(dialect))) == {}
    assert len(mock_provider.requests) <= MOST_REQUESTS


def test_a_stale_rule_is_found_in_both_directions(mock_provider):
    mock_provider.responder = obedient
    stale = {"forced_choice": "native", "structured_output": "never"}
    findings = list(probe(mock_provider.model("anthropic:claude-sonnet-5-6", profile=stale)))
    assert overrides(findings) == {"forced_choice": "words", "structured_output": "always"}
    assert (findings[1].seen, "not supported" in findings[1].detail) == ("refused", True)


@pytest.mark.parametrize(
    ("step", "code", "words"), [(Say("No."), 1, "made no call"), (Fail(401), 3, "key")]
)
def test_a_model_that_cannot_be_probed(mock_provider, step, code, words):
    mock_provider.script(step)
    result = CliRunner().invoke(main, ["probe", "--model", "gemini:gemini-3.8-flash"])
    assert (result.exit_code, len(mock_provider.requests)) == (code, 1)
    assert "up to 8 requests" in result.stderr
    assert words in result.stderr


def test_llama_servers_quirks_are_found(llama_server):
    arguments = ["--model", "openai-chat:granite", "--base-url", f"{llama_server}/v1"]
    result = CliRunner().invoke(
        main, ["probe", *arguments, "--max-tokens", "80", "--format", "json"]
    )
    assert result.exit_code == 1
    known = tw.Model("llama-cpp:granite").profile
    rules = ("forced_choice", "none_choice", "serial_choice", "structured_output")
    assert json.loads(result.stdout)["profile"] == {rule: getattr(known, rule) for rule in rules}
