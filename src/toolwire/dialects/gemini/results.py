"""A result's text as the object that `functionResponse.response` must be, and back.

An object is sent as it is. Anything else goes under `output`, and a failure under `error`. Where
a decoded response would not come out the same way, its shape is recorded: `whole` (not wrapped),
`value` (wrapped JSON) or `text` (wrapped, and not to be parsed).
"""

import re
from typing import Any

from toolwire.core.json import JSON, dumps, loads
from toolwire.dialects.sdk_objects import exact_text

_DIGITS_TO_ZERO = bytes.maketrans(b"123456789.", b"0" * 10)
_NUMBERS = re.compile(r'"(?:[^"\\]++|\\.)*+"|(\d[\d.]{15,}(?:[eE][-+]?\d+)?)|[\d.]++')


def read_response(response: Any) -> tuple[str, bool, str | None]:
    """Its text, whether it reports a failure, and its shape.

    >>> read_response({"error": "No such city."})
    ('No such city.', True, None)
    """
    if not isinstance(response, dict):
        response = {} if response is None else {"output": response}
    if len(response) == 1:
        [(key, value)] = response.items()
        if key == "output" or (key == "error" and value not in (None, False)):
            if isinstance(value, str):
                return value, key == "error", "text" if _opens_json(value) else None
            return exact_text(value), key == "error", "value"
    return exact_text(response), bool(response.get("error")), "whole"


def write_response(text: str, is_error: bool, shape: str | None, has_media: bool) -> JSON:
    """The response that says `text`.

    >>> write_response("[1, 2]", False, None, False)
    {'output': [1, 2]}
    """
    key = "error" if is_error else "output"
    if shape == "text" or not (shape or _opens_json(text)):
        return {key: text}
    try:
        value = loads(text)
    except ValueError:
        return {key: text}
    # Gemini reads a `$ref` key as the name of a media part, and every number as a double.
    if (not (shape and has_media) and _refers(text, value)) or (not shape and _rounds(text)):
        return {key: text}
    if isinstance(value, dict) and shape != "value":
        unambiguous = not (is_error or "output" in value or "error" in value)
        if shape or unambiguous:
            return value
    return {key: value}


def _opens_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "["))


def _refers(text: str, value: Any) -> bool:
    return ("$" in text or "\\u0024" in text) and b'"$ref":' in dumps(value)


def _rounds(text: str) -> bool:
    """Whether JSON `text` holds a number that a double would change."""
    # Far quicker than the search, and nearly always enough.
    if b"0" * 16 not in text.encode(errors="replace").translate(_DIGITS_TO_ZERO):
        return False
    return any(
        len(number) > 16 or int(number) > 2**53
        if number.isdigit()
        else repr(float(number)) != number
        for number in filter(None, _NUMBERS.findall(text))
    )
