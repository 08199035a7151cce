"""Taking charge of a stored run."""

import time

from toolwire.agent.entries import Started, encode_entry
from toolwire.agent.transcript import Transcript
from toolwire.core.errors import InputError, RunError
from toolwire.core.flow import Flow, Sleep
from toolwire.core.json import dumps
from toolwire.state.journal import Journal
from toolwire.state.stores import using


def take_over(journal: Journal, ours: Transcript, deadline: float) -> Flow[Transcript]:
    """The run as stored: finished, or else ours to write. Waits while another worker has it.

    Where the store holds only a beginning of `ours`, or nothing, the rest is added.
    """
    stored = _matching(ours, (yield from using(journal.store, journal.read)))
    if stored.finished:
        return stored
    pause = 0.01
    while (entries := (yield from using(journal.store, journal.claim))) is None:
        if time.monotonic() >= deadline:
            raise RunError(
                f"Another worker held run {ours.run_id!r} for all of max_seconds. Call it again.",
                reason="max_seconds",
            )
        yield Sleep(pause := min(pause * 1.5, 0.25))
    stored, known = _matching(ours, entries), len(entries)
    # Ours is ahead when it is new, or holds a result that the store failed to take.
    if len(ours.entries) > known and list(map(encode_entry, ours.entries[:known])) == entries:
        stored = ours
    stored.journal = journal
    if unsaved := stored.entries[known:]:
        yield from stored.save(unsaved)
    return stored


def _matching(ours: Transcript, entries: list[bytes]) -> Transcript:
    if not entries:
        if ours.started is None:
            raise InputError(f"The store has no run {ours.run_id!r}. Check the id and the store.")
        return ours
    stored = Transcript.stored(ours.run_id, entries)
    if ours.started and stored.started and _opening(ours.started) != _opening(stored.started):
        raise InputError(
            f"Run {ours.run_id!r} was started with another prompt, history or instructions. "
            "Give the same ones to continue it, or use a new run_id."
        )
    return stored


def _opening(started: Started) -> bytes:
    return dumps((started.messages, started.instructions))
