"""A versioned SQLite file that threads and processes can share."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from weakref import WeakSet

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
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.Lock()
        with _forking:
            _databases.add(self)

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                self._connection = self._connection or self._connect()
                with self._connection as connection:
                    connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                    yield connection
        except (sqlite3.Error, OSError) as error:
            raise StoreError(
                f"{self.path}: cannot use this {self._name} ({error}). Check that its folder "
                "exists and is writable, and that the file is a SQLite database."
            ) from error

    def close(self) -> None:
        """The next transaction opens it again."""
        if self._connection:
            self._connection.close()
            self._connection = None

    __del__ = close

    def _connect(self) -> sqlite3.Connection:
        if not self.path.exists():
            self.path.touch(0o600)  # It will hold prompts and results.
        connection = sqlite3.connect(
            self.path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            self._prepare(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _prepare(self, connection: sqlite3.Connection) -> None:
        _use_wal(connection)
        connection.execute(f"PRAGMA synchronous={'FULL' if self._sync else 'NORMAL'}")
        connection.execute("CREATE TABLE IF NOT EXISTS formats (name TEXT PRIMARY KEY, version)")
        connection.execute(
            "INSERT OR IGNORE INTO formats VALUES (?, ?)", (self._name, self._version)
        )
        found = connection.execute("SELECT version FROM formats WHERE name = ?", (self._name,))
        if (version := found.fetchall()[0][0]) > self._version:
            raise StoreError(
                f"{self.path}: this {self._name} has format version {version}, and this toolwire "
                f"reads up to {self._version}. Upgrade toolwire."
            )
        connection.executescript(self._tables)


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


# A child inherits SQLite's record of its locks, but not the locks. Its parent could then delete the
# write-ahead log from under it, so no connection may be open across a fork.
_databases: WeakSet[Database] = WeakSet()
_forking = threading.Lock()
_held = ExitStack()


def _close_all() -> None:
    _forking.acquire()
    _held.callback(_forking.release)
    for database in _databases:
        _held.enter_context(database._lock)
        database.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_all, after_in_parent=_held.close, after_in_child=_held.close)
