"""What Anthropic's Messages API refuses."""

import re

from toolwire.core.json import JSON
from toolwire.testing.checks.anthropic_messages import (
    blocks,
    check_blocks,
    check_messages,
    matching,
    need,
    only,
)
from toolwire.testing.checks.anthropic_schemas import check_budgets, input_problems, strict_problems
from toolwire.testing.checks.common import Refused, Sent, Version, repeated, version, words

_FIELDS = words(
    "anthropic_beta anthropic_version billing_policy cache_control compaction container "
    "context_management diagnostics fallback_credit_token fallbacks inference_geo max_tokens "
    "mcp_servers messages metadata model output_config output_format resumption "
    "server_timeout_minutes service_tier speed stop_sequences stream system temperature thinking "
    "thread tool_choice tools top_k top_p"
)
_TOOL_FIELDS = words(
    "allowed_callers cache_control defer_loading description eager_input_streaming input_examples "
    "input_schema name strict type"
)
_EFFORTS = words("low medium high xhigh max")
_NEWER_API = "2026-10-21"
_SAMPLING = ("temperature", "top_p", "top_k")


def claude(model: str) -> Version | None:
    return version(r"claude-(?:[a-z]+-)?(\d)(?:[-.](\d)(?!\d))?", model)


def _since(model: str, **families: Version) -> bool:
    """Whether `model` is of one of these families, and at least as new as given."""
    found = claude(model) or (0, 0)
    return any(name in model and found >= first for name, first in families.items())


def binds_prefix(model: str) -> bool:
    """Whether the model's thinking is valid only after the conversation that produced it."""
    return _since(model, opus=(5, 5), sonnet=(5, 5), haiku=(5, 5), fable=(5, 1), mythos=(5, 2))


def check(sent: Sent) -> None:
    body = sent.body
    if "anthropic_version" not in body:
        need({"model": sent.model or None}, "model", "", str)
    need(body, "max_tokens", "", int)
    only(body, _FIELDS)
    check_blocks(body.get("system"), "system")
    check_messages(need(body, "messages", "", list))
    _check_tools(sent)
    _check_choice(sent)
    _check_thinking(sent)
    _check_cache_markers(body)
    if number := claude(sent.model):
        _check_model(sent, number)
    if _NEWER_API in (sent.headers.get("anthropic-version"), body.get("anthropic_version")):
        _check_newer_api(body)


def _check_tools(sent: Sent) -> None:
    tools = sent.body.get("tools") or []
    strict = []
    for index, tool in enumerate(tools):
        if tool.get("type") not in (None, "custom", "function"):
            continue
        at = f"tools.{index}.custom."
        matching(tool, "name", at, "^[a-zA-Z0-9_-]{1,128}$")
        only(tool, _TOOL_FIELDS, at)
        for problem in input_problems(schema := need(tool, "input_schema", at, dict)):
            raise Refused(f"{at}input_schema: {problem}")
        if tool.get("strict"):
            strict.append(schema)
            for problem in strict_problems(schema):
                raise Refused(f"tools.{index}.custom: {problem}")
    if repeated(tool["name"] for tool in tools if "name" in tool):
        raise Refused("tools: Tool names must be unique.")
    if tools and all(tool.get("defer_loading") for tool in tools):
        raise Refused("At least one tool must have defer_loading=false.")
    roomy = _since(sent.model, opus=(5, 6), sonnet=(5, 6)) and "anthropic_version" not in sent.body
    if len(strict) > (most := 256 if roomy else 20):
        raise Refused(f"Too many strict tools ({len(strict)}). The maximum is {most}.")
    if output := (sent.body.get("output_config") or {}).get("format"):
        strict.append(need(output, "schema", "output_config.format.", dict))
        for problem in strict_problems(output["schema"]):
            raise Refused(f"output_config.format.schema: {problem}")
    if not roomy:
        check_budgets(strict)


