import re

import pytest

from toolwire.core.errors import BadRequestError, InputError, RateLimitError
from toolwire.core.messages import Message, Origin
from toolwire.profiles.models import RULES, model_data, profile_for
from toolwire.profiles.providers import providers
from toolwire.profiles.recovery import adaptation
from toolwire.profiles.schema_rules import rule_names


def rules(family, model):
    profile = profile_for(family, model)
    return {rule: getattr(profile, rule) for rule in RULES if rule != "request_cache_marker"}


@pytest.mark.parametrize(
    ("family", "name", "like", "unlike"),
    [
        ("anthropic", "claude-sonnet-4-5-20250929", "claude-sonnet-4-5", "claude-sonnet-4-6"),
        ("anthropic", "us.anthropic.claude-opus-4-6-v1:0", "claude-opus-4-6", "claude-opus-4-7"),
        ("anthropic", "claude-haiku-4-5@20251001", "claude-haiku-4-5", "claude-haiku-5-5"),
        ("anthropic", "claude-sonnet-4-20250514", "claude-sonnet-4-0", "claude-sonnet-4-5"),
        ("anthropic", "claude-3-5-sonnet-latest", "claude-3-haiku", "claude-sonnet-4-0"),
        ("anthropic", "claude-opus-7", "claude-opus-5-6", "claude-opus-5-5"),
        ("anthropic", "claude-opus-5-2", "claude-opus-5", "claude-opus-5-5"),
        ("anthropic", "claude-haiku-6", "claude-haiku-5-5", "claude-sonnet-5-5"),
        ("openai-chat", "gpt-5-2025-08-07", "gpt-5", "gpt-5.2"),
        ("openai-chat", "ft:gpt-4o-mini-2024-07-18:acme::9", "gpt-4.1", "o3"),
        ("openai-chat", "gpt-oss-20b", "granite-4.0-350m", "gpt-5"),
        ("openai-responses", "openai.GPT-5.6-luna", "gpt-6-luna", "gpt-6-astra"),
        ("openai-responses", "gpt-7-sol", "gpt-6.2-sol", "gpt-6-sol"),
        ("gemini", "models/gemini-2.5-pro-preview-05-06", "gemini-2.5-pro", "gemini-2.5-flash"),
        ("gemini", "gemini-flash-latest", "gemini-3.8-flash", "gemini-3.6-flash"),
        ("gemini", "gemini-helium", "gemini-4-neon", "gemini-4-carbon"),
    ],
)
def test_a_name_gets_the_nearest_known_version(family, name, like, unlike):
    assert rules(family, name) == rules(family, like) != rules(family, unlike)


def test_an_unknown_model_gets_lenient_rules():
    profile = profile_for("openai-chat", "granite")
    assert (profile.strict_by_default, profile.max_tools, profile.efforts) == (False, None, None)


def test_every_provider_has_a_profile_of_its_dialect():
    for provider in providers().values():
        profile = profile_for(provider.profile, None)
        assert profile.dialect == provider.dialect
        assert {profile.schema, profile.strict_schema} <= {None, *rule_names()}


def test_every_rule_is_known_graded_and_dated():
    data = model_data()
    groups = {g for name, row in data["families"].items() for g in (name, *row.get("like", ()))}
    for block in data["rules"]:
        grades = "recorded|sdk|docs|reports|libraries|unverified"
        assert re.fullmatch(rf"({grades}) 20\d\d-\d\d", block["evidence"])
        assert set(block["for"]) <= groups
        assert block.keys() - {"for", "models", "evidence", "errors"} <= set(RULES)
        assert block.get("errors", {}).keys() <= block.keys()


def test_a_limit_carries_the_providers_error():
    evidence = profile_for("gemini", "gemini-3.8-flash").evidence["max_tools"]
    assert (evidence.grade, "At most 512" in evidence.error) == ("sdk", True)


def test_an_override_wins_and_leaves_the_shared_profile_alone():
    profile = profile_for("openai-chat", "gpt-5", {"max_tools": None, "efforts": ["low"]})
    assert (profile.max_tools, profile.efforts) == (None, ("low",))
    assert profile.evidence["max_tools"].grade == "user"
    assert profile_for("openai-chat", "gpt-5").max_tools == 128


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"max_tool": 3}, "'max_tool' is unknown. Try: max_tools"),
        ({"max_tools": "3"}, "Expected `int.*max_tools"),
        ({"forced_choice": False}, "forced_choice"),
        ({"id_pattern": "("}, "'id_pattern' is no regular expression"),
        ({"schema": "loose"}, "No schema rules are called 'loose'"),
        (["max_tools"], "a dict of rules"),
    ],
)
def test_a_bad_override_is_explained(overrides, message):
    with pytest.raises(InputError, match=message):
        profile_for("anthropic", None, overrides)


@pytest.mark.parametrize(
    ("message", "rule", "value"),
    [
        ('tool_choice: type "tool" and "any" are not supported here', "forced_choice", "words"),
        ("The compiled grammar is too large.", "strict_schema", None),
        ("It does not support assistant message prefill", "final_assistant_turn", False),
    ],
)
def test_a_known_refusal_adapts_the_profile_once(message, rule, value):
    error = BadRequestError(message)
    profile, note = adaptation(profile_for("anthropic", "claude-sonnet-4-5"), error)
    assert (getattr(profile, rule), note.code) == (value, "adapted")
    assert adaptation(profile, error) is None


def test_every_adaptation_changes_a_profile():
    profile = profile_for("openai-chat", "unknown")
    turn = Message("assistant", (), Origin("openai-chat"))
    for known in model_data()["adaptations"]:
        assert adaptation(profile, BadRequestError(known["errors"][0]), [turn]), known["so"]


@pytest.mark.parametrize("error", [BadRequestError("No."), RateLimitError("Too many strict tools")])
def test_other_errors_adapt_nothing(error):
    assert adaptation(profile_for("anthropic", "claude-opus-5"), error) is None
