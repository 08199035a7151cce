"""A payload of any depth is read, or refused with one of our errors."""

import json

import pytest

import toolwire as tw
from tests.porting.payloads import ALL, USER, claude, obj
from toolwire.audit import audit
from toolwire.core.errors import BadReplyError

DEEP = "<deep>"
CALL = {"type": "tool_use", "id": "c", "name": "a", "input": {"a": DEEP}}
PAYLOADS = {
    "default": claude(tools=[{"name": "a", "input_schema": obj(a={"default": DEEP})}]),
    "built-in": claude(tools=[{"type": "web_search_20250305", "name": "web_search", "a": DEEP}]),
    "arguments": claude({"role": "assistant", "content": [CALL]}, USER),
    "unknown": claude(a=DEEP),
    "gemini": {"contents": [{"parts": [{"text": "Go.", "a": DEEP}]}]},
    "reply": {"type": "message", "content": [CALL], "stop_reason": "tool_use", "a": DEEP},
}


def deepened(value, deep):
    if isinstance(value, dict):
        return {key: deepened(item, deep) for key, item in value.items()}
    if isinstance(value, list):
        return [deepened(item, deep) for item in value]
    return deep if value == DEEP else value


def nested(depth):
    deep = {}
    for _ in range(depth):
        deep = {"items": deep}
    return deep


@pytest.mark.parametrize("depth", [200, 2_000, 20_000, 200_000])
@pytest.mark.parametrize("place", PAYLOADS)
def test_any_depth_is_read_or_refused(place, depth):
    data = deepened(PAYLOADS[place], nested(depth))
    text = json.dumps(PAYLOADS[place]).replace(f'"{DEEP}"', '{"items":' * depth + "1" + "}" * depth)
    uses = [(tw.convert, given, target) for given in (data, text) for target in ALL]
    uses += [(tw.parse, data), (tw.parse, text)] if place == "reply" else [(audit, data)]
    refusals = []
    for use, *arguments in uses:
        try:
            use(*arguments)
        except (tw.InputError, BadReplyError) as error:
            refusals.append(error)
    assert depth > 200 or not refusals
    assert all("too deeply" in str(error) for error in refusals)


def test_a_report_holds_no_declaration_past_its_limit():
    with pytest.raises(tw.InputError, match=r"^Tool 'a' is nested too deeply to audit: over 256"):
        audit(deepened(PAYLOADS["default"], nested(256)))
