"""The body of a Messages request.

Spellings:

- `effort-only`: an effort is sent without a `thinking` field.
"""

from toolwire.core.errors import InputError, NotPortable
from toolwire.core.json import JSON
from toolwire.core.messages import Message, Text
from toolwire.core.requests import OutputFormat, Request, Settings
from toolwire.core.tools import Mode, ToolChoice
from toolwire.dialects.anthropic.blocks import encode_content
from toolwire.dialects.anthropic.messages import decode_messages, decode_system, encode_messages
from toolwire.dialects.anthropic.tools import NAME, decode_tools, encode_tools
from toolwire.dialects.extras import extra_of, leftovers, restored, set_aside, spelt, unread
from toolwire.dialects.turns import leading
from toolwire.dialects.wire import flag, present

_MODES: dict[str, Mode] = {"auto": "auto", "any": "any", "none": "none", "tool": "force"}
_DEFAULTS = {"stream": False}


def decode_request(body: JSON) -> Request:
    # Each field is taken out of `rest` as it is read, and what stays is the request's `extra`.
    rest = set_aside(leftovers(body, ("messages",)), _DEFAULTS) or {}
    thinking, config = _take_section(rest, "thinking"), _take_section(rest, "output_config")
    choice = _take_section(rest, "tool_choice")
    messages = decode_messages(body["messages"])
    if system := rest.pop("system", None):
        messages.insert(0, decode_system(system))
    effort_only = "effort" in config and thinking.get("type") != "adaptive"
    effort, budget = _take_thinking(thinking, config) if thinking or config else (None, None)
    stop = rest.pop("stop_sequences", None)
    settings = Settings(
        stop=None if stop is None else (stop,) if isinstance(stop, str) else tuple(stop),
        effort=effort,
        thinking_budget=budget,
        max_tokens=rest.pop("max_tokens", None),
        temperature=rest.pop("temperature", None),
        top_p=rest.pop("top_p", None),
        top_k=rest.pop("top_k", None),
    )
    lost: list[str] = []
    container = rest.get("container")
    reused = container.get("id") if isinstance(container, dict) else container
    return Request(
        messages=messages,
        model=rest.pop("model", None),
        tools=decode_tools(rest.pop("tools"), rest.get("mcp_servers", ()))
        if "tools" in rest
        else [],
        choice=_take_choice(choice) if choice else None,
        output=_take_format(config, "format", "/output_config/format", lost)
        or _take_format(rest, "output_format", "/output_format", lost),
        settings=settings,
        stream=flag("stream", rest.pop("stream", None)),
        cache=rest.pop("cache_control", None),
        extra=extra_of(
            rest, thinking=thinking, output_config=config, tool_choice=choice, _unread=lost
        ),
        dialect=NAME,
        server_state=("container",) if reused else (),
        spellings=frozenset({"effort-only"} if effort_only else ()),
    )


def encode_request(request: Request) -> JSON:
    settings, messages = request.settings, request.messages
    body: JSON = {} if request.model is None else {"model": request.model}
    if settings.max_tokens is not None:
        body["max_tokens"] = settings.max_tokens
    if count := leading(messages, _is_instruction):
        if parts := [part for message in messages[:count] for part in message.parts]:
            body["system"] = encode_content(parts, spelt(messages[0].extra, "_form") or "string")
        messages = messages[count:]
    body["messages"] = encode_messages(messages)
    if request.tools:
        body["tools"] = encode_tools(request.tools)
    if request.choice:
        body["tool_choice"] = _choice(request.choice)
    if request.output or not settings.is_length_alone():
        effort = None if settings.effort in ("none", "auto") else settings.effort
        body |= present(
            thinking=_thinking(settings, "effort-only" in request.spellings),
            output_config=present(effort=effort, format=_format(request.output)) or None,
            temperature=settings.temperature,
            top_p=settings.top_p,
            top_k=settings.top_k,
            stop_sequences=list(settings.stop) if settings.stop else None,
        )
    if request.cache is not None:
        body["cache_control"] = request.cache
    if request.stream:
        body["stream"] = True
    if not request.extra:
        return body
    restored(body, request.extra)
    # Options such as `display` are refused once the setting that they qualify is gone.
    for name in ("thinking", "tool_choice"):
        if name in body and "type" not in body[name]:
            del body[name]
    if body.get("thinking", {}).get("type") == "disabled":
        body["thinking"] = {"type": "disabled"}
    return body


def _is_instruction(message: Message) -> bool:
    """Whether `system` can hold it. It has no room for a change of tools, or for options."""
    for part in message.parts:
        if type(part) is not Text:
            return False
    return not message.extra or all(key.startswith("_") for key in message.extra)


def _take_section(rest: JSON, name: str) -> JSON:
    return (name in rest and leftovers(rest.pop(name), ())) or {}


def _take_thinking(thinking: JSON, config: JSON) -> tuple[str | None, int | None]:
    kind = thinking.get("type")
    if kind in ("enabled", "adaptive", "disabled"):
        del thinking["type"]
    if kind == "disabled":
        return "none", None
    budget = thinking.pop("budget_tokens") if kind == "enabled" else None
    return config.pop("effort", "auto" if kind == "adaptive" else None), budget


def _thinking(settings: Settings, effort_only: bool) -> JSON | None:
    if settings.thinking_budget is not None:
        return {"type": "enabled", "budget_tokens": settings.thinking_budget}
    if settings.effort == "none":
        return {"type": "disabled"}
    if settings.effort == "auto" or (settings.effort and not effort_only):
        return {"type": "adaptive"}
    return None


def _take_choice(choice: JSON) -> ToolChoice:
    if (kind := choice.pop("type", None)) not in _MODES:
        raise InputError(f"tool_choice has the type {kind!r}. Use auto, any, none or tool.")
    return ToolChoice(
        _MODES[kind],
        choice.pop("name") if kind == "tool" else None,
        parallel=not flag(
            "disable_parallel_tool_use", choice.pop("disable_parallel_tool_use", None)
        ),
    )


def _choice(choice: ToolChoice) -> JSON:
    forced = choice.mode == "force"
    wire: JSON = {"type": "tool", "name": choice.tool_name} if forced else {"type": choice.mode}
    if not choice.parallel and choice.mode != "none":
        wire["disable_parallel_tool_use"] = True
    return wire


def _take_format(holder: JSON, key: str, path: str, lost: list[str]) -> OutputFormat | None:
    if key not in holder or holder[key].get("type") != "json_schema":
        return None
    lost += unread(holder[key], ("type", "schema"), path)
    return OutputFormat(holder.pop(key)["schema"], strict=True)


def _format(output: OutputFormat | None) -> JSON | None:
    if output and output.schema is None:
        raise NotPortable(
            "Anthropic has no JSON mode without a schema. Give one.", feature="json-mode"
        )
    return {"type": "json_schema", "schema": output.schema} if output else None
