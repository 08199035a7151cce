"""A store in a SQLite file, shared by the processes of one machine."""

import os
import sqlite3
import time
from collections.abc import Sequence

from toolwire.state.database import Database

_TABLES = """
CREATE TABLE IF NOT EXISTS store_values (key TEXT PRIMARY KEY, value BLOB, expires REAL);
CREATE INDEX IF NOT EXISTS store_expiry ON store_values (expires);
CREATE TABLE IF NOT EXISTS store_lists (key TEXT, position, entry, PRIMARY KEY (key, position));
"""
_BYTES_IN_USE = """
SELECT (page_count - freelist_count) * page_size
FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""


class SQLiteStore:
    blocks = True

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._database = Database(path, "run store", 1, _TABLES, sync=True)

    def get(self, key: str) -> bytes | None:
        with self._database.transaction(write=False) as db:
            return _held(db, key)[0]

    def put(self, key: str, value: bytes, ttl: float) -> None:
        with self._database.transaction() as db:
            _set(db, key, value, time.time() + ttl)

    def swap(self, key: str, expected: bytes | None, value: bytes | None, ttl: float) -> bool:
        with self._database.transaction() as db:
            if _held(db, key)[0] != expected:
                return False
            _set(db, key, value, 0 if value is None else time.time() + ttl)
            return True

    def count(self, key: str, ttl: float) -> int:
        with self._database.transaction() as db:
            value, expires = _held(db, key)
            total = int(value or 0) + 1
            _set(db, key, b"%d" % total, expires or time.time() + ttl)
            return total

    def append(self, key: str, length: int, entries: Sequence[bytes]) -> bool:
        with self._database.transaction() as db:
            query = "SELECT coalesce(max(position) + 1, 0) FROM store_lists WHERE key = ?"
            if db.execute(query, (key,)).fetchone()[0] != length:
                return False
            rows = [(key, position, entry) for position, entry in enumerate(entries, length)]
            db.executemany("INSERT INTO store_lists VALUES (?, ?, ?)", rows)
            return True

    def read(self, key: str) -> list[bytes]:
        with self._database.transaction(write=False) as db:
            query = "SELECT entry FROM store_lists WHERE key = ? ORDER BY position"
            return [entry for (entry,) in db.execute(query, (key,))]

    def clear(self, key: str) -> None:
        with self._database.transaction() as db:
            db.execute("DELETE FROM store_lists WHERE key = ?", (key,))

    def trim(self, prefix: str, max_bytes: int) -> None:
        """Drop values whose keys begin with `prefix`, oldest first, until the file's data fits."""
        oldest = "SELECT rowid FROM store_values WHERE instr(key, ?) = 1 ORDER BY rowid LIMIT 1"
        with self._database.transaction() as db:
            while db.execute(_BYTES_IN_USE).fetchone()[0] > max_bytes:
                query = f"DELETE FROM store_values WHERE rowid = ({oldest})"
                if not db.execute(query, (prefix,)).rowcount:
                    break


def _held(db: sqlite3.Connection, key: str) -> tuple[bytes | None, float]:
    query = "SELECT value, expires FROM store_values WHERE key = ? AND expires > ?"
    return db.execute(query, (key, time.time())).fetchone() or (None, 0)


def _set(db: sqlite3.Connection, key: str, value: bytes | None, expires: float) -> None:
    db.execute("REPLACE INTO store_values VALUES (?, ?, ?)", (key, value, expires))
    db.execute("DELETE FROM store_values WHERE expires <= ?", (time.time(),))
