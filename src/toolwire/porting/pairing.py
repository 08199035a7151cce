"""Gives every call exactly one result, directly after it and under a legal, unique id."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate

from msgspec.structs import replace

from toolwire.core.messages import Message, Opaque, Part, Text, ToolCall, ToolResult
from toolwire.core.notes import Note
from toolwire.core.outcomes import failure
from toolwire.porting.messages import FittedMessage, PairKey
from toolwire.porting.names import CallIds, matcher
from toolwire.profiles.profile import Profile

#: A fitted message, its index in the request, and its calls or results if it has any.
Turn = tuple[Message, int, FittedMessage | None]

_NO_RESULT = "No result was recorded for this call. It may or may not have run."


def pair(
    turns: Sequence[Turn], profile: Profile, resumed: bool, notes: list[Note]
) -> list[Message]:
    """`resumed` says that the conversation began on the server, which may hold the first calls."""
    ids = CallIds(matcher(profile.id_pattern))
    taken = ids.taken
    paired: list[Message] = []
    index, count = 0, len(turns)
    while index < count:
        message, _, fit = turns[index]
        index += 1
        if fit is None or (resumed and not taken and message.role == "tool"):
            paired.append(message)
            continue
        if index < count and message.role == "assistant" and fit.ids is not None:
            following, _, answers = turns[index]
            if answers and following.role == "tool" and taken.isdisjoint(fit.ids):
                same = answers.pair_keys == fit.pair_keys
                if results := following if same else _with_names(following, answers, fit.pair_keys):
                    taken.update(fit.ids)
                    paired += (message, results)
                    index += 1
                    continue
        start, index = index - 1, _end_of_exchange(turns, index)
        paired += _mend(turns[start:index], ids, profile, notes)
    return paired


def _with_names(message: Message, fit: FittedMessage, calls: list[PairKey]) -> Message | None:
    """The results with their calls' names, if those are all that they lack."""
    last = fit.named
    if last is None or last[0] != calls:
        if fit.pair_keys != [(id, "", free_text) for id, _, free_text in calls]:
            return None
        last = fit.named = (calls, named(message, [call[1] for call in calls]))
    return last[1]


def named(results: Message, names: list[str]) -> Message:
    parts = [replace(results.parts[at], name=name) for at, name in enumerate(names)]
    return replace(results, parts=tuple(parts))


def _end_of_exchange(turns: Sequence[Turn], index: int) -> int:
    """Past the run of assistant turns that `index` is in, and the results that come before more."""
    while index < len(turns) and turns[index][0].role == turns[index - 1][0].role == "assistant":
        index += 1
    while index < len(turns) and turns[index][0].role != "assistant":
        index += 1
    return index


def _mend(
    turns: Sequence[Turn], ids: CallIds, profile: Profile, notes: list[Note]
) -> list[Message]:
    calls = [call for message, _, _ in turns for call in message.calls]
    results = [p for message, _, _ in turns for p in message.parts if isinstance(p, ToolResult)]
    matches = _match(calls, results)
    used = set(matches.values())
    turns = _joined(turns, min(matches, default=len(calls)), notes)
    mended: list[Message] = []
    holder = next((message for message, _, _ in turns if message.role == "tool"), None)
    call_at = result_at = 0
    for position, (message, place, fit) in enumerate(turns):
        path = f"/messages/{place}"
        if fit is None:
            mended.append(message)
        elif message.role == "tool":
            strays = [p for n, p in enumerate(message.parts, result_at) if n not in used]
            result_at += len(message.parts)
            if strays:
                mended.append(_as_user_text(strays, path, notes))
        else:
            order = [matches.get(call_at + n) for n in range(len(message.calls))]
            call_at += len(order)
            answers = [None if n is None else results[n] for n in order]
            mended += _answered(message, answers, holder, ids, profile, path, notes)
            found = [n for n in order if n is not None]
            beside = turns[position + 1][0] if found else message
            if found and (beside.role != "tool" or max(found) >= len(beside.parts)):
                text = "Its results now follow it directly."
                notes.append(Note("results-moved", "rewritten", path, text))
            elif found != sorted(found):
                text = "Its results are now in the order of its calls."
                notes.append(Note("results-sorted", "rewritten", path, text))
    return mended


