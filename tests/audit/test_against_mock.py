"""What the audit says is refused, the mock's independent checks refuse, and nothing else."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.audit.samples import TEXT, codes, holding, target, tool
from tests.support import corpus, traffic
from toolwire import NotPortable, convert
from toolwire.audit import audit
from toolwire.audit.cases import with_opening
from toolwire.core.tools import DIALECTS, Declaration
from toolwire.dialects.codec import codec
from toolwire.testing.checks import refusal

FIELDS = {"anthropic": {"max_tokens": 99}, "openai-chat": {"reasoning_effort": "none"}}
NAMED = {"$defs": {"x": TEXT}}


def refused(found, tools):
    body = with_opening({"tools": tools, **FIELDS.get(found.dialect, {})}, found.dialect)
    named = {} if found.dialect == "gemini" else {"model": found.model}
    return refusal(found.dialect, body | named, found.model)


def check_agreement(tools, to):
    found = target(tools, to)
    assert found.verdict == "ship"
    for each in tools:
        declared = Declaration(each["name"], "A tool.", each["inputSchema"], each.get("strict"))
        answer = refused(found, codec(to).encode_tools([declared]))
        assert bool(answer) == (each["name"] in found.refused_as_is), (each["name"], answer)
    assert refused(found, [each.after for each in found.declarations]) is None
    return found


@pytest.mark.parametrize("to", DIALECTS)
@pytest.mark.parametrize("strict", [None, True])
@pytest.mark.parametrize("server", ["git", "github", "notion", "playwright"])
def test_real_mcp_servers(server, strict, to):
    listed = json.loads((corpus() / "schemas" / "mcp" / f"{server}.json").read_bytes())["tools"]
    check_agreement([{**each, "strict": strict} for each in listed], to)


@pytest.mark.parametrize("to", DIALECTS)
@pytest.mark.parametrize("strict", [None, True])
def test_awkward_declarations(strict, to):
    schemas = [
        {},
        {"type": "object"},
        {"properties": {}},
        TEXT,
        {"anyOf": [holding(TEXT)]},
        holding(TEXT, oneOf=[{"required": ["a"]}]),
        holding(TEXT, allOf=[{"required": ["a"]}]),
        holding(TEXT, "$filter"),
        holding(holding(TEXT, "$filter")),
        holding({"enum": [[1]]}),
        holding({"enum": ["a"]}),
        holding({"const": 1}),
        holding({"allOf": [TEXT]}),
        holding({**TEXT, "pattern": "(?=a)"}),
        holding({**TEXT, "nullable": True}),
        holding({**TEXT, "default": "x", "examples": ["y"]}),
        holding({"type": "STRING"}),
        holding({"type": "array", "items": [TEXT]}),
        holding({"$ref": "#"}),
        holding({"$ref": "#/$defs/x", "title": "X"}, **NAMED),
        holding({"$ref": "#/$defs/x", "description": "X"}, **NAMED),
    ]
    tools = [tool(f"t{number}", schema, strict=strict) for number, schema in enumerate(schemas)]
    tools += [tool(name) for name in ("a.b", "a b", "1st", "x" * 129, "天気")]
    assert check_agreement(tools, to).refused_as_is


LEAVES = st.sampled_from(
    [
        TEXT,
        {"type": "integer", "minimum": 1},
        {**TEXT, "format": "uri"},
        {"type": ["string", "null"]},
    ]
)
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        inner.map(holding),
        inner.map(lambda value: {"type": "object", "properties": {"b": value}}),
        inner.map(lambda value: {"type": "object", "additionalProperties": value}),
        inner.map(lambda value: {"type": "array", "items": value}),
        inner.map(lambda value: {"oneOf": [value, {"type": "boolean"}]}),
    ),
    max_leaves=4,
)


@settings(max_examples=150)
@given(VALUES, st.sampled_from(["a", "ids[]"]), st.booleans(), st.sampled_from(DIALECTS))
def test_generated_schemas(value, name, strict, to):
    check_agreement([tool("t", holding(value, name), strict=strict)], to)


@pytest.mark.parametrize(
    ("schema", "to"),
    [
        ({"type": "object"}, "openai-chat"),
        (holding(holding(TEXT, "$filter")), "anthropic"),
        (holding({"type": "array"}), "ollama:qwen3"),
    ],
)
def test_an_unverified_rule_warns_and_never_fails(schema, to):
    report = audit([tool("t", schema)], to=to, as_is=True)
    assert "maybe-refused-as-is" in codes(report.targets[to], "warning")
    assert not report.fails()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_recorded_requests(dialect):
    """No alarm for what a provider accepted, and the verdict is that of `convert`."""
    for record in traffic(dialect)[::3]:
        request, model = record["request"], record["model"]
        if not request or not model or record["status"] != 200:
            continue
        own = f"{dialect.removesuffix('-responses')}:{model}"
        report = audit(request, to=[own, *DIALECTS])
        assert report.targets[own].refused_as_is == [], record["id"]
        for to in DIALECTS:
            try:
                convert(request, to, model=report.targets[to].model)
            except NotPortable as error:
                assert error.feature in report.targets[to].features  # noqa: PT017
            else:
                assert report.targets[to].verdict == "ship", record["id"]


@pytest.mark.parametrize(
    ("schema", "strict", "to"),
    [
        (holding({"type": "array"}), None, "openai-chat"),
        (holding({"oneOf": [TEXT, {"type": "boolean"}]}), True, "openai-chat"),
        (holding(TEXT, required=[]), True, "openai-responses"),
        (holding({"$ref": "#/$defs/x", "minLength": 1}, **NAMED), True, "openai-chat"),
        (holding(TEXT, anyOf=[{"required": ["a"]}]), None, "anthropic"),
        (holding(TEXT, "$filter"), None, "anthropic"),
        (holding({"type": "STRING"}), None, "anthropic"),
        (holding({"type": "integer", "maximum": 5}), True, "anthropic"),
        (holding({"$ref": "#"}), None, "gemini"),
    ],
)
def test_a_schema_refusal_quotes_the_provider(schema, strict, to):
    found = target([tool("t", schema, strict=strict)], to)
    (quoted,) = {f.evidence.error for f in found.findings if f.code == "refused-as-is"}
    assert quoted in refused(found, codec(to).encode_tools([Declaration("t", "", schema, strict)]))
