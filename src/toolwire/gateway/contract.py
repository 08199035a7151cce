"""What a request's tools and output format demand of a reply, compiled once and kept."""

import asyncio
import json
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from toolwire.agent.output import Output
from toolwire.client.chain import Chain, Exchange
from toolwire.client.model import Model
from toolwire.core.errors import BadReplyError, InputError
from toolwire.core.json import JSON, dumps, loads
from toolwire.core.messages import Message, Opaque, Part, Text, ToolCall, ToolResult
from toolwire.core.notes import Note
from toolwire.core.outcomes import failure
from toolwire.core.replies import Reply
from toolwire.core.requests import OutputFormat, Request
from toolwire.core.tools import Builtin, Declaration
from toolwire.execution.checking import Refused, check_call
from toolwire.porting.builtins import as_function
from toolwire.porting.item_tools import item_kinds
from toolwire.schema.validation import Validator, validator
from toolwire.state.stores import Store

MAX_CONTRACTS, MAX_CONTRACT_BYTES = 512, 4_000_000
#: Larger tool sets are compiled on a thread, so that other clients' streams go on.
_INLINE_BYTES = 50_000
_FREE_TEXT = {"properties": {"input": {"type": "string"}}, "required": ["input"]}
_PROVIDER_RUN = ("web_search", "web_fetch", "code_execution", "tool_search", "mcp")
_NOT_RUN = "Another call in this turn was refused, so none ran. Send this one again with it."

#: By namespace, then name.
_Validators = dict[str | None, dict[str, Validator]]


class _Answer(Output):
    """An output format as the client wrote it."""

    def __init__(self, given: OutputFormat) -> None:
        self.format, self.build = given, lambda value: value
        self._validator = validator(given.schema or {})


class Contract:
    """Raises `InputError` for a bad schema, and `NotPortable` if a model cannot take the tools."""

    def __init__(
        self, models: Sequence[Model], request: Request, store: Store, patience: float
    ) -> None:
        self.chain = Chain(models, request.tools, request.output, store=store, patience=patience)
        self.tools, self.validators = request.tools, _validators(request.tools)
        self.answer = _Answer(request.output) if request.output else None
        self.builtins = [tool for tool in request.tools if isinstance(tool, Builtin)]
        sent = [item_kinds(self.builtins, model.profile) for model in models]
        #: The tools with items of their own that some model, and every model, gets as functions.
        self.items, self.items_everywhere = frozenset.union(*sent), frozenset.intersection(*sent)
        # The provider defines this tool's actions, and the request does not name them.
        self.open_ended = any("computer" in tool.kind.lower() for tool in self.builtins)


class Contracts:
    """The contracts used last, bounded in number and by the size of their sources."""

    def __init__(self, store: Store, patience: float) -> None:
        self._options = store, patience
        self._kept: OrderedDict[tuple[Sequence[Model], bytes], Contract] = OrderedDict()
        self._bytes = 0

    async def get(
        self, models: Sequence[Model], request: Request, tools: bytes, whole: Callable[[], Request]
    ) -> Contract:
        """The contract of `request` and the `tools` split off it. `whole` reads both together."""
        given = request.dialect, sorted(request.spellings), request.tools, request.output
        source = dumps(given) + tools
        if contract := self._kept.get(key := (models, source)):
            self._kept.move_to_end(key)
            return contract

        def build() -> Contract:
            return Contract(models, whole(), *self._options)

        contract = build() if len(source) < _INLINE_BYTES else await asyncio.to_thread(build)
        self._bytes += 0 if key in self._kept else len(source)
        self._kept[key] = contract
        while len(self._kept) > MAX_CONTRACTS or self._bytes > MAX_CONTRACT_BYTES:
            self._bytes -= len(self._kept.popitem(last=False)[0][1])
        return contract


