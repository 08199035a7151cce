"""Level 3: the whole loop, on mocked tools or a fresh sandbox state."""

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec

from toolwire.agent.agent import Agent
from toolwire.client.model import Model
from toolwire.core.errors import InputError, ProviderError, RunError, ToolError
from toolwire.core.json import dumps, loads
from toolwire.core.tools import Builtin, Tool
from toolwire.evals.cases import EVERY_TOOL, Case, Expected, Task
from toolwire.evals.matching import Matching, assign
from toolwire.evals.results import Answer, Call, Verdict
from toolwire.evals.scoring import Scorer
from toolwire.execution.toolbox import Toolbox
from toolwire.schema.validation import Validator
from toolwire.state.records import REFUSED


@dataclasses.dataclass(frozen=True)
class Sandbox:
    """Where tasks run. `state` is data to copy for each, or a function that makes it."""

    box: Toolbox
    state: Mapping[str, Any] | Callable[[], Any] | None
    run_handlers: bool

    def perform(self, case: Case, model: Model, instructions: str | None, answer: Answer) -> None:
        """Run a task into `answer`, which keeps the attempts even if the provider fails."""
        task = case.task
        assert task is not None
        tools = [self._stand_in(tool, task) for tool in self.box]
        agent = Agent(
            model,
            Toolbox(tools, hooks=self.box.hooks if self.run_handlers else ()),
            instructions=instructions,
            max_steps=task.max_steps,
        )
        state = self._fresh_state(task)
        try:
            run = agent.run(case.input, history=case.history, context=state)
        except RunError as error:
            run, answer.unfinished = error.run, str(error)
        except ProviderError as error:
            if not (error.run and error.partial and error.partial.stop == "malformed"):
                answer.attempts += error.run.attempts if error.run else ()
                raise
            run, answer.unfinished = error.run, str(error)
        if run.pending:
            answer.unfinished = f"{run.pending[0].name} waits for approval. List it in `approve`."
        answer.calls = [Call(c.name, "" if c.args is None else c.args, c.error) for c in run.calls]
        answer.text = run.text
        answer.attempts += run.attempts
        if self.run_handlers:
            answer.state = _snapshot(state)

    def fingerprint(self, task: Task) -> object:
        """All that shapes a task's run, as opposed to its verdict."""
        start = None if callable(self.state) else _snapshot(self.state)
        return task.mocks, task.state, task.approve, task.max_steps, start, self.run_handlers

    def _fresh_state(self, task: Task) -> Any:
        state = self.state() if callable(self.state) else copy.deepcopy(self.state or {})
        if task.state:
            if not isinstance(state, dict):
                raise InputError("A case's `state` can only be laid over a state that is a dict.")
            state |= copy.deepcopy(task.state)
        return state

    def _stand_in(self, tool: Tool | Builtin, task: Task) -> Tool | Builtin:
        if isinstance(tool, Builtin):
            return tool
        if self.run_handlers and tool.handler and tool.name not in task.mocks:
            approved = tool.name in task.approve
            return dataclasses.replace(tool, needs_approval=False) if approved else tool

        def play(**_: Any) -> Any:
            if tool.name not in task.mocks:
                raise ToolError(f"{tool.name} is not available.", code="NOT_MOCKED")
            result = task.mocks[tool.name]
            if isinstance(result, dict) and "$error" in result:
                raise ToolError(str(result["$error"]))
            return result

        return Tool(
            tool.name,
            tool.description,
            tool.input_schema,
            handler=play,
            strict=tool.strict,
            examples=tool.examples,
            inline=True,
        )


def score_task(
    case: Case, answer: Answer, validators: Mapping[str, Validator], matching: Matching
) -> Verdict:
    """A task succeeds if it ends in an answer, and its calls, state and answer are as expected."""
    task, scorer = case.task, Scorer(case, validators, matching)
    assert task is not None
    problems = [answer.unfinished] if answer.unfinished else []
    missing = min((_missing(route, answer, scorer) for route in case.accepted), key=len)
    problems += missing
    problems += [
        f"Called {call.tool}, which is forbidden."
        for call in answer.calls
        if {call.tool, EVERY_TOOL}.intersection(task.forbidden_tools)
    ]
    loose = dataclasses.replace(matching, loose=True)
    problems += _state_problems(task, answer.state, loose)
    wanted = task.expected_answer
    matcher = wanted if isinstance(wanted, dict) else {"$contains": wanted}
    if wanted is not None and not matching.matches(matcher, answer.text):
        problems.append(f"The answer does not match {dumps(wanted).decode()}.")
    return Verdict("task_failed" if problems else None, problems, task=not problems)


def _missing(route: tuple[Expected, ...], answer: Answer, scorer: Scorer) -> list[str]:
    # A call that its tool failed was still made.
    made = [call for call in answer.calls if call.error not in REFUSED]
    partner = assign(
        [
            [
                number
                for number, call in enumerate(made)
                if call.tool == expected.tool and all(scorer.fields(expected, call).values())
            ]
            for expected in route
        ]
    )
    return [
        f"No call to {expected.tool} with {dumps(expected.args).decode()}."
        for index, expected in enumerate(route)
        if index not in partner
    ]


def _state_problems(task: Task, state: Any, matching: Matching) -> Iterator[str]:
    for key, wanted in (task.expected_state or {}).items():
        found = state.get(key) if isinstance(state, dict) else None
        if not matching.matches(wanted, found):
            yield f"State {key}: expected {dumps(wanted).decode()}, got {dumps(found).decode()}."


def _snapshot(state: Any) -> Any:
    return loads(dumps(msgspec.to_builtins(state, str_keys=True, enc_hook=_attributes)))


def _attributes(value: Any) -> Any:
    if not hasattr(value, "__dict__"):
        return repr(value)
    return {name: item for name, item in vars(value).items() if not name.startswith("_")}
