"""The asyncio face of the transport, on aiohttp's connector and parser: a pool for each loop.

aiohttp's session, requests and responses are passed over. They serve redirects, cookies and
tracing, which are not wanted here, and cost a third of a concurrent run's CPU.
"""

from __future__ import annotations

import asyncio
import atexit
import os
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any
from weakref import WeakSet

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError, RawResponseMessage, StreamWriter
from yarl import URL

from toolwire.client.routes import Route
from toolwire.client.transport import (
    IDLE_SECONDS,
    MAX_HEAD_BYTES,
    MAX_ROUTES,
    PIECE_BYTES,
    Post,
    Response,
    keep_alive,
)

_FAILURES = (aiohttp.ClientError, HttpProcessingError, OSError)
_CLOSED = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, ConnectionError)

_pools: dict[asyncio.AbstractEventLoop, tuple[_Pool, AsyncGenerator[Any]]] = {}


async def send(post: Post, *, again: bool = False) -> Response:
    loop, data = asyncio.get_running_loop(), post.message()
    pool = _pools[loop][0] if loop in _pools else await _open_pool(loop)
    connection, reused = None, False
    try:
        limit = _connect_limit(post.within(post.connect_timeout))
        connection = await pool.connect(pool.request_for(post.route), [], limit)
        reused = pool.has_used(connection)
        return _Response(post, connection, *await _exchange(post, data, connection))
    except BaseException as error:
        if connection:
            connection.close()
        if not isinstance(error, _FAILURES):
            raise
        if reused and isinstance(error, _CLOSED) and not again:
            return await send(post, again=True)
        cause = error.__cause__ if isinstance(error, aiohttp.ClientConnectorError) else None
        raise post.failure(cause or error, connected=bool(connection)) from None


async def _exchange(
    post: Post, data: memoryview, connection: Connection
) -> tuple[RawResponseMessage, aiohttp.StreamReader]:
    """Send the request, and give the reply's head and the stream of its body."""
    protocol, upload = connection.protocol, None
    if protocol is None or protocol.transport is None:
        raise ConnectionResetError("it closed before the request was sent")
    protocol.set_response_params(read_until_eof=True, max_field_size=MAX_HEAD_BYTES)
    try:
        async with asyncio.timeout(post.within(post.timeout)) as timer:
            protocol.transport.write(data[:PIECE_BYTES])
            if len(data) > PIECE_BYTES:  # Beside the read, as a 413 may come before the end.
                upload = asyncio.create_task(_upload(post, data, protocol, timer))
            while (reply := await protocol.read())[0].code < 200:  # Below that, another follows.
                timer.reschedule(asyncio.get_running_loop().time() + post.within(post.timeout))
            return reply
    finally:
        if upload and upload.cancel():
            protocol.force_close()


async def _upload(
    post: Post, data: memoryview, protocol: ResponseHandler, timer: asyncio.Timeout
) -> None:
    """Send all but the first piece. If that fails, so does the read, which reports it."""
    loop = asyncio.get_running_loop()
    writer = StreamWriter(protocol, loop)
    with suppress(*_FAILURES, RuntimeError):
        for start in range(PIECE_BYTES, len(data), PIECE_BYTES):
            await writer.write(data[start : start + PIECE_BYTES])
            timer.reschedule(loop.time() + post.within(post.timeout))


@lru_cache(16)
def _connect_limit(seconds: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(connect=seconds, ceil_threshold=float("inf"))


class _Response(Response):
    def __init__(
        self,
        post: Post,
        connection: Connection,
        head: RawResponseMessage,
        body: aiohttp.StreamReader,
    ) -> None:
        self._post, self._connection, self._head, self._body = post, connection, head, body
        self.status = head.code

    def headers(self) -> Iterable[tuple[str, str]]:
        return self._head.headers.items()

    async def aperform(self) -> bytes:
        post, body = self._post, self._body
        try:
            if body.is_eof():  # All of it has arrived.
                return self._counted(body.read_nowait())
            async with asyncio.timeout(post.within(post.timeout)):
                return self._counted(await body.readany())
        except _FAILURES as error:
            raise post.failure(error, connected=True) from None

    def close(self) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._connection.release()


class _Pool(aiohttp.TCPConnector):
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(limit=0, keepalive_timeout=IDLE_SECONDS)
        self.request_for = lru_cache(MAX_ROUTES)(partial(_request_for, loop))
        self._used: WeakSet[Any] = WeakSet()

    def has_used(self, connection: Connection) -> bool:
        """Whether this is not the connection's first request. A new one is set up."""
        if connection.protocol in self._used:
            return True
        if connection.transport:
            keep_alive(connection.transport.get_extra_info("socket"))
            self._used.add(connection.protocol)
        return False


def _request_for(loop: asyncio.AbstractEventLoop, route: Route) -> aiohttp.ClientRequest:
    """A route in the connector's terms. It is never sent."""
    return aiohttp.ClientRequest(
        "POST",
        URL(str(route.server), encoded=True),
        loop=loop,
        ssl=route.tls or True,
        proxy=route.proxy and URL(str(route.proxy)),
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
