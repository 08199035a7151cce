"""Tools that the caller runs and whose calls are items of their own, carried as function calls."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from toolwire.core.json import JSON
from toolwire.core.messages import Message, Opaque, Part, Text, ToolCall, ToolResult
from toolwire.core.notes import Note
from toolwire.core.replies import Reply
from toolwire.core.requests import Request
from toolwire.core.tools import Builtin, Declaration, Dialect
from toolwire.dialects.extras import leftovers
from toolwire.dialects.replies import is_own, readable_in
from toolwire.dialects.sdk_objects import exact_text
from toolwire.dialects.wire import new_id, picked
from toolwire.porting.builtin_choice import with_builtins_chosen
from toolwire.porting.builtins import as_function
from toolwire.profiles.models import model_data
from toolwire.profiles.profile import Profile
from toolwire.schema.problems import Invalid
lazy from toolwire.schema.validation import validator

_HOME: Dialect = "openai-responses"
_LOCAL = (None, {"type": "local"})


def item_kinds(tools: Sequence[Declaration | Builtin], profile: Profile) -> frozenset[str]:
    """The kinds of such tools among `tools` that `profile` is sent as functions."""
    return frozenset(
        tool.kind
        for tool in tools
        if type(tool) is Builtin
        and tool.dialect == _HOME
        and type(as_function(tool, profile, [])) is Declaration
    )


def as_calls(request: Request, kinds: Collection[str]) -> Request:
    """`request` with the items of `kinds` as calls and results, and its choice in those terms."""
    messages = [_message(message, kinds) for message in request.messages]
    return with_builtins_chosen(replace(request, messages=messages), kinds)


def as_items(reply: Reply, kinds: Collection[str], notes: list[Note]) -> Reply:
    """`reply` with its valid calls to `kinds` as the items that the caller waits for."""
    if (
        not kinds
        or reply.stop != "tool_calls"
        or all(call.name not in kinds for call in reply.calls)
    ):
        return reply
    reply = readable_in(_HOME, reply, thoughts=True)
    parts = list(reply.message.parts)
    for index, part in enumerate(parts):
        if type(part) is ToolCall and part.name in kinds and not part.namespace:
            parts[index] = _item(part, notes)
    return replace(reply, message=replace(reply.message, parts=tuple(parts)))


def items_as_calls(reply: Reply, notes: list[Note]) -> Reply:
    """`reply` with the items that wait for the caller as calls, for a reader of another dialect."""
    items = [part.data for part in reply.message.parts if type(part) is Opaque]
    if not items or not is_own(reply, _HOME):
        return reply
    kinds = {
        f"{k}_call": k for k, row in model_data("client_tools").items() if "item_prefix" in row
    }
    # What ran in the provider's container is not the caller's to run.
    ran = [item.get("call_id") for item in items if str(item.get("type")).endswith("_output")]
    parts, stop = list(reply.message.parts), reply.stop
    for index, part in enumerate(parts):
        item = part.data if type(part) is Opaque else {}
        kind = kinds.get(str(item.get("type")))
        if kind and item.get("call_id") not in ran and item.get("environment") in _LOCAL:
            parts[index] = _part(Opaque(item), [kind])
            text = f"The {kind}_call is a call to the function {kind!r}, with the same arguments."
            notes.append(Note("builtin-as-function", "rewritten", "", text))
            if reply.raw_stop in (None, "completed") and stop in ("other", "tool_calls"):
                stop = "length" if item.get("status") == "incomplete" else "tool_calls"
    return replace(reply, message=replace(reply.message, parts=tuple(parts)), stop=stop)


def _item(call: ToolCall, notes: list[Note]) -> Part:
    row, kind = _row(call.name), f"{call.name}_call"
    schema = {"type": "object", **picked(row, ("properties", "required"))}
    try:
        fields, repairs = validator(schema).check(call.args)
    except Invalid as invalid:
        flaws = "; ".join(f"{one.path or '/'} expects {one.expected}" for one in invalid.problems)
        text = f"Call {call.id!r} is no valid {kind}, so it stays a function call: {flaws}."
        notes.append(Note("broken-arguments", "relaxed", "", text))
        return call
    notes += [replace(note, tool=call.name) for note in repairs]
    item = {"id": new_id(row["item_prefix"]), "type": kind, "status": "completed"}
    return Opaque({**item, "call_id": call.id, **fields})


def _row(kind: str) -> JSON:
    row: JSON = model_data("client_tools")[kind]
    return row


def _message(message: Message, kinds: Collection[str]) -> Message:
    if Opaque not in map(type, message.parts):
        return message
    parts = tuple([_part(p, kinds) if type(p) is Opaque else p for p in message.parts])
    role = "tool" if type(parts[0]) is ToolResult else message.role
    return Message(role, parts, message.origin, message.extra)


def _part(part: Opaque, kinds: Collection[str]) -> Part:
    item = part.data
    kind, _, rest = str(item.get("type")).partition("_call")
    if kind not in kinds:
        return part
    id = str(item.get("call_id") or item.get("id") or "")
    fields = ["output"] if rest else _row(kind)["required"]
    stated = ["environment"] if item.get("environment") in _LOCAL else []
    extra = leftovers(item, ("id", "type", "status", "call_id", *fields, *stated))
    if not rest:
        return ToolCall(id, kind, exact_text(picked(item, fields)), extra=extra)
    said = item.get("output") or item.get("status") or ""
    text = Text(said if isinstance(said, str) else exact_text(said))
    return ToolResult(id, "", (text,), is_error=item.get("status") == "failed", extra=extra)
