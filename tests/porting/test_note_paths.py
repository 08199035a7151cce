"""The path of each note resolves in what was given, however a recorded payload is spelt."""

import json
import re

import pytest

import toolwire as tw
from tests.porting.payloads import ALL, ANTHROPIC, GEMINI
from tests.support import corpus, traffic
from toolwire.audit import audit
from toolwire.dialects.detection import read_tools
from toolwire.schema.nodes import reference, resolve

#: Notes on a field that may not have been given, and the path where it would stand.
ADDED = {"model-chosen", "max-tokens-added", "reasoning-off"}
# Below these, keys are names and data, which have one spelling.
DATA = {"args", "response", "labels", "headers", "default", "enum", "examples"}
NAMED = {"properties", "$defs", "defs"}
JSON_SCHEMAS = {"parametersJsonSchema", "responseJsonSchema", "parameters_json_schema"}


def snake(key):
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", key).lower()


def camel(key):
    return re.sub("(?<=[a-z])_(.)", lambda found: found[1].upper(), key)


def respelt(value, spell, named=False):
    if isinstance(value, list):
        return [respelt(item, spell) for item in value]
    if not isinstance(value, dict):
        return value
    if named:
        return {key: respelt(item, spell) for key, item in value.items()}
    return {
        spell(key): item if key in DATA | JSON_SCHEMAS else respelt(item, spell, key in NAMED)
        for key, item in value.items()
    }


def as_keywords(body):
    config = {key: value for key, value in body.items() if key != "contents"}
    config |= config.pop("generationConfig", None) or config.pop("generation_config", None) or {}
    return {"model": "gemini-2.5-flash", "contents": body["contents"], "config": config}


def variants(request, dialect):
    bodies = [request]
    if dialect == GEMINI:
        bodies = [respelt(request, camel), respelt(request, snake)]
    for body in bodies:
        yield body
        if dialect == GEMINI:
            yield as_keywords(body)
        if tools := body.get("tools"):
            yield from (tools, {"tools": tools}, {"result": {"tools": tools}})
            if isinstance(tools, list):
                yield tools[-1]


def resolves(root, path):
    try:
        resolve(root, reference(path))
    except LookupError, TypeError, ValueError:
        return False
    return True


def misses(notes, payload):
    for note in notes:
        roots = [payload]
        if note.tool and note.path:
            roots = [t.schema for t in read_tools(payload) if getattr(t, "name", "") == note.tool]
        if note.code not in ADDED and not any(resolves(root, note.path) for root in roots):
            yield note.code, note.tool, note.path


def converted_misses(payload):
    for target in ALL:
        try:
            yield from misses(tw.convert(payload, target).notes, payload)
        except tw.NotPortable as error:
            if (path := re.match(r"/[^\s:]*", str(error))) and not resolves(payload, path[0]):
                yield error.feature, None, path[0]


@pytest.mark.parametrize("dialect", ALL)
def test_in_recorded_requests_and_their_tools(dialect):
    for record in traffic(dialect):
        for payload in variants(record["request"], dialect) if record["request"] else ():
            assert not [*converted_misses(payload)], record["id"]
            for target in audit(payload).targets.values():
                assert not [*misses(target.findings, payload)], record["id"]


@pytest.mark.parametrize("dialect", ALL)
def test_in_recorded_replies(dialect):
    for record in traffic(dialect):
        if record.get("expect") and (reply := record.get("response")):
            for payload in [reply, respelt(reply, snake)] if dialect == GEMINI else [reply]:
                assert not [*converted_misses(payload)], record["id"]


@pytest.mark.parametrize("spell", [str, snake])
def test_in_real_schemas(spell):
    for line in (corpus() / "schemas" / "real.jsonl").read_text("utf-8").splitlines():
        schema = respelt(
            json.loads(line)["schema"], lambda k: k if k == "prefixItems" else spell(k)
        )
        config = {"response_mime_type": "application/json", "response_schema": schema}
        for payload in (
            [{"function_declarations": [{"name": "f", "parameters": schema}]}],
            [{"name": "f", "parameters": schema, "strict": True}],
            {"contents": "Go.", "config": config},
        ):
            assert not [*converted_misses(payload)], line[:20]
            for target in audit(payload).targets.values():
                assert not [*misses(target.findings, payload)], line[:20]


SEARCH = {"google_search": {"time_range_filter": {"start_time": "2026"}}}
TOOLS = [{"function_declarations": [{"name": "f"}, {"name": "g"}]}, {"url_context": {}} | SEARCH]


@pytest.mark.parametrize(
    ("payload", "entry"),
    [
        (TOOLS, "/1"),
        (TOOLS[1], ""),
        ({"result": {"tools": TOOLS}}, "/result/tools/1"),
        ({"contents": "Go.", "tools": TOOLS}, "/tools/1"),
        ({"contents": "Go.", "tools": TOOLS[1]}, "/tools"),
        ({"contents": "Go.", "config": {"tools": TOOLS}}, "/config/tools/1"),
    ],
)
def test_a_path_leads_to_the_very_option(payload, entry):
    findings = audit(payload, to=ANTHROPIC).targets[ANTHROPIC].findings
    for notes in (tw.convert(payload, ANTHROPIC).notes, findings):
        [path] = [note.path for note in notes if note.code == "builtin-option-dropped"]
        assert path == f"{entry}/google_search/time_range_filter"


def test_a_path_leads_to_the_very_keyword():
    schema = {"type": "object", "properties": {"a_b": {"type": "array", "max_items": 2}}}
    notes = tw.convert([{"name": "f", "parameters": schema, "strict": True}], ANTHROPIC).notes
    assert {n.path for n in notes if "max" in n.path} == {"/properties/a_b/max_items"}


@pytest.mark.parametrize(
    ("payload", "path"),
    [
        ({"input": "Go."}, "/max_output_tokens"),
        ({"contents": "Go."}, "/generationConfig/maxOutputTokens"),
        ({"contents": "Go.", "config": {}}, "/config/maxOutputTokens"),
    ],
)
def test_an_added_field_has_the_path_where_it_would_stand(payload, path):
    assert [note.path for note in tw.convert(payload, ANTHROPIC).notes] == ["/model", path]


def test_the_audit_counts_a_tool_that_it_had_to_leave_out():
    payload = {"contents": "Go.", "tools": [{"googleMaps": {}}, {"codeExecution": {}}]}
    found = {f.code: f.path for f in audit(payload, to=ANTHROPIC).targets[ANTHROPIC].findings}
    assert found == {"no-equivalent": "/tools/0", "builtin-mapped": "/tools/1"}


def test_an_added_setting_stands_in_its_holder_as_that_is_spelt():
    contents = [{"role": "user", "parts": [{"text": "Hi"}]}]
    notes = tw.convert({"contents": contents, "generation_config": {}}, "anthropic").notes
    [added] = [note for note in notes if note.code == "max-tokens-added"]
    assert added.path == "/generation_config/maxOutputTokens"
