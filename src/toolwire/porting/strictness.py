"""Chooses which schemas go out in strict mode, within a request's budgets."""

from collections.abc import Collection
from operator import le

from msgspec import Struct

from toolwire.core.errors import InputError
from toolwire.core.json import JSON
from toolwire.profiles.profile import Profile
from toolwire.profiles.schema_rules import schema_rules
from toolwire.schema.lowering import Lowered, lower


class Lowering(Struct):
    """A schema as it will be sent."""

    declared: JSON
    #: How an error names the schema.
    owner: str
    lowered: Lowered
    strict: bool
    #: Why strict mode was asked for and is not used, and the code of that note.
    refusal: tuple[str, str] | None = None
    #: Its tool is deferred, so the model may never see it.
    deferred: bool = False


def lower_for(
    profile: Profile,
    schema: JSON,
    strict: bool | None,
    owner: str,
    rules: str | None = None,
    reencode: bool = True,
) -> Lowering:
    """`schema` in strict mode if that is asked for, or is the default and costs nothing.

    `rules` replace the profile's schema rules, in either mode.
    """
    refusal = None
    if strict or (strict is None and profile.strict_by_default):
        why = f"{profile.label} has no strict mode"
        if profile.strict_schema:
            lowered = _lower(schema, rules or profile.strict_schema, owner)
            if lowered.fits and (not lowered.reencoded or (strict and reencode)):
                return Lowering(schema, owner, lowered, True)
            why = f"Strict mode on {profile.label} cannot hold the schema as it is"
        refusal = ("strict-unavailable", why) if strict else None
    lowered = _lower(schema, rules or profile.schema, owner)
    return Lowering(schema, owner, lowered, False, refusal)


def spend_budgets(profile: Profile, tools: Collection[Lowering], output: Lowering | None) -> bool:
    """Keep as many schemas strict as the budgets allow: the output's first, then the cheapest.

    Deferred tools come last. Says whether any schema was subject to a budget.
    """
    limits = (profile.max_strict_tools, profile.max_strict_optionals, profile.max_strict_unions)
    if not (tools or output) or limits == (None, None, None):
        return False
    if not (strict := [each for each in (output, *tools) if each and each.strict]):
        return False
    room = [float("inf") if limit is None else limit for limit in limits]

    def costs(each: Lowering) -> tuple[int, int, int]:
        # Counting walks the schema, so only what has a limit is counted.
        optionals = 0 if limits[1] is None else each.lowered.optional_count
        unions = 0 if limits[2] is None else each.lowered.union_count
        return int(each is not output), optionals, unions

    if all(map(le, map(sum, zip(*map(costs, strict), strict=True)), room, strict=True)):
        return True

    def rank(each: Lowering) -> tuple[bool, bool, float, str]:
        share = sum(cost / (left or 1) for cost, left in zip(costs(each), room, strict=True))
        return each is not output, each.deferred, share, each.owner

    for each in sorted(strict, key=rank):
        rest = [left - cost for left, cost in zip(room, costs(each), strict=True)]
        if min(rest) >= 0:
            room = rest
            continue
        spent = rest.index(min(rest))
        what = ("strict tools", "optional parameters", "union parameters")[spent]
        each.refusal = ("strict-budget", f"{profile.label} allows {limits[spent]} {what} a request")
        each.lowered, each.strict = _lower(each.declared, profile.schema, each.owner), False
    return True


def _lower(schema: JSON, rules: str, owner: str) -> Lowered:
    try:
        return lower(schema, schema_rules(rules))
    except InputError as error:
        raise InputError(f"{owner}: {error}") from None
