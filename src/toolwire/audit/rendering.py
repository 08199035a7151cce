"""A report as plain text or as Markdown."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from typing import assert_never

from toolwire.audit.layout import Block, Diff, Heading, Item, Rows, layout
from toolwire.audit.report import Report

_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@#]|(?<![a-zA-Z0-9])_|_(?![a-zA-Z0-9])|:(?=//)|(?<=www)\.")


def as_text(report: Report, *, diff: bool = False, width: int = 80) -> str:
    """The page, wrapped to `width`. Escape control characters before it goes to a terminal."""

    def wrap(text: str, first: str, rest: str) -> list[str]:
        return textwrap.wrap(
            " ".join(text.split()),
            width,
            initial_indent=first,
            subsequent_indent=rest,
            break_on_hyphens=False,
        )

    def lines(block: Block) -> Iterator[str]:
        match block:
            case str():
                yield from ("", *wrap(block, "", ""))
            case Heading(text):
                yield from ("", text)
            case Rows(rows):
                longest = max(len(text) for texts in rows.values() for text in texts)
                column = max(map(len, rows)) + 4
                # A narrow column would cut paths in two, so then the name gets its own line.
                beside = column <= width // 4 or column + longest <= width
                margin = " " * (column if beside else 4)
                for name, texts in rows.items():
                    yield from () if beside else wrap(name, "  ", "  ")
                    for index, text in enumerate(texts):
                        lead = f"  {name}".ljust(column) if beside and not index else margin
                        yield from wrap(text, lead, f"{margin}  ")
            case Item(title, texts):
                yield from wrap(title, "  ", "      ")
                for text in texts:
                    yield from wrap(text, "    ", "      ")
            case Diff(texts):
                yield from ("", *texts)
            case _:
                assert_never(block)

    return "\n".join(line for block in layout(report, diff=diff) for line in lines(block)).lstrip()


def as_markdown(report: Report, *, diff: bool = False) -> str:
    """The page for a pull request. Text from the sources stays text."""
    return "\n\n".join(map(_markdown, layout(report, diff=diff)))


def _markdown(block: Block) -> str:
    match block:
        case str():
            return _escaped(block)
        case Heading(text):
            return f"## {text}"
        case Rows(rows):
            cells = [(_escaped(name), "<br>".join(map(_escaped, rows[name]))) for name in rows]
            return "\n".join(f"| {a} | {b} |" for a, b in [("Target", ""), ("---", "---"), *cells])
        case Item(title, texts):
            return "\n".join([f"**{_escaped(title)}**", "", *(f"- {_escaped(t)}" for t in texts)])
        case Diff(texts):
            body = "\n".join(texts)
            fence = "`" * max(3, 1 + max(map(len, re.findall("`+", body)), default=0))
            return f"{fence}diff\n{body}\n{fence}"
        case _:
            assert_never(block)


def _escaped(text: str) -> str:
    r"""One line in which nothing is markup.

    >>> print(_escaped("get_time | [x](y)\n<b>"))
    get_time \| \[x\](y) \<b\>
    """
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
