"""A reply as a stream: text at once, pings meanwhile, and the rest once it is known to be good."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import aclosing

from toolwire.core.errors import ProviderError
from toolwire.core.events import Retrying, TextDelta
from toolwire.core.flow import Flow, aiterate
from toolwire.core.replies import Reply
from toolwire.dialects.codec import StreamEncoder
from toolwire.gateway.wire import Disconnected, Wire

#: How long a client may take over reading the end of its stream, in seconds.
_FLUSH_SECONDS = 60
# A proxy must neither keep the stream nor gather it.
_HEADERS = {"cache-control": "no-cache", "x-accel-buffering": "no"}


class Stream:
    """The status waits for the first text or ping, so an early failure can still have its own."""

    def __init__(
        self,
        wire: Wire,
        encoder: StreamEncoder,
        headers: Callable[[], Mapping[str, str]],
        comment: Callable[[], bytes],
        ping_seconds: float,
    ) -> None:
        self._wire, self._encoder, self._headers = wire, encoder, headers
        self._comment, self._ping_seconds = comment, ping_seconds
        self._pending: list[str] = []
        self._woken = asyncio.Event()
        self._opening, self._ended = encoder.start(), False
        self._writer = asyncio.create_task(self._write())

    async def relay(self, flow: Flow[Reply], *, hold_text: bool) -> Reply:
        """Run `flow` and pass its text on. What is returned is for `finish`."""
        result: list[Reply] = []
        said: list[str] = []
        async with aclosing(aiterate(flow, result)) as events:
            async for event in events:
                if type(event) is TextDelta:
                    if not hold_text and event.text:
                        said.append(event.text)
                        self._pending.append(event.text)
                        self._woken.set()
                elif type(event) is Retrying and said and not hold_text:
                    partial = event.error.partial
                    if not partial or partial.stop not in ("end", "tool_calls", "malformed"):
                        raise event.error  # Half an answer cannot be unsaid, nor go on in another.
                    hold_text = True  # The next turn may repeat this one's words, or be refused.
        if said and hold_text and (rest := _unsaid("".join(said), result[0].text)):
            self._pending.append(rest)
        return result[0]

    async def finish(self, reply: Reply) -> None:
        """Raises `NotPortable` if the dialect cannot hold `reply`, and then `fail` may follow."""
        await self._end(lambda: self._encoder.finish(reply))

    async def fail(self, error: ProviderError) -> None:
        await self._end(lambda: self._encoder.fail(error))

    def close(self) -> None:
        self._writer.cancel()

    async def _end(self, last: Callable[[], bytes]) -> None:
        self._ended = True
        self._woken.set()
        try:
            async with asyncio.timeout(_FLUSH_SECONDS):
                await asyncio.wait([self._writer])
                comment = self._comment() if self._wire.status else b""
                await self._send(self._text() + comment + last(), more=False)
        except TimeoutError:
            raise Disconnected from None

    async def _write(self) -> None:
        loop = asyncio.get_running_loop()
        while not self._ended:
            timer = loop.call_later(self._ping_seconds, self._woken.set)
            try:
                await self._woken.wait()
            finally:
                timer.cancel()
            self._woken.clear()
            if not self._ended:
                await self._send(self._text() or self._encoder.ping(), more=True)

    def _text(self) -> bytes:
        """All that has come since the last write, as one event."""
        text, self._pending = "".join(self._pending), []
        return self._encoder.text(text) if text else b""

    async def _send(self, frames: bytes, *, more: bool) -> None:
        if not self._wire.status:
            await self._wire.start(200, "text/event-stream", {**self._headers(), **_HEADERS})
            frames = self._opening + frames
        await self._wire.write(frames, more=more)


def _unsaid(said: str, text: str) -> str:
    r"""What to add to an earlier turn's words, so that the client also has the last one's.

    >>> _unsaid("Let me look.", "Let me look."), _unsaid("Let me look.", "I cannot.")
    ('', '\n\nI cannot.')
    """
    if text.startswith(said):
        return text[len(said) :]
    return text and f"\n\n{text}"
