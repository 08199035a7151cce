"""Options and printing that several commands share."""

from collections.abc import Callable, Iterable
from typing import Any

import click
import msgspec
lazy from rich.cells import cell_len, set_cell_size

from toolwire.core.json import dumps

# Control characters and direction overrides could redraw the terminal or hide text in it.
_UNSAFE = {*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)}
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _UNSAFE - {ord("\n"), ord("\t")}}

tools_option = click.option(
    "--tools",
    "tool_sources",
    multiple=True,
    metavar="SOURCE",
    help="A .py file, module:attribute, JSON or YAML declarations, or an MCP config. Repeatable.",
)
base_url_option = click.option(
    "--base-url", metavar="URL", help="Send requests here, without any key from the environment."
)


def format_option[F: Callable[..., Any]](*others: str) -> Callable[[F], F]:
    """`--format`, which offers text, JSON and `others`."""
    return click.option(
        "--format",
        "output_format",
        type=click.Choice(["text", "json", *others], case_sensitive=False),
        default="text",
        show_default=True,
        help="How to print the result.",
    )


def printable(text: str) -> str:
    r"""`text` made safe for a terminal.

    >>> print(printable("a\x1b[2Jb"))
    a\x1b[2Jb
    """
    return text.translate(_ESCAPES)


def table(rows: Iterable[Iterable[str]]) -> list[str]:
    """Rows as printable lines, with their columns aligned.

    >>> table([["Tool", "Calls"], ["search", "3"]])
    ['Tool    Calls', 'search  3']
    """
    cells = [[printable(" ".join(cell.split())) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(set_cell_size, row, widths, strict=False)).rstrip() for row in cells]


def warn(text: object) -> None:
    """Print a note, progress or an error on stderr."""
    click.echo(printable(str(text)), err=True)


def print_json(value: Any) -> None:
    """Print a result on stdout as indented JSON."""
    click.echo(msgspec.json.format(dumps(value), indent=2))
