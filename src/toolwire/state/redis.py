"""A store in Redis or Valkey, shared by several machines."""

import math
from collections.abc import Sequence
from typing import Any

from toolwire.core.errors import InputError, StoreError, missing_extra

# A value is passed with a leading "=", so that the empty string can stand for absent.
_SWAP = """
local held = redis.call('GET', KEYS[1])
if (held and '=' .. held or '') ~= ARGV[1] then return 0 end
if ARGV[2] == '' then redis.call('DEL', KEYS[1])
else redis.call('SET', KEYS[1], string.sub(ARGV[2], 2), 'PX', ARGV[3]) end
return 1"""
_COUNT = """
local total = redis.call('INCR', KEYS[1])
if total == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end
return total"""
_APPEND = """
if redis.call('LLEN', KEYS[1]) ~= tonumber(ARGV[1]) then return 0 end
for i = 2, #ARGV do redis.call('RPUSH', KEYS[1], ARGV[i]) end
return 1"""


class RedisStore:
    blocks = True

    def __init__(self, url: str) -> None:
        try:
            import redis
        except ImportError:
            raise missing_extra("redis", "A redis:// store") from None
        try:
            self._client: Any = redis.Redis.from_url(
                url, socket_timeout=5, socket_connect_timeout=5, max_connections=10_000
            )
        except ValueError:
            # Its message may quote a password.
            raise InputError("The store's URL is not like redis://host:6379/0.") from None
        self._failure = redis.RedisError

    def get(self, key: str) -> bytes | None:
        value: bytes | None = self._send("GET", _name(key))
        return value

    def put(self, key: str, value: bytes, ttl: float) -> None:
        self._send("SET", _name(key), value, "PX", _milliseconds(ttl))

    def swap(self, key: str, expected: bytes | None, value: bytes | None, ttl: float) -> bool:
        old, new = (b"" if item is None else b"=" + item for item in (expected, value))
        return bool(self._send("EVAL", _SWAP, 1, _name(key), old, new, _milliseconds(ttl)))

    def count(self, key: str, ttl: float) -> int:
        return int(self._send("EVAL", _COUNT, 1, _name(key), _milliseconds(ttl)))

    def append(self, key: str, length: int, entries: Sequence[bytes]) -> bool:
        return bool(self._send("EVAL", _APPEND, 1, _name(key), length, *entries))

    def read(self, key: str) -> list[bytes]:
        return list(self._send("LRANGE", _name(key), 0, -1))

    def clear(self, key: str) -> None:
        self._send("DEL", _name(key))

    def _send(self, *command: object) -> Any:
        try:
            return self._client.execute_command(*command)
        except self._failure as error:
            raise StoreError(
                f"The Redis store failed ({error}). Check that it is up and that its URL is right."
            ) from error


def _name(key: str) -> str:
    return f"toolwire:{key}"


def _milliseconds(seconds: float) -> int:
    return max(1, math.ceil(seconds * 1000))
