"""A server that is started or reached when needed, and what each failure means for a call."""

import asyncio
import atexit
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from toolwire.core.errors import InputError, ToolError
from toolwire.core.json import JSON
from toolwire.integrations.mcp.sessions import Session, statuses
from toolwire.integrations.mcp.targets import Target

# isort: split
# After `sessions`, which explains a missing extra.
import httpx2
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND

_loops: dict[int, asyncio.AbstractEventLoop] = {}
_loops_lock = threading.Lock()
_sessions: set[Session] = set()


def submit[T](work: Coroutine[Any, Any, T]) -> Future[T]:
    """Run `work` on the loop that holds every session, so that any thread or loop may use them."""
    if (process := os.getpid()) not in _loops:
        with _loops_lock:
            if process not in _loops:
                loop = asyncio.new_event_loop()
                threading.Thread(target=loop.run_forever, name="toolwire-mcp", daemon=True).start()
                _loops[process] = loop
    return asyncio.run_coroutine_threadsafe(work, _loops[process])


class Connection:
    """Its coroutines run through `submit`."""

    def __init__(self, target: Target, startup_timeout: float) -> None:
        self.target, self._startup_timeout = target, startup_timeout
        self._mode = "auto"
        self._opening: asyncio.Task[Session] | None = None
        self._sessions: set[Session] = set()

    async def list_tools(self) -> list[JSON]:
        client = (await self._session()).ready.result()
        tools: dict[str, JSON] = {}
        cursor, followed = None, set[str | None]()
        try:
            async with asyncio.timeout(self._startup_timeout):
                while client.server_capabilities.tools is not None and cursor not in followed:
                    followed.add(cursor)
                    page = await client.list_tools(cursor=cursor)
                    for tool in page.tools:
                        tools.setdefault(tool.name, tool.model_dump(mode="json", by_alias=True))
                    cursor = page.next_cursor
        except Exception as error:
            raise InputError(self._say(f"did not list its tools: {self._cause(error)}")) from None
        return list(tools.values())

    async def call(self, name: str, arguments: JSON) -> JSON:
        """The server's result. `ToolError` means that it turned the call down or never got it."""
        for _ in range(2):
            try:
                session = await self._session()
            except InputError as error:
                raise ToolError(str(error), code="UNAVAILABLE") from None
            seen: list[int] = []
            statuses.set(seen)
            try:
                return await session.call(name, arguments)
            except SessionNotFoundError:
                # The server has restarted, and says that it did not take the call.
                session.retire()
            except Exception as error:
                if seen == [400] and self._mode == "legacy":
                    session.retire()  # Many servers say this, not 404, of a session they lost.
                raise self._failure(error, seen) from None
        raise ToolError(self._say("keeps losing its session."), code="UNAVAILABLE")

    async def close(self) -> None:
        if opening := self._opening:
            self._opening = None
            if opening.get_loop() is asyncio.get_running_loop():
                opening.cancel()
        await _end(self._sessions)

    def close_soon(self) -> None:
        """For the garbage collector, which may run on any thread and so must not wait."""
        if loop := _loops.get(os.getpid()):
            for session in _ours(self._sessions, loop):
                loop.call_soon_threadsafe(session.end)

    async def _session(self) -> Session:
        if not (opening := self._opening) or not _serves(opening):
            opening = self._opening = asyncio.create_task(self._open())
        if not opening.done():  # A needless pause would let another call retire the session.
            # One caller's timeout must not stop a start that others wait for.
            await asyncio.wait([opening])
        if opening.cancelled():
            raise InputError(self._say("was closed as it started."))
        return opening.result()

    async def _open(self) -> Session:
        for stale in _ours(self._sessions, asyncio.get_running_loop()):
            stale.retire()
        seen: list[int] = []
        statuses.set(seen)
        session = self._start(self._mode)
        try:
            async with asyncio.timeout(self._startup_timeout):
                with suppress(MCPError):
                    await asyncio.shield(session.ready)
                if session.ready.exception() and (self._mode == "legacy" or not self.target.url):
                    # Some old servers die of the probe, and an upgraded one may refuse the old way.
                    session = self._start("auto" if self._mode == "legacy" else "legacy")
                client = await asyncio.shield(session.ready)
        except Exception as error:
            await _end({session})
            cause = f"HTTP {seen[-1]}" if seen and seen[-1] >= 400 else self._cause(error)
            raise InputError(self._not_started(cause, session)) from None
        self._mode = "legacy" if client.session.initialize_result else "auto"
        return session

    def _start(self, mode: str) -> Session:
        session = Session(self.target, mode)
        self._sessions.add(session)
        _sessions.add(session)
        session.task.add_done_callback(lambda _: self._sessions.discard(session))
        session.task.add_done_callback(lambda _: _sessions.discard(session))
        return session

    def _failure(self, error: Exception, seen: list[int]) -> Exception:
        # Once the server has accepted any request of this call, a later status proves nothing.
        status = seen[-1] if seen and min(seen) >= 300 else 200
        if not seen and isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
            return ToolError(self._say("cannot be reached."), code="UNAVAILABLE")
        cause = (f"HTTP {status}, " if status >= 400 else "") + self._cause(error)
        if isinstance(error, ConnectionClosedError) or status >= 500:
            return ConnectionError(self._say(f"gave no result: {cause}"))
        refused = isinstance(error, MCPError) and error.code in (INVALID_PARAMS, METHOD_NOT_FOUND)
        if refused or status >= 400:
            code = "RATE_LIMIT" if status == 429 else "TOOL_FAILED"
            return ToolError(self._say(f"refused the call: {cause}"), code=code)
        return RuntimeError(self._say(f"failed: {cause}"))

    def _not_started(self, cause: str, session: Session) -> str:
        if self.target.url:
            return self._say(f"cannot be reached ({cause}). Check its URL and headers.")
        written = self.target.redact(b"".join(session.stderr.copy()).decode(errors="replace"))
        tail = f" Its last output:\n{written.strip()[-2000:]}" if written.strip() else ""
        return self._say(f"did not start ({cause}). Check its command, env and cwd.{tail}")

    def _cause(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return f"no end after the startup_timeout of {self._startup_timeout:g} s"
        if isinstance(error, MCPError | OSError):
            return self.target.redact(str(error))
        # Any other message may quote part of a secret, which redaction would miss.
        return type(error).__name__

    def _say(self, what: str) -> str:
        return f"The MCP server {self.target.name!r} {what}"


def _serves(opening: asyncio.Task[Session]) -> bool:
    if opening.get_loop() is not asyncio.get_running_loop():  # It is from before a fork.
        return False
    return not opening.done() or (not opening.exception() and opening.result().usable)


def _ours(sessions: set[Session], loop: asyncio.AbstractEventLoop) -> list[Session]:
    """A forked process leaves its parent's sessions alone."""
    return [session for session in sessions.copy() if session.task.get_loop() is loop]


async def _end(sessions: set[Session]) -> None:
    ending = _ours(sessions, asyncio.get_running_loop())
    for session in ending:
        session.end()
    if ending:
        await asyncio.wait([session.task for session in ending])


@atexit.register
def _end_all() -> None:
    if _sessions and os.getpid() in _loops:
        submit(_end(_sessions)).result()