class Judge:
    """Holds one request's replies to its contract. Its `objection` is a check for `Chain.ask`."""

    #: The last reply that met no objection, as the client may have it.
    accepted: Reply

    def __init__(self, contract: Contract, request: Request, exchange: Exchange) -> None:
        self._contract, self._request, self._exchange = contract, request, exchange
        #: Why the calls of the last reply were refused, if they were.
        self.refusal = ""

    def objection(self, reply: Reply) -> Message | None:
        self.refusal = ""
        notes: list[Note] = []
        reply = _first_candidate(reply, notes)
        if reply.stop == "other" and not self._contract.builtins and _awaits_client(reply):
            raise BadReplyError("The model called a built-in tool, and none was declared.")
        if calls := reply.message.calls:
            kept = self._wanted(reply, notes)
            checked = {call.id: self._checked(call, notes) for call in kept}
            refused = {id: one for id, one in checked.items() if isinstance(one, ToolResult)}
            if refused:
                self.refusal = " ".join([f"{one.name}: {one.text}" for one in refused.values()])
                results = [refused.get(c.id) or failure(c, "NOT_RUN", _NOT_RUN) for c in calls]
                return Message("tool", tuple(results))
            parts = [checked.get(p.id) if type(p) is ToolCall else p for p in reply.message.parts]
            reply = with_parts(reply, filter(None, parts))
        elif (answer := self._contract.answer) and reply.stop == "end":
            if objection := answer.objection(self._exchange, reply):
                return objection
            reply = _restated(reply, answer.read(reply, self._exchange), notes)
        self._exchange.notes += notes
        self.accepted = reply
        return None

    def _wanted(self, reply: Reply, notes: list[Note]) -> list[ToolCall]:
        calls, choice = reply.message.calls, self._request.choice
        if reply.stop != "tool_calls":
            text = f"The turn stopped for {reply.stop!r}, so its calls are not safe to run."
            notes.append(Note("calls-withheld", "dropped", "", text))
            return []
        serial = (choice and not choice.parallel) or "functions" in self._request.spellings
        if serial and len(calls) > 1:
            text = f"One call at a time was asked for, so only the first of {len(calls)} is given."
            notes.append(Note("calls-withheld", "dropped", "/tool_choice", text))
            return calls[:1]
        return calls

    def _checked(self, call: ToolCall, notes: list[Note]) -> ToolCall | ToolResult:
        """`call` with its repairs, or else what to tell the model."""
        tools, declared = self._request.tools, self._contract.validators
        if call.name not in declared.get(call.namespace, ()):
            if self._contract.open_ended and call.name not in declared[None]:
                text = "It is taken for an action of the built-in tool, which has no schema here."
                notes.append(Note("call-unchecked", "dropped", "", text, call.name))
                return call
            declared = _validators(tools := [*_added_tools(self._request), *tools])
        if function := self._sent_as_function(call.name):
            declared = declared | {None: declared[None] | _validators([function])[None]}
        as_json = call
        if call.free_text and any(
            isinstance(tool, Declaration) and tool.free_text and tool.name == call.name
            for tool in tools
        ):
            arguments = dumps({"input": call.arguments}).decode()
            as_json = replace(call, arguments=arguments, free_text=False)
        validators = declared.get(call.namespace, declared[None])
        try:
            args, repairs = check_call(as_json, "tool_calls", validators, self._request.choice)
        except Refused as refused:
            return refused.result(call)
        notes += repairs
        if repairs or _repeats_a_key(as_json.arguments, notes):
            return replace(call, arguments=dumps(args).decode())
        return call

    def _sent_as_function(self, name: str) -> Declaration | None:
        """The function that stood for the built-in `name`, if this model was given one."""
        assert self._exchange.plan
        for tool in self._contract.builtins:
            sent = as_function(tool, self._exchange.plan.profile, [])
            if isinstance(sent, Declaration) and sent.name == name:
                return sent
        return None


def with_parts(reply: Reply, parts: Iterable[Part]) -> Reply:
    return replace(reply, message=replace(reply.message, parts=tuple(parts)))


def _validators(tools: Sequence[Declaration | Builtin]) -> _Validators:
    found: _Validators = {None: {}}
    for tool in tools:
        if isinstance(tool, Builtin):
            # Such as a shell, which the provider defines and the client runs.
            name = (tool.data or {}).get("name")
            if isinstance(name, str) and tool.kind not in _PROVIDER_RUN:
                found[None].setdefault(name, validator({}))
            continue
        try:
            check = validator(_FREE_TEXT if tool.free_text else tool.schema)
        except InputError as error:
            raise InputError(f"Tool {tool.name!r}: {error}") from None
        if tool.namespace:
            found.setdefault(tool.namespace[0], {})[tool.name] = check
            found[None].setdefault(tool.name, check)
        else:
            found[None][tool.name] = check
    return found


def _added_tools(request: Request) -> Iterator[Declaration]:
    """Those that were declared in mid-conversation."""
    for message in request.messages:
        for outer in message.parts:
            for part in outer.parts if isinstance(outer, ToolResult) else (outer,):
                yield from part.tools if isinstance(part, Opaque) else ()


def _awaits_client(reply: Reply) -> bool:
    return any(isinstance(part, Opaque) and "call_id" in part.data for part in reply.message.parts)


def _repeats_a_key(text: str, notes: list[Note]) -> bool:
    """We check a repeated key's last value, and a client's parser may take the first."""
    objects: list[list[tuple[str, object]]] = []
    json.loads(text, object_pairs_hook=objects.append, parse_int=str)
    if repeats := any(len(dict(pairs)) < len(pairs) for pairs in objects):
        words = "The model wrote a key twice, and only its last value is given."
        notes.append(Note("key-repeated", "dropped", "", words))
    return repeats


def _first_candidate(reply: Reply, notes: list[Note]) -> Reply:
    """`reply` without the other answers that a codec carries unread, and so unchecked."""
    extra: JSON = reply.extra or {}
    for field in ("choices", "candidates"):
        if len(extra.get(field, ())) > 1:
            text = "The gateway checks and gives one answer to each request."
            notes.append(Note("other-candidates", "dropped", "", text))
            return replace(reply, extra=extra | {field: extra[field][:1]})
    return reply


def _restated(reply: Reply, value: object, notes: list[Note]) -> Reply:
    """`reply` with `value` as its text, unless it says just that already."""
    text = dumps(value)
    try:
        if dumps(loads(reply.text)) == text and not _repeats_a_key(reply.text, notes):
            return reply
    except ValueError:
        pass
    rest = [part for part in reply.message.parts if not isinstance(part, Text)]
    return with_parts(reply, [*rest, Text(text.decode())])
