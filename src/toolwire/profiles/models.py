"""Finds a model's profile from its name."""

import re
import tomllib
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
lazy from difflib import get_close_matches

import msgspec

from toolwire.core.errors import InputError
from toolwire.core.json import JSON
from toolwire.core.tools import DIALECTS
from toolwire.profiles.profile import Evidence, Profile
lazy from toolwire.profiles.providers import provider_for, providers
lazy from toolwire.profiles.schema_rules import schema_rules

__all__ = ["Profile", "model_data", "override", "profile_for", "target_profile", "vendor_of"]

RULES = tuple(
    f for f in Profile.__struct_fields__ if f not in ("name", "dialect", "model", "evidence")
)
_PATTERNS = ("name_pattern", "id_pattern", "media", "media_urls", "result_media")
# `4.6` or `4-6`, but not a date (`20250514`, `05-06`), a size (`20b`) or a revision (`v1`).
_VERSION = re.compile(r"(?<![\dv])([1-9]\d?)(?:[.-](0|[1-9]\d?)(?![\db]))?(?![\db])")
_NEWEST = (99, 99)
# What follows the colon in Ollama's `mistral:7b`, which names no provider.
_TAG = re.compile(r"latest|instruct|text|v?\d|$")


@cache
def model_data(name: str = "models") -> JSON:
    """The contents of a file in `data`. Shared, so do not change it."""
    return tomllib.loads((Path(__file__).parent / "data" / f"{name}.toml").read_text("utf-8"))


def profile_for(
    family: str, model: str | None, overrides: Mapping[str, Any] | None = None
) -> Profile:
    """The rules for `model` on a provider of `family`, with the user's `overrides` on top.

    >>> profile_for("anthropic", "us.anthropic.claude-sonnet-4-5-20250929-v1:0").forced_choice
    'native'
    >>> profile_for("anthropic", "claude-sonnet-9").forced_choice
    'words'
    """
    profile = _profile(family, model)
    return override(profile, overrides, Evidence("user")) if overrides else profile


@lru_cache(256)
def target_profile(target: str, model: str | None = None) -> Profile:
    """The profile of `provider:name`, or of a dialect with `model` or else its main model."""
    if target in DIALECTS:
        if model and ":" in model and (prefixed := _prefixed(model, target)):
            return prefixed
        return _profile(target, model or model_data()["families"][target]["main"])
    if target == "openai":
        raise InputError("OpenAI has two dialects. Say 'openai-chat' or 'openai-responses'.")
    if ":" not in target and target != "local":
        raise InputError(
            f"Target {target!r} is unknown. Use provider:name, or one of: {', '.join(DIALECTS)}."
        )
    provider, name = provider_for(target)
    name = (model or "").removeprefix(f"{provider.name}:") or name
    return _profile(provider.profile, name)


def _prefixed(model: str, dialect: str) -> Profile | None:
    """The profile of `model`, if it is `provider:name` and that provider speaks `dialect`."""
    prefix, _, name = model.partition(":")
    for provider in providers().values():
        named = prefix.lower() in (provider.name, provider.name.partition("-")[0])
        if named and provider.dialect == dialect and not _TAG.match(name):
            return _profile(provider.profile, name)
    return None


def elsewhere(profile: Profile, takes: Callable[[Profile], object]) -> str:
    """A sentence to end a refusal with, if other targets of the vendor's would take the thing."""
    found = [name for name in profile.alternatives if takes(target_profile(name))]
    # A dialect's main model speaks for its others.
    found = [name for name in found if name.rpartition(":")[0] not in found]
    return f" {' or '.join(found)} can take it." if found else ""


@lru_cache(256)
def vendor_of(model: str | None) -> str | None:
    """Whose model this is, if its name says so."""
    series = model_data()["series"]
    return next((vendor for vendor in series if _selects(vendor, model)), None)


def override(profile: Profile, rules: Mapping[str, Any], evidence: Evidence) -> Profile:
    """A copy of `profile` with other values for some `rules`."""
    if not isinstance(rules, Mapping):
        raise InputError("Profile overrides are a dict of rules, such as {'max_tools': 64}.")
    for rule in rules:
        if rule not in RULES:
            close = get_close_matches(str(rule), RULES, 3)
            raise InputError(f"Profile rule {rule!r} is unknown. Try: {', '.join(close or RULES)}.")
    sources = profile.evidence | dict.fromkeys(rules, evidence)
    try:
        fields = msgspec.structs.asdict(profile) | dict(rules) | {"evidence": sources}
        changed = msgspec.convert(msgspec.to_builtins(fields), Profile)
        for rule in _PATTERNS:
            re.compile(getattr(changed, rule))
    except (msgspec.ValidationError, TypeError) as error:
        raise InputError(f"A profile override has the wrong type: {error}.") from None
    except re.error as error:
        raise InputError(f"Profile rule {rule!r} is no regular expression: {error}.") from None
    for name in filter(None, (changed.schema, changed.strict_schema, changed.output_schema)):
        schema_rules(name)
    return changed


@lru_cache(256)
def _profile(family: str, model: str | None) -> Profile:
    data = model_data()
    if family not in data["families"]:
        known = ", ".join(data["families"])
        raise InputError(f"Profile {family!r} is unknown. Use one of: {known}.")
    row = data["families"][family]
    groups = {family, *row.get("like", ())}
    fields: JSON = {"name": family, "dialect": row["dialect"], "model": model, "evidence": {}}
    for block in data["rules"]:
        if groups.isdisjoint(block["for"]):
            continue
        if "models" in block and not any(_selects(each, model) for each in block["models"]):
            continue
        grade, date = block["evidence"].split()
        for rule, value in block.items():
            if rule not in ("for", "models", "evidence", "errors"):
                # TOML has no null.
                fields[rule] = None if value == "unset" else value
                error = block.get("errors", {}).get(rule, "")
                fields["evidence"][rule] = Evidence(grade, date, error)
    return msgspec.convert(fields, Profile)


def _selects(selector: str, model: str | None) -> bool:
    """Whether `model` fits `PATTERN`, `PATTERN FIRST..` or `PATTERN FIRST..LAST`."""
    if model is None:
        return False
    pattern, _, versions = selector.partition(" ")
    name = model.lower()[:512]
    found = re.search(rf"(?<![a-z0-9])(?:{model_data()['series'].get(pattern, pattern)})", name)
    if not found or not versions:
        return bool(found)
    first, _, last = versions.partition("..")
    return _version(first or "1") <= _version(name[found.start() :]) <= _version(last)


def _version(text: str) -> tuple[int, int]:
    found = _VERSION.search(text)
    return (int(found[1]), int(found[2] or 0)) if found else _NEWEST
