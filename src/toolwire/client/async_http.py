"""The asyncio face of the transport, on aiohttp's connector: a pool for each loop.

aiohttp's session, requests and responses are passed over. They serve redirects, cookies and
tracing, which are not wanted here, and cost a fifth of a concurrent run's CPU.
"""

import asyncio
import atexit
import os
from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import lru_cache, partial
from math import inf
from time import monotonic
from typing import Any
from weakref import WeakSet

import aiohttp
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError
from yarl import URL

from toolwire.client.response import Response
from toolwire.client.routes import Route
from toolwire.client.transport import (
    IDLE_SECONDS,
    MAX_ROUTES,
    PIECE_BYTES,
    READ_BYTES,
    Post,
    keep_alive,
)
from toolwire.core.errors import ProviderError

_FAILURES = (aiohttp.ClientError, HttpProcessingError, OSError)

_pools: dict[asyncio.AbstractEventLoop, tuple[_Pool, AsyncGenerator[Any]]] = {}


async def send(post: Post, *, again: bool = False) -> Response:
    loop = asyncio.get_running_loop()
    pool = _pools[loop][0] if loop in _pools else await _open_pool(loop)
    try:
        limit = _connect_limit(post.within(post.connect_timeout))
        connection = await pool.connect(pool.request_for(post.route), [], limit)
    except _FAILURES as error:
        cause = error.__cause__ if isinstance(error, aiohttp.ClientConnectorError) else None
        raise post.failure(cause or error, connected=False) from None
    reused, response = pool.has_used(connection), _Response(post, connection, loop)
    await response.start()
    if reused and not again and response.was_hung_up_on():
        response.close()
        return await send(post, again=True)
    return response.begun()


