"""The asyncio face of the transport, on aiohttp: one session for each event loop."""

from __future__ import annotations

import asyncio
import atexit
import os
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache
from math import inf
from time import monotonic
from typing import Any
from weakref import WeakSet

import aiohttp
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError
from yarl import URL

from toolwire.client.routes import Address
from toolwire.client.transport import (
    IDLE_SECONDS,
    MAX_HEAD_BYTES,
    PIECE_BYTES,
    Post,
    Response,
    keep_alive,
)

#: A body this small is buffered whole, so sending it cannot stall.
_BUFFERED_BYTES = 2**15
_FAILURES = (aiohttp.ClientError, HttpProcessingError, OSError)
_CLOSED = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, ConnectionError)

_sessions: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, AsyncGenerator[Any]]] = {}
#: How the current request got its connection: "new", "reused", or None while it has none.
_connection: ContextVar[str | None] = ContextVar("connection")


async def send(post: Post, *, again: bool = False) -> Response:
    loop = asyncio.get_running_loop()
    session = _sessions[loop][0] if loop in _sessions else await _open_session(loop)
    route, headers, options = post.route, post.headers, dict[str, Any](allow_redirects=False)
    if tls := route.tls:
        options["ssl"] = tls
    if route.proxy:
        options |= {"proxy": str(route.proxy), "proxy_headers": route.proxy_headers}
        if route.server.scheme == "http":
            headers = headers | route.proxy_headers
    total = None if post.deadline is None else max(post.deadline - monotonic(), 1e-6)
    options["timeout"] = _timeouts(total, post.connect_timeout, post.timeout)
    url = _url(route.server, post.target)
    token = _connection.set(None)
    try:
        if len(post.body) < _BUFFERED_BYTES:
            body = aiohttp.BytesPayload(post.body)
            raw = await session.post(url, data=body, headers=headers, **options)
        else:  # aiohttp times connecting and reading, but not sending.
            headers = headers | {"content-length": str(len(post.body))}
            async with asyncio.timeout(None) as timer:
                raw = await session.post(url, data=_pieces(post, timer), headers=headers, **options)
    except _FAILURES as error:
        if _connection.get() == "reused" and isinstance(error, _CLOSED) and not again:
            return await send(post, again=True)
        cause = error.__cause__ if isinstance(error, aiohttp.ClientConnectorError) else None
        raise post.failure(cause or error, connected=bool(_connection.get())) from None
    finally:
        with suppress(ValueError):  # The collector closes a dropped coroutine in any context.
            _connection.reset(token)
    return _Response(post, raw)


async def _pieces(post: Post, timer: asyncio.Timeout) -> AsyncGenerator[bytes]:
    now = asyncio.get_running_loop().time
    for start in range(0, len(post.body), PIECE_BYTES):
        with suppress(RuntimeError):  # The server has answered already.
            timer.reschedule(now() + post.timeout)
        yield post.body[start : start + PIECE_BYTES]
    with suppress(RuntimeError):
        timer.reschedule(None)


@lru_cache(64)
def _timeouts(total: float | None, connect: float, read: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(total, connect, read, ceil_threshold=inf)


@lru_cache(256)
def _url(server: Address, target: str) -> URL:
    return URL(f"{server}{target}", encoded=True)


class _Response(Response):
    def __init__(self, post: Post, raw: aiohttp.ClientResponse) -> None:
        self._post, self._raw, self.status = post, raw, raw.status

    def headers(self) -> Iterable[tuple[str, str]]:
        return self._raw.headers.items()

    async def aperform(self) -> bytes:
        try:
            return self._counted(await self._raw.content.readany())
        except _FAILURES as error:
            raise self._post.failure(error, connected=True) from None

    def close(self) -> None:
        if self._raw.connection:  # aiohttp has already pooled one whose body ended.
            self._raw.close()


class _Connector(aiohttp.TCPConnector):
    """Tells new connections from reused ones, at less cost than aiohttp's tracing."""

    def __init__(self) -> None:
        super().__init__(limit=0, keepalive_timeout=IDLE_SECONDS)
        self._used: WeakSet[Any] = WeakSet()

    async def connect(self, *args: Any, **kwargs: Any) -> Connection:
        connection = await super().connect(*args, **kwargs)
        reused = connection.protocol in self._used
        _connection.set("reused" if reused else "new")
        if not reused and connection.transport:
            keep_alive(connection.transport.get_extra_info("socket"))
            self._used.add(connection.protocol)
        return connection


async def _open_session(loop: asyncio.AbstractEventLoop) -> aiohttp.ClientSession:
    for other in list(_sessions):
        if other.is_closed():
            _discard(other)
    session = aiohttp.ClientSession(
        connector=_Connector(), cookie_jar=aiohttp.DummyCookieJar(), max_field_size=MAX_HEAD_BYTES
    )
    keeper = _keep(loop, session)
    _sessions[loop] = session, keeper
    await anext(keeper)
    return session


async def _keep(
    loop: asyncio.AbstractEventLoop, session: aiohttp.ClientSession
) -> AsyncGenerator[None]:
    """A loop that shuts down closes its unfinished async generators, and so this session."""
    try:
        yield
    finally:
        _sessions.pop(loop, None)
        await session.close()


def _discard(loop: asyncio.AbstractEventLoop) -> None:
    """Close the session of a loop that was never shut down."""
    with suppress(KeyError, StopIteration, RuntimeError):
        closing = _sessions.pop(loop)[1].aclose()
        if loop.is_closed() or loop.is_running():
            closing.send(None)
        else:
            loop.run_until_complete(closing)


@atexit.register
def _discard_all() -> None:
    for loop in list(_sessions):
        _discard(loop)


# A forked child shares its parent's selector, so closing these there would deafen the parent.
_inherited: list[object] = []


def _disown() -> None:
    _inherited.extend(_sessions.values())
    _sessions.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)
