"""A report as SARIF 2.1.0, for code scanning."""

from collections import defaultdict
from pathlib import PurePath
from urllib.parse import quote

from msgspec import to_builtins

from toolwire.audit.report import Finding, Report
from toolwire.core.json import JSON, valid_text

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)


def as_sarif(report: Report) -> JSON:
    """One run. A finding that several targets share is one result."""
    targets: dict[Finding, list[str]] = defaultdict(list)
    for name, target in report.targets.items():
        for finding in target.findings:
            targets[finding].append(name)
    fixes = {finding.code: finding.fix for finding in reversed(targets)}
    rules = [{"id": code, "help": {"text": fix}} for code, fix in sorted(fixes.items())]
    run = {
        "tool": {"driver": {"name": "toolwire", "rules": rules}},
        "results": [_result(finding, names) for finding, names in targets.items()],
        "properties": {
            "verdicts": {name: target.verdict for name, target in report.targets.items()},
            "topChange": report.top_change,
        },
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _result(finding: Finding, targets: list[str]) -> JSON:
    name = f"{finding.tool or ''}{finding.path}" or finding.code
    location: JSON = {"logicalLocations": [{"fullyQualifiedName": name}]}
    if finding.file:
        path = PurePath(valid_text(finding.file))
        uri = f"{'file://' if path.is_absolute() else ''}{quote(path.as_posix())}"
        location["physicalLocation"] = {
            "artifactLocation": {"uri": uri},
            "region": {"startLine": finding.line or 1},
        }
    text = f"{name} on {', '.join(targets)}: {finding.message} Fix: {finding.fix}"
    return {
        "ruleId": finding.code,
        "level": "note" if finding.severity == "info" else finding.severity,
        # In a SARIF message, brackets make a link.
        "message": {"text": text.replace("[", r"\[").replace("]", r"\]")},
        "locations": [location],
        "properties": {"targets": targets, "evidence": to_builtins(finding.evidence)},
    }
