"""A run's append-only record, which one worker at a time may write."""

import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from toolwire.core.errors import StoreError
from toolwire.state.stores import Store

LEASE_SECONDS = 6.0
_CLAIM = b""


class Journal:
    """A lease keeps other workers waiting, and the list's length fences a worker that lost it.

    Each claim adds an entry, and each write says how long it expects the list to be. So a worker
    that stalls and is replaced can write nothing more, whatever the clocks say.
    """

    def __init__(self, store: Store, run_id: str) -> None:
        self.store = store
        self._run_id = run_id
        self._key, self._lease = f"run:{run_id}", f"lease:{run_id}"
        self._token = os.urandom(16).hex().encode()
        self._length = 0
        # A caller that is cancelled again and again may release while a thread still claims.
        self._lock, self._released = threading.Lock(), False

    def read(self) -> list[bytes]:
        entries = self.store.read(self._key)
        self._length = len(entries)
        return [entry for entry in entries if entry != _CLAIM]

    def claim(self) -> list[bytes] | None:
        """Become the writer and return the entries so far, or None if another worker is."""
        with self._lock:
            if self._released or not self.store.swap(self._lease, None, self._token, LEASE_SECONDS):
                return None
            _renewer.hold(self)
        while True:
            entries = self.read()
            # An empty list needs no fence, since the first entry to arrive is one.
            if not entries or self._extend([_CLAIM]):
                return entries

    def append(self, entries: Sequence[bytes]) -> None:
        if self._extend(entries):
            return
        if len(self.store.read(self._key)) < self._length:
            raise StoreError(
                f"The store has lost part of run {self._run_id!r}, so starting it again could "
                "repeat its side effects. Pass this error's run to agent.resume, which stores it "
                "anew, and make the store persistent."
            )
        raise StoreError(
            f"Run {self._run_id!r} was taken over by another worker while this one stalled. "
            "Call it again to wait for that worker's result."
        )

    def delete(self) -> None:
        self.store.clear(self._key)

    def release(self) -> None:
        with self._lock:
            self._released = True
        if _renewer.drop(self):
            with suppress(StoreError):  # The lease then runs out by itself.
                self.store.swap(self._lease, self._token, None, 0)

    def renew(self) -> None:
        with suppress(StoreError), self._lock:
            # The second try takes back a lease that ran out while the store was down.
            for held in () if self._released else (self._token, None):
                if self.store.swap(self._lease, held, self._token, LEASE_SECONDS):
                    return

    def _extend(self, entries: Sequence[bytes]) -> bool:
        with self._lock:
            if written := self.store.append(self._key, self._length, entries):
                self._length += len(entries)
            return written


class _Renewer:
    """One thread renews every lease of this process, so a busy event loop loses none."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._held: set[Journal] = set()
        self._lock = threading.Lock()
        self._running = False

    def hold(self, journal: Journal) -> None:
        with self._lock:
            self._held.add(journal)
            if not self._running:
                self._running = True
                threading.Thread(target=self._renew, name="toolwire-leases", daemon=True).start()

    def drop(self, journal: Journal) -> bool:
        with self._lock:
            held = journal in self._held
            self._held.discard(journal)
            return held

    def _renew(self) -> None:
        while True:
            time.sleep(LEASE_SECONDS / 4)
            with self._lock:
                journals = list(self._held)
                self._running = bool(journals)
            if not journals:
                return
            for journal in journals:
                journal.renew()


_renewer = _Renewer()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renewer.reset)
