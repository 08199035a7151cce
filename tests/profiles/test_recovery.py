import pytest

import toolwire as tw
from toolwire.testing import Fail, MockProvider, Say


@pytest.mark.parametrize(
    ("spec", "words", "state"),
    [
        ("anthropic:claude-sonnet-5-6", "Invalid `signature` in `thinking` block", "'signature'"),
        ("openai:gpt-6-sol", "The encrypted content for item rs_1 is bad", "'encrypted_content'"),
    ],
)
def test_a_bad_signature_costs_only_the_reasoning_that_was_sent_with_it(spec, words, state):
    with MockProvider() as mock:
        mock.responder = lambda _: Say("Done.", reasoning=f"Thought {len(mock.requests)}.")
        agent = tw.Agent(mock.model(spec))
        spoilt, healthy = agent.run("One."), agent.run("Two.")
        mock.script(Fail(400, words))
        spoilt = agent.run("More.", history=spoilt.messages)
        agent.run("Yet more.", history=spoilt.messages)
        agent.run("More.", history=healthy.messages)

    sent = [(one.status, str(one.body).count(state)) for one in mock.requests[2:]]
    assert sent == [(400, 1), (200, 0), (200, 1), (200, 1)]
    assert "adapted" in [note.code for note in spoilt.notes]
