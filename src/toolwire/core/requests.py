"""A model request in no vendor's format."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import astuple

from toolwire.core.json import JSON
from toolwire.core.messages import Message
from toolwire.core.tools import Builtin, Declaration, Dialect, ToolChoice


class OutputFormat(Struct, frozen=True):
    """The answer must be JSON: any object when `schema` is None."""

    schema: JSON | None
    name: str = "output"
    description: str = ""
    strict: bool | None = None


class Settings(Struct, frozen=True, kw_only=True):
    """How to generate. None leaves a setting to the provider."""

    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    seed: int | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    stop: tuple[str, ...] | None = None
    #: `none`, `minimal`, `low`, `medium`, `high`, `xhigh` or `max`; `auto` turns reasoning on
    #: and leaves the amount to the model.
    effort: str | None = None
    thinking_budget: int | None = None

    def is_length_alone(self) -> bool:
        """Whether `max_tokens` is the most that is set, as in most requests."""
        return self == Settings(max_tokens=self.max_tokens)

    def has_sampling(self) -> bool:
        """Whether any field from `temperature` to `stop` is set."""
        return astuple(self)[1:8] != (None,) * 7


class Request(Struct, frozen=True, kw_only=True, gc=False):
    """Instructions are the leading `system` messages."""

    messages: Sequence[Message]
    model: str | None = None
    tools: Sequence[Declaration | Builtin] = ()
    choice: ToolChoice | None = None
    output: OutputFormat | None = None
    settings: Settings = Settings()
    stream: bool = False
    #: A prompt-cache marker for the whole request.
    cache: JSON | None = None
    #: Wire fields that have no place here, and the dialect that they belong to.
    extra: JSON | None = None
    dialect: Dialect | None = None
    #: The fields of `extra` that point to a conversation kept on the provider's server.
    server_state: tuple[str, ...] = ()
    #: Where a dialect can say a thing in two ways, the less usual ways to use. Each codec's
    #: request module names its own. A decoder records them, and a profile replaces them.
    spellings: frozenset[str] = frozenset()
