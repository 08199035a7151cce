"""The one piece that retries, fails over and asks again."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from time import monotonic

from msgspec.structs import replace

from toolwire.client.link import Link, Sent, deltas
from toolwire.client.policy import check_time, missed_choice, retry_delay
from toolwire.core.errors import (
    BadReplyError,
    BadRequestError,
    InputError,
    NotPortable,
    ProviderError,
    RunError,
)
from toolwire.core.events import Retrying
from toolwire.core.flow import Flow, Sleep
from toolwire.core.hooks import Hooks
from toolwire.core.json import JSON
from toolwire.core.messages import Message
from toolwire.core.notes import Note
from toolwire.core.replies import Attempt, Reply, Usage
from toolwire.core.requests import OutputFormat, Request
from toolwire.core.tools import Builtin, Declaration
from toolwire.porting.plan import Fitted, Plan
lazy from toolwire.client.model import Model, as_model
lazy from toolwire.profiles.recovery import adaptation
lazy from toolwire.state.breaker import Breaker
lazy from toolwire.state.stores import Store

MAX_PAUSES = 20
MAX_MALFORMED = 3
MAX_ADAPTATIONS = 3


@dataclass(slots=True)
class Exchange:
    """The caller's record of `Chain.ask`, filled even when that raises."""

    #: What is new for the transcript: injected words, rejected turns, objections, then the reply.
    messages: list[Message] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    #: Each change to the request or the reply, once.
    notes: list[Note] = field(default_factory=list)
    #: The notes on the request sent last, for a caller that cannot wait for its reply.
    sending: Sequence[Note] = ()
    #: Of the model that answered.
    plan: Plan | None = None
    model: Model | None = None
    #: Called as well as the chain's own.
    hooks: Sequence[Hooks] = ()
    #: The exchanges of one conversation may share this, which saves encoding it anew.
    sent: Sent = field(default_factory=Sent)


