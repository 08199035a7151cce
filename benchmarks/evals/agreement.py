"""Hold our BFCL verdicts against bfcl-eval's checker, and our metrics against scikit-learn's.

    pip install --no-deps bfcl-eval && pip install scikit-learn
    python benchmarks/evals/agreement.py BFCL_FOLDER [RESULTS.json]

With a saved run, its replies are compared. Without, replies are made from every published answer,
as it is and with seeded damage. Exits 1 below 99% agreement, or if a metric differs.
"""

import json
import math
import random
import sys
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

from toolwire.evals import Results
from toolwire.evals.matching import Matching
from toolwire.evals.reading import read_cases
from toolwire.evals.results import UNKNOWN_TOOL, Answer, Call
from toolwire.evals.scoring import Scorer
from toolwire.schema.validation import validator


def their_checker(folder):
    # The real module imports every vendor's SDK, only to say whether dots in names were replaced.
    models = defaultdict(lambda: SimpleNamespace(underscore_to_dot=False))
    sys.modules["bfcl_eval.constants.model_config"] = SimpleNamespace(MODEL_CONFIG_MAPPING=models)
    from bfcl_eval.constants.enums import Language
    from bfcl_eval.eval_checker.ast_eval.ast_checker import ast_checker

    questions, answers = _by_id(folder), _by_id(folder / "possible_answer")

    def passes(case, calls):
        decoded = all(isinstance(call.args, dict) for call in calls)
        if "relevance" in case:
            return bool(calls and decoded) != ("irrelevance" in case)
        output = [{call.tool: call.args} for call in calls]
        functions, truth = questions[case]["function"], answers[case]["ground_truth"]
        try:
            return (
                decoded
                and ast_checker(functions, output, truth, Language.PYTHON, case, "")["valid"]
            )
        except AttributeError, TypeError:  # It crashes on a list item that is no object.
            return False

    return passes


def _by_id(folder):
    lines = (line for path in _files(folder) for line in path.read_bytes().splitlines())
    return {record["id"]: record for record in map(json.loads, lines)}


def _files(folder):
    others = ("java", "multi_turn", "memory", "web_search", "format")
    return [p for p in sorted(folder.glob("*.json")) if not any(word in p.name for word in others)]


def made_up_verdicts(folder):
    rng = random.Random(0)

    def choose(accepted):
        picks = {
            key: rng.choice(each or [""]) if isinstance(each, list) else each
            for key, each in accepted.items()
        }
        return {key: concrete(value) for key, value in picks.items() if value != ""}

    def concrete(value):
        if isinstance(value, list):
            return [concrete(item) for item in value]
        return choose(value) if isinstance(value, dict) else value

    def damage(value):
        if isinstance(value, dict) and value and rng.random() < 0.8:
            key = rng.choice(list(value))
            rest = {other: item for other, item in value.items() if other != key}
            return rng.choice(
                [rest, value | {"extra": 1}, *[value | {key: damage(value[key])}] * 4]
            )
        match value:
            case str():
                return rng.choice([value.upper(), f"{value}.", f"{value}s", "", 1, [value]])
            case int() | float():
                return rng.choice(
                    [float(value), int(value), str(value), value + 1, bool(value), None]
                )
            case [first, *rest]:
                return rng.choice(
                    [value[::-1], rest, [], [damage(first), *rest], json.dumps(value)]
                )
        return {}

    for case in read_cases(_files(folder), lambda case: case, print):
        scorer = Scorer(case, {t.name: validator(t.schema) for t in case.tools}, Matching())
        for round_ in range(10 if case.accepted[0] else 0):
            calls = [Call(call.tool, choose(call.args)) for call in case.accepted[0]]
            rng.shuffle(calls)
            if round_ > 1:
                calls[0] = Call(calls[0].tool, damage(calls[0].args))
            yield case.id, calls, scorer.score(Answer(calls=calls, stop="tool_calls"))


def metrics_agree(metrics, verdicts):
    from sklearn.metrics import precision_recall_fscore_support

    expected, chosen = zip(*(pair for verdict in verdicts for pair in verdict.pairs), strict=True)
    labels = sorted({*expected, *chosen} - {UNKNOWN_TOOL})
    precision, recall, f1, _ = precision_recall_fscore_support(
        expected, chosen, labels=labels, zero_division=0
    )
    scores = [metrics.tools[label] for label in labels]
    ours = [*(s.precision or 0 for s in scores), *(s.recall or 0 for s in scores), metrics.macro_f1]
    agree = all(map(math.isclose, ours, [*precision, *recall, f1.mean()], strict=False))
    print(f"scikit-learn, {len(labels)} classes: {'the same' if agree else 'DIFFERENT'} figures")
    return agree


def main(folder, saved=None):
    passes, same_metrics = their_checker(Path(folder)), True
    if saved:
        results, verdicts = Results.load(saved), []
        for name, trials in results.trials.items():
            scored = [(t.case, t.answer.calls, t.verdict) for t in trials if t.verdict]
            same_metrics &= metrics_agree(results.models[name], [each[2] for each in scored])
            verdicts += scored
    else:
        verdicts = list(made_up_verdicts(Path(folder)))
    differing = [each for each in verdicts if passes(*each[:2]) != (each[2].fault is None)]
    for case, calls, verdict in differing:
        print(f"{case}: we say {verdict.fault or 'pass'} for {calls}")
    agreed, passing = len(verdicts) - len(differing), sum(not each[2].fault for each in verdicts)
    print(f"bfcl-eval: the same verdict on {agreed} of {len(verdicts)} replies ({passing} pass)")
    return not (same_metrics and agreed >= 0.99 * len(verdicts))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else __doc__)
