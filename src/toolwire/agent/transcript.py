"""A run's state, folded from its entries."""

from collections.abc import Iterable, Sequence
from itertools import filterfalse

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
        self.notes: list[Note] = []
        #: How many replies there have been, and how the last one ended.
        self.steps = 0
        self.stop: Stop = "other"
        self._messages: list[Message] = []
        self._remarked: list[Note] = []
        self.dead_end: list[Message] = []
        for entry in entries:
            self.apply(entry)

    @classmethod
    def stored(cls, run_id: str, entries: Sequence[bytes]) -> Transcript:
        text = b"[%s]" % b",".join(entries)
        return cls(run_id, decode_entries(text, f"Stored run {run_id!r}") if entries else ())

    def apply(self, entry: Entry) -> None:
        self.entries.append(entry)
        if type(entry) is Asked:
            self.attempts += entry.attempts
            self.dead_end = [] if entry.stop else _answered(entry.messages)
            if entry.stop:
                self._messages = self.messages() + entry.messages
                self.steps, self.stop = self.steps + 1, entry.stop
                self.open_turn(entry.messages[-1].calls)
        elif type(entry) is Started:
            self.started, self._messages = entry, entry.messages
        elif type(entry) is Offered:
            self.offered = entry.names
        elif type(entry) is Remarked:
            self.notes += entry.notes
        elif type(entry) is Finished:
            self.finished = entry
        else:
            super().apply(entry)

    def save(self, entries: Sequence[Entry]) -> Flow[None]:
        if journal := self.journal:
            yield from using(journal.store, journal.append, list(map(encode_entry, entries)))

    def remark(self, notes: list[Note], *, aloud: bool) -> Flow[None]:
        """Record the notes that are new, and announce them if anyone listens."""
        if notes == self._remarked:  # Most steps bring the same ones: those on the tools.
            return
        self._remarked = notes
        if new := list(filterfalse(set(self.notes).__contains__, dict.fromkeys(notes))):
            yield from self.record(Remarked(new))
            yield from map(Noted, new) if aloud else ()

    def messages(self) -> list[Message]:
        """The conversation so far, in which every call has a result."""
        return [*self._messages, self.results()] if self.calls else list(self._messages)


def _answered(messages: list[Message]) -> list[Message]:
    if not messages or not (calls := messages[-1].calls):
        return messages
    results = [failure(call, "TOOL_FAILED", "Not run: its turn was refused.") for call in calls]
    return [*messages, Message("tool", tuple(results))]
