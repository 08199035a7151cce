"""A report as plain text or as Markdown."""

import textwrap
from collections.abc import Iterator
from typing import assert_never

from toolwire.audit.layout import Block, Diff, Heading, Item, Rows, layout
from toolwire.audit.report import Report
from toolwire.core.markdown import fence, inert, table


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
            return inert(block)
        case Heading(text):
            return f"## {text}"
        case Rows(rows):
            cells = [(inert(name), "<br>".join(map(inert, rows[name]))) for name in rows]
            return table([("Target", ""), *cells])
        case Item(title, texts):
            return "\n".join([f"**{inert(title)}**", "", *(f"- {inert(t)}" for t in texts)])
        case Diff(texts):
            body = "\n".join(texts)
            return f"{fence(body)}diff\n{body}\n{fence(body)}"
        case _:
            assert_never(block)
