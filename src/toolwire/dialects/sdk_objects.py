"""The official SDKs' objects, as the wire JSON that they stand for."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from math import isfinite
from typing import Any

import msgspec

from toolwire.core.errors import InputError
from toolwire.core.json import dumps
from toolwire.dialects.guards import MISSHAPEN, fault
from toolwire.schema.nodes import pointer

# The classes by which the official SDKs mark an argument as not given.
_UNSET = frozenset({"Omit", "NotGiven"})
# What the official SDKs add to a reply for their users.
_SDK_ADDITIONS = {
    "parsed": True,
    "sdk_http_response": True,
    "automatic_function_calling_history": True,
    "parsed_output": True,
    "content": {"__all__": {"parsed_output"}},
}
# In MessagePack, the byte that opens a float, and a float whose exponent is all ones.
_FLOAT = 0xCB
_NOT_FINITE = rb"\xcb[\x7f\xff][\xf0-\xff]"


def plain(value: Any) -> Any:
    """A copy of `value` as wire JSON, whatever objects of the official SDKs it holds."""
    try:
        return msgspec.to_builtins(value, enc_hook=_dump, str_keys=True)
    except MISSHAPEN as error:
        reason = fault(error) if isinstance(error, RecursionError) else error
        raise InputError(
            f"The payload is not JSON or an official SDK's object: {reason}."
        ) from None


def finite[T](value: T) -> T:
    """`value`. Raises `InputError` if it holds NaN or an infinity.

    JSON would hold null in their place. MessagePack keeps them, and is quicker than a walk.
    """
    try:
        if _FLOAT not in (packed := _pack(value)) or not re.search(_NOT_FINITE, packed):
            return value
    except MISSHAPEN:
        pass  # Such as a lone surrogate or a huge integer, which JSON can hold.
    pending = [("", plain(value))]
    while pending:
        path, item = pending.pop()
        if isinstance(item, dict | list | tuple):
            inside = item.items() if isinstance(item, dict) else enumerate(item)
            pending += reversed([(pointer(path, key), each) for key, each in inside])
        elif isinstance(item, float) and not isfinite(item):
            raise InputError(
                f"{path} is {item}, which JSON cannot hold. Remove it, or give a finite number."
            )
    return value


def exact_text(value: Any) -> str:
    """`value` as JSON text. Raises `InputError` rather than write null for a number."""
    if "null" in (text := dumps(value).decode()):
        finite(value)
    return text


def ignoring_unset[T](read: Callable[..., T], value: Any, *rest: Any) -> T:
    """`read(value, *rest)`, less each field, at any depth, that an SDK marks as not given.

    `read` must refuse what is not JSON, as `plain` does, so marks are sought only after that.
    """
    try:
        return read(value, *rest)
    except InputError:
        given = value
        with suppress(RecursionError):
            if (lighter := _given(value)) != value:
                given = lighter
        if given is value:
            raise
    return read(given, *rest)


def _given(value: Any) -> Any:
    if isinstance(value, dict):
        return {k: _given(v) for k, v in value.items() if type(v).__name__ not in _UNSET}
    if isinstance(value, list):
        return [_given(item) for item in value]
    return tuple(map(_given, value)) if isinstance(value, tuple) else value


def wire_json(value: Any) -> bytes:
    """`plain(value)` as text, without making the copy where there is no need."""
    try:
        return dumps(value)
    except MISSHAPEN:
        return dumps(plain(value))


def _dump(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, type):
        raise TypeError(
            f"it holds the class {value.__name__}. Write its JSON Schema in its place, as the "
            "request's dialect spells one (pydantic gives it by `model_json_schema()`)"
        )
    if callable(value) and (name := getattr(value, "__name__", None)):
        raise TypeError(
            f"it holds the function {name}. Put its declaration in its place: "
            f"`convert([tool({name})], DIALECT).payload` gives that"
        )
    if not hasattr(value, "model_dump"):
        raise TypeError(f"it holds a value of type {type(value).__name__}")
    wire = value.model_dump(
        by_alias=True, exclude_unset=True, exclude_none=True, exclude=_SDK_ADDITIONS, warnings=False
    )
    # A class such as Google's `ModelContent` has its role as a default, which counts as unset.
    return {"role": role, **wire} if isinstance(role := getattr(value, "role", None), str) else wire


_pack = msgspec.msgpack.Encoder(enc_hook=_dump).encode
