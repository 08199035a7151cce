"""When a run has gone on for too long."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass

from toolwire.agent.transcript import Transcript
from toolwire.core.errors import InputError, RunError
from toolwire.core.replies import Attempt, Usage
from toolwire.core.wording import counted

_MOST_REPEATS = 10


@dataclass(frozen=True)
class Budgets:
    """Checked before each request, so a run overshoots tokens and money by one step at most."""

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
        if self.tokens is not None:
            used = sum(a.usage.input_tokens + a.usage.output_tokens for a in transcript.attempts)
            if used >= self.tokens:
                raise _spent("max_total_tokens", f"{used:,} tokens")
        if self.cost is not None and transcript.steps:
            if (paid := _cost(transcript.attempts)) is None:
                message = "A reply came without its usage, so max_cost cannot be kept. Remove it."
                raise RunError(message, reason="max_cost")
            if paid >= self.cost:
                raise _spent("max_cost", f"${paid:.4f}")
        if repeats >= _MOST_REPEATS:
            raise RunError(
                f"The model made the same failing calls {repeats} times in a row. "
                "See their errors in the run's calls.",
                reason="repeats",
            )


def _spent(option: str, amount: str) -> RunError:
    return RunError(f"The model had not answered after {amount}. Raise {option}.", reason=option)


def _cost(attempts: Sequence[Attempt]) -> float | None:
    from toolwire.client.cost import cost

    return cost(attempts)
