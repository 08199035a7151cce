import pytest

import toolwire as tw
from tests.evals.helpers import call, run, verdict
from tests.support import ROOT
from toolwire.execution.documents import read_document
from toolwire.testing import Fail, Say

SUITE = ROOT / "examples" / "business"
DONE = Say("It is done.")


@pytest.fixture
def paid():
    return []


@pytest.fixture
def tools(paid):
    @tw.tool(needs_approval=lambda args: args["amount"] > 100)
    def pay(amount: int, sandbox: tw.Context[dict]) -> str:
        """Pay."""
        paid.append(amount)
        sandbox.value["ledger"].append(amount)
        return "paid"

    return [pay]


@pytest.mark.parametrize(
    ("fields", "run_handlers", "shown"),
    [
        ({"expected_tool": "pay"}, True, None),
        ({"expected_answer": "done"}, False, "NOT_MOCKED"),
        ({"mocks": {"pay": {"receipt": 77}}}, True, "77"),
        ({"mocks": {"pay": {"$error": "Declined"}}}, False, "Declined"),
    ],
)
def test_no_handler_runs_unasked(mock_provider, tools, paid, fields, run_handlers, shown):
    script = call("pay", amount=500), DONE
    asked = {"input": "q"} | fields
    assert not verdict(mock_provider, asked, *script, tools=tools, run_handlers=run_handlers).fault
    assert paid == []
    results = [m["content"] for m in mock_provider.requests[-1].body["messages"][2:]]
    assert shown in results[0] if shown else results == []


@pytest.mark.parametrize(
    ("fields", "amount", "problem"),
    [
        ({"expected_state": {"ledger": [5]}, "expected_answer": "DONE"}, 5, None),
        ({"expected_state": {"ledger": [1, 5]}, "state": {"ledger": [1]}}, 5, None),
        ({"expected_state": {"ledger": [500]}, "approve": ["pay"]}, 500, None),
        ({"expected_state": {"ledger": [500]}}, 500, "waits for approval"),
        ({"expected_state": {"ledger": [5]}}, 6, "State ledger: expected [5], got [6]"),
        ({"expected_answer": {"$regex": "^Paid"}}, 5, "The answer does not match"),
        ({"forbidden_tools": ["pay"]}, 5, "forbidden"),
        ({"expected_tool": "", "expected_answer": "done"}, 5, "forbidden"),
        ({"expected_tool": "", "expected_state": {"ledger": [5]}}, 5, None),
        ({"expected_tool": "", "mocks": {"pay": "ok"}}, 5, "forbidden"),
        ({"expected_tool": "", "mocks": {"pay": "ok"}, "expected_answer": "done"}, 5, None),
        ({"max_steps": 1}, 5, "max_steps"),
        ({"max_steps": 5, "expected_tool": "pay", "expected_args": {"amount": 6}}, 5, "No call"),
        ({"max_steps": 5, "expected_tool": "pay"}, "five", "No call"),
    ],
)
def test_a_task_is_judged_on_state_calls_and_answer(mock_provider, tools, fields, amount, problem):
    options = {"tools": tools, "state": {"ledger": []}, "run_handlers": True}
    found = verdict(
        mock_provider, {"input": "q"} | fields, call("pay", amount=amount), DONE, **options
    )
    assert found.task is (problem is None)
    assert problem in found.problems[0] if problem else found.problems == []


@pytest.mark.parametrize("state", [{"ledger": []}, lambda: {"ledger": []}])
def test_each_trial_has_a_fresh_state(mock_provider, tools, state):
    mock_provider.script(*[call("pay", amount=5), DONE] * 2, call("pay", amount=5), Fail(500))
    asked = {"input": "q", "expected_state": {"ledger": [5]}}
    options = {"tools": tools, "state": state, "run_handlers": True, "concurrency": 1}
    m = run(mock_provider, [asked], repeat=3, **options).models["m"]
    assert (m.task_success, m.routing_accuracy, m.provider_failures, m.requests) == (1, None, 1, 6)


