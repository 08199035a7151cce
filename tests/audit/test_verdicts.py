import copy

import openai
import pytest

from tests.audit.samples import TEXT, USER, codes, holding, many, target, tool
from toolwire import InputError, Toolbox
from toolwire.audit import audit
from toolwire.core.tools import DIALECTS

COMPUTER = {"type": "computer_20250124", "name": "computer", "display_width_px": 800}
OLDER_CLAUDE = "anthropic:claude-opus-4-7"


@pytest.mark.parametrize(
    ("count", "to", "verdict", "warnings"),
    [
        (128, "openai-chat", "ship", []),
        (129, "openai-chat", "needs-router", []),
        (129, "openai-responses", "ship", []),
        (300, "openai-responses", "ship", ["unverified-limit"]),
        (129, "groq:llama-3.3-70b", "ship", ["unverified-limit"]),
        (600, "anthropic", "ship", []),
        (512, "gemini", "ship", []),
        (513, "gemini", "needs-router", []),
    ],
)
def test_only_a_verified_tool_limit_needs_a_router(count, to, verdict, warnings):
    found = target(many(count), to)
    assert (found.verdict, codes(found, "warning")) == (verdict, warnings)
    assert len(found.declarations) == found.limits[0].used == count


def test_a_limit_comes_with_the_providers_error_and_its_evidence():
    (found,) = [f for f in target(many(129), "openai-chat").findings if f.severity == "error"]
    assert "array too long" in found.evidence.error
    assert (found.evidence.rule, found.evidence.grade) == ("max_tools", "reports")


@pytest.mark.parametrize("to", DIALECTS)
def test_folklore_raises_no_alarm(to):
    deep = TEXT
    for _ in range(8):
        deep = holding(deep)
    union = holding({"anyOf": [{"$ref": "#/$defs/x"}, {"type": "null"}]}, **{"$defs": {"x": TEXT}})
    tools = [
        *many(70),
        tool("deep", deep),
        tool("union", union, description="Long. " * 3000),
        tool("nested_enum", holding(holding({"type": "string", "enum": ["x", "y"]}))),
    ]
    found = target(tools, to, as_is=True)
    assert (found.verdict, codes(found, "error", "warning")) == ("ship", [])


@pytest.mark.parametrize(
    ("source", "to", "features"),
    [
        ({"input": "Hi", "previous_response_id": "resp_1"}, "anthropic", ["server-state"]),
        ({"input": "Hi", "previous_response_id": "resp_1"}, "openai-responses", []),
        ([COMPUTER, tool()], "gemini", ["computer"]),
        ([COMPUTER, tool()], "anthropic", []),
        ([{"type": "web_search"}], "anthropic", []),
        ([{"type": "web_search"}, tool()], "gemini:gemini-2.5-pro", ["builtin-with-functions"]),
        ([tool()], "openai-chat:gpt-6-astra", ["tools-with-reasoning"]),
        ([COMPUTER, *many(129)], "openai-chat", ["computer", "too-many-tools"]),
        (
            {"input": "Hi", "conversation": "c", "tools": [{"type": "file_search"}]},
            "gemini",
            ["file_search", "server-state"],
        ),
        ([tool(), tool(description="Another.")], "gemini", ["duplicate-name"]),
        ([tool(), tool()], "gemini", []),
        ([tool("a.b"), tool("a_b"), tool("a/b")], "anthropic", []),
        ([tool(), tool("u", holding({"type": "txt"}))], "gemini", ["invalid-declaration"]),
        ([tool("u", holding({**TEXT, "pattern": "("}))], "gemini", ["invalid-declaration"]),
        ([tool(), {"description": "No name."}], "gemini", ["invalid-declaration"]),
        (
            {
                "tools": [{"name": "t", "input_schema": {}}],
                "tool_choice": {"type": "tool", "name": "u"},
            },
            "gemini",
            ["invalid-request"],
        ),
    ],
)
def test_the_verdict_names_every_feature_in_the_way(source, to, features):
    given = copy.deepcopy(source)
    report = audit(source, to=to)
    found = report.targets[to]
    assert found.features == features
    assert found.verdict == ("blocked-by-feature" if features else "ship")
    assert report.fails() == bool(features) == ("blocker" in report.top_change)
    assert source == given


def test_a_bad_tool_does_not_hide_the_others():
    found = target([tool("bad", holding({"$ref": "#/no"})), tool("a.b")], "anthropic")
    assert [(f.code, f.tool) for f in found.findings[:2]] == [
        ("invalid-declaration", "bad"),
        ("refused-as-is", "a.b"),
    ]


def test_an_exceeded_strict_budget_is_only_a_finding():
    found = target(many(21, strict=True), OLDER_CLAUDE)
    assert (found.verdict, codes(found)) == ("ship", ["refused-as-is", "strict-budget"])
    assert sorted(each.strict for each in found.declarations) == ["kept"] * 20 + ["lost"]
    assert found.findings[1].evidence.error == "Too many strict tools"
    assert ("strict tools", 21, 20) in [(x.name, x.used, x.limit) for x in found.limits]
    assert codes(target(many(21, strict=True), "anthropic:claude-opus-5-6")) == []


