"""Three tools, and a model whose reply to each input is set by the test."""

import re

from toolwire.evals import evaluate
from toolwire.testing import Say

MODEL = "openai-chat:gpt-6-sol"


def _declared(name, required, **properties):
    schema = {"type": "object", "properties": properties, "required": required}
    return {"name": name, "description": f"The {name} tool.", "parameters": schema}


DECLARED = [
    _declared(
        "weather",
        ["city"],
        city={"type": "string"},
        units={"type": "string", "enum": ["metric", "imperial"], "default": "metric"},
    ),
    _declared(
        "mail", ["to"], to={"type": "array", "items": {"type": "string"}}, body={"type": "string"}
    ),
    _declared(
        "pay",
        ["amount"],
        amount={"type": "number"},
        options={
            "type": "object",
            "properties": {
                "rush": {"type": "boolean", "default": False},
                "memo": {"type": "string"},
            },
        },
    ),
]


def call(name, **args):
    return Say(calls=[(name, args)])


def case(text, tool="", **args):
    return {"input": text, "expected_tool": tool, "expected_args": args}


def weather_cases(count):
    return [case(f"q{n}", "weather", city="Oslo") | {"id": f"c{n}"} for n in range(count)]


def answer(mock, replies=None, otherwise=None):
    """Reply to the input `qN` with `replies[N]`, or else with `otherwise` or Oslo's weather."""

    def respond(received):
        number = int(re.search(r"'q(\d+)", str(received.body))[1])
        return (replies or {}).get(number, otherwise or call("weather", city="Oslo"))

    mock.responder = respond


def run(mock, cases, dialect="openai-chat", **options):
    options.setdefault("tools", DECLARED)
    return evaluate(cases, model={"m": mock.model(dialect, retries=0)}, **options)


def verdict(mock, one_case, *replies, **options):
    mock.script(*replies)
    [trial] = run(mock, [one_case], **options).trials["m"]
    return trial.verdict
