"""How each vendor's SDK calls its API, apart from the bodies that the codecs know."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from toolwire.core.json import JSON
from toolwire.core.tools import Dialect
from toolwire.gateway.catalogue import Passed
from toolwire.gateway.wire import Wire

Action = Literal["generate", "count", "models", "health", "metrics"]

REPLY_IDS = {"openai-chat": "chatcmpl-", "openai-responses": "resp_", "anthropic": "msg_"}
#: Google's Python SDK takes a comment in an event stream for the start of an error.
REFUSE_COMMENTS = ("gemini",)

_FIXED: dict[str, tuple[Action, Dialect]] = {
    "/v1/chat/completions": ("generate", "openai-chat"),
    "/v1/responses": ("generate", "openai-responses"),
    "/v1/messages": ("generate", "anthropic"),
    "/v1/messages/count_tokens": ("count", "anthropic"),
    "/health": ("health", "openai-chat"),
    "/metrics": ("metrics", "openai-chat"),
}
_MODELS = re.compile(
    r"/v1(?:beta|alpha)?/models(?:/(?P<model>.+?))?"
    r"(?::(?P<verb>generateContent|streamGenerateContent))?"
)


class Endpoint(NamedTuple):
    #: None if there is no such endpoint.
    action: Action | None
    dialect: Dialect
    #: What the path itself says, in a dialect that puts these there.
    model: str | None = None
    stream: bool = False

    @property
    def method(self) -> str:
        return "POST" if self.action in ("generate", "count") else "GET"


def endpoint_of(wire: Wire) -> Endpoint:
    if fixed := _FIXED.get(wire.path):
        return Endpoint(*fixed)
    dialect: Dialect = "anthropic" if "anthropic-version" in wire.headers else "openai-chat"
    if "x-goog-api-key" in wire.headers or wire.path.startswith("/v1beta"):
        dialect = "gemini"
    if not (found := _MODELS.fullmatch(wire.path)):
        return Endpoint(None, dialect)
    if verb := found["verb"]:
        return Endpoint("generate", "gemini", found["model"], verb.startswith("stream"))
    return Endpoint("models" if wire.method == "GET" else None, dialect, found["model"])


def passed_headers(wire: Wire) -> Passed:
    """The client's headers that are a part of its request. No other reaches a provider."""
    beta = wire.headers.get("anthropic-beta")
    return (("anthropic", "anthropic-beta", beta),) if beta else ()


def model_entry(name: str, dialect: Dialect) -> JSON:
    if dialect == "gemini":
        methods = ["generateContent", "streamGenerateContent"]
        return {
            "name": f"models/{name}",
            "displayName": name,
            "supportedGenerationMethods": methods,
        }
    if dialect == "anthropic":
        unknown = "1970-01-01T00:00:00Z"
        return {"type": "model", "id": name, "display_name": name, "created_at": unknown}
    return {"id": name, "object": "model", "created": 0, "owned_by": "toolwire"}


def model_list(names: Sequence[str], dialect: Dialect) -> JSON:
    entries = [model_entry(name, dialect) for name in names]
    if dialect == "gemini":
        return {"models": entries}
    if dialect == "anthropic":
        first, last = (names[0], names[-1]) if names else (None, None)
        return {"data": entries, "has_more": False, "first_id": first, "last_id": last}
    return {"object": "list", "data": entries}
