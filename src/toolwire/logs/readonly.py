"""Querying a call log without creating or changing any file, while others may be writing it."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from toolwire.core.errors import InputError, StoreError
from toolwire.state.records import FORMAT, VERSION

_TRIES = 10


def check_format(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Give the path that was given to log=.")
    listed = query(path, "SELECT 1 FROM sqlite_master WHERE name = 'formats'")
    found = listed and query(path, "SELECT version FROM formats WHERE name = ?", [FORMAT])
    if not found:
        raise InputError(f"{path} holds no call log. Agent(log=...) or run --log writes one.")
    if found[0][0] > VERSION:
        raise InputError(
            f"{path}: this {FORMAT} has format version {found[0][0]}, and this toolwire reads up "
            f"to {VERSION}. Upgrade toolwire."
        )


def query(path: Path, sql: str, values: Sequence[Any] = ()) -> list[Any]:
    """All the rows, from one state of the file."""
    cause: object = "it keeps changing"
    for _ in range(_TRIES):
        try:
            real = path.resolve()
            before = _state(real)
            journal, shared = before[:2]
            if journal and not shared:
                raise OSError(f"{real.name}-wal needs {real.name}-shm beside it. Copy that too")
            # With mode=ro alone, SQLite would create those two files and leave them behind.
            uri = f"{real.as_uri()}?mode=ro&{'readonly_shm' if journal else 'immutable'}=1"
            with closing(sqlite3.connect(uri, uri=True)) as db:
                rows = db.execute(sql, values).fetchall()
            # Without a journal there are no locks, and a writer may have come meanwhile.
            if journal or _state(real) == before:
                return rows
        except (sqlite3.Error, OSError) as error:
            cause = error
            if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                break
            time.sleep(0.02)  # A writer may be opening or closing the file.
    raise StoreError(f"{path} cannot be read as a call log: {cause}.")


def _state(path: Path) -> tuple[bool, bool, int, int]:
    status = path.stat()
    journal, shared = (Path(f"{path}-{suffix}").exists() for suffix in ("wal", "shm"))
    return journal, shared, status.st_mtime_ns, status.st_size
