"""A versioned SQLite file that threads and processes can share."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toolwire.core.errors import StoreError

_BUSY_SECONDS = 10


class Database:
    """Holds the `tables` of one stored format. Several formats can live in one file."""

    def __init__(
        self, path: str | os.PathLike[str], name: str, version: int, tables: str, *, sync: bool
    ) -> None:
        """With `sync`, a commit outlasts a power cut as well as a crash."""
        self.path = Path(path).expanduser().absolute()
        self._name, self._version, self._tables, self._sync = name, version, tables, sync
        # By process: a connection must be neither used nor closed after fork().
        self._connections: dict[int, sqlite3.Connection] = {}
        self._locks: dict[int, threading.Lock] = {}

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[sqlite3.Connection]:
        pid = os.getpid()
        try:
            with self._locks.setdefault(pid, threading.Lock()):
                if pid not in self._connections:
                    self._connections[pid] = self._connect()
                with self._connections[pid] as connection:
                    connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                    yield connection
        except (sqlite3.Error, OSError) as error:
            raise StoreError(
                f"{self.path}: cannot use this {self._name} ({error}). Check that its folder "
                "exists and is writable, and that the file is a SQLite database."
            ) from error

    def __del__(self) -> None:
        if connection := self._connections.get(os.getpid()):
            connection.close()

    def _connect(self) -> sqlite3.Connection:
        if not self.path.exists():
            self.path.touch(0o600)  # It will hold prompts and results.
        connection = sqlite3.connect(
            self.path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        _use_wal(connection)
        connection.execute(f"PRAGMA synchronous={'FULL' if self._sync else 'NORMAL'}")
        connection.execute("CREATE TABLE IF NOT EXISTS formats (name TEXT PRIMARY KEY, version)")
        connection.execute(
            "INSERT OR IGNORE INTO formats VALUES (?, ?)", (self._name, self._version)
        )
        found = connection.execute("SELECT version FROM formats WHERE name = ?", (self._name,))
        if (version := found.fetchall()[0][0]) > self._version:
            connection.close()
            raise StoreError(
                f"{self.path}: this {self._name} has format version {version}, and this toolwire "
                f"reads up to {self._version}. Upgrade toolwire."
            )
        connection.executescript(self._tables)
        return connection


def _use_wal(connection: sqlite3.Connection) -> None:
    # Changing the journal mode ignores the busy timeout, and workers often start together.
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
