"""A run as headings, tables and sentences of plain text, for each format to escape and lay out."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from toolwire.core.wording import counted
from toolwire.evals.gate import Gate
from toolwire.evals.metrics import LABELS, class_order
from toolwire.evals.results import ENOUGH_CASES, Metrics, Results, Trial

_LISTED = 20


class Section(NamedTuple):
    title: str
    #: The first row is the heading.
    rows: Sequence[Sequence[str]] = ()
    lines: Sequence[str] = ()


def percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"


def _seconds(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f} s"


def _dollars(value: float | None) -> str:
    return "unknown" if value is None else f"${value:.4f}"


_TOTALS: dict[str, Callable[[Metrics], str]] = {
    "Scored": lambda m: f"{m.scored:,}",
    "Provider failures": lambda m: f"{m.provider_failures:,}",
    "Cut at the token limit": lambda m: f"{m.truncated:,}",
    "Latency p50 / p95": lambda m: f"{_seconds(m.latency_p50)} / {_seconds(m.latency_p95)}",
    "Requests": lambda m: f"{m.requests:,}",
    "Tokens in / out": lambda m: f"{m.usage.input_tokens:,} / {m.usage.output_tokens:,}",
    "Cost": lambda m: (
        _dollars(m.cost) + (f" + judge {_dollars(m.judge_cost)}" if m.judge_cost else "")
    ),
}


def comparison(results: Results) -> Section:
    models = results.models.values()
    rows = [["", *results.models]]
    for metric, label in LABELS.items():
        if any(metric in each.intervals for each in models):
            rows.append([label, *(_with_interval(each, metric) for each in models)])
    rows += [[label, *map(cell, models)] for label, cell in _TOTALS.items()]
    return Section(f"{counted(len(results.cases), 'case')}, with 95% intervals", rows)


def _with_interval(metrics: Metrics, metric: str) -> str:
    if metric not in metrics.intervals:
        return "-"
    low, high = metrics.intervals[metric]
    return f"{percent(getattr(metrics, metric))} ({100 * low:.1f}-{100 * high:.1f})"


def per_tool(metrics: Metrics) -> list[list[str]]:
    """The weakest classes first, each with what was chosen in its place."""
    rows = [["Tool", "Expected", "Precision", "Recall", "F1", "Chosen instead"]]
    for name, score in sorted(metrics.tools.items(), key=lambda item: item[1].f1):
        others = [
            (n, other) for other, n in metrics.confusion.get(name, {}).items() if other != name
        ]
        instead = ", ".join(f"{other} {n}" for n, other in sorted(others, reverse=True)[:3])
        shares = map(percent, (score.precision, score.recall, score.f1))
        rows.append([name, str(score.support), *shares, instead])
    return rows


def per_field(metrics: Metrics) -> list[list[str]]:
    """The fields that were ever invalid or wrong, the weakest first."""
    worst = {
        name: min(share for share in (score.validity, score.accuracy) if share is not None)
        for name, score in metrics.fields.items()
    }
    return [["Field", "Valid", "Right", "Compared"]] + [
        [name, percent(score.validity), percent(score.accuracy), str(score.compared)]
        for name, score in sorted(metrics.fields.items(), key=lambda item: worst[item[0]])
        if worst[name] < 1
    ]


def classes(metrics: Metrics) -> list[str]:
    """The axis of the confusion matrix."""
    chosen = {name for row in metrics.confusion.values() for name in row}
    return sorted({*chosen, *metrics.confusion}, key=class_order)


def details(results: Results) -> Iterator[Section]:
    """For each model, a screenful at most of its tools, fields and faults."""
    for name, metrics in results.models.items():
        faults = ", ".join(f"{fault} {count}" for fault, count in metrics.faults.items())
        for title, rows in ("Routing", per_tool(metrics)), ("Weakest fields", per_field(metrics)):
            if len(rows) > 1:
                more = len(rows) - 1 - _LISTED
                lines = [f"and {more} more"] if more > 0 else []
                yield Section(f"{title}: {name}", rows[: _LISTED + 1], lines)
        failed = [trial for trial in results.trials[name] if trial.verdict and trial.verdict.fault]
        if failed:
            yield Section(f"Failures: {name} ({faults})", lines=_cases(results, failed, 10))


def warnings(results: Results) -> list[str]:
    lines = list(results.notes)
    if thin := results.thin_tools:
        counts = ", ".join(f"{name} ({c.positives} and {c.negatives})" for name, c in thin.items())
        lines.append(
            f"Tools with fewer than {ENOUGH_CASES} positives or {ENOUGH_CASES} negatives: "
            f"{counts}. A negative is a case whose `near` names the tool."
        )
    for name, trials in results.trials.items():
        if errors := [trial.error for trial in trials if trial.error]:
            lines.append(
                f"{name}: {counted(len(errors), 'provider failure')}, in no score. --resume asks "
                f"again. The first: {errors[0]}"
            )
    return lines


def gate_sections(results: Results, gate: Gate) -> Iterator[Section]:
    for name, paired in gate.models.items():
        rows = [["", "Baseline", "Now", "Points", "Paired test", ""]]
        for metric, change in paired.changes.items():
            points = f"{100 * (change.after - change.before):+.1f}"
            shares = percent(change.before), percent(change.after)
            mark = "FAILED" if change.failed else ""
            test = "-" if change.after == change.before else _reading(change.p_value)
            rows.append([LABELS[metric], *shares, points, test, mark])
        against = "" if name == paired.baseline_model else f" ({paired.baseline_model})"
        if paired.changes:
            on = counted(paired.paired_cases, "case")
            yield Section(f"{name} against the baseline{against}, on {on}", rows)
        # Of a case's repeats, a failed one has the most to say.
        ranked = sorted(results.trials[name], key=lambda trial: bool(explain(trial)))
        trials = {trial.case: trial for trial in ranked}
        for title, ids in ("Got worse", paired.broke), ("Got better", paired.fixed):
            if ids:
                lines = _cases(results, [trials[case] for case in ids], 50)
                yield Section(f"{title}: {len(ids)}", lines=lines)
    yield Section("Gate passed" if gate else "Gate failed", lines=gate_lines(gate))


def gate_lines(gate: Gate) -> list[str]:
    if not (gate.added or gate.removed or gate.changed):
        return gate.reasons
    return [
        *gate.reasons,
        f"The case set differs from the baseline's: {len(gate.added)} added, {len(gate.removed)} "
        f"removed, {len(gate.changed)} changed. Only the cases in common are compared.",
    ]


def explain(trial: Trial) -> str:
    """Why a trial did not pass, or "" if it did."""
    if trial.verdict is None:
        return trial.error or ""
    fault = trial.verdict.fault
    return (" ".join(trial.verdict.problems) or fault) if fault else ""


def _reading(p_value: float | None) -> str:
    if p_value is None:
        return "-"
    shown = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
    return f"{shown}, {'significant' if p_value < 0.05 else 'may be noise'}"


def _cases(results: Results, trials: list[Trial], most: int) -> list[str]:
    lines = []
    for trial in trials[:most]:
        case = results.cases[trial.case]
        text = (
            f'{trial.case} ({case.place}) "{_brief(case.input, 80)}" {_brief(explain(trial), 200)}'
        )
        lines.append(text.rstrip())
    return lines + ([f"and {len(trials) - most} more"] if len(trials) > most else [])


def _brief(text: str, width: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= width else f"{text[: width - 3]}..."
