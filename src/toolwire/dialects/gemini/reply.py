"""A whole reply, or an error."""

from toolwire.core.errors import BadReplyError, ProviderError
from toolwire.core.json import JSON, merge
from toolwire.core.messages import Message
from toolwire.core.replies import Reply, Stop, Usage
from toolwire.dialects.extras import restored
from toolwire.dialects.failures import raise_reported, status_of
from toolwire.dialects.gemini.keys import listed, tidy
from toolwire.dialects.gemini.messages import ORIGIN
from toolwire.dialects.gemini.parts import decode_part, encode_part
from toolwire.dialects.gemini.tools import NAME
from toolwire.dialects.replies import readable_in, stop_word, true_stop, with_call_ids
from toolwire.dialects.wire import present

_STOPS: dict[str, Stop] = {
    "STOP": "end",
    "MAX_TOKENS": "length",
    "CONTINUATION": "pause",
    "MALFORMED_FUNCTION_CALL": "malformed",
    "MALFORMED_RESPONSE": "malformed",
    "UNEXPECTED_TOOL_CALL": "malformed",
    "OTHER": "other",
    "SAFETY": "refusal",
    "RECITATION": "refusal",
    "LANGUAGE": "refusal",
    "BLOCKLIST": "refusal",
    "PROHIBITED_CONTENT": "refusal",
    "SPII": "refusal",
    "IMAGE_SAFETY": "refusal",
    "IMAGE_PROHIBITED_CONTENT": "refusal",
    "IMAGE_RECITATION": "refusal",
    "ESCALATION": "refusal",
    "PUP_LIMITED_DISABLED": "refusal",
    "MODEL_ARMOR": "refusal",
}
_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    502: "UNAVAILABLE",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
    529: "UNAVAILABLE",
}
# What the SDK adds to the object that it returns.
_SDK_FIELDS = ("sdkHttpResponse", "automaticFunctionCallingHistory", "parsed")


def decode_reply(body: JSON) -> Reply:
    """Reads the first candidate. Any others stay in `extra`."""
    raise_reported(body)
    # Each field is taken out of `rest` as it is read, and what stays is the reply's `extra`.
    rest = tidy(body)
    if not rest.keys() & {"candidates", "promptFeedback", "usageMetadata"}:
        raise BadReplyError("The reply is not valid gemini: it has no candidates.")
    for name in _SDK_FIELDS:
        rest.pop(name, None)
    candidates: list[JSON] = [*listed(rest.pop("candidates", None))] or [{}]
    first, *others = candidates
    reply_id = rest.pop("responseId", None)
    decoded = map(decode_part, listed(first.pop("content", {}).get("parts")))
    parts, has_calls = with_call_ids(decoded, reply_id)

    raw_stop = first.pop("finishReason", None)
    stop = _STOPS.get(raw_stop, "other")
    detail = "" if stop == "end" else first.pop("finishMessage", "")
    feedback = rest.get("promptFeedback", {})
    if not raw_stop and "blockReason" in feedback:
        stop, raw_stop = "refusal", feedback["blockReason"]
        detail = feedback.get("blockReasonMessage", "")
    token = first.get("continuationToken") if stop == "pause" else None
    if stop == "pause" and not token:
        stop = "other"
    if first.get("index") == 0:
        del first["index"]
    if first or others:
        rest["candidates"] = [first, *others]
    return Reply(
        Message("assistant", parts, ORIGIN),
        true_stop(stop, has_calls),
        raw_stop,
        _take_usage(rest),
        detail,
        reply_id,
        rest.pop("modelVersion", None),
        rest or None,
        {"continuationToken": token} if token else None,
    )


def encode_reply(reply: Reply) -> JSON:
    reply = readable_in(NAME, reply)
    rest = dict(reply.extra or ())
    first, *others = rest.pop("candidates", None) or ({},)
    parts = [encode_part(part) for part in reply.message.parts]
    reason = stop_word(reply, _STOPS)
    if reason == "CONTINUATION" and "continuationToken" not in first:
        reason = "OTHER"
    candidate = present(
        content={"role": "model", "parts": parts},
        finishReason=reason,
        finishMessage=reply.detail or None,
        index=0,
    )
    blocked = not parts and "blockReason" in rest.get("promptFeedback", ())
    body = present(
        candidates=None if blocked else [merge(candidate, first), *others],
        usageMetadata=_usage(reply.usage, rest.get("usageMetadata", {})),
        modelVersion=reply.model,
        responseId=reply.id,
    )
    return restored(body, rest)


def encode_error(error: ProviderError) -> JSON:
    code = status_of(error)
    status = _STATUSES.get(code) or ("INTERNAL" if code >= 500 else "INVALID_ARGUMENT")
    fields: JSON = {"code": code, "message": str(error), "status": status}
    if error.retry_after is not None:
        delay = f"{error.retry_after:.3f}".rstrip("0").rstrip(".") + "s"
        kind = "type.googleapis.com/google.rpc.RetryInfo"
        fields["details"] = [{"@type": kind, "retryDelay": delay}]
    return {"error": fields}


def _take_usage(rest: JSON) -> Usage:
    counts = rest.pop("usageMetadata", {})
    thoughts = counts.pop("thoughtsTokenCount", 0)
    usage = Usage(
        counts.pop("promptTokenCount", 0) + counts.get("toolUsePromptTokenCount", 0),
        counts.pop("candidatesTokenCount", 0) + thoughts,
        counts.pop("cachedContentTokenCount", 0),
        reasoning_tokens=thoughts,
    )
    if counts.get("totalTokenCount") == usage.input_tokens + usage.output_tokens:
        del counts["totalTokenCount"]
    if counts:
        rest["usageMetadata"] = counts
    return usage


def _usage(usage: Usage, unread: JSON) -> JSON:
    return present(
        promptTokenCount=usage.input_tokens - unread.get("toolUsePromptTokenCount", 0),
        candidatesTokenCount=max(usage.output_tokens - usage.reasoning_tokens, 0),
        totalTokenCount=usage.input_tokens + usage.output_tokens,
        cachedContentTokenCount=usage.cached_tokens or None,
        thoughtsTokenCount=usage.reasoning_tokens or None,
    )
