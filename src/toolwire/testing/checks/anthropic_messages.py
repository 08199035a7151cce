"""The conversations that Anthropic refuses."""

import re
from itertools import groupby
from typing import Any

from toolwire.core.json import JSON
from toolwire.testing.checks.common import Refused, repeated, unknown, words

_TYPES = {str: "string", list: "list", dict: "dictionary", int: "integer"}
#: For each kind of block, its required fields and its optional ones.
_BLOCKS: dict[str, tuple[dict[str, type], str]] = {
    "text": ({"text": str}, "cache_control citations"),
    "thinking": ({"thinking": str, "signature": str}, ""),
    "redacted_thinking": ({"data": str}, ""),
    "tool_use": ({"id": str, "name": str, "input": dict}, "cache_control caller toolset_name"),
    "tool_result": ({"tool_use_id": str}, "cache_control content is_error status toolset_name"),
}
_FOREIGN_BLOCKS = words("image_url input_text output_text input_image input_file input_audio file")


def need(parent: JSON, key: str, at: str, kind: type) -> Any:
    """The value of a required field. `at` is the parent's path, with its dot."""
    if parent.get(key) is None:
        raise Refused(f"{at}{key}: Field required")
    if not isinstance(parent[key], kind):
        raise Refused(f"{at}{key}: Input should be a valid {_TYPES[kind]}")
    return parent[key]


def only(fields: JSON, known: frozenset[str], at: str = "") -> None:
    if key := unknown(fields, known):
        raise Refused(f"{at}{key}: Extra inputs are not permitted")


def matching(parent: JSON, key: str, at: str, pattern: str) -> None:
    if not re.fullmatch(pattern, need(parent, key, at, str)):
        raise Refused(f"{at}{key}: String should match pattern '{pattern}'")


def blocks(content: Any) -> list[JSON]:
    """Content as a list of blocks, however it was written."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content or []


def check_blocks(content: Any, at: str) -> None:
    for index, block in enumerate(blocks(content)):
        here = f"{at}.{index}."
        kind = need(block, "type", here, str)
        if kind in _FOREIGN_BLOCKS:
            raise Refused(f"{here}type: Input tag '{kind}' does not match any of the expected tags")
        if kind in _BLOCKS:
            required, optional = _BLOCKS[kind]
            for key, expected in required.items():
                need(block, key, f"{here}{kind}.", expected)
            only(block, words(optional).union(required, ["type"]), f"{here}{kind}.")
        if kind == "text" and not block["text"]:
            raise Refused(f"{here}text: text content blocks must be non-empty")
        if kind == "thinking" and not block["signature"]:
            raise Refused(f"{at}.{index}: Invalid `signature` in `thinking` block")
        if kind == "tool_use":
            matching(block, "id", f"{here}tool_use.", "^[a-zA-Z0-9_-]+$")
        if kind == "tool_result":
            _check_result(block, f"{here}tool_result")


def _check_result(result: JSON, at: str) -> None:
    content = result.get("content")
    if not isinstance(content, str | list | None):
        raise Refused(f"{at}.content: Input should be a valid string or list")
    if result.get("is_error") and not content:
        raise Refused(f"{at}: content cannot be empty if `is_error` is true")
    if content == []:
        raise Refused(f"{at}.content: List should have at least 1 item")
    check_blocks(content, f"{at}.content")
    if result.get("is_error") and any(block["type"] != "text" for block in blocks(content)):
        raise Refused(f"{at}: all content must be type `text` if `is_error` is true")


def check_messages(messages: list[JSON]) -> None:
    if not messages:
        raise Refused("messages: at least one message is required")
    for index, message in enumerate(messages):
        at = f"messages.{index}"
        if need(message, "role", f"{at}.", str) not in ("user", "assistant", "system"):
            raise Refused(f"{at}.role: Input should be 'user' or 'assistant'")
        only(message, frozenset(message) - {"name", "tool_calls", "tool_call_id"}, f"{at}.")
        last_word = message["role"] == "assistant" and index == len(messages) - 1
        if not message.get("content") and not last_word and message["role"] != "system":
            raise Refused(
                f"{at}: all messages must have non-empty content except for the optional final "
                "assistant message"
            )
        check_blocks(message.get("content"), f"{at}.content")
    _check_pairs(messages)


def _check_pairs(messages: list[JSON]) -> None:
    waiting: list[str] = []
    at = ""
    # Neighbours of one role are one turn.
    for role, group in groupby(enumerate(messages), key=lambda entry: entry[1]["role"]):
        entries = list(group)
        turn = [block for _, message in entries for block in blocks(message.get("content"))]
        for block in turn:
            if block["type"] != "tool_result":
                _check_answered(waiting, at)
            elif role == "user" and block["tool_use_id"] in waiting:
                waiting.remove(block["tool_use_id"])
            else:
                raise Refused(
                    f"messages.{entries[0][0]}: unexpected `tool_use_id` found in `tool_result` "
                    f"blocks: {block['tool_use_id']}. Each `tool_result` block must have a "
                    "corresponding `tool_use` block in the previous message."
                )
        _check_answered(waiting, at)
        at = f"messages.{entries[-1][0]}"
        waiting = [block["id"] for block in turn if block["type"] == "tool_use"]
        if repeated(waiting):
            raise Refused(f"{at}: `tool_use` ids must be unique")
    _check_answered(waiting, at)


def _check_answered(waiting: list[str], at: str) -> None:
    if waiting:
        raise Refused(
            f"{at}: `tool_use` ids were found without `tool_result` blocks immediately after: "
            f"{', '.join(waiting)}. Each `tool_use` block must have a corresponding `tool_result` "
            "block in the next message."
        )
