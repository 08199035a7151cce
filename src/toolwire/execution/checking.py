"""Whether a call keeps its tool's contract, and what to tell the model if not."""

from collections.abc import Mapping, Sequence
from typing import Any
lazy from difflib import get_close_matches

import msgspec

from toolwire.core.json import JSON, loads
from toolwire.core.messages import ToolCall, ToolResult
from toolwire.core.notes import Note
from toolwire.core.outcomes import failure
from toolwire.core.replies import Stop
from toolwire.core.tools import ToolChoice
from toolwire.schema.problems import UNREADABLE, Invalid, Problem
from toolwire.schema.validation import Validator

_MOST_NAMES = 128


class Refused(Exception):
    """A call will not run. The arguments are those of `failure`."""

    def __init__(self, code: str, message: str, **details: object) -> None:
        super().__init__(message)
        self.code, self.details = code, details

    def result(self, call: ToolCall) -> ToolResult:
        return failure(call, self.code, str(self), **self.details)


def check_call(
    call: ToolCall, stop: Stop, validators: Mapping[str, Validator], choice: ToolChoice | None
) -> tuple[JSON, Sequence[Note]]:
    """A call's valid arguments, and a note for each repair. Raises `Refused`."""
    if stop == "length":
        raise Refused(
            "TRUNCATED",
            "Your reply hit the token limit, so none of its calls ran. Send fewer or shorter ones.",
        )
    if stop != "tool_calls":
        raise Refused("TRUNCATED", "Your reply did not end normally, so none of its calls ran.")
    if call.name not in validators or (choice and not choice.permits(call.name)):
        raise _unavailable(call.name, validators, choice)
    if (args := call.args) is None:
        args = _unwrapped(call)
    if call.extra and UNREADABLE in call.extra:
        raise invalid_arguments(Invalid([Problem("", call.extra[UNREADABLE])]))
    try:
        args, repairs = validators[call.name].check(args)
    except Invalid as invalid:
        raise invalid_arguments(invalid) from None
    return args, [msgspec.structs.replace(note, tool=call.name) for note in repairs]


def invalid_arguments(invalid: Invalid) -> Refused:
    return Refused(
        "INVALID_ARGUMENTS",
        "The arguments do not fit the tool's schema. Fix each problem and call it again.",
        problems=invalid.problems,
    )


def _unavailable(name: str, declared: Mapping[str, object], choice: ToolChoice | None) -> Refused:
    names = [known for known in declared if not choice or choice.permits(known)]
    if len(names) > _MOST_NAMES:
        names = get_close_matches(name[:200], names, n=20, cutoff=0)
    cause = "may not be called now" if name in declared else "does not exist"
    return Refused("UNKNOWN_TOOL", f"Tool {name[:200]!r} {cause}.", available_tools=names)


def _unwrapped(call: ToolCall) -> Any:
    """Arguments that are no object pass only if we took them out of the one that the model sent."""
    flaw = "these are another kind of value"
    try:
        value = loads(call.arguments)
    except ValueError as error:
        flaw = str(error)
    else:
        if call.written and call.written[1] != call.arguments and not call.free_text:
            return value
    raise Refused("INVALID_JSON", f"The arguments must be one JSON object: {flaw}.")
