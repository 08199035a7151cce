"""A request's bytes as JSON, within the limits of nesting."""

from typing import Any

import msgspec

from toolwire.core.errors import BadRequestError
from toolwire.core.json import JSON, dumps, loads

MAX_DEPTH = 200
MAX_CONTAINERS = 1_000_000

_OTHER_BYTES = bytes(set(range(256)) - set(b'"[{'))
#: Beside one of these, the text of `tools` does not say all that there is to know of the tools.
_READ_WITH_TOOLS = frozenset({"mcp_servers", "functions"})
_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def split_tools(data: bytes) -> tuple[bytes, bytes]:
    """The body without its tools, and their text, which seldom changes and need not be read again.

    >>> split_tools(b'{"tools": [{"name": "now"}], "model": "a"}')
    (b'{"model":"a"}', b'[{"name": "now"}]')
    """
    try:
        fields = _fields(data)
    except ValueError, RecursionError:
        return data, b""  # `parse_body` says what is wrong, or else copes with it.
    if not _READ_WITH_TOOLS.isdisjoint(fields):
        return data, b""
    tools = fields.pop("tools", b"")
    return dumps(fields), bytes(tools)


def parse_body(data: bytes) -> JSON:
    """The JSON object in `data`. Raises `BadRequestError` for anything else, or past a limit."""
    brackets = data.count(b"{") + data.count(b"[")
    if brackets > MAX_CONTAINERS and _containers(data) > MAX_CONTAINERS:
        text = f"The body has over {MAX_CONTAINERS:,} objects and arrays, which is the limit."
        raise BadRequestError(text, status=413)
    try:
        body = loads(data)
    except ValueError as error:
        raise BadRequestError(f"The body is not valid JSON: {error}.") from None
    if not isinstance(body, dict):
        raise BadRequestError("The body must be a JSON object.")
    level: list[Any] = [body] if brackets > MAX_DEPTH else []
    for _ in range(MAX_DEPTH):
        if not level:
            break
        level = [
            value
            for node in level
            for value in (node.values() if type(node) is dict else node)
            if type(value) is dict or type(value) is list
        ]
    if level:
        raise BadRequestError(f"The body is nested too deeply. The limit is {MAX_DEPTH} levels.")
    return body


def _containers(data: bytes) -> int:
    r"""How many objects and arrays the JSON text holds, without building any.

    >>> _containers(rb'[{"a": "[\"[\\"}, []]')
    3
    """
    marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _OTHER_BYTES)
    return sum(map(len, marks.replace(b'""', b"").split(b'"')[::2]))