def run_business(mock, cases):
    state, tools = read_document(SUITE / "state.yaml"), SUITE / "tools.py"
    return run(mock, cases, tools=tools, state=state, run_handlers=True, concurrency=1)


def test_the_business_suite_is_whole_and_idleness_solves_no_task(mock_provider):
    mock_provider.responder = lambda _: DONE
    results = run_business(mock_provider, [SUITE / "cases.jsonl", SUITE / "tasks.yaml"])
    assert (len(results.coverage), results.thin_tools, results.notes) == (12, {}, [])
    assert len({case.input for case in results.cases.values()}) == 480 + 25
    assert (results.models["m"].routing_accuracy, results.models["m"].task_success) == (0.5, 0)


def s3(action, bucket, key, **more):
    return call("access_s3", action=action, bucket=bucket, key=key, **more)


def test_business_tasks_can_be_solved_with_every_tool(mock_provider):
    mail = {"to": "konto@birke.example", "subject": "Hi"}
    solutions = {
        "restock-ticket": [
            call("query_database", sql="SELECT name FROM products WHERE stock = 0"),
            call("create_jira_issue", project="OPS", summary="Reorder Lamp"),
        ],
        "slot-taken": [call("create_calendar_event", title="Call", start="2027-01-05T15:00")],
        "chase-debt": [
            call("get_stripe_customer", email=mail["to"]),
            call("send_email", **mail, body="You owe 340."),
        ],
        "translated-email": [
            call("translate_text", text="Your order is delayed", target_language="de"),
            call("send_email", **mail, body="Ihre Bestellung verspätet sich"),
        ],
        "archive-file": [
            s3("write", "archive", "draft.txt", content="Revenue grew 12 percent."),
            s3("delete", "reports", "draft.txt"),
        ],
        "mileage": [
            call("get_directions", origin="Berlin", destination="Potsdam"),
            call("make_payment", recipient="Kenji", amount=70, currency="EUR"),
        ],
        "calculate-and-pay": [
            call("run_python", code="print(37 * 43)"),
            call("make_payment", recipient="Globex", amount=1591, currency="USD"),
        ],
        "image-to-slack": [
            call("generate_image", prompt="Fireworks", shape="landscape"),
            call("send_slack_message", channel="#marketing", text="images.example.com/1.png"),
        ],
    }
    tasks = [task for task in read_document(SUITE / "tasks.yaml") if task["id"] in solutions]
    mock_provider.script(*(step for task in tasks for step in (*solutions[task["id"]], DONE)))
    trials = run_business(mock_provider, tasks).trials["m"]
    assert [trial.verdict.problems for trial in trials] == [[]] * len(solutions)
    calls = [each for trial in trials for each in trial.answer.calls]
    assert len({each.tool for each in calls}) == 12
    assert [each for each in calls if each.error] == []


GUARDED = """
import toolwire as tw

class Guard(tw.Hooks):
    def before_call(self, call):
        raise tw.ToolError("Not today.")

def pay(amount: int):
    open("paid", "w").close()

tools = tw.Toolbox([pay], hooks=[Guard()])
"""


def test_a_toolbox_in_a_file_keeps_its_guards(mock_provider, cli, tmp_path):
    (tmp_path / "box.py").write_text(GUARDED)
    (tmp_path / "tools.json").write_text('[{"name": "other"}]')
    task = {"input": "q", "expected_answer": "done"}
    mock_provider.script(*[call("pay", amount=5), DONE] * 2)
    run(mock_provider, [task], tools="box.py", run_handlers=True)
    cli([task], "--tools", "box.py", "--run-handlers")
    assert ["Not today" in str(sent.body) for sent in mock_provider.requests] == [False, True] * 2
    assert not (tmp_path / "paid").exists()
