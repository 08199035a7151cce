"""Any type that pydantic knows, as a lean schema and a way to build instances."""

from collections.abc import Mapping
from typing import Any, TypedDict, cast

from pydantic import ConfigDict, PydanticUndefinedAnnotation, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import SchemaError, SchemaValidator

from toolwire.core.errors import InputError
from toolwire.core.json import JSON, dumps
from toolwire.core.tools import Context
from toolwire.schema.descriptions import texts_by_node
from toolwire.schema.nodes import pointer
from toolwire.schema.problems import Invalid, Problem

_LOCAL_TIME = r"^\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?$"
_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}


class RichType:
    """An object with these annotated `fields`. `names` helps to resolve postponed annotations."""

    def __init__(self, fields: Mapping[str, Any], names: Mapping[str, Any]) -> None:
        try:
            # Unlike a model's fields, a TypedDict's keys can be `schema`, `_id` or `model_config`.
            holder = cast(Any, TypedDict)("Fields", dict(fields))
            holder.__pydantic_config__ = ConfigDict(defer_build=True)
            adapter: TypeAdapter[Any] = TypeAdapter(holder)
            adapter.rebuild(_types_namespace=dict(names))
            generator = _LeanSchema()
            generator.texts = texts_by_node(holder, adapter.core_schema, names)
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
        if issubclass(schema["cls"], Context):  # Or else the model could say who is asking.
            raise TypeError("a Context must be a parameter by itself, and have no subclass")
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
