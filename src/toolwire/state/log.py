"""Writing the call log, on a thread, so that no run waits long for it or fails with it."""

import logging
import os
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from hashlib import blake2b
from typing import Any, NamedTuple
lazy import asyncio

from toolwire.core.errors import InputError, StoreError
from toolwire.core.flow import Effect, Flow
from toolwire.core.json import dumps, loads, valid_text
from toolwire.core.tools import Builtin, Declaration
from toolwire.core.wording import counted
from toolwire.state.database import Database
from toolwire.state.records import FORMAT, TABLES, VERSION, Record, Tally
from toolwire.state.redaction import Redactor, Rules
from toolwire.state.scrubbing import scrub, scrub_tools

PATIENCE_SECONDS = 1.0
MAX_WAITING = 10_000
_MOST_TOOLSETS = 64

_logger = logging.getLogger("toolwire.log")


class _Row(NamedTuple):
    id: str
    started: float
    seconds: float
    status: str
    attempts: str
    tallies: str
    content: str
    digest: str
    tools: str


class _Backlog:
    """One process's unwritten records. `written` is for all that are in `records` now."""

    def __init__(self) -> None:
        # Reentrant, since collecting an abandoned stream logs it from wherever that happens.
        self.lock = threading.RLock()
        self.records: list[Record] = []
        self.written: Future[None] = Future()
        self.latest: Future[None] | None = None
        self.running = self.stalled = False


