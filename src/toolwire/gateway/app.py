"""The gateway as an ASGI application."""

import asyncio
import logging
from contextlib import suppress
from time import monotonic

from msgspec.structs import replace

from toolwire.client.model import Model
from toolwire.core.errors import (
    AuthenticationError,
    BadRequestError,
    NotFoundError,
    ServerError,
    ToolwireError,
)
from toolwire.core.flow import adrive
from toolwire.core.json import dumps
from toolwire.core.notes import Note
from toolwire.core.requests import Request
from toolwire.dialects.codec import codec
from toolwire.dialects.parsing import decode_request
from toolwire.gateway import fronts, metrics
from toolwire.gateway.access import Access, Caller
from toolwire.gateway.bodies import parse_body, split_tools
from toolwire.gateway.catalogue import MAX_NAME_CHARS, Catalogue, Passed
from toolwire.gateway.config import Config
from toolwire.gateway.contract import Contract, Contracts
from toolwire.gateway.counting import count_tokens
from toolwire.gateway.errors import for_client, status_and_headers
from toolwire.gateway.logs import AccessLog, CallLog
from toolwire.gateway.recall import Recall
from toolwire.gateway.streaming import Stream
from toolwire.gateway.turn import take_turn
from toolwire.gateway.visit import Visit
from toolwire.gateway.wire import Disconnected, Receive, Scope, Send, Wire
from toolwire.porting.item_tools import as_items
from toolwire.state.stores import open_store

_CLIENT_LEFT = 499
_logger = logging.getLogger("toolwire.gateway")


