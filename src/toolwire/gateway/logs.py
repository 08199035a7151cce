"""The access log, which holds no messages, arguments or keys, and the call log, which is whole."""

import json
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

from toolwire.core.errors import AuthenticationError, InputError, NetworkError
from toolwire.core.json import JSON
from toolwire.core.notes import Note
from toolwire.gateway.visit import Visit
from toolwire.state.records import Record
lazy from toolwire.state.log import Log

MAX_WAITING, MAX_NOTES = 10_000, 200
_FLUSH_SECONDS = 0.1


class AccessLog:
    """A JSON line for each request. A full pipe or a slow disk loses lines, and stalls nothing."""

    def __init__(self, target: str, on_loss: Callable[[], None]) -> None:
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
        try:
            self._file = (
                os.dup(2) if target == "-" else os.open(Path(target).expanduser(), flags, 0o600)
            )
        except OSError as error:
            raise InputError(f"log.access: {target} cannot be written: {error.strerror}.") from None
        self._on_loss = on_loss
        self._waiting: deque[JSON] = deque()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._write, name="toolwire-access", daemon=True)
        self._thread.start()

    def record(self, visit: Visit, notes: list[Note], seconds: float) -> None:
        if len(self._waiting) < MAX_WAITING:
            self._waiting.append(_line(visit, notes, seconds))
        else:
            self._on_loss()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(2)

    def _write(self) -> None:
        closing = False
        while not closing:
            closing = self._closing.wait(_FLUSH_SECONDS)
            while self._waiting:
                line = json.dumps(self._waiting.popleft(), separators=(",", ":"))
                try:
                    os.write(self._file, f"{line}\n".encode())
                except OSError:
                    self._on_loss()
        os.close(self._file)


class CallLog:
    """Each request that reached a model, as `toolwire logs` reads it."""

    def __init__(self, options: str | JSON) -> None:
        try:
            self._log = Log(options) if isinstance(options, str) else Log(**options)
        except TypeError:
            raise InputError(
                "log.calls takes path, sample, secrets, fields and patterns."
            ) from None

    def record(self, visit: Visit, notes: list[Note], seconds: float) -> None:
        request, exchange = visit.request, visit.exchange
        if request and exchange.attempts:
            record = Record(
                id=visit.id,
                given=request.messages,
                added=exchange.messages,
                attempts=exchange.attempts,
                calls=visit.reply.message.calls if visit.reply else (),
                notes=notes,
                tools=request.tools,
                choice=request.choice,
                seconds=seconds,
                error=visit.error,
            )
            self._log.submit(record)

    def close(self) -> None:
        self._log.flush(2)


def _line(visit: Visit, notes: list[Note], seconds: float) -> JSON:
    attempts, error = visit.exchange.attempts, visit.error
    line: JSON = {
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "id": visit.id,
        "client": visit.client,
        "dialect": visit.endpoint.dialect,
        "action": visit.endpoint.action,
        "status": visit.status,
        "seconds": round(seconds, 4),
    }
    if visit.request:
        line |= {"model": visit.request.model, "stream": visit.request.stream}
    if attempts:
        line["attempts"] = [f"{one.model} {one.error or 'ok'}" for one in attempts]
        line["input_tokens"] = sum([one.usage.input_tokens for one in attempts])
        line["output_tokens"] = sum([one.usage.output_tokens for one in attempts])
    if visit.reply:
        line["stop"] = visit.reply.stop
    if error:
        line["error"] = type(error).__name__
        # Any other message may quote the request.
        if isinstance(error, NetworkError):
            line["reason"] = str(error)
        elif isinstance(error, AuthenticationError) and error.code:
            line["reason"] = error.code
    if notes:
        # A note's message, and its path within a tool, may quote a call's arguments.
        places = [f"{note.code} {note.tool or note.path}".rstrip()[:200] for note in notes]
        line["notes"] = list(dict.fromkeys(places))[:MAX_NOTES]
    return line
