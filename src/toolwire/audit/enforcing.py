"""How much of a tool's schema a target holds its model to, and the limits on that."""

from collections.abc import Sequence
from typing import Any

from toolwire.audit.as_is import rules_for
from toolwire.audit.catalogue import profile_basis, schema_basis
from toolwire.audit.dry_run import Pair
from toolwire.audit.report import Limit, Sample
from toolwire.core.json import JSON
from toolwire.porting.names import matcher
from toolwire.profiles.profile import Profile
from toolwire.profiles.schema_rules import schema_rules
from toolwire.schema import nodes
from toolwire.schema.checking import Checker
from toolwire.schema.enforcement import Constraint, enforcement
from toolwire.schema.lowering import lower
from toolwire.schema.measuring import depth
from toolwire.schema.normalising import by_content, normalise, parse, serialise
from toolwire.schema.problems import Invalid
from toolwire.schema.rules import SchemaRules
from toolwire.schema.validation import validator

_LONGEST_NAME = 1024
_LAX = SchemaRules("enforces nothing")


def constraints(schema: JSON, rules: SchemaRules) -> list[Constraint]:
    """Who enforces each constraint. Targets that enforce none share the answer."""
    return list(_enforcement(serialise(schema), rules if rules.enforced else _LAX))


@by_content
def _enforcement(text: bytes, rules: SchemaRules) -> list[Constraint]:
    return enforcement(parse(text), rules)


def try_sample(pair: Pair, arguments: Any, profile: Profile) -> Sample:
    """Who stops `arguments`: the provider, if the part of the schema that it enforces does."""
    tool = pair.declared
    try:
        validator(tool.schema).check(arguments)
    except Invalid as invalid:
        problem = str(invalid)
    else:
        return Sample(tool.name, arguments, None)
    rules = rules_for(tool, profile, strict=bool(pair.sent.strict))
    lowered = lower(tool.schema, rules)
    held = normalise(lowered.schema)
    for node in list(nodes.walk(held)):
        for keyword in (node.keys() & nodes.CONSTRAINTS) - rules.enforced:
            branches = node.pop(keyword)
            if keyword == "oneOf" and "anyOf" in rules.enforced:
                node.setdefault("anyOf", branches)
    passes = not rules.enforced or Checker(held).accepts(held, lowered.encode(arguments))
    return Sample(tool.name, arguments, "toolwire" if passes else "provider", problem)


def limits(pairs: Sequence[Pair], profile: Profile) -> list[Limit]:
    """What one request's tools, as declared, use of each limit."""

    def row(name: str, used: int, rule: str) -> Limit:
        return Limit(name, used, getattr(profile, rule), profile_basis(profile, rule))

    tools = [pair.declared for pair in pairs]
    longest = max((len(tool.name) for tool in tools), default=0)
    legal = matcher(profile.name_pattern)
    room = next((n for n in range(1, _LONGEST_NAME) if not legal("a" * (n + 1))), None)
    rows = [
        row("tools", len(tools), "max_tools"),
        Limit("name length", longest, room, profile_basis(profile, "name_pattern")),
    ]
    if profile.strict_schema is None:
        return rows
    rules = schema_rules(profile.strict_schema)
    strict = [
        lower(pair.declared.schema, rules)
        for pair in pairs
        if (pair.declared.strict or pair.sent.strict) and not pair.declared.free_text
    ]
    if rules.limits and strict:
        used = max(depth(each.schema) for each in strict)
        rows.append(Limit("strict depth", used, rules.limits.levels, schema_basis(rules, "limits")))
    if profile.max_strict_tools is not None and strict:
        optionals = sum(each.optional_count for each in strict)
        rows += [
            row("strict tools", len(strict), "max_strict_tools"),
            row("strict optionals", optionals, "max_strict_optionals"),
            row("strict unions", sum(each.union_count for each in strict), "max_strict_unions"),
        ]
    return rows
