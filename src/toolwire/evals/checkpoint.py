"""Trials written as they finish, so that an interrupted run can go on."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from toolwire.core.json import dumps, loads
from toolwire.evals.results import VERSION, Results, Trial, check_version, file_errors


class Checkpoint:
    """`OUT.partial`: a version line, then a trial on each line."""

    def __init__(self, out: Path, resume: bool) -> None:
        self._out, self._path = out, out.with_name(f"{out.name}.partial")
        with file_errors(self._path):
            going_on = resume and self._path.exists()
            #: The earlier trials by key. A run that does not resume has none.
            self.earlier = {t.key: t for t in (self._read(going_on) if resume else ())}
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = open(  # noqa: SIM115
                self._path,
                "ab" if going_on else "wb",
                buffering=0,
                opener=lambda path, flags: os.open(path, flags, 0o600),
            )
            # The first newline ends any line that the interruption cut short.
            self._file.write(b"\n" if going_on else dumps({"version": VERSION}) + b"\n")
        self.answered = {key for key, trial in self.earlier.items() if trial.answer.given}
        for trial in () if going_on else self.earlier.values():
            self.add(trial)

    def add(self, trial: Trial) -> None:
        with file_errors(self._path):
            self._file.write(dumps(trial) + b"\n")

    def close(self) -> None:
        self._file.close()

    def finish(self, results: Results) -> None:
        """Save the run, which from now on is what `resume` continues."""
        results.save(self._out)
        self._path.unlink(missing_ok=True)

    def _read(self, going_on: bool) -> list[Trial]:
        if not going_on:
            saved = Results.load(self._out).trials if self._out.exists() else {}
            return [trial for trials in saved.values() for trial in trials]
        trials = []
        for line in self._path.read_bytes().splitlines():
            record = None
            with suppress(ValueError, msgspec.ValidationError):  # A line that was cut short.
                record = loads(line)
                trials.append(msgspec.convert(record, Trial))
            if isinstance(record, dict) and "version" in record:
                check_version(record["version"], self._path)
        return trials
