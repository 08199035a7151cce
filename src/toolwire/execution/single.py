"""Calls that another framework's loop hands over one by one, from any thread or task."""

import copy
import os
import threading
from collections import OrderedDict
from collections.abc import Hashable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any
lazy import asyncio

from toolwire.core.flow import Effect, Flow
from toolwire.core.messages import ToolCall
from toolwire.core.outcomes import Outcome
from toolwire.execution.dispatch import Dispatch
from toolwire.execution.ledger import Held, Ledger
from toolwire.execution.toolbox import Toolbox

MOST_RUN_KEYS = 4096


class HostedRun:
    """What has been run in one run of a framework."""

    def __init__(self, box: Toolbox) -> None:
        self._box = box
        self._hooks = [hook.for_run() for hook in box.hooks]
        self._ledger = Ledger(os.urandom(12).hex())
        self._lock = threading.Lock()
        #: The calls under way, in order of arrival, each under the signal of its end.
        self._open: dict[Future[None], ToolCall] = {}
        self._answered: dict[tuple[Hashable, ToolCall], Outcome] = {}

    def answer(
        self, call: ToolCall, context: Any, *, approved: bool | None = None, step: Hashable = None
    ) -> Flow[Outcome | None]:
        """Validate and run `call`. None means that it needs approval: ask, then come again.

        A framework that replays its steps passes `step`, and a replayed call gets its first answer.
        """
        ended: Future[None] = Future()
        ended.set_running_or_notify_cancel()  # So that a cancelled waiter cannot cancel it.
        with self._lock:
            earlier = dict(self._open)
            self._open[ended] = call
        try:
            while self._must_wait(call, earlier):
                yield _AnyOf(list(earlier))
                earlier = {signal: other for signal, other in earlier.items() if not signal.done()}
            outcome = self._answered.get((step, call))
            return outcome or (yield from self._dispatch(call, context, approved, step))
        finally:
            with self._lock:
                del self._open[ended]
            ended.set_result(None)

    def _dispatch(
        self, call: ToolCall, context: Any, approved: bool | None, step: Hashable
    ) -> Flow[Outcome | None]:
        # Each call is a turn of its own. A shallow copy shares what lasts from turn to turn.
        ledger = copy.copy(self._ledger)
        ledger.open_turn([call])
        try:
            if approved is not None:
                ledger.apply(Held(call.id))
                tickets = [held.id for held in ledger.pending()]
                yield from ledger.decide(tickets if approved else (), () if approved else tickets)
            yield from Dispatch(
                self._box, ledger, "tool_calls", None, context, self._hooks, []
            ).run()
            return ledger.settled.get(call.id)
        finally:
            if step is not None and call.id in ledger.settled:
                self._answered[step, call] = ledger.settled[call.id]
            if not ledger.pending():
                ledger.open_turn(())

    def _must_wait(self, call: ToolCall, earlier: dict[Future[None], ToolCall]) -> bool:
        tools = self._box.tools
        return len(earlier) >= self._box.max_concurrency or any(
            tools[call.name].sequential
            or tools[other.name].sequential
            # A twin's outcome decides whether this call may run, and under which key.
            or (other.name == call.name and (tools[call.name].once or other.args == call.args))
            for other in earlier.values()
        )


class HostedRuns:
    """The latest runs of a framework, which does not say when one has ended."""

    def __init__(self, box: Toolbox) -> None:
        self._box = box
        self._runs: OrderedDict[Hashable, HostedRun] = OrderedDict()
        self._lock = threading.Lock()

    def find(self, *keys: Hashable) -> HostedRun:
        """The run of the first key that is known, or else a new one. Now each key leads to it."""
        keys = tuple(key for key in keys if key is not None)
        with self._lock:
            known = (self._runs[key] for key in keys if key in self._runs)
            run = next(known, None) or HostedRun(self._box)
            for key in keys:
                self._runs[key] = run
                self._runs.move_to_end(key)
            while len(self._runs) > MOST_RUN_KEYS:
                self._runs.popitem(last=False)
        return run


class _AnyOf(Effect):
    def __init__(self, signals: list[Future[None]]) -> None:
        self._signals = signals

    def perform(self) -> None:
        wait(self._signals, return_when=FIRST_COMPLETED)

    async def aperform(self) -> None:
        await asyncio.wait(map(asyncio.wrap_future, self._signals), return_when=FIRST_COMPLETED)