class Chain:
    """Models in order of preference, with tools compiled for each. Safe to share.

    `patience` shortens the longest wait before a retry, in seconds. `like` has compiled many of
    the same declarations. Raises `NotPortable` if any of the models cannot take the tools.
    """

    def __init__(
        self,
        models: Iterable[str | Model],
        tools: Sequence[Declaration | Builtin] = (),
        output: OutputFormat | None = None,
        *,
        store: Store | None = None,
        hooks: Sequence[Hooks] = (),
        auto_cache: bool = False,
        patience: float = float("inf"),
        like: Chain | None = None,
    ) -> None:
        self.models = tuple([as_model(model) for model in models])
        if not self.models:
            raise InputError("A chain needs at least one model.")
        self._tools, self._output, self._auto_cache = tuple(tools), output, auto_cache
        self._names = [tool.name for tool in self._tools if isinstance(tool, Declaration)]
        self._builtins = len(self._names) < len(self._tools)
        self._hooks, self._store, self._patience = tuple(hooks), store, patience
        self._like = like
        self._links: dict[Model, Link] = {}
        self._breakers: dict[tuple[str, str], Breaker] = {}
        for model in self.models:
            self._link(model)

    def ask(
        self,
        request: Request,
        exchange: Exchange,
        *,
        check: Callable[[Reply], Message | None] | None = None,
        tries: int = 3,
        deadline: float | None = None,
    ) -> Flow[Reply]:
        """Get one whole turn, which may be a refusal or cut short by its token limit.

        Yields `Retrying`, and deltas if the request streams. `check` returns an objection to ask
        again with, up to `tries` turns in all. `deadline` is a `time.monotonic()` value.
        """
        known, asked, choice = len(exchange.messages), request, request.choice
        if choice and not any(map(choice.permits, self._names)):
            choice = None  # It can only mean a built-in, whose use a reply need not show.
        while True:
            if len(self.models) == 1:
                turn = self._turn(self.models[0], asked, exchange, deadline, fallback=False)
            else:
                turn = self._fail_over(asked, exchange, deadline)
            reply = yield from turn
            objection = missed_choice(reply, choice, builtins=self._builtins)
            if objection is None and not (check and (objection := check(reply))):
                return reply
            exchange.messages.append(objection)
            spec = exchange.attempts[-1].model
            words = objection.text or getattr(objection.parts[0], "text", "")
            if (tries := tries - 1) <= 0:
                raise RunError(
                    f"{spec} gave no acceptable reply, though asked again. Last objection: {words}",
                    reason="invalid_reply",
                )
            yield Retrying(BadReplyError(f"{spec}: {words}", partial=reply), spec, 0.0)
            asked = replace(request, messages=[*request.messages, *exchange.messages[known:]])

    def _fail_over(
        self, request: Request, exchange: Exchange, deadline: float | None
    ) -> Flow[Reply]:
        # A model whose breaker is open goes to the back of the queue, as a last resort.
        queue = [(model, False) for model in self.models]
        errors: list[ProviderError] = []
        while queue:
            model, passed_over = queue.pop(0)
            breaker = self._breaker(model)
            if queue and not passed_over and (yield from breaker.admit()):
                queue.append((model, True))
                continue
            if errors:
                yield Retrying(errors[-1], model.spec, 0.0)
            try:
                reply = yield from self._turn(model, request, exchange, deadline, bool(queue))
            except BadRequestError:
                raise  # Every model would refuse it, and it is no fault of this one.
            except ProviderError as error:
                errors.append(error)
                yield from breaker.record(False)
            except NotPortable:
                if not errors and not any(passed for _, passed in queue):
                    raise
            else:
                yield from breaker.record(True)
                return reply
        errors[-1].args = ("\nThen ".join(map(str, errors)),)
        raise errors[-1]

    def _turn(
        self,
        model: Model,
        request: Request,
        exchange: Exchange,
        deadline: float | None,
        fallback: bool,
    ) -> Flow[Reply]:
        """One model's whole turn. If it pauses, the pieces are joined into one reply."""
        asked, paused, injected = request, None, None
        for _ in range(MAX_PAUSES + 1):
            link, fitted, reply = yield from self._insist(
                model, asked, exchange, deadline, fallback, paused
            )
            if exchange.notes or fitted.notes or reply.notes:
                _note(exchange, link.plan.notes, fitted.notes, reply.notes)
            else:
                exchange.notes += link.plan.notes  # There may be hundreds, and they all differ.
            injected = injected if paused else fitted.injected
            paused = reply = _joined(paused, reply) if paused else reply
            if reply.stop != "pause":
                exchange.messages += [injected, reply.message] if injected else [reply.message]
                exchange.plan, exchange.model = link.plan, model
                return reply
            if not reply.resume:  # With a token to resume by, the request stays as it was.
                said = [injected, reply.message] if injected else [reply.message]
                choice = None if injected else request.choice
                asked = replace(request, messages=[*request.messages, *said], choice=choice)
        raise RunError(
            f"{model.spec} was still not done after {MAX_PAUSES} pauses. Ask for less at once.",
            reason="invalid_reply",
        )

    def _insist(
        self,
        model: Model,
        request: Request,
        exchange: Exchange,
        deadline: float | None,
        fallback: bool,
        paused: Reply | None,
    ) -> Flow[tuple[Link, Fitted, Reply]]:
        """Send a request to one model until it gives a reply, or is not worth asking again."""
        retried = adapted = malformed = 0
        while True:
            check_time(deadline)
            link = self._link(model)
            fitted = link.fit(request)
            exchange.sending = link.plan.notes + fitted.notes
            resume = paused.resume if paused else None
            try:
                return (
                    link,
                    fitted,
                    (yield from self._attempt(link, fitted, resume, exchange, deadline)),
                )
            except ProviderError as error:
                check_time(deadline, error)
                delay: float | None = None
                if error.partial and error.partial.stop == "malformed":
                    delay = 0.0 if (malformed := malformed + 1) < MAX_MALFORMED else None
                elif not error.retryable and _adapt(link, error, request, exchange):
                    delay = 0.0 if (adapted := adapted + 1) <= MAX_ADAPTATIONS else None
                elif retried < model.retries:
                    delay = retry_delay(error, retried, fallback=fallback, deadline=deadline)
                    retried += 1
                if delay is None or delay > self._patience:
                    raise
                yield Retrying(error, model.spec, delay)
            if delay:
                yield Sleep(delay)
            if paused and request.stream:
                yield from deltas(paused)  # `Retrying` told the consumer to discard these too.

    def _attempt(
        self,
        link: Link,
        fitted: Fitted,
        resume: JSON | None,
        exchange: Exchange,
        deadline: float | None,
    ) -> Flow[Reply]:
        """One request, on the record however it ends."""
        spec, hooks = link.model.spec, (*self._hooks, *exchange.hooks)
        for hook in hooks:
            hook.before_request(spec, fitted.request)
        started, reply, usage, failure = monotonic(), None, Usage(), None
        try:
            answer = yield from link.send(fitted, exchange.sent, resume, deadline)
            if answer.stop == "malformed":
                why = " ".join(filter(None, [answer.raw_stop, answer.detail]))
                raise BadReplyError(f"{spec}: Its call was malformed ({why}).", partial=answer)
            reply, usage = answer, answer.usage
            return answer
        except BaseException as error:
            failure = type(error).__name__
            if isinstance(error, ProviderError) and error.partial:
                usage = error.partial.usage
            raise
        finally:
            exchange.attempts.append(
                attempt := Attempt(spec, usage, monotonic() - started, failure)
            )
            for hook in reversed(hooks):
                hook.after_request(attempt, reply)

    def _link(self, model: Model) -> Link:
        """Compiled anew when the model's profile has been adapted or its address has changed."""
        link, profile, issuer = self._links.get(model), model.profile, model.issuer
        if link is None or link.plan.profile is not profile or link.issuer != issuer:
            plan = Plan(
                profile,
                self._tools,
                self._output,
                issuer=issuer,
                auto_cache=self._auto_cache,
                like=self._like._link(model).plan if self._like else None,
            )
            link = self._links[model] = Link(model, plan, issuer)
        return link

    def _breaker(self, model: Model) -> Breaker:
        if (key := (model.spec, model.issuer)) not in self._breakers:
            self._breakers[key] = Breaker(f"model:{' '.join(key)}", self._store)
        return self._breakers[key]


def _adapt(link: Link, error: ProviderError, request: Request, exchange: Exchange) -> bool:
    """Learn from a refusal whose wording is known. Says whether to send the request again."""
    found = adaptation(link.plan.profile, error, request.messages)
    if found:
        if link.model.profile is link.plan.profile:  # Or else another request has just learnt.
            link.model.profile = found[0]
        _note(exchange, [found[1]])
    return found is not None


def _note(exchange: Exchange, *groups: Sequence[Note]) -> None:
    exchange.notes[:] = dict.fromkeys(chain(exchange.notes, *groups))


def _joined(paused: Reply, reply: Reply) -> Reply:
    # The turn's reasoning is bound to what came before its first piece.
    parts = paused.message.parts + reply.message.parts
    message = replace(reply.message, parts=parts, origin=paused.message.origin)
    stop = "tool_calls" if reply.stop == "end" and message.calls else reply.stop
    return replace(reply, message=message, stop=stop, usage=paused.usage + reply.usage)
