"""What Gemini's generateContent API refuses."""

import re

from toolwire.core.json import JSON
from toolwire.testing.checks.common import Refused, Sent, Version, repeated, version, words
from toolwire.testing.checks.gemini_contents import check_contents, listed
from toolwire.testing.checks.gemini_schemas import (
    check_json_schema,
    check_openapi,
    check_parameters,
    fields,
)

_FIELDS = words(
    "cachedContent contents continuationToken generationConfig labels model modelArmorConfig "
    "safetySettings serviceTier store systemInstruction toolConfig tools"
)
_DECLARATION = words(
    "behavior description name parameters parametersJsonSchema response responseJsonSchema"
)
_BUILTINS = words("googleSearch codeExecution urlContext")
_MODES = words("MODE_UNSPECIFIED AUTO ANY NONE VALIDATED")
_LEVELS = words("THINKING_LEVEL_UNSPECIFIED MINIMAL LOW MEDIUM HIGH XHIGH")


def on_vertex(path: str) -> bool:
    return "/publishers/" in path


def check(sent: Sent) -> None:
    body = fields(sent.body, _FIELDS)
    number = version(r"gemini-(\d)(?:\.(\d+))?", sent.model)
    number = (4, 0) if "gemini-helium" in sent.model else number
    vertex = on_vertex(sent.path) if sent.path else None
    names = _declared(body, number, vertex)
    check_contents(listed(body.get("contents")), number)
    _check_choice(fields(body.get("toolConfig", {})), names)
    if "cachedContent" in body and any(map(body.get, ("tools", "toolConfig", "systemInstruction"))):
        raise Refused(
            "CachedContent can not be used with GenerateContent request setting "
            "system_instruction, tools or tool_config."
        )
    config = fields(body.get("generationConfig", {}))
    if "responseSchema" in config:
        check_openapi(config["responseSchema"], "generation_config.response_schema", vertex)
    if "responseJsonSchema" in config:
        check_json_schema(config["responseJsonSchema"], "generation_config.response_json_schema")
    if not number:
        return
    if names and number < (3, 0) and config.get("responseMimeType") == "application/json":
        raise Refused(
            "Function calling with a response mime type: 'application/json' is unsupported"
        )
    penalised = config.get("presencePenalty") or config.get("frequencyPenalty")
    if penalised and number >= (3, 5) and vertex is False:
        raise Refused("Penalty is not enabled for this model")
    if level := fields(config.get("thinkingConfig", {})).get("thinkingLevel"):
        _check_level(level.upper(), sent.model, number)


def _declared(body: JSON, number: Version | None, vertex: bool | None) -> list[str]:
    """Check the tools, and give the names of the functions."""
    names = []
    tools = [fields(tool) for tool in listed(body.get("tools"))]
    for index, tool in enumerate(tools):
        fields(tool, frozenset(tool) - {"type", "name", "function"}, f"tools[{index}]")
        for position, declaration in enumerate(listed(tool.get("functionDeclarations"))):
            at = f"tools[{index}].function_declarations[{position}]"
            names.append(_check_declaration(fields(declaration, _DECLARATION, at), at, vertex))
    if len(names) > 512:
        raise Refused("At most 512 function declarations can be specified.")
    if name := repeated(names):
        raise Refused(f"Duplicate function declaration found: {name}")
    if names and number and any(_BUILTINS & tool.keys() for tool in tools):
        if number < (3, 0):
            raise Refused("Tool use with function calling is unsupported by the model.")
        if vertex is False and not fields(body.get("toolConfig", {})).get(
            "includeServerSideToolInvocations"
        ):
            raise Refused(
                "Please enable tool_config.include_server_side_tool_invocations to use Built-in "
                "tools with Function calling."
            )
    return names


def _check_declaration(declaration: JSON, at: str, vertex: bool | None) -> str:
    name: str = declaration.get("name", "")
    if not re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}", name):
        raise Refused(
            f"* GenerateContentRequest.{at}.name: Invalid function name. Must start with a letter "
            "or an underscore. Must be alphameric (a-z, A-Z, 0-9), underscores (_), dots (.), "
            "colons (:), or dashes (-), with a maximum length of 128."
        )
    subset, full = declaration.get("parameters"), declaration.get("parametersJsonSchema")
    if subset is not None and full is not None:
        raise Refused(f"{at}: parameters and parameters_json_schema are mutually exclusive.")
    if subset:
        check_parameters(subset, f"{at}.parameters", vertex)
    if full:
        check_json_schema(full, f"{at}.parameters_json_schema")
    if (schema := subset or full) and str(schema.get("type")).upper() != "OBJECT":
        raise Refused(f"{at}: functionDeclaration parameters schema should be of type OBJECT.")
    return name


def _check_choice(config: JSON, names: list[str]) -> None:
    calling = fields(config.get("functionCallingConfig", {}))
    mode, allowed = calling.get("mode", "AUTO").upper(), calling.get("allowedFunctionNames", ())
    if mode not in _MODES:
        raise Refused(f"Invalid value at 'tool_config.function_calling_config.mode', \"{mode}\"")
    if allowed and mode not in ("ANY", "VALIDATED"):
        raise Refused("Please set allowed_function_names only when function calling mode is ANY.")
    if not set(allowed) <= set(names):
        raise Refused("`allowed_function_names` should be a subset of the function declarations.")


def _check_level(level: str, model: str, number: Version) -> None:
    if (
        number < (3, 0)
        or level not in _LEVELS
        or (level == "MINIMAL" and (number >= (3, 7) or "3.1-pro" in model))
        or (level == "XHIGH" and number <= (4, 0) and not re.search("hydrogen|neon|helium", model))
    ):
        raise Refused(f"Thinking level {level} is not supported for this model.")
