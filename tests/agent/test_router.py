import json
from unittest.mock import Mock

import pytest

import toolwire as tw
from tests.driving import DIALECTS, calls, codes, told
from toolwire.agent.ranking import Index
from toolwire.dialects.detection import read_tools
from toolwire.dialects.parsing import decode_request
from toolwire.porting import tools
from toolwire.testing import Fail

PORTABLE = ["openai-chat", "gemini"]


def named(name, description):
    return tw.Tool(name, description, {"type": "object"}, handler=lambda: name)


def crowd(count):
    return [named(f"report_{n}", f"Build report number {n}.") for n in range(count)]


@tw.tool(needs_approval=lambda args: args["amount"] > 100)
def refund(amount: int) -> str:
    """Give money back to a customer."""
    return "refunded"


def upfront(received):
    return [tool for tool in read_tools(received.body) if not getattr(tool, "deferred", False)]


def through_helper(name, arguments):
    return calls(("call_tool", {"name": name, "arguments": arguments}), reasoning="Found it.")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_best_tools_are_offered_within_the_limit_and_never_change(mock_provider, dialect):
    mock_provider.script(calls(("refund", {"amount": 5})), calls("report_99"), "Done.")
    agent = tw.Agent(mock_provider.model(dialect), [*crowd(100), refund], max_tools=5)
    run = agent.run("Refund my money, please.")
    first = mock_provider.requests[0]
    assert (len(upfront(first)), upfront(first)[0].name) == (5, "refund")
    assert len(read_tools(first.body)) == (5 if dialect in PORTABLE else 102)
    assert all(later.body["tools"] == first.body["tools"] for later in mock_provider.requests)
    assert (codes(run), "tools-routed" in {note.code for note in run.notes}) == ([None] * 2, True)


@pytest.mark.parametrize(("count", "sent"), [(128, 128), (129, 32)])
def test_it_starts_by_itself_past_any_models_limit(mock_provider, count, sent):
    fallback = [mock_provider.model("openai-chat")]
    tw.Agent(mock_provider.model("anthropic"), crowd(count), fallback=fallback).run("Go.")
    assert len(mock_provider.requests[0].body["tools"]) == sent


@pytest.mark.parametrize("dialect", PORTABLE)
def test_a_found_tool_runs_under_all_the_usual_rules(mock_provider, dialect):
    mock_provider.script(
        calls(("search_tools", {"query": "refunds"})),
        through_helper("refund", {"amount": "all"}),
        through_helper("refnud", {}),
        through_helper("call_tool", {"name": "refund", "arguments": {"amount": 500}}),
        through_helper("refund", json.dumps({"amount": 500})),
        Fail(529),
        "Done.",
    )
    model, fallback = mock_provider.model(dialect, retries=0), mock_provider.model("anthropic")
    agent = tw.Agent(model, [*crowd(200), refund], max_tools=4, fallback=[fallback])
    run = agent.run("Report 7.")
    assert run.calls[0].value[0]["input_schema"] == refund.input_schema
    assert codes(run) == [None, "INVALID_ARGUMENTS", "UNKNOWN_TOOL", "TOOL_FAILED"]
    assert told(run.calls[2])["available_tools"][0] == "refund"
    replayed = decode_request(mock_provider.requests[-1].body, dialect).messages
    assert {call.name for m in replayed for call in m.calls} == {"search_tools", "call_tool"}
    (pending,) = run.pending
    assert (pending.name, pending.args) == ("refund", {"amount": 500})
    assert agent.resume(run, approve=[pending.id]).calls[-1].value == "refunded"


def test_a_resumed_run_keeps_its_offer_whatever_the_ranking_says(mock_provider, tmp_path):
    mock_provider.script(calls(("refund", {"amount": 500})), "Done.")

    def agent(rank):
        model, tools = mock_provider.model("anthropic"), [*crowd(9), refund]
        return tw.Agent(model, tools, max_tools=3, rank_tools=rank, store=tmp_path / "runs.db")

    run = agent(lambda _, tools: reversed(tools)).run("Go.")
    agent(lambda _, tools: tools).resume(run.id, approve=[run.pending[0].id])
    for received in mock_provider.requests:
        assert [tool.name for tool in upfront(received)] == ["refund", "search_tools", "call_tool"]


def test_forced_and_lately_used_tools_are_offered_and_forbidden_ones_never_run(mock_provider):
    model, tools = mock_provider.model("gemini"), crowd(50)
    forcing = tw.Agent(model, tools, max_tools=6, tool_choice="report_40")
    history = forcing.run("Go.").messages
    mock_provider.script(through_helper("report_3", {}), "Done.")
    choice = tw.ToolChoice("auto", allowed=[tool.name for tool in tools[20:]])
    run = tw.Agent(model, tools, max_tools=6, tool_choice=choice).run("Again.", history=history)
    assert {upfront(received)[0].name for received in mock_provider.requests} == {"report_40"}
    assert codes(run) == ["UNKNOWN_TOOL"]


def test_helpers_need_room_and_give_way_to_a_users_names(mock_provider):
    model, tools = mock_provider.model("gemini"), [named("search_tools", "Mine."), *crowd(9)]
    with pytest.raises(tw.InputError, match="at least 3"):
        tw.Agent(model, tools, max_tools=2)
    assert tw.Agent(model, tools, max_tools=3).run("Mine.").calls[0].value == "search_tools"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("明天北京的天气怎么样", ["weather"]),
        ("会議の予定を入れて", ["calendar"]),
        ("listing open issues", ["listOpenIssues"]),
        ("café", ["menu"]),
        ('" OR * NEAR( \ud83d', []),
        ("", []),
    ],
)
def test_ranking_reads_any_script_and_no_query_syntax(text, expected):
    tools = [
        named("weather", "查询城市天气"),
        named("calendar", "カレンダーに予定を追加する"),
        named("listOpenIssues", ""),
        named("menu", "The cafe's dishes"),
    ]
    assert [tool.name for tool in Index(tools).best(text, 1)] == expected


def test_arguments_that_are_no_json_are_refused_through_the_helper_too(mock_provider):
    mock_provider.script(through_helper("refund", "five euros"), "Done.")
    agent = tw.Agent(mock_provider.model("gemini"), [*crowd(20), refund], max_tools=4)
    assert codes(agent.run("Go.")) == ["INVALID_JSON"]


def test_a_run_compiles_only_the_tools_that_it_offers(mock_provider, monkeypatch):
    agent = tw.Agent(mock_provider.model("anthropic"), [*crowd(100), refund], max_tools=5)
    monkeypatch.setattr(tools, "lower_for", spy := Mock(wraps=tools.lower_for))
    agent.run("Refund my money, please.")
    assert (spy.call_count, len(mock_provider.requests[0].body["tools"])) == (4, 102)
