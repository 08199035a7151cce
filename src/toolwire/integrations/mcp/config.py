"""The config file that MCP clients share."""

import os
import re
from pathlib import Path
from typing import Any

import msgspec

from toolwire.core.errors import InputError
from toolwire.integrations.mcp.servers import MCPServer, MCPServers

_VARIABLE = re.compile(r"\$\{(?:env:)?([^{}]+?)(?::-([^{}]*))?\}")
_TRANSPORTS = ("stdio", "http", "streamablehttp")
_Scalar = str | int | float | bool


class _Entry(msgspec.Struct, rename="camel"):
    """One server. Where clients spell a field differently, each spelling is here."""

    type: str | None = None
    command: str | None = None
    args: list[_Scalar] | None = None
    env: dict[str, _Scalar | None] | None = None
    env_file: str | None = None
    cwd: str | None = None
    url: str | None = None
    server_url: str | None = None
    http_url: str | None = None
    headers: dict[str, _Scalar] | None = None
    disabled: bool = False
    include_tools: list[str] | None = None
    exclude_tools: list[str] = []
    disabled_tools: list[str] = []
    trust_hints: bool = False
    needs_approval: bool = False


def read_config(config: Any, path: str) -> MCPServers:
    """The servers in `config`, which was read from `path`. None of them is started yet."""
    entries = config.get("mcpServers", config.get("servers")) if isinstance(config, dict) else None
    if not isinstance(entries, dict):
        raise InputError(f'{path} is no MCP config: write {{"mcpServers": {{"NAME": {{...}}}}}}.')
    folder = Path(path).expanduser().absolute().parent
    workspace = folder.parent if folder.name in (".vscode", ".cursor") else folder
    variables = {**os.environ, "workspaceFolder": str(workspace), "userHome": str(Path.home())}
    servers = []
    for name, written in entries.items():
        try:
            if not (entry := msgspec.convert(written, _Entry)).disabled:
                servers.append(_server(name, entry, variables))
        except (InputError, msgspec.ValidationError) as error:
            raise InputError(f"{path}, server {name!r}: {error}") from None
    if not servers:
        raise InputError(f"{path} has no MCP server that is enabled. Add one.")
    return MCPServers(servers)


def _server(name: str, entry: _Entry, variables: dict[str, str]) -> MCPServer:
    def text(value: _Scalar) -> str:
        return _expand(value, variables) if isinstance(value, str) else str(value).lower()

    if entry.type and re.sub("[-_]", "", entry.type.lower()) not in _TRANSPORTS:
        raise InputError(f"the type {entry.type!r} is not supported. Use stdio or http.")
    if entry.env_file:
        raise InputError('envFile is not read. Export its variables, and list them in "env".')
    url = text(entry.url or entry.server_url or entry.http_url or "")
    if bool(url) == bool(entry.command):
        raise InputError('give either a "command" or a "url".')
    if url and "://" not in url:
        raise InputError("the url must start with http:// or https://.")
    return MCPServer(
        url or [text(word) for word in (entry.command or "", *(entry.args or ()))],
        name=name,
        env={key: text(value) for key, value in (entry.env or {}).items() if value is not None},
        cwd=entry.cwd and text(entry.cwd),
        headers={key: text(value) for key, value in (entry.headers or {}).items()},
        include=entry.include_tools,
        exclude=entry.exclude_tools + entry.disabled_tools,
        trust_hints=entry.trust_hints,
        needs_approval=entry.needs_approval,
    )


def _expand(text: str, variables: dict[str, str]) -> str:
    def value(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name.startswith("input:"):
            raise InputError(f"nobody can be asked for ${{{name}}}. Write ${{env:NAME}} instead.")
        if name not in variables and default is None:
            raise InputError(f"the environment variable {name} is not set. Export it.")
        return variables.get(name) or default or ""

    return _VARIABLE.sub(value, text)
