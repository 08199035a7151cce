"""One request to one model: encode it, post it and read the reply. Nothing here tries again."""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec import Raw
from msgspec.structs import asdict, replace

from toolwire.client.endpoint import Destination, redact
from toolwire.client.policy import check_time
from toolwire.client.transport import NOT_JSON, Post, not_json, proxy_refusal
from toolwire.core.errors import (
    AuthenticationError,
    ContextOverflowError,
    NetworkError,
    NotFoundError,
    ProviderError,
    QuotaError,
    RateLimitError,
)
from toolwire.core.events import ArgumentsDelta, Delta, ReasoningDelta, TextDelta
from toolwire.core.flow import Flow, Relay
from toolwire.core.json import JSON, dumps, merge
from toolwire.core.messages import Message, Reasoning, Text
from toolwire.core.replies import Reply
from toolwire.core.requests import Request, Settings
from toolwire.core.tools import Declaration
from toolwire.dialects.codec import Codec, codec
from toolwire.dialects.failures import provider_error
from toolwire.dialects.parsing import parse
from toolwire.dialects.streams import ReplyReader
lazy from toolwire.client.model import Model
lazy from toolwire.client.response import Response
lazy from toolwire.client.text_calls import recover_calls
lazy from toolwire.porting.plan import Fitted, Plan

_UNSET = Settings()
KEY_ADVICE = " (Check the key."
ADVICE = {
    ContextOverflowError: " (Shorten the conversation, or give the agent max_context_tokens.)",
    QuotaError: " (Add credit, wait for the quota to renew, or add a fallback model.)",
    RateLimitError: " (Send fewer requests at once, raise retries, or add a fallback model.)",
}


class Sent:
    """A conversation's last request and its body, so that the next encodes only what it adds."""

    request: Request | None = None
    body: JSON

    def encode(self, writer: Codec, request: Request) -> JSON:
        field = writer.MESSAGES_FIELD
        if added := self._added(request):
            if request.spellings:  # Some of them change how messages are written.
                more = writer.encode_request(replace(request, messages=added))[field]
            else:
                more = writer.encode_messages(added)
            body = {**self.body, field: self.body[field] + _as_text(more)}
        else:
            body = writer.encode_request(request)
            body[field] = _as_text(body[field]) if isinstance(body[field], list) else body[field]
        self.request, self.body = request if isinstance(body[field], list) else None, body
        return dict(body)

    def _added(self, request: Request) -> Sequence[Message]:
        """What `request` appends to the last one, if it differs in nothing else."""
        if (last := self.request) is None:
            return ()
        known, messages = len(last.messages), request.messages
        # Formats merge neighbouring messages, but never a reply with what it answers.
        turn = [message.role == "assistant" for message in messages[known - 1 : known + 1]]
        if turn == [False, True] and replace(request, messages=messages[:known]) == last:
            return messages[known:]
        return ()


def _as_text(entries: list[JSON]) -> list[Raw]:
    """What stands for `entries` in a list, and is only copied when that is encoded."""
    return [Raw(dumps(entries)[1:-1])] if entries else []


