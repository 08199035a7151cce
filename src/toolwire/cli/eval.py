"""`toolwire eval`."""

import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from time import monotonic
from typing import Any

import click

from toolwire.cli.shared import (
    base_url_option,
    format_option,
    print_json,
    printable,
    table,
    tools_option,
    warn,
)
from toolwire.core.errors import InputError
lazy from toolwire import evals
lazy from toolwire.client.model import Model
lazy from toolwire.evals import Gate, Results, tables
lazy from toolwire.evals.cases import digest
lazy from toolwire.evals.gate import baseline_models, check_limits
lazy from toolwire.evals.results import file_errors, write_file
lazy from toolwire.evals.tables import Section
lazy from toolwire.execution.documents import read_document
lazy from toolwire.execution.loading import load_sources

_IN = click.Path(exists=True, dir_okay=False, path_type=Path)
_OUT = click.Path(dir_okay=False, writable=True, path_type=Path)
_COUNT = click.IntRange(min=1)


@click.command("eval")
@click.argument("cases", nargs=-1, required=True, type=_IN)
@tools_option
@click.option("--model", "models", multiple=True, required=True, help="provider:name. Repeatable.")
@base_url_option
@click.option("--instructions", metavar="TEXT", help="The system prompt.")
@click.option("--max-tokens", type=_COUNT, help="The most tokens in one reply.")
@click.option("--temperature", type=float, help="The sampling temperature.")
@click.option("--effort", help="The reasoning effort, such as none or low.")
@click.option("--tag", "tags", multiple=True, help="Run only cases with this tag. Repeatable.")
@click.option("--sample", type=_COUNT, help="Run this many cases, drawn at random.")
@click.option("--seed", default=0, show_default=True, help="The seed of --sample.")
@click.option("--repeat", type=_COUNT, default=1, help="Ask each case this many times.")
@click.option("--concurrency", type=_COUNT, help="Requests at once.  [default: 8; local: 1]")
@click.option("--judge", metavar="MODEL", help="The model that judges free text.")
@click.option("--judge-field", "judge_fields", multiple=True, help="A [TOOL.]FIELD to judge.")
@click.option("--state", type=_IN, help="JSON or YAML: the sandbox state that tasks start from.")
@click.option("--run-handlers", is_flag=True, help="Let tasks run the tools' real handlers.")
@click.option("-o", "--out", type=_OUT, help="Save the run as JSON.")
@click.option("--resume", is_flag=True, help="Keep the answers of the run that was interrupted.")
@click.option("--baseline", type=_IN, help="Exit 1 if a metric is worse than in this saved run.")
@click.option(
    "--max-drop",
    type=click.FloatRange(min=0),
    default=2,
    show_default=True,
    help="The points that a metric may lose.",
)
@click.option(
    "--min-overlap",
    default=50.0,
    show_default=True,
    help="The percentage of cases that the run and the baseline must share.",
)
@click.option("--report", type=_OUT, help="Write an HTML report.")
@click.option("--junit", type=_OUT, help="Write JUnit XML.")
@click.option("--markdown", type=_OUT, help="Write Markdown for a pull request.")
@format_option("markdown", "junit")
def command(
    cases: tuple[Path, ...],
    tool_sources: tuple[str, ...],
    models: tuple[str, ...],
    judge: str | None,
    state: Path | None,
    out: Path | None,
    baseline: Path | None,
    max_drop: float,
    min_overlap: float,
    output_format: str,
    **options: Any,
) -> None:
    """Score models on CASES: JSON Lines, YAML, CSV or BFCL files.

    Exits 1 if the gate fails, and 3 if a provider failed on any case.
    """
    writers = {"report": evals.html_report, "junit": evals.junit, "markdown": evals.markdown}
    files = {kind: path for kind in writers if (path := options.pop(kind))}
    base_url = options.pop("base_url")
    settings = {name: options.pop(name) for name in ("max_tokens", "temperature", "effort")}
    _check_outputs([out, *files.values()], [*cases, *tool_sources, state])
    _check_outputs(files.values(), [baseline])
    check_limits(max_drop, min_overlap)
    before = evals.Results.load(baseline) if baseline else None
    if before:
        baseline_models(models, before)
    # A run replaces its own baseline only if it passes, or else the next try would pass.
    rolling = out and baseline and out.resolve() == baseline.resolve()
    saved = out if out and not rolling else _private_path(cases, models)
    # A tool's failure is part of a task's record, and what it prints is not part of the result.
    logging.getLogger("toolwire").addHandler(logging.NullHandler())
    with _progress() as progress, redirect_stdout(sys.stderr):
        results = evals.evaluate(
            cases,
            model={name: Model(name, base_url=base_url, **settings) for name in models},
            tools=[tool for source in tool_sources for tool in load_sources(source)],
            judge=Model(judge, base_url=base_url) if judge else None,
            state=_read_state(state) if state else None,
            out=saved,
            progress=progress,
            **options,
        )
    if saved != out and not results.provider_failures:
        saved.unlink(missing_ok=True)
    gate = (
        evals.compare(results, before, max_drop=max_drop, min_overlap=min_overlap)
        if before
        else None
    )
    if out and rolling:
        if gate:
            results.save(out)
        else:
            warn(f"{out} is also the baseline, and is left as it was because the gate failed.")
    if output_format in writers:
        click.echo(printable(writers[output_format](results, gate)), nl=False)
    _print(results, gate, output_format)
    for kind, path in files.items():
        write_file(path, writers[kind](results, gate).encode())
    sys.exit(3 if results.provider_failures else 0 if gate is None or gate else 1)


