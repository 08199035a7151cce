"""A script written as JSON or YAML."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any

import msgspec

from toolwire.core.errors import InputError
from toolwire.core.json import JSON
from toolwire.core.replies import Stop, Usage
from toolwire.testing.steps import Action, Cut, Drop, Fail, Hang, Say


class _Call(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    args: JSON | str = {}
    id: str | None = None


class _Usage(Usage, frozen=True, forbid_unknown_fields=True):
    pass


class _Say(msgspec.Struct, forbid_unknown_fields=True):
    text: str = ""
    calls: list[_Call] = []
    reasoning: str | None = None
    stop: Stop | None = None
    usage: _Usage | None = None
    delay: float = 0


def read_script(document: Any, source: str) -> list[Action]:
    """The steps of a parsed script. Errors name `source` and the step.

    >>> [type(step).__name__ for step in read_script([{"fail": 429}, "Done."], "script.yaml")]
    ['Fail', 'Say']
    """
    if not isinstance(document, list):
        raise InputError(f'{source}: a script is a list of steps, such as [{{"say": "Hello"}}].')
    steps = []
    for number, entry in enumerate(document, 1):
        try:
            steps.append(_step(entry))
        except (msgspec.ValidationError, InputError) as error:
            raise InputError(f"{source}, step {number}: {error}") from None
    return steps


def _step(entry: Any) -> Action:
    match [*entry.items()] if isinstance(entry, dict) else [("say", entry)]:
        case [("say", value)]:
            return _say(value)
        case [("fail", value)]:
            return _fail(value if isinstance(value, dict) else {"status": value})
        case [("cut", value)]:
            return Cut(_say(value))
        case [("drop", value)]:
            return Drop(None if value in (None, True) else _say(value))
        case [("hang", value)]:
            return Hang(None if value in (None, True) else _say(value))
    raise InputError("a step is text, or has one key: say, fail, cut, drop or hang.")


def _say(value: Any) -> Say:
    said = msgspec.convert(value, _Say | str)
    if isinstance(said, str):
        return Say(said)
    calls = [(c.name, c.args) if c.id is None else (c.name, c.args, c.id) for c in said.calls]
    return Say(**{**msgspec.structs.asdict(said), "calls": calls})


def _fail(value: JSON) -> Fail:
    known = [field.name for field in fields(Fail)]
    if unknown := [key for key in value if key not in known]:
        raise InputError(f"fail has no field {unknown[0]!r}. Use: {', '.join(known)}.")
    after = _say(value["after"]) if "after" in value else None
    return replace(msgspec.convert({**value, "after": None}, Fail), after=after)
