"""The few operations that runs, breakers and rate limits are built on, and where they live."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Protocol, runtime_checkable

from toolwire.core.errors import InputError
from toolwire.core.flow import Blocking, Flow
lazy from toolwire.state.memory import MemoryStore
lazy from toolwire.state.redis import RedisStore
lazy from toolwire.state.sqlite import SQLiteStore


@runtime_checkable
class Store(Protocol):
    """Expiring values and append-only lists. Each method is atomic and may raise `StoreError`."""

    #: Whether a call may wait on a disk or a network.
    blocks: bool

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, value: bytes, ttl: float) -> None: ...

    def swap(self, key: str, expected: bytes | None, value: bytes | None, ttl: float) -> bool:
        """Set `key` to `value` if it now holds `expected`. None stands for absent."""

    def count(self, key: str, ttl: float) -> int:
        """Add one to a counter that expires `ttl` seconds after its first use, and return it."""

    def append(self, key: str, length: int, entries: Sequence[bytes]) -> bool:
        """Add to a list if it now holds exactly `length` entries."""

    def read(self, key: str) -> list[bytes]: ...

    def clear(self, key: str) -> None:
        """Delete a list."""


StoreSpec = Store | str | os.PathLike[str] | None


def open_store(spec: StoreSpec) -> Store:
    """None is this process's memory, a `redis://` URL is Redis or Valkey, and a path is SQLite.

    Nothing is opened or created until the store is first used.
    """
    if spec is None:
        return MemoryStore()
    if not isinstance(spec, str | os.PathLike):
        if not isinstance(spec, Store):
            raise InputError(f"store takes a file path or a redis:// URL, not {type(spec)}.")
        return spec
    scheme, is_url, _ = os.fspath(spec).partition("://")
    if not is_url and scheme.startswith((":memory:", "redis:", "rediss:")):
        raise InputError("A store is a file's path, or a URL like redis://host:6379/0.")
    if not is_url:
        return SQLiteStore(spec)
    if scheme not in ("redis", "rediss", "unix"):
        raise InputError(f"A store cannot be {scheme}://. Give a file path or a redis:// URL.")
    return RedisStore(os.fspath(spec))


def using[T](store: Store, function: Callable[..., T], *args: Any) -> Flow[T]:
    """Call a function that uses `store`, off the event loop if the store blocks."""
    result: T = (yield Blocking(function, *args)) if store.blocks else function(*args)
    return result
