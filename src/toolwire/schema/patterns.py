"""Regular expressions that Python and JavaScript take, in the standard's stricter syntax."""

import re

# An escape, a character class, a count, or a brace that opens none.
_PIECES = re.compile(r"\\[pPux]\{\w[\w=]*\}|\\.|\[(?:\\.|[^\]\\])*\]?|\{[\d, ]+\}|\{")
_IN_CLASS = re.compile(r"-?\\[wdsWDS]-?|\\.")
_STRICTER = {r"\A": "^", r"\Z": "$", r"\<": "<", r"\>": ">", "{": r"\{"}


def strict_pattern(pattern: str) -> str:
    r"""`pattern` with the same meaning, as the validator reads it.

    >>> print(strict_pattern(r"\A{[\w-.]{2}}"))
    ^\{[\w\-.]{2}}
    """
    return _PIECES.sub(_strict_piece, pattern)


def _strict_piece(found: re.Match[str]) -> str:
    piece = found[0]
    return _IN_CLASS.sub(_no_range, piece) if piece[0] == "[" else _STRICTER.get(piece, piece)


def _no_range(found: re.Match[str]) -> str:
    r"""A hyphen beside a set such as `\w` is only a hyphen."""
    return found[0] if found[0] == r"\-" else found[0].replace("-", r"\-")
