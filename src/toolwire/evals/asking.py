"""One model's trials: ask, or take up an earlier answer, and score."""

from collections.abc import Mapping
from contextlib import closing
from functools import partial
from time import monotonic

from toolwire.client.chain import Chain, Exchange
from toolwire.client.model import Model
from toolwire.core.errors import NotPortable, ProviderError, RunError
from toolwire.core.events import Retrying
from toolwire.core.flow import iterate
from toolwire.core.messages import Message, Text
from toolwire.core.replies import Reply
from toolwire.core.requests import Request
from toolwire.evals.cases import Case, digest
from toolwire.evals.judging import Judge
from toolwire.evals.matching import Matching
from toolwire.evals.results import Answer, Call, Trial
from toolwire.evals.scoring import Scorer
from toolwire.evals.suite import Suite
from toolwire.evals.tasks import Sandbox, score_task

#: After this many failures in a row, a provider is taken to be down.
PATIENCE = 25


class Examiner:
    """Tries cases on one model. Safe to share between threads."""

    def __init__(
        self,
        name: str,
        model: Model,
        suite: Suite,
        sandbox: Sandbox,
        instructions: str | None,
        judge: Judge | None,
    ) -> None:
        self.name, self.model = name, model
        self._suite, self._sandbox, self._judge = suite, sandbox, judge
        self._instructions = instructions
        self._chain = Chain([model], suite.box.declarations)
        self._setup = digest(
            name, model.spec, model.settings, model.extra_body, suite.box.declarations
        )
        self._failures = 0

    def attempt(self, case: Case, repeat: int, earlier: Mapping[str, Trial]) -> Trial:
        instructions = case.instructions if self._instructions is None else self._instructions
        world = case.task and self._sandbox.fingerprint(case.task)
        asked = case.id, case.input, case.history, case.tools, instructions, world
        trial = Trial(case.id, digest(self._setup, asked, repeat), Answer())
        if before := earlier.get(trial.key):
            trial.rulings, trial.judge_attempts = before.rulings, before.judge_attempts
            # Even a failed attempt may have cost something.
            trial.answer = before.answer
        if not (before and before.answer.given):
            trial.error = self._ask(case, instructions, trial.answer)
        if trial.error is None:
            self._score(case, trial)
        return trial

    def _ask(self, case: Case, instructions: str | None, answer: Answer) -> str | None:
        """Fill in `answer`, or say how the provider failed."""
        if self._failures >= PATIENCE:
            return f"Not asked, after {PATIENCE} failures in a row."
        started = monotonic()
        try:
            if case.task:
                self._sandbox.perform(case, self.model, instructions, answer)
            else:
                reply = self._first_reply(case, instructions, answer)
                answer.calls = [
                    Call(call.name, call.arguments if (args := call.args) is None else args)
                    for call in reply.message.calls
                ]
                answer.text, answer.stop = reply.text or reply.detail, reply.stop
        except (ProviderError, NotPortable, RunError) as error:
            self._failures += 1
            return f"{type(error).__name__}: {error}"
        self._failures, answer.given, answer.seconds = 0, True, monotonic() - started
        return None

    def _first_reply(self, case: Case, instructions: str | None, answer: Answer) -> Reply:
        chain = self._chain if case.tools is None else Chain([self.model], case.tools)
        opening = [Message("system", (Text(instructions),))] if instructions else []
        request = Request(messages=[*opening, *case.history, Message("user", (Text(case.input),))])
        exchange, replies = Exchange(attempts=answer.attempts), list[Reply]()
        with closing(iterate(chain.ask(request, exchange), replies)) as events:
            for event in events:
                # A malformed call is the model's mistake, which asking again would hide.
                cut = event.error.partial if isinstance(event, Retrying) else None
                if cut and cut.stop == "malformed":
                    return cut
        return replies[0]

    def _score(self, case: Case, trial: Trial) -> None:
        matching = Matching(partial(self._judge.rule, trial, case.input) if self._judge else None)
        validators = self._suite.validators(case)
        try:
            if case.task:
                trial.verdict = score_task(case, trial.answer, validators, matching)
            else:
                trial.verdict = Scorer(case, validators, matching).score(trial.answer)
        except ProviderError as error:
            trial.error = f"The judge failed. {type(error).__name__}: {error}"
