"""What a callable takes and says of itself: its parameters, annotations and docstring."""

import builtins
import inspect
import re
from annotationlib import Format
from collections.abc import Callable
from functools import partial
from types import FrameType, SimpleNamespace, UnionType
from typing import (
    Annotated,
    Any,
    TypeAliasType,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

lazy import docstring_parser

from toolwire.core.errors import InputError
from toolwire.core.tools import Context, Tool

_HEADINGS = (
    "(?:Keyword |Other )?(?:Args|Arguments|Parameters|Params)|Returns|Yields|Raises|Exceptions"
)
_INDENTED = r"(?:\n+[ \t]+.*)"
# The sections about Python's side of a call, in Google, NumPy and Sphinx style.
_SECTION = (
    rf"(?m)^(?:{_HEADINGS}):[ \t]*{_INDENTED}+"
    rf"|^(?:{_HEADINGS})[ \t]*\n-{{3,}}(?:\n(?!.+\n-{{3,}}).*)*"
    rf"|(?:^:(?:param|arg|key|type|return|rtype|yield|raise)\w*(?: [^:\n]*)?:.*{_INDENTED}*\n*)+"
)


class Signature:
    """A callable as its caller sees it: what a `partial` or a method has bound is left out."""

    def __init__(self, function: Callable[..., Any]) -> None:
        layers = _layers(function)
        #: The function at the bottom of all partials, decorators and callable objects.
        self.origin = layers[-1]
        named = (layer for layer in layers if not isinstance(layer, partial) or vars(layer))
        outermost = next(named)
        self.name: str = getattr(outermost, "__name__", type(outermost).__name__)
        documented = [outermost, self.origin]
        if not inspect.isroutine(outermost) and not isinstance(outermost, partial):
            documented.reverse()  # `__call__` says more about its parameters than its class does.
        self.doc = next(filter(None, map(_own_doc, documented)), "")
        self._bound = {key for p in layers if isinstance(p, partial) for key in p.keywords}
        self.parameters = [p for p in _parameters(function) if p.name not in self._bound]

    @property
    def names(self) -> set[str]:
        """Every keyword that means something to the function, bound already or not."""
        named = (p for p in _parameters(self.origin) if p.kind is not p.VAR_KEYWORD)
        return self._bound | {parameter.name for parameter in named}

    def local_names(self) -> dict[str, Any]:
        """What was in scope where the function was defined, as far as that scope still exists."""
        names: dict[str, Any] = {}
        if not inspect.isfunction(self.origin):
            return names
        owner = self.origin.__globals__.get(self.origin.__qualname__.split(".")[0])
        if isinstance(owner, type):
            names.update(vars(owner))
        frame: FrameType | None = inspect.currentframe()
        while frame := frame and frame.f_back:
            encloses = self.origin.__qualname__.startswith(f"{frame.f_code.co_qualname}.")
            if encloses and frame.f_globals is self.origin.__globals__:
                names = {**frame.f_locals, **names}
        # A variable or method named `date` or `list` is not what an annotation means by that.
        outer = self.origin.__globals__, vars(builtins)
        return {
            name: value
            for name, value in names.items()
            if isinstance(value, type) or get_origin(value) or all(name not in one for one in outer)
        }

    def annotation(self, parameter: inspect.Parameter) -> Any:
        """The parameter's type, with postponed annotations evaluated. `Any` if it has none."""
        if parameter.annotation is parameter.empty:
            return Any
        try:
            return _without_sentinels(self._evaluate(parameter.annotation))
        except Exception as error:
            raise InputError(
                f"the annotation of {parameter.name!r} cannot be evaluated ({error}). Define or "
                "import its types before the tool, outside any `if TYPE_CHECKING:`."
            ) from None

    def is_context(self, parameter: inspect.Parameter) -> bool:
        written = parameter.annotation
        text = getattr(written, "__forward_arg__", written)
        if isinstance(text, str) and "Context[" in text:
            # `or` skips the `X` of `Context[X]`, which may be valid only in a stub.
            written = text.replace("Context[", "Context[object or ")
        try:
            return _is_context(self._evaluate(written, Format.FORWARDREF))
        except Exception:  # `annotation` fails as well, and says why.
            return False

    def _evaluate(self, written: Any, format: Format = Format.VALUE) -> Any:
        if type(written) is type:
            return written
        holder = SimpleNamespace(__annotations__={"value": written})
        module = getattr(self.origin, "__globals__", {})
        nested = "." in getattr(self.origin, "__qualname__", "")
        scope = self.local_names() if nested else {}
        value = get_type_hints(holder, module, scope, include_extras=True, format=format)["value"]
        # An alias may hold a description, and one of a plain type needs no pydantic.
        return value if (meant := unaliased(value)) is value else self._evaluate(meant, format)


def is_async(function: Callable[..., Any]) -> bool:
    """Whether calling `function` starts a coroutine, as far as can be told without calling it."""
    if isinstance(function, partial):
        return is_async(function.func)
    if isinstance(function, Tool) and function.handler:
        return is_async(function.handler)
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def unaliased(annotation: Any) -> Any:
    """What a `type` alias stands for, with its arguments filled in. Any other type is itself."""
    alias = get_origin(annotation) or annotation
    if not isinstance(alias, TypeAliasType):
        return annotation
    return unaliased(filled(alias.__value__, alias.__type_params__, get_args(annotation)))


def filled(value: Any, variables: tuple[Any, ...], arguments: tuple[Any, ...]) -> Any:
    """The type `value`, with `arguments` in place of its type `variables`."""
    if given := dict(zip(variables, arguments, strict=False)):
        if isinstance(value, TypeVar):
            return given.get(value, value)
        if get_origin(value) and (used := getattr(value, "__parameters__", ())):
            return value[tuple(given.get(one, one) for one in used)]
    return value


def read_docstring(doc: str) -> tuple[str, dict[str, str]]:
    r"""A docstring's description, and what it says of each parameter.

    >>> read_docstring("Add.\n\nArgs:\n    a: The first.\n\nNever overflows.")
    ('Add.\n\nNever overflows.', {'a': 'The first.'})
    """
    doc = "\n".join(line.rstrip() for line in doc.splitlines())
    if ":\n" not in doc and "\n:" not in f"\n{doc}" and "---" not in doc:
        return doc, {}
    sections = re.findall(_SECTION, doc)
    if not sections:
        return doc, {}
    description, notes = doc, {}
    for section in sections:
        # The parser knows no "Keyword Args", and takes a first line for a summary.
        parsed = docstring_parser.parse(f"_\n\n{section.removeprefix('Keyword ')}")
        if parsed.meta:  # A section that cannot be read stays in the description.
            description = description.replace(section.rstrip(), "", 1)
        for entry in parsed.params:
            for name in entry.arg_name.split(","):
                notes[name.strip(" *\\")] = " ".join((entry.description or "").split())
    return re.sub(r"\n{3,}", "\n\n", description).strip(), notes


def _layers(function: Any) -> list[Any]:
    layers = [function]
    while True:
        if isinstance(function, partial):
            function = function.func
        elif inspect.ismethod(function):
            function = function.__func__
        elif hasattr(function, "__wrapped__"):
            function = inspect.unwrap(function, stop=lambda inner: isinstance(inner, partial))
        elif inspect.isfunction(type(function).__call__):
            function = type(function).__call__
        else:
            return layers
        layers.append(function)


def _own_doc(thing: Any) -> str | None:
    if inspect.isroutine(thing):
        doc = inspect.getdoc(thing)
        return None if doc == type.__call__.__doc__ else doc
    return None if thing.__doc__ in (None, partial.__doc__) else inspect.cleandoc(thing.__doc__)


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        return list(signature.parameters.values())
    except (TypeError, ValueError) as error:
        raise InputError(
            f"its signature cannot be read ({error}). Wrap it in a function of your own."
        ) from None


def _without_sentinels(annotation: Any) -> Any:
    """`int | MISSING` as `int`: a sentinel marks an absence, which a model writes by omission."""
    meant = unaliased(annotation)
    origin, given = get_origin(meant), get_args(meant)
    if origin is Annotated:
        kept = (_without_sentinels(given[0]), *given[1:])
    elif origin is Union:
        kept = tuple(_without_sentinels(one) for one in given if not isinstance(one, sentinel))
    else:
        return annotation
    return unaliased(origin[kept]) if kept and kept != given else annotation


def _is_context(annotation: Any) -> bool:
    origin = get_origin(annotation := unaliased(annotation))
    if origin in (Annotated, Union, UnionType):
        return any(map(_is_context, get_args(annotation)))
    return (origin or annotation) is Context
