"""What one model on one provider accepts. The values are in `data/models.toml`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from toolwire.core.json import JSON
from toolwire.core.tools import Dialect

Count = Annotated[int, Meta(ge=0)]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]

Sampling = Literal[
    "temperature", "top_p", "top_k", "seed", "presence_penalty", "frequency_penalty", "stop"
]


class Evidence(Struct, frozen=True):
    """Why a rule is believed, and what the provider answers when it is broken."""

    #: `recorded`, `sdk`, `docs`, `reports`, `libraries` or `unverified`, as for schema rules;
    #: `user` for an override, or `seen` for a refusal in this process.
    grade: str
    date: str = ""
    error: str = ""


class Profile(Struct, frozen=True, kw_only=True, eq=False, forbid_unknown_fields=True):
    """The defaults ask for little that a server of the dialect could refuse."""

    #: The family, such as `anthropic` or `groq`.
    name: str
    dialect: Dialect
    model: str | None = None
    #: By rule. A rule that is absent has its default.
    evidence: dict[str, Evidence] = {}

    # Tools
    max_tools: Count | None = None
    name_pattern: str = "[a-zA-Z0-9_-]{1,64}"
    #: The names of the schema rules without and with strict mode. None: it has no strict mode.
    schema: str = "compatible"
    strict_schema: str | None = None
    #: The rules of the dialect's OpenAPI fields, which are used when `schema` names them too.
    openapi_schema: str | None = None
    #: The rules for an output schema, where they differ from those for tools.
    output_schema: str | None = None
    strict_by_default: bool = False
    #: Whether a tool that asks for strict mode gets it even if its arguments must be re-encoded.
    strict_reencodes: bool = True
    #: The spelling that turns strict mode on, where that is for the whole request.
    strict_spelling: str | None = None
    max_strict_tools: Count | None = None
    max_strict_optionals: Count | None = None
    max_strict_unions: Count | None = None
    tool_examples: bool = False
    free_text_tools: bool = False
    namespaces: bool = False
    deferred_tools: Literal["always", "with-search", "never"] = "never"
    #: The kinds of built-in tool that it has.
    builtins: tuple[str, ...] = ()
    #: How it declares those that the dialect has no usual form for. `_field` names a request
    #: field that stands for the tool.
    builtin_forms: dict[str, JSON] = {}
    #: Whether its web search also opens the pages that it is pointed to.
    search_fetches: bool = False
    #: Where the web search keeps each option that other providers have too.
    search_options: dict[str, str] = {}
    #: The request fields that let built-ins stand beside functions. None: they cannot.
    mixed_tools: JSON | None = {}

    # Tool choice and output
    forced_choice: Literal["native", "without-reasoning", "words", "output"] = "native"
    none_choice: bool = True
    #: The modes that can be narrowed to some of the tools.
    subset_choice: tuple[Literal["auto", "any"], ...] = ()
    serial_choice: bool = True
    #: Whether a choice may be sent when all the tools are built-ins.
    builtin_choice: bool = True
    #: Whether an output schema must fit strict mode.
    strict_output: bool = False
    structured_output: Literal["always", "without-tools", "never"] = "always"
    #: Whether an output format has a description of its own, beside its schema's.
    output_description: bool = False
    #: Whether it can be asked for any JSON object, with no schema.
    json_mode: bool = True
    #: Whether that is refused unless the conversation says "JSON".
    json_mode_needs_word: bool = False

    # History
    #: An id may be empty only if this matches the empty string.
    id_pattern: str = "[a-zA-Z0-9_-]{1,40}"
    result_names: bool = False
    #: Whether the dialect holds arguments as text, which need not be JSON.
    text_arguments: bool = True
    error_flag: bool = False
    blank_text: bool = True
    #: Whether each result is an entry, or a turn's results share one, perhaps with user text.
    results_layout: Literal["apart", "with-text", "together"] = "apart"
    user_first: bool = False
    final_assistant_turn: bool = True
    late_system: Literal["anywhere", "before-reply", "never"] = "anywhere"
    #: Whether reasoning is valid only while all that came before it is unchanged.
    prefix_bound: bool = False
    replay_reasoning: bool = True
    #: The `turn_key` of each turn whose reasoning state the provider has refused, oldest first.
    refused_turns: tuple[int, ...] = ()
    #: The field that reasoning needs in order to be replayed, unless the provider stored it.
    reasoning_state: str | None = None
    #: The field in which a turn's first call needs a signature, or else the placeholder.
    call_signature: str | None = None
    max_cache_markers: Count = 0
    request_cache_marker: bool = False

    # Media, as patterns of MIME types
    media: str = "image/.*|application/pdf"
    media_urls: str = "image/.*"
    #: By another dialect of its vendor's, the uploads that both can read, as `TYPE ID`.
    shared_files: dict[str, str] = {}
    #: Whether media needs its exact type even by URL, where other dialects give only a kind.
    typed_media: bool = False
    #: What a tool result, an error result and an assistant turn can hold.
    result_media: str = ""
    result_media_urls: bool = True
    error_media: bool = True
    assistant_media: bool = False

    # Settings
    refused_settings: tuple[Sampling, ...] = ()
    refused_while_reasoning: tuple[Sampling, ...] = ()
    temperature_with_top_p: bool = True
    max_temperature: float = 2
    max_stops: Count | None = None
    default_max_tokens: Count | None = None
    min_max_tokens: Count = 1
    max_max_tokens: Count | None = None
    #: None: whatever is asked for is sent.
    efforts: tuple[Effort, ...] | None = None
    reasons_by_default: bool = False
    #: Whether effort `auto` can be sent.
    auto_effort: bool = False
    #: The least and the greatest thinking budget. None: it takes no budget.
    thinking_budget: tuple[int, int] | None = None
    #: Whether a budget is manual thinking, which must be below `max_tokens` and excludes a forced
    #: choice, a final assistant turn and a tool turn that began without thinking.
    manual_thinking: bool = False
    reasoning_with_tools: bool = True

    # The request as a whole
    spellings: frozenset[str] = frozenset()
    refused_spellings: frozenset[str] = frozenset()
    #: Fields to send unless the request sets them.
    fields: JSON = {}
    #: By dialect, the fields that mean the same here.
    shared_fields: dict[str, tuple[str, ...]] = {}
    #: Those that either dialect nests, of the request and of an image: each path there, and here.
    moved_fields: dict[str, str] = {}
    moved_image_fields: dict[str, str] = {}
    #: The vendor's other targets, which take some of what this one cannot.
    alternatives: tuple[str, ...] = ()
    #: Changes that are only precautions, by code or path. `convert` skips them within a dialect.
    tolerated: frozenset[str] = frozenset()

    @property
    def label(self) -> str:
        """How a message names this target."""
        return self.model or self.name

    def is_certain(self, rule: str) -> bool:
        """Whether `rule` is known well enough to refuse a request for it."""
        return rule not in self.evidence or self.evidence[rule].grade != "unverified"
