"""A report as a page: what is said, and in which order. `rendering` gives it a form."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from difflib import unified_diff
from pathlib import PurePath
from typing import NamedTuple

from toolwire.audit.report import (
    SEVERITIES,
    Finding,
    Limit,
    Place,
    Report,
    Section,
    Target,
)
from toolwire.core.json import JSON
from toolwire.core.wording import counted, listed

#: How many different messages one group of findings shows.
_MESSAGES = 3
#: How many tools or features a verdict names.
_NAMES = 12


class Heading(NamedTuple):
    text: str


class Rows(NamedTuple):
    """Lines of text, by target."""

    lines: dict[str, list[str]]


class Item(NamedTuple):
    title: str
    lines: list[str]


class Diff(NamedTuple):
    lines: list[str]


Block = str | Heading | Rows | Item | Diff


def layout(report: Report, *, diff: bool = False) -> Iterator[Block]:
    def rows(describe: Callable[[Target], Iterable[str]]) -> Rows:
        return Rows({name: list(describe(target)) for name, target in report.targets.items()})

    yield f"Audit of {listed(report.sources) or 'the given tools'}: {counted(report.tools, 'tool')}"
    has_tools = any(target.declarations for target in report.targets.values())
    sections: list[tuple[str, Section | None, Rows | None]] = [
        ("Declarations", "declarations", rows(_declarations) if has_tools else None),
        ("Responses", None, rows(_responses)),
        ("Tool choice", "choice", rows(_choices)),
        ("Limits (used/allowed)", "limits", rows(_limits) if has_tools else None),
        ("Strict mode", "strict", rows(_strictness) if has_tools else None),
        ("The rest of the request", "request", None),
        ("Code", "code", None),
    ]
    for title, section, table in sections:
        blocks: list[Block] = [*filter(None, [table]), *_groups(report, section)]
        if diff and section == "declarations":
            blocks += _diffs(report)
        if blocks:
            yield from (Heading(title), *blocks)
    yield from (Heading("Verdict"), rows(_verdict), f"Top change: {report.top_change}")


def _declarations(target: Target) -> Iterator[str]:
    tools = target.declarations
    moves = dict.fromkeys(f"{old} -> {new}" for t in tools for old, new in t.renames.items())
    yield ", ".join(moves) or "same envelope"
    lossless = [f for f in target.findings if f.section == "declarations" and f.severity == "info"]
    for code, number in Counter(each.code for each in lossless).most_common():
        names = (each.tool or each.path for each in lossless if each.code == code)
        yield f"{code} x{number}: {listed(names, 2)}"


def _responses(target: Target) -> Iterator[str]:
    found = target.responses
    form = "text: you parse it" if found.parsed_by == "you" else "already parsed"
    yield f"call: {found.arguments} ({form})"
    yield f"result: {found.result}"


def _choices(target: Target) -> Iterator[str]:
    choices = target.tool_choice
    for label, fields in list(choices.current.items())[:_MESSAGES]:
        yield f"{label} -> {_compact(fields) if fields else 'left out'}"
    unset = "" if choices.current else "not set; "
    yield unset + (f"lacks {', '.join(choices.missing)}" if choices.missing else "has every mode")


def _limits(target: Target) -> Iterator[str]:
    def shown(limit: Limit) -> str:
        if limit.limit is None:
            return f"{limit.name} {limit.used:,} (no limit)"
        unsure = limit.evidence and limit.evidence.grade == "unverified"
        remark = " (unverified)" if unsure else " (over)" if limit.used > limit.limit else ""
        return f"{limit.name} {limit.used:,}/{limit.limit:,}{remark}"

    yield ", ".join(map(shown, target.limits))


def _strictness(target: Target) -> Iterator[str]:
    states = Counter(tool.strict for tool in target.declarations)
    every = [each.by for tool in target.declarations for each in tool.constraints]
    held = f"provider enforces {every.count('provider'):,} of {counted(len(every), 'constraint')}"
    yield f"{', '.join(f'{number:,} {state}' for state, number in states.most_common())}; {held}"
    for sample in target.samples:
        outcome = f"stopped by {sample.stopped_by}" if sample.stopped_by else "valid"
        yield f"{sample.tool} {_compact(sample.arguments)[:60]}: {outcome}"


def _verdict(target: Target) -> Iterator[str]:
    why = f": {listed(target.features, _NAMES)}" if target.verdict == "blocked-by-feature" else ""
    rewrites = counted(target.rewrites, "rewrite")
    yield f"{target.verdict}{why} ({target.model or target.dialect}, {rewrites})"
    if target.refused_as_is:
        yield f"refused if sent unchanged: {listed(target.refused_as_is, _NAMES)}"
    if unread := sum(each.code == "unread-code" for each in target.findings):
        yield f"not audited: {counted(unread, 'place')} in the code"


def _groups(report: Report, section: Section | None) -> Iterator[Item]:
    """One item for all the findings, on all targets, that share a code and a fix."""
    groups: dict[tuple[int, str, str], list[tuple[str, Finding]]] = defaultdict(list)
    for name, target in report.targets.items():
        for each in target.findings:
            # Lossless rewrites are counted in the rows, and working code needs no remark.
            quiet = each.severity == "info" and section in ("declarations", "code")
            if each.section == section and not quiet:
                groups[SEVERITIES.index(each.severity), each.code, each.fix].append((name, each))
    for (_, code, fix), group in sorted(groups.items(), key=lambda pair: pair[0][0]):
        first = group[0][1]
        names = dict.fromkeys(name for name, _ in group)
        places: dict[str, list[str]] = defaultdict(list)
        targets: dict[str, dict[str, None]] = defaultdict(dict)
        for name, each in group:
            places[each.message].append(_where(each))
            targets[each.message][name] = None
        lines = [
            f"{listed(at, 2)}{_on(targets[message], names)}: {message}".lstrip(": ")
            for message, at in places.items()
        ]
        most = 1 if first.severity == "info" else _MESSAGES
        if len(lines) > most + 1:
            rest = [place for at in list(places.values())[most:] for place in at]
            lines[most:] = [f"Also at {listed(rest, most + 1)}."]
        if first.severity == "error" or code in ("refused-as-is", "strict-budget"):
            errors = {name: each.evidence.error for name, each in group[::-1]}
            lines += [f"{name} answers: {errors[name]}" for name in names if errors[name]]
        if first.severity != "info":
            lines.append(f"Fix: {fix}")
        grades = listed(each.evidence.grade for _, each in group)
        evidence = f"[{grades}, {min(each.evidence.date for _, each in group)[:7]}]"
        yield Item(f"{first.severity} {code}{_on(names, report.targets)} {evidence}", lines)


def _on(some: Collection[str], every: Collection[str]) -> str:
    return "" if len(some) == len(every) else f" on {', '.join(some)}"


def _where(found: Finding) -> str:
    if found.tool:
        return f"{found.tool}{found.path}"
    if found.path.endswith("/tools") and found.section == "limits":
        return ""
    place = Place(found.file and PurePath(found.file).name, found.line)
    return str(place) if found.section == "code" else f"{place} {found.path}".strip()


def _diffs(report: Report) -> Iterator[Block]:
    for name, target in report.targets.items():
        rewrites: dict[str | None, list[str]] = defaultdict(list)
        for each in target.findings:
            rewrites[each.tool].append(f"{each.code} at {each.path or '/'}: {each.message}")
        for tool in target.declarations:
            old, new = (_lines(wire) for wire in (tool.before, tool.after))
            labels = f"{tool.tool} as declared", f"{tool.sent_as} on {name}"
            context = len(old) + len(new)
            lines = list(unified_diff(old, new, *labels, lineterm="", n=context))
            yield Diff(lines or [f"{tool.tool} is unchanged on {name}"])
            if tool.tool in rewrites:
                yield Item(f"{tool.tool} on {name}", rewrites[tool.tool])


def _lines(wire: JSON) -> list[str]:
    return json.dumps(wire, indent=2, ensure_ascii=False).split("\n")


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
