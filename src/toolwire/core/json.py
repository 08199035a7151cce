"""JSON in and out, with the same limits and errors everywhere."""

from typing import Any
lazy import json

import msgspec

JSON = dict[str, Any]

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode


def loads(text: str | bytes) -> Any:
    """Parse JSON. Raises `ValueError` for anything else, nesting past the stack included."""
    try:
        return _decode(text)
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None
    except (msgspec.DecodeError, UnicodeEncodeError) as error:
        # Models do cut an emoji in half. That is legal JSON, which msgspec alone refuses.
        try:
            return _well_formed(json.loads(text, parse_constant=_refuse, parse_float=_finite))
        except json.JSONDecodeError, UnicodeError, RecursionError:
            raise ValueError(str(error)) from None


def dumps(value: Any) -> bytes:
    """Compact UTF-8 JSON, keys in their given order. A lone surrogate becomes U+FFFD."""
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return _encode(_well_formed(value))


def valid_text(text: str) -> str:
    """`text` with each lone surrogate replaced, so that it encodes as UTF-8."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def merge(base: JSON, extra: JSON | None) -> JSON:
    """Lay `extra` over `base`, objects merging at every depth. Only `base` itself is changed.

    >>> merge({"a": {"b": 1}}, {"a": {"c": 2}})
    {'a': {'b': 1, 'c': 2}}
    """
    if extra:
        for key, value in extra.items():
            both_objects = isinstance(value, dict) and isinstance(base.get(key), dict)
            base[key] = merge(dict(base[key]), value) if both_objects else value
    return base


def nested(path: str, value: Any) -> JSON:
    """An object that holds `value` at `path`.

    >>> nested("text/verbosity", "low")
    {'text': {'verbosity': 'low'}}
    """
    key, _, rest = path.partition("/")
    return {key: nested(rest, value) if rest else value}


def _well_formed(value: Any) -> Any:
    match value:
        case str():
            return valid_text(value)
        case dict() | frozendict():
            return {_well_formed(key): _well_formed(item) for key, item in value.items()}
        case list() | tuple():
            return [_well_formed(item) for item in value]
        case msgspec.Struct():
            return _well_formed(msgspec.to_builtins(value))
    return value


def _refuse(literal: str) -> float:
    raise ValueError(f"{literal} is not a JSON number")


def _finite(literal: str) -> float:
    number = float(literal)
    return _refuse(literal) if abs(number) == float("inf") else number
