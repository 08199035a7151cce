"""Answering the calls of one assistant turn."""

import math
import time
from collections import deque
from collections.abc import Sequence
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from toolwire.core.errors import ToolError
from toolwire.core.events import CallFinished, CallStarted
from toolwire.core.flow import Flow
from toolwire.core.hooks import Hooks
from toolwire.core.json import JSON
from toolwire.core.messages import ToolCall, ToolResult
from toolwire.core.notes import Note
from toolwire.core.outcomes import Outcome
from toolwire.core.replies import Stop
from toolwire.core.tools import Context, ToolChoice
from toolwire.execution.checking import Refused, check_call
from toolwire.execution.jobs import Ending, Job, Jobs, Overdue
from toolwire.execution.ledger import (
    Entry,
    Held,
    Intended,
    Ledger,
    Settled,
    Withdrawn,
)
from toolwire.execution.runners import is_outage, log_failure
from toolwire.execution.vetting import ValidCall, vet
lazy from toolwire.execution.toolbox import Toolbox


@dataclass(slots=True)
class Dispatch:
    """Runs the ledger's open calls, once. What is unsettled afterwards waits for approval."""

    box: Toolbox
    ledger: Ledger
    stop: Stop
    choice: ToolChoice | None
    context: Any
    hooks: Sequence[Hooks]
    #: Where notes on repaired arguments are put.
    notes: list[Note]
    #: A `time.monotonic()` value that no timeout may pass.
    deadline: float = math.inf
    #: Whether anyone listens for events.
    aloud: bool = False

    def run(self) -> Flow[None]:
        waiting = deque((yield from self._check_all()))
        most = 1 if self.choice and not self.choice.parallel else self.box.max_concurrency
        jobs = Jobs()
        running: dict[Job, ValidCall] = {}
        ended: list[tuple[Job, Ending]] = []
        try:
            while waiting or running:
                while waiting and len(running) < most and _may_join(waiting[0], running):
                    valid = waiting.popleft()
                    if (yield from self._admit(valid)):
                        running[self._attempt(valid, jobs)] = valid
                ended = (yield jobs) if running else []
                while ended:
                    job, ending = ended.pop(0)
                    valid = running.pop(job)
                    if isinstance(ending, Overdue) and valid.runner.tool.sequential:
                        self.ledger.overdue.append(job)
                    if retry := self._retry(valid, ending, jobs):
                        running[retry] = valid
                    else:
                        yield from self._finish(valid, ending)
        except BaseException:
            # Keep the results that are in. Only the calls still running stay unknown.
            entries: list[Entry] = [
                Withdrawn(running[job].call.id) for job in jobs.open if not job.ever_started
            ]
            finished = [pair for pair in ended + jobs.abandon() if not _is_cut_off(pair[1])]
            entries += [self._conclude(running[job], ending) for job, ending in finished]
            if entries:
                yield from self.ledger.record(*entries)
            raise

    def _check_all(self) -> Flow[list[ValidCall]]:
        """Settle the calls that cannot run, hold those that need approval, and return the rest."""
        ledger, ready = self.ledger, []
        earlier: dict[str, list[ValidCall]] = {}
        held: set[str | None] = set()
        rest_must_wait = False
        for call in ledger.calls:
            if call.id in ledger.intended and call.id not in ledger.settled:
                yield from self._settle(Settled(ledger.interrupted(call), ledger.intended[call.id]))
            try:
                valid = self._check(call, earlier)
                if call.id in ledger.settled:
                    continue
                approved = valid.copy_of not in held and (yield from self._approval(valid))
            except Refused as refusal:
                if call.id not in ledger.settled:
                    yield from self._refuse(call, call.args, refusal)
                continue
            # A sequential call keeps its place in the order while any call is held.
            rest_must_wait |= bool(held or not approved) and valid.runner.tool.sequential
            if approved and not rest_must_wait:
                ready.append(valid)
            else:
                held.add(call.id)
        return ready

    def _check(self, call: ToolCall, earlier: dict[str, list[ValidCall]]) -> ValidCall:
        args, repairs = check_call(call, self.stop, self.box.validators, self.choice)
        self.notes += repairs
        return vet(call, self.box, args, earlier)

    def _approval(self, valid: ValidCall) -> Flow[bool]:
        call, ledger = valid.call, self.ledger
        if not ledger.is_held(call):
            # Nobody is asked about a call that the ledger will answer.
            answered = valid.copy_of or ledger.objection(valid.keys) or self._recorded(valid)
            if answered or not valid.needs_approval():
                return True
            yield from ledger.record(Held(call.id))
        if ledger.decision(call) is False:
            raise Refused("DENIED", "A person denied this call. Do not try it again.")
        return bool(ledger.decision(call))

    def _recorded(self, valid: ValidCall) -> Outcome | None:
        """The earlier outcome that stands for this call's too."""
        if valid.copy_of:
            return self.ledger.settled.get(valid.copy_of)
        return self.ledger.success(valid.keys) if valid.runner.tool.once else None

    def _admit(self, valid: ValidCall) -> Flow[bool]:
        """Record the intent to run a call, or else settle it."""
        call, tool, ledger = valid.call, valid.runner.tool, self.ledger
        if earlier := self._recorded(valid):
            result = replace(earlier.result, call_id=call.id)
            again = replace(earlier, id=call.id, result=result, seconds=0, unknown=False)
            yield from self._settle(Settled(again))
            return False
        try:
            self._check_ledger(valid)
            if wait := (yield from valid.runner.breaker.admit()):
                message = "The tool keeps failing, so it is resting and did not run."
                raise Refused("CIRCUIT_OPEN", message, retry_after=math.ceil(wait))
            for hook in self.hooks:
                if valid.variables is None:
                    valid.variables = copy_context()
                valid.variables.run(hook.before_call, valid.as_validated())
        except ToolError as error:
            refusal = valid.runner.explain(error, self.box.max_result_chars)
        except Refused as error:
            refusal = error
        else:
            if self.aloud:
                yield CallStarted(call)
            if not tool.idempotent:
                intent = Intended(call.id, valid.keys)
                yield from ledger.save([intent])
                ledger.apply(intent)
            valid.began = time.monotonic()
            return True
        yield from self._refuse(call, valid.args, refusal)
        return False

    def _check_ledger(self, valid: ValidCall) -> None:
        if advice := self.ledger.objection(valid.keys):
            message = f"This very call was made before, and its outcome is unknown. {advice}"
            raise Refused("OUTCOME_UNKNOWN", message)
        if time.monotonic() >= self.deadline:
            raise Refused("TIMEOUT", "The run is out of time, so this call did not start.")
        if valid.runner.tool.sequential and (
            any(job.ending is None for job in self.ledger.overdue)
            or any(
                isinstance(outcome.exception, Overdue) and outcome.unknown
                for outcome in self.ledger.settled.values()
            )
        ):
            raise Refused("TOOL_FAILED", "Not run, since an earlier call may still be running.")

    def _attempt(self, valid: ValidCall, jobs: Jobs, delay: float = 0) -> Job:
        tool, binding = valid.runner.tool, valid.runner.binding
        assert tool.handler is not None
        # An earlier attempt may have changed its arguments, or still be using its variables.
        keywords = binding.bind(valid.args) if valid.attempts else valid.keywords
        if binding.context_parameter:
            key = self.ledger.idempotency_key(valid.keys, valid.twins_before)
            keywords[binding.context_parameter] = Context(self.context, valid.call.id, key)
        valid.attempts += 1
        job = Job(
            tool.handler,
            keywords,
            copy_context() if valid.variables is None else valid.variables.copy(),
            is_async=binding.is_async,
            inline=tool.inline,
            timeout=min(tool.timeout, self.deadline - time.monotonic() - delay),
            limit=self.box.max_result_chars,
            delay=delay,
        )
        jobs.open.append(job)
        return job

    def _retry(self, valid: ValidCall, ending: Ending, jobs: Jobs) -> Job | None:
        if not isinstance(ending, BaseException):
            return None
        # A handler that alone is cancelled has only failed.
        if _is_cut_off(ending) and type(ending).__name__ != "CancelledError":
            raise ending
        delay = valid.runner.retry_delay(ending, valid.attempts)
        if delay is None or time.monotonic() + delay >= self.deadline:
            return None
        valid.in_doubt |= not isinstance(ending, ToolError)
        return self._attempt(valid, jobs, delay)

    def _finish(self, valid: ValidCall, ending: Ending) -> Flow[None]:
        yield from self._settle(self._conclude(valid, ending))
        # One run's time budget says nothing of the tool's health.
        if not (isinstance(ending, Overdue) and time.monotonic() >= self.deadline):
            failed = isinstance(ending, BaseException) and is_outage(ending)
            yield from valid.runner.breaker.record(not failed)

    def _conclude(self, valid: ValidCall, ending: Ending) -> Settled:
        call, runner, seconds = valid.call, valid.runner, time.monotonic() - valid.began
        if not isinstance(ending, BaseException):
            value, parts = ending
            result = ToolResult(call.id, call.name, parts)
            outcome = Outcome(call.id, call.name, valid.args, result, value, seconds=seconds)
            return Settled(outcome, valid.keys)
        if not isinstance(ending, ToolError):
            valid.in_doubt = True
            log_failure("Tool %r failed", call.name, ending)
        told = runner.explain(ending, self.box.max_result_chars)
        outcome = Outcome(
            call.id,
            call.name,
            valid.args,
            told.result(call),
            error=told.code,
            exception=ending,
            seconds=seconds,
            unknown=runner.may_have_acted(ending),
        )
        reported = outcome.unknown and isinstance(ending, ToolError)
        return Settled(outcome, valid.keys, valid.in_doubt, reported)

    def _refuse(self, call: ToolCall, args: JSON | None, refusal: Refused) -> Flow[None]:
        outcome = Outcome(call.id, call.name, args, refusal.result(call), error=refusal.code)
        return self._settle(Settled(outcome))

    def _settle(self, entry: Settled) -> Flow[None]:
        yield from self.ledger.record(entry)
        for hook in self.hooks:
            hook.after_call(entry.outcome)
        if self.aloud:
            yield CallFinished(entry.outcome)


def _may_join(valid: ValidCall, running: dict[Job, ValidCall]) -> bool:
    """A sequential call runs alone, and one that may not repeat waits for its twin."""
    tool = valid.runner.tool
    for other in running.values():
        if tool.sequential or other.runner.tool.sequential:
            return False
        if (tool.once or valid.copy_of) and valid.is_same(other):
            return False
    return True


def _is_cut_off(ending: Ending) -> bool:
    """By Ctrl-C or a cancellation. A tool that calls `sys.exit` has only failed."""
    return isinstance(ending, BaseException) and not isinstance(ending, Exception | SystemExit)
