"""One reply read from the bytes of its stream."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from toolwire.core.errors import BadReplyError, ProviderError
from toolwire.core.events import Delta
from toolwire.core.replies import Reply
from toolwire.dialects.codec import codec
from toolwire.dialects.guards import MISSHAPEN, checked, unreadable
from toolwire.dialects.sse import SSEParser


class ReplyReader:
    """Every failure is a `ProviderError` whose `partial` holds what had arrived.

    `on_done` is called once `[DONE]` has come.
    """

    def __init__(self, dialect: str, on_done: Callable[[], object] = bool) -> None:
        self._dialect, self._on_done = dialect, on_done
        self._start = b""
        self._parser = SSEParser()
        self._decoder = codec(dialect).stream_decoder()
        self._decode = self._decoder.feed

    def feed(self, chunk: bytes) -> list[Delta]:
        try:
            deltas = self._parser.feed(chunk, self._decode)
        except (ProviderError, *MISSHAPEN) as error:
            raise self._failure(error) from None
        if not self._start:
            self._start = chunk[:80]
        if self._parser.saw_done:
            self._on_done()
        return deltas

    def finish(self) -> Reply:
        """The reply, once the bytes have ended. Raises unless the provider said it was whole."""
        try:
            for event in self._parser.close():
                self._decoder.feed(event)
            reply = checked(self._decoder.reply())
        except (ProviderError, *MISSHAPEN) as error:
            raise self._failure(error) from None
        # Some compatible servers give no finish reason, and end with `[DONE]` alone.
        done = self._dialect == "openai-chat" and self._parser.saw_done and reply.message.parts
        if self._decoder.complete or done:
            return reply
        if not self._start:
            raise self._failure(BadReplyError("The server answered with an empty body."))
        if not (self._parser.saw_event or re.match(rb"\s*(:|data|event|id:|retry:)", self._start)):
            raise BadReplyError(
                f"The body is not whole JSON or an event stream. It starts with {self._start!r}."
            )
        raise self._failure(BadReplyError("The stream ended before the reply was complete."))

    def _partial(self) -> Reply | None:
        """What has arrived, if it can be read. Its `stop` never says that its calls may run."""
        try:
            reply = checked(self._decoder.reply())
        except (ProviderError, *MISSHAPEN):
            return None
        return replace(reply, stop="other") if reply.stop in ("end", "tool_calls") else reply

    def _failure(self, error: Exception) -> ProviderError:
        failure = error if isinstance(error, ProviderError) else unreadable(self._dialect, error)
        failure.partial = self._partial()
        return failure
