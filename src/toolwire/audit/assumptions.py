"""Code that works on one vendor's replies only."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from toolwire.audit.catalogue import FORMAT, finding
from toolwire.audit.literals import Literals, last_name
from toolwire.audit.report import Finding, Place
from toolwire.core.tools import Dialect


class _Habit(NamedTuple):
    code: str
    #: The dialect where it works. None if it is a fault there too.
    home: Dialect | None
    why: str


_ALONE = "only {} has this"
_FIRST = "a reply may hold several, and the first may be thinking or text"
_SDKS = re.compile(r"\b(openai|anthropic|genai|generativeai|vertexai|litellm)\b")

#: By how an access path ends. It counts only in a file that imports a vendor's SDK,
#: or where the path goes on to a field of a reply.
_PATHS = {
    r"\.choices\[0\]": _Habit("reply-shape", "openai-chat", _ALONE),
    r"\.candidates\[0\]": _Habit("reply-shape", "gemini", _ALONE),
    r"\.message\.tool_calls": _Habit("reply-shape", "openai-chat", _ALONE),
    r"\.(content|output)\[0\]": _Habit("first-part-only", None, _FIRST),
    r"\b(content|\w*(response|resp|chunk))\.parts\[0\]": _Habit("first-part-only", None, _FIRST),
    r"\b(tool|function)_calls\[0\]": _Habit(
        "first-part-only", None, "a reply may hold several calls, and each needs a result"
    ),
}
_REPLY_FIELD = re.compile(
    r"\.(message|delta|finish_?[rR]eason|text|input|content|function|function_?[cC]all|arguments)\b"
)
_ID_PREFIXES: dict[str, Dialect] = {
    "call_": "openai-chat",
    "fc_": "openai-responses",
    "toolu_": "anthropic",
}
_STOP_FIELDS: dict[str, Dialect] = {
    "finish_reason": "openai-chat",
    "stop_reason": "anthropic",
    "finishReason": "gemini",
}
_CALL_TYPES: dict[object, Dialect] = {"tool_use": "anthropic", "function_call": "openai-responses"}
_RESULT_KEYS: dict[frozenset[str], Dialect] = {
    frozenset({"role", "tool_call_id"}): "openai-chat",
    frozenset({"type", "call_id", "output"}): "openai-responses",
    frozenset({"type", "tool_use_id"}): "anthropic",
    frozenset({"function_response"}): "gemini",
    frozenset({"functionResponse"}): "gemini",
}


def dotted(node: ast.AST) -> str:
    """An access path in one spelling, whether it is written with attributes or with keys.

    >>> dotted(ast.parse("reply['choices'][0].get('message')", mode="eval").body)
    'reply.choices[0].message'
    """
    match node:
        case ast.Attribute(value=owner, attr=key) | ast.Subscript(owner, ast.Constant(str(key))):
            return f"{dotted(owner)}.{key}"
        case ast.Call(ast.Attribute(value=owner, attr="get"), [ast.Constant(str(key)), *_]):
            return f"{dotted(owner)}.{key}"
        case ast.Subscript(owner, index):
            return f"{dotted(owner)}[{'0' if getattr(index, 'value', None) == 0 else ''}]"
        case ast.BoolOp(values=[first, *_]) | ast.Await(first):
            return dotted(first)
    return getattr(node, "id", "?")


def assumptions(file: str, literals: Literals) -> list[tuple[Finding, Dialect | None]]:
    """Each finding, with the dialect where the code works as it is."""
    imports = [ast.unparse(n) for n in literals.nodes if isinstance(n, ast.Import | ast.ImportFrom)]
    search = _Search(literals, uses_sdk=any(map(_SDKS.search, imports)))
    # The outermost node comes first, and speaks for its line.
    found: dict[tuple[Place, _Habit], tuple[Finding, Dialect | None]] = {}
    for node in literals.nodes:
        for habit, shown in search.habits(node):
            place = Place(file, getattr(node, "lineno", None))
            message = f"{shown[:70]}: {habit.why.format(habit.home)}."
            each = finding(habit.code, "warning", message, place, FORMAT, path=str(place))
            found.setdefault((place, habit), (each, habit.home))
    return sorted(found.values(), key=lambda pair: pair[0].line or 0)


class _Search:
    def __init__(self, literals: Literals, *, uses_sdk: bool) -> None:
        self._literals, self._uses_sdk = literals, uses_sdk

    def habits(self, node: ast.AST) -> Iterator[tuple[_Habit, str]]:
        """Each habit that `node` shows, with the code to quote."""
        match node:
            case ast.Attribute() | ast.Subscript():
                yield from self._access(node)
            case ast.Call(func, [argument, *_]):
                yield from self._call(node, last_name(func), argument)
            case ast.Compare(left, _, others):
                yield from self._comparison([left, *others], ast.unparse(node))
            case ast.Match(subject):
                yield from self._comparison([subject], f"match {ast.unparse(subject)}")
        if isinstance(node, ast.Dict | ast.Call):
            keys = {key for key, _ in self._literals.fields(node)}
            if last_name(getattr(node, "func", node)) == "from_function_response":
                keys = {"function_response"}
            for wanted, home in _RESULT_KEYS.items():
                if wanted <= keys:
                    why = "only {} takes a result in this form"
                    yield _Habit("result-shape", home, why), ", ".join(sorted(wanted))

    def _path(self, node: ast.expr) -> str:
        """The access path of `node`, from before the variable that it starts with."""
        root = node
        while isinstance(root, ast.Attribute | ast.Subscript):
            root = root.value
        source = self._literals.assigned(root) if isinstance(root, ast.Name) else None
        path, start = dotted(node), dotted(source) if source else "?"
        return start + path.removeprefix(dotted(root)) if "." in start else path

    def _access(self, node: ast.Attribute | ast.Subscript) -> Iterator[tuple[_Habit, str]]:
        if not dotted(node).endswith(("[0]", "tool_calls")):
            return
        path, outer = self._path(node), self._literals.parents[node]
        goes_on = _REPLY_FIELD.match(dotted(outer).removeprefix(dotted(node)))
        for pattern, habit in _PATHS.items():
            if re.search(f"{pattern}$", path) and (self._uses_sdk or goes_on):
                yield habit, ast.unparse(node)

    def _call(self, call: ast.Call, name: str, argument: ast.expr) -> Iterator[tuple[_Habit, str]]:
        parses = name in ("loads", "literal_eval", "eval", "model_validate_json")
        if parses and (path := self._path(argument)).endswith(".arguments"):
            home: Dialect = "openai-chat" if ".function." in path else "openai-responses"
            why = "some providers send an object, and text may be cut short"
            yield _Habit("parses-arguments", home, why), ast.unparse(call)
        elif name in ("startswith", "removeprefix", "match", "fullmatch"):
            owner = getattr(call.func, "value", call.func)
            yield from self._prefix([owner, *call.args], ast.unparse(call))

    def _comparison(self, sides: list[ast.expr], shown: str) -> Iterator[tuple[_Habit, str]]:
        yield from self._prefix(sides, shown)
        values = [side.value for side in sides if isinstance(side, ast.Constant)]
        for side in sides:
            path = self._path(side).removesuffix(".name").removesuffix(".value")
            field = path.rpartition(".")[2]
            if field in _STOP_FIELDS and None not in values:
                home = "gemini" if "candidate" in path else _STOP_FIELDS[field]
                why = "each provider has its own reasons, and some report a plain stop beside calls"
                yield _Habit("finish-reason", home, why), shown
            elif field == "type" and values and values[0] in _CALL_TYPES:
                yield _Habit("reply-shape", _CALL_TYPES[values[0]], _ALONE), shown

    def _prefix(self, operands: list[ast.expr], shown: str) -> Iterator[tuple[_Habit, str]]:
        if not any(re.search(r"(?i)(\b|_)id(\[\])?$", self._path(each)) for each in operands):
            return
        members = [self._literals.resolve(m) for e in operands for m in self._literals.items(e)]
        texts = [str(m.value).lstrip("^") for m in members if isinstance(m, ast.Constant)]
        for prefix, home in _ID_PREFIXES.items():
            if any(re.match(rf"{prefix}(?![a-zA-Z0-9])", text) for text in texts):
                why = "ids on other providers start otherwise, or are absent"
                yield _Habit("id-prefix", home, why), shown
                return
