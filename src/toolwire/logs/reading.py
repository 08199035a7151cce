"""The runs in a call log."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from toolwire.client.cost import cost
from toolwire.core.errors import InputError, StoreError
from toolwire.core.json import valid_text
from toolwire.core.messages import Message
from toolwire.core.replies import Attempt, Usage
from toolwire.core.tools import Builtin, Declaration
from toolwire.logs.readonly import check_format, query
from toolwire.state.records import Content, Status, Tally

Moment = datetime | str | None

_PAGE = 250
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_RUNS = (
    "SELECT number, id, started, seconds, status, attempts, tools, content "
    "FROM log_runs JOIN log_contents USING (number)"
)


class LoggedRun(Content, frozen=True, kw_only=True):
    id: str
    started: datetime
    #: Without the time spent paused.
    seconds: float
    status: Status
    attempts: list[Attempt]
    #: As declared. Runs with the same tools share this.
    tools: tuple[Declaration | Builtin, ...]

    @property
    def model(self) -> str | None:
        """The one that was asked last."""
        return self.attempts[-1].model if self.attempts else None

    @property
    def added(self) -> list[Message]:
        """The messages after the prompt."""
        return self.messages[self.given :]

    @property
    def prompt(self) -> str:
        return next((m.text for m in self.messages[: self.given][::-1] if m.role == "user"), "")

    @property
    def text(self) -> str:
        return next((m.text for m in reversed(self.added) if m.role == "assistant"), "")

    @property
    def usage(self) -> Usage:
        return sum((attempt.usage for attempt in self.attempts), Usage())

    @property
    def cost(self) -> float | None:
        """In US dollars, or None if a model's price is unknown."""
        return cost(self.attempts)


class Summary(Struct, gc=False):
    """What statistics need of a run."""

    seconds: float
    status: Status
    attempts: list[Attempt]
    calls: list[Tally]


class LogReader:
    """The runs of a log that pass all the filters. It never creates or changes a file.

    `since` and `until` are datetimes, ISO 8601 text (local time unless it has an offset) or ages
    such as `30m`, `12h` and `7d`. `model` may leave out its provider. `failed` keeps the runs that
    failed, were cancelled or hold a failed call; with `tool`, a failed call to that tool.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        since: Moment = None,
        until: Moment = None,
        model: str | None = None,
        tool: str | None = None,
        status: Status | None = None,
        failed: bool = False,
    ) -> None:
        if status not in (None, *get_args(Status)):
            raise InputError(f"status is one of {', '.join(get_args(Status))}, not {status!r}.")
        self.path = Path(path).expanduser()
        check_format(self.path)
        self._values = [_timestamp(since), _timestamp(until), status]
        self._values += [name and valid_text(name) for name in (model, tool)]
        call = "EXISTS (SELECT 1 FROM json_each(tallies) WHERE {})".format
        named = "json_extract(value, '$.name') = coalesce(?5, json_extract(value, '$.name'))"
        conditions = [
            "(?1 IS NULL OR started >= ?1) AND (?2 IS NULL OR started < ?2)",
            "(?3 IS NULL OR status = ?3)",
            "(?4 IS NULL OR EXISTS (SELECT 1 FROM "
            "(SELECT json_extract(value, '$.model') AS spec FROM json_each(attempts)) "
            "WHERE ?4 IN (spec, substr(spec, instr(spec, ':') + 1))))",
            f"(?5 IS NULL OR {call(named)})",
        ]
        if failed:
            broken = call(f"json_extract(value, '$.error') IS NOT NULL AND {named}")
            conditions.append(f"(status IN ('failed', 'cancelled') OR {broken})")
        self._where = " AND ".join(conditions)
        self._tools = lru_cache(64)(self._read_tools)

    def __iter__(self) -> Iterator[LoggedRun]:
        """Oldest first, a page in memory at a time."""
        return self._runs(self._select("number", "ORDER BY started, number"))

    def latest(self, limit: int | None = 20) -> list[LoggedRun]:
        """Newest first."""
        order = f"ORDER BY started DESC, number DESC LIMIT {-1 if limit is None else int(limit)}"
        return list(self._runs(self._select("number", order)))

    def get(self, run_id: str) -> LoggedRun:
        """The latest run with this id, or with the only id that starts so, whatever the filters."""
        sql = "SELECT max(number), id FROM log_runs WHERE id BETWEEN ?1 AND ?1 || char(1114111)"
        found = query(self.path, f"{sql} GROUP BY id ORDER BY id LIMIT 2", [valid_text(run_id)])
        if not found:
            raise InputError(f"{self.path} has no run {run_id!r}. List the runs to see their ids.")
        if len(found) > 1 and found[0][1] != run_id:
            raise InputError(f"Several ids start with {run_id!r}. Give more of the id.")
        return next(self._runs(found[:1]))

    def summaries(self) -> Iterator[Summary]:
        """The runs without their content, in no order."""
        for seconds, status, attempts, calls in self._select("seconds, status, attempts, tallies"):
            yield Summary(
                seconds, status, self._decode(attempts, _ATTEMPTS), self._decode(calls, _TALLIES)
            )

    def _select(self, columns: str, order: str = "") -> list[Any]:
        sql = f"SELECT {columns} FROM log_runs WHERE {self._where} {order}"
        return query(self.path, sql, self._values)

    def _runs(self, rows: Sequence[Any]) -> Iterator[LoggedRun]:
        for start in range(0, len(rows), _PAGE):
            numbers = [row[0] for row in rows[start : start + _PAGE]]
            sql = f"{_RUNS} WHERE number IN ({','.join('?' * len(numbers))})"
            found = {row[0]: row[1:] for row in query(self.path, sql, numbers)}
            for number in filter(found.__contains__, numbers):
                id, started, seconds, status, attempts, tools, content = found[number]
                yield LoggedRun(
                    **asdict(self._decode(content, _CONTENT)),
                    id=id,
                    started=datetime.fromtimestamp(started, UTC),
                    seconds=seconds,
                    status=status,
                    attempts=self._decode(attempts, _ATTEMPTS),
                    tools=self._tools(tools),
                )

    def _read_tools(self, digest: str) -> tuple[Declaration | Builtin, ...]:
        rows = query(self.path, "SELECT tools FROM log_tools WHERE digest = ?", [digest])
        tools = self._decode(rows[0][0] if rows else "", _TOOLS)
        return tuple(
            Builtin(**t) if "kind" in t else msgspec.convert(t, Declaration) for t in tools
        )

    def _decode[T](self, text: str, decoder: msgspec.json.Decoder[T]) -> T:
        try:
            return decoder.decode(text)
        except (msgspec.DecodeError, TypeError) as error:
            raise StoreError(f"{self.path}: a run in this call log is damaged ({error}).") from None


_ATTEMPTS = msgspec.json.Decoder(list[Attempt])
_TALLIES = msgspec.json.Decoder(list[Tally])
_CONTENT = msgspec.json.Decoder(Content)
_TOOLS = msgspec.json.Decoder(list[dict[str, Any]])


def _timestamp(moment: Moment) -> Any:
    if moment is None or isinstance(moment, datetime):
        return moment and moment.timestamp()
    if age := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text := str(moment).strip()):
        return time.time() - float(age[1]) * _UNITS[age[2]]
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError, OverflowError:
        raise InputError(
            f"{moment!r} is not a time. Write 2027-01-31, 2027-01-31T09:00Z, or an age such as "
            "30m, 12h or 7d."
        ) from None
