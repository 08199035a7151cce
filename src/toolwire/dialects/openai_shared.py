"""What Chat Completions and Responses spell alike."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any
lazy from mimetypes import guess_extension

from toolwire.core import errors
from toolwire.core.json import JSON
from toolwire.core.messages import (
    Media,
    Part,
    Text,
)
from toolwire.core.replies import Usage
from toolwire.core.requests import OutputFormat, Request, Settings
from toolwire.core.tools import Builtin, Declaration, Dialect, Mode, ToolChoice
from toolwire.dialects.extras import spelt, unread
from toolwire.dialects.wire import arguments_text, flag, picked, present, schema_or_empty

FUNCTION_FIELDS = frozenset({"type", "name", "description", "parameters", "strict", "format"})
_MODES: dict[str, Mode] = {"auto": "auto", "none": "none", "required": "any", "any": "any"}
_CHOICE_FIELDS = ("type", "function", "custom", "name", "allowed_tools", "mode", "tools")
_OUTPUT_FIELDS = ("type", "json_schema", "name", "description", "schema", "strict")
_PLAIN_SETTINGS = ("temperature", "top_p", "top_k", "seed", "presence_penalty", "frequency_penalty")
_DEFAULTS = {"stream": False, "parallel_tool_calls": True, "n": 1}
_OTHER_CACHE_COUNTS = frozenset({"cached_tokens", "num_cached_tokens", "prompt_cache_hit_tokens"})
_BUILTIN_KINDS = {
    "web_search": "web_search",
    "browser_search": "web_search",
    "web_fetch": "web_fetch",
    "code_interpreter": "code_execution",
    "tool_search": "tool_search",
}
_ERROR_WORDS: dict[type[errors.ProviderError], tuple[str, str | None]] = {
    errors.ContextOverflowError: ("invalid_request_error", "context_length_exceeded"),
    errors.BadRequestError: ("invalid_request_error", None),
    errors.AuthenticationError: ("authentication_error", "invalid_api_key"),
    errors.NotFoundError: ("not_found_error", None),
    errors.QuotaError: ("insufficient_quota", "insufficient_quota"),
    errors.RateLimitError: ("rate_limit_error", "rate_limit_exceeded"),
    errors.ProviderError: ("server_error", None),
}


def decode_declaration(kind: str, fields: JSON, **more: Any) -> Declaration:
    """A function or custom tool, from the fields that Chat nests and Responses does not."""
    free_text = (fields.get("format") or {"type": "text"}) if kind == "custom" else None
    if free_text and "grammar" in free_text:
        free_text = {"type": "grammar", **free_text["grammar"]}
    return Declaration(
        fields["name"],
        fields.get("description") or "",
        schema_or_empty(fields.get("parameters")),
        free_text=free_text,
        **more,
    )


def encode_declaration(tool: Declaration) -> JSON:
    fields: JSON = {"name": tool.name}
    if tool.description:
        fields["description"] = tool.description
    if tool.free_text is None:
        fields["parameters"] = tool.schema
    else:
        fields["format"] = tool.free_text
    return fields


def decode_builtin(wire: JSON, dialect: Dialect) -> Builtin:
    name = wire["type"].removeprefix("openrouter:")
    kinds = (kind for word, kind in _BUILTIN_KINDS.items() if name.startswith(word))
    return Builtin(next(kinds, wire["type"]), wire, dialect)


def decode_common(rest: JSON, limit_field: str, effort: str | None) -> tuple[Settings, JSON]:
    """Take the settings, and the defaults that are spelt out, from a request's unread fields."""
    given, stated = {"max_tokens": rest.pop(limit_field, None), "effort": effort}, {}
    for key in list(rest):
        if key in _PLAIN_SETTINGS:
            given[key] = rest.pop(key)
        elif key == "stop":
            given[key] = (stop,) if isinstance(stop := rest.pop(key), str) else stop and tuple(stop)
        elif key in _DEFAULTS and rest[key] == _DEFAULTS[key]:
            stated[key] = rest.pop(key)
    return Settings(**given), stated


