"""What a provider's error means: its kind, and whether and when to try again."""

import math
import time
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any
lazy from email.utils import mktime_tz, parsedate_tz

from toolwire.core.errors import (
    AuthenticationError,
    BadReplyError,
    BadRequestError,
    ContextOverflowError,
    NetworkError,
    NotFoundError,
    ProviderError,
    QuotaError,
    RateLimitError,
    ServerError,
)
from toolwire.core.json import JSON, loads

MAX_MESSAGE_CHARS = 4000

_KINDS: dict[int, type[ProviderError]] = {
    401: AuthenticationError,
    402: QuotaError,
    403: AuthenticationError,
    404: NotFoundError,
    408: ServerError,
    409: ServerError,
    429: RateLimitError,
}

# What says more than the status: a phrase in the message, or a single word in the codes (in a
# message, that could be a tool's name). The first match wins.
_SIGNS: dict[type[ProviderError], tuple[str, ...]] = {
    BadReplyError: ("tool_use_failed", "output_parse_failed"),
    QuotaError: (
        "insufficient_quota",
        "billing_error",
        "billing_hard_limit",
        "billing_not_active",
        "exceeded_current_quota",
        "arrearage",
        "insufficient balance",
        "credit balance is too low",
        "spend_limit",
        "spend limit",
        "spending limit",
        "spending cap",
        "specified api usage limits",
    ),
    ContextOverflowError: (
        "context_length_exceeded",
        "exceed_context_size",
        "max_prompt_tokens_exceeded",
        "prompt is too long",
        "prompt too long",
        "prompt exceeds max length",
        "input is too long",
        "maximum context length",
        "maximum prompt length",
        "maximum allowed input length",
        "range of input length",
        "context length exceeded",
        "context window exceeds",
        "than the context length",
        "than the model's context length",
        "exceeded model token limit",
        "input tokens exceed the configured limit",
        "reduce the length of the messages",
        "exceed context limit",
        "exceeds the context window",
        "exceeds the available context size",
        "exceeds the maximum number of tokens allowed",
    ),
    AuthenticationError: ("api_key_invalid", "api key not valid", "incorrect api key"),
    NotFoundError: ("model_not_found",),
    # llama.cpp answers 500 to a broken call in the history, which no retry can mend.
    BadRequestError: ("failed to parse tool call arguments",),
}
_DAILY = ("perday", "per day", "per-day")

# An error inside a 200 has no status, so a word in its codes stands in for one.
_IMPLIED_STATUS = {
    "rate_limit": 429,
    "too_many_requests": 429,
    "resource_exhausted": 429,
    "authentication": 401,
    "unauthenticated": 401,
    "invalid_api_key": 401,
    "permission": 403,
    "image": 400,
    "data_residency": 400,
    "not_found": 404,
    "invalid": 400,
    "too_large": 400,
    "failed_precondition": 400,
    "policy": 400,
    "content_filter": 400,
}

_STATUSES: dict[type[ProviderError], int] = {
    BadRequestError: 400,
    AuthenticationError: 401,
    NotFoundError: 404,
    QuotaError: 429,
    RateLimitError: 429,
    NetworkError: 502,
    BadReplyError: 502,
}


def provider_error(
    status: int | None, body: Any, headers: Mapping[str, str] = MappingProxyType({})
) -> ProviderError:
    """Classify an error in any dialect. `status` is None for one that came inside a 200.

    `body` is parsed JSON, text or bytes. The message is the provider's own.

    >>> error = provider_error(429, {"error": {"message": "Slow down."}}, {"Retry-After": "2"})
    >>> error, error.retryable, error.retry_after
    (RateLimitError('Slow down.'), True, 2.0)
    """
    fields = _error_object(body)
    headers = {name.lower(): value for name, value in headers.items()}
    details = fields.get("details")
    details = [d for d in (details if isinstance(details, list) else [details]) if type(d) is dict]
    labels = [fields.get("code"), *(d.get("error_code") for d in details)]
    labels += [fields.get("type"), fields.get("status"), *(d.get("reason") for d in details)]
    codes = [code for code in labels if isinstance(code, str) and code and code != "error"]
    message = _message(fields) or f"The provider failed ({status or 'no status'}) without a reason."

    status = status or _stated_status(fields)
    named = " ".join(codes).lower()
    implied = status or next((n for word, n in _IMPLIED_STATUS.items() if word in named), 500)
    said = f"{message} {[d.get('violations') for d in details]}".lower()
    error = _kind(implied, named, said)(
        message, status=status, code=next(iter(codes), None), retry_after=_delay(headers, details)
    )
    error.request_id = headers.get("x-request-id") or headers.get("request-id")
    if (advice := headers.get("x-should-retry")) in ("true", "false"):
        error.retryable = advice == "true"
    return error


