"""What a script can tell the mock to do, and what the mock records."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, get_args

from toolwire.core.errors import InputError
from toolwire.core.json import JSON
from toolwire.core.messages import ToolCall
from toolwire.core.replies import Stop, Usage
from toolwire.core.tools import Dialect

_YEAR = 365 * 86_400


def _check_seconds(**fields: float) -> None:
    for name, seconds in fields.items():
        if not isinstance(seconds, int | float) or not 0 <= seconds <= _YEAR:
            raise InputError(f"{name} takes seconds, from 0 to a year, not {seconds!r}.")


@dataclass(frozen=True)
class Say:
    """Reply as a model would. `stop` defaults to what the content implies."""

    text: str = ""
    _: KW_ONLY
    #: Each is `(name, arguments)` or `(name, arguments, id)`. Text arguments are sent as written.
    calls: Sequence[tuple[str, Any] | tuple[str, Any, str] | ToolCall] = ()
    reasoning: str | None = None
    stop: Stop | None = None
    usage: Usage | None = None
    #: Seconds before the first byte.
    delay: float = 0

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise InputError(f"Say takes text, not {self.text!r}. For JSON, pass json.dumps(...).")
        if self.stop not in (None, *get_args(Stop)):
            raise InputError(f"Stop {self.stop!r} is unknown. Use: {', '.join(get_args(Stop))}.")
        _check_seconds(delay=self.delay)
        for call in self.calls:
            match call:
                case ToolCall() | [str(), _] | [str(), _, str()]:
                    pass
                case _:
                    raise InputError(f"Call {call!r} must be (name, arguments[, id]), in a list.")


@dataclass(frozen=True)
class Fail:
    """Answer with an error in the vendor's form."""

    status: int = 500
    message: str | None = None
    _: KW_ONLY
    retry_after: float | None = None
    #: Say that credit or the daily quota is spent.
    quota: bool = False
    #: The `code` of an OpenAI error.
    code: str | None = None
    #: Stream this much under status 200, then the error. A plain request just gets the error.
    after: Say | None = None
    #: Text or JSON to send in place of the vendor's body.
    body: Any = None
    headers: Mapping[str, str] = field(default_factory=dict)
    delay: float = 0

    def __post_init__(self) -> None:
        if not isinstance(self.status, int) or not 200 <= self.status <= 599:
            raise InputError(f"Fail takes an HTTP status from 200 to 599, not {self.status!r}.")
        _check_seconds(retry_after=self.retry_after or 0, delay=self.delay)


@dataclass(frozen=True)
class Cut:
    """End the response early but cleanly: a stream without its last events, or half a body."""

    after: Say


@dataclass(frozen=True)
class Drop:
    """Close the connection, at once or where `Cut` would end."""

    after: Say | None = None


@dataclass(frozen=True)
class Hang:
    """Go silent until the client leaves, at once or where `Cut` would end."""

    after: Say | None = None


@dataclass
class Received:
    """A request that reached the mock. Header names are in lower case."""

    dialect: Dialect
    model: str
    path: str
    headers: dict[str, str] = field(repr=False)
    body: JSON
    #: What the mock answered, or 0 if it sent nothing.
    status: int = 0
    stream: bool = False
    #: Why the vendor would have refused the request, if it would.
    refusal: str | None = None


Action = Say | Fail | Cut | Drop | Hang
Step = Action | str | Callable[[Received], Action | str]
