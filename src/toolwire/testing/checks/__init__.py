"""What each vendor refuses, judged on the raw request alone.

Nothing here shares code or data with the layers that build requests, so it can catch their
mistakes. A rule that depends on the model applies only to names that we recognise.
"""

from collections.abc import Mapping

from toolwire.core.errors import InputError
from toolwire.core.json import JSON
from toolwire.testing.checks import anthropic, gemini, openai_chat, openai_responses
from toolwire.testing.checks.common import MALFORMED, Refused, Sent

__all__ = ["Refused", "check", "refusal"]

_CHECKS = {
    "openai-chat": openai_chat.check,
    "openai-responses": openai_responses.check,
    "anthropic": anthropic.check,
    "gemini": gemini.check,
}


def refusal(dialect: str, body: JSON, model: str | None = None) -> str | None:
    """The vendor's message if it would refuse `body`. `model` defaults to the body's own.

    >>> refusal("anthropic", {"model": "claude-opus-5", "messages": []})
    'max_tokens: Field required'
    """
    try:
        check(dialect, body, model)
    except Refused as refused:
        return str(refused)
    return None


def check(
    dialect: str,
    body: JSON,
    model: str | None = None,
    *,
    path: str = "",
    headers: Mapping[str, str] | None = None,
) -> None:
    """Raise `Refused` as the vendor would. `path` and `headers` add the endpoint's own rules."""
    if dialect not in _CHECKS:
        raise InputError(f"Dialect {dialect!r} is unknown. Use one of: {', '.join(_CHECKS)}.")
    try:
        _CHECKS[dialect](Sent(body, str(model or body.get("model") or ""), path, headers or {}))
    except MALFORMED as error:
        raise Refused(f"The request is malformed: {error!r}") from error
