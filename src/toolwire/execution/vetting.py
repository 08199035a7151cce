"""Turning a model's call into one that a handler can take."""

import contextvars
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
lazy from difflib import get_close_matches
lazy from inspect import signature

from msgspec.structs import replace

from toolwire.core.json import JSON, dumps
from toolwire.core.messages import ToolCall
from toolwire.execution.checking import Refused, invalid_arguments
from toolwire.execution.identity import identity
from toolwire.execution.runners import Runner, log_failure
from toolwire.schema.problems import Invalid
lazy from toolwire.execution.toolbox import Toolbox


@dataclass(slots=True)
class ValidCall:
    call: ToolCall
    runner: Runner
    #: Validated, then also with defaults, then as the handler takes them.
    args: JSON
    complete: JSON
    keywords: dict[str, Any]
    #: The identity of its JSON, and then of its bound values if that differs.
    keys: tuple[str, ...]
    #: The same calls earlier in its turn, and which of them came under the same id.
    twins_before: int
    copy_of: str | None
    #: The context variables as its hooks left them, if there are hooks.
    variables: contextvars.Context | None = None
    attempts: int = 0
    began: float = 0.0
    #: An attempt ended without saying whether it had acted.
    in_doubt: bool = False

    def as_validated(self) -> ToolCall:
        return replace(self.call, arguments=dumps(self.complete).decode())

    def is_same(self, other: ValidCall) -> bool:
        return any(key in other.keys for key in self.keys)

    def needs_approval(self) -> bool:
        predicate = self.runner.tool.needs_approval
        if not callable(predicate):
            return bool(predicate)
        try:
            values = _with_defaults(self.runner, self.args, self.complete)
            return bool(_applied(predicate, values, self.runner.tool.input_schema))
        except Exception as error:
            log_failure(
                "The needs_approval of tool %r failed, so it is held", self.call.name, error
            )
            return True


def vet(call: ToolCall, box: Toolbox, args: JSON, earlier: dict[str, list[ValidCall]]) -> ValidCall:
    """Bind valid `args`, or raise `Refused`. `earlier` holds the turn's calls by identity."""
    complete, runner = box.validators[call.name].with_defaults(args), box.runner(call.name)
    bind = runner.binding.bind
    try:
        keywords = bind(args)
    except Invalid as invalid:
        raise invalid_arguments(invalid) from None
    except Exception as error:
        log_failure("A validator of tool %r failed", call.name, error)
        cause = f"Reading the arguments raised {type(error).__name__}, so the tool did not run."
        raise Refused("TOOL_FAILED", cause) from None
    keys = _identities(call.name, args, complete, keywords, runner)
    twins: Sequence[ValidCall] = earlier.get(keys[0]) or earlier.get(keys[-1], ())
    copy_of = None
    if call.given_id:
        copied = (t.call.id for t in twins if call.given_id in (t.call.id, t.call.given_id))
        copy_of = next(copied, None)
    valid = ValidCall(call, runner, args, complete, keywords, keys, len(twins), copy_of)
    for key in keys:
        earlier.setdefault(key, []).append(valid)
    return valid


def _applied(predicate: Callable[..., bool], values: dict[str, Any], declared: JSON) -> bool:
    """`lambda amount: ...` names the arguments that it wants, and `lambda args: ...` takes all."""
    wanted = signature(predicate).parameters
    if any(one.kind is one.VAR_KEYWORD for one in wanted.values()):
        return predicate(**values)
    known = [*values, *declared.get("properties", ())]
    # A misspelt name must raise, and not be taken for the dict.
    if any(get_close_matches(name, known, cutoff=0.85) for name in wanted):
        return predicate(**{name: values[name] for name in wanted if name in values})
    return predicate(values)


def _with_defaults(runner: Runner, args: JSON, complete: JSON) -> dict[str, Any]:
    """A fresh copy of the values that the handler gets."""
    try:
        return runner.binding.bind(complete)
    except Invalid:  # A default need not be valid, as in `n: int = None`.
        return {name: complete[name] for name in complete.keys() - args} | runner.binding.bind(args)


def _identities(
    name: str, args: JSON, complete: JSON, keywords: dict[str, Any], runner: Runner
) -> tuple[str, ...]:
    """Bound values equate "10.5" with "10.50", and JSON is blind to a default such as `uuid4()`."""
    written = identity(name, complete)
    try:
        same = keywords == args
        bound = written if same else identity(name, _with_defaults(runner, args, complete))
    except Exception:  # They may be of any class, and then the JSON alone decides.
        bound = written
    return (written,) if bound == written else (written, bound)