def _check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
    taken = {os.path.realpath(path) for path in inputs if path}
    for path in filter(None, outputs):
        if (real := os.path.realpath(path)) in taken and (path.is_file() or not path.exists()):
            raise InputError(f"{path} is named twice, and would be overwritten. Use another name.")
        taken.add(real)


def _private_path(cases: tuple[Path, ...], models: tuple[str, ...]) -> Path:
    """Where a run without --out is kept for --resume, until it is complete."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "toolwire", "evals")
    with file_errors(f"Give --out, since there is no room to keep the run in {folder}"):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder / f"{digest([ascii(path.resolve()) for path in cases], models)}.json"


def _read_state(path: Path) -> dict[str, Any]:
    state = read_document(path)
    if not isinstance(state, dict):
        raise InputError(f"{path}: the state must be an object, with a name for each part.")
    return state


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    """Counts trials on stderr: in place on a terminal, and a line now and then in a log."""
    live, started = sys.stderr.isatty(), monotonic()
    shown = started

    def show(done: int, total: int) -> None:
        nonlocal shown
        if done in (0, total) or monotonic() - shown > (0.1 if live else 15):
            shown = monotonic()
            line = f"{done}/{total} done in {shown - started:.0f} s"
            click.echo(f"\r{line}" if live else line, err=True, nl=done == total or not live)

    try:
        yield show
    except KeyboardInterrupt:
        warn("\nInterrupted. To go on, repeat the command with --resume.")
        sys.exit(130)


def _print(results: Results, gate: Gate | None, output_format: str) -> None:
    if output_format == "json":
        print_json({"models": results.models, "coverage": results.coverage, "gate": gate})
    if output_format == "text":
        gated = tables.gate_sections(results, gate) if gate is not None else ()
        sections = [*tables.details(results), tables.comparison(results), *gated]
        click.echo("\n\n".join(map(_text, sections)))
    elif gate is not None:
        warn("\n".join(["Gate passed." if gate else "Gate failed.", *tables.gate_lines(gate)]))
    for line in tables.warnings(results):
        warn(line)


def _text(section: Section) -> str:
    lines = [*table(section.rows), *map(printable, section.lines)]
    return "\n  ".join([click.style(printable(section.title), bold=True), *lines])
