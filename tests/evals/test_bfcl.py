import json
from pathlib import Path

import pytest

from tests.evals.helpers import call, run
from tests.support import corpus
from toolwire import InputError
from toolwire.evals.reading import read_cases
from toolwire.testing import Say

PROPERTIES = {
    "city": {"type": "string"},
    "days": {"type": "integer"},
    "budget": {"type": "float"},
    "stops": {"type": "array", "items": {"type": "string"}},
    "room": {"type": "dict", "properties": {"view": {"type": "string"}}},
    "pets": {"type": "boolean"},
}
FUNCTION = {
    "name": "plan_trip",
    "description": "Plans a trip.",
    "parameters": {"type": "dict", "properties": PROPERTIES, "required": ["city"]},
}
ACCEPTED = {
    "city": ["New York, NY", "NYC"],
    "days": [3],
    "budget": ["", 10.0],
    "stops": ["", ["A", "B"]],
    "room": ["", {"view": ["sea"], "floor": ["", 2]}],
}


def publish(category):
    name, question = f"BFCL_v4_{category}.json", [[{"role": "user", "content": "Plan it."}]]
    entry = {"id": f"{category}_0", "question": question, "function": [FUNCTION]}
    Path(name).write_text(json.dumps(entry))
    Path("possible_answer").mkdir()
    truth = {"id": entry["id"], "ground_truth": [{"plan_trip": ACCEPTED}]}
    Path("possible_answer", name).write_text(json.dumps(truth))
    return name


def trip(**args):
    return call("plan_trip", **{"city": "NYC", "days": 3} | args)


@pytest.mark.parametrize(
    ("category", "reply", "passes"),
    [
        ("simple_python", trip(city="new-york ny"), True),
        ("simple_python", trip(budget=10, stops=["a", "b."], room={"view": "Sea"}), True),
        ("simple_python", trip(days=3.0), False),
        ("simple_python", trip(days="3"), False),
        ("simple_python", trip(stops=["B", "A"]), False),
        ("simple_python", trip(room={"floor": 2}), False),
        ("simple_python", trip(pets=False), False),
        ("simple_python", call("plan_trip", city="NYC"), False),
        ("live_irrelevance", Say("I cannot."), True),
        ("live_irrelevance", trip(), False),
        ("live_relevance", trip(days=9), True),
        ("live_relevance", Say("I cannot."), False),
    ],
)
def test_bfcl_rules(mock_provider, category, reply, passes):
    mock_provider.script(reply)
    results = run(mock_provider, publish(category), tools=())
    assert results.models["m"].tags == {category: passes}
    assert results.coverage == {}


@pytest.mark.parametrize(
    ("category", "message"),
    [("simple_java", "single-turn Python"), ("multiple", "possible_answer")],
)
def test_what_cannot_be_scored_is_refused(mock_provider, category, message):
    name = publish(category)
    Path("possible_answer", name).unlink()
    with pytest.raises(InputError, match=f"{name}:1: .*{message}"):
        run(mock_provider, name)


def test_the_published_files_read_whole():
    files = list((corpus() / "bfcl").glob("*.json"))
    lines = sum(len(path.read_bytes().splitlines()) for path in files)
    assert len(read_cases(files, lambda case: case, print)) == lines > 2000
