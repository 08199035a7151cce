"""Signatures on reasoning, which must come back unchanged to the API that issued them.

A signature carries all that is needed to verify it, so it outlives the mock that issued it.
Others' signatures, such as those in a recorded conversation, cannot be verified and pass.
"""

import json
from base64 import b64encode
from hashlib import blake2b
from typing import Any

from toolwire.core.json import JSON
from toolwire.testing.checks.anthropic import binds_prefix
from toolwire.testing.checks.anthropic_messages import blocks
from toolwire.testing.checks.common import Refused, objects
from toolwire.testing.checks.gemini import on_vertex
from toolwire.testing.steps import Received

# Whole groups of base64 with no `+` or `/`, so that an SDK's re-encoding changes nothing.
_MARK = b64encode(b"toolwiremock").decode()
_FIELDS = ("signature", "encrypted_content", "thoughtSignature", "thought_signature")
_THINKING = ("thinking", "redacted_thinking")
_INVALID = {
    "anthropic": "Invalid `signature` in `thinking` block",
    "gemini": "Corrupted thought signature.",
    "openai-chat": "The encrypted content could not be verified.",
    "openai-responses": "The encrypted content could not be verified.",
}
#: Starts the id of a call that may be replayed only with the reasoning item of the same suffix.
TIED_CALL = "fc_mock"


def sign(received: Received, content: str = "") -> str:
    """A signature on `content`, for the reply to `received`."""
    seal = _MARK + _digest([_issuer(received), content])
    if received.dialect != "anthropic":
        return seal
    prefix = _Prefix(received.body)
    for message in received.body.get("messages", ()):
        prefix.add(message)
    return seal + prefix.digest


def verify(received: Received) -> None:
    """Raise `Refused` if one of our signatures was changed, or is sent where it is not valid."""
    body, dialect = received.body, received.dialect
    if dialect == "anthropic":
        return _verify_thinking(received)
    entries = body.get("messages") or body.get("input") or body.get("contents")
    for holder in objects(entries, skip=("args", "response")):
        for signature in filter(_is_ours, map(holder.get, _FIELDS)):
            if signature != sign(received):
                raise Refused(_INVALID[dialect], "invalid_encrypted_content")
    if dialect == "openai-responses" and isinstance(entries, list):
        ids = [str(item.get("id")) for item in entries]
        for call in (one for one in ids if one.startswith(TIED_CALL)):
            if (reasoning := call.replace(TIED_CALL, "rs_")) not in ids:
                raise Refused(
                    f"Item '{call}' of type 'function_call' was provided without its required "
                    f"'reasoning' item: '{reasoning}'."
                )
    return None


def _verify_thinking(received: Received) -> None:
    binding = (received.body.get("thinking") or {}).get("block_binding") or {}
    bound = binds_prefix(received.model) and binding.get("prefix_mismatch_behavior") != "drop_block"
    messages = received.body["messages"]
    signed = [
        [block for block in blocks(one.get("content")) if _is_ours(block.get("signature"))]
        for one in messages
    ]
    if not any(signed):
        return
    prefix = _Prefix(received.body)
    for index, message in enumerate(messages):
        for block in signed[index]:
            invalid = f"messages.{index}: {_INVALID['anthropic']}"
            seal = _MARK + _digest(["anthropic", block.get("thinking")])
            if block["signature"][: -len(prefix.digest)] != seal:
                raise Refused(invalid)
            if bound and block["signature"] != seal + prefix.digest:
                raise Refused(f"{invalid}. The block is bound to a different conversation.")
        prefix.add(message)


class _Prefix:
    """A running digest of what thinking is bound to, less what may safely change."""

    def __init__(self, body: JSON) -> None:
        tools = [tool for tool in body.get("tools") or () if not tool.get("defer_loading")]
        self.digest = _digest([_unmarked(blocks(body.get("system"))), _unmarked(tools)])

    def add(self, message: JSON) -> None:
        for block in _unmarked(blocks(message.get("content"))):
            if block.get("type") not in _THINKING:
                self.digest = _digest([self.digest, message.get("role"), block])


def _unmarked(holders: list[JSON]) -> list[JSON]:
    """Blocks or tools without cache markers and nulls. The order of their own fields is free."""
    bare = []
    for holder in holders:
        kept = {key: holder[key] for key in sorted(holder) if holder[key] is not None}
        kept.pop("cache_control", None)
        if kept.get("type") == "tool_result":
            kept["content"] = _unmarked(blocks(kept.get("content")))
        bare.append(kept)
    return bare


def _issuer(received: Received) -> str:
    vertex = received.dialect == "gemini" and on_vertex(received.path)
    return "vertex" if vertex else received.dialect


def _is_ours(signature: Any) -> bool:
    return isinstance(signature, str) and signature.startswith(_MARK)


def _digest(value: Any) -> str:
    digits = blake2b(json.dumps(value).encode(), digest_size=9).hexdigest()
    return b64encode(digits.encode()).decode()
