"""The values that Python source spells out, worked out from its syntax tree without running it."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from math import isfinite
from typing import Any

#: The most nodes that a file's values may be built from. Names could multiply them without end.
MAX_NODES = 1_000_000

# The SDKs' classes that only hold their keyword arguments.
_RECORDS = re.compile(
    r"dict|Schema|Tool|FunctionDeclaration|FunctionDefinition|ChatCompletion\w*Tool|\w+Param"
    r"|(Tool|FunctionCalling|GenerateContent|Generation|Thinking)Config"
    r"|Google(Search|Maps)\w*|UrlContext|(Tool)?(CodeExecution|ComputerUse)|FileSearch"
)
_ENUMS = frozenset({"Type", "FunctionCallingConfigMode", "Mode", "ThinkingLevel", "Environment"})
_CHANGES = frozenset({"append", "extend", "insert", "update", "pop", "remove", "setdefault"})
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_UNBOUND: list[ast.expr | None] = []


class Unreadable(Exception):
    """Only running the code would give the value of `node`."""

    def __init__(self, node: ast.expr) -> None:
        self.node = node


def last_name(node: ast.AST) -> str:
    """`c` for `a.b.c`."""
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _variable(node: ast.AST) -> str | None:
    """`a` for `a` and for `self.a`."""
    match node:
        case ast.Name(name) | ast.Attribute(ast.Name("self" | "cls"), name):
            return name
    return None


class Literals:
    """A name, or `self.name`, has a value if its scope assigns it once and nothing changes it."""

    def __init__(self, tree: ast.Module) -> None:
        self.parents: dict[ast.AST, ast.AST] = {}
        self._scopes: dict[ast.AST, ast.AST] = {}
        self._bound: dict[tuple[ast.AST, str], list[ast.expr | None]] = defaultdict(list)
        self._room = MAX_NODES
        #: Every node, each after its parent.
        self.nodes: list[ast.AST] = [tree]
        for node in self.nodes:
            scope = node if node is tree or isinstance(node, _SCOPES) else self._scopes[node]
            for child in ast.iter_child_nodes(node):
                self.parents[child], self._scopes[child] = node, scope
                self.nodes.append(child)
        for node in self.nodes:
            if isinstance(node, ast.arg):
                self._bound[self._scopes[node], node.arg].append(None)
            elif (name := _variable(node)) and isinstance(getattr(node, "ctx", None), ast.Store):
                parent = self.parents[node]
                is_plain = isinstance(parent, ast.Assign | ast.AnnAssign)
                value = getattr(parent, "value", None) if is_plain else None
                self._bound[next(self._homes(node), tree), name].append(value)
        self._changed = {id(self._bindings(name)) for name in self._changed_names()}

    def assigned(self, name: ast.expr) -> ast.expr | None:
        """The one expression that was assigned to `name`, though it may have been changed since."""
        found = self._bindings(name)
        return found[0] if len(found) == 1 else None

    def resolve(self, node: ast.expr) -> ast.expr:
        """The expression that `node` stands for, or `node` itself if that is unknown."""
        seen = set()
        while _variable(node) and node not in seen:
            seen.add(node)
            if id(self._bindings(node)) not in self._changed:
                node = self.assigned(node) or node
        return node

    def value(self, node: ast.expr) -> Any:
        """`node` as JSON. Raises `Unreadable`."""
        try:
            return self._value(node)
        except RecursionError:
            raise Unreadable(node) from None

    def items(self, node: ast.expr) -> list[ast.expr]:
        """The members of a list. Anything else is its own only member."""
        self._spend()
        match self.resolve(node):
            case ast.List(elts=members) | ast.Tuple(elts=members):
                spread = (
                    self.items(m.value) if isinstance(m, ast.Starred) else [m] for m in members
                )
                return [member for some in spread for member in some]
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return self.items(left) + self.items(right)
        return [node]

    def fields(self, node: ast.expr) -> Iterator[tuple[str | None, ast.expr]]:
        """The keys and values of a dict, or a call's keywords. What is unknown has no key."""
        self._spend()
        pairs: list[tuple[Any, ast.expr]]
        match self.resolve(node):
            case ast.Dict(keys=keys, values=values):
                pairs = [(k and self.resolve(k), v) for k, v in zip(keys, values, strict=True)]
            case ast.Call(keywords=keywords):
                pairs = [(k.arg and ast.Constant(k.arg), k.value) for k in keywords]
            case _:
                pairs = []
        for key, value in pairs:
            if key is None and self.is_record(value):
                yield from self.fields(value)
            elif isinstance(key, ast.Constant):
                yield str(key.value), value
            else:
                yield None, key or value

    def is_record(self, node: ast.expr) -> bool:
        node = self.resolve(node)
        if isinstance(node, ast.Call):
            return not node.args and _RECORDS.fullmatch(last_name(node.func)) is not None
        return isinstance(node, ast.Dict)

    def _value(self, node: ast.expr) -> Any:
        self._spend()
        match node := self.resolve(node):
            case ast.Constant(value=str() | int() | None):
                return node.value
            case ast.Constant(value=float() as number) if isfinite(number):
                return number
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float())):
                return -self._value(node.operand)
            case ast.Attribute(value=owner, attr=member) if last_name(owner) in _ENUMS:
                return member
            case ast.List() | ast.Tuple() | ast.BinOp(op=ast.Add()):
                return self._sequence(node)
            case _ if self.is_record(node):
                return self._record(node)
        raise Unreadable(node)

    def _sequence(self, node: ast.expr) -> Any:
        if isinstance(node, ast.BinOp):
            left, right = self._value(node.left), self._value(node.right)
            if type(left) is not type(right) or not isinstance(left, list | str):
                raise Unreadable(node)
            self._spend(len(left) // 8)
            return left + right
        return [self._value(member) for member in self.items(node)]

    def _record(self, node: ast.expr) -> dict[str, Any]:
        record = {}
        for key, value in self.fields(node):
            if key is None:
                raise Unreadable(value)
            try:
                record[key] = self._value(value)
            except Unreadable:
                # No rule depends on the words of a description. `properties` may hold the name too.
                if key != "description" or self.is_record(value):
                    raise
                record[key] = f"<{ast.unparse(value)}>"
        return record

    def _spend(self, nodes: int = 1) -> None:
        self._room -= nodes
        if self._room < 0:
            raise OverflowError(f"its names expand to more than {MAX_NODES:,} values")

    def _bindings(self, name: ast.expr) -> list[ast.expr | None]:
        keys = ((scope, _variable(name) or "") for scope in self._homes(name))
        return next((self._bound[key] for key in keys if key in self._bound), _UNBOUND)

    def _homes(self, name: ast.AST) -> Iterator[ast.AST]:
        """The scopes that may hold `name`, innermost first. A method sees its class's as `self`."""
        scope = own = self._scopes.get(name)
        while scope is not None:
            is_class = isinstance(scope, ast.ClassDef)
            if is_class if isinstance(name, ast.Attribute) else scope is own or not is_class:
                yield scope
            scope = self._scopes.get(scope)

    def _changed_names(self) -> Iterator[ast.expr]:
        for node in self.nodes:
            stored = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
            if isinstance(node, ast.Subscript | ast.Attribute) and (
                stored or last_name(node) in _CHANGES
            ):
                while isinstance(node, ast.Subscript | ast.Attribute):
                    if _variable(node := node.value):
                        yield node
