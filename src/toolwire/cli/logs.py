"""`toolwire logs`."""

from collections.abc import Callable, Iterator
from typing import Any

import click
from msgspec.structs import asdict

from toolwire.cli.shared import format_option, print_json, printable, table, warn
from toolwire.core.errors import InputError
from toolwire.core.json import JSON, dumps
from toolwire.core.messages import Media, Opaque, Part, Reasoning, Text, ToolCall, ToolResult
from toolwire.core.wording import counted
lazy from toolwire.logs import exporting, statistics
lazy from toolwire.logs.reading import LoggedRun, LogReader
lazy from toolwire.logs.statistics import Figures

_CELL_CHARS = 60


class _Logs(click.Group):
    """The subcommand may also follow the file, or be left out."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*self.commands, *ctx.help_option_names):
            if args[1:] and args[1] in self.commands and not args[0].startswith("-"):
                args = [args[1], args[0], *args[2:]]
            else:
                args = ["list", *args]
        return super().parse_args(ctx, args)


@click.group("logs", cls=_Logs)
def command() -> None:
    """Read a call log. `toolwire logs calls.db` lists its latest runs."""


def _selection[F: Callable[..., Any]](function: F) -> F:
    statuses = click.Choice(["done", "paused", "failed", "cancelled"], case_sensitive=False)
    for option in (
        click.option("--failed", is_flag=True, help="Failed, cancelled, or with a failed call."),
        click.option("--status", type=statuses),
        click.option("--tool", metavar="NAME", help="Runs that called this tool."),
        click.option("--model", metavar="MODEL", help="Runs that asked this model."),
        click.option("--until", metavar="TIME", help="Runs that started before this."),
        click.option("--since", metavar="TIME", help="A date, a time, or an age such as 12h."),
        click.argument("path", metavar="LOG"),
    ):
        function = option(function)
    return function


def _open(selection: JSON) -> LogReader:
    return LogReader(**selection)


@command.command("list")
@_selection
@click.option("-n", "--limit", type=click.IntRange(0), default=20, help="Default 20; 0 for all.")
@format_option()
def list_runs(limit: int, output_format: str, **selection: Any) -> None:
    """List runs, newest first."""
    runs = _open(selection).latest(limit + 1 if limit else None)
    more = 0 < limit < len(runs)
    del runs[limit or len(runs) :]
    if output_format == "json":
        print_json([_summary(run) for run in runs])
    elif runs:
        heading = ["Run", "Started", "Status", "Model", "Time", "Cost", "Calls", "Prompt"]
        click.echo("\n".join(table([heading, *map(_listed, runs)])))
    if more or not runs:
        warn(f"These are the latest {limit}. For more, use --limit." if more else "No runs match.")


@command.command()
@click.argument("path", metavar="LOG")
@click.argument("run_id", metavar="[RUN]", required=False)
@format_option()
def show(path: str, run_id: str | None, output_format: str) -> None:
    """Show one run: RUN is its id or the start of that. By default, the latest."""
    log = _open({"path": path})
    if not (runs := [log.get(run_id)] if run_id else log.latest(1)):
        raise InputError(f"{path} holds no runs yet.")
    if output_format == "json":
        print_json(asdict(runs[0]) | _summary(runs[0]))
    else:
        click.echo(printable("\n".join(_story(runs[0]))))


@command.command()
@_selection
@format_option()
def stats(output_format: str, **selection: Any) -> None:
    """Error rates, latency, cost and cache hit rate, by model and by tool."""
    found = statistics.stats(_open(selection))
    if output_format == "json":
        print_json(found)
        return
    statuses = ", ".join(f"{count:,} {status}" for status, count in found.statuses.items())
    click.echo(f"Runs: {statuses or 'none'}")
    shared = ["Errors", "p50", "p95", "Tokens in / out", "Cache hits", "Cost", "Most often"]
    for heading, groups in (
        (["", "Runs"], {"All": found.runs}),
        (["Model", "Requests"], found.models),
        (["Tool", "Calls"], found.tools),
    ):
        if groups:
            rows = [heading + shared, *([name, *_cells(one)] for name, one in groups.items())]
            click.echo("\n".join(["", *table(rows)]))
    if found.tools:
        click.echo("\nA tool's tokens, cache hits and cost are those of the runs that called it.")


@command.command()
@_selection
@click.option(
    "--to",
    "--format",
    "to",
    type=click.Choice(["evals", "openai", "gemini"], case_sensitive=False),
    default="evals",
    show_default=True,
    help="Cases for `toolwire eval`, or a vendor's fine-tuning format.",
)
@click.option("-o", "--out", metavar="PATH", help="Write here in place of stdout.")
@click.option("--keep-redacted", is_flag=True, help="Fine-tune on redacted replies too.")
def export(to: str, out: str | None, keep_redacted: bool, **selection: Any) -> None:
    """Write finished runs as JSON Lines. Exits 1 if none is fit for that."""
    lines = exporting.export(_open(selection), to, keep_redacted=keep_redacted)
    if out and out != "-":
        lines.save(out)
    else:
        for line in lines:
            click.echo(dumps(line))
    for note in lines.notes:
        warn(f"note: {note}")
    for reason, count in lines.skipped.most_common():
        warn(f"Left out {counted(count, 'run')}: {reason}.")
    if not lines.count:
        warn("There is nothing to export, so nothing was written.")
        raise SystemExit(1)
    warn(f"Exported {counted(lines.count, 'run')}. What a model did may not be right.")


def _summary(run: LoggedRun) -> JSON:
    names = ("id", "started", "status", "error", "model", "seconds", "prompt", "text", "calls")
    return {name: getattr(run, name) for name in names} | {
        "usage": asdict(run.usage),
        "cost": run.cost,
    }


def _listed(run: LoggedRun) -> list[str]:
    calls = [f"{call.name} ({call.error})" if call.error else call.name for call in run.calls]
    return [
        run.id,
        f"{run.started.astimezone():%Y-%m-%d %H:%M:%S}",
        run.status,
        run.model or "-",
        _duration(run.seconds),
        _dollars(run.cost),
        _shorten(", ".join(dict.fromkeys(calls))) or "-",
        _shorten(run.prompt),
    ]


def _story(run: LoggedRun) -> Iterator[str]:
    yield "  ".join(_listed(run)[:6])
    for message in run.messages:
        yield f"\n{message.role}:"
        # Indented, so that no text can pass for a heading.
        yield from ("  " + _said(part).replace("\n", "\n  ") for part in message.parts)
    requests = [
        f"{one.model}  {_duration(one.seconds)}  {one.usage.input_tokens:,} in "
        f"({one.usage.cached_tokens:,} cached), {one.usage.output_tokens:,} out  {one.error or ''}"
        for one in run.attempts
    ]
    calls = [
        f"{call.name}  not run"
        if call.seconds is None
        else f"{call.name}  {_duration(call.seconds)}  {call.error or 'ok'}  {call.exception or ''}"
        for call in run.calls
    ]
    sections = {"Requests": requests, "Calls": calls, "Notes": list(map(str, run.notes))}
    for title, lines in (sections | {"Error": [run.error] if run.error else []}).items():
        if lines:
            yield f"\n{title}:"
            yield from ("  " + line.rstrip().replace("\n", "\n  ") for line in lines)


def _said(part: Part) -> str:
    match part:
        case Text(text):
            return text
        case ToolCall(_, name, arguments):
            return f"-> {name}({arguments})"
        case ToolResult(_, name, parts):
            return f"<- {name}: {' '.join(map(_said, parts))}"
        case Media():
            return f"({part.mime_type}: {part.url or part.filename or 'not kept'})"
        case Reasoning(text):
            return f"(reasoning) {text}"
        case Opaque():
            return f"(the provider's own part) {part.text}"


def _cells(one: Figures) -> list[str]:
    cost = _dollars(one.known_cost)
    if one.known_cost and one.unpriced_requests:
        cost += f" + {one.unpriced_requests:,} unpriced"
    return [
        f"{one.count:,}",
        _share(one.error_rate),
        _duration(one.latency_p50),
        _duration(one.latency_p95),
        f"{one.input_tokens:,} / {one.output_tokens:,}",
        _share(one.cache_hit_rate),
        cost,
        next(iter(one.error_codes), ""),
    ]


def _shorten(text: str) -> str:
    return text if len(text) <= _CELL_CHARS else f"{text[: _CELL_CHARS - 3]}..."


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


def _share(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:,.{2 if cost >= 1 else 6}f}"
