"""What OpenAI's Chat Completions API refuses."""

from toolwire.core.json import JSON
from toolwire.testing.checks import openai
from toolwire.testing.checks.common import Refused, Sent, words
from toolwire.testing.checks.openai import gpt, need, one_of, sized

_FIELDS = words(
    "audio frequency_penalty function_call functions logit_bias logprobs max_completion_tokens "
    "max_tokens messages metadata modalities model moderation n parallel_tool_calls prediction "
    "presence_penalty prompt_cache_key prompt_cache_options prompt_cache_retention "
    "reasoning_effort response_format safety_identifier seed service_tier stop store stream "
    "stream_options temperature tool_choice tools top_logprobs top_p user verbosity "
    "web_search_options"
)
_ROLES = words("system developer user assistant tool function")
_GROQ_TOOLS = words("browser_search code_interpreter")
_USER_PARTS = words("text image_url input_audio file")


def check(sent: Sent) -> None:
    body = sent.body
    if not sent.model:
        raise Refused("you must provide a model parameter")
    messages = sized(body, "messages", "", list)
    # Compatible servers add fields and content of their own.
    if openai.is_openai(sent.model):
        openai.only(body, _FIELDS)
        _check_model(sent)
        for index, message in enumerate(messages):
            _check_content(message, f"messages[{index}]", sent.model)
    _check_tools(body, sent.model)
    _check_history(messages)
    if (output := body.get("response_format") or {}).get("type") == "json_schema":
        described = need(output, "json_schema", "response_format.", dict)
        openai.check_format(described, "response_format.json_schema.", sent.model)
    if body.get("stream_options") and not body.get("stream"):
        raise Refused("The 'stream_options' parameter is only allowed when 'stream' is enabled.")


def _check_model(sent: Sent) -> None:
    body, model = sent.body, sent.model
    effort = body.get("reasoning_effort")
    openai.check_settings(sent, effort, "reasoning_effort")
    if openai.reasons(model) and body.get("max_tokens") is not None:
        raise Refused(
            "Unsupported parameter: 'max_tokens' is not supported with this model. "
            "Use 'max_completion_tokens' instead.",
            "unsupported_parameter",
        )
    if "web_search_options" in body and gpt(model) < (5, 0) and "search" not in model:
        raise Refused("Web search options not supported with this model.")
    functions = any(tool.get("type") == "function" for tool in body.get("tools") or ())
    if functions and effort != "none" and gpt(model) >= ((5, 4) if effort else (5, 6)):
        raise Refused(
            f"Function tools with reasoning_effort are not supported for {model} in "
            "/v1/chat/completions. Please use /v1/responses instead."
        )


def _check_content(message: JSON, at: str, model: str) -> None:
    role, content = message.get("role"), message.get("content")
    if role in ("system", "developer") and model.startswith("o1-mini"):
        text = f"Unsupported value: '{at}.role' does not support '{role}' with this model."
        raise Refused(text, "unsupported_value")
    if message.get("tool_calls") is not None:
        sized(message, "tool_calls", f"{at}.", list)
    for index, part in enumerate(content if isinstance(content, list) else ()):
        kind, here = part.get("type"), f"{at}.content[{index}]."
        one_of(kind, _USER_PARTS if role == "user" else ("text", "refusal"), f"{here}type")
        need(part, kind, here, str if kind in ("text", "refusal") else dict)
        if kind == "file":
            openai.check_file(part["file"], f"{here}file.")
        if kind == "input_audio" and gpt(model) < (6, 0) and "audio" not in model:
            raise Refused(
                f"Invalid '{at}'. Content blocks are expected to be either text or image_url type.",
                "invalid_value",
            )


def _check_tools(body: JSON, model: str) -> None:
    if not body.get("tools"):
        for key in ("tool_choice", "parallel_tool_calls"):
            if body.get(key) is not None:
                raise Refused(
                    f"Invalid value for '{key}': '{key}' is only allowed when 'tools' are "
                    "specified."
                )
        return
    names, strictly = set(), openai.is_openai(model)
    for index, tool in enumerate(sized(body, "tools", "", list, 128)):
        at = f"tools[{index}]."
        # Mistral needs no type, and OpenRouter and Groq have tools of their own.
        kind = need(tool if strictly else {"type": "function", **tool}, "type", at, str)
        if (":" in kind and not strictly) or (kind in _GROQ_TOOLS and "gpt-oss" in model):
            continue
        one_of(kind, ("function", "custom"), f"{at}type")
        openai.check_function(need(tool, kind, at, dict), f"{at}{kind}.", model)
        names.add(tool[kind]["name"])
    choice = body.get("tool_choice") or "auto"
    if isinstance(choice, str):
        # Only Mistral says "any".
        mistral = choice == "any" and not strictly
        one_of("required" if mistral else choice, ("auto", "none", "required"), "tool_choice")
        return
    chosen = [choice]
    if choice.get("type") == "allowed_tools":
        subset = need(choice, "allowed_tools", "tool_choice.", dict)
        one_of(subset.get("mode"), ("auto", "required"), "tool_choice.allowed_tools.mode")
        chosen = need(subset, "tools", "tool_choice.allowed_tools.", list)
    for one in chosen:
        one_of(one.get("type"), ("function", "custom"), "tool_choice.type")
        openai.check_chosen(need(one, one["type"], "tool_choice.", dict).get("name"), names)


def _check_history(messages: list[JSON]) -> None:
    waiting: list[str] = []
    for index, message in enumerate(messages):
        at, role = f"messages[{index}].", message.get("role")
        one_of(role, _ROLES, f"{at}role")
        instead = ("tool_calls", "function_call", "refusal", "audio")
        if message.get("content") is not None or not any(map(message.get, instead)):
            need(message, "content", at, str, list)
        if role != "tool":
            _check_answered(waiting)
            waiting = _call_ids(message, at)
        elif (call_id := sized(message, "tool_call_id", at, str, 64)) in waiting:
            waiting.remove(call_id)
        else:
            raise Refused(
                "Invalid parameter: messages with role 'tool' must be a response to a preceeding "
                "message with 'tool_calls'."
            )
    _check_answered(waiting)


def _call_ids(message: JSON, at: str) -> list[str]:
    if not message.get("tool_calls"):
        return []
    ids = []
    for index, call in enumerate(sized(message, "tool_calls", at, list, 128)):
        here = f"{at}tool_calls[{index}]."
        ids.append(sized(call, "id", here, str, 64))
        kind = need(call, "type", here, str)
        openai.check_name(need(call, kind, here, dict), f"{here}{kind}.")
        need(call[kind], "input" if kind == "custom" else "arguments", f"{here}{kind}.", str)
    return ids


def _check_answered(waiting: list[str]) -> None:
    if waiting:
        raise Refused(
            "An assistant message with 'tool_calls' must be followed by tool messages responding "
            "to each 'tool_call_id'. The following tool_call_ids did not have response messages: "
            + ", ".join(waiting)
        )
