"""When two calls are the same call."""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import enum
from collections.abc import Mapping
from typing import Any

import msgspec

from toolwire.core.json import JSON

_sorted_json = msgspec.json.Encoder(order="deterministic").encode


def identity(name: str, args: JSON) -> str:
    """A digest that is the same for equal arguments, however they were spelt.

    >>> from decimal import Decimal
    >>> identity("pay", {"b": 5.0, "a": Decimal("1.50")}) == identity("pay", {"a": 1.5, "b": 5})
    True
    """
    from hashlib import blake2b

    return blake2b(_sorted_json((name, _canonical(args))), digest_size=16).hexdigest()


def _canonical(value: Any) -> Any:
    if value is None or type(value) in (str, int, bool):
        return value
    match value:
        case Mapping():
            return {str(key): _canonical(item) for key, item in value.items()}
        case list() | tuple():
            return [_canonical(item) for item in value]
        case set() | frozenset():
            return sorted(map(_canonical, value), key=_sorted_json)
        case enum.Enum():
            return _canonical(value.value)
        case float() | decimal.Decimal():
            return int(value) if float(value).is_integer() else float(value)
        case datetime.datetime() if value.tzinfo:
            return value.timestamp()
    if dataclasses.is_dataclass(value):
        return {f.name: _canonical(getattr(value, f.name, None)) for f in dataclasses.fields(value)}
    return _canonical(dict(value)) if hasattr(value, "model_dump") else str(value)
