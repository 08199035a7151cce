"""`toolwire audit`."""

import shutil
import sys
from contextlib import redirect_stdout
from typing import Any

import click
from msgspec import to_builtins

from toolwire.audit import audit
from toolwire.audit.report import SEVERITIES, Report, Severity
from toolwire.cli.shared import format_option, print_json, printable, tools_option
from toolwire.core.json import loads, valid_text
lazy from toolwire.audit.rendering import as_markdown, as_text
lazy from toolwire.audit.sarif import as_sarif

_WIDTHS = (40, 100)


def _samples(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[Any]:
    try:
        return [(name, loads(text)) for name, _, text in (one.partition("=") for one in given)]
    except ValueError:
        raise click.BadParameter("""write it as 'get_weather={"city": 3}'.""") from None


@click.command("audit")
@click.argument("sources", nargs=-1, metavar="SOURCE...")
@click.option(
    "--to",
    multiple=True,
    metavar="TARGET",
    help="provider:name, or a dialect. Repeatable. [default: each provider's main model]",
)
@tools_option
@click.option(
    "--sample",
    "samples",
    multiple=True,
    metavar="TOOL=JSON",
    callback=_samples,
    help="Say who would stop these arguments. Repeatable.",
)
@click.option("--diff", is_flag=True, help="Show each declaration before and after.")
@click.option("--as-is", is_flag=True, help="Also fail on a tool that would be refused unchanged.")
@click.option("--separate", is_flag=True, help="Take each file of tools as a set of its own.")
@click.option(
    "--fail-on",
    type=click.Choice(SEVERITIES, case_sensitive=False),
    default="error",
    show_default=True,
    help="Exit 1 on a finding this severe.",
)
@format_option("markdown", "sarif")
def command(
    sources: tuple[str, ...],
    tool_sources: tuple[str, ...],
    diff: bool,
    fail_on: Severity,
    output_format: str,
    **options: Any,
) -> None:
    """Say what a port to another provider will break. Offline, with no key.

    A SOURCE is a JSON or YAML file of tools, a captured request, a JSON Lines file of requests, a
    Python file, a folder of Python files, or - for stdin. It is never run; --tools is.

    Exits 1 unless every verdict is `ship`.
    """
    # What a file of tools prints must not end up in the result.
    with redirect_stdout(sys.stderr):
        report = audit(*sources, tools=tool_sources, **options)
    _print(report, output_format, diff)
    sys.exit(int(report.fails(fail_on)))


def _print(report: Report, output_format: str, diff: bool) -> None:
    if output_format == "json":
        print_json(report if diff else _without_wires(report))
    elif output_format == "sarif":
        print_json(as_sarif(report))
    else:
        width = min(max(shutil.get_terminal_size().columns, _WIDTHS[0]), _WIDTHS[1])
        plain = output_format == "text"
        page = as_text(report, diff=diff, width=width) if plain else as_markdown(report, diff=diff)
        click.echo(printable(valid_text(page)))


def _without_wires(report: Report) -> Any:
    data = to_builtins(report)
    for target in data["targets"].values():
        for tool in target["declarations"]:
            del tool["before"], tool["after"]
    return data
