"""A run's state, folded from its entries."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from toolwire.agent.entries import (
    Asked,
    Finished,
    Offered,
    Remarked,
    Started,
    decode_entries,
    encode_entry,
)
from toolwire.core.events import Noted
from toolwire.core.flow import Flow
from toolwire.core.messages import Message
from toolwire.core.notes import Note
from toolwire.core.outcomes import failure
from toolwire.core.replies import Attempt, Stop
from toolwire.execution.ledger import Entry, Ledger
from toolwire.state.journal import Journal
from toolwire.state.stores import using


class Transcript(Ledger):
    """The ledger and the conversation around it. With a `journal`, each entry is saved there."""

    def __init__(self, run_id: str, entries: Iterable[Entry] = ()) -> None:
        super().__init__(run_id)
        self.journal: Journal | None = None
        self.entries: list[Entry] = []
        self.started: Started | None = None
        self.offered: list[str] | None = None
        self.finished: Finished | None = None
        self.attempts: list[Attempt] = []
        self.notes: dict[Note, None] = {}
        #: How many replies there have been, and how the last one ended.
        self.steps = 0
        self.stop: Stop = "other"
        self._messages: list[Message] = []
        self.dead_end: list[Message] = []
        for entry in entries:
            self.apply(entry)

    @classmethod
    def stored(cls, run_id: str, entries: Sequence[bytes]) -> Transcript:
        text = b"[%s]" % b",".join(entries)
        return cls(run_id, decode_entries(text, f"Stored run {run_id!r}") if entries else ())

    def apply(self, entry: Entry) -> None:
        self.entries.append(entry)
        match entry:
            case Asked(messages, attempts, stop):
                self.attempts += attempts
                self.dead_end = [] if stop else _answered(messages)
                if stop:
                    self._messages = self.messages() + messages
                    self.steps, self.stop = self.steps + 1, stop
                    self.open_turn(messages[-1].calls)
            case Started():
                self.started, self._messages = entry, entry.messages
            case Offered(names):
                self.offered = names
            case Remarked(notes):
                self.notes.update(dict.fromkeys(notes))
            case Finished():
                self.finished = entry
            case _:
                super().apply(entry)

    def save(self, entries: Sequence[Entry]) -> Flow[None]:
        if journal := self.journal:
            yield from using(journal.store, journal.append, list(map(encode_entry, entries)))

    def remark(self, notes: Iterable[Note]) -> Flow[None]:
        """Record and announce the notes that are new."""
        if new := [note for note in dict.fromkeys(notes) if note not in self.notes]:
            yield from self.record(Remarked(new))
            for note in new:
                yield Noted(note)

    def messages(self) -> list[Message]:
        """The conversation so far, in which every call has a result."""
        return [*self._messages, self.results()] if self.calls else list(self._messages)


def _answered(messages: list[Message]) -> list[Message]:
    if not messages or not (calls := messages[-1].calls):
        return messages
    results = [failure(call, "TOOL_FAILED", "Not run: its turn was refused.") for call in calls]
    return [*messages, Message("tool", tuple(results))]
