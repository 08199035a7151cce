"""YAML as the JSON data that its author meant.

PyYAML's own loaders follow YAML 1.1, where `no` is false, `2027-01-02` a date and `12:30` is 750.
They also let aliases grow without bound. So only its parser is used.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

from toolwire.core.errors import InputError
from toolwire.core.json import JSON
from toolwire.schema.plain_types import copied

MAX_DEPTH = 128
#: How many characters aliases may repeat, in all.
MAX_REPEATED = 2_000_000

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
# A leading zero marks a code, such as 01234, and not a number.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,999})|0x[0-9a-fA-F]{1,999}")
_FLOAT = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_TAG = "tag:yaml.org,2002:"
_TAGS = {
    None,
    "!",
    *(_TAG + kind for kind in ("str", "int", "float", "bool", "null", "seq", "map")),
}


def read_yaml(text: str, name: str) -> Any:
    """The document in `text`, or a list if it holds several. `name` is for errors.

    >>> read_yaml("on: [no, 2027-01-02, 12:30, 1e3, true]", "example")
    {'on': ['no', '2027-01-02', '12:30', 1000.0, True]}
    """
    events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    reader = _Reader(events, name)
    try:
        found = [reader.value(event, 0) for event in events if isinstance(event, yaml.NodeEvent)]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{name}, line {mark.line + 1}" if mark else name
        cause = getattr(error, "problem", None) or str(error).split("\n")[0]
        if mark and "\t" in "".join(text.split("\n")[mark.line : mark.line + 1]):
            cause += "; indent with spaces, not tabs"
        raise InputError(f"{place}: this is not valid YAML ({cause}).") from None
    documents = [document for document in found if document is not None]
    if not documents:
        raise InputError(f"{name} is empty.")
    return documents[0] if len(documents) == 1 else documents


class _Reader:
    def __init__(self, events: Iterator[Any], name: str) -> None:
        self._events, self._name = events, name
        #: Each finished anchor's value, its size and its height.
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._size = self._repeated = self._deepest = 0

    def value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if event.tag not in _TAGS:
            raise self._error(event, f"the tag {event.tag} has no meaning in JSON. Remove it")
        size, deepest = self._size, self._deepest
        self._deepest = 0
        self._reach(event, depth)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            value = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, depth + 1) for item in self._members()]
        else:
            value = self._mapping(depth + 1)
        self._size += 1
        if event.anchor:
            self._anchors[event.anchor] = (value, self._size - size, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return value

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> JSON:
        merged: JSON = {}
        own: JSON = {}
        for key in self._members():
            if not isinstance(key, yaml.ScalarEvent):
                raise self._error(key, "a key must be text. Put it in quotes")
            self.value(key, depth)
            value = self.value(next(self._events), depth)
            if key.value == "<<" and not key.style:
                sources = value if isinstance(value, list) else [value]
                if not all(isinstance(source, dict) for source in sources):
                    raise self._error(key, "<< merges a mapping, or a list of mappings")
                for source in sources:
                    merged |= {name: item for name, item in source.items() if name not in merged}
            elif key.value in own:
                raise self._error(key, f"the key {key.value!r} is given twice. Keep one")
            else:
                own[key.value] = value
        return merged | own

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise self._error(
                event, f"*{event.anchor} must follow the whole of its anchor. To recurse, use $ref"
            )
        value, size, height = self._anchors[event.anchor]
        self._size += size
        self._repeated += size
        if self._repeated > MAX_REPEATED:
            raise self._error(event, f"aliases repeat over {MAX_REPEATED:,} characters. Use $ref")
        self._reach(event, depth + height)
        return copied(value)

    def _reach(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self._error(event, f"this is nested over {MAX_DEPTH} levels deep")
        self._deepest = max(self._deepest, depth)

    def _error(self, event: Any, problem: str) -> InputError:
        return InputError(f"{self._name}, line {event.start_mark.line + 1}: {problem}.")


def _scalar(event: Any) -> Any:
    text: str = event.value
    if event.tag in ("!", _TAG + "str") or (event.style and not event.tag):
        return text
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    if _FLOAT.fullmatch(text) and math.isfinite(number := float(text)):
        return number
    return text
