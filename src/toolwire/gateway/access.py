"""Who may use the gateway, and how often."""

import time
from fnmatch import fnmatchcase
from hashlib import sha256
from typing import NamedTuple

from toolwire.core.errors import AuthenticationError, InputError, RateLimitError, StoreError
from toolwire.core.flow import Flow
from toolwire.gateway.config import MIN_KEY_CHARS, Config, is_loopback, secret
from toolwire.gateway.wire import Wire
from toolwire.state.memory import MemoryStore
from toolwire.state.stores import Store, using

WINDOW_SECONDS = 60


class Caller(NamedTuple):
    name: str
    #: Keeps this caller's stored state apart from any other's.
    scope: str
    requests_per_minute: int
    models: tuple[str, ...] = ("*",)

    def may_use(self, model: str) -> bool:
        return any(fnmatchcase(model, pattern) for pattern in self.models)


class Access:
    def __init__(self, config: Config, store: Store) -> None:
        self._store, self._own_counts = store, MemoryStore()
        self._rate = config.limits.requests_per_minute
        # By digest, so that the time a look-up takes says nothing of a key.
        self._callers: dict[str, Caller] = {}
        for name, client in config.clients.items():
            key = secret(client.key_env, f"clients.{name}.key_env")
            if len(key) < MIN_KEY_CHARS or not key.isascii() or _digest(key) in self._callers:
                raise InputError(
                    f"The key of client {name!r} must be its own, and {MIN_KEY_CHARS} or more "
                    "ASCII characters. Make one with `openssl rand -hex 24`."
                )
            rate = client.requests_per_minute or self._rate
            self._callers[_digest(key)] = Caller(name, name, rate, client.models)

    def screen(self, wire: Wire) -> None:
        """Refuse what a web page may have sent."""
        if "origin" in wire.headers or wire.headers.get("sec-fetch-site", "none") != "none":
            raise AuthenticationError("Web pages may not call this gateway.", status=403)
        # A page can point its own name at this machine, and then counts as the same origin.
        if not self._callers and not is_loopback(_hostname(wire.headers.get("host", ""))):
            raise AuthenticationError(
                "Without client keys, the gateway answers only as localhost or 127.0.0.1.",
                status=403,
            )

    def identify(self, wire: Wire) -> Caller:
        headers = wire.headers
        offered = (
            headers.get("authorization", "").rpartition(" ")[2],
            headers.get("x-api-key"),
            headers.get("x-goog-api-key"),
            wire.query.get("key"),
        )
        digests = [_digest(key) for key in offered if key]
        if not self._callers:
            return Caller("anonymous", "".join(digests[:1]), self._rate)
        for digest in digests:
            if caller := self._callers.get(digest):
                return caller
        raise AuthenticationError("The key is missing, or is not one of this gateway's.")

    def admit(self, caller: Caller) -> Flow[None]:
        """Count a request, and raise `RateLimitError` if it is one too many."""
        try:
            wait = yield from using(self._store, _count, self._store, caller)
        except StoreError:
            wait = _count(self._own_counts, caller)
        if wait is not None:
            raise RateLimitError(
                f"Client {caller.name!r} is over its limit of {caller.requests_per_minute:,} "
                "requests a minute.",
                retry_after=wait,
            )


def _count(store: Store, caller: Caller) -> float | None:
    """None within the limit, or else the seconds until the window ends."""
    total, ends = store.count(f"rate:{caller.name}", WINDOW_SECONDS), f"rate-ends:{caller.name}"
    if total == 1:
        store.put(ends, b"%f" % (time.time() + WINDOW_SECONDS), WINDOW_SECONDS)
    if total <= caller.requests_per_minute:
        return None
    end = store.get(ends)
    return max(float(end) - time.time(), 1) if end else WINDOW_SECONDS


def _digest(key: str) -> str:
    return sha256(key.encode()).hexdigest()


def _hostname(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
