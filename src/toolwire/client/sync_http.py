"""The blocking face of the transport, on urllib3's connections.

urllib3's pool, requests and responses are passed over: they cost half of a request's CPU, and
cannot say whether a connection that failed had been used before.
"""

import atexit
import http.client
import os
import socket
from collections import deque
from contextlib import suppress
from time import monotonic

from urllib3.connection import HTTPConnection, HTTPSConnection, ProxyConfig
from urllib3.exceptions import HTTPError

from toolwire.client.response import CLOSED, Response
from toolwire.client.routes import Route
from toolwire.client.transport import (
    IDLE_SECONDS,
    MAX_ROUTES,
    PIECE_BYTES,
    READ_BYTES,
    Post,
    keep_alive,
)

_MAX_IDLE = 100
_FAILURES = (OSError, http.client.HTTPException, HTTPError)

# Idle connections, each with the time of its last use. Taking from a deque needs no lock.
_idle: dict[Route, deque[tuple[HTTPConnection, float]]] = {}


def send(post: Post) -> Response:
    if connection := _take(post.route):
        response = _Response(post, connection)
        if not response.was_hung_up_on():
            return response.begun()
        response.close()
    try:
        connection = _connect(post)
    except _FAILURES as error:
        raise post.failure(error.__cause__ or error, connected=False) from None
    return _Response(post, connection).begun()


class _Response(Response):
    def __init__(self, post: Post, connection: HTTPConnection) -> None:
        super().__init__(post)
        self._connection = connection
        self._socket: socket.socket = connection.sock
        try:
            whole = self._write()
            while not (self.status or self._over):
                self._receive()
            self._reusable &= whole
        except BaseException:
            self.close()
            raise

    def perform(self) -> bytes:
        while not (self._body or self._over):
            self._receive()
        return self.take()

    def _write(self) -> bool:
        """Whether all was sent. A server may answer, as with a 413, and then hang up or go deaf."""
        post, data = self._post, self._post.message()
        try:
            for start in range(0, len(data), PIECE_BYTES):
                if (timeout := post.within(post.timeout)) != self._socket.gettimeout():
                    self._socket.settimeout(timeout)
                self._socket.sendall(data[start : start + PIECE_BYTES])
            return True
        except (*CLOSED, TimeoutError):
            self.expect_end()
        except _FAILURES as error:
            self._fail(error)
        return False

    def _receive(self) -> None:
        try:
            if self._post.deadline is not None:
                self._socket.settimeout(self._post.within(self._post.timeout))
            self._feed(self._socket.recv(READ_BYTES))
        except _FAILURES as error:
            self._fail(error)

    def _let_go(self, reusable: bool) -> None:
        if reusable:
            _give_back(self._post.route, self._connection)
        else:
            self._connection.close()


def _connect(post: Post) -> HTTPConnection:
    route, timeout = post.route, post.within(post.connect_timeout)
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
    keep_alive(getattr(connection.sock, "socket", connection.sock))  # TLS in TLS wraps its socket.
    return connection


def _take(route: Route) -> HTTPConnection | None:
    while True:
        try:
            connection, used = _idle[route].pop()
        except LookupError:
            return None
        if monotonic() - used < IDLE_SECONDS and connection.is_connected:
            return connection
        connection.close()


def _give_back(route: Route, connection: HTTPConnection) -> None:
    if (idle := _idle.get(route)) is None:
        if len(_idle) >= MAX_ROUTES:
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
