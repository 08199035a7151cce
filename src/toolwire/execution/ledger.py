"""What has been run, so that no side effect happens twice.

The ledger changes only by `apply`, so replaying its entries after a crash restores it.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec
from msgspec import Struct

from toolwire.core.errors import InputError
from toolwire.core.flow import Flow
from toolwire.core.messages import Message, ToolCall
from toolwire.core.outcomes import Outcome, failure
from toolwire.execution.identity import identity
from toolwire.execution.jobs import Job

_NO_RESULTS = Message("tool", ())

#: Stored histories are searched for these words.
MAY_HAVE_ACTED = "It may or may not have taken effect."
UNKNOWN_ADVICE = f"{MAY_HAVE_ACTED} Do not repeat it; check, or tell the user."
REPORTED_ADVICE = (
    f"{MAY_HAVE_ACTED} Correct its arguments, or first check or fix the cause with another call."
)


class Entry(Struct, frozen=True, omit_defaults=True, tag=str.lower, gc=False):
    """One fact about a run. Many are alive at once, so the garbage collector is spared them."""


class Intended(Entry, frozen=True):
    """A call with side effects is about to run."""

    call_id: str
    #: Its identities. A call that shares any of them is the same call.
    keys: tuple[str, ...]


class Withdrawn(Entry, frozen=True):
    """An intended call never started."""

    call_id: str


class Settled(Entry, frozen=True, gc=True):  # A value or an exception may refer to its run.
    outcome: Outcome
    #: Its identities, if its handler ran.
    keys: tuple[str, ...] = ()
    #: It failed and may be repeated, but an attempt may have acted, so its idempotency key stays.
    in_doubt: bool = False
    #: Its outcome is unknown, but the tool said what went wrong, so the model can act on that.
    reported: bool = False


class Held(Entry, frozen=True):
    """A call waits for a person's decision."""

    call_id: str


class Decided(Entry, frozen=True):
    ticket: str
    approved: bool


