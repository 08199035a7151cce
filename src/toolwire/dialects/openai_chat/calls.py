"""The calls of a Chat stream, from fragments that no two servers label alike."""

from typing import Any

from toolwire.core.events import ArgumentsDelta
from toolwire.core.json import JSON, loads, merge
from toolwire.dialects.extras import leftovers
from toolwire.dialects.wire import arguments_text

# To see whether a call has ended means reading all of it, which must not happen at each fragment.
_MOST_LOOKS = 100


class _Call:
    def __init__(self, number: int, kind: str) -> None:
        self.number, self.kind = number, kind
        self.id = self.name = ""
        self.pieces: list[str] = []
        self.rest: JSON = {}
        #: The name came again with no arguments, which may announce another call.
        self.named_again = False
        self._looks_left = _MOST_LOOKS

    def arguments(self) -> str:
        """The pieces joined, unless that is no JSON and the server evidently resent some."""
        pieces, joined = self.pieces, "".join(self.pieces)
        if len(pieces) < 2 or self.kind == "custom" or _parsed(joined) is not None:
            return joined
        earlier, last = joined[: -len(pieces[-1])], pieces[-1]
        grew = pieces[-2].startswith("{") and last.startswith(pieces[-2])
        if (value := _parsed(last)) is not None and (
            grew or last.startswith(earlier) or value == _parsed(earlier)
        ):
            return last
        # An empty object may stand in before or after the real arguments.
        candidates = (joined.removeprefix("{}"), joined.removesuffix("{}"))
        return next((text for text in candidates if _parsed(text) is not None), joined)

    def is_followed_by(self, id: str, name: str, text: str, indexed: bool) -> bool:
        """Whether a fragment that was sent to this call starts another one."""
        if id and self.id and id != self.id:
            # Some servers make up an id for each fragment.
            return bool(name) or not text or self.value() is not None
        if name and self.name and name != self.name:
            return bool(self.pieces) or not (self.id and indexed)
        if not ((name or self.named_again) and text.startswith("{")):
            return False
        value = self.value()
        if value is None or (value == {} and bool(self.id)):
            return False
        return not (self.id or indexed) or _parsed(text) not in (value, {})

    def value(self) -> JSON | None:
        """The arguments, if they are whole."""
        if not (self._looks_left and self.pieces and self.pieces[-1].rstrip().endswith("}")):
            return None
        self._looks_left -= 1
        return _parsed(self.arguments())


def _parsed(text: str) -> JSON | None:
    try:
        value = loads(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


class CallAssembler:
    def __init__(self) -> None:
        self._calls: list[_Call] = []
        # By index, and by index and id. An index of None finds the call that was added to last.
        self._open: dict[Any, _Call] = {}

    @property
    def started(self) -> bool:
        return bool(self._calls)

    def add(self, fragment: JSON) -> ArgumentsDelta:
        fields = fragment.get("function") or fragment.get("custom") or {}
        text = fields.get("arguments")
        call = self._open.get(fragment.get("index"))
        # Nearly every fragment is an index and more arguments.
        if not (call and type(text) is str and len(fields) == 1 and len(fragment) == 2) or (
            call.named_again or "id" in fragment
        ):
            text = fields.get("input") if text is None else text
            text = text if isinstance(text, str) else "" if text is None else arguments_text(text)
            call = self._place(fragment, fields, text)
        if text:
            call.pieces.append(text)
        return ArgumentsDelta(call.number, call.name, text)

    def _place(self, fragment: JSON, fields: JSON, text: str) -> _Call:
        index, id, name = fragment.get("index"), fragment.get("id") or "", fields.get("name") or ""
        call = self._open.get((index, id)) or self._open.get(index)
        if call is None and text and not name:
            call = self._unfinished(index, id)
        before = call
        if call is None or call.is_followed_by(id, name, text, index is not None):
            call = _Call(
                len(self._calls), "custom" if fields is fragment.get("custom") else "function"
            )
            call.name = name or (before.name if before and before.named_again else "")
            self._calls.append(call)
        elif name and name != call.name:
            call.name = name if name.startswith(call.name) else call.name + name
        call.id = call.id or id
        call.named_again = bool(name and call.pieces and not text)
        self._open[None] = self._open[index] = call
        if id:
            self._open[index, id] = self._open[None, id] = call
        merge(call.rest, leftovers(fragment, ("index", "id", "type", "function", "custom")))
        return call

    def _unfinished(self, index: int | None, id: str) -> _Call | None:
        """The call that nameless arguments belong to, when they come under a new index."""
        if id:
            call = self._open.get((None, id))
        elif index is not None and 0 <= index < len(self._calls):
            call = self._calls[index]
        else:
            call = self._open.get(None)
        return call if call and call.value() is None else None

    def wire(self) -> list[JSON]:
        """The calls as an unstreamed reply would hold them."""
        return [
            {
                "id": call.id,
                "type": call.kind,
                call.kind: {
                    "name": call.name,
                    "input" if call.kind == "custom" else "arguments": call.arguments(),
                },
                **call.rest,
            }
            for call in self._calls
            if call.name or call.pieces
        ]
