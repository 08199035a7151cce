"""Places to watch a run from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
lazy from inspect import iscoroutinefunction

from toolwire.core.errors import InputError

if TYPE_CHECKING:
    from toolwire.agent.run import Run
    from toolwire.core.messages import ToolCall
    from toolwire.core.outcomes import Outcome
    from toolwire.core.replies import Attempt, Reply
    from toolwire.core.requests import Request


class Hooks:
    """Subclass this and override what you need. An exception from a hook ends the run."""

    def for_run(self) -> Hooks:
        """The hooks for one run. Return a new object to keep state that belongs to that run."""
        return self

    def before_run(self, run: Run[Any]) -> None:
        """A run starts or resumes."""

    def after_run(self, run: Run[Any], error: BaseException | None) -> None:
        """A run finished, paused or failed."""

    def before_request(self, model: str, request: Request) -> None:
        """A request is about to be sent. Each retry counts."""

    def after_request(self, attempt: Attempt, reply: Reply | None) -> None:
        """A request ended. `reply` is None if it failed."""

    def before_call(self, call: ToolCall) -> None:
        """A call is about to run, in these context variables. Raise `ToolError` to refuse it.

        Its arguments are validated and have their defaults.
        """

    def after_call(self, outcome: Outcome) -> None:
        """A call has its result, whether or not it ran."""


def checked_hooks(hooks: Sequence[Hooks] | None) -> list[Hooks]:
    """Each of `hooks` once. An async hook is refused: never awaited, it would guard nothing."""
    if not hooks:
        return []
    if not isinstance(hooks, list | tuple) or not all(isinstance(hook, Hooks) for hook in hooks):
        raise InputError("hooks takes a list of instances of Hooks: hooks=[MyHooks()].")
    for hook in hooks:
        for name in vars(Hooks):
            if iscoroutinefunction(getattr(hook, name)):
                raise InputError(f"{type(hook).__name__}.{name} is async. Make it a plain method.")
    return list({id(hook): hook for hook in hooks}.values())
