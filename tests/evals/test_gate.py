import json
from pathlib import Path

import pytest

from tests.evals.helpers import MODEL, answer, call, run, weather_cases
from tests.support import ROOT
from toolwire import InputError
from toolwire.evals import Results, compare
from toolwire.testing import Fail, Say

CASES = weather_cases(50)
NO, GATE = Say("No."), ("--baseline", "base.json")


@pytest.fixture
def baseline(cli, mock_provider):
    answer(mock_provider)
    assert cli(CASES, "--out", "base.json").exit_code == 0


@pytest.mark.usefixtures("baseline")
@pytest.mark.parametrize(
    ("replies", "options", "code", "said"),
    [
        ({}, (), 0, "Gate passed"),
        ({7: NO}, (), 0, 'c7 (cases.jsonl:8) "q7" Expected weather, got no call.'),
        ({7: NO, 9: NO}, (), 1, "p = 0.500, may be noise"),
        ({7: NO, 9: NO}, ("--max-drop", "4"), 0, "Got worse: 2"),
        (dict.fromkeys(range(6), NO), (), 1, "p = 0.031, significant"),
        (dict.fromkeys(range(2), call("weather", city="Rome")), (), 1, "argument_accuracy went"),
        (dict.fromkeys(range(2), call("fly")), (), 1, "hallucinated_tool_rate went from 0.0% to 4"),
        ({3: Fail(400)}, (), 3, "Gate failed"),
    ],
)
def test_the_gate(cli, mock_provider, replies, options, code, said):
    answer(mock_provider, replies)
    result = cli(CASES, *GATE, *options)
    assert (result.exit_code, said in result.stdout) == (code, True)


@pytest.mark.usefixtures("baseline")
def test_a_different_case_set_is_noticed_and_the_rest_compared(cli, mock_provider):
    answer(mock_provider, {50: NO})
    cases = [CASES[1] | {"expected_tool": "", "expected_args": {}}, *weather_cases(51)[:1:-1]]
    result = cli(cases, *GATE, "--format", "json", model="anthropic:claude-sonnet-5-6")
    gate = json.loads(result.stdout)["gate"]
    assert (gate["added"], gate["removed"], gate["changed"]) == (["c50"], ["c0"], ["c1"])
    assert (result.exit_code, "case set differs" in result.stderr) == (0, True)
    assert cli(weather_cases(51)[50:], *GATE).exit_code == 1


@pytest.mark.usefixtures("baseline")
@pytest.mark.parametrize(
    ("cases", "options", "code", "said"),
    [
        (CASES[:1], (), 1, "Only 1 of 50 cases"),
        (CASES[:24], (), 1, "Only 24 of 50 cases"),
        (CASES[:25], (), 0, "Gate passed"),
        (weather_cases(101), (), 1, "Only 50 of 101 cases"),
        (
            [CASES[0], *(case | {"input": case["input"] + " "} for case in CASES[1:])],
            (),
            1,
            "Only 1 of",
        ),
        (CASES, ("--sample", "5", "--min-overlap", "10"), 0, "Gate passed"),
        (weather_cases(51)[50:], ("--min-overlap", "0"), 1, "nothing could be compared"),
        (CASES, ("--min-overlap", "nan"), 2, ""),
    ],
)
def test_a_gate_that_compared_too_little_fails(cli, cases, options, code, said):
    result = cli(cases, *GATE, *options)
    assert (result.exit_code, said in result.stdout) == (code, True)


def test_better_routing_does_not_fail_on_the_arguments_that_it_adds(mock_provider):
    answer(mock_provider, {0: NO})
    before = run(mock_provider, CASES[:3])
    answer(mock_provider, {0: call("weather", city=7)})
    gate = compare(run(mock_provider, CASES[:3]), before)
    assert (gate.passed, gate.models["m"].fixed) == (True, ["c0"])


def test_an_incomplete_run_passes_on_neither_side(mock_provider):
    answer(mock_provider, {0: Fail(500)})
    broken = run(mock_provider, CASES[:3])
    answer(mock_provider)
    whole = run(mock_provider, CASES[:3])
    assert compare(whole, whole)
    assert not compare(broken, whole)
    assert not compare(whole, broken)


@pytest.mark.parametrize(
    ("content", "message"), [('{"version": 2}', "format version 2"), ("[", "not a run saved")]
)
def test_a_bad_baseline_costs_no_request(cli, mock_provider, content, message):
    Path("base.json").write_text(content)
    result = cli(CASES, *GATE)
    assert (result.exit_code, message in result.stderr, mock_provider.requests) == (2, True, [])


