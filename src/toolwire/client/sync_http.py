"""The blocking face of the transport, on urllib3's connections.

Its pool, request and response code is passed over: that costs half of a request's CPU, and cannot
say whether a connection that failed had been used before.
"""

from __future__ import annotations

import atexit
import http.client
import os
import socket
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from ssl import SSLEOFError
from time import monotonic

from urllib3.connection import HTTPConnection, HTTPSConnection, ProxyConfig
from urllib3.exceptions import HTTPError

from toolwire.client.routes import Route
from toolwire.client.transport import IDLE_SECONDS, Post, Response
from toolwire.core.errors import InputError

_MAX_IDLE = 100
_MAX_ROUTES = 64
_FAILURES = (OSError, http.client.HTTPException, HTTPError)
_CLOSED = (ConnectionError, SSLEOFError)
#: More than the bytes around one chunk of a chunked body.
_FRAMING = 12

# Idle connections, each with the time of its last use. Taking from a deque needs no lock.
_idle: dict[Route, deque[tuple[HTTPConnection, float]]] = {}


def send(post: Post) -> Response:
    if connection := _take(post.route):
        try:
            return _Response(post, connection)
        except _CLOSED:
            pass
        except _FAILURES as error:
            raise post.failure(error, connected=True) from None
    connection = None
    try:
        connection = _connect(post)
        return _Response(post, connection)
    except _FAILURES as error:
        raise post.failure(error.__cause__ or error, connected=bool(connection)) from None


class _Response(Response):
    def __init__(self, post: Post, connection: HTTPConnection) -> None:
        self._post, self._connection, self._ended = post, connection, False
        self._socket: socket.socket = connection.sock
        self._raw = http.client.HTTPResponse(self._socket, method="POST")
        try:
            self._socket.settimeout(_within(post, post.timeout))
            # A server may answer, as with a 413, and hang up before it has read everything.
            with suppress(*_CLOSED):
                self._socket.sendall(_head(post) + post.body)
            self._raw.begin()
        except BaseException:
            self.close()
            raise
        self.status = self._raw.status

    def headers(self) -> Iterable[tuple[str, str]]:
        return self._raw.getheaders()

    def perform(self) -> bytes:
        raw = self._raw
        if raw.length == 0 or raw.isclosed():
            self._ended = True
            return b""
        try:
            if self._post.deadline is not None:
                self._socket.settimeout(_within(self._post, self._post.timeout))
            data = self._buffered_chunks() if raw.chunked else raw.read1(2**16)
            if not data and raw.length:
                raise http.client.IncompleteRead(b"", raw.length)
        except (*_FAILURES, ValueError) as error:
            raise self._post.failure(error, connected=True) from None
        self._ended = not data
        return self._counted(data)

    def _buffered_chunks(self) -> bytes:
        """One chunk and all that came with it, so that a burst passes through the flow once."""
        read, buffered = self._raw.read1, len(self._raw.fp.peek())
        chunks = [data := read(2**16)]
        while data and (buffered := buffered - len(data) - _FRAMING) > _FRAMING:
            chunks.append(data := read(2**16))
        return b"".join(chunks)

    def close(self) -> None:
        self._raw.close()
        if self._ended and not self._raw.will_close:
            _give_back(self._post.route, self._connection)
        else:
            self._connection.close()


def _head(post: Post) -> bytes:
    """Sent in one write with the body, which wakes the server once."""
    route, target = post.route, post.target
    headers = {"host": route.server.authority, **post.headers, "content-length": len(post.body)}
    if route.proxy and route.server.scheme == "http":
        target, headers = f"{route.server}{target}", {**headers, **route.proxy_headers}
    lines = [f"POST {target} HTTP/1.1", *[f"{name}: {value}" for name, value in headers.items()]]
    if not "".join(lines).isprintable():
        raise InputError("A header or the URL holds a line break or a control character.")
    return "\r\n".join([*lines, "\r\n"]).encode("latin-1")


def _within(post: Post, seconds: float) -> float:
    if post.deadline is None:
        return seconds
    if (left := post.deadline - monotonic()) <= 0:
        raise TimeoutError
    return min(seconds, left)


def _connect(post: Post) -> HTTPConnection:
    route, timeout = post.route, _within(post, post.connect_timeout)
    server, proxy, tls = route.server, route.proxy, route.tls
    first = proxy or server
    connection: HTTPConnection
    if tls is None:
        connection = HTTPConnection(first.host, first.port, timeout=timeout)
    else:
        connection = HTTPSConnection(first.host, first.port, timeout=timeout, ssl_context=tls)
        if proxy and server.scheme == "https":
            connection.proxy_config = ProxyConfig(tls, False, None, None)
            connection.set_tunnel(server.host, server.port, route.proxy_headers, proxy.scheme)
    try:
        connection.connect()
    except BaseException:
        connection.close()
        raise
    return connection


def _take(route: Route) -> HTTPConnection | None:
    with suppress(KeyError, IndexError):
        while True:
            connection, used = _idle[route].pop()
            if monotonic() - used < IDLE_SECONDS and connection.is_connected:
                return connection
            connection.close()
    return None


def _give_back(route: Route, connection: HTTPConnection) -> None:
    if (idle := _idle.get(route)) is None:
        if len(_idle) >= _MAX_ROUTES:
            close_idle()
        idle = _idle.setdefault(route, deque())
    if len(idle) < _MAX_IDLE:
        idle.append((connection, monotonic()))
    else:
        connection.close()


@atexit.register
def close_idle() -> None:
    """Close every pooled connection. In a forked child, this leaves the parent's open."""
    for route in list(_idle):
        with suppress(KeyError, IndexError):
            idle = _idle.pop(route)
            while True:
                idle.pop()[0].close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=close_idle)
