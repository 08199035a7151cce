"""Whether a value is the expected one, and which actual item answers which expected item."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

#: Each matcher, and what its operand must be.
_OPERANDS: dict[str, Any] = {
    "$exact": object,
    "$one_of": list,
    "$set": list,
    "$contains": object,
    "$fields": dict,
    "$regex": str,
    "$approx": int | float,
    "$judge": str,
}
_MAX_DEPTH = 32


@dataclass(frozen=True)
class Matching:
    """Compares JSON values, exactly unless the expected one holds a matcher.

    >>> Matching().matches({"to": {"$set": ["a", "b"]}, "n": 3}, {"to": ["b", "a"], "n": 3.0})
    True
    """

    #: Takes what a text should say and the text, and tells whether it does.
    judge: Callable[[str, str], bool] | None = None
    #: Objects at every depth may have more keys than are expected.
    loose: bool = False
    literal: bool = False

    def matches(self, expected: Any, actual: Any) -> bool:
        if isinstance(expected, dict):
            if not self.literal and (name := matcher_in(expected)):
                return self._apply(name, expected, actual)
            return self._has(expected, actual) and (self.loose or actual.keys() <= expected.keys())
        if isinstance(expected, list):
            return (
                isinstance(actual, list)
                and len(expected) == len(actual)
                and all(map(self.matches, expected, actual, strict=True))
            )
        return bool(expected == actual) and isinstance(expected, bool) == isinstance(actual, bool)

    def _has(self, fields: dict[str, Any], actual: Any) -> bool:
        return isinstance(actual, dict) and all(
            self.matches(value, actual.get(key)) for key, value in fields.items()
        )

    def _apply(self, name: str, matcher: dict[str, Any], actual: Any) -> bool:
        operand = matcher[name]
        match name, actual:
            case "$exact", _:
                return replace(self, loose=False, literal=True).matches(operand, actual)
            case "$one_of", _:
                return any(self.matches(option, actual) for option in operand)
            case "$set", list():
                fits = [[self.matches(item, other) for other in actual] for item in operand]
                return all(map(any, fits)) and (
                    all(map(any, zip(*fits, strict=True))) if operand else not actual
                )
            case "$contains", list():
                return any(self.matches(operand, item) for item in actual)
            case "$contains", str():
                return str(operand).casefold() in actual.casefold()
            case "$fields", _:
                return self._has(operand, actual)
            case "$regex", str():
                return re.search(operand, actual) is not None
            case "$approx", int() | float() if not isinstance(actual, bool):
                # The slack lets 1.1 be within 0.1 of 1, which binary fractions would deny.
                reach = matcher["$tolerance"] * (1 + 1e-9)
                return bool(operand - reach <= actual <= operand + reach)
            case "$judge", str():
                return operand == actual or bool(self.judge and self.judge(operand, actual))
        return False


def matcher_in(value: dict[str, Any]) -> str | None:
    return next((key for key in value if key in _OPERANDS), None)


def matchers_used(expected: Any, depth: int = 0) -> set[str]:
    """The matchers in an expected value. Raises `ValueError` for one that is written wrongly."""
    if depth > _MAX_DEPTH:
        raise ValueError(f"an expected value is nested more than {_MAX_DEPTH} deep")
    used: set[str] = set()
    if isinstance(expected, dict):
        if name := matcher_in(expected):
            _check_matcher(name, expected)
            used.add(name)
        elif unknown := [key for key in expected if key.startswith("$")]:
            near = get_close_matches(unknown[0], _OPERANDS, 1)
            raise ValueError(
                f"{unknown[0]} is no matcher. Use {', '.join(near or _OPERANDS)}, "
                'or {"$exact": ...} around a value that really has this key'
            )
        expected = [] if name == "$exact" else list(expected.values())
    if isinstance(expected, list):
        for item in expected:
            used |= matchers_used(item, depth + 1)
    return used


def _check_matcher(name: str, matcher: dict[str, Any]) -> None:
    operand = matcher[name]
    if not isinstance(operand, _OPERANDS[name]):
        raise ValueError(f"{name} cannot take {operand!r}")
    if name == "$approx" and not isinstance(matcher.get("$tolerance"), int | float):
        raise ValueError('$approx needs a number beside it: {"$approx": 3, "$tolerance": 0.1}')
    if others := matcher.keys() - {name, "$tolerance" if name == "$approx" else name}:
        raise ValueError(f"{name} must stand alone, without {min(others)!r}")
    if name == "$regex":
        try:
            re.compile(operand)
        except re.error as error:
            raise ValueError(f"{operand!r} is no regular expression ({error})") from None


def assign(fits: Sequence[Sequence[int]]) -> dict[int, int]:
    """Pair as many items as possible with a candidate each. `fits[i]` lists those of item `i`.

    >>> assign([[0, 1], [0]])
    {1: 0, 0: 1}
    """
    owner: dict[int, int] = {}

    def place(item: int, tried: set[int]) -> bool:
        for candidate in sorted(fits[item], key=owner.__contains__):
            if candidate not in tried:
                tried.add(candidate)
                if candidate not in owner or place(owner[candidate], tried):
                    owner[candidate] = item
                    return True
        return False

    for item in range(len(fits)):
        place(item, set())
    return {item: candidate for candidate, item in owner.items()}
