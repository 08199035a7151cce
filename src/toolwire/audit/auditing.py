"""`audit`: sources and targets in, a report out."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from toolwire.audit.cases import Case, Reading
from toolwire.audit.report import SEVERITIES, Finding, Report, Target
from toolwire.audit.sources import read_loaded, read_source
from toolwire.audit.targets import audit_target
from toolwire.core.errors import InputError
from toolwire.core.wording import counted, listed
from toolwire.profiles.models import model_data, target_profile


def audit(
    *sources: Any,
    to: str | Iterable[str] = (),
    tools: Iterable[Any] = (),
    samples: Mapping[str, Any] | Iterable[tuple[str, Any]] = (),
    as_is: bool = False,
    separate: bool = False,
) -> Report:
    """What each target in `to` would change, weaken or refuse. Nothing is sent.

    A source is a path, a request, or a list of tools, and is never run. `tools` names what
    `load_tools` should run. Tools outside any request count as one set, unless `separate`.
    `samples` are arguments by tool name. `as_is` makes an error of each declaration that would
    be refused if sent unchanged.

    >>> report = audit([{"name": "files.read"}], to="anthropic")
    >>> report.targets["anthropic"].verdict, report.targets["anthropic"].refused_as_is
    ('ship', ['files.read'])
    """
    names = [to] if isinstance(to, str) else list(to) or _main_targets()
    profiles = {name: target_profile(str(name)) for name in names}
    tools = [tools] if isinstance(tools, str | os.PathLike) else list(tools)
    if not sources and not tools:
        raise InputError("There is nothing to audit. Name a file of tools, requests or Python.")
    reading = _gather([*map(read_source, sources), *map(read_loaded, tools)], separate)
    declared = {getattr(e.tool, "name", None) for case in reading.cases for e in case.entries}
    asked = list(samples.items() if isinstance(samples, Mapping) else samples)
    for name, _ in asked:
        if name not in declared:
            known = listed(sorted(filter(None, declared)), 20) or "none"
            raise InputError(f"A sample names {name!r}, which is not declared. Declared: {known}.")
    try:
        targets = {
            name: audit_target(reading, profile, asked, as_is) for name, profile in profiles.items()
        }
    except RecursionError:
        raise InputError("A source or a sample is nested too deeply to audit.") from None
    files = [os.fspath(s) for s in (*sources, *tools) if isinstance(s, str | os.PathLike)]
    return Report(targets, _top_change(targets), files, len(declared - {None}))


def _main_targets() -> list[str]:
    """For each provider's main model, the first dialect that reaches it."""
    dialects: dict[str, str] = {}
    for family in model_data()["families"].values():
        if "main" in family:
            dialects.setdefault(family["main"], family["dialect"])
    return list(dialects.values())


def _gather(readings: list[Reading], separate: bool) -> Reading:
    whole = Reading()
    for reading in readings:
        whole.extend(reading)
    sets = [reading.loose for reading in readings] if separate else [whole.loose]
    whole.cases += [Case(entries, entries[0].place) for entries in sets if entries]
    return whole


def _top_change(targets: dict[str, Target]) -> str:
    """The fix for what blocks, or else for what is refused, or else for the most warnings."""
    groups: dict[tuple[str, str], list[tuple[str, Finding]]] = defaultdict(list)
    for name, target in targets.items():
        for each in target.findings:
            if each.severity != "info":
                groups[each.code, each.fix].append((name, each))
    if not groups:
        if any(target.rewrites for target in targets.values()):
            return "Change nothing: toolwire makes every rewrite for you, and none loses meaning."
        return "Change nothing: only the envelope differs."

    def worth(group: list[tuple[str, Finding]]) -> tuple[int, bool, bool, int]:
        code = group[0][1].code
        gravity = min(SEVERITIES.index(each.severity) for _, each in group)
        blocks = gravity == 0 and code != "refused-as-is"
        return -gravity, blocks, code == "refused-as-is", len(group)

    best = max(groups.values(), key=worth)
    first = best[0][1]
    places = dict.fromkeys(
        f"{each.tool}{each.path}" if each.tool else each.path if each.section == "code" else ""
        for _, each in best
    )
    features = [f for name, _ in best for f in targets[name].features if f in first.message]
    subject = first.path.lstrip("/") if first.code == "server-state" else first.code
    where = listed(filter(None, places), 2) or listed(features or [subject], 2)
    fix = first.fix[0].lower() + first.fix[1:].rstrip(".")
    gain = counted(len(best), "blocker" if worth(best)[1] else "finding")
    return f"To clear {gain} on {listed(name for name, _ in best)} ({where}), {fix}."
