"""One session with a server, from the start of its transport to the end of its process."""

import asyncio
import logging
import os
import threading
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, nullcontext
from contextvars import ContextVar
from typing import Any

from toolwire.core.errors import missing_extra
from toolwire.core.json import JSON
from toolwire.integrations.mcp.targets import Target

try:
    import anyio
    import httpx2
    from mcp import Client, StdioServerParameters, stdio_client
    from mcp.client.streamable_http import streamable_http_client
except ImportError:
    raise missing_extra("mcp", "An MCP server") from None

MAX_EVENT_BYTES = 64 * 2**20

#: Gets the HTTP status of each request that the current task causes. The SDK does not pass it on.
statuses: ContextVar[list[int]] = ContextVar("statuses")

# Unless the program has set up logging, a server's banner on stdout would print a traceback.
for _transport in ("stdio", "streamable_http"):
    logging.getLogger(f"mcp.client.{_transport}").addHandler(logging.NullHandler())


class Session:
    """One task enters and leaves the SDK's contexts, as its cancel scopes demand."""

    def __init__(self, target: Target, mode: str) -> None:
        #: The last lines that the process wrote to stderr.
        self.stderr: deque[bytes] = deque(maxlen=10)
        self.ready: asyncio.Future[Client] = asyncio.Future()
        self._drain: threading.Thread | None = None
        self._hung_up: Callable[[], bool] = lambda: False
        self._scope = anyio.CancelScope()
        self._calls, self._retired = 0, False
        self.task = asyncio.create_task(self._own(target, mode))

    @property
    def usable(self) -> bool:
        return not (self._retired or self.task.done() or self._hung_up())

    async def call(self, name: str, arguments: JSON) -> JSON:
        self._calls += 1
        try:
            result = await self.ready.result().call_tool(name, arguments)
            return result.model_dump(mode="json", by_alias=True, exclude_none=True)
        finally:
            self._calls -= 1
            if self._retired:
                self.retire()

    def retire(self) -> None:
        """End once the calls under way have their answers."""
        self._retired = True
        if not self._calls:
            self.end()

    def end(self) -> None:
        self._retired = True
        self._scope.cancel()

    async def _own(self, target: Target, mode: str) -> None:
        failure: BaseException = ConnectionAbortedError("it was closed")
        try:
            with self._scope:
                async with AsyncExitStack() as stack:
                    streams = await (self._reach if target.url else self._spawn)(target, stack)
                    client = Client(
                        nullcontext(streams),
                        mode=mode,
                        middleware=[_complete_schemas],
                        # To refuse a result would hide an effect that has happened.
                        validate_tool_results=False,
                    )
                    self.ready.set_result(await stack.enter_async_context(client))
                    await anyio.sleep_forever()
        except Exception as error:
            failure = error
        if not self.ready.done():
            if self._drain:
                await asyncio.to_thread(self._drain.join, 1)
            while isinstance(failure, BaseExceptionGroup):
                failure = failure.exceptions[0]
            self.ready.set_exception(failure)
            self.ready.exception()  # Whoever waited may have left, which is not worth a warning.

    async def _reach(self, target: Target, stack: AsyncExitStack) -> Any:
        assert target.url
        http = httpx2.AsyncClient(
            headers=target.headers,
            timeout=httpx2.Timeout(None, connect=10),  # Each tool has its own timeout.
            event_hooks={"response": [_note_status]},
        )
        transport = streamable_http_client(
            target.url,
            http_client=await stack.enter_async_context(http),
            max_sse_event_size=MAX_EVENT_BYTES,
            keep_open_on_network_error=True,
        )
        return await stack.enter_async_context(transport)

    async def _spawn(self, target: Target, stack: AsyncExitStack) -> Any:
        program, *arguments = target.command
        server = StdioServerParameters(
            command=program, args=arguments, env=target.env, cwd=target.cwd
        )
        reading, writing = os.pipe()
        self._drain = threading.Thread(
            target=self._keep_last_lines, args=(reading,), name="toolwire-mcp-stderr", daemon=True
        )
        self._drain.start()
        with os.fdopen(writing, "w") as stderr:
            streams: Any = await stack.enter_async_context(stdio_client(server, stderr))
        self._hung_up = lambda: not streams[0].statistics().open_send_streams
        return streams

    def _keep_last_lines(self, descriptor: int) -> None:
        with os.fdopen(descriptor, "rb") as pipe:
            self.stderr.extend(iter(lambda: pipe.readline(2**16), b""))


async def _note_status(response: httpx2.Response) -> None:
    if response.request.method == "POST":
        statuses.get([]).append(response.status_code)


async def _complete_schemas(message: Any, call_next: Callable[[Any], Awaitable[JSON]]) -> JSON:
    """The SDK refuses a whole list if one tool without parameters has the schema `{}`."""
    result = await call_next(message)
    if message.method == "tools/list":
        for tool in result.get("tools") or ():
            tool["inputSchema"] = {"type": "object", **(tool.get("inputSchema") or {})}
            tool.pop("outputSchema", None)  # Unused, and as easy to get wrong.
    return result
