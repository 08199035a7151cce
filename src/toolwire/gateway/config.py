"""The gateway's settings, and the TOML file that holds them. docs/gateway.md lists each one."""

import os
import tomllib
from ipaddress import ip_address
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from toolwire.core.errors import InputError
from toolwire.execution.documents import read_file

MIN_KEY_CHARS = 16

Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0, le=365 * 86_400)]


class _Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Limits(_Table, frozen=True):
    requests_per_minute: Count = 60_000
    body_bytes: Count = 32 * 2**20
    body_seconds: Seconds = 60
    in_flight: Count = 4000
    tries: Count = 3
    retry_wait_seconds: Seconds = 2
    ping_seconds: Seconds = 5
    drain_seconds: Count = 60
    state_seconds: Seconds = 86_400


class Log(_Table, frozen=True):
    #: A file, `-` for stderr, or empty for none.
    access: str = "-"
    #: A SQLite file, or a table of `path` and the other options of a call log.
    calls: str | dict[str, Any] | None = None


class Client(_Table, frozen=True):
    #: The variable that holds the client's key.
    key_env: str
    requests_per_minute: Count | None = None
    #: Glob patterns.
    models: tuple[str, ...] = ("*",)


class Config(_Table, frozen=True):
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65_535)] = 8400
    workers: Count = 1
    store: str | None = None
    limits: Limits = Limits()
    log: Log = Log()
    clients: dict[str, Client] = {}
    #: By alias: `provider:name`, or a table of `model`, `fallback`, `api_key_env` and the options
    #: of `Model`.
    models: dict[str, str | dict[str, Any]] = {}

    def __post_init__(self) -> None:
        if not self.clients and not is_loopback(self.host):
            raise InputError(
                f"On {self.host!r}, anyone who can reach this machine could spend your provider "
                "keys. Add a [clients.NAME] table to a --config file, or stay on 127.0.0.1"
            )


def read_config(path: str | None, **overrides: object) -> Config:
    """The settings in the file at `path`, if any, under those `overrides` that are not None."""
    place = f"{path}: " if path else ""
    try:
        tables = tomllib.loads(read_file(path).decode("utf-8-sig")) if path else {}
        given = {name: value for name, value in overrides.items() if value is not None}
        return msgspec.convert(tables | given, Config)
    except UnicodeDecodeError:
        raise InputError(f"{place}this is not UTF-8. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{place}this is not valid TOML: {error}.") from None
    except msgspec.ValidationError as error:
        raise InputError(f"{place}{str(error).replace('`$.', '`')}.") from None


def secret(variable: object, place: str) -> str:
    """The value of the variable that the setting at `place` names."""
    if not (value := os.environ.get(str(variable), "").strip()):
        # The name is not quoted, in case it is the key itself.
        raise InputError(f"{place} must name an environment variable that is set and not empty.")
    return value


def is_loopback(host: str) -> bool:
    """
    >>> [is_loopback(host) for host in ("localhost", "::1", "0.0.0.0", "127.0.0.1.example.com")]
    [True, True, False, False]
    """
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
