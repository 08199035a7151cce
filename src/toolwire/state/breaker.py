"""A circuit breaker whose state lives in a store, so that workers can share it."""

import time

from toolwire.core.errors import StoreError
from toolwire.core.flow import Flow
from toolwire.state.stores import Store, open_store, using

_FORGET_SECONDS = 3600


class Breaker:
    """Opens after `threshold` failures in a row, then admits one probe every `cooldown` seconds.

    While its store is down it admits everything: guarding side effects is the journal's job.
    """

    def __init__(
        self, name: str, store: Store | None = None, *, threshold: int = 5, cooldown: float = 30
    ) -> None:
        self._key = f"breaker:{name}"
        self._store = store or open_store(None)
        self._threshold, self._cooldown = threshold, cooldown

    def admit(self) -> Flow[float]:
        """0 if a call may go ahead, or else the seconds until the next probe."""
        return using(self._store, self._admit)

    def record(self, ok: bool) -> Flow[None]:
        return using(self._store, self._record, ok)

    def _admit(self) -> float:
        try:
            state = self._store.get(self._key)
            failures, next_probe = _read(state)
            if failures < self._threshold:
                return 0.0
            if (wait := next_probe - time.time()) > 0:
                return wait
            return 0.0 if self._write(state, failures) else self._cooldown
        except StoreError:
            return 0.0

    def _record(self, ok: bool) -> None:
        try:
            while (state := self._store.get(self._key)) or not ok:
                if self._write(state, 0 if ok else _read(state)[0] + 1):
                    return
        except StoreError:
            return

    def _write(self, state: bytes | None, failures: int) -> bool:
        new = b"%d %f" % (failures, time.time() + self._cooldown) if failures else None
        return self._store.swap(self._key, state, new, self._cooldown + _FORGET_SECONDS)


def _read(state: bytes | None) -> tuple[int, float]:
    if state is None:
        return 0, 0.0
    failures, next_probe = state.split()
    return int(failures), float(next_probe)
