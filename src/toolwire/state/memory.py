"""A store in this process's memory."""

import threading
import time
from collections import OrderedDict
from collections.abc import Sequence

# Roughly what Python spends on an entry beside its key and value.
_OVERHEAD = 250


class MemoryStore:
    """Past `max_bytes` of values, those written longest ago go first. Lists are never evicted."""

    blocks = False

    def __init__(self, max_bytes: int = 64_000_000) -> None:
        self._room = max_bytes
        self._values: OrderedDict[str, tuple[bytes, float]] = OrderedDict()
        self._lists: dict[str, list[bytes]] = {}
        self._lock = threading.Lock()

    def get(self, key: str) -> bytes | None:
        held = self._values.get(key)
        return held[0] if held and held[1] > time.monotonic() else None

    def put(self, key: str, value: bytes, ttl: float) -> None:
        with self._lock:
            self._set(key, value, time.monotonic() + ttl)

    def swap(self, key: str, expected: bytes | None, value: bytes | None, ttl: float) -> bool:
        with self._lock:
            if self.get(key) != expected:
                return False
            self._set(key, value, time.monotonic() + ttl)
            return True

    def count(self, key: str, ttl: float) -> int:
        with self._lock:
            total = int(self.get(key) or 0) + 1
            expires = self._values[key][1] if total > 1 else time.monotonic() + ttl
            self._set(key, b"%d" % total, expires)
            return total

    def append(self, key: str, length: int, entries: Sequence[bytes]) -> bool:
        with self._lock:
            if len(self._lists.get(key, ())) != length:
                return False
            self._lists.setdefault(key, []).extend(entries)
            return True

    def read(self, key: str) -> list[bytes]:
        return list(self._lists.get(key, ()))

    def clear(self, key: str) -> None:
        self._lists.pop(key, None)

    def _set(self, key: str, value: bytes | None, expires: float) -> None:
        self._remove(key)
        if value is not None:
            self._values[key] = (value, expires)
            self._room -= len(key) + len(value) + _OVERHEAD
        while self._values:
            oldest = next(iter(self._values))
            if self._room >= 0 and self.get(oldest) is not None:
                break
            self._remove(oldest)

    def _remove(self, key: str) -> None:
        if held := self._values.pop(key, None):
            self._room += len(key) + len(held[0]) + _OVERHEAD
