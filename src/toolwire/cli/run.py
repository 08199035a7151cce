"""`toolwire run`."""

import logging
import sys
from contextlib import redirect_stdout
from typing import Any, TextIO

import click
from msgspec.structs import asdict

from toolwire.cli.shared import (
    base_url_option,
    format_option,
    print_json,
    printable,
    tools_option,
    warn,
)
from toolwire.core import events
from toolwire.core.errors import InputError, RunError, ToolwireError
from toolwire.core.json import loads
from toolwire.core.outcomes import Outcome
lazy from toolwire.agent.agent import Agent
lazy from toolwire.agent.run import Run
lazy from toolwire.agent.streams import Stream
lazy from toolwire.client.model import Model
lazy from toolwire.execution.loading import load_sources
lazy from toolwire.execution.results import encode

_SHOWN_CHARS = 300


@click.command("run")
@click.argument("prompt")
@tools_option
@click.option("--model", required=True, help="provider:name, or `local` for a keyless demo model.")
@base_url_option
@click.option("--fallback", multiple=True, metavar="MODEL", help="Try this next. Repeatable.")
@click.option("--instructions", help="The system prompt.")
@click.option(
    "--approve",
    "approved",
    multiple=True,
    metavar="TOOL",
    help="Allow its calls without asking. Repeatable.",
)
@click.option("--max-steps", type=click.IntRange(1), default=25, show_default=True)
@click.option("--max-tokens", type=click.IntRange(1), help="The most tokens in one reply.")
@click.option("--store", metavar="PATH_OR_URL", help="Keep the run here, so that it can continue.")
@click.option("--log", metavar="PATH", help="Record the run here, for `toolwire logs`.")
@click.option("--run-id", help="With --store, the run to start or continue.")
@format_option()
def command(
    prompt: str,
    tool_sources: tuple[str, ...],
    model: str,
    base_url: str | None,
    approved: tuple[str, ...],
    max_tokens: int | None,
    run_id: str | None,
    output_format: str,
    **agent_options: Any,
) -> None:
    """Answer PROMPT with a model and your tools. A PROMPT of - is read from stdin."""
    # A tool's failure is shown as one line of progress, in place of a logged traceback.
    logging.getLogger("toolwire").addHandler(logging.NullHandler())
    logging.getLogger("toolwire.log").addHandler(logging.lastResort or logging.NullHandler())
    display = _Display(sys.stdout if output_format == "text" else None)
    try:
        # What a tool prints must not end up in the result.
        with redirect_stdout(sys.stderr):
            tools = [tool for source in tool_sources for tool in load_sources(source)]
            primary = Model(model, base_url=base_url, max_tokens=max_tokens)
            agent = Agent(primary, tools, **agent_options)
            if strangers := set(approved) - (names := agent._setup.box.tools).keys():
                raise InputError(f"--approve: no tool {min(strangers)!r} among {list(names)}.")
            text = sys.stdin.read() if prompt == "-" else prompt
            run = display.show(agent.stream(text, run_id=run_id))
            while run.pending:
                display.show(_decide(agent, run, approved, stored=bool(agent_options["store"])))
    except (ToolwireError, KeyboardInterrupt) as error:
        if failed := getattr(error, "run", None):
            _warn_of_unknown(failed)
            if output_format == "json":
                print_json(_summary(failed, str(error) or "Interrupted."))
        raise
    _warn_of_unknown(run)
    if output_format == "json":
        print_json(_summary(run, None))
        return
    if not display.answered:  # A stored run that had already finished.
        click.echo(printable(run.text))
    warn(_usage_line(run))


class _Display:
    """Prints a run as it happens: the model's text on `out`, and the rest on stderr."""

    def __init__(self, out: TextIO | None) -> None:
        self._out = out
        self._mid_line = self.answered = False

    def show(self, stream: Stream[str]) -> Run[str]:
        try:
            with stream:
                for event in stream:
                    self._print(event)
        finally:
            self._end_line()
        return stream.run

    def _print(self, event: events.Event) -> None:
        match event:
            case events.TextDelta(text) if self._out:
                click.echo(printable(text), self._out, nl=False)
                self._mid_line = self.answered = True
            case events.CallStarted(call):
                self._progress(f"-> {call.name}({_shorten(call.arguments)})")
            case events.CallFinished(outcome):
                cause = f" ({outcome.exception!r})" if outcome.exception else ""
                self._progress(f"<- {outcome.name}: {_shorten(outcome.result.text)}{cause}")
            case events.Retrying(error, model, delay):
                self._progress(f"{error}\nAsking {model} in {delay:.1f} s.")
            case events.Noted(note):
                self._progress(f"note: {note}")

    def _progress(self, line: str) -> None:
        self._end_line()
        warn(line)

    def _end_line(self) -> None:
        if self._mid_line:
            click.echo(file=self._out)
            self._mid_line = False


def _decide(
    agent: Agent[Any, str], run: Run[str], approved: tuple[str, ...], *, stored: bool
) -> Stream[str]:
    approve: list[str] = []
    deny: list[str] = []
    for call in run.pending:
        try:
            allowed = call.name in approved or _confirm(f"Allow {call.name}({call.arguments})?")
        except click.Abort:
            warn("")
            fix = (
                f"To decide, repeat the command at a terminal with --run-id {run.id}."
                if stored
                else "To decide, run this at a terminal, or keep the run with --store and --run-id."
            )
            error = RunError(
                f"{call.name} needs approval and got no answer, so it did not run. "
                f"To allow all its calls, add --approve {call.name}. {fix}",
                reason="needs_approval",
            )
            error.run = run
            raise error from None
        (approve if allowed else deny).append(call.id)
    return agent.stream_resume(run, approve=approve, deny=deny)


def _confirm(question: str) -> bool:
    """One line decides. Asking again would search piped text for a line that says yes."""
    answer: str = click.prompt(f"{printable(question)} [y/N]", "", show_default=False, err=True)
    return answer.strip().lower() in ("y", "yes")


def _warn_of_unknown(run: Run[Any]) -> None:
    for outcome in run.unknown:
        warn(f"Check by hand: {outcome.name}({outcome.args}) may or may not have taken effect.")


def _shorten(text: str) -> str:
    line = " ".join(text[:_SHOWN_CHARS].split())
    return f"{line}..." if len(text) > _SHOWN_CHARS else line


def _usage_line(run: Run[str]) -> str:
    usage, cost = run.usage, run.cost
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    price = "" if cost is None else f", ${cost:.4f}"
    return f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out{price}"


def _summary(run: Run[Any], error: str | None) -> dict[str, Any]:
    return {
        "id": run.id,
        "text": run.text,
        "calls": [_call_summary(outcome) for outcome in run.calls],
        "pending": [{"id": c.id, "name": c.name, "args": c.args} for c in run.pending],
        "usage": asdict(run.usage),
        "cost": run.cost,
        "notes": run.notes,
        "error": error,
    }


def _call_summary(outcome: Outcome) -> dict[str, Any]:
    result = loads(outcome.result.text if outcome.error else encode(outcome.value))
    called = {"id": outcome.id, "name": outcome.name, "args": outcome.args}
    return {**called, "result": result, "error": outcome.error, "unknown": outcome.unknown}
