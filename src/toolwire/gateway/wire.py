"""One HTTP request and its response, over ASGI."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any
from urllib.parse import parse_qsl

from toolwire.core.errors import BadRequestError
from toolwire.core.json import JSON, loads
from toolwire.gateway.config import Limits

Scope = Mapping[str, Any]
Receive = Callable[[], Awaitable[Scope]]
Send = Callable[[Scope], Awaitable[None]]

MAX_DEPTH = 200
MAX_CONTAINERS = 1_000_000
JSON_TYPE = "application/json"
_OTHER_BYTES = bytes(set(range(256)) - set(b'"[{'))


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

    async def read_json(self, limits: Limits) -> JSON:
        kind = self.headers.get("content-type", "").partition(";")[0].strip().lower()
        # A web page can post any other type without asking the server first.
        if kind != JSON_TYPE or self.headers.get("content-encoding", "identity") != "identity":
            raise BadRequestError(f"Send the body uncompressed, as {JSON_TYPE}.", status=415)
        try:
            async with asyncio.timeout(limits.body_seconds):
                return parse_body(await self._read(limits.body_bytes))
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


def parse_body(data: bytes) -> JSON:
    """The JSON object in `data`, if it is within the limits of nesting."""
    brackets = data.count(b"{") + data.count(b"[")
    if brackets > MAX_CONTAINERS and _containers(data) > MAX_CONTAINERS:
        text = f"The body has over {MAX_CONTAINERS:,} objects and arrays, which is the limit."
        raise BadRequestError(text, status=413)
    try:
        body = loads(data)
    except ValueError as error:
        raise BadRequestError(f"The body is not valid JSON: {error}.") from None
    if not isinstance(body, dict):
        raise BadRequestError("The body must be a JSON object.")
    level: list[Any] = [body] if brackets > MAX_DEPTH else []
    for _ in range(MAX_DEPTH):
        if not level:
            break
        level = [
            value
            for node in level
            for value in (node.values() if type(node) is dict else node)
            if type(value) is dict or type(value) is list
        ]
    if level:
        raise BadRequestError(f"The body is nested too deeply. The limit is {MAX_DEPTH} levels.")
    return body


def _containers(data: bytes) -> int:
    r"""How many objects and arrays the JSON text holds, without building any.

    >>> _containers(rb'[{"a": "[\"[\\"}, []]')
    3
    """
    marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _OTHER_BYTES)
    return sum(map(len, marks.replace(b'""', b"").split(b'"')[::2]))
