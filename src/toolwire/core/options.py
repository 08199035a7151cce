"""Checking the options that callers pass, so that a mistake is named where it is made."""

from typing import Annotated, Any

import msgspec

from toolwire.core.errors import InputError

Count = Annotated[int, msgspec.Meta(gt=0)]
Amount = Annotated[float, msgspec.Meta(gt=0)]


def typed(name: str, value: Any, kind: Any) -> Any:
    """`value` as a `kind`. The error never quotes it, since it may be a secret."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{name} has the wrong type or value: {error}.") from None


def require(kind: Any, **options: Any) -> None:
    for name, value in options.items():
        typed(name, value, kind)
