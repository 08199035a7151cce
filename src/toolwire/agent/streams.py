"""A run's events, as a context manager, so that leaving the block stops the run cleanly."""

from collections.abc import AsyncIterator, Iterator
from typing import Self

from toolwire.agent.run import Run
from toolwire.core.events import Event
from toolwire.core.flow import Flow, aiterate, iterate


class Stream[OutputT]:
    """Iterate it inside `with`. `run` grows as the events arrive, and ends as the result."""

    def __init__(self, run: Run[OutputT], flow: Flow[object]) -> None:
        self.run = run
        self._events = iterate(flow, [])

    def __iter__(self) -> Iterator[Event]:
        return self._events

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._events.close()


class AsyncStream[OutputT]:
    """`Stream`, for `async with` and `async for`."""

    def __init__(self, run: Run[OutputT], flow: Flow[object]) -> None:
        self.run = run
        self._events = aiterate(flow, [])

    def __aiter__(self) -> AsyncIterator[Event]:
        return self._events

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._events.aclose()
