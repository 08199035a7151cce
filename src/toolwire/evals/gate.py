"""A run held against a baseline, case by case."""

import os
from collections.abc import Iterable

from msgspec import Struct

from toolwire.core.errors import InputError
from toolwire.core.wording import counted
from toolwire.evals.metrics import LABELS, observations, steady_macro_f1, value_of
from toolwire.evals.results import Results, Trial
from toolwire.evals.statistics import sign_test


class Change(Struct):
    before: float
    after: float
    failed: bool
    #: The paired test: how likely so uneven a change is from noise alone. Macro F1 has none.
    p_value: float | None


class Comparison(Struct):
    """One model against its baseline, on the cases that both runs scored."""

    baseline_model: str
    paired_cases: int
    changes: dict[str, Change]
    #: The ids of cases that pass, or route rightly, less often than before, and more often.
    broke: list[str]
    fixed: list[str]


class Gate(Struct):
    passed: bool
    #: Why it did not pass.
    reasons: list[str]
    models: dict[str, Comparison]
    #: The ids of cases that are not compared, because the two case sets differ.
    added: list[str]
    removed: list[str]
    changed: list[str]

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"<Gate {'passed' if self.passed else 'failed: ' + ' '.join(self.reasons)}>"


def compare(
    results: Results,
    baseline: Results | str | os.PathLike[str],
    *,
    max_drop: float = 2,
    min_overlap: float = 50,
) -> Gate:
    """Fail if a metric is more than `max_drop` points worse, or if a provider failed.

    Fail too if under `min_overlap` percent of the larger case set can be compared. A model is
    held against the baseline's model of the same name, or else against its only one.
    """
    check_limits(max_drop, min_overlap)
    before = baseline if isinstance(baseline, Results) else Results.load(baseline)
    now, then = results.cases, before.cases
    changed = [name for name in now if name in then and now[name].digest != then[name].digest]
    shared = (now.keys() & then.keys()).difference(changed)
    models, reasons = {}, []
    for model, partner in baseline_models(results.models, before).items():
        if failures := results.models[model].provider_failures:
            failed = counted(failures, "provider failure")
            reasons.append(f"{model}: {failed} left the run incomplete.")
        if failures := before.models[partner].provider_failures:
            failed = counted(failures, "provider failure")
            reasons.append(f"{model}: the baseline has {failed}. Redo it.")
        models[model] = _compare(results.trials[model], before, partner, shared, max_drop)
        reasons += [
            f"{model}: {metric} went from {change.before:.1%} to {change.after:.1%}."
            for metric, change in models[model].changes.items()
            if change.failed
        ]
    if not shared:
        reasons.append("The case sets differ wholly, so nothing could be compared.")
    elif 100 * len(shared) < min_overlap * (total := max(len(now), len(then))):
        reasons.append(
            f"Only {len(shared)} of {total} cases could be compared, which is under "
            f"{min_overlap:g}%. Save a baseline of these cases, or lower --min-overlap."
        )
    added, removed = [n for n in now if n not in then], [n for n in then if n not in now]
    return Gate(not reasons, reasons, models, added, removed, changed)


def check_limits(max_drop: float, min_overlap: float) -> None:
    if not max_drop >= 0:
        raise InputError(f"max_drop is in points and must be 0 or more, not {max_drop}.")
    if not 0 <= min_overlap <= 100:
        raise InputError(f"min_overlap is a percentage from 0 to 100, not {min_overlap}.")


def baseline_models(models: Iterable[str], baseline: Results) -> dict[str, str]:
    """For each model, the one in the baseline that it is held against."""
    known = list(baseline.models)
    partners = {model: known[0] if len(known) == 1 else model for model in models}
    if missing := [model for model in partners.values() if model not in known]:
        raise InputError(
            f"The baseline has {', '.join(known)}, but not {missing[0]}. Save one that has it."
        )
    return partners


def _compare(
    trials: list[Trial], baseline: Results, partner: str, shared: set[str], max_drop: float
) -> Comparison:
    runs = baseline.trials[partner], trials
    paired = shared.intersection(*({t.case for t in run if t.verdict} for run in runs))
    then, now = ([trial for trial in run if trial.case in paired] for run in runs)
    changes = {}
    for metric in LABELS:
        if change := _change(metric, then, now, max_drop):
            changes[metric] = change
    passing, routing = _moves("pass_rate", then, now), _moves("routing_accuracy", then, now)
    broke, fixed = ([*dict.fromkeys(a + b)] for a, b in zip(passing, routing, strict=True))
    return Comparison(partner, len(paired), changes, broke, fixed)


def _change(metric: str, then: list[Trial], now: list[Trial], max_drop: float) -> Change | None:
    if metric == "macro_f1":
        before, after, p_value = steady_macro_f1(then), steady_macro_f1(now), None
    else:
        # Better routing gives more cases arguments to get wrong, which is no regression.
        both = observations(metric, then).keys() & observations(metric, now).keys()
        before, after = (
            value_of(metric, [t for t in run if t.case in both]) for run in (then, now)
        )
        p_value = sign_test(*map(len, _moves(metric, then, now)))
    if before is None or after is None:
        return None
    drop = 100 * (after - before if metric == "hallucinated_tool_rate" else before - after)
    return Change(before, after, round(drop, 9) > max_drop, p_value)


def _moves(metric: str, then: list[Trial], now: list[Trial]) -> tuple[list[str], list[str]]:
    """The cases whose share fell, and those whose share rose."""
    before, after = observations(metric, then), observations(metric, now)
    moves = {
        case: sum(hits) * len(before[case]) - sum(before[case]) * len(hits)
        for case, hits in after.items()
        if case in before
    }
    return [c for c in moves if moves[c] < 0], [c for c in moves if moves[c] > 0]
