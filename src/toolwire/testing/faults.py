"""Errors as each vendor writes them."""

import math
from http.client import responses

from toolwire.core.json import JSON, dumps
from toolwire.core.tools import Dialect
from toolwire.dialects.wire import frame
from toolwire.testing.server import Response
from toolwire.testing.steps import Fail

_ANTHROPIC_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}
_GOOGLE_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    409: "ABORTED",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
    529: "UNAVAILABLE",
}
_OPENAI_CODES = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}
_OVER_QUOTA = "You exceeded your current quota, please check your plan and billing details."
_OVER_SPEND = "You have reached your specified API usage limits: the monthly spend limit is spent."
_RPC = "type.googleapis.com/google.rpc."


def error_response(dialect: Dialect, fail: Fail) -> Response:
    body = _body(dialect, fail)
    headers = {}
    if fail.retry_after is not None and dialect != "gemini":
        headers["retry-after"] = str(math.ceil(fail.retry_after))
        if fail.retry_after % 1:
            headers["retry-after-ms"] = f"{fail.retry_after * 1000:.0f}"
    content = body.encode() if isinstance(body, str) else dumps(body)
    return Response(fail.status, content, {**headers, **fail.headers}, fail.delay)


def error_frame(dialect: Dialect, fail: Fail, position: int) -> bytes:
    """The error as an event, after `position` others."""
    body = _body(dialect, fail)
    if isinstance(body, str):
        return body.encode()
    if dialect == "openai-responses":
        return frame({"type": "error", "sequence_number": position, **body}, "error")
    return frame(body, "error" if dialect == "anthropic" else None)


def _body(dialect: Dialect, fail: Fail) -> JSON | str:
    if fail.body is not None:
        return fail.body  # type: ignore[no-any-return]
    status, ours = fail.status, fail.status >= 500
    spent = _OVER_SPEND if dialect == "anthropic" else _OVER_QUOTA
    message = fail.message or (spent if fail.quota else responses.get(status, "Overloaded"))
    if dialect == "anthropic":
        kind = _ANTHROPIC_TYPES.get(status, "api_error" if ours else "invalid_request_error")
        error = {"type": kind, "message": message}
        return {"type": "error", "error": error, "request_id": "req_mock"}
    if dialect == "gemini":
        name = _GOOGLE_STATUSES.get(status, "INTERNAL" if ours else "INVALID_ARGUMENT")
        return {"error": {"code": status, "message": message, "status": name, **_details(fail)}}
    kind = "server_error" if ours else "requests" if status == 429 else "invalid_request_error"
    code = fail.code or _OPENAI_CODES.get(status)
    if fail.quota:
        kind = code = "insufficient_quota"
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def _details(fail: Fail) -> JSON:
    details: list[JSON] = []
    if fail.quota:
        daily = {"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}
        details.append({"@type": f"{_RPC}QuotaFailure", "violations": [daily]})
    if fail.retry_after is not None:
        details.append({"@type": f"{_RPC}RetryInfo", "retryDelay": f"{fail.retry_after:g}s"})
    return {"details": details} if details else {}
