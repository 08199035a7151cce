"""Error rates, latency, cost and cache hit rate: overall, by model and by tool."""

from collections import Counter, defaultdict
from math import ceil, fsum

from msgspec import Struct

from toolwire.core.replies import Attempt, Usage
from toolwire.logs.prices import price
from toolwire.logs.reading import LogReader

_NO_USAGE = Usage()
# The caller stopped the request, which is no error of the model's.
_STOPPED = {"Abandoned", "CancelledError", "GeneratorExit", "KeyboardInterrupt", "SystemExit"}


class Figures(Struct, frozen=True):
    """Of runs, of a model's requests or of a tool's calls. None means not known.

    A tool has no tokens of its own: its last six figures are those of the runs that called it.
    """

    count: int
    errors: int
    error_rate: float | None
    error_codes: dict[str, int]
    latency_p50: float | None
    latency_p95: float | None
    input_tokens: int
    output_tokens: int
    cache_hit_rate: float | None
    #: None if any request is unpriced. `known_cost` is that of the others.
    cost: float | None
    known_cost: float | None
    unpriced_requests: int


class Stats(Struct, frozen=True):
    runs: Figures
    statuses: dict[str, int]
    models: dict[str, Figures]
    tools: dict[str, Figures]


def stats(log: LogReader) -> Stats:
    """Measure the runs that `log` selects. Models and tools come busiest first."""
    runs, statuses = _Group(), Counter[str]()
    models, tools = defaultdict[str, _Group](_Group), defaultdict[str, _Group](_Group)
    for run in log.summaries():
        statuses[run.status] += 1
        runs.add(run.seconds, "failed" if run.status == "failed" else None)
        for call in run.calls:
            tools[call.name].add(call.seconds, call.error)
        payers = [runs, *(tools[name] for name in {call.name for call in run.calls})]
        for attempt in run.attempts:
            model, dollars = models[attempt.model], price(attempt) if _is_billed(attempt) else 0.0
            stopped = attempt.error in _STOPPED
            model.add(*((None, None) if stopped else (attempt.seconds, attempt.error)))
            for group in (model, *payers):
                group.spend(attempt.usage, dollars)
    return Stats(runs.figures(), dict(statuses), _ranked(models), _ranked(tools))


def _is_billed(attempt: Attempt) -> bool:
    return not attempt.error or attempt.usage != _NO_USAGE


class _Group:
    def __init__(self) -> None:
        self._errors = Counter[str]()
        self._seconds: list[float] = []
        self._dollars: list[float] = []
        self._count = self._measured = self._unpriced = 0
        self._input = self._output = self._cached = 0

    def add(self, seconds: float | None, error: str | None) -> None:
        self._count += 1
        self._measured += seconds is not None
        if error:
            self._errors[error] += 1
        if seconds:  # A call that was refused took no time, and would flatter its tool.
            self._seconds.append(seconds)

    def spend(self, usage: Usage, dollars: float | None) -> None:
        self._input += usage.input_tokens
        self._output += usage.output_tokens
        self._cached += usage.cached_tokens
        if dollars is None:
            self._unpriced += 1
        elif dollars:
            self._dollars.append(dollars)

    def figures(self) -> Figures:
        seconds, errors = sorted(self._seconds), self._errors.total()
        p50, p95 = (seconds[ceil(p * len(seconds)) - 1] if seconds else None for p in (0.5, 0.95))
        known = fsum(self._dollars) or None
        return Figures(
            count=self._count,
            errors=errors,
            error_rate=errors / self._measured if self._measured else None,
            error_codes=dict(self._errors.most_common()),
            latency_p50=p50,
            latency_p95=p95,
            input_tokens=self._input,
            output_tokens=self._output,
            cache_hit_rate=Usage(self._input, cached_tokens=self._cached).cache_hit_rate,
            cost=None if self._unpriced else known,
            known_cost=known,
            unpriced_requests=self._unpriced,
        )


def _ranked(groups: dict[str, _Group]) -> dict[str, Figures]:
    figures = [(name, group.figures()) for name, group in groups.items()]
    return dict(sorted(figures, key=lambda pair: (-pair[1].count, pair[0])))
