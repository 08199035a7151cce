"""The tool loop, written once for sync, async and streaming callers."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from toolwire.agent.budgets import Budgets
from toolwire.agent.durability import take_over
from toolwire.agent.entries import Asked, Finished, Offered
from toolwire.agent.history import unreported
from toolwire.agent.output import Output
from toolwire.agent.router import Router
from toolwire.agent.run import Run
from toolwire.agent.transcript import Transcript
from toolwire.agent.trimming import trim
from toolwire.client.chain import Chain, Exchange
from toolwire.client.link import Sent
from toolwire.core.errors import InputError
from toolwire.core.events import Replied
from toolwire.core.flow import Flow
from toolwire.core.hooks import Hooks
from toolwire.core.messages import Message, Text
from toolwire.core.notes import Note
from toolwire.core.requests import Request
from toolwire.core.tools import ToolChoice
from toolwire.execution.dispatch import Dispatch
from toolwire.execution.endings import after_first_step, dead_end, silence
from toolwire.execution.ledger import Entry
from toolwire.execution.toolbox import Toolbox
from toolwire.state.journal import Journal
from toolwire.state.records import Record
from toolwire.state.stores import Store, using

if TYPE_CHECKING:  # A dataclass would load a lazy import to look at its field.
    from toolwire.state.log import Log


@dataclass(frozen=True, slots=True)
class Setup:
    """All that an agent brings to a run."""

    box: Toolbox
    #: The tools compiled for the models, or else what chooses some for each run.
    offer: Chain | Router
    instructions: Message | None
    choice: ToolChoice | None
    output: Output | None
    budgets: Budgets
    max_context_tokens: int | None
    store: Store | None
    hooks: Sequence[Hooks]
    log: Log | None


class Loop:
    """Carries one run as far as it can go: to its answer, a pause for approval, or an error."""

    def __init__(self, setup: Setup, run: Run[Any], context: Any, *, stream: bool) -> None:
        self._setup, self._run, self._context, self._stream = setup, run, context, stream
        hooks = {id(hook): hook for hook in (*setup.hooks, *setup.box.hooks)}
        self._hooks = [hook.for_run() for hook in hooks.values()]
        self._chain: Chain | None = None
        self._sent = Sent()
        self._deadline = time.monotonic() + (setup.budgets.seconds or math.inf)

    def advance(self, approve: Iterable[str] = (), deny: Iterable[str] = ()) -> Flow[None]:
        run, store = self._run, self._setup.store
        if not run._busy.acquire(blocking=False):
            raise InputError(f"Run {run.id!r} is already running. Wait for it to pause or end.")
        journal = Journal(store, run.id) if store else None
        try:
            if journal:
                run._transcript = yield from take_over(journal, run._transcript, self._deadline)
            if run._transcript.calls or approve or deny:
                yield from self._decide(run._transcript, approve, deny)
            if run.done:
                self._deliver()
            else:
                flow, log = self._steps(run._transcript), self._setup.log
                flow = self._watched(flow) if self._hooks else flow
                yield from log.watch(flow, self._record) if log else flow
        except BaseException as error:
            with suppress(AttributeError):
                error.run = run  # type: ignore[attr-defined]
            raise
        finally:
            run._transcript.journal = None
            run._busy.release()
            if journal:
                yield from using(journal.store, journal.release)

    def _decide(
        self, transcript: Transcript, approve: Iterable[str], deny: Iterable[str]
    ) -> Flow[None]:
        for call in transcript.pending():
            if call.name not in self._setup.box.tools:
                raise InputError(
                    f"Run {transcript.run_id!r} waits on {call.name!r}, which this agent lacks. "
                    "Resume it with the tools that it was started with."
                )
        return transcript.decide(approve, deny)

    def _watched(self, flow: Flow[None]) -> Flow[None]:
        for hook in self._hooks:
            hook.before_run(self._run)
        failure = None
        try:
            yield from flow
        except BaseException as error:
            failure = error
            raise
        finally:
            for hook in reversed(self._hooks):
                hook.after_run(self._run, failure)

    def _record(self, seconds: float, error: BaseException | None) -> Record:
        run, transcript = self._run, self._run._transcript
        given = transcript.started.messages if transcript.started else []
        return Record(
            id=run.id,
            given=self._instructed(list(given)),
            added=run.messages[len(given) :],
            attempts=run.attempts,
            calls=[*run.calls, *run.pending],
            notes=run.notes,
            tools=self._setup.box.declarations,
            offered=transcript.offered,
            choice=self._setup.choice,
            seconds=seconds,
            error=error,
            paused=not run.done,
        )

    def _steps(self, transcript: Transcript) -> Flow[None]:
        if transcript.started and len(given := transcript.started.messages) > 1:
            transcript.inherit(unreported(given, self._setup.box))
        repeats, last_failure = 0, None
        while not transcript.finished:
            if transcript.turn_is_open:
                yield from self._answer_calls(transcript)
                if transcript.turn_is_open:
                    return
                failure = _failure(transcript)
                repeats = repeats + 1 if failure and failure == last_failure else 1
                last_failure = failure
            self._setup.budgets.check(transcript, self._deadline, repeats)
            yield from self._ask(transcript)
        self._deliver()

    def _answer_calls(self, transcript: Transcript) -> Flow[None]:
        notes: list[Note] = []
        yield from Dispatch(
            self._setup.box,
            transcript,
            transcript.stop,
            self._choice(transcript.steps - 1),
            self._context,
            self._hooks,
            notes,
            self._deadline,
            aloud=self._stream,
        ).run()
        if notes:
            yield from transcript.remark(notes, aloud=self._stream)

    def _ask(self, transcript: Transcript) -> Flow[None]:
        output, offer = self._setup.output, self._setup.offer
        chain = offer if isinstance(offer, Chain) else (yield from self._route(offer, transcript))
        exchange = Exchange(sent=self._sent)
        guards = self._setup.budgets.guards(transcript.attempts, exchange.attempts)
        exchange.hooks = guards + self._hooks
        request = Request(
            messages=self._outgoing(transcript, exchange.notes),
            choice=self._choice(transcript.steps),
            stream=self._stream,
        )
        try:
            reply = yield from chain.ask(
                request,
                exchange,
                check=partial(output.objection, exchange) if output else None,
                deadline=self._deadline if self._setup.budgets.seconds else None,
            )
            if error := dead_end(reply):
                raise error
        except BaseException:
            yield from transcript.record(Asked(exchange.messages, exchange.attempts))
            yield from transcript.remark(exchange.notes, aloud=self._stream)
            raise
        if not isinstance(offer, Chain):
            reply = replace(reply, message=offer.unwrap(reply.message))
            exchange.messages[-1] = reply.message
        entries: list[Entry] = [Asked(exchange.messages, exchange.attempts, reply.stop)]
        if reply.stop == "end":
            exchange.notes += silence(reply)
            entries.append(Finished(output.read(reply, exchange) if output else None))
        yield from transcript.record(*entries)
        yield from transcript.remark(exchange.notes, aloud=self._stream)
        if self._stream:
            yield Replied(reply)

    def _route(self, router: Router, transcript: Transcript) -> Flow[Chain]:
        if (names := transcript.offered) is None:
            yield from transcript.record(Offered(names := router.choose(transcript.messages())))
            yield from transcript.remark([router.note(names)], aloud=self._stream)
        self._chain = self._chain or router.chain(names)
        return self._chain

    def _instructed(self, messages: list[Message]) -> list[Message]:
        started, instructions = self._run._transcript.started, self._setup.instructions
        if started and (own := started.instructions) is not None:
            instructions = system_message(own)
        # A history from a vendor's format may open with the same instructions.
        if instructions and (messages[0].role, messages[0].text) != ("system", instructions.text):
            messages.insert(0, instructions)
        return messages

    def _outgoing(self, transcript: Transcript, notes: list[Note]) -> list[Message]:
        messages = self._instructed(transcript.messages())
        if limit := self._setup.max_context_tokens:
            messages, trimmed = trim(messages, limit)
            notes += trimmed
        return messages

    def _choice(self, step: int) -> ToolChoice | None:
        return after_first_step(self._setup.choice) if step else self._setup.choice

    def _deliver(self) -> None:
        run, output = self._run, self._setup.output
        assert run._transcript.finished is not None
        answer = run._transcript.finished.output
        if output and answer is None:
            raise InputError(f"Run {run.id!r} ended in text. Read it with an agent without output.")
        run._output = output.build(answer) if output else run.text


def system_message(instructions: str | None) -> Message | None:
    return Message("system", (Text(instructions),)) if instructions else None


def _failure(transcript: Transcript) -> list[tuple[str, str, str | None]] | None:
    """What a turn asked and how it failed, or None if any of its calls succeeded."""
    for outcome in transcript.settled.values():
        if outcome.error is None:
            return None
    return [(c.name, c.arguments, transcript.settled[c.id].error) for c in transcript.calls]
