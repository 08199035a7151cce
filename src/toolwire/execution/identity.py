"""When two calls are the same call."""

import dataclasses
import datetime
import decimal
import enum
from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

import msgspec

from toolwire.core.json import JSON

_AS_THEY_ARE = frozenset({str, int, bool, type(None)})
_sorted_json = msgspec.json.Encoder(order="deterministic").encode


def identity(name: str, args: JSON) -> str:
    """A digest that is the same for equal arguments, however they were spelt.

    Raises `TypeError` for a value that it might take for a different one, such as a hidden secret.

    >>> from decimal import Decimal
    >>> identity("pay", {"b": 5.0, "a": Decimal("1.50")}) == identity("pay", {"a": 1.5, "b": 5})
    True
    """
    return blake2b(_sorted_json((name, _canonical(args))), digest_size=16).hexdigest()


def _canonical(value: Any) -> Any:
    if type(value) in _AS_THEY_ARE:
        return value
    match value:
        case list() | tuple():
            return [*map(_canonical, value)]
        case dict() | Mapping():
            return {
                key if type(key) is str else repr(_canonical(key)): (
                    item if type(item) in _AS_THEY_ARE else _canonical(item)
                )
                for key, item in value.items()
            }
        case set() | frozenset():
            return sorted(map(_canonical, value), key=_sorted_json)
        case enum.Enum():
            return _canonical(value.value)
        case float():
            return int(value) if value.is_integer() else value
        case decimal.Decimal():
            fits = decimal.Decimal(repr(number := float(value))) == value
            return _canonical(number) if fits else str(value)
        case datetime.datetime() if value.tzinfo:
            return value.astimezone(datetime.UTC).isoformat()
        case datetime.date() | datetime.time() | datetime.timedelta() | bytes():
            return repr(value)
    if type(value).__module__ == "uuid":
        return str(value)
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return _canonical([fields, type(value).__name__])
    if hasattr(value, "model_dump"):
        return _canonical([dict(value), value.__pydantic_private__, type(value).__name__])
    raise TypeError(f"two values of type {type(value).__name__} cannot be compared")
