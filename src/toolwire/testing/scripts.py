"""A script written as JSON or YAML."""

from typing import Any, get_type_hints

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
    kinds = get_type_hints(Fail)
    del kinds["_"]
    fields: JSON = {}
    for key, given in value.items():
        if key not in kinds:
            raise InputError(f"fail has no field {key!r}. Use: {', '.join(kinds)}.")
        try:
            fields[key] = _say(given) if key == "after" else msgspec.convert(given, kinds[key])
        except msgspec.ValidationError as error:
            raise InputError(f"{key}: {error}") from None
    return Fail(**fields)
