"""The agent: a model, its tools and its limits, with the ways to start and resume a run."""

import dataclasses
import os
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, TypedDict, TypeForm, Unpack

from toolwire.agent.budgets import Budgets
from toolwire.agent.entries import VERSION, Started
from toolwire.agent.loop import Loop, Setup, system_message
from toolwire.agent.output import Output
from toolwire.agent.router import Rank, Router, tool_limit
from toolwire.agent.run import Run
from toolwire.agent.streams import AsyncStream, Stream
from toolwire.agent.transcript import Transcript
from toolwire.client.chain import Chain
from toolwire.client.model import Model, as_model
from toolwire.client.prompts import Prompt, read_history, user_message
from toolwire.core.errors import InputError
from toolwire.core.flow import Flow, adrive, drive
from toolwire.core.hooks import Hooks, checked_hooks
from toolwire.core.json import JSON
from toolwire.core.options import Amount, Count, require
from toolwire.core.tools import ToolChoice
from toolwire.execution.toolbox import Toolbox, Tools
from toolwire.state.journal import Journal
from toolwire.state.stores import StoreSpec, open_store
lazy from toolwire.state.log import Log, open_log


class _Overrides[ContextT](TypedDict, total=False):
    context: ContextT
    tools: Tools


class RunOptions[ContextT](_Overrides[ContextT], total=False):
    history: Sequence[Any]
    run_id: str | None
    instructions: str | None


class ResumeOptions[ContextT](_Overrides[ContextT], total=False):
    approve: Iterable[str]
    deny: Iterable[str]