def _check_choice(sent: Sent) -> None:
    body = sent.body
    if body.get("tool_choice") is None:
        return
    choice = need(body, "tool_choice", "", dict)
    kind = need(choice, "type", "tool_choice.", str)
    if kind not in ("auto", "any", "tool", "none"):
        raise Refused(f"tool_choice: Input tag '{kind}' does not match any of the expected tags")
    serial = "" if kind == "none" else "disable_parallel_tool_use"
    only(choice, words(f"type {serial} {'name' * (kind == 'tool')}"), f"tool_choice.{kind}.")
    if kind in ("auto", "none"):
        return
    if _since(sent.model, opus=(5, 5), sonnet=(5, 5), fable=(5, 1), mythos=(5, 1)):
        raise Refused('tool_choice: type "tool" and "any" are not supported for this model.')
    if (body.get("thinking") or {}).get("type") == "enabled":
        raise Refused("Thinking may not be enabled when tool_choice forces tool use.")
    names = [tool.get("name") for tool in body.get("tools") or ()]
    if kind == "tool" and need(choice, "name", "tool_choice.tool.", str) not in names:
        raise Refused(f"Tool '{choice['name']}' not found in provided tools")


def _check_thinking(sent: Sent) -> None:
    body, number = sent.body, claude(sent.model)
    thinking = body.get("thinking") or {}
    kind, effort = thinking.get("type"), (body.get("output_config") or {}).get("effort")
    always_on = _since(sent.model, opus=(5, 5), sonnet=(5, 5), fable=(0, 0), mythos=(0, 0))
    if number and (
        (kind == "enabled" and number >= (4, 7))
        or (kind == "adaptive" and number < (4, 6))
        or (kind == "disabled" and always_on)
    ):
        raise Refused(f'"thinking.type.{kind}" is not supported for this model.')
    if effort and (effort not in _EFFORTS or (effort == "xhigh" and number and number < (4, 7))):
        raise Refused(f"This model does not support effort level '{effort}'.")
    if kind == "enabled":
        budget = need(thinking, "budget_tokens", "thinking.enabled.", int)
        if budget < 1024:
            raise Refused(
                "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024"
            )
        if budget >= body["max_tokens"]:
            raise Refused("`max_tokens` must be greater than `thinking.budget_tokens`.")


def _check_cache_markers(body: JSON) -> None:
    content = [block for message in body["messages"] for block in blocks(message.get("content"))]
    holders = [*(body.get("tools") or ()), *blocks(body.get("system"))]
    for block in content:
        holders += blocks(block.get("content")) if block["type"] == "tool_result" else ()
        holders.append(block)
    # The request's own marker goes on the last block, where there may be one already.
    if not (holders and holders[-1].get("cache_control")):
        holders.append(body)
    marked = [holder for holder in holders if holder.get("cache_control")]
    if len(marked) > 4:
        raise Refused(
            f"A maximum of 4 blocks with cache_control may be provided. Found {len(marked)}."
        )
    if any(holder.get("defer_loading") for holder in marked):
        raise Refused("Tools with defer_loading cannot use cache_control.")
    lives = " ".join(holder["cache_control"].get("ttl") or "5m" for holder in marked)
    if re.search("5m.*1h", lives):
        raise Refused(
            "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block."
        )


def _check_model(sent: Sent, number: Version) -> None:
    body = sent.body
    if body["max_tokens"] > (most := 64_000 if number == (4, 5) else 128_000):
        raise Refused(
            f"max_tokens: {body['max_tokens']} > {most}, which is the maximum allowed number of "
            f"output tokens for {sent.model}"
        )
    for key in _SAMPLING if number >= (4, 7) else ():
        if body.get(key) is not None and (key, body[key]) != ("temperature", 1):
            raise Refused(f"`{key}` is deprecated for this model.")
    if number < (4, 8) and any(message["role"] == "system" for message in body["messages"]):
        raise Refused("role 'system' is not supported on this model")
    last = body["messages"][-1]
    kinds = {block["type"] for block in blocks(last.get("content"))}
    # A paused turn, which holds server-side blocks, is sent back as the last message.
    prefill = last["role"] == "assistant" and kinds <= {"text", "thinking", "redacted_thinking"}
    if prefill and number >= (4, 6):
        raise Refused(
            "This model does not support assistant message prefill. "
            "The conversation must end with a user message."
        )


def _check_newer_api(body: JSON) -> None:
    only(body, _FIELDS.difference(_SAMPLING))
    for index, message in enumerate(body["messages"]):
        for block in blocks(message.get("content")):
            if (message["role"], block["type"]) == ("assistant", "document"):
                raise Refused(f"messages.{index}: `document` blocks must be in a user message")
            if (message["role"], block["type"]) == ("user", "text") and block.get("citations"):
                raise Refused(f"messages.{index}: `citations` are not permitted on user text")
