"""Counts and lists, as messages and reports word them."""

from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    """`number` with `noun`, in the plural if need be.

    >>> counted(1, "tool"), counted(1170, "tool")
    ('1 tool', '1,170 tools')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], most: int = 5) -> str:
    """The first distinct `names`, and a count of the rest.

    >>> listed("abcab", most=2)
    'a, b and 1 more'
    """
    distinct = list(dict.fromkeys(names))
    rest = len(distinct) - most
    return ", ".join(distinct[:most]) + (f" and {rest:,} more" if rest > 0 else "")