class Agent[ContextT = Any, OutputT = str]:
    """Runs the tool loop. It holds no conversation, so threads and tasks can share one.

    Building it checks that `model` and every `fallback` can take the tools. With `output`, the
    answer is an instance of that type. With `store`, runs outlast the process. A run that reaches
    a `max_` budget raises `RunError`; past `max_context_tokens`, old exchanges are left out.
    Past `max_tools` or a provider's limit, a request holds only the tools that fit the prompt best.
    With `log`, a path or a `Log`, each run is recorded for `toolwire logs`.
    """

    def __init__(
        self,
        model: str | Model,
        tools: Tools = (),
        *,
        instructions: str | None = None,
        fallback: Sequence[str | Model] = (),
        tool_choice: ToolChoice | str | None = None,
        output: TypeForm[OutputT] | JSON | None = None,
        max_steps: int = 25,
        max_total_tokens: int | None = None,
        max_cost: float | None = None,
        max_seconds: float | None = None,
        max_context_tokens: int | None = None,
        max_tools: int | None = None,
        rank_tools: Rank | None = None,
        prompt_cache: bool = True,
        store: StoreSpec = None,
        log: Log | str | os.PathLike[str] | None = None,
        hooks: Sequence[Hooks] = (),
    ) -> None:
        require(str | None, instructions=instructions)
        require(Count, max_steps=max_steps)
        require(
            Count | None,
            max_total_tokens=max_total_tokens,
            max_context_tokens=max_context_tokens,
            max_tools=max_tools,
        )
        require(Amount | None, max_cost=max_cost, max_seconds=max_seconds)
        fallbacks = [fallback] if isinstance(fallback, str | Model) else fallback or ()
        self._models = [as_model(item) for item in (model, *fallbacks)]
        self._tool_choice, self._prompt_cache = tool_choice, prompt_cache
        self._max_tools, self._rank_tools = max_tools, rank_tools
        # Without a store of the user's, memory holds the breakers and nothing else.
        self._state = open_store(store)
        self.log: Log | None = None
        if log is not None:
            self.log = open_log(log)
        budgets = Budgets(max_steps, max_total_tokens, max_cost, max_seconds)
        budgets.check_prices([item.spec for item in self._models])
        self._output = None if output is None else Output(output)
        box, offer, choice = self._compile(tools)
        self._setup = Setup(
            box,
            offer,
            system_message(instructions),
            choice,
            self._output,
            budgets,
            max_context_tokens,
            None if store is None else self._state,
            # A run with other tools keeps these hooks, which may be guards.
            [*checked_hooks(hooks), *box.hooks],
            self.log,
        )

    def __repr__(self) -> str:
        return f"<Agent on {', '.join(m.spec for m in self._models)} with {self._setup.box!r}>"

    def run(self, prompt: Prompt, **options: Unpack[RunOptions[ContextT]]) -> Run[OutputT]:
        """Loop until the model answers or a call needs approval.

        `history` is an earlier run's messages or a message list in any dialect. `context` reaches
        the handlers. `tools` and `instructions` replace the agent's for this run. With a store, a
        `run_id` that was used before continues that run, or returns it if it has finished.
        """
        run, flow = self._start(prompt, options, stream=False)
        drive(flow)
        return run

    async def arun(self, prompt: Prompt, **options: Unpack[RunOptions[ContextT]]) -> Run[OutputT]:
        run, flow = self._start(prompt, options, stream=False)
        await adrive(flow)
        return run

    def stream(self, prompt: Prompt, **options: Unpack[RunOptions[ContextT]]) -> Stream[OutputT]:
        """`run`, as events: `with agent.stream(prompt) as events: for event in events: ...`."""
        return Stream(*self._start(prompt, options, stream=True))

    def astream(
        self, prompt: Prompt, **options: Unpack[RunOptions[ContextT]]
    ) -> AsyncStream[OutputT]:
        return AsyncStream(*self._start(prompt, options, stream=True))

    def resume(
        self, run: Run[OutputT] | str, **options: Unpack[ResumeOptions[ContextT]]
    ) -> Run[OutputT]:
        """Carry on a paused or failed run, given itself or its id in the store.

        `approve` and `deny` take ids from `run.pending`. A run given by id needs its `context`
        again, and any `tools` that replaced the agent's.
        """
        run, flow = self._continue(run, options, stream=False)
        drive(flow)
        return run

    async def aresume(
        self, run: Run[OutputT] | str, **options: Unpack[ResumeOptions[ContextT]]
    ) -> Run[OutputT]:
        run, flow = self._continue(run, options, stream=False)
        await adrive(flow)
        return run

    def stream_resume(
        self, run: Run[OutputT] | str, **options: Unpack[ResumeOptions[ContextT]]
    ) -> Stream[OutputT]:
        return Stream(*self._continue(run, options, stream=True))

    def astream_resume(
        self, run: Run[OutputT] | str, **options: Unpack[ResumeOptions[ContextT]]
    ) -> AsyncStream[OutputT]:
        return AsyncStream(*self._continue(run, options, stream=True))

    def forget(self, run_id: str) -> None:
        """Delete a stored run. Its id then starts a new run, side effects and all."""
        Journal(self._state, run_id).delete()

    def _compile(self, tools: Tools) -> tuple[Toolbox, Chain | Router, ToolChoice | None]:
        state = self._state
        if isinstance(tools, list | tuple) and len(tools) == 1 and isinstance(tools[0], Toolbox):
            tools = tools[0]
        box = tools.sharing(state) if isinstance(tools, Toolbox) else Toolbox(tools, store=state)
        choice = box.checked_choice(self._tool_choice)
        build_chain = partial(
            Chain,
            self._models,
            output=self._output.format if self._output else None,
            store=state,
            # Writing to a cache costs extra, which only a second step earns back.
            auto_cache=self._prompt_cache and bool(box.tools),
        )
        if (limit := tool_limit(box, self._models, self._max_tools)) is None:
            return box, build_chain(box.declarations), choice
        router = Router(box, self._models, limit, choice, self._rank_tools, build_chain)
        return router.box, router, router.choice

    def _start(
        self, prompt: Prompt, options: RunOptions[ContextT], *, stream: bool
    ) -> tuple[Run[OutputT], Flow[None]]:
        _reject_unknown(options, RunOptions.__annotations__)
        run_id = options.get("run_id")
        if run_id is None:
            run_id = f"run_{os.urandom(12).hex()}"
        elif not isinstance(run_id, str) or not run_id:
            raise InputError(f"run_id must be a non-empty string, not {run_id!r}.")
        if (instructions := options.get("instructions")) is not None:
            require(str, instructions=instructions)
        history = options.get("history")
        messages = [*(read_history(history) if history else ()), user_message(prompt)]
        started = Started(VERSION, run_id, messages, instructions)
        run: Run[OutputT] = Run(Transcript(run_id, [started]))
        return run, self._loop(run, options, stream).advance()

    def _continue(
        self, run: Run[OutputT] | str, options: ResumeOptions[ContextT], *, stream: bool
    ) -> tuple[Run[OutputT], Flow[None]]:
        _reject_unknown(options, ResumeOptions.__annotations__)
        if not isinstance(run, Run):
            if self._setup.store is None:
                raise InputError(
                    f"Run {run!r} cannot be found without a store. "
                    "Pass the Run itself, or build the agent with store=."
                )
            run = Run(Transcript(run))
        loop = self._loop(run, options, stream)
        return run, loop.advance(options.get("approve", ()), options.get("deny", ()))

    def _loop(self, run: Run[OutputT], options: _Overrides[ContextT], stream: bool) -> Loop:
        setup = self._setup
        run._context = options.get("context", run._context)
        run._tools = options.get("tools", run._tools)
        if run._tools is not None:
            given = run._tools
            box, offer, choice = self._compile(
                given if isinstance(given, Toolbox) else setup.box.with_tools(given)
            )
            setup = dataclasses.replace(setup, box=box, offer=offer, choice=choice)
        return Loop(setup, run, run._context, stream=stream)


def _reject_unknown(options: Iterable[str], known: JSON) -> None:
    for name in options:
        if name not in known:
            raise InputError(f"{name!r} is not an option here. The options: {', '.join(known)}.")
