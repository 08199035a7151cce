"""The texts in `Annotated`, matched with the nodes of pydantic's core schema."""

from annotationlib import Format
from collections.abc import Iterable, Mapping
from dataclasses import InitVar
from itertools import zip_longest
from types import NoneType
from typing import (
    Annotated,
    Any,
    Final,
    NewType,
    NotRequired,
    ReadOnly,
    Required,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import msgspec
from pydantic.fields import FieldInfo
from pydantic_core import MISSING

from toolwire.core.errors import InputError
from toolwire.schema.plain_types import text_of
from toolwire.schema.signature import filled, unaliased

_QUALIFIERS = (Annotated, Required, NotRequired, ReadOnly, Final)
#: The keys under which a core schema holds another for the same value.
_WRAPPED = ("schema", "json_schema", "lax_schema", "strict_schema")


def texts_by_node(annotation: Any, schema: Any, names: Mapping[str, Any]) -> dict[int, str]:
    """The texts of every `Annotated` in `annotation`, by the `id` of a node of the core `schema`.

    pydantic keeps no trace of them, and a model's core schema is its own and must not be changed.
    """
    definitions = {one["ref"]: one for one in schema.get("definitions", ())}
    texts, seen, pending = {}, set(), [(annotation, schema)]
    while pending:
        written, core = pending.pop()
        written, text = _bare(written)
        if text:
            texts[id(core)] = text
        if id(core) not in seen:
            seen.add(id(core))
            target = definitions.get(core.get("schema_ref"))
            pending += [(written, target)] if target else _parts(written, core, names)
    return texts


def _bare(written: Any) -> tuple[Any, str | None]:
    """A type without what is wrapped around it, and its text unless a `Field` describes it."""
    written = unaliased(written)
    if isinstance(written, InitVar | NewType):
        return _bare(written.type if isinstance(written, InitVar) else written.__supertype__)
    if get_origin(written) not in _QUALIFIERS:
        return written, None
    base, *marks = get_args(written)
    base, text = _bare(base)
    if any(isinstance(mark, msgspec.Meta) for mark in marks):
        raise InputError("a msgspec.Meta is not read, so put a pydantic.Field in its place")
    if any(isinstance(mark, FieldInfo) and mark.description for mark in marks):
        return base, None
    return base, next(filter(None, map(text_of, reversed(marks))), text)


def _parts(written: Any, core: Any, names: Mapping[str, Any]) -> Iterable[tuple[Any, Any]]:
    """The core schemas directly within `core`, each with the type that it was made from."""
    arguments = get_args(written)
    members = [one for one in arguments if one is not NoneType and one is not MISSING]
    match core:
        case {"type": "nullable" | "missing-sentinel", "schema": inner} if len(members) == 1:
            return [(members[0] if get_origin(written) is Union else written, inner)]
        case {"type": "model" | "dataclass" | "typed-dict" | "named-tuple", "cls": cls}:
            return _fields(cls, arguments, core, names)
        case {"choices": dict(tagged)}:
            inner = list({id(one): one for one in tagged.values()}.values())
        case {"choices": choices}:
            inner = [one[0] if isinstance(one, tuple) else one for one in choices]
        case {"items_schema": items} | {"type": "counter", "keys_schema": items}:
            inner = items if isinstance(items, list) else [items]
        case {"keys_schema": keys}:
            inner = [keys, core.get("values_schema", {})]
        case _:
            inner = [core[key] for key in _WRAPPED if key in core] + core.get("steps", [])
            return [(written, one) for one in inner]
    given = members if "choices" in core else [one for one in arguments if one is not ...]
    # Where they do not line up, as in a type that makes its own schema, only classes are read.
    return zip_longest(given if len(given) == len(inner) else (), inner)


def _fields(
    cls: Any, arguments: tuple[Any, ...], core: Any, names: Mapping[str, Any]
) -> Iterable[tuple[Any, Any]]:
    if getattr(cls, "__pydantic_fields_complete__", None) is True:
        hints = {name: field.rebuild_annotation() for name, field in cls.model_fields.items()}
    else:
        scope = {**names, **vars(cls)}
        hints = get_type_hints(cls, None, scope, include_extras=True, format=Format.FORWARDREF)
    if core.get("root_model"):
        return [(hints["root"], core["schema"])]
    while "schema" in core:
        core = core["schema"]
    fields = core.get("fields", {})
    named = fields.items() if isinstance(fields, dict) else ((one["name"], one) for one in fields)
    parts = [(hints.get(name), one["schema"]) for name, one in named]
    parts.append((getattr(cls, "__extra_items__", None), core.get("extras_schema", {})))
    variables = getattr(cls, "__parameters__", ())
    return [(filled(hint, variables, arguments), one) for hint, one in parts]