def raise_reported(body: JSON) -> None:
    """Raise the error that a reply or a stream's event holds in any dialect's shape, if any."""
    if body.get("error") or "error" in (body.get("object"), body.get("type")):
        raise provider_error(None, body)


def raise_explained(body: JSON) -> None:
    """Raise the reason that a body without an answer gives in some server's own shape, if any."""
    fields = _error_object(body)
    coded = fields.get("message") and (fields.get("code") or fields.get("status_code"))
    if coded or body.keys() == {"detail"}:  # FastAPI, under many servers, gives only `detail`.
        raise provider_error(None, body)


def status_of(error: ProviderError) -> int:
    """The HTTP status with which to pass `error` on."""
    usual = next((n for kind, n in _STATUSES.items() if isinstance(error, kind)), 500)
    given = error.status or 0
    return given if given >= 400 and isinstance(error, _kind(given, "", "")) else usual


def _kind(status: int, codes: str, message: str) -> type[ProviderError]:
    for kind, signs in _SIGNS.items():
        if any(sign in (message if " " in sign else codes) for sign in signs):
            return kind
    if status == 429 and any(sign in message for sign in _DAILY):
        return QuotaError
    if status == 409 and codes.startswith(("aborted", "already_exists")):
        return BadRequestError  # Google's conflicts last; the others' are lock timeouts.
    return _KINDS.get(status) or (ServerError if status >= 500 else BadRequestError)


def _error_object(body: Any) -> JSON:
    if isinstance(body, bytes):
        body = body.decode(errors="replace")
    if isinstance(body, str):
        try:
            body = loads(body)
        except ValueError:
            return {"message": body}
    if isinstance(body, list) and body:
        body = body[0]
    if not isinstance(body, dict):
        return {"message": body}
    inner = body.get("error")
    if isinstance(inner, dict):
        return inner
    if isinstance(body.get("base_resp"), dict):
        body = body["base_resp"]
    reasons = map(body.get, ("message", "error", "detail", "msg", "status_msg"))
    return {**body, "message": next(filter(None, reasons), None)}


def _message(fields: JSON) -> str:
    message = str(fields.get("message") or "").strip()
    metadata = fields.get("metadata")
    if isinstance(metadata, dict) and metadata.get("raw"):
        message = f"{message}: {metadata['raw']}"  # A router's upstream holds the real reason.
    return message[:MAX_MESSAGE_CHARS]


def _stated_status(fields: JSON) -> int | None:
    stated = (_number(str(fields.get(key))) for key in ("status_code", "code", "status"))
    return next((int(n) for n in stated if n and 400 <= n < 600), None)


def _delay(headers: Mapping[str, str], details: list[JSON]) -> float | None:
    """The longest wait that the headers or the body ask for, in seconds."""
    milliseconds = _number(headers.get("retry-after-ms", ""))
    waits = [_number(str(d.get("retryDelay")).removesuffix("s")) for d in details]
    if milliseconds is not None:
        waits.append(milliseconds / 1000)
    elif after := headers.get("retry-after"):
        seconds = _number(after)
        waits.append(_seconds_until(after) if seconds is None else seconds)
    return max((max(wait, 0.0) for wait in waits if wait is not None), default=None)


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _seconds_until(date: str) -> float | None:
    try:
        parsed = parsedate_tz(date)
        return mktime_tz(parsed) - time.time() if parsed else None
    except ValueError, OverflowError:
        return None
