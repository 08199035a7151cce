"""Markdown in which text from users, models and tools stays text."""

import re
from collections.abc import Iterable
from itertools import groupby

# Markup, and what a code host turns into a link, a mention or a reference. A backslash does not
# stop those, so such words go in a code span.
_ACTIVE = re.compile(r"(?i)[\\`*\[\]|~&@#]|<\S|(?<![^\W_])_|_(?![^\W_])|:/|www\.")
_OPENS_BLOCK = re.compile(r">|[-+] |\d+[.)] |-{2,}( |$)")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def inert(text: str) -> str:
    r"""`text` as one line in which nothing is markup.

    >>> print(inert("get_time by @team:\n[x](y) <b>"))
    get_time by ` @team: [x](y) <b> `
    """
    words = _CONTROL.sub(" ", text).split()
    opens_block, has_maths = _OPENS_BLOCK.match(" ".join(words)), text.count("$") > 1

    def is_active(place: int) -> bool:
        word = words[place]
        return bool(
            _ACTIVE.search(word) or (has_maths and "$" in word) or (opens_block and not place)
        )

    runs = []
    for active, places in groupby(range(len(words)), is_active):
        run = " ".join(words[place] for place in places)
        runs.append(f"{fence(run, 1)} {run} {fence(run, 1)}" if active else run)
    return " ".join(runs)


def fence(text: str, least: int = 3) -> str:
    """Backticks that nothing in `text` can close."""
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def table(rows: Iterable[Iterable[str]]) -> str:
    """A table whose cells are Markdown already. The first row is its heading."""
    # A bar ends a cell even inside a code span.
    heading, *body = [[cell.replace("|", "¦") for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *body])