@lru_cache(16)
def _connect_limit(seconds: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(connect=seconds, ceil_threshold=inf)


class _Response(Response, asyncio.Protocol):
    """It is the connection's protocol until it is closed, and then the pool's own is put back."""

    _transport: asyncio.Transport
    _idle: asyncio.BaseProtocol
    _waiter: asyncio.Future[bytes]

    def __init__(self, post: Post, connection: Connection, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(post)
        self._connection, self._loop = connection, loop
        #: One timer serves all waits, of which a stream has thousands.
        self._timer: asyncio.Handle | None = None
        #: When the last wait began, and how much had arrived by then.
        self._since, self._seen = 0.0, 0
        self._may_write, self._paused, self._started = True, False, False

    async def start(self) -> None:
        """Send the request, and wait for the reply's head or a failure."""
        if (transport := self._connection.transport) is None:
            self._feed(b"")
            return
        self._transport, self._idle = transport, transport.get_protocol()
        transport.set_protocol(self)
        try:
            unsent: memoryview | bytes = self._post.message()
            while not (self.status or self._over):  # A 413 may come before the request's end.
                if unsent and self._may_write:
                    transport.write(unsent[:PIECE_BYTES])
                    if unsent := unsent[PIECE_BYTES:] or b"":
                        # A failed write discards any unread answer, and timers run after reads.
                        self._loop.call_later(0, self._wake)
                await self.aperform()
        except BaseException:
            self.close()
            raise
        self._reusable &= not unsent
        self._started = True

    def aperform(self) -> asyncio.Future[bytes]:
        """A bare future, since a coroutine around it would be built for each event of a stream."""
        waiter = self._waiter = asyncio.Future(loop=self._loop)
        self._since, self._seen = monotonic(), self._size
        if self._body or self._over:
            self._wake()
        elif self._timer is None:
            self._check()
        if self._paused and not waiter.done():
            self._paused = False
            self._transport.resume_reading()
        return waiter

    def expect_end(self) -> None:
        super().expect_end()
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def data_received(self, data: bytes) -> None:
        self._feed(data)
        if not self._wake() and self._size - self._seen > PIECE_BYTES and not self._over:
            self._paused = True  # The consumer is behind.
            self._transport.pause_reading()

    def eof_received(self) -> None:
        self.data_received(b"")

    def connection_lost(self, exc: Exception | None) -> None:
        self._idle.connection_lost(exc)
        if exc:
            self._fail(exc)
        self.data_received(b"")

    def pause_writing(self) -> None:
        self._may_write = False

    def resume_writing(self) -> None:
        self._may_write = True
        self._wake()

    def _wake(self) -> bool:
        """Whether anyone was waiting. `start` hears of all that happens, and others of the body."""
        waiter = self._waiter
        if waiter.done():
            return False
        if not self._started:
            waiter.set_result(b"")
        elif self._body or self._over:
            try:
                waiter.set_result(self.take())
            except ProviderError as error:
                waiter.set_exception(error)
        else:
            self._since = monotonic()
        return True

    def _check(self, final: bool = False) -> None:
        """End the wait in progress if it has run out, or else look again when it will."""
        self._timer = None
        if self._waiter.done():
            return
        try:
            left = self._post.within(self._since + self._post.timeout - monotonic())
        except TimeoutError:
            left = 0
        if left > 0:
            self._timer = self._loop.call_later(left, self._check)
        elif not final:  # On a loop that was held up, the data may have come in this very turn.
            self._timer = self._loop.call_soon(self._check, True)
        else:
            self._fail(TimeoutError())
            self._wake()

    def _let_go(self, reusable: bool) -> None:
        if self._timer:
            self._timer.cancel()
        with suppress(RuntimeError):  # The loop has closed.
            if transport := self._connection.transport:
                transport.set_protocol(self._idle)
                if reusable and not (self._paused or transport.get_write_buffer_size()):
                    self._connection.release()
                    return
                transport.abort()  # Closing would wait for the server to take what is unsent.
            self._connection.close()


class _Pool(aiohttp.TCPConnector):
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(limit=0, keepalive_timeout=IDLE_SECONDS)
        self.request_for = lru_cache(MAX_ROUTES)(partial(_request_for, loop))
        self._used: WeakSet[Any] = WeakSet()

    def has_used(self, connection: Connection) -> bool:
        """Whether this is not the connection's first request. A new one is set up."""
        if connection.protocol in self._used:
            return True
        if transport := connection.transport:
            keep_alive(transport.get_extra_info("socket"))
            # asyncio allocates 256 KiB for each read, which glibc may map and unmap every time.
            if hasattr(transport, "max_size"):
                transport.max_size = READ_BYTES
            self._used.add(connection.protocol)
        return False


def _request_for(loop: asyncio.AbstractEventLoop, route: Route) -> aiohttp.ClientRequest:
    """A route in the connector's terms. It is never sent."""
    return aiohttp.ClientRequest(
        "POST",
        URL(str(route.server), encoded=True),
        loop=loop,
        ssl=route.tls or True,
        proxy=URL(str(route.proxy)) if route.proxy else None,
        # The connector would add `Host` later, and so change the key that it pools by.
        proxy_headers={"Host": route.server.authority, **route.proxy_headers},
    )


async def _open_pool(loop: asyncio.AbstractEventLoop) -> _Pool:
    for other in list(_pools):
        if other.is_closed():
            _discard(other)
    keeper = _keep(loop, pool := _Pool(loop))
    _pools[loop] = pool, keeper
    await anext(keeper)
    return pool


async def _keep(loop: asyncio.AbstractEventLoop, pool: _Pool) -> AsyncGenerator[None]:
    """A loop that shuts down closes its unfinished async generators, and so this pool."""
    try:
        yield
    finally:
        _pools.pop(loop, None)
        await pool.close()


def _discard(loop: asyncio.AbstractEventLoop) -> None:
    """Close the pool of a loop that was never shut down."""
    with suppress(KeyError, StopIteration, RuntimeError):
        closing = _pools.pop(loop)[1].aclose()
        if loop.is_closed() or loop.is_running():
            closing.send(None)
        else:
            loop.run_until_complete(closing)


@atexit.register
def _discard_all() -> None:
    for loop in list(_pools):
        _discard(loop)


# A forked child shares its parent's selector, so closing these there would deafen the parent.
_inherited: list[object] = []


def _disown() -> None:
    _inherited.extend(_pools.values())
    _pools.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)
