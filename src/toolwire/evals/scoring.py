"""Levels 1 and 2: the verdict on the calls of one reply. Nothing is executed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from toolwire.core.json import JSON, dumps
from toolwire.evals import bfcl
from toolwire.evals.cases import Case, Expected
from toolwire.evals.matching import Matching, assign
from toolwire.evals.results import NO_TOOL, UNKNOWN_TOOL, Answer, Call, Fault, Verdict
from toolwire.schema.nodes import unescaped
from toolwire.schema.problems import Invalid, Problem
from toolwire.schema.validation import Validator


class Scorer:
    """Scores answers to one case."""

    def __init__(self, case: Case, validators: Mapping[str, Validator], matching: Matching) -> None:
        self._case, self._validators, self._matching = case, validators, matching

    def score(self, answer: Answer) -> Verdict:
        """The verdict by whichever accepted answer suits the reply best."""
        calls = answer.calls
        if answer.stop == "malformed" and not calls:
            calls = [Call(UNKNOWN_TOOL, "")]  # A call was tried; the provider kept which one.
        verdict = Verdict(hallucinated=any(c.tool not in self._validators for c in answer.calls))
        for call in calls:
            if call.tool in self._validators:
                self._validate(call, verdict)
        chosen = [call.tool if call.tool in self._validators else UNKNOWN_TOOL for call in calls]
        accepted: Sequence[Sequence[Expected]] = self._case.accepted
        if self._case.rules == "bfcl-relevance":
            real = [Expected(name) for name in chosen if name != UNKNOWN_TOOL]
            accepted = [real or [Expected(next(iter(self._validators), UNKNOWN_TOOL))]]
        routes = [each for each in accepted if sorted(c.tool for c in each) == sorted(chosen)]
        # Silence up to the token limit is no decision to call nothing.
        cut = answer.stop in ("length", "other") and bool(calls or not answer.text.strip())
        verdict.routed = bool(routes) and not (cut and not calls)
        expected = [call.tool for call in (routes or accepted)[0]]
        verdict.pairs = _pairs(expected, chosen) or [
            (NO_TOOL, NO_TOOL if verdict.routed else UNKNOWN_TOOL)
        ]
        if routes:
            self._score_arguments(routes, calls, verdict)
        else:
            verdict.problems.insert(0, f"Expected {_listed(expected)}, got {_listed(calls)}.")
        if cut:
            verdict.fault = "truncated"
            verdict.problems.append(f"The reply did not finish (stop: {answer.stop}).")
        elif answer.stop == "malformed" or any(isinstance(call.args, str) for call in calls):
            verdict.fault = "malformed"
        else:
            verdict.fault = self._fault(verdict, expected, chosen)
        return verdict

    def fields(self, expected: Expected, call: Call) -> dict[str, bool]:
        """Whether each listed field is right. An omitted one counts as its default."""
        args = call.args
        if isinstance(args, str):
            return dict.fromkeys(expected.args, False)
        if self._case.rules == "bfcl":
            schema = next(tool.schema for tool in self._case.tools or () if tool.name == call.tool)
            return bfcl.check_fields(expected.args, args, schema)
        matches = self._matching.matches
        right = {name: matches(value, args.get(name)) for name, value in expected.args.items()}
        if all(right.values()):
            return right
        fill = self._validators[call.tool].with_defaults
        wanted, got = (_laid_over(each, fill(each)) for each in (expected.args, args))
        return {
            name: right[name] or any(matches(v, got.get(name)) for v in (value, wanted[name]))
            for name, value in expected.args.items()
        }

    def _validate(self, call: Call, verdict: Verdict) -> None:
        if isinstance(call.args, str):
            verdict.valid.append(False)
            verdict.problems.append(f"{call.tool}: the arguments are not a JSON object.")
            return
        problems = schema_problems(self._validators[call.tool], call.args)
        verdict.valid.append(not problems)
        verdict.problems += [
            f"{call.tool}{p.path} breaks the schema: {p.expected}." for p in problems
        ]
        broken = dict.fromkeys(top_field(problem.path) for problem in problems if problem.path)
        verdict.valid_fields += [(f"{call.tool}.{n}", n not in broken) for n in call.args | broken]

    def _score_arguments(
        self, routes: Sequence[Sequence[Expected]], calls: list[Call], verdict: Verdict
    ) -> None:
        best = min(
            (self._paired(route, calls) for route in routes),
            key=lambda pairs: sum(not right for *_, fields in pairs for right in fields.values()),
        )
        for expected, call, fields in best:
            for name, right in fields.items():
                verdict.right_fields.append((f"{call.tool}.{name}", right))
                if not right and isinstance(call.args, dict):
                    verdict.problems.append(
                        f"{call.tool}.{name}: expected {_shown(expected.args, name)}, "
                        f"got {_shown(call.args, name)}."
                    )
        if verdict.right_fields:
            verdict.arguments = all(right for _, right in verdict.right_fields)

    def _paired(
        self, route: Sequence[Expected], calls: list[Call]
    ) -> list[tuple[Expected, Call, dict[str, bool]]]:
        """Pair the calls: as many right pairs as there can be, then the nearest."""
        table = [
            {n: self.fields(expected, c) for n, c in enumerate(calls) if c.tool == expected.tool}
            for expected in route
        ]
        partner = assign([[n for n in row if all(row[n].values())] for row in table])
        for index, row in enumerate(table):
            if index not in partner:
                free = [n for n in row if n not in partner.values()]
                partner[index] = max(free, key=lambda n: sum(row[n].values()))
        return [(route[i], calls[n], table[i][n]) for i, n in sorted(partner.items())]

    def _fault(self, verdict: Verdict, expected: list[str], chosen: list[str]) -> Fault | None:
        if verdict.hallucinated:
            return "unknown_tool"
        if not verdict.routed:
            if Counter(chosen) > Counter(expected):
                return "unwanted_call"
            return "missed_call" if Counter(chosen) < Counter(expected) else "wrong_tool"
        # BFCL has type rules of its own, and some of its answers break their schema.
        if not all(verdict.valid) and self._case.rules == "toolwire":
            return "invalid_arguments"
        return "wrong_arguments" if verdict.arguments is False else None


def schema_problems(validator: Validator, args: JSON) -> list[Problem]:
    """How `args` break their schema as written, even where a run would repair them."""
    try:
        repaired, notes = validator.check(args)
    except Invalid as invalid:
        return invalid.problems
    if repaired == args:
        return []
    return [Problem(note.path, f"it needs repair ({note.message.rstrip('.')})") for note in notes]


def _laid_over(given: Any, filled: Any) -> Any:
    """`given` with the defaults that `filled` adds, and none of its repairs: "3" is not 3."""
    if isinstance(given, dict) and isinstance(filled, dict):
        return filled | {key: _laid_over(value, filled.get(key)) for key, value in given.items()}
    if isinstance(given, list) and isinstance(filled, list) and len(given) == len(filled):
        return list(map(_laid_over, given, filled, strict=False))
    return filled if given is None else given


def _pairs(expected: list[str], chosen: list[str]) -> list[tuple[str, str]]:
    """Equal names pair first, then what is left in order, then the rest with "no tool"."""
    wanted, got = Counter(expected), Counter(chosen)
    rest = zip_longest((wanted - got).elements(), (got - wanted).elements(), fillvalue=NO_TOOL)
    return [*((name, name) for name in (wanted & got).elements()), *rest]


def top_field(pointer: str) -> str:
    return unescaped(pointer.split("/")[1])


def _listed(calls: Sequence[Call | str]) -> str:
    return ", ".join(c if isinstance(c, str) else c.tool for c in calls) or "no call"


def _shown(args: JSON, name: str) -> str:
    return dumps(args[name]).decode()[:200] if name in args else "nothing"
