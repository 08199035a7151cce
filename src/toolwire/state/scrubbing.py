"""A record as the log may keep it: without secrets, media bytes or a provider's opaque state."""

from collections.abc import Sequence
from typing import Any, assert_never

from msgspec.structs import replace

from toolwire.core.errors import ToolwireError
from toolwire.core.json import dumps, loads
from toolwire.core.messages import (
    Media,
    Message,
    Opaque,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from toolwire.core.outcomes import Outcome
from toolwire.core.tools import Builtin, Declaration
from toolwire.state.records import Content, LoggedCall, Record
from toolwire.state.redaction import Redactor, Rules


def scrub(record: Record, rules: Rules) -> Content:
    redactor = Redactor(rules)
    content = _Scrubber(redactor).content(record)
    if redactor.found:
        return _Scrubber(Redactor(rules, redactor.found)).content(record)
    return content


def scrub_tools(tools: Sequence[Declaration | Builtin], rules: Rules) -> list[Any]:
    """Of a built-in only the kind is kept, since its options may hold credentials."""
    redactor = Redactor(rules)
    return [
        Builtin(tool.kind)
        if isinstance(tool, Builtin)
        else Declaration(
            tool.name,
            redactor.text(tool.description),
            redactor.schema(tool.schema),
            tool.strict,
            tuple(redactor.value(tool.examples)),
            redactor.schema(tool.free_text),
            tool.namespace and (tool.namespace[0], redactor.text(tool.namespace[1])),
        )
        for tool in tools
    ]


class _Scrubber:
    """Builds each piece anew from named fields, so that a field it does not know is not stored."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor, self._name = redactor, redactor.identifier
        self._changed = False

    def content(self, record: Record) -> Content:
        messages, redacted, text = [], [], self._text
        for position, message in enumerate([*record.given, *record.added]):
            self._changed = False
            messages.append(Message(message.role, tuple(map(self._part, message.parts))))
            if self._changed:
                redacted.append(position)
        return Content(
            messages,
            len(record.given),
            [self._call(call) for call in record.calls],
            [replace(n, path=text(n.path), message=text(n.message)) for n in record.notes],
            None if record.error is None else self._error(record.error),
            None if record.offered is None else list(record.offered),
            record.choice,
            redacted,
        )

    def _text(self, text: str) -> str:
        clean = self._redactor.text(text)
        self._changed |= clean != text
        return clean

    def _part(self, part: Part) -> Any:
        text, name = self._text, self._name
        match part:
            case Text():
                return Text(text(part.text))
            case ToolCall(id, tool, arguments, namespace, free_text):
                return ToolCall(name(id), name(tool), text(arguments), namespace, free_text)
            case ToolResult(id, tool, parts, is_error, free_text):
                inner = tuple(map(self._part, parts))
                return ToolResult(name(id), name(tool), inner, is_error, free_text)
            case Reasoning():
                return Reasoning(self._redactor.text(part.text), {})
            case Media(mime_type, url=url, filename=filename):
                link = text(url) if url and not url.startswith("data:") else None
                return Media(mime_type, url=link, filename=filename and text(filename))
            case Opaque():
                return Opaque({}, text(part.text))
            case _:
                assert_never(part)

    def _call(self, call: Outcome | ToolCall) -> LoggedCall:
        args: Any = call.args
        if args is None:
            args = call.arguments if isinstance(call, ToolCall) else None
        clean = self._redactor.value(args := loads(dumps(args)))
        changed = []
        if isinstance(args, dict):
            changed = [key for key in clean if key not in args or clean[key] != args[key]]
        logged = LoggedCall(
            self._name(call.id), self._name(call.name), clean, redacted=tuple(changed)
        )
        if isinstance(call, ToolCall):
            return logged
        return replace(
            logged,
            result=self._text(call.result.text),
            error=call.error and self._name(call.error),
            exception=None if call.exception is None else type(call.exception).__name__,
            seconds=call.seconds,
            unknown=call.unknown,
        )

    def _error(self, error: BaseException) -> str:
        # Only our own messages are written with a log in mind.
        kind = type(error).__name__
        return f"{kind}: {self._text(str(error))}" if isinstance(error, ToolwireError) else kind
