"""A handler's return value as something that any provider accepts."""

from collections.abc import Iterator, Mapping
from typing import Any
lazy import reprlib

import msgspec

from toolwire.core.json import dumps, valid_text
from toolwire.core.messages import Media, Text

Parts = tuple[Text | Media, ...]


def render(value: Any, limit: int) -> Parts:
    """Text stays text, `Media` stays media, and the rest is JSON. This never fails.

    >>> render({"ratio": float("nan")}, 100)[0].text
    '{"ratio":null}'
    >>> render("abcdef", 3)[0].text
    'abc [truncated: the first 3 of 6 characters]'
    """
    if isinstance(value, str):
        return (Text(cut(valid_text(value), limit)),)
    if isinstance(value, Media):
        return (value,)
    if isinstance(value, (list, tuple)) and any(isinstance(item, Media) for item in value):
        rest = [item for item in value if not isinstance(item, Media)]
        words = render(rest[0] if len(rest) == 1 else rest, limit) if rest else ()
        return (*words, *(item for item in value if isinstance(item, Media)))
    text = encode(value).decode()
    # Cut JSON is no JSON, so what is left of it goes inside a string.
    return (Text(dumps(cut(text, limit)).decode() if len(text) > limit else text),)


def cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[:limit]} [truncated: the first {limit:,} of {len(text):,} characters]"


def encode(value: Any) -> bytes:
    """Valid JSON for any value, since failing here would hide an effect that has happened."""
    try:
        return dumps(msgspec.to_builtins(value, enc_hook=_simpler))
    except Exception:
        # Such as a cycle, or keys that are tuples. reprlib survives a broken __repr__ too.
        writer = reprlib.Repr()
        writer.__dict__.update({name: 10**9 for name in vars(writer) if name.startswith("max")})
        writer.maxlevel = 8
        return dumps(writer.repr(value))


def _simpler(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if isinstance(value, Mapping) or hasattr(value, "keys"):
        return dict(value)
    for builtin in (int, float):
        if isinstance(value, builtin):
            return builtin(value)
    if isinstance(value, Iterator) or (hasattr(value, "__len__") and not isinstance(value, str)):
        return list(value)
    return str(value)
