"""The asyncio face of the transport, on aiohttp's connector and parser: a pool for each loop.

aiohttp's session, requests and responses are passed over. They serve redirects, cookies and
tracing, which are not wanted here, and cost a fifth of a concurrent run's CPU.
"""

from __future__ import annotations

import asyncio
import atexit
import os
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress
from functools import lru_cache, partial
from math import inf
from typing import Any, Self
from weakref import WeakSet

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError, StreamWriter
from yarl import URL

from toolwire.client.routes import Route
from toolwire.client.transport import (
    IDLE_SECONDS,
    MAX_HEAD_BYTES,
    MAX_ROUTES,
    PIECE_BYTES,
    READ_BYTES,
    Post,
    Response,
    keep_alive,
)

#: aiohttp drops a connection at a malformed chunk, without telling the body's reader.
_CHECK_SECONDS = 10
_FAILURES = (aiohttp.ClientError, HttpProcessingError, OSError)
_CLOSED = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, ConnectionError)

_pools: dict[asyncio.AbstractEventLoop, tuple[_Pool, AsyncGenerator[Any]]] = {}


async def send(post: Post, *, again: bool = False) -> Response:
    loop = asyncio.get_running_loop()
    pool = _pools[loop][0] if loop in _pools else await _open_pool(loop)
    connection, reused = None, False
    try:
        limit = _connect_limit(post.within(post.connect_timeout))
        connection = await pool.connect(pool.request_for(post.route), [], limit)
        reused = pool.has_used(connection)
        return await _Response(post, connection, loop).start()
    except _FAILURES as error:
        if reused and isinstance(error, _CLOSED) and not again:
            return await send(post, again=True)
        cause = error.__cause__ if isinstance(error, aiohttp.ClientConnectorError) else None
        raise post.failure(cause or error, connected=bool(connection)) from None


@lru_cache(16)
def _connect_limit(seconds: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(connect=seconds, ceil_threshold=inf)


class _Response(Response):
    """One timer serves all of its waits, of which a stream has thousands."""

    status = 0
    _body: aiohttp.StreamReader
    _timer: asyncio.Handle | None = None
    #: When the wait in progress runs out.
    _due = inf

    def __init__(self, post: Post, connection: Connection, loop: asyncio.AbstractEventLoop) -> None:
        self._post, self._connection, self._loop = post, connection, loop

    async def start(self) -> Self:
        """Send the request, and wait for the reply's head."""
        protocol, upload = self._connection.protocol, None
        try:
            if protocol is None or protocol.transport is None:
                raise ConnectionResetError("it closed before the request was sent")
            protocol.set_response_params(read_until_eof=True, max_field_size=MAX_HEAD_BYTES)
            self._begin_wait()
            data = self._post.message()
            protocol.transport.write(data[:PIECE_BYTES])
            if len(data) > PIECE_BYTES:  # Beside the read, as a 413 may come before its end.
                upload = self._loop.create_task(self._upload(data, protocol))
            del data  # The reply may be long in coming.
            while (reply := await protocol.read())[0].code < 200:  # Below that, another follows.
                self._begin_wait()
        except BaseException:
            self.close()
            raise
        finally:
            self._all_sent = not (upload and upload.cancel())
        (self._head, self._body), self._due = reply, inf
        self.status = self._head.code
        return self

    async def _upload(self, data: memoryview, protocol: ResponseHandler) -> None:
        """Send all but the first piece. If that fails, so does the read, which reports it."""
        writer = StreamWriter(protocol, self._loop)
        with suppress(*_FAILURES):
            for start in range(PIECE_BYTES, len(data), PIECE_BYTES):
                # A failed write discards any unread answer, so give the loop two turns to read it.
                await asyncio.sleep(0)
                await asyncio.sleep(0)
                await writer.write(data[start : start + PIECE_BYTES])
                self._begin_wait()

    def headers(self) -> Iterable[tuple[str, str]]:
        return self._head.headers.items()

    def has_ended(self) -> bool:
        return self._body.is_eof() and not self._body.exception()

    def perform(self) -> bytes:
        return self._counted(self._body.read_nowait())

    async def aperform(self) -> bytes:
        try:
            if not self._body.is_eof():
                self._begin_wait()
            return self._counted(await self._body.readany())
        except _FAILURES as error:
            raise self._post.failure(error, connected=True) from None
        finally:
            self._due = inf

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        transport, done = self._connection.transport, self.status and self.has_ended()
        with suppress(RuntimeError):  # The loop has closed.
            if transport and done and self._all_sent and not transport.get_write_buffer_size():
                self._connection.release()
            else:
                if transport:  # Closing alone would wait for the server to take what is unsent.
                    transport.abort()
                self._connection.close()

    def _begin_wait(self) -> None:
        self._due = self._loop.time() + self._post.within(self._post.timeout)
        if self._timer is None:
            self._set_timer()

    def _set_timer(self) -> None:
        when = min(self._due, self._loop.time() + _CHECK_SECONDS)
        self._timer = self._loop.call_at(when, self._check)

    def _check(self, final: bool = False) -> None:
        """End the wait in progress, if it has run out or its connection is gone."""
        self._timer, gone = None, self._connection.transport is None
        if self._due == inf:
            return
        if self._due > self._loop.time() and not gone:
            self._set_timer()
        elif not final:  # On a loop that was held up, the data may have come in this very turn.
            self._timer = self._loop.call_soon(self._check, True)
        elif (awaited := self._body if self.status else self._connection.protocol) is not None:
            awaited.set_exception(OSError("the reply is malformed") if gone else TimeoutError())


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