class Link:
    """A model, and tools compiled for it and encoded once."""

    def __init__(self, model: Model, plan: Plan, issuer: str) -> None:
        self.model, self.plan, self.issuer = model, plan, issuer
        self._codec = codec(model.provider.dialect)
        self._tools = Raw(dumps(plan.encoded_tools)) if plan.tools else None

    def fit(self, request: Request) -> Fitted:
        """`request` for this model, whose settings fill in those that the request leaves open."""
        model, settings = self.model, self.model.settings
        if request.settings != _UNSET:
            given = asdict(request.settings).items()
            settings = replace(settings, **{k: value for k, value in given if value is not None})
        return self.plan.fit(replace(request, model=model.name or model.spec, settings=settings))

    def send(
        self, fitted: Fitted, sent: Sent, resume: JSON | None, deadline: float | None
    ) -> Flow[Reply]:
        """Yields deltas if the request streams. An error names the model, and holds no key."""
        model, request, destination = self.model, fitted.request, None
        live = request.stream and not fitted.call_as_text
        try:
            destination = yield from model.endpoint.locate()
            response = yield Post(
                destination.route,
                destination.stream_target if request.stream else destination.target,
                model.provider.headers_for(request.extra or (), destination.headers),
                self._encode(request, sent, resume),
                model.connect_timeout,
                model.timeout,
                deadline,
            )
            try:
                reply = yield from self._read(response, live, destination, deadline)
            finally:
                response.close()
        except ProviderError as error:
            error.args = (f"{model.spec}: {error}",)
            if destination:
                error.args = (redact(str(error), destination) + self._advice(error),)
                error.code = error.code and redact(error.code, destination)
                error.__cause__ = error.__context__ = None  # These may hold headers or the body.
            raise
        if model.recover_text_calls and not (request.choice and request.choice.mode == "none"):
            names = {tool.name for tool in request.tools if isinstance(tool, Declaration)}
            reply = recover_calls(reply, names)
        reply = self.plan.restore(reply, fitted)
        if request.stream and not live:
            yield from deltas(reply)
        return reply

    def _advice(self, error: ProviderError) -> str:
        """The fix, which a provider's own message seldom names."""
        if isinstance(error, AuthenticationError):
            return f"{KEY_ADVICE} {self.model.endpoint.key_source})"
        return ADVICE.get(type(error), "")

    def _encode(self, request: Request, sent: Sent, resume: JSON | None) -> JSON:
        try:
            if self._tools and not self.plan.reads_tools(request):
                body = sent.encode(self._codec, replace(request, tools=()))
                body["tools"] = self._tools
            else:
                body = sent.encode(self._codec, request)
        except NOT_JSON as error:
            raise not_json(error) from None
        if "{model}" in self.model.provider.path:
            body.pop("model", None)
        return merge(merge(body, self.model.extra_body), resume)

    def _read(
        self, response: Response, stream: bool, destination: Destination, deadline: float | None
    ) -> Flow[Reply]:
        if not 200 <= response.status < 300:
            raise (yield from _refusal(response, destination))
        if not stream and response.has_ended():
            return parse(response.take().lstrip(), self._codec.NAME)
        # The body says what it is: servers mislabel it, ignore `stream` and pad with blank lines.
        chunks: list[bytes] = []
        while chunk := (yield response):
            if chunks or (chunk := chunk.lstrip()):
                if stream and not chunks and chunk[0] not in b"{[<":
                    return (yield from self._read_stream(response, chunk, deadline))
                chunks.append(chunk)
        reply = parse(b"".join(chunks), self._codec.NAME)
        if stream:
            yield from deltas(reply)
        return reply

    def _read_stream(self, response: Response, chunk: bytes, deadline: float | None) -> Flow[Reply]:
        reader = ReplyReader(self._codec.NAME, response.expect_end)
        try:
            read = reader.feed if deadline is None else partial(_in_time, reader, deadline)
            yield Relay(chunk, response, read)
        except NetworkError as error:
            try:
                return reader.finish()  # The reply may have ended before the connection did.
            except ProviderError as cut:
                error.partial = cut.partial
            raise
        return reader.finish()


def _in_time(reader: ReplyReader, deadline: float, chunk: bytes) -> Iterator[Delta]:
    for delta in reader.feed(chunk):
        yield delta
        check_time(deadline)  # A slow consumer may have thousands more to come.


def deltas(reply: Reply) -> Iterator[Delta]:
    """What a stream of `reply` would have shown."""
    for part in reply.message.parts:
        if isinstance(part, Text | Reasoning) and part.text:
            yield TextDelta(part.text) if isinstance(part, Text) else ReasoningDelta(part.text)
    for index, call in enumerate(reply.message.calls):
        yield ArgumentsDelta(index, call.name, call.arguments)


def _refusal(response: Response, destination: Destination) -> Flow[ProviderError]:
    status, headers = response.status, {name.lower(): value for name, value in response.headers()}
    if status < 400:
        return NotFoundError(
            f"{destination.route.server} redirects to {headers.get('location', 'elsewhere')!r}, "
            "and a key never follows a redirect. Make the new address the base URL.",
            status=status,
        )
    if status == 407 and destination.route.proxy:
        return proxy_refusal(destination.route)
    chunks = []
    try:
        while chunk := (yield response):
            chunks.append(chunk)
    except NetworkError:
        pass  # The status says more than the broken connection does.
    # Redacted here too, since a long message is cut, perhaps in the middle of a key.
    body = redact(b"".join(chunks).decode(errors="replace"), destination)
    error = provider_error(status, body, headers)
    if status == 404:
        error.args = (
            f"{error} (404 from {destination.route.server}: check the name and base URL)",
        )
    return error
