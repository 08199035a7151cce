"""Running handlers side by side, each under a deadline, with or without an event loop."""

import contextvars
import math
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any
lazy import asyncio

from toolwire.core.flow import Effect
from toolwire.execution import workers
from toolwire.execution.results import Parts, render


class Overdue(TimeoutError):
    """A handler did not finish in time. If it is not async, it may still be running."""


class Job:
    """One attempt at one call. It starts after `delay`, in `variables`."""

    def __init__(
        self,
        handler: Callable[..., Any],
        keywords: dict[str, Any],
        variables: contextvars.Context,
        *,
        is_async: bool,
        inline: bool,
        timeout: float,
        limit: int,
        delay: float = 0,
    ) -> None:
        self.handler, self.keywords = handler, keywords
        self.variables, self.limit = variables, limit
        self.is_async, self.inline = is_async, inline
        self.timeout = math.inf if inline else timeout
        #: When to start, and once started, when to give up.
        self.due = time.monotonic() + delay if delay else 0.0
        self.started = self.ever_started = False
        #: Set once, by whichever thread runs the handler.
        self.ending: tuple[Any, Parts] | BaseException | None = None
        self.loop: asyncio.AbstractEventLoop | None = None
        self._task: asyncio.Task[None] | None = None

    def run(self) -> None:
        try:
            self.variables.run(self._run)
        except BaseException as error:
            # On the caller's thread, these may come from a signal handler.
            if self.inline and not isinstance(error, Exception):
                raise
            self.ending = error

    def _run(self) -> None:
        value = self.handler(**self.keywords)
        if isinstance(value, Awaitable):
            # A plain wrapper around an async function. Its work has not begun.
            self.variables = contextvars.copy_context()  # This thread may be slow to leave them.
            self.handler = lambda **_: value
            self.is_async, self.started, self.due = True, False, 0.0
        else:
            self._end(value)

    def _end(self, value: Any) -> None:
        if isinstance(value, Iterator):  # Its work, and its failures, are still to come.
            value = list(value)
        self.ending = (value, render(value, self.limit))

    def spawn(self, loop: asyncio.AbstractEventLoop, done: Callable[[], None]) -> None:
        self._task = loop.create_task(self._arun(done), context=self.variables)

    async def _arun(self, done: Callable[[], None]) -> None:
        try:
            self._end(await self.handler(**self.keywords))
        except BaseException as error:
            self.ending = error
        done()

    def cancel(self) -> None:
        """Stop an async handler. A thread cannot be stopped."""
        if self.loop:
            with suppress(RuntimeError):  # The loop has closed, and its tasks with it.
                self.loop.call_soon_threadsafe(lambda: self._task and self._task.cancel())


Ending = tuple[Any, Parts] | BaseException


class Jobs(Effect):
    """Starts the jobs that are due, waits until any have ended, and answers with those."""

    def __init__(self) -> None:
        self.open: list[Job] = []
        self._signals: SimpleQueue[None] = SimpleQueue()
        self._waiter: asyncio.Future[None] | None = None

    def perform(self) -> list[tuple[Job, Ending]]:
        while not (ended := self._advance(None)):
            try:
                self._signals.get(timeout=self._seconds_to_wait())
            except Empty:
                continue
        for job, ending in ended:
            if job.loop and isinstance(ending, Overdue):
                workers.retire_if_stuck(job.loop)
        return ended

    async def aperform(self) -> list[tuple[Job, Ending]]:
        loop = asyncio.get_running_loop()
        while True:
            self._waiter = waiter = loop.create_future()
            if ended := self._advance(loop):
                return ended
            timer = loop.call_later(self._seconds_to_wait(), self._wake)
            try:
                await waiter
            finally:
                timer.cancel()

    def abandon(self) -> list[tuple[Job, Ending]]:
        """Cancel what can be, and return the jobs that had already ended."""
        ended = [(job, job.ending) for job in self.open if job.ending is not None]
        for job in self.open:
            job.cancel()
        self.open = []
        return ended

    def _advance(self, loop: asyncio.AbstractEventLoop | None) -> list[tuple[Job, Ending]]:
        now = time.monotonic()
        # Inline jobs go last, so that the others run meanwhile.
        for inline in (False, True):
            for job in self.open:
                if job.inline is inline and not job.started and job.due <= now:
                    self._start(job, now, loop)
        ended, still_open = [], []
        for job in self.open:
            if job.ending is not None:
                ended.append((job, job.ending))
            elif job.started and job.due <= now:
                job.cancel()
                ended.append((job, Overdue(f"no result after {job.timeout:.3g} s")))
            else:
                still_open.append(job)
        self.open = still_open
        return ended

    def _start(self, job: Job, now: float, loop: asyncio.AbstractEventLoop | None) -> None:
        job.started = job.ever_started = True
        job.due = now + job.timeout
        if job.is_async and loop:
            job.loop = loop
            job.spawn(loop, self._wake)
        elif job.is_async:
            job.loop = workers.background_loop()
            job.loop.call_soon_threadsafe(job.spawn, job.loop, self._signal)
        elif job.inline:
            job.run()
        else:
            workers.submit(job.run, self._signal)

    def _seconds_to_wait(self) -> float:
        soonest = min([job.due for job in self.open])
        return min(max(soonest - time.monotonic(), 0), 3600)

    def _signal(self) -> None:
        """Wake the waiting caller, from any thread."""
        if self._waiter is None:
            self._signals.put(None)
        else:
            with suppress(RuntimeError):  # The loop closed while the tool ran on.
                self._waiter.get_loop().call_soon_threadsafe(self._wake)

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)
