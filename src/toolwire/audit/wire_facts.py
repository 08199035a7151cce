"""Where a dialect puts things, found by having its codec write marked values."""

from typing import Any

from msgspec.structs import replace

from toolwire.audit.cases import OPENING
from toolwire.audit.report import Responses
from toolwire.core.json import JSON, dumps
from toolwire.core.messages import Message, Text, ToolCall, ToolResult
from toolwire.core.replies import Reply
from toolwire.core.requests import Request
from toolwire.core.tools import Declaration, Dialect, ToolChoice
from toolwire.dialects.codec import codec
from toolwire.porting.plan import Plan
from toolwire.profiles.profile import Profile

_MARK = "marked"
_MODES = {
    "none": ToolChoice("none"),
    "any": ToolChoice("any"),
    "force": ToolChoice("force", "a"),
    "subset": ToolChoice("any", allowed=("a", "b")),
    "serial": ToolChoice("auto", parallel=False),
}


def path_to(wire: Any, value: Any) -> str | None:
    """The shortest way to `value` in `wire`.

    >>> path_to({"calls": [{"name": "now"}]}, "now")
    'calls[].name'
    """
    waiting = [("", wire)]
    for path, node in waiting:
        if node == value:
            return path.lstrip(".")
        if isinstance(node, dict):
            waiting += [(f"{path}.{key}", inner) for key, inner in node.items()]
        elif isinstance(node, list):
            waiting += [(f"{path}[]", inner) for inner in node]
    return None


def renames(declared: Declaration, before: JSON, sent: Declaration, after: JSON) -> dict[str, str]:
    """Where the name and the schema were and are, if that differs."""
    moves = [
        (
            path_to({**before, "type": None}, declared.name),
            path_to({**after, "type": None}, sent.name),
        ),
        (path_to(before, declared.schema), path_to(after, sent.schema)),
    ]
    return {old: new for old, new in moves if old and new and old != new}


def responses(dialect: Dialect) -> Responses:
    writer, arguments = codec(dialect), {_MARK: 1}
    call = ToolCall("call_1", "a", dumps(arguments).decode())
    reply = writer.encode_reply(Reply(Message("assistant", (call,)), "tool_calls"))
    as_text = path_to(reply, call.arguments)
    turn = Message("tool", (ToolResult(call.id, call.name, (Text(_MARK),)),))
    entry = writer.encode_messages([turn])[0]
    kind = next(f'{key} "{entry[key]}"' for key in ("role", "type") if key in entry)
    return Responses(
        arguments=as_text or path_to(reply, arguments) or "",
        parsed_by="you" if as_text else "provider",
        result=f"{writer.MESSAGES_FIELD}[].{path_to(entry, _MARK)} ({kind})",
    )


def missing_modes(profile: Profile) -> dict[str, str]:
    """By each mode of tool choice that the target lacks, what is done in its place."""
    tools = [Declaration(name, "", {"type": "object", "properties": {}}, False) for name in "abc"]
    plan = Plan(replace(profile, reasoning_with_tools=True), tools)
    return {
        mode: note.message
        for mode, choice in _MODES.items()
        for note in plan.fit(replace(OPENING, choice=choice)).notes
        if note.path == "/tool_choice"
    }


def choice_label(choice: ToolChoice) -> str:
    """`choice` in a few words.

    >>> choice_label(ToolChoice("force", "search", parallel=False))
    'force search, serial'
    """
    names = [choice.tool_name] if choice.tool_name else choice.allowed or ()
    return " ".join([choice.mode, *names]) + ("" if choice.parallel else ", serial")


def choice_fields(request: Request) -> JSON:
    """The fields that carry the choice of a fitted request."""
    assert request.dialect is not None
    write = codec(request.dialect).encode_request
    request = replace(request, messages=OPENING.messages)
    without = write(replace(request, choice=None))
    return {key: value for key, value in write(request).items() if value != without.get(key)}