def encode_settings(settings: Settings, limit_field: str, body: JSON) -> str | None:
    """Add the settings to `body`. Returns the effort, which each dialect puts in its own place."""
    for key in _PLAIN_SETTINGS if settings.has_sampling() else ():
        if (value := getattr(settings, key)) is not None:
            body[key] = value
    if settings.max_tokens is not None:
        body[limit_field] = settings.max_tokens
    if settings.stop:
        body["stop"] = list(settings.stop)
    # Leaving it out would not turn reasoning on, and `medium` is the default where it is on.
    return "medium" if settings.effort == "auto" else settings.effort


def decode_choice(rest: JSON, lost: list[str]) -> ToolChoice | None:
    """Take the tool choice from a request's unread fields. One that names a built-in stays."""
    if (wire := rest.get("tool_choice")) is None and "parallel_tool_calls" not in rest:
        return None
    if not (parallel := flag("parallel_tool_calls", rest.get("parallel_tool_calls"), True)):
        del rest["parallel_tool_calls"]
    choice = None
    if isinstance(wire, str):
        choice = ToolChoice(_MODES[wire], parallel=parallel)
    elif wire and (name := _tool_name(wire)):
        choice = ToolChoice("force", name, parallel=parallel)
    elif wire and wire["type"] == "allowed_tools":
        subset = wire.get("allowed_tools", wire)
        names = tuple(name for tool in subset["tools"] if (name := _tool_name(tool)))
        choice = ToolChoice(_MODES[subset["mode"]], allowed=names, parallel=parallel)
        if len(names) < len(subset["tools"]):
            return choice
    if choice and type(rest.pop("tool_choice")) is not str:
        lost += unread(wire, _CHOICE_FIELDS, "/tool_choice")
    return choice or (None if parallel else ToolChoice("auto", parallel=False))


def _tool_name(reference: JSON) -> str | None:
    kind = reference.get("type", "function")
    return reference.get(kind, reference)["name"] if kind in ("function", "custom") else None


def encode_choice(request: Request, tagged: Callable[[str, JSON], JSON]) -> JSON:
    """The choice's fields. `tagged` writes an object of a given type, nested or flat."""
    choice = request.choice
    if choice is None:
        return {}

    custom = set()
    if choice.tool_name or choice.allowed:
        custom = {t.name for t in request.tools if isinstance(t, Declaration) and t.free_text}

    def reference(name: str) -> JSON:
        return tagged("custom" if name in custom else "function", {"name": name})

    wire: str | JSON = "required" if choice.mode == "any" else choice.mode
    if choice.tool_name is not None:
        wire = reference(choice.tool_name)
    elif choice.allowed is not None and choice.mode != "none":
        wire = tagged("allowed_tools", {"mode": wire, "tools": [*map(reference, choice.allowed)]})
    fields = {"tool_choice": wire}
    return fields if choice.parallel else {**fields, "parallel_tool_calls": False}


def decode_output(wire: JSON | None, path: str, lost: list[str]) -> OutputFormat | None:
    """The JSON format that `wire` asks for. None leaves any other format to `extra`."""
    if wire == {"type": "json_object"}:
        return OutputFormat(None)
    if not wire or wire["type"] != "json_schema":
        return None
    lost += unread(wire, _OUTPUT_FIELDS, path)
    fields = wire.get("json_schema", wire)
    return OutputFormat(
        fields.get("schema"),
        fields.get("name") or "output",
        fields.get("description") or "",
        # Left unsaid, it is off in Chat, which nests it, and up to the server in Responses.
        fields.get("strict", None if fields is wire else False),
    )


