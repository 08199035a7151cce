"""Logic written once for sync, async and streaming callers.

A flow is a generator that makes every decision. It yields effects, which a driver performs and
answers, and events, which a driver passes on. Whatever an effect raises, Ctrl-C and cancellation
included, is thrown into the flow, which may yield further effects as it cleans up.
"""

import contextvars
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterable
from typing import Any, NamedTuple
lazy import asyncio

from toolwire.core.events import Event


class Effect:
    """Something that waits. Each kind knows how to do so with and without an event loop."""

    __slots__ = ()

    def perform(self) -> Any:
        raise NotImplementedError

    def aperform(self) -> Awaitable[Any]:
        raise NotImplementedError


class Relay(NamedTuple):
    """Pass on the events that `read` makes of `first`, and of all that `source` gives after it.

    The flow sleeps until `source` gives b"". To wake each of its levels for every piece would cost
    a tenth of a stream's CPU.
    """

    first: bytes
    source: Effect
    read: Callable[[bytes], Iterable[Event]]


type Flow[T] = Generator[Effect | Relay | Event, Any, T]


class Abandoned(BaseException):
    """Thrown into a flow whose consumer has stopped reading its events."""


class Sleep(Effect):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    def perform(self) -> None:
        time.sleep(self.seconds)

    async def aperform(self) -> None:
        await asyncio.sleep(self.seconds)


class Blocking(Effect):
    """A call that blocks, such as a write to a store. An event loop gives it to a thread."""

    def __init__(self, function: Callable[..., Any], *args: Any) -> None:
        self.function, self.args = function, args

    def perform(self) -> Any:
        return self.function(*self.args)

    async def aperform(self) -> Any:
        # Handed to a thread at once and never cancelled, so a clean-up runs whatever happens.
        variables, loop = contextvars.copy_context(), asyncio.get_running_loop()
        call = loop.run_in_executor(None, variables.run, self.perform)
        try:
            return await asyncio.shield(call)
        except asyncio.CancelledError:
            await asyncio.wait([call])  # The flow's next step should not overtake it.
            raise


def drive[T](flow: Flow[T]) -> T:
    """Run a flow to its end, ignoring its events."""
    result: list[T] = []
    for _ in iterate(flow, result, listening=False):
        pass
    return result[0]


async def adrive[T](flow: Flow[T]) -> T:
    """`drive`, on an event loop."""
    result: list[T] = []
    async for _ in aiterate(flow, result, listening=False):
        pass
    return result[0]


def iterate[T](flow: Flow[T], result: list[T], listening: bool = True) -> Generator[Event]:
    """Yield a flow's events and append what it returns to `result`. Closing this abandons it."""
    resume: Callable[[Any], Effect | Relay | Event] = flow.send
    value = None
    while True:
        try:
            step = resume(value)
        except StopIteration as stop:
            result.append(stop.value)
            return
        except Abandoned:
            return
        resume, value = flow.send, None
        try:
            if isinstance(step, Effect):
                value = step.perform()
            elif isinstance(step, Relay):
                piece, source, read = step
                while piece:
                    for event in read(piece):
                        if listening:
                            yield event
                    piece = source.perform()
            elif listening:
                yield step
        except GeneratorExit:
            resume, value, listening = flow.throw, Abandoned(), False
        except BaseException as error:
            resume, value = flow.throw, error


async def aiterate[T](
    flow: Flow[T], result: list[T], listening: bool = True
) -> AsyncGenerator[Event]:
    """`iterate`, on an event loop."""
    resume: Callable[[Any], Effect | Relay | Event] = flow.send
    value = None
    while True:
        try:
            step = resume(value)
        except StopIteration as stop:
            result.append(stop.value)
            return
        except Abandoned:
            return
        resume, value = flow.send, None
        try:
            if isinstance(step, Effect):
                value = await step.aperform()
            elif isinstance(step, Relay):
                piece, source, read = step
                while piece:
                    for event in read(piece):
                        if listening:
                            yield event
                    piece = await source.aperform()
            elif listening:
                yield step
        except GeneratorExit:
            resume, value, listening = flow.throw, Abandoned(), False
        except BaseException as error:
            resume, value = flow.throw, error