class Ledger:
    """The calls of one run or conversation. One turn at a time is open."""

    def __init__(self, run_id: str) -> None:
        self.run_id = run_id
        #: The open turn's calls, and by call id what is known of them.
        self.calls: Sequence[ToolCall] = ()
        self.intended: dict[str, tuple[str, ...]] = {}
        self.settled: dict[str, Outcome] = {}
        self._tickets: dict[str, str] = {}
        #: By identity, over all turns.
        self._uncertain: set[str] = set()
        #: Reported failures, which are refused until a later turn has had a success.
        self._unheeded: set[str] = set()
        self._unheeded_this_turn: set[str] = set()
        self._succeeded: dict[str, Outcome] = {}
        self._first_spelling: dict[str, str] = {}
        self._definite: dict[str, int] = defaultdict(int)
        self._definite_this_turn: list[str] = []
        self._decisions: dict[str, bool] = {}
        #: Jobs of sequential tools that timed out, and may still be running.
        self.overdue: list[Job] = []
        self._closed: list[Outcome] = []
        self._results = _NO_RESULTS

    def apply(self, entry: Entry) -> None:
        if type(entry) is Intended:
            self.intended[entry.call_id] = entry.keys
        elif type(entry) is Withdrawn:
            self.intended.pop(entry.call_id, None)
        elif type(entry) is Settled:
            outcome, keys = entry.outcome, entry.keys
            self.settled[outcome.id] = outcome
            if len(keys) > 1:
                self._first_spelling.setdefault(keys[1], keys[0])
            if outcome.unknown:
                (self._unheeded_this_turn if entry.reported else self._uncertain).update(keys)
            elif keys and not entry.in_doubt:
                self._definite_this_turn.append(self._usual(keys))
                if outcome.error is None:
                    self._succeeded.update(dict.fromkeys(keys, outcome))
        elif type(entry) is Held:
            # Some servers reuse ids, and a repeated approval must not pass a later call.
            id, reused = entry.call_id, entry.call_id in self._decisions
            self._tickets[id] = f"{id}~{len(self._closed)}" if reused else id
        elif type(entry) is Decided:
            self._decisions[entry.ticket] = entry.approved

    def save(self, entries: Sequence[Entry]) -> Flow[None]:
        """Make entries outlast this process, where there is somewhere to keep them."""
        yield from ()

    def record(self, *entries: Entry) -> Flow[None]:
        for entry in entries:
            self.apply(entry)
        return self.save(entries)

    def open_turn(self, calls: Sequence[ToolCall]) -> None:
        """Start on new calls. Any of the last turn's that never settled count as interrupted."""
        for call in self.calls:
            if call.id not in self.settled:
                self.apply(Settled(self.interrupted(call), self.intended.get(call.id, ())))
            self._closed.append(self.settled[call.id])
        # Only between turns, since a call that the ledger will refuse is not held for approval.
        if self._unheeded and any(outcome.error is None for outcome in self.settled.values()):
            self._unheeded.clear()
        self._unheeded |= self._unheeded_this_turn
        self._unheeded_this_turn.clear()
        for key in self._definite_this_turn:
            self._definite[key] += 1
        self.calls, self.intended, self.settled = calls, {}, {}
        self._tickets, self._definite_this_turn = {}, []

    @property
    def turn_is_open(self) -> bool:
        return len(self.settled) < len(self.calls)

    def interrupted(self, call: ToolCall) -> Outcome:
        """The outcome of a call that has not settled, should its turn go no further."""
        if started := call.id in self.intended:
            code, message = "OUTCOME_UNKNOWN", f"The call was interrupted. {UNKNOWN_ADVICE}"
        elif call.id in self._tickets and not self.decision(call):
            code, message = "DENIED", "The call needs approval, and has not run."
        else:
            code, message = "TOOL_FAILED", "The run stopped before this call could finish."
        result = failure(call, code, message)
        return Outcome(call.id, call.name, call.args, result, error=code, unknown=started)

    def turn_outcomes(self) -> list[Outcome]:
        return [self.settled.get(call.id) or self.interrupted(call) for call in self.calls]

    def results(self) -> Message:
        """The message that answers the open turn."""
        parts = tuple([outcome.result for outcome in self.turn_outcomes()])
        if parts != self._results.parts:  # A message that is kept is fitted to its model once.
            self._results = Message("tool", parts)
        return self._results

    def outcomes(self) -> list[Outcome]:
        """Every call that has an outcome, known or not, in the order made."""
        begun = [o for o in self.turn_outcomes() if o.id in self.settled or o.unknown]
        return self._closed + begun

    def inherit(self, keys: Iterable[str]) -> None:
        """Take over unknown outcomes from before the first entry. Replays must do so again."""
        self._uncertain.update(keys)

    def objection(self, keys: Sequence[str]) -> str | None:
        """What to tell a model whose call repeats one with an unknown outcome."""
        if not self._uncertain.isdisjoint(keys):
            return UNKNOWN_ADVICE
        heeded = self._unheeded.isdisjoint(keys) and self._unheeded_this_turn.isdisjoint(keys)
        return None if heeded else REPORTED_ADVICE

    def success(self, keys: Sequence[str]) -> Outcome | None:
        return next((self._succeeded[key] for key in keys if key in self._succeeded), None)

    def _usual(self, keys: Sequence[str]) -> str:
        return self._first_spelling.get(keys[-1], keys[0])

    def idempotency_key(self, keys: Sequence[str], twins_before: int) -> str:
        """New for each repeat of a call, unless the earlier one's outcome was never learned."""
        key = self._usual(keys)
        return identity(self.run_id, {key: self._definite[key] + twins_before})

    def is_held(self, call: ToolCall) -> bool:
        return call.id in self._tickets

    def decision(self, call: ToolCall) -> bool | None:
        return self._decisions.get(self._tickets[call.id]) if self.is_held(call) else None

    def pending(self) -> list[ToolCall]:
        """The calls that wait for a decision, each under the id that `decide` takes."""
        return [
            msgspec.structs.replace(call, id=self._tickets[call.id])
            for call in self.calls
            if self.is_held(call) and self.decision(call) is None and call.id not in self.settled
        ]

    def decide(self, approve: Iterable[str], deny: Iterable[str]) -> Flow[None]:
        """Record decisions. Saying the same again is harmless; anything else is an error."""
        waiting = [call.id for call in self.pending()]
        new: dict[str, bool] = {}
        for tickets, approved in ((approve, True), (deny, False)):
            several = isinstance(tickets, Iterable) and not isinstance(tickets, str)
            for ticket in tickets if several else filter(None, [tickets]):
                if not isinstance(ticket, str) or not (
                    ticket in waiting or ticket in self._decisions
                ):
                    raise InputError(
                        f"{ticket!r} is not the id of a pending call. Pending: {waiting or 'none'}."
                    )
                if new.setdefault(ticket, self._decisions.get(ticket, approved)) != approved:
                    raise InputError(f"Call {ticket!r} cannot be both approved and denied.")
        if entries := [Decided(ticket, new[ticket]) for ticket in waiting if ticket in new]:
            yield from self.record(*entries)
