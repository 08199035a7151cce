"""From one model's trials to its scores."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from toolwire.client.cost import cost
from toolwire.core.replies import Usage
from toolwire.evals.results import (
    NO_TOOL,
    UNKNOWN_TOOL,
    CaseRecord,
    FieldScore,
    Metrics,
    ToolScore,
    Trial,
    Verdict,
)
from toolwire.evals.statistics import bootstrap, percentile, wilson

Pair = tuple[str, str]
#: The metrics that are compared and gated, with their headings.
LABELS = {
    "routing_accuracy": "Routing accuracy",
    "macro_f1": "Macro F1",
    "argument_accuracy": "Argument accuracy",
    "schema_validity": "Schema validity",
    "hallucinated_tool_rate": "Hallucinated tools",
    "task_success": "Task success",
    "pass_rate": "Pass rate",
}
#: For each metric that is a share, what one verdict adds to it.
_OBSERVATIONS: dict[str, Callable[[Verdict], Sequence[bool | None]]] = {
    "routing_accuracy": lambda verdict: [verdict.routed],
    "argument_accuracy": lambda verdict: [verdict.arguments],
    "schema_validity": lambda verdict: verdict.valid,
    "hallucinated_tool_rate": lambda v: [] if v.routed is None else [v.hallucinated],
    "task_success": lambda verdict: [verdict.task],
    "pass_rate": lambda verdict: [verdict.fault is None],
}


def observations(metric: str, trials: Iterable[Trial]) -> dict[str, list[bool]]:
    """By case, the hits and misses behind a share. Cases that do not measure it are left out."""
    observe, found = _OBSERVATIONS[metric], defaultdict(list)
    for trial in trials:
        for value in observe(trial.verdict) if trial.verdict else ():
            if value is not None:
                found[trial.case].append(value)
    return dict(found)


def value_of(metric: str, trials: Sequence[Trial]) -> float | None:
    if metric == "macro_f1":
        pairs = _confusion(trials)
        return _macro_f1(pairs) if pairs else None
    return share([hit for hits in observations(metric, trials).values() for hit in hits])


def steady_macro_f1(trials: Sequence[Trial]) -> float | None:
    """Macro F1 over the expected classes only, so that one stray call cannot add a class."""
    return share(
        [score.f1 for score in _class_scores(_confusion(trials)).values() if score.support]
    )


def share(hits: Sequence[float]) -> float | None:
    return sum(hits) / len(hits) if hits else None


def summarise(trials: Sequence[Trial], cases: Mapping[str, CaseRecord]) -> Metrics:
    """Provider failures count towards requests, tokens and cost, and towards no score."""
    scored = [(trial, trial.verdict) for trial in trials if trial.verdict]
    values = {metric: value_of(metric, trials) for metric in LABELS}
    attempts = [attempt for trial in trials for attempt in trial.answer.attempts]
    judging = [attempt for trial in trials for attempt in trial.judge_attempts]
    seconds = [trial.answer.seconds for trial, _ in scored]
    pairs = _confusion(trials)
    confusion: dict[str, dict[str, int]] = defaultdict(dict)
    for expected, chosen in sorted(pairs, key=lambda pair: [*map(class_order, pair)]):
        confusion[expected][chosen] = pairs[expected, chosen]
    valid = _grouped(field for _, verdict in scored for field in verdict.valid_fields)
    right = _grouped(field for _, verdict in scored for field in verdict.right_fields)
    tags = _grouped((tag, v.fault is None) for trial, v in scored for tag in cases[trial.case].tags)
    return Metrics(
        **values,
        intervals={
            metric: _interval(metric, value, trials)
            for metric, value in values.items()
            if value is not None
        },
        scored=len(scored),
        provider_failures=len(trials) - len(scored),
        truncated=sum(trial.answer.stop == "length" for trial, _ in scored),
        faults=dict(Counter[str](v.fault for _, v in scored if v.fault).most_common()),
        latency_p50=percentile(seconds, 0.5),
        latency_p95=percentile(seconds, 0.95),
        requests=len(attempts),
        usage=sum((attempt.usage for attempt in attempts), Usage()),
        cost=cost(attempts),
        judge_cost=cost(judging) if judging else None,
        confusion=dict(confusion),
        tools=_class_scores(pairs),
        fields={
            name: FieldScore(share(valid[name]), share(right[name]), len(right[name]))
            for name in sorted({*valid, *right})
        },
        tags={tag: sum(hits) / len(hits) for tag, hits in sorted(tags.items())},
    )


def class_order(name: str) -> tuple[bool, str]:
    return name in (NO_TOOL, UNKNOWN_TOOL), name


def _interval(metric: str, value: float, trials: Sequence[Trial]) -> tuple[float, float]:
    if metric != "macro_f1":
        return wilson(value, len(observations(metric, trials)))
    by_case: dict[str, tuple[Pair, ...]] = {}
    for trial in trials:
        if trial.verdict and trial.verdict.pairs:
            by_case[trial.case] = (*by_case.get(trial.case, ()), *trial.verdict.pairs)

    def macro_f1(drawn: Counter[tuple[Pair, ...]]) -> float:
        total: Counter[Pair] = Counter()
        for pairs, times in drawn.items():
            for pair in pairs:
                total[pair] += times
        return _macro_f1(total)

    low, high = bootstrap(list(by_case.values()), macro_f1)
    if low == high:  # Resampling cannot find a doubt where every case went the same way.
        return wilson(value, len(by_case))
    return min(low, value), max(high, value)


def _confusion(trials: Iterable[Trial]) -> Counter[Pair]:
    return Counter(pair for trial in trials if trial.verdict for pair in trial.verdict.pairs)


def _class_scores(pairs: Counter[Pair]) -> dict[str, ToolScore]:
    """For each class that is expected or chosen. A made-up name is a miss, and no class."""
    expected, chosen = Counter[str](), Counter[str]()
    for (wanted, got), count in pairs.items():
        expected[wanted] += count
        chosen[got] += count
    return {
        name: ToolScore(
            precision=pairs[name, name] / chosen[name] if chosen[name] else None,
            recall=pairs[name, name] / expected[name] if expected[name] else None,
            f1=2 * pairs[name, name] / (expected[name] + chosen[name]),
            support=expected[name],
        )
        for name in sorted({*expected, *chosen} - {UNKNOWN_TOOL}, key=class_order)
    }


def _macro_f1(pairs: Counter[Pair]) -> float:
    scores = _class_scores(pairs).values()
    return sum(score.f1 for score in scores) / max(len(scores), 1)


def _grouped(items: Iterable[tuple[str, bool]]) -> dict[str, list[bool]]:
    groups = defaultdict(list)
    for name, hit in items:
        groups[name].append(hit)
    return groups
