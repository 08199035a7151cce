"""One HTTP POST as effects. `sync_http` and `async_http` are its two faces, imported at first use.

Neither follows a redirect, keeps a cookie or logs anything.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic
from typing import Any
lazy import socket
lazy import ssl

from toolwire.client.routes import Route
from toolwire.core.errors import InputError, NetworkError
from toolwire.core.flow import Effect
from toolwire.core.json import JSON, dumps
lazy from toolwire.client import async_http, sync_http

#: Routers forget a quiet connection without a word, so an older one is not used again.
IDLE_SECONDS = 30
MAX_ROUTES = 64
#: A body is sent in pieces of this size, and `timeout` starts anew with each.
PIECE_BYTES = 2**18
READ_BYTES = 2**16
NOT_JSON = (TypeError, RecursionError)


@dataclass(slots=True)
class Post(Effect):
    """Send a request. Gives a `Response` once its headers are in, or raises `NetworkError`.

    If a pooled connection turns out to be closed, the request is sent once more.
    """

    route: Route
    target: str
    headers: dict[str, str] = field(repr=False)
    #: Written out only to be sent, so that a request which waits holds no copy of its history.
    body: JSON = field(repr=False)
    connect_timeout: float
    #: The longest silence.
    timeout: float
    #: A `time.monotonic()` value that no wait may pass.
    deadline: float | None = None

    def perform(self) -> Any:
        return sync_http.send(self)

    def aperform(self) -> Any:
        return async_http.send(self)

    def message(self) -> memoryview:
        """The head and the body together, since one write wakes the server once."""
        route, target = self.route, self.target
        try:
            body = dumps(self.body)
        except NOT_JSON as error:
            raise not_json(error) from None
        headers = {"host": route.server.authority, **self.headers, "content-length": str(len(body))}
        if route.proxy and route.server.scheme == "http":
            target, headers = f"{route.server}{target}", {**headers, **route.proxy_headers}
        lines = [f"POST {target} HTTP/1.1", *map(": ".join, headers.items())]
        if not "".join(lines).isprintable():
            raise InputError("A header or the URL holds a line break or a control character.")
        return memoryview("\r\n".join([*lines, "\r\n"]).encode("latin-1") + body)

    def within(self, seconds: float) -> float:
        """A wait of `seconds`, cut short by the deadline. Raises `TimeoutError` past that."""
        if self.deadline is None:
            return seconds
        if (left := self.deadline - monotonic()) <= 0:
            raise TimeoutError
        return min(seconds, left)

    def failure(self, cause: BaseException, *, connected: bool) -> NetworkError:
        """The error for a cause from the socket or TLS layer, the same on both faces."""
        if isinstance(cause, ssl.SSLCertVerificationError):
            why = cause.verify_message.rstrip(".")
            if "mismatch" in why:
                fix = "Use the name that it was issued for."
            else:
                fix = "For a private CA, pass ca_bundle= or set SSL_CERT_FILE."
            return NetworkError(
                f"The certificate of {self.route!r} was refused: {why}. {fix}", retryable=False
            )
        if isinstance(cause, TimeoutError):
            option = "timeout" if connected else "connect_timeout"
            return NetworkError(
                f"No answer from {self.route!r} within {getattr(self, option):g} s. "
                f"If it is only slow, raise {option}.",
                code="timeout",
            )
        reason = str(cause)[:300] or type(cause).__name__
        if connected:
            return NetworkError(f"The connection to {self.route!r} broke ({reason}).")
        if not self.route.proxy:
            fix = "Check the base URL, and that the server is running."
        elif re.search(r"(^|failed: )407\b", reason):  # As aiohttp and urllib3 word it.
            return proxy_refusal(self.route)
        else:
            fix = "Check that the proxy is running, and can reach the base URL."
        return NetworkError(f"Could not connect to {self.route!r} ({reason}). {fix}")


def proxy_refusal(route: Route) -> NetworkError:
    """It leaves out the proxy's own words, which may repeat the password."""
    return NetworkError(
        f"The proxy {route.proxy} wants a valid login (407). Put it in the proxy's URL, as in "
        "http://USER:PASSWORD@HOST:PORT.",
        retryable=False,
    )


def not_json(error: Exception) -> InputError:
    return InputError(f"The request holds something that is not JSON ({error}).")


def keep_alive(connection: Any) -> None:
    """Have the system probe a socket, or a router may forget it while a model thinks."""
    with suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
        for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):
            if hasattr(socket, name):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), IDLE_SECONDS)
