"""A conversation in no vendor's format.

`extra` holds the wire fields that have no place here, shaped as on the wire, so that an encoder
merges them back. It holds no field that says nothing, such as a null or an empty list. Like
`Reasoning` and `Opaque`, it is sent only to the message's `origin`.
"""

from typing import Any, Literal, final

from msgspec import Struct

from toolwire.core.json import JSON, loads
from toolwire.core.tools import Declaration, Dialect

Role = Literal["system", "user", "assistant", "tool"]


# The kinds are final, so that busy code can ask `type(part) is Text`: a failing `isinstance` takes
# three times as long.
class _Part(
    Struct,
    frozen=True,
    kw_only=True,
    omit_defaults=True,
    repr_omit_defaults=True,
    tag=str.lower,
    gc=False,
):
    #: A prompt-cache marker, such as `{"type": "ephemeral"}`.
    cache: JSON | None = None
    extra: JSON | None = None


@final
class Text(_Part, frozen=True):
    text: str


@final
class Media(_Part, frozen=True):
    """An image, document, sound or video: base64 `data`, a `url`, or a provider's `file_id`."""

    #: Where the wire gives only a kind: `image/*`, or `application/*` for a document.
    mime_type: str
    data: str | None = None
    url: str | None = None
    file_id: str | None = None
    filename: str | None = None


@final
class Reasoning(_Part, frozen=True):
    """A model's thinking: `text` to show, and the wire `data` to send back unchanged."""

    text: str
    data: JSON


@final
class Opaque(_Part, frozen=True):
    """A wire part that only its issuer understands, such as a server tool's call or result."""

    data: JSON
    #: What another provider can be told instead.
    text: str = ""
    #: Tools that this part adds in mid-conversation.
    tools: tuple[Declaration, ...] = ()
    #: Names the feature when the conversation makes no sense without this part.
    essential: str | None = None


@final
class ToolCall(_Part, frozen=True):
    """A request to run a tool. `arguments` is text, so that a call cannot change once made."""

    id: str
    name: str
    arguments: str = "{}"
    namespace: str | None = None
    #: The call is to a free-text tool, so `arguments` is not JSON.
    free_text: bool = False
    #: The name and arguments as the model wrote them, where we have since restored them.
    written: tuple[str, str] | None = None
    #: The id that the model gave it, where an earlier call of its turn had taken that.
    given_id: str | None = None

    @property
    def args(self) -> dict[str, Any] | None:
        """A fresh copy of the arguments, or None when they are not a JSON object."""
        try:
            value = None if self.free_text else loads(self.arguments)
        except ValueError:
            return None
        return value if isinstance(value, dict) else None

    @property
    def raw_args(self) -> str | None:
        """The model's text when `args` is None."""
        return self.arguments if self.args is None else None


@final
class ToolResult(_Part, frozen=True):
    """The answer to a call. `name` is empty where the wire format does not give it."""

    call_id: str
    name: str
    parts: tuple[Text | Media | Opaque, ...]
    is_error: bool = False
    free_text: bool = False

    @property
    def text(self) -> str:
        return "\n".join([part.text for part in self.parts if type(part) is Text])


Part = Text | Media | Reasoning | Opaque | ToolCall | ToolResult


class Origin(Struct, frozen=True, omit_defaults=True, gc=False):
    """Who may be sent a message's opaque state."""

    dialect: Dialect
    #: The provider and endpoint. None, in a payload that we were handed, stands for any
    #: endpoint of the dialect.
    issuer: str | None = None
    #: A digest of the instructions and tools that the message's reasoning is bound to.
    prefix: str | None = None


class Message(Struct, frozen=True, omit_defaults=True, repr_omit_defaults=True, dict=True):
    """One turn. A `tool` message holds the results of one assistant turn, and nothing else."""

    role: Role
    parts: tuple[Part, ...]
    origin: Origin | None = None
    extra: JSON | None = None

    @property
    def text(self) -> str:
        return "".join([part.text for part in self.parts if type(part) is Text])

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if type(part) is ToolCall]
