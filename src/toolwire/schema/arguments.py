"""A signature as a schema, and valid JSON as the keyword arguments that it describes."""

import sys
from collections.abc import Callable
from inspect import Parameter
from types import NoneType
from typing import Annotated, Any, NewType, NotRequired, Union, Unpack, get_args, get_origin

import msgspec

from toolwire.core.errors import InputError
from toolwire.core.json import JSON, loads
from toolwire.schema.plain_types import plain_type, text_of
from toolwire.schema.problems import Invalid, Problem
from toolwire.schema.signature import Signature, unaliased
lazy from toolwire.schema.rich_types import RichType


class Arguments:
    """The parameters that a model fills in. `notes` are their descriptions in the docstring."""

    def __init__(self, signature: Signature, notes: dict[str, str], *, skip_first: bool) -> None:
        self.context_parameter: str | None = None
        self._plain: dict[str, Callable[[Any], Any]] = {}
        self._rich: RichType | None = None
        self._other: Callable[[Any], Any] | None = None
        self.schema: JSON = {
            "type": "object",
            "properties": {},
            "required": [],
            "additionalProperties": False,
        }
        shown: list[tuple[Parameter, Any]] = []
        for parameter in signature.parameters[skip_first:]:
            _check_kind(parameter)
            if signature.is_context(parameter):
                if self.context_parameter:
                    raise InputError("it has two Context parameters. Keep one.")
                self.context_parameter = parameter.name
            elif parameter.kind is parameter.VAR_KEYWORD:
                self._allow_others(parameter, signature)
            else:
                shown.append((parameter, signature.annotation(parameter)))
        self._describe(shown, notes, signature)

    def bind(self, args: JSON) -> dict[str, Any]:
        """Valid JSON as keyword arguments, which share nothing mutable with it."""
        keywords, rest = {}, {}
        for name, value in args.items():
            build = self._plain.get(name)
            if build is None and name not in self.schema["properties"]:
                build = self._other
            if build is None:
                rest[name] = value
                continue
            try:
                keywords[name] = build(value)
            except OverflowError:
                raise Invalid([Problem(f"/{name}", "a number that fits in a float")]) from None
        if self._rich:
            keywords.update(self._rich.build(rest))
        return keywords

    def _allow_others(self, parameter: Parameter, signature: Signature) -> None:
        annotation = signature.annotation(parameter)
        if get_origin(annotation) is Unpack:
            raise InputError(
                f"the keys of **{parameter.name}: Unpack[...] are not read as parameters. "
                "Name each one in the signature, or take one parameter whose type is the TypedDict."
            )
        plain = plain_type(annotation)
        if plain is None:
            raise InputError(
                f"**{parameter.name} can hold only JSON's own types. "
                "Name each parameter, or take one that is a dict."
            )
        self._other = plain.build
        self.schema["additionalProperties"] = plain.schema or True

    def _describe(
        self, shown: list[tuple[Parameter, Any]], notes: dict[str, str], signature: Signature
    ) -> None:
        schemas, fields = {}, {}
        for parameter, written in shown:
            name = parameter.name
            annotation, note = _without_note(written)
            notes = {**notes, name: note} if note else notes
            if _is_field(parameter.default):
                fields[name] = Annotated[annotation, parameter.default]
            elif plain := plain_type(annotation):
                schemas[name] = (name, plain.schema)
                self._plain[name] = plain.build
            elif parameter.default is parameter.empty:
                fields[name] = annotation
            else:
                fields[name] = NotRequired[annotation]
        required = {p.name for p, _ in shown if p.name in schemas and p.default is p.empty}
        if fields:
            self._rich = _rich_type(fields, signature)
            rich = self._rich.schema
            if len(rich["properties"]) != len(fields) or rich["properties"].keys() & schemas:
                raise InputError("each parameter needs a name of its own in the schema.")
            # A property goes by its alias, if it has one.
            schemas.update(zip(fields, rich["properties"].items(), strict=True))
            required.update(rich.get("required", ()))
            if "$defs" in rich:
                self.schema["$defs"] = rich["$defs"]
        for parameter, _ in shown:
            key, schema = schemas[parameter.name]
            schema = {**schema, **_default(parameter.default, schema)}
            if note := notes.get(parameter.name):
                schema.setdefault("description", note)
            self.schema["properties"][key] = schema
            if key in required:
                self.schema["required"].append(key)
        if self._other:
            # Else a model could replace, through `**kwargs`, what was hidden from it.
            hidden = signature.names - self.schema["properties"].keys()
            if hidden:
                self.schema["propertyNames"] = {"not": {"enum": sorted(hidden)}}
        if not self.schema["required"]:
            del self.schema["required"]


def _check_kind(parameter: Parameter) -> None:
    if parameter.kind is parameter.VAR_POSITIONAL:
        raise InputError(
            f"a model names every argument, so it cannot fill *{parameter.name}. Take a list "
            "instead or, if this is a decorator's wrapper, give it functools.wraps."
        )
    if parameter.kind is parameter.POSITIONAL_ONLY:
        raise InputError(
            f"a model names every argument, but {parameter.name!r} is positional-only. "
            "Remove the `/`, or wrap the function in one of your own."
        )


def _without_note(annotation: Any) -> tuple[Any, str | None]:
    """Take the description out of `Annotated[T, "..."]` or `Annotated[T, Doc("...")]`."""
    if get_origin(annotation) is Union:
        first, *others = (one for one in get_args(annotation) if one is not NoneType)
        base, text = (first, None) if others else _without_note(unaliased(first))
        return (base | None, text) if text else (annotation, None)
    if get_origin(annotation) is not Annotated:
        return annotation, None
    base, *marks = get_args(annotation)
    meant = base.__supertype__ if isinstance(base, NewType) else unaliased(base)
    if get_origin(meant) is Annotated:  # Flattened, so that the outer text comes last.
        return _without_note(Annotated[meant, *marks])
    note, kept = None, []
    for mark in marks:
        if (text := text_of(mark)) is not None:
            note = text
        else:
            kept.append(mark)
    return (Annotated[base, *kept] if kept else base), note


def _is_field(default: Any) -> bool:
    fields = sys.modules.get("pydantic.fields")
    return fields is not None and isinstance(default, fields.FieldInfo)


def _rich_type(fields: dict[str, Any], signature: Signature) -> RichType:
    names = signature.local_names()
    try:
        return RichType(fields, names)
    except InputError:
        for name, annotation in fields.items():
            try:
                RichType({name: annotation}, names)
            except InputError as error:
                raise InputError(
                    f"a model cannot write {name!r} as JSON ({error}). Change its type, or supply "
                    "it yourself through functools.partial or a Context parameter."
                ) from None
        raise


def _default(value: Any, schema: JSON) -> JSON:
    """The `default` keyword, unless the value only marks an absence or has no JSON form."""
    if value is None:
        branches = schema.get("anyOf", [schema])
        nullable = any(
            not branch or branch.get("type") == "null" or None in branch.get("enum", ())
            for branch in branches
        )
        return {"default": None} if nullable else {}
    if value is Parameter.empty or _is_field(value) or isinstance(value, bytes):
        return {}
    try:
        # Sorted, as a set's order would differ between processes and spoil prompt caches.
        written = loads(msgspec.json.encode(value, enc_hook=_model_as_json, order="deterministic"))
    except TypeError, ValueError, AttributeError, RecursionError:
        return {}
    return {} if written is None else {"default": written}


def _model_as_json(model: Any) -> Any:
    return model.model_dump(mode="json", by_alias=True)
