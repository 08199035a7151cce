"""The blocking face of the transport, on urllib3's connections and httptools' parser.

urllib3's pool, requests and responses are passed over: they cost half of a request's CPU, and
cannot say whether a connection that failed had been used before.
"""

from __future__ import annotations

import atexit
import http.client
import os
import socket
import zlib
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from ssl import SSLEOFError
from time import monotonic

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser
from urllib3.connection import HTTPConnection, HTTPSConnection, ProxyConfig
from urllib3.exceptions import HTTPError
from urllib3.response import ContentDecoder, DeflateDecoder, GzipDecoder

from toolwire.client.routes import Route
from toolwire.client.transport import (
    IDLE_SECONDS,
    MAX_HEAD_BYTES,
    MAX_REPLY_BYTES,
    MAX_ROUTES,
    PIECE_BYTES,
    READ_BYTES,
    Post,
    Response,
    keep_alive,
)

_MAX_IDLE = 100
_FAILURES = (OSError, http.client.HTTPException, HTTPError, HttpParserError, HttpParserUpgrade)
_CLOSED = (ConnectionError, SSLEOFError)
_DECODERS: dict[bytes, type[ContentDecoder]] = {b"gzip": GzipDecoder, b"deflate": DeflateDecoder}
#: Without one of these headers, a body ends where its connection does.
_FRAMING = frozenset({b"content-length", b"transfer-encoding"})
#: Slips of home-made servers that other clients forgive too.
_LENIENCIES = dict.fromkeys(
    [
        "lenient_headers",
        "lenient_chunked_length",
        "lenient_optional_cr_before_lf",
        "lenient_spaces_after_chunk_size",
    ],
    True,
)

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
    """Its `on_` members are the parser's callbacks."""

    status = 0
    _inflater: ContentDecoder | None = None

    def __init__(self, post: Post, connection: HTTPConnection) -> None:
        self._post, self._connection = post, connection
        self._socket: socket.socket = connection.sock
        self._headers: list[tuple[bytes, bytes]] = []
        self._body: list[bytes] = []
        self._ended = self._reusable = False
        self.on_body = self._body.append
        self._parser = HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(**_LENIENCIES)
        try:
            data = post.message()
            # A server may answer, as with a 413, and hang up before it has read everything.
            with suppress(*_CLOSED):
                for start in range(0, len(data), PIECE_BYTES):
                    if (timeout := post.within(post.timeout)) != self._socket.gettimeout():
                        self._socket.settimeout(timeout)
                    self._socket.sendall(data[start : start + PIECE_BYTES])
            while not self.status:
                if self._size > MAX_HEAD_BYTES:
                    raise HttpParserError("its headers are too long")
                self._receive()
        except BaseException:
            self.close()
            raise

    def headers(self) -> Iterable[tuple[str, str]]:
        return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in self._headers]

    def has_ended(self) -> bool:
        return self._ended

    def perform(self) -> bytes:
        try:
            while not ((data := self._arrived()) or self._ended):
                self._receive()
        except (*_FAILURES, zlib.error) as error:
            raise self._post.failure(error, connected=True) from None
        return data

    def _arrived(self) -> bytes:
        data = b"".join(self._body)
        self._body.clear()
        if self._inflater:
            return self._counted(self._inflater.decompress(data, MAX_REPLY_BYTES + 1))
        return data

    def close(self) -> None:
        if vars(self).pop("_parser", None):  # It refers back to this object.
            if self._ended and self._reusable:
                _give_back(self._post.route, self._connection)
            else:
                self._connection.close()

    def _receive(self) -> None:
        if self._post.deadline is not None:
            self._socket.settimeout(self._post.within(self._post.timeout))
        if data := self._counted(self._socket.recv(READ_BYTES)):
            try:
                self._parser.feed_data(data)
            except HttpParserError:
                self._reusable = False
                if not self._ended:
                    raise
        elif self.status and _FRAMING.isdisjoint(name.lower() for name, _ in self._headers):
            self._ended = True
        else:
            raise ConnectionResetError("it closed before the reply was complete")

    def on_message_begin(self) -> None:
        if self._ended:
            raise HttpParserError("a second reply follows the first")
        self._headers.clear()

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name, value))
        # Some gateways compress whatever was asked for.
        if value in _DECODERS and name.lower() == b"content-encoding":
            self._inflater = _DECODERS[value]()

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:  # Below that, another follows.
            self.status, self._reusable = status, self._parser.should_keep_alive()

    def on_message_complete(self) -> None:
        self._ended = bool(self.status)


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
