import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolwire.client.link import Sent
from toolwire.core.json import dumps
from toolwire.core.messages import Media, Message, Text, ToolCall, ToolResult
from toolwire.core.requests import Request, Settings
from toolwire.core.tools import DIALECTS
from toolwire.dialects.codec import codec

MESSAGES = st.sampled_from(
    [
        Message("system", (Text("Be brief."),)),
        Message("user", (Text("Weather?"),)),
        Message("assistant", (Text("Mild."),)),
        Message("assistant", (ToolCall("c1", "look"),)),
        Message("tool", (ToolResult("c1", "look", (Text("mild"),)),)),
        Message("tool", (ToolResult("c1", "look", (Media("image/png", "aGk="),)),)),
    ]
)
SPELLINGS = st.frozensets(
    st.sampled_from(["input-text", "media-after-results", "placeholder-signatures"])
)
# Each step keeps some of the messages before it, adds others and may change a setting.
STEPS = st.tuples(
    st.sampled_from([None, None, None, 0, -1]),
    st.lists(MESSAGES, min_size=1, max_size=3),
    st.sampled_from([5, 5, 5, 9]),
)


@pytest.mark.parametrize("dialect", DIALECTS)
@settings(max_examples=60, derandomize=True, deadline=None)
@given(steps=st.lists(STEPS, min_size=2, max_size=6), spellings=SPELLINGS)
def test_a_body_is_the_same_whatever_was_sent_before(dialect, steps, spellings):
    writer, sent, messages = codec(dialect), Sent(), []
    for kept, added, limit in steps:
        messages = messages[:kept] + added
        request = Request(
            messages=messages, settings=Settings(max_tokens=limit), spellings=spellings
        )
        body = sent.encode(writer, request)
        assert dumps(body) == dumps(writer.encode_request(request))
        body.clear()
