import time
from email.utils import formatdate

import pytest

from toolwire.core import errors as e
from toolwire.dialects.failures import MAX_MESSAGE_CHARS, provider_error, status_of

OVERFLOW = e.ContextOverflowError


def body(message="No.", **fields):
    return {"error": {"message": message, **fields}}


def google_quota(quota_id):
    details = [{"violations": [{"quotaId": quota_id}]}, {"retryDelay": "30s"}]
    return body("You exceeded your quota.", code=429, status="RESOURCE_EXHAUSTED", details=details)


@pytest.mark.parametrize(
    ("status", "given", "kind"),
    [
        (400, body("messages.1: tool_use ids must be unique"), e.BadRequestError),
        (400, body(code="context_length_exceeded"), e.ContextOverflowError),
        (400, body("prompt is too long: 300000 tokens"), e.ContextOverflowError),
        (400, body(code=400, type="exceed_context_size_error"), e.ContextOverflowError),
        (400, body("Input (9 tokens) is longer than the model's context length"), OVERFLOW),
        (400, {"error": "Tokens to keep is greater than the context length"}, OVERFLOW),
        (400, body("Please reduce the length of the messages or completion."), OVERFLOW),
        (400, body("Your request exceeded model token limit: 8192"), OVERFLOW),
        (400, body(code="model_max_prompt_tokens_exceeded"), OVERFLOW),
        (429, body("Too many tokens, please wait."), e.RateLimitError),
        (429, body(type="exceeded_current_quota_error"), e.QuotaError),
        (500, {"base_resp": {"status_msg": "insufficient balance"}}, e.QuotaError),
        (400, body(code="tool_use_failed"), e.BadReplyError),
        (400, body(code="model_not_found"), e.NotFoundError),
        (400, [body(details=[{"reason": "API_KEY_INVALID"}])], e.AuthenticationError),
        (400, body("Your credit balance is too low."), e.QuotaError),
        (400, body("Invalid schema for function 'set_spend_limit'."), e.BadRequestError),
        (400, body("Unknown tool 'tool_use_failed'."), e.BadRequestError),
        (401, b"", e.AuthenticationError),
        (402, body(), e.QuotaError),
        (403, "Forbidden", e.AuthenticationError),
        (404, {"detail": "Not Found"}, e.NotFoundError),
        (408, None, e.ServerError),
        (409, body(), e.ServerError),
        (409, body(code=409, status="ABORTED"), e.BadRequestError),
        (413, body(type="request_too_large"), e.BadRequestError),
        (429, body(), e.RateLimitError),
        (429, body(code="insufficient_quota"), e.QuotaError),
        (429, body(details={"error_code": "enforced_spend_limit_reached"}), e.QuotaError),
        (429, google_quota("RequestsPerMinute"), e.RateLimitError),
        (429, google_quota("RequestsPerDay"), e.QuotaError),
        (500, body("Failed to parse tool call arguments as JSON"), e.BadRequestError),
        (502, b"<html>\xff</html>", e.ServerError),
        (529, body(type="overloaded_error"), e.ServerError),
        (None, body(type="overloaded_error"), e.ServerError),
        (None, body(type="rate_limit_error"), e.RateLimitError),
        (None, body(type="invalid_request_error"), e.BadRequestError),
        (None, body(type="invalid_request_error", code="invalid_api_key"), e.AuthenticationError),
        (None, body(code=400), e.BadRequestError),
        (None, body(code="429"), e.RateLimitError),
        (None, {"type": "error", "code": "rate_limit_exceeded"}, e.RateLimitError),
    ],
)
def test_p43_an_error_is_classified(status, given, kind):
    error = provider_error(status, given)
    assert type(error) is kind
    assert error.retryable == (kind in (e.RateLimitError, e.ServerError, e.BadReplyError))
    assert str(error)


@pytest.mark.parametrize(
    ("given", "headers", "seconds"),
    [
        (body(), {}, None),
        (body(), {"Retry-After": "7"}, 7),
        (body(), {"retry-after": "7", "retry-after-ms": "250"}, 0.25),
        (body(), {"retry-after": "-3"}, 0),
        (body(), {"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        (body(), {"retry-after": "soon", "retry-after-ms": "nan"}, None),
        (google_quota("RequestsPerMinute"), {}, 30),
        (google_quota("RequestsPerMinute"), {"retry-after": "1"}, 30),
    ],
)
def test_p43_the_servers_delay_is_read(given, headers, seconds):
    assert provider_error(429, given, headers).retry_after == seconds


def test_p43_a_date_is_a_delay():
    headers = {"retry-after": formatdate(time.time() + 3600, usegmt=True)}
    assert provider_error(503, body(), headers).retry_after == pytest.approx(3600, abs=300)


@pytest.mark.parametrize(("status", "advice"), [(400, "true"), (500, "false")])
def test_p43_the_servers_advice_wins(status, advice):
    assert provider_error(status, body(), {"x-should-retry": advice}).retryable is (status == 400)


def test_the_message_is_the_providers_and_bounded():
    routed = provider_error(429, body("Upstream failed", metadata={"raw": "Busy."}, code="busy"))
    assert (str(routed), routed.code, routed.status) == ("Upstream failed: Busy.", "busy", 429)
    assert len(str(provider_error(500, "x" * 10**6))) == MAX_MESSAGE_CHARS


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (e.ServerError("", status=529), 529),
        (e.ServerError(""), 500),
        (e.BadRequestError("", status=500), 400),
        (e.BadRequestError("", status=307), 400),
        (e.ContextOverflowError("", status=413), 413),
        (e.BadReplyError("", status=400), 502),
        (e.QuotaError("", status=400), 429),
        (e.NetworkError(""), 502),
    ],
)
def test_an_error_is_passed_on_with_a_status_of_its_kind(error, status):
    assert status_of(error) == status


@pytest.mark.parametrize(
    "code",
    [
        "image_too_small",
        "image_parse_error",
        "image_file_not_found",
        "failed_to_download_image",
        "data_residency_mismatch",
    ],
)
def test_a_response_that_failed_on_its_input_is_not_retried(code):
    error = provider_error(None, {"status": "failed", "error": {"code": code, "message": "No."}})
    assert (type(error).__name__, error.retryable) == ("BadRequestError", False)
