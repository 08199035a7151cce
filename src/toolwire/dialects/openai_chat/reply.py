"""A Chat reply. Only its first choice is read; the others stay in `extra`."""

import time

from toolwire.core.json import JSON, merge
from toolwire.core.messages import Media, Message, Part, Reasoning, Text
from toolwire.core.replies import Reply, Stop
from toolwire.dialects import openai_shared as shared
from toolwire.dialects.extras import extra_of, leftovers, restored
from toolwire.dialects.failures import provider_error, raise_reported
from toolwire.dialects.openai_chat.messages import (
    ASSISTANT_FIELDS,
    ORIGIN,
    decode_assistant,
    encode_assistant,
)
from toolwire.dialects.openai_chat.tools import NAME
from toolwire.dialects.replies import readable_in, true_stop, with_call_ids
from toolwire.dialects.wire import new_id, picked, present

_STOPS: dict[str, Stop] = {
    **dict.fromkeys(("", "stop", "end", "end_turn", "stop_sequence", "eos", "eos_token"), "end"),
    **dict.fromkeys(("tool_calls", "tool_call", "tool_use", "function_call"), "tool_calls"),
    **dict.fromkeys(("length", "max_tokens", "model_length"), "length"),
    **dict.fromkeys(("content_filter", "refusal", "safety", "sensitive"), "refusal"),
    "model_context_window_exceeded": "length",
    "malformed_function_call": "malformed",
}
# `length` is the one standard word for a turn that did not finish.
_FINISH_REASONS = {"end": "stop", "tool_calls": "tool_calls", "refusal": "content_filter"}

_ENVELOPE = ("created", "system_fingerprint", "service_tier")
_BODY_FIELDS = frozenset({"id", "object", "model", "choices", "usage", *_ENVELOPE})
# These describe an answer, and servers refuse them when it is sent back.
_ANSWER_ONLY = ("annotations", "audio", "channel", "executed_tools", "images", "index")
_MESSAGE_FIELDS = ASSISTANT_FIELDS | set(_ANSWER_ONLY)


def decode_reply(body: JSON) -> Reply:
    raise_reported(body)
    if not body["choices"]:
        raise ValueError("it has no choices")
    choice, *others = body["choices"]
    raise_if_failed(choice)
    raw_stop = choice.get("finish_reason")
    entry = (choice.get("message") or {}) if raw_stop == "content_filter" else choice["message"]
    if others and raw_stop == "tool_calls" and not entry.get("tool_calls"):
        entry, others = _with_split_calls(entry, others)
    parts = decode_assistant(entry, cut=_meaning(raw_stop) == "length")
    parts, refusal = shared.split_refusal([p for p in parts if type(p) is not Text or p.text])
    answer, has_calls = with_call_ids(parts, body.get("id"))
    refusal = entry.get("refusal") or refusal
    message = Message("assistant", answer, ORIGIN, leftovers(entry, _MESSAGE_FIELDS))
    rest = leftovers(choice, ("index", "message", "finish_reason"))
    if not ASSISTANT_FIELDS.issuperset(entry):
        rest = extra_of(rest, message=leftovers(picked(entry, _ANSWER_ONLY), ()))
    return Reply(
        message,
        _stop(raw_stop, has_calls, refusal),
        raw_stop,
        shared.decode_usage(body.get("usage"), "prompt", "completion"),
        detail=refusal,
        id=body.get("id"),
        model=body.get("model"),
        extra=extra_of(
            leftovers(body, _BODY_FIELDS),
            picked(body, _ENVELOPE),
            choices=(rest or others) and [rest or {}, *others],
            _usage=body.get("usage"),
        ),
    )


def _with_split_calls(entry: JSON, others: list[JSON]) -> tuple[JSON, list[JSON]]:
    """Copilot gives each call a choice of its own. Unlike an alternative, that has no index."""
    pieces = [other["message"] for other in others if not other.get("index")]
    if len(pieces) < len(others) or any(piece.get("content") for piece in pieces):
        return entry, others
    calls = [call for piece in pieces for call in piece.get("tool_calls") or ()]
    return {**entry, "tool_calls": calls}, []


def raise_if_failed(choice: JSON) -> None:
    """Routers report an upstream's failure inside the choice."""
    if choice.get("error") or choice.get("finish_reason") in ("error", "network_error"):
        unexplained = "The provider ended the reply with an error, and gave no reason."
        raise provider_error(None, {"error": choice.get("error") or unexplained})


def _stop(raw: str | None, has_calls: bool, refusal: str) -> Stop:
    return "refusal" if refusal else true_stop(_meaning(raw), has_calls)


def _meaning(raw: str | None) -> Stop:
    if known := _STOPS.get(raw := raw or ""):
        return known
    if raw.startswith("content_filter"):
        return "refusal"
    # Google writes `function_call_filter: MALFORMED_FUNCTION_CALL`.
    return _STOPS.get(raw.lower().rpartition(" ")[2], "other")


def encode_reply(reply: Reply) -> JSON:
    reply = readable_in(NAME, reply, thoughts=True)
    extra = dict(reply.extra or ())
    rest, *others = extra.pop("choices", [{}])
    refusal = reply.detail if reply.stop == "refusal" else ""
    finish = reply.raw_stop
    if not (finish and _stop(finish, bool(reply.message.calls), refusal) == reply.stop):
        finish = _FINISH_REASONS.get(reply.stop, "length")

    entry: JSON = _encode_message(reply.message) | {"refusal": refusal or None}
    if (
        finish == "function_call"
        and len(reply.message.calls) == 1
        and not reply.message.calls[0].free_text
    ):
        entry["function_call"] = entry.pop("tool_calls")[0]["function"]
    choice = {"index": 0, "message": entry, "finish_reason": finish, "logprobs": None}
    body = {
        "id": new_id("chatcmpl-") if reply.id is None else reply.id,
        "object": "chat.completion",
        "model": reply.model or "",
        "choices": [merge(choice, rest), *others],
        "usage": shared.encode_usage(reply.usage, extra, "prompt", "completion"),
    }
    restored(body, extra).setdefault("created", int(time.time()))
    return body


def _encode_message(message: Message) -> JSON:
    parts = message.parts
    if any(isinstance(part, Reasoning) and part.data for part in parts):
        return restored(encode_assistant(parts), message.extra)
    # A reply's content is one string, so its pictures go where OpenRouter puts them.
    media = [part for part in parts if isinstance(part, Media)]
    images = [part for part in media if part.mime_type.startswith("image/")]
    kept: list[Part] = [Text(message.text)] if message.text else []
    kept += [part for part in media if not part.mime_type.startswith("image/")]
    kept += message.calls
    thinking = "\n\n".join([p.text for p in parts if isinstance(p, Reasoning) and p.text])
    pictures = [{"type": "image_url", "image_url": {"url": shared.media_url(p)}} for p in images]
    entry = encode_assistant(kept) | present(
        reasoning_content=thinking or None, images=pictures or None
    )
    return restored(entry, message.extra)