def test_depth_past_the_limit_loses_strict_mode():
    deep = TEXT
    for _ in range(11):
        deep = holding(deep)
    found = target([tool("t", deep, strict=True)], "openai-responses")
    assert (found.verdict, found.declarations[0].strict) == ("ship", "lost")
    assert ("strict depth", 11, 10) in [(x.name, x.used, x.limit) for x in found.limits]
    assert found.refused_as_is == ["t"]


ORDER = {
    "type": "object",
    "properties": {"n": {"type": "integer", "maximum": 9}, "id": {**TEXT, "pattern": "^a"}},
    "required": ["n"],
}


@pytest.mark.parametrize(
    ("arguments", "strict", "stoppers"),
    [
        ({"n": 1}, True, [None, None, None]),
        ({"n": 10}, True, ["provider", "toolwire", "provider"]),
        ({"n": 1, "id": "b"}, True, ["provider", "provider", "toolwire"]),
        ({"n": "x"}, True, ["provider", "provider", "provider"]),
        ({}, True, ["provider", "provider", "provider"]),
        ({"n": 1, "other": 1}, True, ["provider", "provider", "toolwire"]),
        ({"n": "x"}, None, ["provider", "toolwire", "toolwire"]),
        ({"n": "x"}, False, ["toolwire", "toolwire", "toolwire"]),
    ],
)
def test_who_stops_bad_arguments(arguments, strict, stoppers):
    report = audit([tool("t", ORDER, strict=strict)], samples={"t": arguments})
    assert list(report.targets) == ["openai-responses", "anthropic", "gemini"]
    assert [each.samples[0].stopped_by for each in report.targets.values()] == stoppers


def test_strict_mode_constraint_by_constraint():
    (ported,) = target([tool("t", ORDER, strict=True)], "anthropic").declarations
    ours = [(each.path, each.keyword) for each in ported.constraints if each.by == "toolwire"]
    assert (ported.strict, ours) == ("weakened", [("/properties/n", "maximum")])


@pytest.mark.parametrize(
    ("to", "schema_field", "arguments", "parser", "sent", "missing"),
    [
        ("openai-responses", "parameters", "output[].arguments", "you", "required", []),
        (OLDER_CLAUDE, "input_schema", "content[].input", "provider", {"type": "any"}, ["subset"]),
        (
            "anthropic",
            "input_schema",
            "content[].input",
            "provider",
            {"type": "auto"},
            ["any", "force", "subset"],
        ),
    ],
)
def test_envelopes_responses_and_choice(to, schema_field, arguments, parser, sent, missing):
    function = {"name": "t", "parameters": holding(TEXT)}
    tools = [{"type": "function", "function": function}]
    found = target({"messages": USER, "tools": tools, "tool_choice": "required"}, to)
    renames = {"function.name": "name", "function.parameters": schema_field}
    assert found.declarations[0].renames == renames
    assert (found.responses.arguments, found.responses.parsed_by) == (arguments, parser)
    assert found.tool_choice.current == {"any": {"tool_choice": sent}}
    assert list(found.tool_choice.missing) == missing


def test_tools_in_memory():
    def now(zone: str) -> str:
        """The time."""

    for source in (now, [now], Toolbox([now])):
        assert [each.tool for each in target(source, "gemini").declarations] == ["now"]


@pytest.mark.parametrize(
    ("sources", "options", "words"),
    [
        ([], {}, "nothing to audit"),
        ([[]], {}, "no tools"),
        ([[tool()]], {"to": "openai"}, "two dialects"),
        ([[tool()]], {"to": [["gemini"]]}, "is unknown"),
        ([[tool()]], {"samples": {"u": {}}}, "'u', which is not declared"),
    ],
)
def test_bad_usage(sources, options, words):
    with pytest.raises(InputError, match=words):
        audit(*sources, **options)


LIMITED = {"type": "web_search_20250305", "name": "web_search", "allowed_domains": ["a.test"]}
FETCH = {"type": "web_fetch_20250910", "name": "web_fetch"}


@pytest.mark.parametrize(
    ("fields", "to"),
    [
        ({"tools": [LIMITED, FETCH]}, "openai-responses"),
        ({"tools": [LIMITED], "tool_choice": {"type": "none"}}, "gemini"),
        ({"tools": [LIMITED], "tool_choice": {"type": "none"}}, "openai-chat"),
    ],
)
def test_a_builtin_that_need_not_be_sent_blocks_nothing(fields, to):
    assert codes(target({"messages": USER, "max_tokens": 99, **fields}, to), "error") == []


def test_a_limit_that_would_be_lost_blocks_the_port():
    found = target({"messages": USER, "max_tokens": 99, "tools": [LIMITED]}, "gemini")
    (error,) = [each for each in found.findings if each.severity == "error"]
    assert error.path == "/tools/0/allowed_domains"
    assert error.message.startswith("allowed_domains: ")


def test_strict_mode_that_responses_applies_unasked_counts_as_lost():
    schema = {"type": "object", "properties": {}, "additionalProperties": False}
    tools = [{"type": "function", "name": "a", "parameters": schema}]
    report = audit({"input": "Go.", "tools": tools, "temperature": openai.omit}, to="anthropic")
    assert [one.strict for one in report.targets["anthropic"].declarations] == ["lost"]
