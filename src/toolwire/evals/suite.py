"""Cases together with the tools that they are asked against, checked before any request."""

import os
import random
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches

from msgspec.structs import replace

from toolwire.core.errors import InputError
from toolwire.core.wording import counted
from toolwire.evals.cases import EVERY_TOOL, Case, Expected, Task
from toolwire.evals.matching import matchers_used
from toolwire.evals.reading import CaseSource, StrPath, read_cases
from toolwire.evals.results import Coverage
from toolwire.evals.scoring import schema_problems, top_field
from toolwire.execution.loading import load_sources
from toolwire.execution.toolbox import Toolbox, Tools
from toolwire.schema.validation import Validator, validator


class Suite:
    """Raises `InputError`, with file and line, for a case that could not be scored fairly."""

    def __init__(
        self,
        cases: CaseSource,
        tools: Tools | StrPath,
        *,
        judge_fields: Sequence[str],
        has_judge: bool,
        run_handlers: bool,
        notify: Callable[[str], None],
    ) -> None:
        self.box = Toolbox(load_sources(tools) if isinstance(tools, str | os.PathLike) else tools)
        self._judge_fields, self._judged = set(judge_fields), set[str]()
        self._has_judge, self._run_handlers = has_judge, run_handlers
        self._doubts: list[str] = []
        self.cases = read_cases(cases, self._checked, notify)
        if unused := self._judge_fields - self._judged:
            raise InputError(f"No case expects text in the judged field {min(unused)!r}.")
        if self._doubts:
            values = counted(len(self._doubts), "expected value")
            notify(f"The schema refuses {values}: {self._doubts[0]}")

    def narrow(self, tags: Iterable[str], sample: int | None, seed: int) -> None:
        """Keep the cases with any of `tags`, then a random `sample` of them, in their order."""
        if wanted := set(tags):
            self.cases = [case for case in self.cases if wanted.intersection(case.tags)]
        if not self.cases:
            raise InputError(f"There are no cases{f' tagged {sorted(wanted)}' if wanted else ''}.")
        if sample is not None and sample < len(self.cases):
            ids = set(random.Random(seed).sample(sorted(case.id for case in self.cases), sample))
            self.cases = [case for case in self.cases if case.id in ids]

    def validators(self, case: Case) -> Mapping[str, Validator]:
        if case.tools is None:
            return self.box.validators
        return {tool.name: validator(tool.schema) for tool in case.tools}

    def coverage(self) -> dict[str, Coverage]:
        """How many routing cases expect each tool, and how many are near it but do not."""
        cases = [case for case in self.cases if case.tools is None and not case.task]
        names = list(self.box.tools) if cases else []
        positives, negatives = Counter[str](), Counter[str]()
        for case in cases:
            expected = {call.tool for call in case.accepted[0]}
            positives.update(expected)
            negatives.update(set(names if len(names) == 1 else case.near) - expected)
        return {name: Coverage(positives[name], negatives[name]) for name in names}

    def _checked(self, case: Case) -> Case:
        if case.tools is not None:
            names = self.validators(case)
            if missing := [call.tool for call in case.accepted[0] if call.tool not in names]:
                raise ValueError(f"the answer calls {missing[0]!r}, which is not a function here")
            return case
        if not self.box.declarations:
            raise InputError("the case needs tools. Give them with --tools")
        for name in case.near:
            self._require_tool(name)
        if case.task:
            self._check_task(case.task)
        accepted = tuple(
            tuple(self._checked_call(call, case.place) for call in calls) for calls in case.accepted
        )
        return replace(case, accepted=accepted)

    def _checked_call(self, call: Expected, place: str) -> Expected:
        self._require_tool(call.tool)
        args, plain = dict(call.args), {}
        for field, value in call.args.items():
            if isinstance(value, str) and (
                named := self._judge_fields & {field, f"{call.tool}.{field}"}
            ):
                args[field] = {"$judge": value}
                self._judged |= named
            if not self._matchers(args[field]) and value is not None:
                plain[field] = value
        for problem in schema_problems(self.box.validators[call.tool], dict.fromkeys(args) | plain):
            field = top_field(problem.path) if problem.path else ""
            if problem.expected.startswith("no such property") and problem.path.count("/") == 1:
                raise ValueError(f"{call.tool}.{field}: {problem.expected}")
            if field in plain:
                self._doubts.append(f"{place}: {problem.path}: {problem.expected}.")
        return Expected(call.tool, args)

    def _check_task(self, task: Task) -> None:
        for name in (*task.mocks, *task.approve, *set(task.forbidden_tools) - {EVERY_TOOL}):
            self._require_tool(name)
        self._matchers([task.expected_state, task.expected_answer])
        if task.expected_state is not None and not self._run_handlers:
            raise ValueError(
                "expected_state needs the real handlers to run. If they act only on the "
                "sandbox state, opt in with --run-handlers"
            )

    def _matchers(self, expected: object) -> set[str]:
        used = matchers_used(expected)
        if "$judge" in used and not self._has_judge:
            raise ValueError("a judged field needs a model to judge it. Name one with --judge")
        return used

    def _require_tool(self, name: str) -> None:
        if name not in self.box.tools:
            near = get_close_matches(name, self.box.tools, 1)
            fix = f"Did you mean {near[0]!r}?" if near else 'For "call nothing", leave it empty'
            raise ValueError(f"there is no tool named {name!r}. {fix}")
