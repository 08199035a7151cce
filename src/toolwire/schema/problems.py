"""How a value can break its schema."""

from msgspec import Struct

#: The key in a call's `extra` that says what was expected, if its arguments had no declared form.
UNREADABLE = "_unreadable"


class Problem(Struct, frozen=True):
    """`path` is a JSON Pointer into the value, and `expected` says what belongs there."""

    path: str
    expected: str


class Invalid(Exception):
    """A value that a model wrote breaks its contract. The model is told; users never see this."""

    def __init__(self, problems: list[Problem]) -> None:
        super().__init__("; ".join(f"{p.path or '/'}: {p.expected}" for p in problems))
        self.problems = problems
