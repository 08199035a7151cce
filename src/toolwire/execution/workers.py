"""Daemon threads for tools, so that a hung one holds up neither a run nor the process's exit."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
lazy import asyncio

Work = Callable[[], None]
_IDLE_SECONDS = 30

_idle: list[SimpleQueue[tuple[Work, Work]]] = []
_loops: dict[int, asyncio.AbstractEventLoop] = {}
_thread = threading.local()


def submit(work: Work, then: Work) -> None:
    """Run `work` on an idle thread or a new one, and call `then` once that thread is free."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), name="toolwire-tool", daemon=True).start()
    inbox.put((work, then))


def _serve(inbox: SimpleQueue[tuple[Work, Work]]) -> None:
    while True:
        try:
            work, then = inbox.get(timeout=_IDLE_SECONDS)
        except Empty:
            with suppress(ValueError):  # Else it was taken just now, and work is on its way.
                _idle.remove(inbox)
                return
            continue
        work()
        _idle.append(inbox)
        then()
        del work, then


def background_loop() -> asyncio.AbstractEventLoop:
    """The loop for async tools of sync callers. It lasts, since their clients are bound to it.

    A sync run inside one of those tools blocks that loop, so its own tools get the next one.
    """
    depth = getattr(_thread, "depth", 0)
    if (loop := _loops.get(depth)) is None:
        loop = asyncio.new_event_loop()
        loop.call_soon(setattr, _thread, "depth", depth + 1)
        threading.Thread(target=loop.run_forever, name="toolwire-async", daemon=True).start()
        loop = _loops.setdefault(depth, loop)
    return loop


def retire_if_stuck(loop: asyncio.AbstractEventLoop) -> None:
    """An async tool that blocks would otherwise stall every later one."""
    answered = threading.Event()
    loop.call_soon_threadsafe(answered.set)
    depth = getattr(_thread, "depth", 0)
    if not answered.wait(0.5) and _loops.get(depth) is loop:
        _loops.pop(depth, None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
    os.register_at_fork(after_in_child=_loops.clear)
