"""Everything that an audit says of one target."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

from msgspec.structs import replace

from toolwire.audit import wire_facts
from toolwire.audit.as_is import budget_basis, refusals, rules_for
from toolwire.audit.cases import Case, Reading
from toolwire.audit.catalogue import from_note
from toolwire.audit.dry_run import DryRun, Pair
from toolwire.audit.enforcing import constraints, limits, try_sample
from toolwire.audit.report import (
    SEVERITIES,
    Choices,
    Finding,
    Limit,
    Ported,
    Sample,
    Target,
    Verdict,
)
from toolwire.core.errors import InputError
from toolwire.core.json import JSON, dumps
from toolwire.core.notes import Note
from toolwire.dialects.codec import codec
from toolwire.porting.plan import Plan
from toolwire.porting.tools import is_strict_unasked
from toolwire.profiles.profile import Profile
from toolwire.schema.enforcement import Constraint

Samples = Sequence[tuple[str, Any]]
_REFUSED = ("refused-as-is", "duplicate-name")
#: A report holds each declaration, and indented JSON grows with the square of its depth.
_MAX_DEPTH = 256


def audit_target(reading: Reading, profile: Profile, samples: Samples, as_is: bool) -> Target:
    survey = _Survey(profile, samples)
    for case in reading.cases:
        survey.add(case)
    run = survey.run
    changes = _distinct(survey.changes)
    refused = [
        replace(each, severity="error") if as_is and each.code == "refused-as-is" else each
        for each in _distinct(survey.refusals)
    ]
    in_sources = [
        replace(each, severity="info") if home == profile.dialect else each
        for each, home in dict.fromkeys(reading.findings)
    ]
    invalid = [each.code for each in in_sources if each.severity == "error"]
    features = list(dict.fromkeys(run.features + invalid))
    findings = [*_distinct(run.findings), *refused, *changes, *in_sources]
    return Target(
        verdict=_verdict(features),
        features=features,
        model=profile.model,
        dialect=profile.dialect,
        rewrites=sum(map(_is_rewrite, changes)),
        refused_as_is=list(
            dict.fromkeys(f.tool for f in findings if f.tool and f.code in _REFUSED)
        ),
        findings=sorted(findings, key=lambda each: SEVERITIES.index(each.severity)),
        declarations=list(survey.declarations.values()),
        responses=wire_facts.responses(profile.dialect),
        tool_choice=Choices(survey.choices, wire_facts.missing_modes(profile)),
        limits=list(survey.limits.values()),
        samples=survey.samples,
    )


class _Survey:
    def __init__(self, profile: Profile, samples: Samples) -> None:
        self._profile, self._asked = profile, samples
        self._plans: dict[bytes, Plan] = {}
        self.run = DryRun(profile)
        self.changes: list[Finding] = []
        self.refusals: list[Finding] = []
        self.declarations: dict[bytes, Ported] = {}
        self.choices: dict[str, JSON] = {}
        self.limits: dict[str, Limit] = {}
        self.samples: list[Sample] = []

    def add(self, case: Case) -> None:
        # Captured requests mostly share their tools.
        key = dumps(([entry.tool for entry in case.entries], case.blanks, case.request.output))
        if key not in self._plans:
            self._plans[key] = self._add_tools(case)
        sent, changes = self.run.fit(self._plans[key], case)
        self.changes += changes
        choice = case.request.choice
        if sent and choice and (label := wire_facts.choice_label(choice)) not in self.choices:
            self.choices[label] = wire_facts.choice_fields(sent)

    def _add_tools(self, case: Case) -> Plan:
        plan, pairs, changes = self.run.plan(case)
        notes: dict[str | None, list[Note]] = defaultdict(list)
        for note in plan.notes:
            notes[note.tool].append(note)
        self.changes += changes
        for pair in pairs:
            key = dumps((pair.declared, pair.sent))
            if key not in self.declarations:
                self.declarations[key] = self._port(pair, notes[pair.declared.name])
        for limit in limits(pairs, self._profile):
            if limit.used >= self.limits.get(limit.name, limit).used:
                self.limits[limit.name] = limit
        return plan

    def _port(self, pair: Pair, notes: list[Note]) -> Ported:
        profile, tool, sent = self._profile, pair.declared, pair.sent
        if _is_too_deep(pair.entry.wire):
            raise InputError(
                f"Tool {tool.name!r} is nested too deeply to audit: over {_MAX_DEPTH} levels."
            )
        rules = rules_for(tool, profile, strict=bool(sent.strict))
        changes = []
        for note in notes:
            change = from_note(note, pair.entry.place, profile, rules)
            if note.code == "strict-budget":
                change = replace(change, evidence=budget_basis(profile, note))
            changes.append(change)
        refused = list(refusals(pair, profile, notes))
        self.changes += changes
        self.refusals += refused
        self.samples += [
            try_sample(pair, arguments, profile)
            for name, arguments in self._asked
            if name == tool.name
        ]
        held = [] if tool.free_text else constraints(tool.schema, rules)
        before, after = pair.entry.wire, codec(profile.dialect).encode_tools([sent])[0]
        return Ported(
            tool=tool.name,
            sent_as=sent.name,
            renames=wire_facts.renames(tool, before, sent, after),
            rewrites=sum(map(_is_rewrite, changes)),
            refused_as_is=any(each.code == "refused-as-is" for each in refused),
            strict=_strictness(pair, held),
            constraints=held,
            before=before,
            after=after,
        )


def _is_too_deep(wire: JSON) -> bool:
    level: list[Any] = [wire]
    for _ in range(_MAX_DEPTH):
        level = [
            each
            for holder in level
            for each in (holder.values() if isinstance(holder, dict) else holder)
            if isinstance(each, (dict, list, tuple))
        ]
        if not level:
            return False
    return True


def _strictness(pair: Pair, held: list[Constraint]) -> Literal["kept", "weakened", "lost", "off"]:
    if not pair.sent.strict:
        return "lost" if pair.declared.strict or is_strict_unasked(pair.declared) else "off"
    return "kept" if all(each.by == "provider" for each in held) else "weakened"


def _is_rewrite(change: Finding) -> bool:
    return change.code not in ("not-enforced", "unverified-limit")


def _distinct(findings: list[Finding]) -> list[Finding]:
    """Each finding once, at the first place where it was met."""
    first: dict[object, Finding] = {}
    for each in findings:
        first.setdefault((each.code, each.tool, each.path, each.message, each.file), each)
    return list(first.values())


def _verdict(features: list[str]) -> Verdict:
    if not features:
        return "ship"
    return "needs-router" if features == ["too-many-tools"] else "blocked-by-feature"
