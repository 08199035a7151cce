"""One client request from its decoded form to a reply that keeps the contract."""

from msgspec.structs import replace

from toolwire.client.chain import Exchange
from toolwire.core.errors import RunError
from toolwire.core.flow import Flow
from toolwire.core.messages import Reasoning, ToolCall
from toolwire.core.notes import Note
from toolwire.core.replies import Reply, Usage
from toolwire.core.requests import Request
from toolwire.gateway.contract import Contract, Judge, with_parts
from toolwire.gateway.recall import Recall, reasoning_first
from toolwire.porting.item_tools import as_calls
from toolwire.porting.replies import fit_reply, in_legacy_field
from toolwire.profiles.models import target_profile

_KEPT = Note(
    "state-kept", "rewritten", "", "The gateway keeps this turn's reasoning for the next request."
)


def take_turn(
    request: Request,
    contract: Contract,
    recall: Recall,
    exchange: Exchange,
    *,
    reply_id: str,
    tries: int,
) -> Flow[Reply]:
    """The reply for the client, fitted to its dialect. Yields what `Chain.ask` yields."""
    if contract.items_everywhere:  # Recall finds a turn by its calls.
        request = as_calls(request, contract.items_everywhere)
    assert request.dialect is not None
    asked = request
    if request.dialect == "anthropic":
        asked = replace(request, messages=reasoning_first(request.messages))
    asked = yield from recall.restore(asked)
    judge = Judge(contract, request, exchange)
    try:
        yield from contract.chain.ask(asked, exchange, check=judge.objection, tries=tries)
    except RunError as error:
        if judge.refusal:
            error.args = (f"The model made no valid call in {tries} tries. {judge.refusal}",)
        raise
    reply = _without_unseen_history(judge.accepted, exchange)
    assert reply.message.origin is not None
    own = reply.message.origin.dialect == request.dialect

    exchange.notes += [
        Note("id-replaced", "rewritten", "", f"The second {call.given_id!r} is now {call.id!r}.")
        for call in reply.message.calls
        if call.given_id
    ]
    front = target_profile(request.dialect)
    lost: list[Note] = []
    reply = fit_reply(reply, front, lost)
    names = {call.name for call in reply.message.calls}
    findable = names and names.isdisjoint(contract.items - contract.items_everywhere)
    if findable and (yield from recall.keep(request, reply.message)) and not own:
        # What is dropped from the message itself is now in the store.
        rest: list[Note] = []
        fit_reply(with_parts(reply, ()), front, rest)
        rest += [note for note in lost if note.level != "dropped"]
        lost = [*rest, _KEPT] if len(rest) < len(lost) else rest
    exchange.notes += lost
    if "functions" in request.spellings:
        reply = in_legacy_field(reply, exchange.notes)

    given_id = reply.id if own and reply.id and not request.stream else reply_id
    if own and request.dialect == "openai-responses":
        stored = (request.extra or {}).get("store", bool(request.server_state))
        yield from recall.keep_id(given_id, reply.id if stored else None)
    usage = sum([attempt.usage for attempt in exchange.attempts], Usage())
    return replace(reply, id=given_id, model=request.model, usage=usage)


def _without_unseen_history(reply: Reply, exchange: Exchange) -> Reply:
    """`reply` without reasoning that follows from turns which the client will never send back."""
    asked_again = sum(message.role == "assistant" for message in exchange.messages) - 1
    if asked_again:
        text = f"The model's reply broke the contract, so it was asked {asked_again + 1} times."
        exchange.notes.append(Note("asked-again", "relaxed", "", text))
    origin = reply.message.origin
    if not asked_again and not (len(exchange.messages) > 1 and origin and origin.prefix):
        return reply
    parts = [
        replace(part, extra=None) if isinstance(part, ToolCall) else part
        for part in reply.message.parts
        if not isinstance(part, Reasoning)
    ]
    if tuple(parts) != reply.message.parts:
        text = "Reasoning is left out: it is bound to turns that the client never saw."
        exchange.notes.append(Note("reasoning-dropped", "dropped", "", text))
    return with_parts(reply, parts)
