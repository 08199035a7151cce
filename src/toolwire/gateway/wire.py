"""One HTTP request and its response, over ASGI."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any
from urllib.parse import parse_qsl

from toolwire.core.errors import BadRequestError
from toolwire.gateway.config import Limits

Scope = Mapping[str, Any]
Receive = Callable[[], Awaitable[Scope]]
Send = Callable[[Scope], Awaitable[None]]

JSON_TYPE = "application/json"


class Disconnected(Exception):
    """The client has left."""


class Wire:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.method: str = scope["method"]
        self.path: str = scope["path"]
        self.headers = {
            name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]
        }
        query = scope["query_string"]
        self.query = dict(parse_qsl(query.decode("latin-1"))) if query else {}
        #: The status that was sent, if any.
        self.status = 0
        self._receive, self._send = receive, send

    async def read_body(self, limits: Limits) -> bytes:
        kind = self.headers.get("content-type", "").partition(";")[0].strip().lower()
        # A web page can post any other type without asking the server first.
        if kind != JSON_TYPE or self.headers.get("content-encoding", "identity") != "identity":
            raise BadRequestError(f"Send the body uncompressed, as {JSON_TYPE}.", status=415)
        try:
            async with asyncio.timeout(limits.body_seconds):
                return await self._read(limits.body_bytes)
        except TimeoutError:
            text = f"The body did not arrive within {limits.body_seconds:g} s."
            raise BadRequestError(text) from None

    async def _read(self, limit: int) -> bytes:
        chunks, size = [], 0
        announced = int(self.headers.get("content-length", 0))
        while max(size, announced) <= limit:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise Disconnected
            chunks.append(message["body"])
            size += len(chunks[-1])
            if size <= limit and not message["more_body"]:
                return b"".join(chunks)
        raise BadRequestError(f"The body is over the limit of {limit:,} bytes.", status=413)

    async def while_connected(self, work: Awaitable[None]) -> None:
        """Await `work`. If the client leaves first, cancel it and raise `Disconnected`."""
        try:
            async with asyncio.timeout(None) as scope:
                watcher = asyncio.create_task(self._watch(scope))
                try:
                    await work
                finally:
                    watcher.cancel()
        except TimeoutError:
            if scope.expired():
                raise Disconnected from None
            raise

    async def _watch(self, scope: asyncio.Timeout) -> None:
        await self._receive()  # Once the body is read, only the end of the connection can come.
        scope.reschedule(0)

    async def start(self, status: int, kind: str, headers: Mapping[str, str]) -> None:
        self.status = status
        pairs = [(b"content-type", kind.encode()), (b"x-content-type-options", b"nosniff")]
        pairs += [(name.encode(), value.encode()) for name, value in headers.items()]
        await self._send({"type": "http.response.start", "status": status, "headers": pairs})

    async def write(self, data: bytes, *, more: bool) -> None:
        await self._send({"type": "http.response.body", "body": data, "more_body": more})

    async def respond(
        self, status: int, body: bytes, headers: Mapping[str, str], kind: str = JSON_TYPE
    ) -> None:
        await self.start(status, kind, {**headers, "content-length": str(len(body))})
        await self.write(body, more=False)
