"""Payloads as callers hold them, read into our data. A wrong shape gives one of our errors."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from itertools import islice
from typing import Any

from msgspec import Struct, ValidationError

from toolwire.core.errors import BadReplyError, InputError
from toolwire.core.json import JSON, loads, valid_text
from toolwire.core.messages import Message
from toolwire.core.replies import Reply
from toolwire.core.requests import OutputFormat, Request, Settings
from toolwire.core.tools import ToolChoice
from toolwire.dialects.codec import Codec, codec
from toolwire.dialects.detection import messages_dialect, reply_dialect, request_dialect
from toolwire.dialects.failures import raise_explained, raise_reported
from toolwire.dialects.guards import MISSHAPEN, check_tools, check_types, checked, fault, unreadable
from toolwire.dialects.sdk_objects import plain
from toolwire.dialects.sse import SSEParser
from toolwire.dialects.streams import ReplyReader
from toolwire.dialects.wire import frame

_MOST_SUSPECTS = 100
_TOO_DEEP = "The reply is nested too deeply to read."
_BLANKS: tuple[Any, ...] = (None, "", [])
_ANSWER_FIELDS = ("choices", "output", "content", "candidates")


class _RequestFields(Struct, array_like=True):
    """A struct, since msgspec reads any other type's annotations anew at each check."""

    model: str | None
    choice: ToolChoice | None
    output: OutputFormat | None
    settings: Settings
    cache: JSON | None


def parse(body: Any, dialect: str | None = None) -> Reply:
    """Read a model's reply: a dict, JSON or SSE as text or bytes, or an official SDK's object.

    A list or iterator of a stream's events will do too. Raises `ProviderError` if the body
    reports an error, is cut short or cannot be read.

    >>> parse({"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}).text
    'Hi'
    """
    if dialect is not None:
        codec(dialect)
    if isinstance(body, (bytes, str, bytearray, memoryview)):
        data = valid_text(body).encode() if isinstance(body, str) else bytes(body)
        data = data.removeprefix(b"\xef\xbb\xbf")
        try:
            body = loads(data)
        except ValueError as error:
            if "too deeply" in str(error):
                raise BadReplyError(_TOO_DEEP) from None
            return _parse_stream(data, dialect)
    elif hasattr(body, "__next__"):
        body = plain(list(body))
    else:
        body = plain(body)
    if isinstance(body, (list, tuple)):
        return _parse_stream(b"".join(map(frame, body)), dialect)
    if not isinstance(body, dict):
        raise BadReplyError(f"A reply is a JSON object or an event stream, not {body!r:.60}.")
    try:
        raise_reported(body)
        if not any(map(body.get, _ANSWER_FIELDS)):
            raise_explained(body)
    except RecursionError:
        raise BadReplyError(_TOO_DEEP) from None
    dialect = dialect or _detected(iter([body]))
    try:
        return checked(codec(dialect).decode_reply(body))
    except MISSHAPEN as error:
        raise unreadable(dialect, error) from None


def _parse_stream(data: bytes, dialect: str | None) -> Reply:
    if data[:100].lstrip().startswith(b"<"):
        raise BadReplyError("The body is a web page. Check the base URL, its path included.")
    reader = ReplyReader(dialect or _detected(_events(data)))
    reader.feed(data)
    return reader.finish()


def _events(data: bytes) -> Iterator[JSON]:
    parser = SSEParser()
    for line in BytesIO(data):  # Piecemeal, since the first event nearly always tells.
        yield from parser.feed(line)
    yield from parser.close()


def _detected(events: Iterator[JSON]) -> str:
    for event in events:
        with suppress(InputError):
            return reply_dialect(event)
        raise_reported(event)
    raise BadReplyError("The body is not a whole reply or event stream in any dialect.")


def decode_request(body: Any, dialect: str | None = None) -> Request:
    """A request in any dialect. Raises `InputError` if it is malformed."""
    if not isinstance(body := plain(body), dict):
        raise InputError(f"A request is a JSON object, not {body!r:.60}.")
    return decode_own_request(body, codec(dialect or request_dialect(body)))


