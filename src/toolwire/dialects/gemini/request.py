"""The body of a generateContent request. The model and streaming are chosen by the URL.

Spellings:

- `openapi-schema`: the output schema goes under `responseSchema`.
- `validated`: the mode `VALIDATED` stands for `auto`.
- `no-call-ids`: calls and results are sent without ids.
- `placeholder-signatures`: a model turn's first call gets a stand-in if it has no signature.
- `media-after-results`: the media of results go in a user turn of their own.
"""

from msgspec.structs import replace

from toolwire.core.errors import InputError
from toolwire.core.json import JSON, merge
from toolwire.core.requests import OutputFormat, Request, Settings
from toolwire.core.tools import Declaration, Mode, ToolChoice
from toolwire.dialects.extras import extra_of, leftovers, restored, set_aside, spelt, unread
from toolwire.dialects.gemini.keys import listed, tidy
from toolwire.dialects.gemini.messages import (
    ORIGIN,
    as_content,
    decode_messages,
    encode_messages,
    is_content,
)
from toolwire.dialects.gemini.parts import decode_part, encode_part
from toolwire.dialects.gemini.tools import NAME, decode_tools, encode_tools
from toolwire.dialects.turns import leading, message_from
from toolwire.dialects.wire import picked, present

_MODES: dict[str, Mode] = {"AUTO": "auto", "VALIDATED": "auto", "ANY": "any", "NONE": "none"}
SAMPLING = {
    "max_tokens": "maxOutputTokens",
    "temperature": "temperature",
    "top_p": "topP",
    "top_k": "topK",
    "seed": "seed",
    "presence_penalty": "presencePenalty",
    "frequency_penalty": "frequencyPenalty",
}
# The efforts that have no `thinkingLevel`.
_BUDGETS = {"none": 0, "auto": -1}
_DEFAULTS = {"responseModalities": ["TEXT"], "candidateCount": 1, "responseMimeType": "text/plain"}
_SERVER_STATE = ("cachedContent", "continuationToken")
# The SDK's `config` holds these fields of the body, its client's options, and `generationConfig`.
_OF_THE_BODY = frozenset(
    {"systemInstruction", "tools", "toolConfig", "safetySettings", "labels", "serviceTier"}
    | {"store", "cacheControl", "modelArmorConfig", "outputConfig", *_SERVER_STATE}
)
_OF_THE_CLIENT = frozenset(
    {"httpOptions", "shouldReturnHttpResponse", "automaticFunctionCalling", "automaticContinuation"}
)


def decode_request(body: JSON) -> Request:
    if "config" in body:
        body = from_keywords(body)
    # Each field is taken out of `rest` as it is read, and what stays is the request's `extra`.
    rest = tidy(leftovers(body, ("contents", "tools")) or {})
    messages = decode_messages(body["contents"])
    system = as_content(rest.pop("systemInstruction", ()))
    lost = unread(system, ("role", "parts"), "/systemInstruction")
    if parts := tuple(map(decode_part, listed(system.get("parts")))):
        role = present(_role=system.get("role")) or None
        messages.insert(0, message_from(ORIGIN, "system", parts, role))

    spellings = set()
    config = rest.pop("generationConfig", {})
    if "responseSchema" in config:
        spellings.add("openapi-schema")
    settings, output = _take_settings(config), _take_output(config, lost)
    set_aside(config, _DEFAULTS)
    if stated := config.pop("_stated", None):
        rest["_stated"] = {"generationConfig": stated}
    _keep(rest, "generationConfig", config)

    tools = decode_tools(body.get("tools") or ())
    tool_config = rest.pop("toolConfig", {})
    calling = tool_config.pop("functionCallingConfig", {})
    mode = calling.pop("mode", "MODE_UNSPECIFIED").upper()
    if mode == "VALIDATED":
        spellings.add("validated")
        tools = [replace(t, strict=True) if isinstance(t, Declaration) else t for t in tools]
    choice = _decode_choice(mode, tuple(listed(calling.pop("allowedFunctionNames", None))))
    _keep(tool_config, "functionCallingConfig", calling)
    _keep(rest, "toolConfig", tool_config)
    return Request(
        messages=messages,
        model=rest.pop("model", "").removeprefix("models/") or None,
        tools=tools,
        choice=choice,
        output=output,
        settings=settings,
        extra=extra_of(rest, _unread=lost),
        dialect=NAME,
        server_state=tuple(name for name in _SERVER_STATE if name in rest),
        spellings=frozenset(spellings),
    )


def are_keywords(payload: JSON) -> bool:
    """Whether only the SDK would take `payload` as it is."""
    return "config" in payload or not all(map(is_content, listed(payload.get("contents"))))


