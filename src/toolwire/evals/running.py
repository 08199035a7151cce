"""A whole run: every case on every model."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, nullcontext
from itertools import product
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from toolwire.client.model import Model, as_model
from toolwire.core.errors import InputError
from toolwire.core.options import Count, require
from toolwire.evals.asking import Examiner
from toolwire.evals.cases import Case, digest
from toolwire.evals.checkpoint import Checkpoint
from toolwire.evals.judging import Judge
from toolwire.evals.metrics import summarise
from toolwire.evals.reading import CaseSource, StrPath
from toolwire.evals.results import VERSION, CaseRecord, Results, Trial
from toolwire.evals.suite import Suite
from toolwire.evals.tasks import Sandbox
from toolwire.execution.toolbox import Tools

Models = str | Model | Sequence[str | Model] | Mapping[str, str | Model]


def evaluate(
    cases: CaseSource,
    *,
    model: Models,
    tools: Tools | StrPath = (),
    instructions: str | None = None,
    tags: Iterable[str] = (),
    sample: int | None = None,
    seed: int = 0,
    repeat: int = 1,
    concurrency: int | None = None,
    judge: str | Model | None = None,
    judge_fields: Sequence[str] = (),
    state: Mapping[str, Any] | Callable[[], Any] | None = None,
    run_handlers: bool = False,
    out: StrPath | None = None,
    resume: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Results:
    """Score `model`, which may be several, on `cases`: files, or dicts in the same form.

    All cases are checked before the first request, and a bad one raises `InputError`. A missing
    key raises then too. A provider's failure raises nothing: it is counted in the results, apart
    from the scores. `progress` gets the number of trials done and their total. docs/evals.md
    describes the other options.
    """
    require(Count | None, repeat=repeat, sample=sample, concurrency=concurrency)
    if resume and out is None:
        raise InputError("resume needs the `out` path of the run to continue.")
    notes: list[str] = []
    suite = Suite(
        cases,
        tools,
        judge_fields=_listed(judge_fields),
        has_judge=judge is not None,
        run_handlers=run_handlers,
        notify=notes.append,
    )
    suite.narrow(_listed(tags), sample, seed)
    sandbox = Sandbox(suite.box, state, run_handlers)
    arbiter = None if judge is None else Judge(as_model(judge))
    examiners = [
        Examiner(name, each, suite, sandbox, instructions, arbiter)
        for name, each in _named(model).items()
    ]
    if not resume:  # A resumed run may need no request.
        for asked in (*(examiner.model for examiner in examiners), *filter(None, [judge])):
            as_model(asked).endpoint.require_key()
    checkpoint = None if out is None else Checkpoint(Path(out), resume)
    jobs = list(product(suite.cases, range(repeat)))
    trials = _run(examiners, jobs, concurrency, checkpoint, progress or (lambda *_: None))
    if checkpoint and resume:
        reused = sum(t.key in checkpoint.answered for each in trials.values() for t in each)
        notes.append(f"Resumed: {reused} of {len(jobs) * len(trials)} answers are from before.")
    records = {case.id: _record(case) for case in suite.cases}
    results = Results(
        version=VERSION,
        models={name: summarise(each, records) for name, each in trials.items()},
        coverage=suite.coverage(),
        notes=notes,
        cases=records,
        trials=trials,
    )
    if checkpoint:
        checkpoint.finish(results)
    return results


def _run(
    examiners: list[Examiner],
    jobs: list[tuple[Case, int]],
    concurrency: int | None,
    checkpoint: Checkpoint | None,
    progress: Callable[[int, int], None],
) -> dict[str, list[Trial]]:
    """The models take turns, so that none's latency suffers from another's load."""
    earlier = checkpoint.earlier if checkpoint else {}
    trials: dict[str, list[Trial]] = {}
    total = len(jobs) * len(examiners)
    with closing(checkpoint) if checkpoint else nullcontext():
        progress(0, total)
        for examiner in examiners:

            def attempt(number: int, examiner: Examiner = examiner) -> tuple[int, Trial]:
                trial = examiner.attempt(*jobs[number], earlier)
                if checkpoint:
                    checkpoint.add(trial)
                return number, trial

            # One at a time is a local model's fastest, as each request reuses the last's prompt.
            width = concurrency or (1 if examiner.model.provider.name == "local" else 8)
            done: dict[int, Trial] = {}
            # Its threads are daemons, so Ctrl-C does not wait for the requests in flight.
            with ThreadPool(min(width, len(jobs))) as pool:
                for number, trial in pool.imap_unordered(attempt, range(len(jobs))):
                    done[number] = trial
                    progress(len(trials) * len(jobs) + len(done), total)
            trials[examiner.name] = [done[number] for number in range(len(jobs))]
    return trials


def _named(models: Models) -> dict[str, Model]:
    if isinstance(models, Mapping):
        named = list(models.items())
    else:
        given = [models] if isinstance(models, str | Model) else models
        named = [(each if isinstance(each, str) else each.spec, each) for each in given]
    if not named:
        raise InputError("There is no model to evaluate. Name one, such as 'local'.")
    if twice := [name for name, count in Counter(name for name, _ in named).items() if count > 1]:
        raise InputError(f"{twice[0]} is given twice. To tell two apart, pass a dict by name.")
    return {name: as_model(each) for name, each in named}


def _listed(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _record(case: Case) -> CaseRecord:
    identity = digest(case.input, case.history, case.accepted, case.task)
    return CaseRecord(identity, case.place, case.input, case.accepted, case.tags, case.task)
