"""When a run has gone on for too long."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from toolwire.agent.transcript import Transcript
from toolwire.core.errors import InputError, RunError
from toolwire.core.hooks import Hooks
from toolwire.core.replies import Attempt, Usage
from toolwire.core.requests import Request
from toolwire.core.wording import counted
lazy from toolwire.client.cost import cost

_MOST_REPEATS = 10


@dataclass(frozen=True)
class Budgets:
    """Checked before each request, so tokens and money are overshot by one request at most."""

    steps: int
    tokens: int | None
    cost: float | None
    seconds: float | None

    def check_prices(self, models: Sequence[str]) -> None:
        for model in models if self.cost is not None else ():
            if _cost([Attempt(model, Usage(1, 1), 0)]) is None:
                raise InputError(
                    f"The price of {model} is unknown, so max_cost could not be kept. "
                    "Use max_total_tokens instead."
                )

    def check(self, transcript: Transcript, deadline: float, repeats: int) -> None:
        if transcript.steps >= self.steps:
            raise _spent("max_steps", counted(transcript.steps, "step"))
        if time.monotonic() >= deadline:
            raise _spent("max_seconds", f"{self.seconds} s")
        if repeats >= _MOST_REPEATS:
            raise RunError(
                f"The model made the same failing calls {repeats} times in a row. "
                "See their errors in the run's calls.",
                reason="repeats",
            )

    def guards(self, *attempts: Sequence[Attempt]) -> list[Hooks]:
        """What holds each request to the budgets of tokens and money, given the lists so far."""
        return [] if self.tokens is None and self.cost is None else [_Spending(self, attempts)]


@dataclass
class _Spending(Hooks):
    """A hook, because one step may take many requests: retries, pauses and asking again."""

    budgets: Budgets
    lists: Sequence[Sequence[Attempt]]

    def before_request(self, model: str, request: Request) -> None:
        most_tokens, most_money = self.budgets.tokens, self.budgets.cost
        attempts = [attempt for attempts in self.lists for attempt in attempts]
        used = sum(one.usage.input_tokens + one.usage.output_tokens for one in attempts)
        if any(not one.error and one.usage == Usage() for one in attempts):
            option = "max_cost" if most_tokens is None else "max_total_tokens"
            message = f"A reply came without its usage, so {option} cannot be kept. Use max_steps."
            raise RunError(message, reason=option)
        if most_tokens is not None and used >= most_tokens:
            raise _spent("max_total_tokens", f"{used:,} tokens")
        if most_money is not None and used:
            if (paid := _cost(attempts)) is None:
                message = "A reply's price is unknown, so max_cost cannot be kept. Use max_steps."
                raise RunError(message, reason="max_cost")
            if paid >= most_money:
                raise _spent("max_cost", f"${paid:.4f}")


def _spent(option: str, amount: str) -> RunError:
    return RunError(f"The model had not answered after {amount}. Raise {option}.", reason=option)


def _cost(attempts: Sequence[Attempt]) -> float | None:
    return cost(attempts)
