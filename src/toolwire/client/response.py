"""One HTTP reply, read with httptools from the bytes that either face receives."""

import zlib
from collections.abc import Iterable
from dataclasses import replace
from ssl import SSLEOFError
from time import monotonic
from typing import Self

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser
lazy from urllib3.response import ContentDecoder, DeflateDecoder, GzipDecoder

from toolwire.client.transport import Post
from toolwire.core.errors import BadReplyError, ProviderError
from toolwire.core.flow import Effect

MAX_HEAD_BYTES = 2**20
MAX_REPLY_BYTES = 128 * 2**20
CLOSED = (ConnectionError, SSLEOFError)

_LAST_BYTES_SECONDS = 1
_PACKINGS = (b"gzip", b"x-gzip", b"deflate")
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


class Response(Effect):
    """As an effect, gives what has arrived of the body since last time, and b"" at its end.

    A failure is raised once all that came before it has been given. The `on_` members are the
    parser's callbacks.
    """

    def __init__(self, post: Post) -> None:
        self.status = self._size = 0
        self._post = post
        self._headers: list[tuple[bytes, bytes]] = []
        self._body: list[bytes] = []
        #: Nothing more will arrive: the reply is whole, or else there is a `_fault`.
        self._over = self._reusable = False
        self._fault: Exception | None = None
        self._inflater: ContentDecoder | None = None
        self.on_body = self._body.append
        self._parser = HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(**_LENIENCIES)

    def was_hung_up_on(self) -> bool:
        """Whether the connection closed as a stale one does: unanswered, or with a 408."""
        if self.status == 408:
            return not self._reusable
        return not self.status and isinstance(self._fault, CLOSED)

    def begun(self) -> Self:
        """Closes it and raises if no head came."""
        if not self.status:
            self.close()
            raise self._failure()
        return self

    def headers(self) -> Iterable[tuple[str, str]]:
        return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in self._headers]

    def has_ended(self) -> bool:
        """Whether all of the body has arrived. Then `take` gives it."""
        return self._over and not self._fault

    def expect_end(self) -> None:
        """Wait only briefly from now on, since little or nothing is left to come."""
        soon = monotonic() + _LAST_BYTES_SECONDS
        self._post = replace(self._post, deadline=min(self._post.deadline or soon, soon))

    def take(self) -> bytes:
        if self._fault and not self._body:
            raise self._failure()
        data = b"".join(self._body)
        self._body.clear()
        return data

    def close(self) -> None:
        """Return the connection to its pool if the body was read to its end, or else drop it."""
        if hasattr(self, "_parser"):
            del self._parser  # It refers back to this object.
            reusable, self._over = self._reusable and self.has_ended(), True
            self._let_go(reusable)

    def _failure(self) -> ProviderError:
        assert self._fault
        if isinstance(self._fault, ProviderError):
            return self._fault
        return self._post.failure(self._fault, connected=True)

    def _let_go(self, reusable: bool) -> None:
        raise NotImplementedError

    def _feed(self, data: bytes) -> None:
        """Take what the connection gave, which is b"" once it has closed."""
        if self._over or not data:
            self._reusable = False
            if self.status and _FRAMING.isdisjoint(name.lower() for name, _ in self._headers):
                self._over = True
            self._fail(ConnectionResetError("it closed before the reply was complete"))
            return
        self._size += len(data)
        known = len(self._body)
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade) as error:
            self._fail(error)
        if self._inflater:
            self._inflate(self._inflater, known)
        if self._size > MAX_REPLY_BYTES:
            self._discard(_too_large())
        elif not self.status and self._size > MAX_HEAD_BYTES:
            self._fail(HttpParserError("its headers are too long"))

    def _inflate(self, inflater: ContentDecoder, known: int) -> None:
        try:
            data = inflater.decompress(b"".join(self._body[known:]), MAX_REPLY_BYTES + 1)
        except zlib.error as error:
            self._discard(error)
        else:
            self._size += len(data)
            self._body[known:] = [data] if data else []

    def _fail(self, error: Exception) -> None:
        """What goes wrong after a reply is whole only costs its connection."""
        self._reusable = False
        if not self._over:
            self._over, self._fault = True, error

    def _discard(self, error: Exception) -> None:
        self._body.clear()
        self._over, self._fault = True, error

    def on_message_begin(self) -> None:
        if self._over:
            raise HttpParserError("a second reply follows the first")
        self._headers.clear()

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name, value))
        # Some gateways compress whatever was asked for.
        if name.lower() == b"content-encoding" and (kind := value.strip().lower()) in _PACKINGS:
            self._inflater = DeflateDecoder() if kind == b"deflate" else GzipDecoder()

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:  # Below that, another follows.
            self.status, self._reusable = status, self._parser.should_keep_alive()

    def on_message_complete(self) -> None:
        self._over = bool(self.status)


def _too_large() -> BadReplyError:
    return BadReplyError(
        f"The reply is over the limit of {MAX_REPLY_BYTES >> 20} MiB. Lower max_tokens.",
        retryable=False,
    )
