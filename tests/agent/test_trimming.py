import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

import toolwire as tw
from tests.driving import DIALECTS, calls
from toolwire.agent.trimming import trim
from toolwire.core.messages import Message, Text, ToolCall, ToolResult
from toolwire.dialects.codec import codec


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_long_run_is_cut_rarely_and_stays_valid(mock_provider, dialect):
    mock_provider.script(*[calls("page", reasoning=f"Page {n}.") for n in range(24)], "Done.")
    page = tw.tool(lambda: "x" * 3000, name="page")
    agent = tw.Agent(mock_provider.model(dialect), [page], max_context_tokens=12_000)
    run = agent.run("Read it all.")
    assert (len(run.messages), {r.status for r in mock_provider.requests}) == (50, {200})
    sent = [r.body[codec(dialect).MESSAGES_FIELD] for r in mock_provider.requests]
    assert all("Read it all." in str(entries[0]) for entries in sent)
    assert max(str(entries).count("x" * 3000) for entries in sent) < 12
    assert 1 <= sum(len(b) < len(a) for a, b in itertools.pairwise(sent)) <= 3
    assert "history-trimmed" in {note.code for note in run.notes}


@given(st.lists(st.lists(st.integers(0, 900), max_size=4), min_size=1), st.integers(1, 1000))
def test_p23_trimming_keeps_pairs_instructions_and_the_latest_prompt(exchanges, limit):
    messages = [Message("system", (Text("Rules."),))]
    for number, sizes in enumerate(exchanges):
        prompt = Message("user", (Text(f"Question {number}"),))
        messages.append(prompt)
        for step, size in enumerate(sizes):
            call = ToolCall(f"{number}-{step}", "read")
            result = ToolResult(call.id, "read", (Text("x" * size),))
            messages += [Message("assistant", (call,)), Message("tool", (result,))]
        messages.append(Message("assistant", (Text("Answer."),)))
    kept, notes = trim(messages[:-1], limit)
    assert (kept[0], kept[1].role, kept[-1]) == (messages[0], "user", messages[-2])
    assert prompt in kept
    results = [part.call_id for m in kept if m.role == "tool" for part in m.parts]
    assert [call.id for message in kept for call in message.calls] == results
    assert bool(notes) == (kept != messages[:-1])