def encode_output(output: OutputFormat, tagged: Callable[[str, JSON], JSON]) -> JSON:
    if output.schema is None:
        return {"type": "json_object"}
    fields = present(name=output.name, description=output.description or None, schema=output.schema)
    return tagged("json_schema", fields | present(strict=output.strict))


def decode_media(kind: str, source: str | None, fields: Mapping[str, Any], **more: Any) -> Media:
    """Media of a `kind` such as `image/*`, from a URL, a data URL, bare base64 or a file id."""
    data = url = None
    if source and source.startswith("data:") and (end := source.find(";base64,", 0, 256)) > 0:
        kind, data = source[len("data:") : end] or kind, source[end + len(";base64,") :]
    elif source and ":" not in source[:64]:
        data = source
    else:
        url = source
    return Media(kind, data, url, fields.get("file_id"), fields.get("filename"), **more)


def media_url(media: Media) -> str | None:
    if media.data is None:
        return media.url
    # Without a type, the data came bare, and a made-up type would only mislead.
    return media.data if "*" in media.mime_type else f"data:{media.mime_type};base64,{media.data}"


def file_name(media: Media) -> str | None:
    """OpenAI refuses a file's data without a name."""
    if media.filename or media.data is None:
        return media.filename
    return f"file{guess_extension(media.mime_type) or ''}"


def call_arguments(arguments: Any, *, cut: bool) -> str:
    """No arguments mean `{}`, unless the turn was `cut` before the model could write any."""
    return "" if cut and not arguments and arguments != {} else arguments_text(arguments)


def split_refusal(parts: Sequence[Part]) -> tuple[list[Part], str]:
    """A reply's parts, and apart from them the words of any refusal."""
    kept: list[Part] = []
    refusal: list[str] = []
    for part in parts:
        if type(part) is Text and spelt(part.extra, "_refusal"):
            refusal.append(part.text)
        else:
            kept.append(part)
    return kept, "".join(refusal)


def decode_usage(wire: JSON | None, input_word: str, output_word: str) -> Usage:
    if not wire:
        return Usage()
    if f"{input_word}_tokens" not in wire:  # Some servers count in the other API's words.
        other = ("input", "output") if input_word == "prompt" else ("prompt", "completion")
        if f"{other[0]}_tokens" in wire:
            input_word, output_word = other
    read = int(wire.get(f"{input_word}_tokens") or 0)
    written = int(wire.get(f"{output_word}_tokens") or 0)
    cache = wire.get(f"{input_word}_tokens_details") or {}
    reasoning = (wire.get(f"{output_word}_tokens_details") or wire).get("reasoning_tokens")
    cached = cache.get("cached_tokens")
    if not cached and not _OTHER_CACHE_COUNTS.isdisjoint(wire):
        cached = max(picked(wire, _OTHER_CACHE_COUNTS).values(), default=0)
    # xAI and Google count reasoning in the total but not in the output.
    uncounted = max(int(wire.get("total_tokens") or 0) - read - written, 0) if read else 0
    return Usage(
        read,
        written + uncounted,
        int(cached or 0),
        int(cache.get("cache_write_tokens") or cache.get("cache_creation_tokens") or 0),
        int(reasoning or uncounted),
    )


def encode_usage(usage: Usage, extra: JSON | None, input_word: str, output_word: str) -> JSON:
    """The provider's own usage object, for as long as it still says what `usage` says."""
    original: JSON | None = spelt(extra, "_usage")
    if original and decode_usage(original, input_word, output_word) == usage:
        return original
    return {
        f"{input_word}_tokens": usage.input_tokens,
        f"{output_word}_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        f"{input_word}_tokens_details": {
            "cached_tokens": usage.cached_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        },
        f"{output_word}_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }


def encode_error(error: errors.ProviderError) -> JSON:
    kind, code = next(words for cls, words in _ERROR_WORDS.items() if isinstance(error, cls))
    return {
        "error": {"message": str(error), "type": kind, "param": None, "code": code or error.code}
    }
