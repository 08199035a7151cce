"""What an audit found. As JSON, a report has exactly these fields."""

from typing import Any, Literal, get_args

from msgspec import Struct

from toolwire.core.errors import InputError
from toolwire.core.json import JSON
from toolwire.core.tools import Dialect
from toolwire.core.wording import counted
from toolwire.schema.enforcement import Constraint

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
Verdict = Literal["ship", "needs-router", "blocked-by-feature"]
Section = Literal["declarations", "request", "choice", "limits", "strict", "code"]


class Place(Struct, frozen=True):
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file or ""


class Basis(Struct, frozen=True):
    """The rule behind a finding, why it is believed, and what breaking it returns, if known."""

    rule: str
    grade: str
    date: str
    error: str | None = None


class Finding(Struct, frozen=True):
    """`path` points into the schema when `tool` is set, and else into the request or the code."""

    code: str
    severity: Severity
    tool: str | None
    path: str
    message: str
    fix: str
    section: Section
    evidence: Basis
    file: str | None = None
    line: int | None = None


class Ported(Struct, frozen=True):
    """One tool on one target."""

    tool: str
    sent_as: str
    #: Where the name and the schema stood, and where they stand now. Only those that moved.
    renames: dict[str, str]
    rewrites: int
    refused_as_is: bool
    #: `off` where strict mode is neither asked for nor the default.
    strict: Literal["kept", "weakened", "lost", "off"]
    constraints: list[Constraint]
    before: JSON
    after: JSON


class Responses(Struct, frozen=True):
    """Where a call's arguments stand in a reply, and a result in the next request."""

    arguments: str
    parsed_by: Literal["you", "provider"]
    result: str


class Choices(Struct, frozen=True):
    #: By each choice in the sources, the request fields that carry it.
    current: dict[str, JSON]
    #: By each mode that the target lacks, what toolwire does about it.
    missing: dict[str, str]


class Limit(Struct, frozen=True):
    """`limit` is None where the provider states none."""

    name: str
    used: int
    limit: int | None
    evidence: Basis | None = None


class Sample(Struct, frozen=True):
    """Who stops these arguments first: nobody, if they are valid."""

    tool: str
    arguments: Any
    stopped_by: Literal["provider", "toolwire"] | None
    problem: str | None = None


class Target(Struct, frozen=True, kw_only=True):
    verdict: Verdict
    #: What stands in the way of `ship`.
    features: list[str]
    model: str | None
    dialect: Dialect
    #: The changes that toolwire makes, those of the envelope aside.
    rewrites: int
    refused_as_is: list[str]
    findings: list[Finding]
    declarations: list[Ported]
    responses: Responses
    tool_choice: Choices
    limits: list[Limit]
    samples: list[Sample]


class Report(Struct, frozen=True):
    #: By target, as it was given.
    targets: dict[str, Target]
    top_change: str
    sources: list[str]
    tools: int
    version: int = 1

    def __repr__(self) -> str:
        verdicts = ", ".join(f"{name} {target.verdict}" for name, target in self.targets.items())
        return f"<Report of {counted(self.tools, 'tool')}: {verdicts}>"

    def fails(self, on: Severity = "error") -> bool:
        """Whether a finding is at least as severe as `on`. All verdicts but `ship` have errors."""
        if on not in SEVERITIES:
            raise InputError(f"Severity {on!r} is unknown. Use one of: {', '.join(SEVERITIES)}.")
        failing = SEVERITIES[: SEVERITIES.index(on) + 1]
        return any(f.severity in failing for t in self.targets.values() for f in t.findings)
