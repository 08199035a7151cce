"""The Berkeley Function Calling Leaderboard's single-turn files, and its rules for arguments."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from toolwire.client.prompts import read_history
from toolwire.core.json import JSON
from toolwire.core.tools import Declaration
from toolwire.evals.cases import Case, Expected
from toolwire.evals.rows import read_rows
from toolwire.schema.normalising import normalise

_TYPES = {
    "integer": int,
    "number": float,
    "boolean": bool,
    "array": list,
    "object": dict,
}
_IGNORED = str.maketrans("'", '"', " ,./-_*^")
#: Among a parameter's accepted values, this one says that it may be left out.
_OMITTED = ""


class _Function(Struct):
    name: str
    description: str
    parameters: JSON


class _Question(Struct):
    id: str
    question: list[list[JSON]]
    function: list[_Function]


class _Answer(Struct):
    id: str
    ground_truth: list[dict[str, dict[str, list[Any]]]]


def is_bfcl(record: JSON) -> bool:
    return isinstance(record.get("question"), list) and "input" not in record


class BfclFile:
    """Turns the records of one file into cases. Raises `ValueError` for a bad one."""

    def __init__(self, path: Path) -> None:
        self._answers_path = path.parent / "possible_answer" / path.name

    @cached_property
    def _answers(self) -> dict[str, Any]:
        rows = read_rows(self._answers_path)
        return {str(row.get("id")): row for _, row in rows if isinstance(row, dict)}

    def case(self, place: str, record: JSON) -> Case:
        category = re.sub(r"_[\d-]+$", "", str(record.get("id")))
        if len(record["question"]) != 1 or "function" not in record or "java" in category:
            raise ValueError(f"only BFCL's single-turn Python sets are supported, not {category}")
        entry = msgspec.convert(record, _Question)
        *history, last = entry.question[0] or [{}]
        if last.get("role") != "user" or not isinstance(last.get("content"), str):
            raise ValueError("the question must end with a user's message")
        return Case(
            entry.id,
            place,
            last["content"],
            (() if category.endswith("relevance") else self._expected(entry.id),),
            history=tuple(read_history(history)),
            tags=(category,),
            rules="bfcl-relevance" if category.split("_")[-1] == "relevance" else "bfcl",
            tools=tuple(
                Declaration(each.name, each.description, normalise(each.parameters))
                for each in entry.function
            ),
        )

    def _expected(self, case_id: str) -> tuple[Expected, ...]:
        if case_id not in self._answers:
            raise ValueError(f"{self._answers_path} has no answer for {case_id}")
        calls = msgspec.convert(self._answers[case_id], _Answer).ground_truth
        return tuple(Expected(name, args) for call in calls for name, args in call.items())


def check_fields(accepted: JSON, args: JSON, schema: JSON) -> dict[str, bool]:
    """Each parameter's verdict. BFCL refuses any that its answer does not list."""
    declared, required = schema.get("properties", {}), schema.get("required", ())
    return {
        name: name in declared
        and name in accepted
        and _value_fits(args[name], accepted[name], declared[name])
        if name in args
        else name not in required and _OMITTED in accepted[name]
        for name in {**accepted, **dict.fromkeys(required), **args}
    }


def _value_fits(value: Any, options: list[Any], schema: JSON) -> bool:
    declared = _python_type(schema)
    if declared is float and type(value) is int and abs(value) < 1e308:
        value = float(value)
    if _option_type(options, declared) is not declared:
        # The answer is not of the declared type, as when it names a variable: nothing is folded.
        return _typed(value, options, declared) and value in options
    if type(value) is not declared:
        return False
    if declared is dict:
        return any(_object_fits(value, option) for option in options)
    if isinstance(value, list):
        return _list_fits(value, options, _python_type(schema.get("items", {})))
    return _fold(value) in map(_fold, options)


def _list_fits(items: list[Any], options: list[Any], declared: type) -> bool:
    if not any(
        not isinstance(option, list) or all(_typed(item, option, declared) for item in items)
        for option in options
    ):
        return False
    same = _object_fits if declared is dict else lambda item, other: _fold(item) == _fold(other)
    return any(
        isinstance(option, list | str)
        and len(option) == len(items)
        and all(map(same, items, option, strict=False))
        for option in options
    )


def _object_fits(value: Any, accepted: Any) -> bool:
    if not isinstance(value, dict) or not isinstance(accepted, dict):
        return False
    options = {key: each if isinstance(each, list) else [each] for key, each in accepted.items()}
    return value.keys() <= options.keys() and all(
        _fold(value[key]) in map(_fold, each) if key in value else _OMITTED in each
        for key, each in options.items()
    )


def _typed(value: Any, options: list[Any], declared: type) -> bool:
    return type(value) in (declared, _option_type(options, declared))


def _python_type(schema: JSON) -> type:
    return _TYPES.get(str(schema.get("type")), str)


def _option_type(options: list[Any], declared: type) -> type:
    return next((type(option) for option in options if option != _OMITTED), declared)


def _fold(value: Any) -> Any:
    return value.translate(_IGNORED).lower() if isinstance(value, str) else value
