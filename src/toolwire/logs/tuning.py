"""A run as one example for supervised fine-tuning."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from toolwire.core.errors import NotPortable
from toolwire.core.json import JSON
from toolwire.core.notes import Note
from toolwire.core.requests import Request
from toolwire.core.tools import Builtin, Declaration
from toolwire.dialects.codec import codec
from toolwire.logs.fitness import Unfit, check_calls, replayable
from toolwire.logs.reading import LoggedRun
from toolwire.porting.plan import Plan
from toolwire.profiles.models import target_profile

# An example ends with the model's turn. It has the plainest form that the vendor documents.
_PLAIN: JSON = {"final_assistant_turn": True, "strict_schema": None, "strict_by_default": False}
_TARGETS: dict[str, tuple[str, JSON]] = {
    "openai": ("openai-chat", {"media": "image/.*", "reasoning_with_tools": True}),
    "gemini": (
        "gemini",
        {
            "schema": "gemini-openapi",
            "call_signature": None,
            "spellings": frozenset({"no-call-ids", "media-after-results"}),
        },
    ),
}
_FIELDS = ("systemInstruction", "contents", "messages", "tools")
_MOST_PLANS = 64


class Tuner:
    """Writes runs in `vendor`'s format, and hands what porting changed to `note`."""

    def __init__(self, vendor: str, keep_redacted: bool, note: Callable[[Note], None]) -> None:
        dialect, rules = _TARGETS[vendor]
        self._profile = replace(target_profile(dialect), **_PLAIN, **rules)
        self._codec, self._keep_redacted, self._note = codec(dialect), keep_redacted, note
        self._plans: dict[tuple[int, frozenset[str] | None], tuple[Plan, Any]] = {}

    def example(self, run: LoggedRun) -> JSON:
        self._check(run)
        added = replayable(run.added)
        if not added or added[-1].role != "assistant":
            raise Unfit("it has no reply")
        messages = replayable(run.messages[: run.given]) + added
        # Porting would answer calls that have no result yet, and the reply must come last.
        unanswered = bool(added[-1].calls)
        try:
            fitted = self._plan(run).fit(Request(messages=messages))
            request = fitted.request
            if unanswered:
                request = replace(request, messages=request.messages[:-1])
            body = self._codec.encode_request(request)
        except NotPortable as error:
            raise Unfit(f"the format cannot hold it ({error.feature})") from None
        for note in fitted.notes:
            if not (unanswered and note.path.startswith(f"/messages/{len(messages) - 1}")):
                self._note(note)
        example = {name: body[name] for name in _FIELDS if name in body}
        if "messages" in example:
            own = sum(message.role == "assistant" for message in added)
            example["messages"] = _weighted(example["messages"], own)
        elif "tools" in example:
            example["tools"] = _with_type_names(example["tools"])
        return example

    def _check(self, run: LoggedRun) -> None:
        check_calls(run.calls)
        made = sum(len(message.calls) for message in run.added)
        if made != len(run.calls) or any(message.role == "user" for message in run.added):
            raise Unfit("the model had to be told what to do, or asked again")
        if not self._keep_redacted and any(
            run.messages[position].role == "assistant" for position in run.redacted
        ):
            raise Unfit("the model's own words were redacted")

    def _plan(self, run: LoggedRun) -> Plan:
        names = None
        if run.offered is not None:
            names = frozenset([*run.offered, *(call.name for call in run.calls)])
        if (key := (id(run.tools), names)) not in self._plans:
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            tools: list[Declaration] = []
            for tool in run.tools:
                if isinstance(tool, Builtin):
                    text = f"An example cannot declare the built-in {tool.kind}."
                    self._note(Note("builtin-dropped", "dropped", "/tools", text))
                elif names is None or tool.name in names:
                    tools.append(replace(tool, strict=None))
            plan = Plan(self._profile, tools)
            for note in plan.notes:
                self._note(note)
            self._plans[key] = plan, run.tools  # Held, so that its id stays its own.
        return self._plans[key][0]


def _with_type_names(node: Any) -> Any:
    """Gemini's tuning files spell a schema's types as their enum does, in upper case."""
    if isinstance(node, list):
        return [_with_type_names(item) for item in node]
    if not isinstance(node, dict):
        return node
    named = dict(node)
    for key, value in node.items():
        if key == "type":
            named[key] = value.upper()
        elif key in ("properties", "defs", "$defs"):
            named[key] = {name: _with_type_names(inner) for name, inner in value.items()}
        elif key in ("functionDeclarations", "parameters", "items", "anyOf"):
            named[key] = _with_type_names(value)
    return named


def _weighted(entries: list[JSON], own: int) -> list[JSON]:
    """All but the last `own` replies are history, which is context and not to be learnt again."""
    replies = [index for index, entry in enumerate(entries) if entry["role"] == "assistant"]
    history = set(replies[:-own])
    return [entry | {"weight": 0} if i in history else entry for i, entry in enumerate(entries)]
