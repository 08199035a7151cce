"""What the checks of all vendors share."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from toolwire.core.errors import ToolwireError
from toolwire.core.json import JSON

Version = tuple[int, int]
#: What reading a request of the wrong shape raises.
MALFORMED = (AttributeError, LookupError, TypeError, ValueError, RecursionError)


class Refused(ToolwireError):
    """The vendor would answer with this message. `code` is OpenAI's."""

    def __init__(self, message: str, code: str | None = None, status: int = 400) -> None:
        super().__init__(message)
        self.code = code
        self.status = status


class Sent(NamedTuple):
    body: JSON
    model: str
    #: Empty when the endpoint is not known.
    path: str
    headers: Mapping[str, str]


def version(pattern: str, model: str) -> Version | None:
    """The major and minor number that `pattern` finds in a model's name."""
    found = re.search(pattern, model)
    return (int(found[1]), int(found[2] or 0)) if found else None


def unknown(fields: JSON, known: frozenset[str]) -> str | None:
    """The first field that is set and is not one of `known`."""
    return next((key for key in fields if key not in known and fields[key] is not None), None)


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def objects(value: Any, skip: Container[str] = ()) -> Iterator[JSON]:
    """Every object in a JSON value, at any depth, except below the keys in `skip`."""
    if isinstance(value, dict):
        yield value
        value = [item for key, item in value.items() if key not in skip]
    if isinstance(value, list):
        for item in value:
            yield from objects(item, skip)
