"""A whole reply, or an error."""

from toolwire.core.errors import NotPortable, ProviderError, QuotaError
from toolwire.core.json import JSON
from toolwire.core.messages import Media, Message, Part
from toolwire.core.replies import Reply, Stop, Usage
from toolwire.dialects.anthropic.blocks import decode_content, encode_block
from toolwire.dialects.anthropic.messages import ORIGIN
from toolwire.dialects.anthropic.tools import NAME
from toolwire.dialects.extras import leftovers, restored
from toolwire.dialects.failures import raise_reported, status_of
from toolwire.dialects.replies import readable_in, stop_word, true_stop, with_call_ids
from toolwire.dialects.wire import new_id

_STOPS: dict[str, Stop] = {
    "tool_use": "tool_calls",
    "end_turn": "end",
    "stop_sequence": "end",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
    "pause_turn": "pause",
    "compaction": "pause",
    "schema_enforcement_failed": "malformed",
}
_ERRORS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
    504: "timeout_error",
    529: "overloaded_error",
}
_FIELDS = frozenset({"id", "type", "role", "model", "content", "stop_reason", "usage"})


def decode_reply(body: JSON) -> Reply:
    raise_reported(body)
    parts, has_calls = with_call_ids(decode_content(body["content"]), body.get("id"))
    raw_stop = body.get("stop_reason")
    extra = leftovers(body, _FIELDS) or {}
    counts = leftovers(body.get("usage") or {}, ()) or {}
    usage = _take_usage(counts)
    if counts:
        extra["usage"] = counts
    return Reply(
        Message("assistant", parts, ORIGIN),
        true_stop(_STOPS.get(raw_stop or "", "other"), has_calls),
        raw_stop,
        usage,
        extra.get("stop_details", {}).get("explanation") or "",
        body.get("id"),
        body.get("model"),
        extra or None,
    )


def encode_reply(reply: Reply) -> JSON:
    reply = readable_in(NAME, reply)
    return {
        **opening(reply.id, reply.model),
        "content": [reply_block(part) for part in reply.message.parts],
        **closing(reply),
    }


def encode_error(error: ProviderError) -> JSON:
    status = 402 if isinstance(error, QuotaError) else status_of(error)
    kind = _ERRORS.get(status) or ("api_error" if status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": str(error)}}


def opening(reply_id: str | None, model: str | None) -> JSON:
    """A reply's fields as they stand before it has any content."""
    return {
        "id": reply_id or new_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": model or "",
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": {"input_tokens": 0, "output_tokens": 0},
    }


def closing(reply: Reply) -> JSON:
    """The fields that are known once a reply has ended."""
    usage = reply.usage
    counts: JSON = {
        "input_tokens": max(usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens, 0),
        "cache_creation_input_tokens": usage.cache_write_tokens,
        "cache_read_input_tokens": usage.cached_tokens,
        "output_tokens": usage.output_tokens,
    }
    for compaction in _compactions((reply.extra or {}).get("usage", {})):
        counts = {key: max(count - (compaction.get(key) or 0), 0) for key, count in counts.items()}
    if usage.reasoning_tokens:
        counts["output_tokens_details"] = {"thinking_tokens": usage.reasoning_tokens}
    fields = {"stop_reason": stop_word(reply, _STOPS), "stop_sequence": None, "usage": counts}
    if reply.stop == "refusal" and reply.detail:
        fields["stop_details"] = {"type": "refusal", "explanation": reply.detail}
    return restored(fields, reply.extra)


def reply_block(part: Part) -> JSON:
    if isinstance(part, Media):
        raise NotPortable(
            f"The reply holds {part.mime_type}, and Anthropic's replies hold no media.",
            feature="media-output",
        )
    return encode_block(part)


def _take_usage(counts: JSON) -> Usage:
    read = counts.pop("cache_read_input_tokens", 0)
    written = counts.pop("cache_creation_input_tokens", 0)
    details = dict(counts.get("output_tokens_details") or ())
    if thinking := details.pop("thinking_tokens", 0):
        counts["output_tokens_details"] = details
        if not details:
            del counts["output_tokens_details"]
    total = counts.pop("input_tokens", 0) + read + written
    usage = Usage(total, counts.pop("output_tokens", 0), read, written, thinking or 0)
    for compaction in _compactions(counts):
        usage += _take_usage(leftovers(compaction, ()) or {})
    return usage


def _compactions(counts: JSON) -> list[JSON]:
    """Summarising the context takes tokens too, which the reply's own counts leave out."""
    return [one for one in counts.get("iterations", ()) if one.get("type") == "compaction"]
