"""Cases from files or dicts. Every fault is reported with its place."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from toolwire.client.prompts import read_history
from toolwire.core.errors import InputError
from toolwire.core.json import JSON, dumps, loads
from toolwire.evals.bfcl import BfclFile, is_bfcl
from toolwire.evals.cases import EVERY_TOOL, Case, Expected, Task, digest
from toolwire.evals.rows import Row, field_name, read_rows

StrPath = str | os.PathLike[str]
CaseSource = StrPath | Iterable[StrPath | JSON]


class _Answer(Struct, forbid_unknown_fields=True):
    expected_tool: str | None = None
    expected_args: JSON | None = None
    expected_calls: tuple[Expected, ...] = ()

    def calls(self) -> tuple[Expected, ...]:
        tool = (self.expected_tool or "").strip()
        if tool and self.expected_calls:
            raise ValueError("give expected_tool or expected_calls, not both")
        if self.expected_args and not tool:
            raise ValueError("expected_args needs an expected_tool")
        return (Expected(tool, self.expected_args or {}),) if tool else self.expected_calls


class _Written(_Answer, forbid_unknown_fields=False):
    input: str = ""
    id: str | int | None = None
    alternatives: tuple[_Answer, ...] = ()
    history: list[Any] = []
    instructions: str | None = None
    tags: tuple[str, ...] = ()
    near: tuple[str, ...] = ()


_TASK_FIELDS = frozenset(Task.__struct_fields__)
_FIELDS = _TASK_FIELDS | set(_Written.__struct_fields__)
#: What other tools call a field. As a remark, it would leave its check out.
_OTHER_NAMES = dict.fromkeys(("args", "arguments", "parameters", "params"), "expected_args")
_SHAPES = {
    "input": "The input is the user's text, in quotes; earlier messages go in history",
    "expected_tool": 'For several calls, write "expected_calls": [{"tool": ..., "args": {...}}]',
    "expected_calls": 'Write each call as {"tool": ..., "args": {...}}',
    "alternatives": 'Write each as {"expected_tool": ..., "expected_args": {...}}',
}
_NAME_LISTS = {"tags", "near", "approve", "forbidden_tools"}
_JSON_CELLS = {
    *("expected_args", "expected_calls", "alternatives", "history"),
    *("mocks", "state", "expected_state", "max_steps"),
}


def read_cases(
    source: CaseSource, check: Callable[[Case], Case], notify: Callable[[str], None]
) -> list[Case]:
    """Read every case and pass it through `check`, which may raise `ValueError`."""
    cases: dict[str, Case] = {}
    unnamed: Counter[str] = Counter()
    ignored: set[str] = set()
    faults: dict[str, str] = {}
    for (place, record), bfcl in _records(source):
        try:
            if not isinstance(record, dict):
                raise ValueError("a case is an object with input and expected_tool")
            if bfcl and is_bfcl(record):
                case = bfcl.case(place, record)
            else:
                case = _case(place, _fields(record, ignored))
            if not case.id:
                # Named by content, so that it pairs with a baseline wherever it moves.
                name = digest(case.input, case.history)
                unnamed[name] += 1
                case = replace(case, id=name if unnamed[name] == 1 else f"{name}-{unnamed[name]}")
            if case.id in cases:
                raise ValueError(f"the id {case.id!r} is already used at {cases[case.id].place}")
            cases[case.id] = check(case)
        except (ValueError, msgspec.ValidationError) as error:
            faults.setdefault(_explained(error), place)
            if len(faults) == 10:
                break
    if faults:
        raise InputError("\n".join(f"{place}: {fault}" for fault, place in faults.items()))
    if ignored:
        notify(f"These fields of the cases are ignored: {', '.join(sorted(ignored))}.")
    return list(cases.values())


def _explained(error: Exception) -> str:
    """`error` as sentences, with the right shape of a field that has a wrong one."""
    field = re.search(r" - at `\$\.(\w+)", str(error))
    text = ". ".join(filter(None, [str(error).rstrip("."), field and _SHAPES.get(field[1])]))
    return text if text.endswith("?") else f"{text}."


def _records(source: CaseSource) -> Iterator[tuple[Row, BfclFile | None]]:
    for number, item in enumerate([source] if isinstance(source, str | os.PathLike) else source, 1):
        if isinstance(item, str | os.PathLike):
            rows, bfcl = list(read_rows(Path(item))), BfclFile(Path(item))
            if not rows:
                raise InputError(f"{item}:1: the file holds no cases.")
            yield from ((row, bfcl) for row in rows)
            continue
        try:
            yield (f"case {number}", loads(dumps(item))), None
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"case {number}: a case must be plain JSON ({error}).") from None


def _fields(record: JSON, ignored: set[str]) -> JSON:
    """The known fields under their proper names, with cells decoded and empty ones left out."""
    fields = {}
    names = [*map(_known_name, record)]
    for name, (written, value) in zip(names, record.items(), strict=True):
        if name is None:
            ignored.add(written)
        elif value is not None and value != "":
            fields[name] = _decode(name, value) if isinstance(value, str) else value
    implied = fields.keys() & {"near", *_TASK_FIELDS}
    if not (implied or {"expected_tool", "expected_calls"} & {*names}):
        raise ValueError('expected_tool is missing. Give it an empty value for "call nothing"')
    if "expected_tool" in names:
        fields.setdefault("expected_tool", "")
    return fields


@lru_cache(maxsize=256)
def _known_name(written: str) -> str | None:
    name = field_name(written)
    if name in _FIELDS:
        return name
    # A misspelt field must not pass for a remark, or its check would be skipped.
    close = get_close_matches(name, _FIELDS, 1, 0.85 if "expect" not in name else 0.6)
    if meant := _OTHER_NAMES.get(name) or next(iter(close), None):
        raise ValueError(f"the field {written!r} is unknown. Did you mean {meant!r}?")
    return None


def _decode(name: str, cell: str) -> Any:
    if name in _NAME_LISTS and not cell.startswith("["):
        return [item.strip() for item in cell.replace(";", ",").split(",") if item.strip()]
    if name in _JSON_CELLS | _NAME_LISTS or (name == "expected_answer" and cell.startswith('{"$')):
        try:
            return loads(cell)
        except ValueError:
            raise ValueError(
                f'{name} is not JSON: {cell[:80]}. Write it like {{"city": "Oslo"}}, '
                "with straight double quotes"
            ) from None
    return cell


def _case(place: str, fields: JSON) -> Case:
    written = msgspec.convert(fields, _Written)
    if not written.input.strip():
        raise ValueError("input is missing or empty")
    task = msgspec.convert(fields, Task) if _TASK_FIELDS & fields.keys() else None
    if task and task.max_steps < 1:
        raise ValueError("max_steps must be at least 1")
    accepted = tuple(answer.calls() for answer in (written, *written.alternatives))
    # In a sheet, a task that is judged on what its calls lead to has an empty expected_tool too.
    outcomes = {"expected_state"}, {"forbidden_tools"}, {"mocks", "expected_answer"}
    acts = any(accepted) or any(each <= fields.keys() for each in outcomes)
    if task and written.expected_tool == "" and not acts:
        task = replace(task, forbidden_tools=(EVERY_TOOL,))
    return Case(
        "" if written.id is None else str(written.id),
        place,
        written.input,
        accepted,
        history=tuple(read_history(written.history)) if written.history else (),
        instructions=written.instructions,
        tags=written.tags,
        near=written.near,
        task=task,
    )
