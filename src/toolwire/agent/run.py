"""What a run hands back."""

import threading
from typing import Any

from toolwire.agent.entries import decode_entries, encode_entry
from toolwire.agent.transcript import Transcript
from toolwire.core.errors import RunError
from toolwire.core.messages import Message, ToolCall
from toolwire.core.notes import Note
from toolwire.core.outcomes import Outcome
from toolwire.core.replies import Attempt, Usage
from toolwire.core.wording import counted
from toolwire.execution.toolbox import Tools
lazy from toolwire.client.cost import cost


class Run[OutputT]:
    """A finished, paused or failed run. `Agent.resume` carries the same object on."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._output: Any = None
        self._busy = threading.Lock()
        # A resume inherits these.
        self._context: Any = None
        self._tools: Tools | None = None

    @property
    def id(self) -> str:
        return self._transcript.run_id

    @property
    def done(self) -> bool:
        """Whether the model has given its answer."""
        return self._transcript.finished is not None

    @property
    def text(self) -> str:
        """The answer, or until there is one, the text of this run's latest reply."""
        started = self._transcript.started
        for message in reversed(self.messages[len(started.messages) :] if started else []):
            if message.role == "assistant":
                return message.text
        return ""

    @property
    def output(self) -> OutputT:
        """The answer as the agent's `output` type, or else as text. Raises until `done`."""
        if not self.done:
            error = RunError(
                f"Run {self.id!r} has no answer yet. See run.pending, and call agent.resume(run).",
                reason="unfinished",
            )
            error.run = self
            raise error
        output: OutputT = self._output
        return output

    @property
    def messages(self) -> list[Message]:
        """The history, the prompt and all since. Every call has a result, however the run ended."""
        return self._transcript.messages() + self._transcript.dead_end

    @property
    def calls(self) -> list[Outcome]:
        """This run's calls with their results, in the order made."""
        return self._transcript.outcomes()

    @property
    def pending(self) -> list[ToolCall]:
        """The calls that wait for approval."""
        return self._transcript.pending()

    @property
    def unknown(self) -> list[Outcome]:
        """The calls that may or may not have had their effect. Check on each of them."""
        return [outcome for outcome in self.calls if outcome.unknown]

    @property
    def attempts(self) -> list[Attempt]:
        """Every model request, failed ones included."""
        return list(self._transcript.attempts)

    @property
    def usage(self) -> Usage:
        return sum((attempt.usage for attempt in self._transcript.attempts), Usage())

    @property
    def cost(self) -> float | None:
        """In US dollars, or None if a model's price is unknown."""
        return cost(self._transcript.attempts)

    @property
    def notes(self) -> list[Note]:
        return list(self._transcript.notes)

    def to_json(self) -> str:
        """The whole run in a versioned format, without its context or any exception."""
        return (b"[%s]" % b",\n".join(map(encode_entry, self._transcript.entries))).decode()

    @staticmethod
    def from_json(text: str | bytes) -> Run[Any]:
        """Read what `to_json` wrote. A structured `output` is plain JSON until it is resumed."""
        entries = decode_entries(text, "This text")
        transcript = Transcript("", entries)
        assert transcript.started is not None
        transcript.run_id = transcript.started.run_id
        run: Run[Any] = Run(transcript)
        if finished := transcript.finished:
            run._output = run.text if finished.output is None else finished.output
        return run

    def __reduce__(self) -> tuple[Any, ...]:
        return Run.from_json, (self.to_json(),), {"_output": self._output}

    def __repr__(self) -> str:
        state = "done" if self.done else "paused" if self.pending else "unfinished"
        calls = counted(len(self.calls), "call")
        return f"<Run {self.id} {state}, {calls}, text={self.text[:60]!r}>"
