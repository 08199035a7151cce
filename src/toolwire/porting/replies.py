"""Fits a model's reply to the dialect of the client that will read it."""

from msgspec.structs import replace

from toolwire.core.messages import Opaque, Part, Reasoning, ToolCall
from toolwire.core.notes import Note
from toolwire.core.replies import Reply
from toolwire.dialects.replies import is_own, readable_in
from toolwire.porting.calls import as_input, as_object
from toolwire.porting.extras import dropped_fields
from toolwire.porting.names import CallIds, matcher
from toolwire.profiles.profile import Profile
from toolwire.schema.problems import UNREADABLE


def fit_reply(reply: Reply, profile: Profile, notes: list[Note]) -> Reply:
    """`reply` with calls that the profile's dialect can hold, and a note for what it cannot."""
    message = reply.message
    foreign = not is_own(reply, profile.dialect)
    ids = CallIds(matcher(profile.id_pattern))
    parts: list[Part] = []
    for part in message.parts:
        if isinstance(part, ToolCall):
            part = _call(part, reply, profile, ids, notes)
        if foreign and isinstance(part, Reasoning):
            text = "Reasoning state is left out, as only its provider can read it."
            notes.append(Note("reasoning-dropped", "dropped", "", text))
        elif foreign and isinstance(part, Opaque):
            text = f"Another provider's {part.data.get('type') or 'part'} is left out."
            notes.append(Note("opaque-dropped", "dropped", "", text))
        elif foreign:
            notes += dropped_fields(part.extra, "")
        parts.append(part)
    if foreign:
        notes += dropped_fields(message.extra, "") + dropped_fields(reply.extra, "")
        if reply.stop in ("pause", "malformed", "other"):
            text = f"The stop reason {reply.raw_stop!r} becomes the nearest in {profile.dialect}."
            notes.append(Note("stop-changed", "dropped", "", text))
    return replace(reply, message=replace(message, parts=tuple(parts)))


def in_legacy_field(reply: Reply, notes: list[Note]) -> Reply:
    """`reply` for a Chat request that declared `functions`, whose answer holds one call."""
    calls = reply.message.calls
    if reply.stop != "tool_calls" or not calls:
        return reply
    if len(calls) > 1:
        text = f"`function_call` holds one call, so only the first of {len(calls)} is given."
        notes.append(Note("calls-withheld", "dropped", "", text))
        parts = [p for p in reply.message.parts if type(p) is not ToolCall or p is calls[0]]
        reply = replace(reply, message=replace(reply.message, parts=tuple(parts)))
    return replace(readable_in("openai-chat", reply, thoughts=True), raw_stop="function_call")


def _call(
    call: ToolCall, reply: Reply, profile: Profile, ids: CallIds, notes: list[Note]
) -> ToolCall:
    if (id := ids.take(call.id)) != call.id:
        notes.append(Note("id-replaced", "rewritten", "", f"Call id {call.id!r} is now {id!r}."))
        call = replace(call, id=id)
    if call.extra and UNREADABLE in call.extra:
        text = f"The arguments of {call.name!r} stay as written: it takes {call.extra[UNREADABLE]}."
        notes.append(Note("broken-arguments", "relaxed", "", text))
    if call.namespace and not profile.namespaces:
        text = f"The call to {call.name!r} loses its namespace {call.namespace!r}."
        notes.append(Note("namespace-flattened", "dropped", "", text))
        call = replace(call, namespace=None)
    if call.free_text and not profile.free_text_tools:
        text = f"The text for {call.name!r} travels as the argument `input`."
        notes.append(Note("free-text-wrapped", "rewritten", "", text))
        return replace(call, arguments=as_input(call.arguments), free_text=False)
    # In a finished turn, wrapping would pass a broken call off as one that can be run.
    return call if profile.text_arguments or reply.stop == "tool_calls" else as_object(call, notes)