class Log:
    """A call log in a SQLite file, which is created at the first write.

    `sample` is the share of runs to keep. What looks like a key, token or password is redacted
    unless `secrets` is False. So are the values of `fields`, in any letter case or word style, and
    the matches of `patterns`. `redact` then gets each piece of text, and returns what to store.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        sample: float = 1.0,
        secrets: bool = True,
        fields: Iterable[str] = (),
        patterns: Iterable[str | re.Pattern[str]] = (),
        redact: Callable[[str], str] | None = None,
    ) -> None:
        if not isinstance(path, str | os.PathLike) or not path or "://" in os.fspath(path):
            raise InputError("A log is kept in a SQLite file. Give its path, such as 'calls.db'.")
        if not isinstance(sample, int | float) or not 0 <= sample <= 1:
            raise InputError(f"sample is the share of runs to log, from 0 to 1, not {sample!r}.")
        if redact is not None and not callable(redact):
            raise InputError("redact is a function from text to text. Names go in fields=[...].")
        self._database = Database(path, FORMAT, VERSION, TABLES, sync=False)
        self.path, self._sample = self._database.path, sample
        self._rules = Rules(
            bool(secrets),
            [fields] if isinstance(fields, str) else fields,
            [patterns] if isinstance(patterns, str | re.Pattern) else patterns,
            redact,
        )
        self._backlogs: dict[int, _Backlog] = {}
        self._toolsets: dict[bytes, tuple[str, str]] = {}

    def keeps(self, run_id: str) -> bool:
        """Whether a run is in the sample. The answer is the same in every process."""
        return self._sample == 1 or int(_digest(run_id), 16) / 2**96 < self._sample

    def submit(self, record: Record) -> Future[None] | None:
        """Queue `record` if it is in the sample. This neither waits nor raises."""
        if not self.keeps(record.id):
            return None
        backlog = self._backlog()
        with backlog.lock:
            if len(backlog.records) >= MAX_WAITING:
                _logger.error("%s: a run was not logged, since too many are waiting.", self.path)
                return None
            backlog.records.append(record)
            written = backlog.latest = backlog.written
            idle, backlog.running = not backlog.running, True
        if idle:
            try:
                # Not a daemon, so that Python waits for it at exit.
                threading.Thread(target=self._drain, name="toolwire-log", daemon=False).start()
            except RuntimeError:  # Python is already exiting.
                self._drain()
        return written

    def write(self, record: Record) -> Flow[None]:
        """`submit`, then wait until the record can be read, unless the file is holding us up."""
        backlog = self._backlog()
        if (written := self.submit(record)) and not backlog.stalled:
            yield _Wait(written)
            with backlog.lock:
                backlog.stalled = backlog.running and not written.done()

    def watch[T](
        self, flow: Flow[T], describe: Callable[[float, BaseException | None], Record]
    ) -> Flow[T]:
        """Run `flow` and, however it ends, write what `describe` makes of its time and error."""
        began = time.monotonic()
        try:
            result = yield from flow
        except GeneratorExit as error:  # It is being collected, so it can wait for nothing.
            self.submit(describe(time.monotonic() - began, error))
            raise
        except BaseException as error:
            yield from self.write(describe(time.monotonic() - began, error))
            raise
        yield from self.write(describe(time.monotonic() - began, None))
        return result

    def flush(self, timeout: float | None = 30) -> bool:
        """Wait until each run so far is written or reported as lost. False if time ran out."""
        latest = self._backlog().latest
        return latest is None or not wait([latest], timeout).not_done

    def _backlog(self) -> _Backlog:
        pid = os.getpid()
        return self._backlogs.get(pid) or self._backlogs.setdefault(pid, _Backlog())

    def _drain(self) -> None:
        backlog = self._backlog()
        while True:
            with backlog.lock:
                records, written = backlog.records, backlog.written
                if not records:
                    backlog.running = backlog.stalled = False
                    return
                backlog.records, backlog.written = [], Future()
            try:
                if rows := [row for row in map(self._row, records) if row]:
                    self._store(rows)
            except Exception as error:
                _logger.error("%s not logged. %s", counted(len(records), "run"), error)
            written.set_result(None)

    def _row(self, record: Record) -> _Row | None:
        try:
            content = scrub(record, self._rules)
            if (id := Redactor(self._rules).identifier(record.id)) != record.id:
                id += _digest(record.id)
            return _Row(
                id,
                record.ended - record.seconds,
                record.seconds,
                record.status,
                _json(record.attempts),
                _json([Tally(call.name, call.error, call.seconds) for call in content.calls]),
                _json(content),
                *self._toolset(record.tools),
            )
        except BaseException as error:
            # Its message may quote the very text that was to be redacted.
            kind = type(error).__name__
            _logger.error("%s: a run was not logged, since redaction raised %s.", self.path, kind)
            return None

    def _toolset(self, tools: Sequence[Declaration | Builtin]) -> tuple[str, str]:
        if (found := self._toolsets.get(key := dumps(tools))) is None:
            if len(self._toolsets) >= _MOST_TOOLSETS:
                self._toolsets.clear()
            text = _json(scrub_tools(tools, self._rules))
            found = self._toolsets[key] = _digest(text), text
        return found

    def _store(self, rows: list[_Row]) -> None:
        while True:
            try:
                with self._database.transaction() as db:
                    for row in rows:
                        _insert(db, row)
                return
            except StoreError as error:
                locked = getattr(error.__cause__, "sqlite_errorname", "").startswith("SQLITE_BUSY")
                if not (locked and threading.main_thread().is_alive()):
                    raise
                _logger.warning("%s is locked. Runs are held in memory until it is not.", self.path)


def open_log(spec: Log | str | os.PathLike[str]) -> Log:
    return spec if isinstance(spec, Log) else Log(spec)


class _Wait(Effect):
    def __init__(self, written: Future[None]) -> None:
        self._written = written

    def perform(self) -> None:
        with suppress(TimeoutError):
            self._written.result(PATIENCE_SECONDS)

    async def aperform(self) -> None:
        await asyncio.wait([asyncio.wrap_future(self._written)], timeout=PATIENCE_SECONDS)


def _insert(db: sqlite3.Connection, row: _Row) -> None:
    number, started, seconds = None, row.started, row.seconds
    # Without a store an id may be used again, so the attempts tell which run this carries on.
    query = "SELECT number, started, seconds, attempts FROM log_runs WHERE id = ?"
    for earlier in db.execute(f"{query} ORDER BY number DESC LIMIT 100", (row.id,)).fetchall():
        ours, theirs = loads(row.attempts), loads(earlier[3])
        if ours[: len(theirs)] == theirs:
            number, started, seconds = earlier[0], min(started, earlier[1]), seconds + earlier[2]
            break
        if ours and theirs[: len(ours)] == ours:
            return  # Another process has already logged more of it.
    number = db.execute(
        "REPLACE INTO log_runs VALUES (?, ?, ?, ?, ?, ?, ?)",
        (number, row.id, started, seconds, row.status, row.attempts, row.tallies),
    ).lastrowid
    db.execute("REPLACE INTO log_contents VALUES (?, ?, ?)", (number, row.digest, row.content))
    db.execute("INSERT OR IGNORE INTO log_tools VALUES (?, ?)", (row.digest, row.tools))


def _json(value: Any) -> str:
    return dumps(value).decode()


def _digest(text: str) -> str:
    return blake2b(valid_text(text).encode(), digest_size=12).hexdigest()