class Gateway:
    """One worker. Raises `InputError` for settings that cannot work."""

    def __init__(self, config: Config) -> None:
        self._limits = config.limits
        self._store = open_store(config.store)
        self._access = Access(config, self._store)
        self._catalogue = Catalogue(config)
        self._contracts = Contracts(self._store, config.limits.retry_wait_seconds)
        self._metrics = metrics.Metrics()
        self._logs: list[AccessLog | CallLog] = []
        if config.log.calls:
            self._logs.append(CallLog(config.log.calls))
        if config.log.access:
            self._logs.append(AccessLog(config.log.access, self._metrics.lines_lost.inc))
        self._in_flight = 0

    def close(self) -> None:
        for log in self._logs:
            log.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._serve(Wire(scope, receive, send))
            return
        await receive()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await asyncio.sleep(0.05)  # Requests that outlasted the drain now say so.
        self.close()
        await send({"type": "lifespan.shutdown.complete"})

    async def _serve(self, wire: Wire) -> None:
        visit = Visit(fronts.endpoint_of(wire))
        self._in_flight += 1
        try:
            await self._answer(wire, visit)
        except Disconnected:
            visit.status, visit.error = _CLIENT_LEFT, asyncio.CancelledError("The client left.")
        except asyncio.CancelledError:
            await self._fail(wire, visit, ServerError("The gateway is stopping.", status=503))
        except Exception as error:
            await self._fail(wire, visit, error)
        finally:
            self._in_flight -= 1
            if visit.stream:
                visit.stream.close()
            if visit.error or visit.endpoint.action not in ("health", "metrics"):
                notes, seconds = visit.notes(), monotonic() - visit.started
                for recorder in (self._metrics, *self._logs):
                    recorder.record(visit, notes, seconds)
            visit.stream = visit.error = None  # Both refer back to the visit.

    async def _answer(self, wire: Wire, visit: Visit) -> None:
        endpoint = visit.endpoint
        self._access.screen(wire)
        if endpoint.action is None:
            raise NotFoundError(
                f"There is no endpoint {wire.method} {wire.path[:200]}. The base URL ends in /v1 "
                "for OpenAI's SDKs, and is the bare address for the others."
            )
        if wire.method.replace("HEAD", "GET") != endpoint.method:
            raise BadRequestError(f"This endpoint takes {endpoint.method}.", status=405)
        if endpoint.action == "health":
            await wire.respond(200, b'{"status":"ok"}', {})
            return
        caller = self._access.identify(wire)
        visit.client = caller.name
        if endpoint.action == "metrics":
            await wire.respond(200, self._metrics.page(), {}, metrics.CONTENT_TYPE)
        elif endpoint.action == "models":
            await wire.respond(200, self._listing(endpoint, caller), visit.headers())
        elif self._in_flight > self._limits.in_flight:
            raise ServerError("The gateway is at its limit of requests in flight.", status=503)
        else:
            with self._metrics.in_flight.track_inprogress():
                await adrive(self._access.admit(caller))
                data = await wire.read_body(self._limits)
                await wire.while_connected(self._forward(wire, visit, caller, data))

    def _listing(self, endpoint: fronts.Endpoint, caller: Caller) -> bytes:
        if endpoint.model:
            self._models(endpoint.model, caller, ())
            return dumps(fronts.model_entry(endpoint.model, endpoint.dialect))
        names = list(filter(caller.may_use, self._catalogue.names()))
        return dumps(fronts.model_list(names, endpoint.dialect))

    def _models(self, name: str | None, caller: Caller, passed: Passed) -> tuple[Model, ...]:
        if not name or len(name) > MAX_NAME_CHARS or not name.isprintable():
            raise BadRequestError("`model` must be an alias, or a name like 'provider:name'.")
        if not caller.may_use(name):
            raise AuthenticationError(f"Client {caller.name!r} may not use {name!r}.", status=403)
        return self._catalogue.models(name, passed)

    async def _forward(self, wire: Wire, visit: Visit, caller: Caller, data: bytes) -> None:
        endpoint, notes = visit.endpoint, visit.exchange.notes
        rest, tools = split_tools(data)
        visit.body = parse_body(rest)
        request = decode_request(visit.body, endpoint.dialect)
        if endpoint.model:
            events = endpoint.stream and wire.query.get("alt") == "sse"
            request = replace(request, model=endpoint.model, stream=events)
        models = self._models(request.model, caller, passed := fronts.passed_headers(wire))
        contract = await self._contracts.get(
            models, request, tools, lambda: decode_request(parse_body(data), endpoint.dialect)
        )
        visit.request = request = replace(request, tools=contract.tools)
        for reader, name, _ in passed:
            if models[0].provider.dialect != reader:
                text = f"The header {name} is left out, as only {reader} reads it."
                notes.append(Note("header-dropped", "dropped", "", text))
        if endpoint.action == "count":
            tokens = await adrive(count_tokens(request, models[0], notes))
            await wire.respond(200, dumps({"input_tokens": tokens}), visit.headers())
        else:
            recall = Recall(self._store, caller.scope, self._limits.state_seconds, notes)
            await self._generate(wire, visit, request, contract, recall)

    async def _generate(
        self, wire: Wire, visit: Visit, request: Request, contract: Contract, recall: Recall
    ) -> None:
        front, limits, notes = codec(visit.endpoint.dialect), self._limits, visit.exchange.notes
        id = fronts.REPLY_IDS.get(front.NAME, "") + visit.id
        turn = take_turn(request, contract, recall, visit.exchange, reply_id=id, tries=limits.tries)
        if request.stream:
            encoder = front.stream_encoder(id, request.model or "")
            visit.stream = Stream(
                wire, encoder, visit.headers, visit.late_notes, limits.ping_seconds
            )
            visit.reply = await visit.stream.relay(turn, hold_text=request.output is not None)
            await visit.stream.finish(as_items(visit.reply, contract.items, notes))
        else:
            visit.reply = await adrive(turn)
            body = front.encode_reply(as_items(visit.reply, contract.items, notes))
            # Without events, a stream is a JSON array of its pieces.
            await wire.respond(
                200, dumps([body] if visit.endpoint.stream else body), visit.headers()
            )

    async def _fail(self, wire: Wire, visit: Visit, error: Exception) -> None:
        if not isinstance(error, ToolwireError):
            _logger.error("Request %s failed.", visit.id, exc_info=error)
        told, dialect = for_client(error), visit.endpoint.dialect
        visit.error = error
        visit.status, headers = status_and_headers(told, dialect)
        if visit.stream and wire.status:
            with suppress(Disconnected):
                await visit.stream.fail(told)
        elif not wire.status:
            if visit.stream:
                visit.stream.close()
            body = dumps(codec(dialect).encode_error(told))
            await wire.respond(visit.status, body, visit.headers() | headers)