def from_keywords(keywords: JSON) -> JSON:
    """The body for the SDK's keyword arguments. `config` keeps only the client's own options."""
    config = tidy(keywords["config"] or {})
    body = {**keywords, "config": picked(config, _OF_THE_CLIENT) or None}
    settings = leftovers(config, _OF_THE_BODY | _OF_THE_CLIENT)
    return merge(body, picked(config, _OF_THE_BODY) | present(generationConfig=settings))


def encode_request(request: Request) -> JSON:
    messages, spellings = request.messages, request.spellings
    body: JSON = {}
    start = leading(messages)
    if start and (parts := [encode_part(p) for each in messages[:start] for p in each.parts]):
        role = spelt(messages[0].extra, "_role")
        body["systemInstruction"] = (
            {"parts": parts} if role is None else {"role": role, "parts": parts}
        )
    body["contents"] = encode_messages(messages[start:], spellings)
    if request.tools:
        body["tools"] = encode_tools(request.tools)
    if calling := _calling(request.choice, "validated" in spellings):
        body["toolConfig"] = {"functionCallingConfig": calling}
    config = _settings(request.settings)
    if request.output:
        config["responseMimeType"] = "application/json"
        key = "responseSchema" if "openapi-schema" in spellings else "responseJsonSchema"
        config.update(present(**{key: request.output.schema}))
    _keep(body, "generationConfig", config)
    return restored(body, request.extra)


def _keep(holder: JSON, key: str, fields: JSON) -> None:
    if fields:
        holder[key] = fields


def _take_settings(config: JSON) -> Settings:
    thinking = config.pop("thinkingConfig", {})
    level = thinking.pop("thinkingLevel", "").lower()
    effort = level if level and "unspecified" not in level else None
    budget = thinking.pop("thinkingBudget", None)
    for name, special in _BUDGETS.items():
        if budget == special and not effort:
            effort, budget = name, None
    _keep(config, "thinkingConfig", thinking)
    sampling = {name: config.pop(key, None) for name, key in SAMPLING.items()}
    if isinstance(sampling["top_k"], float):  # As the SDK writes it.
        sampling["top_k"] = int(sampling["top_k"])
    stop = tuple(listed(config.pop("stopSequences", None))) or None
    return Settings(stop=stop, effort=effort, thinking_budget=budget, **sampling)


def _settings(settings: Settings) -> JSON:
    if settings.is_length_alone():
        return {} if settings.max_tokens is None else {"maxOutputTokens": settings.max_tokens}
    effort, budget = settings.effort, settings.thinking_budget
    config = {}
    for name, key in SAMPLING.items():
        if (value := getattr(settings, name)) is not None:
            config[key] = value
    if settings.stop:
        config["stopSequences"] = list(settings.stop)
    if effort or budget is not None:
        config["thinkingConfig"] = present(
            thinkingBudget=_BUDGETS.get(effort or "") if budget is None else budget,
            thinkingLevel=effort.upper() if effort and effort not in _BUDGETS else None,
        )
    return config


def _take_output(config: JSON, lost: list[str]) -> OutputFormat | None:
    if config.get("responseMimeType") == "application/json":
        del config["responseMimeType"]
        key = "responseJsonSchema" if "responseJsonSchema" in config else "responseSchema"
        return OutputFormat(config.pop(key, None), strict=True)
    match listed(config.get("responseFormat")):
        case [{"text": {"mimeType": "application/json" | "APPLICATION_JSON"} as text, **others}]:
            if not others:
                path, known = "/generationConfig/responseFormat", ("text", "mimeType", "schema")
                lost += unread(config.pop("responseFormat"), known, path)
                return OutputFormat(text.get("schema"), strict=True)
    return None


def _decode_choice(mode: str, names: tuple[str, ...]) -> ToolChoice | None:
    if mode == "MODE_UNSPECIFIED":
        return ToolChoice("auto", allowed=names) if names else None
    if mode not in _MODES:
        raise InputError(f"functionCallingConfig has the mode {mode!r}. Use {', '.join(_MODES)}.")
    if mode == "ANY" and len(names) == 1:
        return ToolChoice("force", names[0])
    return ToolChoice(_MODES[mode], allowed=names or None)


def _calling(choice: ToolChoice | None, validated: bool) -> JSON | None:
    if choice is None:
        return {"mode": "VALIDATED"} if validated else None
    names = [choice.tool_name] if choice.tool_name else choice.allowed
    # An empty list would allow every function.
    if choice.mode == "none" or (names is not None and not names):
        return {"mode": "NONE"}
    # `AUTO` takes no list of names.
    mode = "ANY" if choice.mode != "auto" else "VALIDATED" if validated or names else "AUTO"
    return {"mode": mode, "allowedFunctionNames": list(names)} if names else {"mode": mode}
