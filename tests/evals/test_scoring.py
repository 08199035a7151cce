from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.evals.helpers import call, case, run, verdict
from toolwire.core.tools import DIALECTS
from toolwire.evals.matching import Matching, assign
from toolwire.testing import Fail, Say

OSLO, NOTHING = case("q", "weather", city="Oslo"), case("q")
BOTH = {
    "input": "q",
    "expected_calls": [
        {"tool": "weather", "args": {"city": {"$one_of": ["Oslo", "Rome"]}}},
        {"tool": "weather", "args": {"city": "Oslo"}},
    ],
}
EITHER = OSLO | {"alternatives": [{"expected_tool": "pay"}, {"expected_tool": ""}]}


def cities(*names):
    return Say(calls=[("weather", {"city": name}) for name in names])


@pytest.mark.parametrize(
    ("asked", "reply", "fault"),
    [
        (OSLO, call("weather", city="Oslo", units="imperial"), None),
        (OSLO, call("weather", city="oslo"), "wrong_arguments"),
        (OSLO, call("weather", city="Oslo", units="kelvin"), "invalid_arguments"),
        (OSLO, call("pay", amount=1), "wrong_tool"),
        (OSLO, call("forecast", city="Oslo"), "unknown_tool"),
        (OSLO, Say("Sunny."), "missed_call"),
        (OSLO, cities("Oslo", "Oslo"), "unwanted_call"),
        (OSLO, Say(calls=[("weather", "[1]")]), "malformed"),
        (OSLO, Say(calls=[("weather", {"city": "Oslo"})], stop="length"), "truncated"),
        (NOTHING, Say("Hello."), None),
        (NOTHING, Say("A long stor", stop="length"), None),
        (NOTHING, Say("", stop="length"), "truncated"),
        (NOTHING, cities("Oslo"), "unwanted_call"),
        (BOTH, cities("Oslo", "Rome"), None),
        (BOTH, cities("Rome", "Oslo"), None),
        (BOTH, cities("Rome", "Rome"), "wrong_arguments"),
        (BOTH, cities("Oslo"), "missed_call"),
        (EITHER, call("pay", amount=1), None),
        (EITHER, Say("Which Oslo?"), None),
        (EITHER, call("mail", to=[]), "wrong_tool"),
        (case("q", "mail", to=["a"]), call("mail", to='["a"]'), "invalid_arguments"),
        (case("q", "mail", body=None), call("mail", to=[]), None),
        (case("q", "mail", body=None), call("mail", to=[], body="x"), "wrong_arguments"),
    ],
)
def test_faults(mock_provider, asked, reply, fault):
    assert verdict(mock_provider, asked, reply).fault == fault


@pytest.mark.parametrize("dialect", DIALECTS)
def test_p49_an_omitted_argument_counts_as_its_default(mock_provider, dialect):
    def fault(units):
        asked = case("q", "weather", units=units)
        return verdict(mock_provider, asked, call("weather", city="Oslo"), dialect=dialect).fault

    assert (fault("metric"), fault("imperial")) == (None, "wrong_arguments")


@pytest.mark.parametrize(
    ("wanted", "got", "right"),
    [
        ({"memo": "a", "rush": False}, {"memo": "a"}, True),
        ({"memo": "a"}, {"memo": "a", "rush": False}, True),
        ({"memo": "a"}, {"memo": "a", "rush": True}, False),
        ({"$fields": {"memo": "a"}}, {"memo": "a", "rush": True}, True),
    ],
)
def test_p49_defaults_apply_at_depth(mock_provider, wanted, got, right):
    asked, reply = case("q", "pay", options=wanted), call("pay", amount=1, options=got)
    assert verdict(mock_provider, asked, reply).arguments is right


@pytest.mark.parametrize(
    ("dialect", "reply"),
    [
        ("openai-chat", Say(calls=[("weather", '{"city": ')])),
        ("openai-responses", Say(calls=[("weather", '{"city": ')])),
        ("gemini", Say(stop="malformed")),
    ],
)
def test_p49_an_unparsable_call_is_not_calling_nothing(mock_provider, dialect, reply):
    found = verdict(mock_provider, NOTHING, reply, Say("Never asked for."), dialect=dialect)
    assert (found.fault, found.routed, found.hallucinated) == ("malformed", False, False)


@pytest.mark.parametrize(
    ("rulings", "accuracy", "failures"),
    [
        ([Say("Yes.")], 1, 0),
        ([Say("Hmm"), Say("**NO**")], 0, 0),
        ([Say("Perhaps")] * 3, None, 1),
        ([Fail(500)], None, 1),
    ],
)
def test_p49_a_failed_judge_is_not_the_models_mistake(mock_provider, rulings, accuracy, failures):
    mock_provider.script(call("mail", to=["a"], body="See you at 5"), *rulings)
    judge = mock_provider.model("anthropic", retries=0)
    asked = case("q", "mail", to=["a"], body="Meet at five")
    metrics = run(mock_provider, [asked], judge=judge, judge_fields=["mail.body"]).models["m"]
    assert (metrics.argument_accuracy, metrics.provider_failures) == (accuracy, failures)
    assert "See you at 5" in str(mock_provider.requests[1].body)


@pytest.mark.parametrize(
    ("expected", "good", "bad"),
    [
        (1, [1, 1.0], [True, "1", None]),
        (False, [False], [0, None]),
        ([1, 2], [[1, 2]], [[2, 1], [1], "12"]),
        ({"a": 1}, [{"a": 1}], [{"a": 1, "b": 2}, {}]),
        ({"$set": [1, 2]}, [[2, 1], [1, 2, 2]], [[1], [1, 2, 3], [], 1]),
        ({"$set": []}, [[]], [[1]]),
        ({"$approx": 1, "$tolerance": 0.1}, [1.1, 0.9], [1.11, True, "1", 10**400]),
        ({"$regex": "^a.c"}, ["abcd"], ["xabc", 5]),
        ({"$contains": "STRASSE"}, ["Hauptstraße", ["STRASSE"]], ["Weg", None]),
        ({"$exact": {"$set": [1]}}, [{"$set": [1]}], [[1]]),
    ],
)
def test_matchers(expected, good, bad):
    assert [value for value in good + bad if Matching().matches(expected, value)] == good


@given(st.lists(st.lists(st.integers(0, 4), unique=True), max_size=5))
def test_assignment_pairs_as_many_as_possible(fits):
    partner = assign(fits)
    assert len(set(partner.values())) == len(partner)
    assert all(candidate in fits[item] for item, candidate in partner.items())
    orders = permutations(range(5))
    assert len(partner) == max(
        sum(map(list.__contains__, fits, order, strict=False)) for order in orders
    )


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        ({"amount": 40}, {"amount": "40"}),
        ({"amount": "40"}, {"amount": 40}),
        ({"options": {"rush": True}}, {"amount": 1, "options": '{"rush": true}'}),
    ],
)
def test_a_value_that_a_run_would_repair_is_not_the_expected_one(mock_provider, expected, actual):
    asked = case("q", "pay", **expected)
    assert verdict(mock_provider, asked, call("pay", **actual)).arguments is False
