"""What is known of one request: for its response's headers, the logs and the metrics."""

import json
import os
from dataclasses import dataclass, field
from time import monotonic
from urllib.parse import quote

from msgspec.structs import replace

from toolwire.client.chain import Exchange
from toolwire.core.json import JSON
from toolwire.core.notes import Note
from toolwire.core.replies import Reply
from toolwire.core.requests import Request
from toolwire.dialects.codec import codec
from toolwire.gateway.fronts import REFUSE_COMMENTS, Endpoint
from toolwire.gateway.streaming import Stream
from toolwire.porting.places import relocated

#: nginx refuses a response whose headers pass 4 kB in all.
MAX_NOTES_BYTES = 2500

_SEVERITY = {"dropped": 0, "relaxed": 1, "rewritten": 2}


@dataclass(slots=True)
class Visit:
    endpoint: Endpoint
    id: str = field(default_factory=lambda: os.urandom(12).hex())
    started: float = field(default_factory=monotonic)
    exchange: Exchange = field(default_factory=Exchange)
    client: str = ""
    body: JSON = field(default_factory=dict)
    request: Request | None = None
    stream: Stream | None = None
    reply: Reply | None = None
    #: What the request came to, even if a stream's own 200 has long been sent.
    status: int = 200
    error: BaseException | None = None
    #: The notes that went into the response's headers.
    told: frozenset[Note] = frozenset()

    def notes(self) -> list[Note]:
        """Each note once, the gravest first, with paths into the client's own body."""
        exchange = self.exchange
        if not (notes := [*exchange.notes, *(() if exchange.plan else exchange.sending)]):
            return notes
        # Restoring state joins messages and asking again adds some, so an index would mislead.
        notes = [
            replace(note, path="/messages")
            if not note.tool and note.path.startswith("/messages/")
            else note
            for note in notes
        ]
        notes = relocated(list(dict.fromkeys(notes)), self.body, (), codec(self.endpoint.dialect))
        return sorted(notes, key=lambda note: _SEVERITY[note.level])

    def headers(self) -> dict[str, str]:
        headers = {"x-request-id": self.id, "request-id": self.id}
        if model := self.exchange.model:
            headers["x-toolwire-model"] = quote(model.spec, safe=":/@", errors="replace")
        if notes := self.notes():
            headers["x-toolwire-notes"] = notes_header(notes)
            self.told = frozenset(notes)
        return headers

    def late_notes(self) -> bytes:
        """The notes made since the headers left, as a comment for an event stream."""
        late = [note for note in self.notes() if note not in self.told]
        if not late or self.endpoint.dialect in REFUSE_COMMENTS:
            return b""
        return f": x-toolwire-notes: {notes_header(late)}\n\n".encode()


def notes_header(notes: list[Note]) -> str:
    """`notes` as a JSON array on one line of ASCII. The last one counts any that did not fit."""
    entries: list[str] = []
    room = MAX_NOTES_BYTES - 150
    for note in notes:
        entry = _ascii_json(note)
        if (room := room - len(entry) - 1) < 0:
            text = f"{len(notes) - len(entries)} more notes are in the gateway's log."
            entries.append(_ascii_json(Note("more-notes", note.level, "", text)))
            break
        entries.append(entry)
    return f"[{','.join(entries)}]"


def _ascii_json(note: Note) -> str:
    fields = {"code": note.code, "level": note.level, "path": note.path, "message": note.message}
    return json.dumps(fields | {"tool": note.tool} if note.tool else fields)
