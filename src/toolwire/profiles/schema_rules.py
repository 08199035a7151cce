"""The schema rules of each provider mode, read from `data/schemas.toml`."""

import tomllib
from functools import cache
from pathlib import Path

import msgspec

from toolwire.core.errors import InputError
from toolwire.core.json import JSON
from toolwire.schema.rules import SchemaRules


def rule_names() -> list[str]:
    """The name of every rule set."""
    return list(_tables())


@cache
def schema_rules(name: str) -> SchemaRules:
    """The rule set called `name`.

    >>> schema_rules("openai-strict").all_required
    True
    """
    if name not in _tables():
        raise InputError(f"No schema rules are called {name!r}. Use {', '.join(rule_names())}.")
    own = dict(_tables()[name])
    base = _tables().get(own.pop("like", ""), {})
    fields = {**base, **own, "name": name}
    for key in ("evidence", "cases"):
        fields[key] = list({row[0]: row for t in (base, own) for row in t.get(key, ())}.values())
    return msgspec.convert(fields, SchemaRules)


@cache
def _tables() -> JSON:
    return tomllib.loads((Path(__file__).parent / "data" / "schemas.toml").read_text("utf-8"))
