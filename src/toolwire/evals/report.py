"""One self-contained HTML page. Its script builds every element from data, so text stays text."""

from collections.abc import Sequence
from importlib.resources import files

import msgspec

from toolwire.core.json import JSON, dumps
from toolwire.evals import tables
from toolwire.evals.cases import Expected
from toolwire.evals.gate import Gate
from toolwire.evals.results import Call, Results, Trial

#: A matrix with more classes shows those with the most mistakes.
_MOST_CLASSES = 40


def html_report(results: Results, gate: Gate | None = None) -> str:
    """The comparison, a heat map for each model, and every failure."""
    sections = [tables.comparison(results)]
    if gate is not None:
        *compared, verdict = tables.gate_sections(results, gate)
        sections = [verdict, *sections, *compared]
    if warnings := tables.warnings(results):
        sections.append(tables.Section("Notes", lines=warnings))
    data = {
        "sections": [section._asdict() for section in sections],
        "models": [_model(results, name) for name in results.models],
        "failures": [
            _failure(results, name, trial)
            for name, trials in results.trials.items()
            for trial in trials
            if tables.explain(trial)
        ],
    }
    page = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    # Without a "<", nothing in the data can close its element.
    return page.replace("{{data}}", dumps(data).decode().replace("<", "\\u003c"))


def _model(results: Results, name: str) -> JSON:
    metrics = results.models[name]
    classes = tables.classes(metrics)
    mistakes = dict.fromkeys(classes, 0)
    for expected, row in metrics.confusion.items():
        for chosen in row.keys() - {expected}:
            mistakes[expected] += row[chosen]
            mistakes[chosen] += row[chosen]
    shown = set(sorted(classes, key=lambda each: -mistakes[each])[:_MOST_CLASSES])
    axis = [each for each in classes if each in shown]
    return {
        "name": name,
        "classes": axis,
        "hidden": len(classes) - len(axis),
        "matrix": [
            [expected, sum(row.values()), [row.get(chosen, 0) for chosen in axis]]
            for expected, row in metrics.confusion.items()
            if expected in shown
        ],
        "tables": {
            "Precision and recall": tables.per_tool(metrics),
            "Fields with mistakes": tables.per_field(metrics),
            "Tags": [["Tag", "Pass rate"]]
            + [[tag, tables.percent(rate)] for tag, rate in metrics.tags.items()],
        },
    }


def _failure(results: Results, model: str, trial: Trial) -> JSON:
    case, answer, verdict = results.cases[trial.case], trial.answer, trial.verdict
    expected = [_calls(calls) for calls in case.accepted]
    return {
        "model": model,
        "id": trial.case,
        "place": case.place,
        "input": case.input,
        "tags": case.tags,
        "fault": verdict.fault if verdict else "provider_failure",
        "problems": verdict.problems if verdict else [trial.error],
        "pairs": verdict.pairs if verdict else [],
        "expected": "\n\nor\n\n".join(expected),
        "actual": f"{_calls(answer.calls)}\n\n{answer.text}".strip() if answer.given else "",
    }


def _calls(calls: Sequence[Expected | Call]) -> str:
    """As text, since a browser would round a large number."""
    return (
        "\n".join(
            f"{call.tool} {call.args if isinstance(call.args, str) else _indented(call.args)}"
            for call in calls
        )
        or "(no call)"
    )


def _indented(args: JSON) -> str:
    return msgspec.json.format(dumps(args)).decode()
