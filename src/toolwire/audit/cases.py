"""What every source is read into: requests, with the place where each tool was declared."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from toolwire.audit.catalogue import FORMAT, STANDARD, finding
from toolwire.audit.report import Finding, Place
from toolwire.core.errors import InputError
from toolwire.core.json import JSON
from toolwire.core.messages import Message, Text
from toolwire.core.requests import Request
from toolwire.core.tools import Builtin, Declaration, Dialect
from toolwire.dialects.codec import codec
from toolwire.dialects.detection import read_tools, tools_dialect
from toolwire.dialects.parsing import decode_request

#: Stands in for a conversation that a source does not give.
OPENING = Request(messages=(Message("user", (Text("Hello."),)),))


class Entry(Struct, frozen=True):
    """A tool, and the JSON that declares it."""

    tool: Declaration | Builtin
    wire: JSON
    place: Place
    #: Outside a request: the path of the item that declares it, and that item as it was given.
    path: str = ""
    given: JSON | None = None


class Case(Struct, frozen=True):
    """One request. Its tools are in `entries`, and `payload` is None if it has nothing else."""

    entries: Sequence[Entry]
    place: Place
    request: Request = OPENING
    payload: JSON | None = None
    #: Stand-ins for tools that the request's choice needs and that could not be read.
    blanks: Sequence[Declaration] = ()


class Reading(Struct):
    """All that some sources hold."""

    cases: list[Case] = []
    #: Tools that no request holds.
    loose: list[Entry] = []
    #: What is found whatever the target, each with the one dialect where it does no harm.
    findings: list[tuple[Finding, Dialect | None]] = []

    def extend(self, other: Reading) -> None:
        self.cases += other.cases
        self.loose += other.loose
        self.findings += other.findings

    def in_thread(self, place: Place) -> None:
        """Note, once a file, a use of OpenAI's Assistants, which is no dialect of ours."""
        if not any(f.code == "server-state" and f.file == place.file for f, _ in self.findings):
            message = "An Assistants thread keeps the conversation on the provider's server."
            found = finding("server-state", "error", message, place, FORMAT, path="/thread_id")
            self.findings.append((found, None))

    def declared(self, wire: Any, place: Place, path: str = "") -> list[Entry]:
        """The tools in one item of a list of them. One that is malformed leaves a finding."""
        try:
            tools = read_tools([wire])
            _check_schema_found(wire, tools)
        except InputError as error:
            message = str(error).replace("Tool 1 is", "This is", 1)
            if not isinstance(wire, dict):
                message = f"A declaration is a JSON object, not {wire!r:.40}."
            inner = wire.get("function", wire) if isinstance(wire, dict) else None
            name = inner.get("name") if isinstance(inner, dict) else None
            tool = name if isinstance(name, str) else None
            found = finding("invalid-declaration", "error", message, place, STANDARD, tool=tool)
            self.findings.append((found, None))
            return []
        dialect = tools_dialect([wire])
        if dialect and len(tools) > 1:
            return [replace(e, path=path, given=wire) for e in _entries(tools, dialect, place)]
        return [Entry(tool, wire, place, path, wire) for tool in tools]


def _check_schema_found(wire: JSON, tools: Sequence[Declaration | Builtin]) -> None:
    """A schema under a key that no dialect reads would pass for a tool without arguments."""
    if len(tools) == 1 and isinstance(tool := tools[0], Declaration):
        inner = wire.get("function") or wire
        for key, value in () if tool.schema.get("properties") else inner.items():
            holds_schema = isinstance(value, dict) and value.get("properties")
            if holds_schema and not key.lower().startswith(("output", "response", "return")):
                raise InputError(f"No dialect reads a schema from {key!r}. Name it `parameters`.")


def request_case(payload: JSON, place: Place, dialect: Dialect | None = None) -> Case:
    """Raises `InputError` for a malformed request."""
    try:
        request = decode_request(payload, dialect)
    except InputError as error:
        raise InputError(f"{place}: {error}" if place.file else str(error)) from None
    assert request.dialect is not None
    return Case(_entries(request.tools, request.dialect, place), place, request, payload)


def with_opening(fields: JSON, dialect: Dialect) -> JSON:
    """`fields` as a whole request."""
    writer = codec(dialect)
    return {writer.MESSAGES_FIELD: writer.encode_messages(OPENING.messages), **fields}


def _entries(tools: Sequence[Declaration | Builtin], dialect: Dialect, place: Place) -> list[Entry]:
    return [Entry(tool, codec(dialect).encode_tools([tool])[0], place) for tool in tools]
