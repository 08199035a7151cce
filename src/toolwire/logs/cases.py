"""A run's first step as an eval case."""

from itertools import takewhile
from typing import Any

from toolwire.core.json import JSON, dumps
from toolwire.core.messages import Text
from toolwire.dialects.codec import codec
from toolwire.logs.fitness import Unfit, check_calls, replayable
from toolwire.logs.reading import LoggedRun
from toolwire.state.records import LoggedCall


def eval_case(run: LoggedRun) -> JSON:
    """Expects what the model did, which nobody has checked, and is tagged to say so."""
    given = replayable(run.messages[: run.given])
    if not given or given[-1].role != "user" or not given[-1].text.strip():
        raise Unfit("it does not start from a user's text")
    if not all(isinstance(part, Text) for part in given[-1].parts):
        raise Unfit("its prompt holds media")
    calls = _first_calls(run)
    case: JSON = {"id": run.id, "input": given[-1].text}
    if len(calls) > 1:
        case["expected_calls"] = [{"tool": call.name, "args": _expected(call)} for call in calls]
    elif calls:
        case |= {"expected_tool": calls[0].name, "expected_args": _expected(calls[0])}
    else:
        case["expected_tool"] = ""
    if opening := [m.text for m in takewhile(lambda m: m.role == "system", given)]:
        case["instructions"] = "\n\n".join(opening)
    if history := given[len(opening) : -1]:
        case["history"] = codec("openai-chat").encode_messages(history)
    doubts = {
        "redacted": any(call.redacted for call in calls)
        or any(position < run.given for position in run.redacted),
        "call-failed": any(call.error for call in calls),
    }
    case["tags"] = ["model-labelled", "from-log", f"by:{run.model}", *filter(doubts.get, doubts)]
    return case


def _first_calls(run: LoggedRun) -> list[LoggedCall]:
    if run.choice and (run.choice.mode != "auto" or run.choice.allowed is not None):
        raise Unfit("tool_choice limited its first step")
    replies = replayable(run.added[:1])
    if not replies or replies[0].role != "assistant":
        raise Unfit("it has no reply")
    made = replies[0].calls
    calls = run.calls[: len(made)]
    if [call.id for call in calls] != [call.id for call in made] or (run.calls and not made):
        raise Unfit("the model had to be asked again")
    check_calls(calls)
    if run.offered is not None and any(call.name not in run.offered for call in calls):
        raise Unfit("the model began by searching for tools")
    return calls


def _expected(call: LoggedCall) -> JSON:
    """A redacted argument is not known, so nothing is expected of it."""
    return {name: _literal(value) for name, value in call.args.items() if name not in call.redacted}


def _literal(value: Any) -> Any:
    """A key such as `$gt` must not be read as a matcher, and matchers nest only so deep."""
    if isinstance(value, dict | list):
        text = dumps(value)
        if b'"$' in text or text.count(b"{") + text.count(b"[") > 24:
            return {"$exact": value}
    return value
