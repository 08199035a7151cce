"""A Responses reply."""

import time

from toolwire.core.json import JSON
from toolwire.core.messages import Media, Message, Opaque, Part, Reasoning, Text
from toolwire.core.replies import Reply, Stop
from toolwire.dialects import openai_shared as shared
from toolwire.dialects.extras import extra_of, leftovers, restored, spelt
from toolwire.dialects.failures import provider_error, raise_reported
from toolwire.dialects.openai_responses.messages import ORIGIN, decode_assistant, encode_assistant
from toolwire.dialects.openai_responses.tools import NAME
from toolwire.dialects.replies import readable_in, with_call_ids
from toolwire.dialects.wire import new_id, picked

_BODY_FIELDS = frozenset({"id", "object", "model", "output", "output_text", "status", "usage"})
_REASONS: dict[str, Stop] = {
    "max_output_tokens": "length",
    "max_tokens": "length",
    "length": "length",
    "content_filter": "refusal",
}
# Built-in tools that wait for the client to act, unless the server's output follows them.
_CLIENT_RUN = ("local_shell_call", "shell_call", "apply_patch_call", "computer_call")
_ID_PREFIXES = {"message": "msg_", "reasoning": "rs_", "function_call": "fc_"}
# Most of a reply repeats the request. These are the fields that say something new.
_NEWS = ("moderation", "content_filters", "citations", "conversation")


def decode_reply(body: JSON) -> Reply:
    raise_reported(body)
    if body.get("status") == "failed":
        raise provider_error(None, body)
    cut = body.get("status") == "incomplete"
    parts = decode_assistant((body.get("output") or []) if cut else body["output"], cut=cut)
    parts, refusal = shared.split_refusal(parts)
    answer, _ = with_call_ids(parts, body.get("id"))
    message = Message("assistant", answer, ORIGIN)
    stop, detail = _stop(body, message)
    return Reply(
        message,
        "refusal" if refusal else stop,
        body.get("status"),
        shared.decode_usage(body.get("usage"), "input", "output"),
        detail=refusal or detail,
        id=body.get("id"),
        model=body.get("model"),
        extra=extra_of(
            picked(body, _NEWS),
            leftovers(body, _BODY_FIELDS.union(_NEWS)),
            _usage=body.get("usage"),
        ),
    )


def _stop(body: JSON, message: Message) -> tuple[Stop, str]:
    status = body.get("status")
    if status == "incomplete":
        reason = (body.get("incomplete_details") or {}).get("reason") or ""
        return _REASONS.get(reason, "other"), reason
    if status not in (None, "completed", "complete"):
        return "other", f"The response is {status}."
    if calls := message.calls:
        statuses = [(spelt(call.extra, "_item") or {}).get("status") for call in calls]
        return "length" if "incomplete" in statuses else "tool_calls", ""
    items = [part.data for part in message.parts if isinstance(part, Opaque)]
    answered = {item.get("call_id") for item in items if item.get("type", "").endswith("_output")}
    for item in items:
        kind = item.get("type")
        waits = kind in _CLIENT_RUN or item.get("execution") == "client"
        if kind == "mcp_approval_request" or (waits and item.get("call_id") not in answered):
            return "other", f"The model waits for the client to answer its {kind}."
    return "end", ""


def encode_reply(reply: Reply) -> JSON:
    reply = readable_in(NAME, reply, thoughts=True)
    refusal = reply.detail if reply.stop == "refusal" and reply.detail not in _REASONS else ""
    parts = [_as_output(part) for part in reply.message.parts]
    if refusal:
        parts.append(Text(refusal, extra={"_refusal": True, "_item": {}}))
    output = encode_assistant([part for part in parts if part is not None])
    body: JSON = {
        "id": new_id("resp_") if reply.id is None else reply.id,
        "object": "response",
        "status": reply.raw_stop,
        "model": reply.model or "",
        "output": [_completed(item, reply.stop) for item in output],
        "usage": shared.encode_usage(reply.usage, reply.extra, "input", "output"),
    }
    restored(body, reply.extra)
    if not (reply.raw_stop and _stop(body, reply.message)[0] == reply.stop):
        finished = reply.stop in ("end", "tool_calls") or (refusal and not reply.message.calls)
        reason = next((word for word, stop in _REASONS.items() if stop == reply.stop), None)
        body["status"] = "completed" if finished else "incomplete"
        body["incomplete_details"] = None if finished else {"reason": reason}
    return with_required_fields(body)


def with_required_fields(body: JSON) -> JSON:
    required = {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    return {"created_at": int(time.time()), "error": None, **required, **body}


def _as_output(part: Part) -> Part | None:
    """`part` in a form that an item can hold."""
    match part:
        case Reasoning() if not part.data:
            summary = [{"type": "summary_text", "text": part.text}]
            return Reasoning(part.text, {"summary": summary}) if part.text else None
        case Media() if part.mime_type.startswith("image/") and part.data:
            return Opaque({"type": "image_generation_call", "result": part.data})
    return part


def _completed(item: JSON, stop: Stop) -> JSON:
    """`item` with the fields that are optional in input but not in output."""
    kind = item.get("type", "message")
    if kind == "message" and isinstance(item["content"], str):
        text = {"type": "output_text", "text": item["content"], "annotations": []}
        item = {**item, "content": [text]}
    if "id" in item and "type" in item:
        return item
    must_not_run = kind.endswith("_call") and stop in ("length", "refusal", "malformed")
    return {
        "id": new_id(_ID_PREFIXES.get(kind, "item_")),
        "type": kind,
        "status": "incomplete" if must_not_run else "completed",
        **item,
    }
