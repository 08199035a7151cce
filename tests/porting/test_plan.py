import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.porting.payloads import ALL, ANTHROPIC, GEMINI, OLD_CLAUDE, RESPONSES, codes, obj
from toolwire.core.json import dumps
from toolwire.core.messages import Media, Message, Origin, Reasoning, Text, ToolCall, ToolResult
from toolwire.core.replies import Reply
from toolwire.core.requests import Request
from toolwire.core.tools import Declaration, ToolChoice
from toolwire.dialects.codec import codec
from toolwire.porting.plan import Plan
from toolwire.profiles.models import target_profile
from toolwire.testing.checks import refusal

TOOLS = [Declaration("a", "A.", obj(q={"type": "string"})), Declaration("b.c", "B.", obj())]
THOUGHT = Reasoning("", {"type": "thinking", "thinking": "", "signature": "c2ln"})


def said(role, words):
    return Message(role, (Text(words),))


def answer(plan, messages, *parts):
    fitted = plan.fit(Request(messages=messages))
    return plan.restore(Reply(Message("assistant", parts), "end"), fitted).message


def sent(plan, messages, **fields):
    return plan.fit(Request(messages=messages, **fields)).request.messages


@pytest.mark.parametrize("target", ALL)
def test_messages_that_need_no_change_are_returned_as_they_are(target):
    plan = Plan(target_profile(target), TOOLS)
    results = Message("tool", (ToolResult("c", "a", (Text("ok"),)),))
    history = [
        said("user", "Go."),
        Message("assistant", (ToolCall("c", "a", '{"q":"x"}'),)),
        results,
    ]
    for _ in range(2):
        assert list(map(id, sent(plan, history))) == list(map(id, history))


def test_a_call_goes_back_to_its_issuer_as_written_and_to_others_reencoded():
    plan, other = (Plan(target_profile(RESPONSES), TOOLS, issuer=name) for name in "xy")
    history = [said("user", "Go.")]
    history.append(answer(plan, history, ToolCall("c", "a", '{ "q": null }')))
    assert history[1].calls[0].args == {}
    assert sent(plan, history)[1].calls[0].arguments == '{ "q": null }'
    assert sent(other, history)[1].calls[0].arguments == '{"q":null}'


def test_ids_are_unique_within_a_reply():
    plan = Plan(target_profile(GEMINI), TOOLS)
    given = [ToolCall("c", "a", f'{{"q": "{word}"}}') for word in ("x", "y", "x", "z", "y")]
    made = answer(plan, [said("user", "Go.")], *given).calls
    assert (made[0].id, len({call.id for call in made})) == ("c", 3)
    assert [call.args["q"] for call in made] == ["x", "y", "z"]


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({}, True),
        ({"auto_cache": True}, True),
        ({"tools": [*TOOLS, Declaration("d", "", obj(), deferred=True)]}, True),
        ({"tools": TOOLS[::-1]}, False),
        ({"issuer": "elsewhere"}, False),
        ({"system": "Other."}, False),
        ({"prompt": "Edited."}, False),
        ({"model": OLD_CLAUDE, "system": "Other."}, True),
    ],
    ids=str,
)
def test_p22_thinking_is_kept_only_while_its_prefix_is(change, kept):
    def setting(model=None, tools=TOOLS, issuer="here", system="Help.", prompt="Go.", **more):
        plan = Plan(target_profile(ANTHROPIC, model), tools, issuer=issuer, **more)
        return plan, [said("system", system), said("user", prompt)]

    reply = answer(*setting(), THOUGHT, Text("Hi."))
    plan, history = setting(**change)
    fitted = plan.fit(Request(messages=[*history, reply, said("user", "More.")]))
    assert (THOUGHT in fitted.request.messages[2].parts) is kept
    assert bool(codes(fitted) & {"stale-reasoning", "reasoning-dropped"}) is not kept