def _joined(turns: Sequence[Turn], first_answered: int, notes: list[Note]) -> Sequence[Turn]:
    """Assistant turns between an answered call and its result become part of its turn."""
    run = [turn for turn in turns if turn[0].role == "assistant"]
    counts = accumulate(len(message.calls) for message, _, _ in run)
    start = next((at for at, count in enumerate(counts) if count > first_answered), len(run))
    if len(run) - start < 2:
        return turns
    message, place, fit = run[start]
    parts = tuple(part for each, _, _ in run[start:] for part in each.parts)
    origin = next((each.origin for each, _, _ in run[start:] if each.origin), None)
    text = "The assistant turns before these results are now one."
    notes.append(Note("turns-joined", "rewritten", f"/messages/{place}", text))
    joined = replace(message, parts=parts, origin=origin)
    return [*run[:start], (joined, place, fit), *turns[len(run) :]]


def _match(calls: list[ToolCall], results: list[ToolResult]) -> dict[int, int]:
    """Each call's result, both by index: by id, and where one has no id by name, then in order."""
    matches: dict[int, int] = {}
    free = dict(enumerate(results))

    def sweep(key: Callable[[str, str], Hashable], lacking: str = "") -> None:
        queues: dict[Hashable, deque[int]] = defaultdict(deque)
        for index, result in free.items():
            if lacking != "result" or not result.call_id:
                queues[key(result.call_id, result.name)].append(index)
        for index, call in enumerate(calls):
            eligible = not call.id if lacking == "call" else call.id or lacking
            if eligible and index not in matches and (queue := queues[key(call.id, call.name)]):
                matches[index] = queue.popleft()
                del free[matches[index]]

    sweep(lambda id, name: (id, name))
    sweep(lambda id, name: id)
    for key in (lambda id, name: name, lambda id, name: None):
        if free:
            sweep(key, "result")
            sweep(key, "call")
    return matches


def _answered(
    message: Message,
    answers: list[ToolResult | None],
    holder: Message | None,
    ids: CallIds,
    profile: Profile,
    path: str,
    notes: list[Note],
) -> tuple[Message, Message]:
    """The assistant's turn and the turn of its results. `holder` is where those came from."""
    parts: list[Part] = []
    results: list[Part] = []
    own_ids: set[str] = set()
    for part in message.parts:
        if isinstance(part, ToolCall):
            result = answers[len(results)]
            if result is None:
                result = replace(failure(part, "OUTCOME_UNKNOWN", _NO_RESULT), name="")
                text = f"The call to {part.name!r} had no result, so an error stands in."
                notes.append(Note("result-added", "rewritten", path, text))
            reused = part.id in ids.taken and part.id not in own_ids
            own_ids.add(part.id)
            if (id := ids.take(part.id)) != part.id:
                code = "id-reused" if reused else "id-replaced"
                notes.append(Note(code, "rewritten", path, f"Call id {part.id!r} is now {id!r}."))
                part = replace(part, id=id)
            name = part.name if profile.result_names or result.name else ""
            results.append(replace(result, call_id=id, name=name, free_text=part.free_text))
        parts.append(part)
    holder = replace(holder, parts=tuple(results)) if holder else Message("tool", tuple(results))
    return replace(message, parts=tuple(parts)), holder


def _as_user_text(strays: list[Part], path: str, notes: list[Note]) -> Message:
    parts: list[Part] = []
    for result in strays:
        assert isinstance(result, ToolResult)
        outcome = "error" if result.is_error else "result"
        parts.append(Text(f"The {outcome} of an earlier call to {result.name or 'a tool'}:"))
        parts += [part for part in result.parts if not isinstance(part, Opaque)]
        text = f"The result for {result.call_id or result.name!r} has no call, so it is user text."
        notes.append(Note("result-as-text", "rewritten", path, text))
    return Message("user", tuple(parts))
