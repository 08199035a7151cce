"""Any type that pydantic knows, as a lean schema and a way to build instances."""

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
    TypedDict,
    Union,
    cast,
    get_args,
    get_origin,
    get_type_hints,
)

from pydantic import ConfigDict, PydanticUndefinedAnnotation, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import MISSING, SchemaError, SchemaValidator

from toolwire.core.errors import InputError
from toolwire.core.json import JSON, dumps
from toolwire.core.tools import Context
from toolwire.schema.nodes import pointer
from toolwire.schema.plain_types import text_of
from toolwire.schema.problems import Invalid, Problem
from toolwire.schema.signature import filled, unaliased

_LOCAL_TIME = r"^\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?$"
_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}
_QUALIFIERS = (Annotated, Required, NotRequired, ReadOnly, Final)
#: The keys under which a core schema holds another for the same value.
_WRAPPED = ("schema", "json_schema", "lax_schema", "strict_schema")


class RichType:
    """An object with these annotated `fields`. `names` helps to resolve postponed annotations."""

    def __init__(self, fields: Mapping[str, Any], names: Mapping[str, Any]) -> None:
        # Unlike a model's fields, a TypedDict's keys can be `schema`, `_id` or `model_config`.
        holder = cast(Any, TypedDict)("Fields", dict(fields))
        holder.__pydantic_config__ = ConfigDict(defer_build=True)
        try:
            adapter: TypeAdapter[Any] = TypeAdapter(holder)
            adapter.rebuild(_types_namespace=dict(names))
            generator = _LeanSchema()
            generator.texts = _texts(holder, adapter.core_schema, names)
            self.schema: JSON = generator.generate(adapter.core_schema)
            self._validator = adapter.validator
            if generator.saw_iterable:
                self._validator = SchemaValidator(_with_lists(adapter.core_schema))
        except PydanticUndefinedAnnotation as error:
            raise InputError(f"{error.message}; define it first, at module level") from None
        except (TypeError, RuntimeError, ValueError, SchemaError) as error:
            # What follows the first sentence is advice on configuring pydantic.
            raise InputError(str(error).split("\n")[0].split(". ")[0].rstrip(".")) from None

    def build(self, value: JSON) -> dict[str, Any]:
        """Each field's instance. Raises `Invalid` if one of the types' own validators objects."""
        try:
            # As JSON, so that a strict model still takes a date from a string.
            fields: dict[str, Any] = self._validator.validate_json(dumps(value))
        except ValidationError as error:
            problems = [
                Problem(_pointer(value, one["loc"]), one["msg"].removeprefix("Value error, "))
                for one in error.errors(include_url=False)
            ]
            raise Invalid(problems) from None
        return fields


class _LeanSchema(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012
    saw_iterable = False
    texts: dict[int, str]

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: JSON, parent_key: str | None = None) -> JSON:
        return value

    def model_schema(self, schema: Any) -> JSON:
        return _tidy(super().model_schema(schema), schema)

    def dataclass_schema(self, schema: Any) -> JSON:
        if schema["cls"] is Context:  # Or else the model could say who is asking.
            raise TypeError("a Context must be a parameter by itself, not inside another type")
        return _tidy(super().dataclass_schema(schema), schema)

    def typed_dict_schema(self, schema: Any) -> JSON:
        return _tidy(super().typed_dict_schema(schema), schema)

    def generate_inner(self, schema: Any) -> JSON:
        generated = super().generate_inner(schema)
        if schema.get("type") == "enum":  # An enum gets its title after `enum_schema`.
            _tidy(self.resolve_ref_schema(generated), schema)
        # On a union or after a validator, pydantic leaves a bound under its own name.
        for own, standard in _BOUNDS.items():
            if type(generated.get(own)) in (int, float):
                generated[standard] = generated.pop(own)
        if text := self.texts.get(id(schema)):
            return {**generated, "description": generated.get("description", text)}
        return generated

    def _named_required_fields_schema(self, named_required_fields: Any) -> JSON:
        generated = super()._named_required_fields_schema(named_required_fields)
        if self._config.validate_by_name or self._config.populate_by_name:
            return generated
        for name, _, field in named_required_fields:
            # For a path, pydantic shows the field's name and then does not read it.
            paths = field.get("validation_alias")
            shown = name in generated["properties"] and self._get_alias_name(field, name) == name
            if shown and isinstance(paths, list) and paths != [name] and [name] not in paths:
                raise ValueError(
                    f"the field {name!r} is read only through an AliasPath; "
                    f"give it validation_alias=AliasChoices({name!r}, AliasPath(...))"
                )
        return generated

    def generator_schema(self, schema: Any) -> JSON:
        self.saw_iterable = True
        return super().generator_schema(schema)

    def dict_schema(self, schema: Any) -> JSON:
        generated = super().dict_schema(schema)
        if schema.get("keys_schema", {}).get("type") == "int":
            generated["propertyNames"] = {"pattern": "^-?[0-9]+$"}
        if text := self.texts.get(id(schema.get("keys_schema"))):
            generated.setdefault("propertyNames", {}).setdefault("description", text)
        return generated

    def is_subclass_schema(self, schema: Any) -> JSON:
        return self.handle_invalid_for_json_schema(schema, "a class")

    def datetime_schema(self, schema: Any) -> JSON:
        # The format `date-time` demands the very offset that a naive datetime refuses.
        if schema.get("tz_constraint") == "naive":
            return {"type": "string", "pattern": _LOCAL_TIME}
        return super().datetime_schema(schema)


def _texts(annotation: Any, schema: Any, names: Mapping[str, Any]) -> dict[int, str]:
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


def _with_lists(core: Any) -> Any:
    """A copy of a core schema that reads each `Iterable` as a list.

    pydantic gives a one-time iterator, and picks a union's member before it has seen an item.
    """
    if type(core) in (list, tuple):
        return type(core)(map(_with_lists, core))
    if type(core) is not dict:
        return core
    copy = {key: _with_lists(value) for key, value in core.items()}
    lazy = core.get("type") == "generator" and "items_schema" in core
    return copy | {"type": "list"} if lazy else copy


def _tidy(schema: JSON, source: Any) -> JSON:
    """Drop a title that only repeats the class's name, and refuse keys that would be ignored."""
    cls = source.get("cls")
    if schema.get("title") == getattr(cls, "__name__", None):
        schema.pop("title", None)
    config = getattr(cls, "model_config", None) or getattr(cls, "__pydantic_config__", {})
    if "properties" in schema and "extra" not in config:
        schema.setdefault("additionalProperties", False)
    return schema


def _pointer(value: Any, location: tuple[Any, ...]) -> str:
    """`location` as a JSON Pointer, without the steps that only name a union's member."""
    path = ""
    for step in location:
        keys = range(len(value)) if isinstance(value, list) else value
        if isinstance(value, dict | list) and step in keys:
            value = value[step]
            path = pointer(path, step)
    return path
