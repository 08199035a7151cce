"""Logged runs as the lines of a JSON Lines file."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from toolwire.core.errors import InputError
from toolwire.core.json import JSON, dumps
from toolwire.core.notes import Note
from toolwire.logs.cases import eval_case
from toolwire.logs.fitness import Unfit
from toolwire.logs.reading import LogReader
lazy from toolwire.logs.tuning import Tuner

TARGETS = ("evals", "openai", "gemini")
_MOST_NOTES = 100


class Export:
    """Iterate it for one dict a run, or `save` it. Its counts are complete after either."""

    def __init__(self, log: LogReader, to: str, keep_redacted: bool) -> None:
        self._log, self._to, self._keep_redacted = log, to, keep_redacted
        self.count = 0
        #: How many runs were left out, by reason.
        self.skipped = Counter[str]()
        self._notes: dict[tuple[str, str | None], Note] = {}

    @property
    def notes(self) -> list[Note]:
        """The first of each kind of change that the format needed, for each tool."""
        return list(self._notes.values())

    def __iter__(self) -> Iterator[JSON]:
        self.count, self.skipped, ids = 0, Counter(), Counter[str]()
        convert = eval_case
        if self._to != "evals":
            convert = Tuner(self._to, self._keep_redacted, self._note).example
        for run in self._log:
            try:
                if run.status != "done":
                    raise Unfit("it failed, was cancelled or is paused")
                line = convert(run)
            except Unfit as reason:
                self.skipped[str(reason)] += 1
                continue
            if "id" in line:
                ids[run.id] += 1
                line["id"] += f"#{ids[run.id]}" if ids[run.id] > 1 else ""
            self.count += 1
            yield line

    def save(self, path: str | os.PathLike[str]) -> Export:
        """Replace the file at `path`, once all is written and if there is anything to write."""
        target = Path(path).expanduser().resolve()
        if target.exists() and (target.samefile(self._log.path) or not target.is_file()):
            raise InputError(f"{path} is the log itself, or no plain file. Export to a new file.")
        draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
        try:
            draft.touch(0o600, exist_ok=False)  # As private as the log.
            try:
                with draft.open("wb") as file:
                    file.writelines(dumps(line) + b"\n" for line in self)
                if self.count:
                    draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}.") from None
        return self

    def _note(self, note: Note) -> None:
        if len(self._notes) < _MOST_NOTES:
            self._notes.setdefault((note.code, note.tool), note)


def export(log: LogReader, to: str, *, keep_redacted: bool = False) -> Export:
    """The finished runs of `log` as `evals` cases, or `openai` or `gemini` fine-tuning examples.

    A run in which the model's own words were redacted would teach it to write `[REDACTED]`, so it
    becomes a fine-tuning example only with `keep_redacted`.
    """
    if to not in TARGETS:
        raise InputError(f"There is no export to {to!r}. Use one of: {', '.join(TARGETS)}.")
    return Export(log, to, keep_redacted)
