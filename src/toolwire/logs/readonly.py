"""Querying a call log without creating or changing any file, while others may be writing it."""

import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from toolwire.core.errors import InputError, StoreError
from toolwire.state.records import FORMAT, VERSION

# A writer may be opening or closing the file, which can take a while if it holds the lock.
_RETRY_SECONDS, _BUSY_SECONDS = 0.3, 10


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
    waited = 0.0
    while True:
        try:
            if (rows := _read(path.resolve(), sql, values)) is not None:
                return rows
            cause, busy = "it keeps changing", True
        except (sqlite3.Error, OSError) as error:
            cause, busy = str(error), "BUSY" in getattr(error, "sqlite_errorname", "")
        if (waited := waited + 0.02) > (_BUSY_SECONDS if busy else _RETRY_SECONDS):
            raise StoreError(f"{path} cannot be read as a call log: {cause}.")
        time.sleep(0.02)


def _read(path: Path, sql: str, values: Sequence[Any]) -> list[Any] | None:
    before = _state(path)
    if (journal := before[0]) and not Path(f"{path}-shm").exists():
        raise OSError(f"{path.name}-wal needs {path.name}-shm beside it. Copy that too")
    # With mode=ro alone, SQLite would create those two files and leave them behind. So it would
    # if it waited for a closing writer, which removes them.
    uri = f"{path.as_uri()}?mode=ro&{'readonly_shm' if journal else 'immutable'}=1"
    with closing(sqlite3.connect(uri, timeout=0, uri=True)) as db:
        rows = db.execute(sql, values).fetchall()
    # Without a journal there are no locks, and a writer may have come meanwhile.
    return rows if journal or _state(path) == before else None


def _state(path: Path) -> tuple[bool, int, int]:
    """Whether the journal holds anything, then the file's time and size."""
    try:
        journal = Path(f"{path}-wal").stat().st_size > 0
    except FileNotFoundError:
        journal = False
    status = path.stat()
    return journal, status.st_mtime_ns, status.st_size
