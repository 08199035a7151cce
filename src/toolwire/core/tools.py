"""Tools as users declare them (`Tool`) and as requests carry them (`Declaration`, `Builtin`)."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Protocol, final, get_args, runtime_checkable

from msgspec import Struct
from msgspec.structs import replace

from toolwire.core.errors import InputError
from toolwire.core.json import JSON, dumps, loads

Dialect = Literal["openai-chat", "openai-responses", "anthropic", "gemini"]
DIALECTS: tuple[Dialect, ...] = get_args(Dialect)
Mode = Literal["auto", "any", "none", "force"]
_MODES = get_args(Mode)


@final
class Declaration(Struct, frozen=True, omit_defaults=True):
    """What a request tells the model about a tool that the caller runs."""

    name: str
    description: str
    schema: JSON
    #: None leaves the choice to toolwire. A decoder gives True or False: its source's meaning.
    strict: bool | None = None
    examples: tuple[JSON, ...] = ()
    #: For a tool that takes plain text in place of JSON, its format: `{"type": "text"}`, or
    #: `{"type": "grammar", "syntax": ..., "definition": ...}`.
    free_text: JSON | None = None
    #: The name and description of the group that holds the tool.
    namespace: tuple[str, str] | None = None
    deferred: bool = False
    cache: JSON | None = None
    #: Wire fields that have no place here, and the dialect that they belong to.
    extra: JSON | None = None
    dialect: Dialect | None = None


@final
class Builtin(Struct, frozen=True, omit_defaults=True):
    """A tool that the provider defines.

    `Builtin("web_search")` is spelt anew for each provider, and so are `code_execution`,
    `web_fetch` and `tool_search`. With `data`, it is one dialect's own declaration, and `kind` is
    one of those four or else the vendor's word for it.
    """

    kind: str
    data: JSON | None = None
    dialect: Dialect | None = None


@dataclass(frozen=True)
class Context[C]:
    """What a handler may know of its call. A parameter of this type is hidden from the model."""

    #: The `context` given to `Agent.run` or `Toolbox.conversation`.
    value: C
    call_id: str
    #: The same on every retry of this call, after a crash too. Pass it downstream.
    idempotency_key: str


@dataclass(frozen=True, eq=False)
class Tool:
    """A tool's contract and how to run it. The handler gets keyword arguments.

    The schema and examples are copied, so later changes to the caller's own do not reach it.
    """

    name: str
    description: str
    input_schema: JSON
    _: KW_ONLY
    handler: Callable[..., Any] | None = None
    strict: bool | None = None
    examples: Sequence[JSON] = ()
    timeout: float = 60
    retries: int = 2
    idempotent: bool = False
    once: bool = False
    #: A flag, or a predicate on the validated arguments: some by name, or all as one dict.
    needs_approval: bool | Callable[..., bool] = False
    sequential: bool = False
    inline: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise InputError(f"A tool's name must be a non-empty string, not {self.name!r}.")
        if not isinstance(self.input_schema, (dict, frozendict)):
            raise InputError(f"Tool {self.name!r}: input_schema must be a JSON Schema, as a dict.")
        if not isinstance(self.timeout, int | float) or self.timeout <= 0:
            raise InputError(
                f"Tool {self.name!r}: timeout must be a positive number of seconds. "
                "For no timeout, pass inline=True."
            )
        for flag in ("idempotent", "once", "sequential", "inline"):
            if not isinstance(getattr(self, flag), bool):
                raise InputError(f"Tool {self.name!r}: {flag} must be True or False.")
        if not isinstance(self.retries, int) or self.retries < 0:
            raise InputError(f"Tool {self.name!r}: retries must be a whole number, 0 or more.")
        try:
            schema, examples = loads(dumps((self.input_schema, self.examples)))
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(
                f"Tool {self.name!r}: input_schema and examples must be plain JSON ({error})."
            ) from None
        object.__setattr__(self, "input_schema", schema)
        object.__setattr__(self, "examples", tuple(examples))

    @property
    def declaration(self) -> Declaration:
        return Declaration(
            self.name, self.description, self.input_schema, self.strict, tuple(self.examples)
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class DeclaredTool(Tool):
    """A tool read from a provider's format. It keeps the fields that `Tool` has no place for."""

    original: Declaration

    @classmethod
    def of(cls, one: Declaration) -> Tool:
        options: JSON = {"strict": one.strict, "examples": one.examples, "original": one}
        return cls(one.name, one.description, one.schema, **options)

    @property
    def declaration(self) -> Declaration:
        own = super().declaration
        fields = ("name", "description", "schema", "strict", "examples")
        return replace(self.original, **{name: getattr(own, name) for name in fields})


@runtime_checkable
class ToolSource(Protocol):
    """Something that supplies tools, such as an MCP server."""

    def list_tools(self) -> Sequence[Tool]: ...


class ToolChoice(Struct, frozen=True):
    """Whether the model may (`auto`), must (`any`) or must not (`none`) call a tool.

    `force` makes it call `tool_name`. `allowed` narrows `auto` or `any` to some of the tools, and
    `parallel=False` asks for one call at a time.
    """

    mode: Mode
    tool_name: str | None = None
    allowed: Sequence[str] | None = None
    parallel: bool = True

    def __post_init__(self) -> None:
        if self.mode not in _MODES:
            raise InputError(f"Tool choice {self.mode!r} is unknown. Use auto, any, none or force.")
        if (self.mode == "force") != (self.tool_name is not None):
            raise InputError("Mode 'force' and tool_name go together: ToolChoice('force', NAME).")
        if isinstance(self.allowed, str):
            raise InputError(f"allowed takes a list of tool names: allowed=[{self.allowed!r}].")

    def permits(self, name: str) -> bool:
        """Whether a call to `name` obeys this choice."""
        if self.mode == "force":
            return name == self.tool_name
        return self.mode != "none" and (self.allowed is None or name in self.allowed)
