"""What OpenAI's Responses API refuses."""

from collections.abc import Iterator
from typing import Any

from toolwire.core.json import JSON
from toolwire.testing.checks import openai
from toolwire.testing.checks.common import Refused, Sent, repeated, words
from toolwire.testing.checks.openai import need, one_of, sized

_FIELDS = words(
    "access_programs background background_options context_management conversation image include "
    "input instructions max_output_tokens max_tool_calls metadata model moderation "
    "parallel_tool_calls previous_response_id prompt prompt_cache_key prompt_cache_options "
    "prompt_cache_retention reasoning safety_identifier service_tier storage_routing store stream "
    "stream_options temperature text tool_choice tools top_logprobs top_p truncation user"
)
_CALLS = {"function_call": "arguments", "custom_tool_call": "input"}
_RESULTS = ("function_call_output", "custom_tool_call_output")
_INPUT_PARTS = words("input_text input_image input_file input_audio")
_MAX_ARGUMENTS = 2**20


def check(sent: Sent) -> None:
    body = sent.body
    stored = bool(body.get("previous_response_id") or body.get("conversation"))
    if not body.get("prompt"):
        need({"model": sent.model or None}, "model", "", str)
        if not stored:
            need(body, "input", "", str, list)
    if openai.is_openai(sent.model):
        openai.only(body, _FIELDS)
    openai.check_settings(sent, (body.get("reasoning") or {}).get("effort"), "reasoning.effort")
    if (limit := body.get("max_output_tokens")) is not None and limit < 16:
        raise Refused(
            "Invalid 'max_output_tokens': integer below minimum value. "
            f"Expected a value >= 16, but got {limit} instead.",
            "integer_below_min_value",
        )
    items = body["input"] if isinstance(body.get("input"), list) else []
    names = set(_declared(body, "", sent.model))
    for index, item in enumerate(items):
        at = f"input[{index}]."
        _check_item(item, at)
        if item.get("type") in ("additional_tools", "tool_search_output"):
            names.update(_declared(item, at, sent.model))
        if item.get("type") == "reasoning":
            _check_reasoning(item, items[index + 1 : index + 2], body)
    _check_pairs(items, stored)
    _check_choice(body.get("tool_choice") or "auto", names)
    if (output := (body.get("text") or {}).get("format") or {}).get("type") == "json_schema":
        openai.check_format(output, "text.format.", sent.model)


def _declared(parent: JSON, at: str, model: str) -> Iterator[str]:
    """Check the tools that `parent` holds, and yield their names."""
    for index, tool in enumerate(parent.get("tools") or ()):
        here = f"{at}tools[{index}]."
        kind = need(tool, "type", here, str)
        if kind in ("function", "custom", "namespace"):
            openai.check_function(tool, here, model)
            yield tool["name"]
        if kind == "namespace":
            yield from _declared(tool, here, model)


def _check_choice(choice: Any, names: set[str]) -> None:
    if isinstance(choice, str):
        one_of(choice, ("auto", "none", "required"), "tool_choice")
    elif (kind := need(choice, "type", "tool_choice.", str)) == "allowed_tools":
        one_of(choice.get("mode"), ("auto", "required"), "tool_choice.mode")
        for one in need(choice, "tools", "tool_choice.", list):
            _check_choice(one, names)
    elif kind in ("function", "custom"):
        openai.check_chosen(need(choice, "name", "tool_choice.", str), names)


def _check_item(item: JSON, at: str) -> None:
    kind = item.get("type") or ("message" if "role" in item or "id" not in item else "reference")
    if kind == "message":
        one_of(item.get("role"), ("system", "developer", "user", "assistant"), f"{at}role")
        openai.only(item, frozenset(item) - {"tool_calls", "tool_call_id", "name"}, at)
        parts = ("output_text", "refusal") if item["role"] == "assistant" else _INPUT_PARTS
        _check_parts(item, "content", at, frozenset(parts))
    elif kind in _RESULTS:
        sized(item, "call_id", at, str, 64)
        _check_parts(item, "output", at, _INPUT_PARTS)
    elif kind in _CALLS:
        sized(item, "call_id", at, str, 64)
        openai.check_name(item, at)
        if need(item, _CALLS[kind], at, str):
            sized(item, _CALLS[kind], at, str, _MAX_ARGUMENTS)
        if kind == "function_call" and not (item.get("id") or "fc").startswith("fc"):
            message = f"Invalid '{at}id': '{item['id']}'. Expected an ID that begins with 'fc'."
            raise Refused(message, "invalid_value")
    elif kind == "reasoning":
        need(item, "summary", at, list)


def _check_parts(item: JSON, key: str, at: str, kinds: frozenset[str]) -> None:
    content = need(item, key, at, str, list)
    for index, part in enumerate(content if isinstance(content, list) else ()):
        one_of(part.get("type"), kinds, f"{at}{key}[{index}].type")
        openai.check_file(part, f"{at}{key}[{index}].")


def _check_reasoning(item: JSON, following: list[JSON], body: JSON) -> None:
    # Only OpenAI's own items are tied to its store and to their followers.
    if not str(item.get("id")).startswith("rs"):
        return
    if body.get("store") is False and not item.get("encrypted_content"):
        raise Refused(
            f"Item with id '{item['id']}' not found. Items are not persisted when `store` is set "
            "to false. Try again with `store` set to true, or remove this item from your input.",
            status=404,
        )
    follower = following[0] if following else {"role": "user"}
    # The server knows the message that followed a stored item by its id.
    rewritten = "role" in follower and not follower.get("id") and body.get("store") is not False
    if rewritten or follower.get("role", "assistant") != "assistant":
        raise Refused(
            f"Item '{item['id']}' of type 'reasoning' was provided without its required "
            "following item."
        )


def _check_pairs(items: list[JSON], stored: bool) -> None:
    if twice := repeated(
        item["id"] for item in items if item.get("type") in _CALLS and item.get("id")
    ):
        raise Refused(f"Duplicate item found with id {twice}.")
    # The server may hold the other half of a pair.
    stored = stored or any(item.get("type") == "item_reference" for item in items)
    called, waiting = set(), {}
    for item in items:
        if item.get("type") in _CALLS:
            called.add(item["call_id"])
            waiting[item["call_id"]] = item
        elif item.get("type") in _RESULTS:
            waiting.pop(item["call_id"], None)
            if item["call_id"] not in called and not stored:
                raise Refused(
                    f"No tool call found for function call output with call_id {item['call_id']}."
                )
    for call_id in waiting:
        raise Refused(f"No tool output found for function call {call_id}.")