def test_injected_words_are_handed_over_and_not_repeated():
    plan, history = Plan(target_profile(ANTHROPIC), TOOLS), [said("user", "Go.")]
    choice = ToolChoice("auto", allowed=["a"])
    first = plan.fit(Request(messages=history, choice=choice))
    assert first.request.messages == [*history, first.injected]
    history += first.injected, said("assistant", "Hi."), said("user", "More.")
    assert plan.fit(Request(messages=history, choice=choice)).injected is None


@pytest.mark.parametrize(
    ("target", "model", "markers"),
    [(ANTHROPIC, None, 3), (ANTHROPIC, "claude-haiku-4-5@20251001", 3), (RESPONSES, None, 0)],
)
def test_auto_cache_marks_tools_instructions_and_the_end(target, model, markers):
    plan = Plan(target_profile(target, model), TOOLS, auto_cache=True)
    fitted = plan.fit(Request(messages=[said("system", "Help."), said("user", "Go.")]))
    body = codec(target).encode_request(fitted.request)
    assert (dumps(body).count(b"ephemeral"), fitted.notes) == (markers, ())
    assert ("cache_control" in body) == bool(markers and not model)


ids = st.sampled_from(["", "a", "b", "c", "x:0", "y" * 70])
names = st.sampled_from(["a", "b.c", "no such"])
texts = st.builds(
    Text,
    st.sampled_from(["", " ", "Hello", "é "]),
    cache=st.sampled_from([None, None, {"type": "ephemeral"}]),
)
content = texts | st.just(Media("image/png", "AAAA"))
made_calls = st.builds(ToolCall, ids, names, st.sampled_from(["{}", '{"q":"x"}', '{"q', "[]"]))
made_results = st.builds(
    ToolResult, ids, names | st.just(""), st.lists(content, max_size=2).map(tuple), st.booleans()
)


def turns(role, parts, **more):
    return st.builds(Message, st.just(role), st.lists(parts, max_size=3).map(tuple), **more)


others = turns("user", content) | turns("system", texts) | turns("tool", made_results)
origin = st.just(Origin(ANTHROPIC, "elsewhere"))
replies = turns("assistant", content | made_calls | st.just(THOUGHT), origin=origin)
histories = st.lists(others | replies, max_size=8)
targets = st.sampled_from(
    [*((target, None) for target in ALL), (ANTHROPIC, "claude-opus-5"), (GEMINI, "gemini-2.5-pro")]
).map(lambda target: target_profile(*target))


def flat(messages, kind):
    outer = [part for message in messages for part in message.parts]
    inner = [p for part in outer if isinstance(part, ToolResult) for p in part.parts]
    return [part for part in outer + inner if isinstance(part, kind)]


@settings(max_examples=500)
@given(histories, targets)
def test_any_history_is_accepted_and_loses_no_content(history, profile):
    request = Plan(profile, TOOLS, issuer="here").fit(Request(messages=history)).request
    body = codec(profile.dialect).encode_request(request)
    assert refusal(profile.dialect, body, profile.model) is None
    assert b"c2ln" not in dumps(body)
    for kind in (ToolCall, Media):
        assert len(flat(request.messages, kind)) == len(flat(history, kind))
    before, after = ("|".join(p.text for p in flat(m, Text)) for m in (history, request.messages))
    assert [after.count(word) for word in ("Hello", "é")] == [
        before.count(w) for w in ("Hello", "é")
    ]


@settings(max_examples=200)
@given(histories, histories, targets)
def test_p22_rendering_is_append_only(earlier, later, profile):
    def rendered(messages):
        plan = Plan(profile, TOOLS, issuer="here")
        # Markers move on as a conversation grows, and are no part of what is cached.
        wire = [dumps(message) for message in sent(plan, messages)]
        return [each.replace(b',"cache":{"type":"ephemeral"}', b"") for each in wire]

    earlier = [*earlier, said("user", "Go.")]
    first = rendered(earlier)
    assert rendered([*earlier, said("assistant", "Hi."), *later])[: len(first)] == first
