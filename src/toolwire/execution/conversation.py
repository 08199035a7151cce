"""Tools for people who keep their own SDK and loop."""

import os
from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from toolwire.client.model import Model
from toolwire.client.policy import missed_choice
from toolwire.core.errors import InputError
from toolwire.core.flow import Flow, adrive, drive
from toolwire.core.json import dumps, loads
from toolwire.core.messages import Message, Text, ToolCall
from toolwire.core.notes import Note
from toolwire.core.outcomes import Outcome
from toolwire.core.replies import Reply
from toolwire.core.requests import Request
from toolwire.core.tools import ToolChoice
from toolwire.dialects.codec import codec
from toolwire.dialects.parsing import parse
from toolwire.execution.dispatch import Dispatch
from toolwire.execution.endings import after_first_step, dead_end, silence
from toolwire.execution.ledger import Ledger
from toolwire.porting.plan import Fitted
lazy from toolwire.execution.toolbox import Toolbox

# Stands for the part of the conversation that the caller holds.
_EARLIER = Message("user", (Text("..."),))
_CALLERS_FIELDS = ("model", "max_tokens", "stream")


class Turn(Struct, frozen=True):
    """One response, answered."""

    #: To append to your messages: the assistant turn and its results. Empty while calls pend.
    messages: list[Any]
    #: The model has given its answer, which is `text`.
    done: bool
    text: str
    calls: list[Outcome]
    pending: list[ToolCall]
    notes: list[Note]


class Conversation:
    """Knows how its toolbox was declared to one model, and what has been run so far."""

    def __init__(
        self, box: Toolbox, model: str | Model, choice: ToolChoice | None, context: Any
    ) -> None:
        self._box, self._choice, self._context = box, choice, context
        self._plan = box.plan(model)
        self._codec = codec(self._plan.profile.dialect)
        self._hooks = [hook.for_run() for hook in box.hooks]
        self._ledger = Ledger(os.urandom(12).hex())
        #: The latest reply as it came and as restored, and the choice that it was made under.
        self._latest: tuple[Reply, Reply, ToolChoice | None] | None = None
        self._answered: set[tuple[object, ...]] = set()
        self._told: set[Note] = set()
        self._fields: tuple[ToolChoice | None, bytes] | None = None

    @property
    def fields(self) -> Any:
        """The request fields that declare the tools. Read them anew for each request.

        A dict, typed as `Any` so that an SDK takes it where it wants its own `TypedDict`.
        """
        if self._fields is None or self._fields[0] is not self._choice:
            body = self._codec.encode_request(self._fit([], self._choice).request)
            for name in (*_CALLERS_FIELDS, self._codec.MESSAGES_FIELD):
                body.pop(name, None)
            self._fields = (self._choice, dumps(body))
        return loads(self._fields[1])

    @property
    def unknown(self) -> list[Outcome]:
        """The calls that may or may not have had their effect. Check on each of them."""
        return [outcome for outcome in self._ledger.outcomes() if outcome.unknown]

    def answer(
        self, response: Any, *, approve: Iterable[str] = (), deny: Iterable[str] = ()
    ) -> Turn:
        """Validate and run the calls of `response`, which is anything that `parse` reads.

        Given the same response again, it runs only what has not run: that is how to pass on
        `approve` and `deny`. Raises `RunError` for a refusal or an answer that was cut off.
        """
        return drive(self._answer(response, approve, deny))

    async def aanswer(
        self, response: Any, *, approve: Iterable[str] = (), deny: Iterable[str] = ()
    ) -> Turn:
        return await adrive(self._answer(response, approve, deny))

    def _answer(self, response: Any, approve: Iterable[str], deny: Iterable[str]) -> Flow[Turn]:
        ledger = self._ledger
        reply, choice = self._open(parse(response, self._codec.NAME))
        notes = [*self._plan.notes, *reply.notes, *silence(reply)]
        yield from ledger.decide(approve, deny)
        yield from Dispatch(
            self._box, ledger, reply.stop, choice, self._context, self._hooks, notes
        ).run()
        done = False
        if ledger.turn_is_open:
            entries = []
        elif reply.message.calls:
            fitted = self._fit([reply.message, ledger.results()], None)
            body = self._codec.encode_request(replace(fitted.request, tools=()))
            entries = body[self._codec.MESSAGES_FIELD][1:]
            notes += fitted.notes
        else:
            messages = [reply.message] if reply.message.parts else []
            if demand := missed_choice(
                reply, choice, builtins=len(self._box.declarations) > len(self._box.tools)
            ):
                messages.append(demand)
            else:
                done = reply.stop == "end"
            entries = self._codec.encode_messages(messages)
        notes += self._fit([], choice).notes if choice else ()
        new_notes = [note for note in dict.fromkeys(notes) if note not in self._told]
        self._told.update(new_notes)
        return Turn(
            loads(dumps(entries)),
            done,
            reply.text,
            [ledger.settled[call.id] for call in ledger.calls if call.id in ledger.settled],
            ledger.pending(),
            new_notes,
        )

    def _open(self, received: Reply) -> tuple[Reply, ToolChoice | None]:
        """Make `received` the open turn, unless it already is."""
        latest, ledger = self._latest, self._ledger
        # Without an id, an equal reply after a finished turn is the model repeating itself.
        if latest and latest[0] == received and (received.id or ledger.turn_is_open):
            return latest[1:]
        answered = (received.id, *[(c.id, c.name, c.arguments) for c in received.calls])
        if received.id and received.calls and answered in self._answered:
            raise InputError(
                f"Response {received.id!r} was answered before a later one, and its calls will not "
                "run again. Keep the messages of that turn."
            )
        if pending := ledger.pending():
            raise InputError(
                f"Call {pending[0].id!r} still waits for approval. First answer its response "
                "again, with approve=[...] or deny=[...]."
            )
        reply = self._plan.restore(received, self._fit([], self._choice))
        if error := dead_end(reply):
            raise error
        ledger.open_turn(reply.message.calls)
        self._answered.add(answered)
        self._latest = (received, reply, self._choice)
        if reply.message.calls:
            self._choice = after_first_step(self._choice)
        return self._latest[1:]

    def _fit(self, messages: list[Message], choice: ToolChoice | None) -> Fitted:
        return self._plan.fit(Request(messages=[_EARLIER, *messages], choice=choice))