def decode_own_request(body: JSON, reader: Codec) -> Request:
    """As `decode_request`, for plain JSON that no one else holds."""
    try:
        return _checked_request(reader, body)
    except InputError:
        raise
    except MISSHAPEN as error:
        entries = body.get(reader.MESSAGES_FIELD)
        raise _bad_field(reader, body, error) or _malformed(reader, entries, error) from None


def _checked_request(reader: Codec, body: JSON) -> Request:
    request = reader.decode_request(body)
    if request.tools:
        check_tools(request.tools)
    if not _is_bare(request):
        fields = request.model, request.choice, request.output, request.settings, request.cache
        check_types(fields, _RequestFields)
    return request


def _is_bare(request: Request) -> bool:
    """Whether it has only a model, a limit and a mode of choice, which is quicker to see."""
    choice, limit = request.choice, request.settings.max_tokens
    return (
        type(request.model) is str
        and request.output is None
        and request.cache is None
        and (choice is None or choice.tool_name is choice.allowed is None)
        and (limit is None or type(limit) is int)
        and request.settings.is_length_alone()
    )


def _bad_field(reader: Codec, body: JSON, error: Exception) -> InputError | None:
    """The error that names the field, other than the messages, that fails this way by itself."""
    if reader.MESSAGES_FIELD not in body:
        return None
    for name in islice((name for name in body if name != reader.MESSAGES_FIELD), _MOST_SUSPECTS):
        try:
            _checked_request(reader, {reader.MESSAGES_FIELD: [], name: body[name]})
        except MISSHAPEN as its_error:
            if str(its_error) == str(error):
                return InputError(f"`{name}` is not valid {reader.NAME}: {fault(error)}.")
    return None


def decode_messages(entries: Sequence[Any], dialect: str | None = None) -> list[Message]:
    """A conversation in any dialect. Raises `InputError` if it is malformed."""
    entries = plain(entries)
    if not isinstance(entries, (list, tuple)):
        raise InputError(f"A conversation is a list of messages, not {entries!r:.60}.")
    return decode_own_messages(entries, codec(dialect or messages_dialect(entries)), True)


def decode_own_messages(entries: Sequence[Any], reader: Codec, exact: bool) -> list[Message]:
    try:
        return reader.decode_messages(entries, exact)
    except InputError:
        raise
    except MISSHAPEN as error:
        raise _malformed(reader, entries, error) from None


def _entry_fault(reader: Codec, entry: Any, error: Exception) -> str:
    """As `fault`, naming the field of `entry` without which it would be read."""
    if not isinstance(entry, dict):
        return "it must be an object"
    for name in ("role", "type"):
        if not isinstance(entry.get(name), str | None):
            return f"`{name}` must be a string"
    if isinstance(error, KeyError) and error.args == (role := entry.get("role"),):
        return f"it has the role {role!r:.60}. Use one such as user or assistant"
    if reader.NAME == "openai-responses" and entry.keys().isdisjoint(("role", "type")):
        return "it needs a `type`, or if it is a message, a `role`"
    if not isinstance(error, TypeError | AttributeError | IndexError | ValidationError):
        return fault(error)
    # msgspec says which types, but its path is into our own data.
    types = f" ({str(error).partition(' - at ')[0]})" * isinstance(error, ValidationError)
    for name in islice(entry, _MOST_SUSPECTS):
        for blank in _BLANKS:
            with suppress(InputError, *MISSHAPEN):
                reader.decode_messages([{**entry, name: blank}])
                return f"`{name}`, or a field inside it, has the wrong type{types}"
    return fault(error)


def _malformed(reader: Codec, entries: Any, error: Exception) -> InputError:
    """The error for a payload that did not decode. It names the first bad message, if any."""
    field, invalid = reader.MESSAGES_FIELD, f"is not valid {reader.NAME}"
    for number, entry in enumerate(entries if isinstance(entries, list | tuple) else ()):
        try:
            reader.decode_messages([entry])
        except MISSHAPEN as its_error:
            return InputError(
                f"{field}[{number}] {invalid}: {_entry_fault(reader, entry, its_error)}."
            )
    # Of the dialects, only Responses and Gemini take anything but a list.
    if field == "messages" and not isinstance(entries, list | tuple):
        return InputError(f"The request {invalid}: `messages` must be a list.")
    return InputError(f"The request {invalid}: {fault(error)}.")
