"""`@tool`, which makes a function a `Tool`, and `binding`, which says how to call any handler."""

import inspect
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import (
    Any,
    Concatenate,
    NamedTuple,
    TypedDict,
    Unpack,
    overload,
)

from toolwire.core.errors import InputError
from toolwire.core.json import JSON
from toolwire.core.tools import Tool
from toolwire.schema.arguments import Arguments
from toolwire.schema.plain_types import copied
from toolwire.schema.signature import Signature, is_async, read_docstring


class Options(TypedDict, total=False):
    """`Tool`'s options. The name and description default to the function's own."""

    name: str
    description: str
    strict: bool | None
    examples: Sequence[JSON]
    timeout: float
    retries: int
    idempotent: bool
    once: bool
    needs_approval: bool | Callable[..., bool]
    sequential: bool
    inline: bool


# One covariant parameter, since mypy takes a list of tools with unlike ParamSpecs for list[object].
@dataclass(frozen=True, eq=False, kw_only=True)
class FunctionTool[F](Tool):
    """A tool made from a function, which can still be called as one."""

    handler: Callable[..., Any] = field()
    _arguments: Arguments = field(repr=False)
    #: For a method that still lacks its instance or class, the descriptor that supplies it.
    _method: Any = field(default=None, repr=False)

    def __call__[**P, R](
        self: FunctionTool[Callable[P, R]], /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        result: R = self.handler(*args, **kwargs)
        return result

    @overload
    def __get__[R](
        self: FunctionTool[Callable[..., R]], instance: None, owner: type | None = None
    ) -> FunctionTool[Callable[..., R]]: ...
    @overload
    def __get__[**Rest, R](
        self: FunctionTool[Callable[Concatenate[Any, Rest], R]],
        instance: object,
        owner: type | None = None,
    ) -> FunctionTool[Callable[Rest, R]]: ...
    def __get__(self, instance: object, owner: type | None = None) -> FunctionTool[Any]:
        if self._method is None:
            return self
        method = self._method.__get__(instance, owner)
        if not inspect.ismethod(method):
            return self
        bound = copy(self)
        vars(bound).update(handler=method, __wrapped__=method, _method=None)
        return bound

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("__name__", "__qualname__", "__doc__", "__module__"):
            vars(self)[name] = getattr(self.handler, name, self.name)
        vars(self)["__wrapped__"] = self.handler


@overload
def tool[**P, R](
    function: Callable[P, R], /, **options: Unpack[Options]
) -> FunctionTool[Callable[P, R]]: ...
@overload
def tool[**P, R](
    **options: Unpack[Options],
) -> Callable[[Callable[P, R]], FunctionTool[Callable[P, R]]]: ...
def tool(function: Any = None, /, **options: Any) -> Any:
    """Declare a function, method, partial or callable object as a tool.

    The signature gives the schema, and the docstring the descriptions.

    >>> @tool(idempotent=True)
    ... def double(n: int) -> int:
    ...     "Twice a number."
    ...     return 2 * n
    >>> double.input_schema["properties"], double(4)
    ({'n': {'type': 'integer'}}, 8)
    """
    if unknown := options.keys() - Options.__annotations__:
        raise InputError(
            f"@tool has no option {min(unknown)!r}. It takes {', '.join(Options.__annotations__)}."
        )
    if function is None:
        return partial(tool, **options)
    if inspect.ismethod(function) and isinstance(function.__func__, FunctionTool):
        # `@classmethod` above `@tool` binds without asking the tool.
        function = function.__func__.__get__(function.__self__)
    if isinstance(function, Tool):
        return replace(function, **options) if options else function
    descriptor = function
    if isinstance(function, classmethod | staticmethod):
        function = function.__func__
    if not callable(function) or isinstance(function, type):
        raise InputError(
            f"@tool takes a function, method, partial or callable object, not {function!r}. "
            "To name a tool, write @tool(name=...); to take a class, make it a parameter's type."
        )
    try:
        signature = Signature(function)
        _check(signature, options)
        description, notes = read_docstring(signature.doc)
        unbound = isinstance(descriptor, classmethod) or _lacks_instance(descriptor, signature)
        arguments = Arguments(signature, notes, skip_first=unbound)
    except (InputError, TypeError) as error:  # `typing` refuses a type such as `Final[int]`.
        name = options.get("name") or getattr(function, "__qualname__", function)
        raise InputError(f"Tool {name!r}: {error}") from None
    return FunctionTool(
        **{"name": signature.name, "description": description, **options},
        input_schema=arguments.schema,
        handler=function,
        _arguments=arguments,
        _method=descriptor if unbound else None,
    )


class Binding(NamedTuple):
    """How to call a handler."""

    #: Turns validated JSON into keyword arguments that share nothing mutable with it. Raises
    #: `Invalid` if a type's own validator objects.
    bind: Callable[[JSON], dict[str, Any]]
    context_parameter: str | None
    is_async: bool


def binding(tool: Tool) -> Binding:
    """How to call `tool.handler`. A plain `Tool`'s handler gets its arguments as JSON data."""
    handler = tool.handler
    if not callable(handler):
        raise InputError(f"Tool {tool.name!r} has no handler to run. Pass handler=FUNCTION.")
    if isinstance(tool, FunctionTool):
        if tool._method is not None:
            raise InputError(
                f"Tool {tool.name!r} is a method, and needs an instance. "
                "Pass `instance.method`, not `Class.method`."
            )
        return Binding(tool._arguments.bind, tool._arguments.context_parameter, is_async(handler))
    try:
        signature = Signature(handler)
    except InputError:  # Some built-ins, such as `dict`, have none.
        return Binding(copied, None, False)
    context = next((p.name for p in signature.parameters if signature.is_context(p)), None)
    return Binding(copied, context, is_async(handler))


def _check(signature: Signature, options: dict[str, Any]) -> None:
    if signature.name == "<lambda>" and "name" not in options:
        raise InputError("a lambda has no name. Give it one: tool(..., name=...).")
    if inspect.isgeneratorfunction(signature.origin) or inspect.isasyncgenfunction(
        signature.origin
    ):
        raise InputError("a call has one result, so it cannot be a generator. Return a list.")


def _lacks_instance(function: Any, signature: Signature) -> bool:
    """Whether `function` was taken from a class's body, before or without an instance."""
    if inspect.ismethod(function) or isinstance(function, staticmethod | partial):
        return False
    scope = getattr(function, "__qualname__", "").rpartition(".")[0]
    in_class = bool(scope) and not scope.endswith("<locals>")
    return in_class and [p.name for p in signature.parameters[:1]] in (["self"], ["cls"])