def test_json_has_each_model_as_given(cli, mock_provider):
    answer(mock_provider)
    result = cli(CASES[:2], "--model", "gemini:gemini-3-pro", "--format", "json")
    models = json.loads(result.stdout)["models"]
    assert list(models) == [MODEL, "gemini:gemini-3-pro"]
    for metrics in models.values():
        assert list(metrics.values())[:6] == [1, 1, 1, 1, 0, None]
    assert "fewer than 20 positives" in result.stderr
    assert "4/4" in result.stderr


@pytest.mark.parametrize("out", [(), ("--out", "run.json")])
def test_only_resume_reuses_answers(cli, mock_provider, out):
    def asked(*options):
        before = len(mock_provider.requests)
        return cli(CASES[:5], *out, *options).exit_code, len(mock_provider.requests) - before

    answer(mock_provider, {1: Fail(400), 3: Fail(400)})
    assert asked() == asked() == (3, 5)
    answer(mock_provider)
    assert asked("--resume") == (0, 2)
    assert list(Path("cache").rglob("*.json*")) == []
    assert asked("--resume", "--instructions", "Be brief.") == (0, 5)


def test_an_interrupted_run_goes_on_without_the_finished_one_before_it(mock_provider):
    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    answer(mock_provider, otherwise=NO)
    run(mock_provider, CASES[:4], out="run.json")
    answer(mock_provider, {2: Say("Late.", delay=0.3)})
    with pytest.raises(KeyboardInterrupt):
        run(mock_provider, CASES[:4], out="run.json", concurrency=1, progress=interrupt)
    with Path("run.json.partial").open("a") as partial:
        partial.write('{"case": "c2", "ke')
    answer(mock_provider)
    results = run(mock_provider, CASES[:4], out="run.json", resume=True)
    assert (results.models["m"].pass_rate, results.notes) == (
        1,
        ["Resumed: 2 of 4 answers are from before."],
    )
    assert not Path("run.json.partial").exists()


def test_a_provider_that_is_down_is_given_up_on(mock_provider):
    answer(mock_provider, otherwise=Fail(503))
    metrics = run(mock_provider, CASES, concurrency=1).models["m"]
    assert (metrics.requests, metrics.provider_failures, metrics.pass_rate) == (25, 50, None)


@pytest.mark.parametrize("options", [{"resume": True}, {"repeat": 0}, {"tags": ["none"]}])
def test_bad_options(mock_provider, options):
    with pytest.raises(InputError):
        run(mock_provider, CASES, **options)


@pytest.mark.usefixtures("baseline")
def test_a_run_replaces_its_own_baseline_only_if_it_passes(cli, mock_provider):
    rolling, saved = (*GATE, "--out", "./base.json"), Path("base.json").read_bytes()
    answer(mock_provider, otherwise=NO)
    assert [cli(CASES, *rolling).exit_code for _ in range(2)] == [1, 1]
    assert Path("base.json").read_bytes() == saved
    answer(mock_provider)
    assert cli(weather_cases(51), *rolling).exit_code == 0
    assert len(Results.load("base.json").cases) == 51


@pytest.mark.usefixtures("baseline")
@pytest.mark.parametrize(
    "options",
    [
        "--out cases.jsonl",
        "--junit tools.json",
        "--baseline base.json --report base.json",
        "--out new.json --markdown new.json",
        "--baseline base.json --max-drop nan",
    ],
)
def test_options_that_would_lose_a_file_or_a_run_are_refused_first(cli, mock_provider, options):
    result = cli(CASES, *options.split())
    assert (result.exit_code, len(mock_provider.requests)) == (2, len(CASES))


def test_a_run_saved_in_format_1_still_serves_as_a_baseline(mock_provider):
    saved = Results.load(ROOT / "tests" / "formats" / "eval-results-v1.json")
    assert [trial.verdict.fault for trial in saved.trials["m"]] == [None, "missed_call", None]
    answer(mock_provider, {0: NO, 2: NO})
    task = {"id": "task", "input": "q2", "expected_answer": "no"}
    gate = compare(run(mock_provider, [*CASES[:2], task]), saved)
    assert (gate.changed, gate.models["m"].broke, gate.models["m"].fixed) == ([], ["c0"], ["c1"])
