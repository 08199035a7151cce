"""MCP servers as tool sources."""

import asyncio
import os
import weakref
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Self

from toolwire.core.errors import InputError, UnsureToolError
from toolwire.core.json import JSON
from toolwire.core.options import Amount, require
from toolwire.core.tools import Tool
from toolwire.execution.naming import kept_apart
from toolwire.integrations.mcp.connection import Connection, submit
from toolwire.integrations.mcp.results import read_failure, read_result
from toolwire.integrations.mcp.targets import Command, Target
lazy from toolwire.execution.documents import read_document
lazy from toolwire.integrations.mcp.config import read_config


class _Source:
    """The sync and async faces of `_list` and `_close`, which run on the sessions' loop."""

    def list_tools(self) -> list[Tool]:
        """Connect if need be, and ask for the tools. Raises `InputError` if that fails."""
        return submit(self._list()).result()

    async def alist_tools(self) -> list[Tool]:
        return await asyncio.wrap_future(submit(self._list()))

    def close(self) -> None:
        """End the session and the process. A later call starts them again."""
        submit(self._close()).result()

    async def aclose(self) -> None:
        await asyncio.shield(asyncio.wrap_future(submit(self._close())))

    def __enter__(self) -> Self:
        try:
            self.list_tools()
        except BaseException:
            self.close()
            raise
        return self

    async def __aenter__(self) -> Self:
        try:
            await self.alist_tools()
        except BaseException:
            await self.aclose()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _list(self) -> list[Tool]:
        raise NotImplementedError

    async def _close(self) -> None:
        raise NotImplementedError


class MCPServer(_Source):
    """A streamable HTTP server at a URL, or a command that speaks MCP on stdio.

    It connects at first use, from any thread or event loop. Without `with` or `close`, its process
    ends when neither it nor its tools are in use, or at exit. `include` and `exclude` choose tools
    by the server's names, and `prefix` goes in front of those. Only with `trust_hints` does the
    server's word make a tool idempotent.
    """

    def __init__(
        self,
        url_or_command: str | Command,
        *,
        name: str | None = None,
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        headers: Mapping[str, str] | None = None,
        prefix: str = "",
        include: Collection[str] | None = None,
        exclude: Collection[str] = (),
        trust_hints: bool = False,
        needs_approval: bool = False,
        timeout: float = 60,
        startup_timeout: float = 60,
    ) -> None:
        require(Amount, timeout=timeout, startup_timeout=startup_timeout)
        if isinstance(include, str) or isinstance(exclude, str):
            raise InputError("include and exclude each take a list of tool names.")
        target = Target(url_or_command, name, env, cwd, headers)
        self.name = target.name
        self._prefix, self._trust_hints = prefix, trust_hints
        self._include, self._exclude = None if include is None else set(include), set(exclude)
        self._needs_approval, self._timeout = needs_approval, timeout
        self._connection = Connection(target, startup_timeout)
        self._listed: list[JSON] | None = None
        weakref.finalize(self, self._connection.close_soon)

    def __repr__(self) -> str:
        return f"MCPServer({self.name!r})"

    async def _list(self) -> list[Tool]:
        if self._listed is None:
            self._listed = await self._connection.list_tools()
        names = {listed["name"] for listed in self._listed}
        if missing := (self._include or set()) - names:
            raise InputError(
                f"The MCP server {self.name!r} has no tool {min(missing)!r}. "
                f"It has {sorted(names)}."
            )
        chosen = (names if self._include is None else self._include) - self._exclude
        return [self._tool(listed) for listed in self._listed if listed["name"] in chosen]

    async def _close(self) -> None:
        self._listed = None
        await self._connection.close()

    def _tool(self, listed: JSON) -> Tool:
        name = listed["name"]
        hints = (self._trust_hints and listed["annotations"]) or {}
        idempotent = bool(hints.get("readOnlyHint") or hints.get("idempotentHint"))

        async def call(**arguments: Any) -> Any:
            result = await asyncio.wrap_future(submit(self._connection.call(name, arguments)))
            if result.get("isError"):
                # Servers say this of an uncaught exception too.
                raise UnsureToolError(self._connection.target.redact(read_failure(result)))
            return read_result(result)

        return Tool(
            self._prefix + name,
            listed["description"] or listed["title"] or "",
            listed["inputSchema"],
            handler=call,
            timeout=self._timeout,
            idempotent=idempotent,
            needs_approval=self._needs_approval,
        )


class MCPServers(_Source):
    """Servers that start side by side. Where two have a tool of one name, it is `SERVER_tool`."""

    def __init__(self, servers: Iterable[MCPServer]) -> None:
        self.servers = list(servers)

    @classmethod
    def from_config(cls, path: str | os.PathLike[str]) -> MCPServers:
        """The servers in a file with `mcpServers`, or with VS Code's `servers`."""
        return read_config(read_document(path), os.fspath(path))

    def __repr__(self) -> str:
        return f"MCPServers({self.servers})"

    async def _list(self) -> list[Tool]:
        listing = [asyncio.create_task(server._list()) for server in self.servers]
        try:
            lists = await asyncio.gather(*listing)
        except InputError:
            await self._close()
            raise
        return kept_apart(list(zip([server.name for server in self.servers], lists, strict=True)))

    async def _close(self) -> None:
        await asyncio.gather(*(server._close() for server in self.servers))
