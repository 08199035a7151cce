"""A request's input tokens: the provider's count where it offers one, and else an estimate."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from toolwire.client.model import Model
from toolwire.client.transport import Post
from toolwire.core.errors import NetworkError
from toolwire.core.flow import Flow
from toolwire.core.json import dumps, loads
from toolwire.core.messages import Media, Part, ToolCall, ToolResult
from toolwire.core.notes import Note
from toolwire.core.requests import Request
from toolwire.dialects.codec import codec
from toolwire.porting.plan import Plan

BYTES_PER_TOKEN, TOKENS_PER_MEDIA = 4, 1600

_COUNTED = ("model", "messages", "system", "tools", "tool_choice", "thinking", "output_config")
_ESTIMATED = Note(
    "tokens-estimated", "dropped", "", "The provider gave no count, so this is an estimate."
)


def count_tokens(request: Request, model: Model, notes: list[Note]) -> Flow[int]:
    if model.provider.path.endswith("/messages"):
        with suppress(NetworkError, ValueError, LookupError, TypeError):
            return (yield from _ask(request, model))
    notes.append(_ESTIMATED)
    size = len(dumps(request.tools)) + sum([_size(message.parts) for message in request.messages])
    return -(-size // BYTES_PER_TOKEN)


def _ask(request: Request, model: Model) -> Flow[int]:
    plan = Plan(model.profile, request.tools, request.output, issuer=model.issuer)
    fitted = plan.fit(replace(request, model=model.name)).request
    body = codec(model.provider.dialect).encode_request(fitted)
    route, target, _, headers = yield from model.endpoint.locate()
    path, mark, query = target.partition("?")
    content = {field: body[field] for field in _COUNTED if field in body}
    target = f"{path}/count_tokens{mark}{query}"
    response = yield Post(route, target, headers, content, model.connect_timeout, model.timeout)
    chunks = []
    try:
        while chunk := (yield response):
            chunks.append(chunk)
    finally:
        response.close()
    return int(loads(b"".join(chunks))["input_tokens"])


def _size(parts: Sequence[Part]) -> int:
    size = 0
    for part in parts:
        if isinstance(part, ToolResult):
            size += _size(part.parts)
        elif isinstance(part, Media):
            size += TOKENS_PER_MEDIA * BYTES_PER_TOKEN
        else:
            size += len(
                dumps([part.name, part.arguments] if isinstance(part, ToolCall) else part.text)
            )
    return size
