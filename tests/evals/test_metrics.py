import random

import pytest

from tests.evals.helpers import answer, call, case, run, weather_cases
from tests.support import need_module
from toolwire import Tool, Usage
from toolwire.evals import evaluate
from toolwire.evals.statistics import sign_test, wilson
from toolwire.testing import Fail, Say


def test_a_worked_example(mock_provider):
    cases = [*weather_cases(5), case("q5"), case("q6") | {"near": "pay", "tags": "hard"}]
    replies = {
        1: call("weather", city=7),
        2: call("pay", amount=1),
        3: call("forecast"),
        4: Fail(500),
        5: Say("Hello."),
    }
    answer(mock_provider, replies)
    results = run(mock_provider, cases)
    m = results.models["m"]
    assert (m.scored, m.provider_failures, m.task_success) == (6, 1, None)
    assert (m.routing_accuracy, m.argument_accuracy, m.pass_rate) == (3 / 6, 1 / 2, 2 / 6)
    assert (m.schema_validity, m.hallucinated_tool_rate) == (3 / 4, 1 / 6)
    assert m.confusion == {
        "weather": {"weather": 2, "pay": 1, "(unknown tool)": 1},
        "(no tool)": {"weather": 1, "(no tool)": 1},
    }
    city = m.fields["weather.city"]
    assert (city.validity, city.accuracy, m.tags) == (2 / 3, 1 / 2, {"hard": 0})
    thin = {name: (c.positives, c.negatives) for name, c in results.thin_tools.items()}
    assert thin == {"weather": (5, 0), "mail": (0, 0), "pay": (0, 1)}


def test_routing_metrics_agree_with_scikit_learn(mock_provider):
    sklearn, rng = need_module("sklearn.metrics"), random.Random(0)
    labels = ["mail", "pay", "weather", ""]
    truth = rng.choices(labels[1:], k=120)
    chosen = [name if rng.random() < 0.6 else rng.choice([*labels, "made_up"]) for name in truth]
    answer(mock_provider, {n: call(name) if name else Say("No.") for n, name in enumerate(chosen)})
    m = run(mock_provider, [case(f"q{n}", name) for n, name in enumerate(truth)]).models["m"]
    options = {"labels": labels, "zero_division": 0}
    precision, recall, f1, _ = sklearn.precision_recall_fscore_support(truth, chosen, **options)
    assert m.routing_accuracy == pytest.approx(sklearn.accuracy_score(truth, chosen))
    assert [score.precision for score in m.tools.values()] == pytest.approx(precision)
    assert [score.recall or 0 for score in m.tools.values()] == pytest.approx(recall)
    assert m.macro_f1 == pytest.approx(f1.mean())
    low, high = m.intervals["macro_f1"]
    assert low < m.macro_f1 < high < low + 0.2
    matrix = [[m.confusion.get(a, {}).get(b, 0) for b in m.tools] for a in m.tools]
    assert matrix == sklearn.confusion_matrix(truth, chosen, labels=labels).tolist()


@pytest.mark.parametrize(("hits", "count"), [(0, 1), (3, 6), (5, 5), (9, 40), (4900, 10000)])
def test_statistics_agree_with_scipy(hits, count):
    theirs = need_module("scipy.stats").binomtest(hits, count)
    assert sign_test(hits, count - hits) == pytest.approx(theirs.pvalue)
    assert wilson(hits / count, count) == pytest.approx(theirs.proportion_ci(method="wilson"))


def test_p49_repeats_are_asked_apart_and_do_not_narrow_the_interval(mock_provider):
    answer(mock_provider, {0: Say("No.")})
    once, thrice = (run(mock_provider, weather_cases(4), repeat=n, out="r.json") for n in (1, 3))
    assert len(mock_provider.requests) == 4 + 12
    assert len({trial.key for trial in thrice.trials["m"]}) == 12
    assert once.models["m"].intervals == thrice.models["m"].intervals


def test_cost_includes_the_attempts_of_an_earlier_try(mock_provider):
    paid = Say("Hello.", usage=Usage(1000, 100))
    model = mock_provider.model("anthropic:claude-sonnet-4-5", retries=1)
    task = {"input": "q", "expected_answer": "hello"}

    def measure(*script, **options):
        mock_provider.script(*script)
        options |= {"model": model, "tools": [Tool("t", "", {"type": "object"})]}
        return evaluate([task], out="r.json", **options).models[model.spec]

    single = measure(Fail(500, retry_after=0), paid)
    assert (single.requests, single.provider_failures) == (2, 0)
    measure(Say(calls=[("t", {})], usage=paid.usage), Fail(401))
    resumed = measure(paid, resume=True)
    assert resumed.requests == 3
    assert resumed.cost == pytest.approx(2 * single.cost)


def test_a_few_flawless_cases_leave_macro_f1_in_doubt(mock_provider):
    answer(mock_provider)
    intervals = run(mock_provider, weather_cases(4)).models["m"].intervals
    assert intervals["macro_f1"] == intervals["routing_accuracy"] == pytest.approx((0.51, 1), 0.01)
