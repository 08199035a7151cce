"""The stored form of a run: a list of entries, the first of which gives the format's version."""

from typing import Any

import msgspec
from msgspec.structs import replace

from toolwire.core.errors import InputError
from toolwire.core.json import dumps, loads
from toolwire.core.messages import Message
from toolwire.core.notes import Note
from toolwire.core.replies import Attempt, Stop
from toolwire.execution.ledger import Decided, Entry, Held, Intended, Settled, Withdrawn
from toolwire.execution.results import encode

VERSION = 1


class Started(Entry, frozen=True):
    version: int
    run_id: str
    #: The history, then the prompt.
    messages: list[Message]
    #: Given for this run, in place of the agent's.
    instructions: str | None = None


class Asked(Entry, frozen=True):
    """One step's requests, and the messages that they added.

    With a `stop`, the last message is the reply to go on from. Without one the step led nowhere:
    its messages are there to be looked at, and a resumed run asks again without them.
    """

    messages: list[Message]
    attempts: list[Attempt]
    stop: Stop | None = None


class Offered(Entry, frozen=True):
    """The tools that the router chose, which must stay the same for the whole run."""

    names: list[str]


class Remarked(Entry, frozen=True):
    notes: list[Note]


class Finished(Entry, frozen=True):
    #: The structured answer as validated JSON, if one was asked for.
    output: Any = None


_LaterEntry = (
    Asked | Offered | Remarked | Finished | Intended | Withdrawn | Settled | Held | Decided
)


def encode_entry(entry: Entry) -> bytes:
    if isinstance(entry, Settled):
        value = msgspec.Raw(encode(entry.outcome.value))
        entry = replace(entry, outcome=replace(entry.outcome, value=value, exception=None))
    return dumps(entry)


def decode_entries(text: str | bytes, place: str) -> list[Entry]:
    """Read a JSON array of entries."""
    try:
        entries = loads(text)
        if (version := entries[0]["version"]) <= VERSION:
            first = msgspec.convert(entries[0], Started)
            return [first, *msgspec.convert(entries[1:], list[_LaterEntry])]
    except (ValueError, LookupError, TypeError, msgspec.ValidationError) as error:
        raise InputError(f"{place} is not a run that toolwire saved ({error}).") from None
    raise InputError(
        f"{place} has format version {version}, and this toolwire reads up to {VERSION}. "
        "Upgrade toolwire."
    )
