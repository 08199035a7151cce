"""Where a server is, and which parts of that must never be shown."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from urllib.parse import unquote, urlsplit

from toolwire.core.errors import InputError

Command = Sequence[str | os.PathLike[str]]

# Shorter values, such as `1` or `debug`, are settings, and hiding them would garble every message.
_SHORTEST_SECRET = 6
_SECRET_WITHIN = re.compile(
    r"(?:://[^/:@\s]*:(?=[^@\s]+@)|[?&][\w.-]+=|\b(?:bearer|basic) )([^@&#\s]+)"
    r"|(?:key|token|secret|password)[=: ]+([^\s;&]+)",
    re.IGNORECASE,
)
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[ -~\t]*", re.ASCII)


class Target:
    """A URL with headers, or a command with an environment. `name` is safe to show."""

    def __init__(
        self,
        where: str | Command,
        name: str | None,
        env: Mapping[str, str] | None,
        cwd: str | os.PathLike[str] | None,
        headers: Mapping[str, str] | None,
    ) -> None:
        self.url = where if isinstance(where, str) and re.match(r"\w+://", where) else None
        self.command = [] if self.url else _words(where)
        usual_name = _host(self.url) if self.url else PurePath(self.command[0]).name
        self.name = name or usual_name
        self.env, self.headers = _texts(env, "env"), _texts(headers, "headers")
        self.cwd = os.fspath(cwd) if cwd else None
        if (self.env or cwd) if self.url else self.headers:
            raise InputError("env and cwd go with a command, and headers with a URL.")
        for key, value in self.headers.items():
            self.headers[key] = value = value.strip()
            if not _HEADER.fullmatch(f"{key}:{value}"):
                raise InputError(f"The header {key!r} must be one line of ASCII.")
        values = [*self.env.values(), *self.headers.values()]
        secrets = {line for value in values for line in value.splitlines()}
        for text in (*values, self.url or " ".join(self.command)):
            secrets.update(map("".join, _SECRET_WITHIN.findall(text)))
        secrets.update([unquote(secret) for secret in secrets])
        self._secrets = sorted(
            (secret for secret in secrets if len(secret) >= _SHORTEST_SECRET), key=len, reverse=True
        )

    def redact(self, text: str) -> str:
        """`text`, which the server or the SDK wrote, without our secrets.

        >>> Target("db postgres://me:hunter2@host", None, None, None, None).redact("Bad hunter2.")
        'Bad [redacted].'
        """
        for secret in self._secrets:
            text = text.replace(secret, "[redacted]")
        return text


def _words(command: str | Command) -> list[str]:
    try:
        if isinstance(command, str):
            command = shlex.split(command, posix=os.name != "nt")
        if words := [os.fspath(word) for word in command]:
            return words
    except TypeError, ValueError:
        pass
    raise InputError("An MCP server is a URL or a command, such as ['uvx', 'mcp-server-git'].")


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname:
            return f"{parts.hostname}:{parts.port}" if parts.port else parts.hostname
    except ValueError:
        pass
    raise InputError("An MCP server's URL has the form http(s)://HOST[:PORT]/PATH.")


def _texts(given: Mapping[str, str] | None, option: str) -> dict[str, str]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"{option} takes a mapping of names to text.")
    for key, value in (given or {}).items():
        if not isinstance(value, str):
            raise InputError(f"{option}[{key!r}] must be text, not {type(value).__name__}.")
    return dict(given or {})
