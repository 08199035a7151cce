"""A model's answer in no vendor's format."""

from typing import Literal

from msgspec import Struct

from toolwire.core.json import JSON
from toolwire.core.messages import Message, ToolCall
from toolwire.core.notes import Note

#: `pause`: the provider wants the turn sent back to go on with it. `malformed`: it could not
#: parse or constrain its model's call. `other`: an unknown reason, or no finished answer.
Stop = Literal["end", "tool_calls", "length", "refusal", "pause", "malformed", "other"]


class Usage(Struct, frozen=True, omit_defaults=True, gc=False):
    """Tokens. Input includes those read from or written to a cache; output includes reasoning."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
        )

    @property
    def cache_hit_rate(self) -> float | None:
        """The share of input that came from the prompt cache, or None without input."""
        return self.cached_tokens / self.input_tokens if self.input_tokens else None


class Reply(Struct, frozen=True):
    """One assistant turn. Its calls are safe to run only when `stop` is `tool_calls`."""

    message: Message
    stop: Stop
    #: The provider's own word for why it stopped.
    raw_stop: str | None = None
    usage: Usage = Usage()
    #: The refusal's text, or the provider's explanation of an abnormal stop.
    detail: str = ""
    id: str | None = None
    model: str | None = None
    #: Wire fields that have no place here. They belong to the dialect in `message.origin`.
    extra: JSON | None = None
    #: Request fields that the provider wants along with a paused turn.
    resume: JSON | None = None
    notes: tuple[Note, ...] = ()

    @property
    def text(self) -> str:
        return self.message.text

    @property
    def calls(self) -> list[ToolCall]:
        """The function calls. `message.calls` has these and `free_text_calls`, in order."""
        return [call for call in self.message.calls if not call.free_text]

    @property
    def free_text_calls(self) -> list[ToolCall]:
        """The calls to tools that take plain text, which is in `raw_args`."""
        return [call for call in self.message.calls if call.free_text]


class Attempt(Struct, frozen=True, omit_defaults=True, gc=False):
    """One request to one model, whether or not it gave a usable reply."""

    #: As `provider:name`.
    model: str
    usage: Usage
    seconds: float
    #: The name of the error's class, if it failed.
    error: str | None = None
