"""The quick check must never pass a conversation that the full rules would change."""

from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.porting.payloads import ALL
from toolwire.core.errors import NotPortable
from toolwire.core.messages import Media, Message, Origin, Reasoning, Text, ToolCall, ToolResult
from toolwire.core.requests import Request
from toolwire.core.tools import Declaration
from toolwire.porting.ordinary import is_ordinary
from toolwire.porting.plan import Plan
from toolwire.profiles.models import target_profile

OPTIONAL = {"type": "object", "properties": {"n": {"type": "integer"}}}
TOOLS = [Declaration(name, "", OPTIONAL, name == "strict") for name in ("a", "strict", "a/b")]
WORDS, MARKER = Text("Words."), {"type": "ephemeral"}
ROLES = ("system", "user", "assistant", "tool")
ODD_PARTS = [Text(""), Text(" "), Text("x", cache=MARKER), Text("x", extra={"k": 1})]
ODD_PARTS += [Media("image/png", "AAAA"), Reasoning("Hm.", {"type": "thinking"})]
ODD_PARTS += [ToolCall("call00001", "a"), ToolResult("call00001", "", (WORDS,))]
ODD_FIELDS = {
    ToolCall: [{"name": name} for name in ("strict", "a/b", "gone", "no good")]
    + [{"arguments": "[]"}, {"namespace": "n"}, {"free_text": True}, {"cache": MARKER}],
    ToolResult: [{"name": "a/b"}, {"is_error": True}, {"free_text": True}, {"extra": {"k": 1}}]
    + [{"parts": parts} for parts in [(), (WORDS, Text("")), *zip(ODD_PARTS[:5])]],
}


def usual(ids=("call00001", "call00002", "call00003")):
    messages = [Message("system", (WORDS,)), Message("user", (WORDS,))]
    for group in (ids[:2], ids[2:]):
        messages += [
            Message("assistant", (WORDS, *[ToolCall(id, "a") for id in group])),
            Message("tool", tuple([ToolResult(id, "", (WORDS,)) for id in group])),
        ]
    return [*messages, Message("assistant", (WORDS,)), Message("user", (WORDS,))]


@st.composite
def nearly_usual(draw):
    third = draw(st.sampled_from(["call00003"] * 6 + ["call00001", "", "no good"]))
    messages = usual(("call00001", "call00002", third))
    for _ in range(draw(st.integers(0, 2))):
        at = draw(st.integers(0, len(messages) - 1))
        one, parts = messages[at], messages[at].parts
        changes = [{"role": role} for role in ROLES]
        changes += [{"origin": Origin("anthropic")}, {"extra": {"k": 1}}]
        lists = [parts[1:], parts[::-1], *[(*parts, odd) for odd in ODD_PARTS]]
        for fields in ODD_FIELDS.get(type(parts[-1]), ()) if parts else ():
            lists.append((*parts[:-1], replace(parts[-1], **fields)))
        changes += [{"parts": each} for each in lists]
        options = [[], [one, one], *[[replace(one, **fields)] for fields in changes]]
        messages[at : at + 1] = draw(st.sampled_from(options))
    return messages


def fitted(plan, messages):
    try:
        result = plan.fit(Request(messages=messages))
    except NotPortable as error:
        return error.feature
    return result.request, result.notes


@pytest.mark.parametrize(
    "target", [*ALL, "mistral:mistral-large-latest", "gemini:gemini-2.5-flash"]
)
@settings(max_examples=400)
@given(messages=nearly_usual())
def test_the_quick_check_changes_no_result(target, messages):
    plan = Plan(target_profile(target), TOOLS)
    quickly = fitted(plan, messages)
    with mock.patch("toolwire.porting.plan.is_ordinary", return_value=False):
        assert fitted(plan, messages) == quickly


@pytest.mark.parametrize("target", ALL)
def test_the_usual_conversation_passes_it(target):
    assert is_ordinary(usual(), Plan(target_profile(target), TOOLS)._tools.calls)
