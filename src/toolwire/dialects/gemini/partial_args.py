"""A call's arguments, put together from values that arrive one JSON path at a time."""

import re
from typing import Any

from toolwire.core.json import JSON, dumps, loads

Path = tuple[str | int, ...]

_STEP = re.compile(r"""\.([^.\[]+)|\[(\d+)\]|\['((?:[^'\\]|\\.)*)'\]|\[("(?:[^"\\]|\\.)*")\]""")
_QUOTING = re.compile(r'\\.|"')
_AS_JSON = {"\\'": "'", '"': '\\"'}


class PartialArguments:
    """`add` and `close` return more of the arguments as JSON text, for display.

    The text is exact when paths come in document order. `value` is right in any order.

    >>> arguments = PartialArguments()
    >>> arguments.add({"jsonPath": "$.to[0]", "stringValue": "Ad"})
    '{"to":["Ad'
    >>> arguments.add({"jsonPath": "$.to[0]", "stringValue": "a"}) + arguments.close()
    'a"]}'
    >>> arguments.value()
    {'to': ['Ada']}
    """

    def __init__(self) -> None:
        # A string is held as the list of its pieces.
        self._leaves: dict[Path, Any] = {}
        self._path: Path = ()
        self._open_string: str | None = None
        self._pieces: list[str] = []
        self._shown: list[str] = []

    def add(self, argument: JSON) -> str:
        where, piece = argument["jsonPath"], argument.get("stringValue")
        if piece is not None and where == self._open_string:
            self._pieces.append(piece)
            text = dumps(piece).decode()[1:-1]
        else:
            text = self._begin(where, argument)
        self._shown.append(text)
        return text

    def close(self) -> str:
        return self._leave(0) if self._path else "{}"

    def unfinished(self) -> str:
        """The text so far. It is never valid JSON, so it cannot pass for whole arguments."""
        return "".join(self._shown) or "{"

    def value(self) -> JSON:
        """Raises `ValueError` if the paths contradict each other or skip an item of a list."""
        root: dict[Any, Any] = {}
        for (*above, last), leaf in self._leaves.items():
            node = root
            for step in above:
                if not isinstance(node := node.setdefault(step, {}), dict):
                    raise ValueError("a path leads through a value")
            if last in node:
                raise ValueError("a value replaces an object or a list")
            node[last] = "".join(leaf) if isinstance(leaf, list) else leaf
        return {key: _with_lists(item) for key, item in root.items()}

    def _begin(self, where: str, argument: JSON) -> str:
        path, piece = _parse(where), argument.get("stringValue")
        # A null's `nullValue` is itself null, so it looks like no value at all.
        value = argument.get("numberValue", argument.get("boolValue"))
        if piece is None and value is None and (path in self._leaves or "willContinue" in argument):
            return ""
        shared = 0
        while shared < min(len(path), len(self._path)) - 1 and path[shared] == self._path[shared]:
            shared += 1
        text = self._leave(shared + 1) + "," if self._path else "{"
        for depth, step in enumerate(path[shared:]):
            opener = "" if not depth else "[" if isinstance(step, int) else "{"
            text += opener if isinstance(step, int) else f"{opener}{dumps(step).decode()}:"
        self._path, self._open_string = path, None if piece is None else where
        if piece is None:
            self._leaves[path] = value
            return text + dumps(value).decode()
        if not isinstance(self._leaves.get(path), list):
            self._leaves[path] = []
        self._pieces = self._leaves[path]
        self._pieces.append(piece)
        return text + dumps(piece).decode()[:-1]

    def _leave(self, depth: int) -> str:
        """The text that ends the current value, and its containers from `depth` inwards."""
        closers = ["]" if isinstance(step, int) else "}" for step in reversed(self._path[depth:])]
        return ('"' if self._open_string else "") + "".join(closers)


def _parse(where: str) -> Path:
    steps: list[str | int] = []
    rest, at = where[1:] if where.startswith("$") else f".{where}", 0
    while match := _STEP.match(rest, at):
        name, index, single, double = match.groups()
        if single is not None:
            double = '"' + _QUOTING.sub(lambda m: _AS_JSON.get(m[0], m[0]), single) + '"'
        steps.append(int(index) if index else name or loads(double))
        at = match.end()
    if at < len(rest) or not steps or isinstance(steps[0], int):
        raise ValueError(f"{where!r} is not the path of an argument")
    return tuple(steps)


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if all(isinstance(key, str) for key in node):
        return {key: _with_lists(item) for key, item in node.items()}
    if node.keys() != set(range(len(node))):
        raise ValueError("a list has a gap")
    return [_with_lists(node[index]) for index in range(len(node))]
