"""Any failure as a status and an error that a codec can write."""

from math import ceil

from toolwire.client.link import ADVICE, KEY_ADVICE
from toolwire.core.errors import (
    AuthenticationError,
    BadReplyError,
    BadRequestError,
    InputError,
    NetworkError,
    NotFoundError,
    NotPortable,
    ProviderError,
    RunError,
    ServerError,
)
from toolwire.dialects.failures import status_of

_OVERLOADED = 529


def for_client(error: Exception) -> ProviderError:
    """What a client is told of `error`. `status_of` the result is the status to send."""
    if isinstance(error, ProviderError):
        # An earlier model of a chain may have quoted a part of its key, and advice on the
        # library's options is of no use to a client.
        last = str(error).rpartition("\nThen ")[2].partition(KEY_ADVICE)[0]
        error.args = (last.removesuffix(ADVICE.get(type(error), "")),)
    match error:
        case AuthenticationError(code="missing_key"):
            text = f"{str(error).removesuffix('.')} where the gateway runs."
            return AuthenticationError(text, code=error.code)
        case AuthenticationError(status=401):
            # A provider's own words may quote a part of the key.
            text = "The provider refused the gateway's own key. Its operator must replace it."
            return AuthenticationError(text, status=401)
        case NotFoundError() if 300 <= (error.status or 0) < 400:
            text = "The provider redirects elsewhere. The gateway's operator must fix its base URL."
            return ServerError(text, status=502)
        case NetworkError():
            return ServerError(str(error), status=504 if error.code == "timeout" else 502)
        case ProviderError():
            return error
        case NotPortable():
            return BadRequestError(str(error), code=error.feature or None)
        case InputError():
            return BadRequestError(str(error))
        case RunError():
            # The model has been asked again already.
            return BadReplyError(str(error), code=error.reason, retryable=False)
    return ServerError("The gateway failed. Its log has the cause, under this request's id.")


def status_and_headers(error: ProviderError, dialect: str) -> tuple[int, dict[str, str]]:
    if error.status == _OVERLOADED and dialect != "anthropic":
        error.status = 503
    status = status_of(error)
    headers = {"x-should-retry": str(error.retryable).lower()}
    if error.retry_after is not None:
        headers["retry-after"] = str(ceil(error.retry_after))
    elif error.retryable and status in (429, 503, _OVERLOADED):
        headers["retry-after"] = "1"
    return status, headers
