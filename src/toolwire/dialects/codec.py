"""What each wire format implements, and how to find it by name."""

from collections.abc import Hashable, Sequence
from functools import cache
from importlib import import_module
from typing import Any, Protocol, cast

from toolwire.core.errors import InputError, ProviderError
from toolwire.core.events import Delta
from toolwire.core.json import JSON
from toolwire.core.messages import Message
from toolwire.core.replies import Reply
from toolwire.core.requests import Request
from toolwire.core.tools import DIALECTS, Builtin, Declaration, Dialect


class StreamDecoder(Protocol):
    """Assembles one reply from the data of its server-sent events."""

    def feed(self, event: JSON) -> Sequence[Delta]:
        """Take one event. An error event raises `ProviderError`."""

    def reply(self) -> Reply:
        """What has arrived so far."""

    @property
    def complete(self) -> bool:
        """Whether the events so far say that the reply has ended."""


class StreamEncoder(Protocol):
    """Writes one reply as server-sent events. Each method returns whole frames."""

    def start(self) -> bytes: ...

    def text(self, delta: str) -> bytes:
        """Send visible text ahead of the rest of the reply."""

    def ping(self) -> bytes: ...

    def finish(self, reply: Reply) -> bytes:
        """Send the rest of `reply` and end. Its text is left out if `text` was ever called."""

    def fail(self, error: ProviderError) -> bytes: ...


class Codec(Hashable, Protocol):
    """A dialect's package. Its functions are pure: they neither change nor judge their input.

    An encoder expects what `porting` has fitted to the dialect, and writes all that it is given.
    """

    NAME: Dialect
    #: The request field that holds the conversation.
    MESSAGES_FIELD: str
    #: By canonical path, the paths at which a payload may hold it, with spaces between them.
    PLACES: dict[str, str]

    def decode_request(self, body: JSON) -> Request: ...

    def encode_request(self, request: Request) -> JSON:
        """Only `tools`, a choice that names tools and some spellings depend on `request.tools`."""

    def decode_tools(self, tools: Sequence[Any]) -> list[Declaration | Builtin]: ...

    def encode_tools(self, tools: Sequence[Declaration | Builtin]) -> list[JSON]: ...

    def decode_messages(self, entries: Sequence[Any], exact: bool = True) -> list[Message]:
        """Unless `exact`, it may forget spellings, which only its own dialect would write back."""

    def encode_messages(self, messages: Sequence[Message]) -> list[JSON]:
        """Entries for `MESSAGES_FIELD`. Instructions that go elsewhere are `encode_request`'s."""

    def decode_reply(self, body: JSON) -> Reply:
        """Raises `ProviderError` if the body reports an error."""

    def encode_reply(self, reply: Reply) -> JSON: ...

    def encode_error(self, error: ProviderError) -> JSON: ...

    def stream_decoder(self) -> StreamDecoder: ...

    def stream_encoder(self, reply_id: str, model: str) -> StreamEncoder: ...


@cache
def codec(dialect: str) -> Codec:
    """The codec of `dialect`, imported at first use."""
    if dialect == "openai":
        raise InputError("OpenAI has two dialects. Say 'openai-chat' or 'openai-responses'.")
    if dialect not in DIALECTS:
        raise InputError(f"Dialect {dialect!r} is unknown. Use one of: {', '.join(DIALECTS)}.")
    return cast(Codec, import_module(f"toolwire.dialects.{dialect.replace('-', '_')}"))
