"""Every recorded request, converted to every dialect."""

import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import pydantic
import pytest

import toolwire as tw
from tests.porting.payloads import ALL, ANTHROPIC, CHAT, GEMINI, codes, parts
from tests.support import traffic
from toolwire.core.messages import Media, Text, ToolCall, ToolResult
from toolwire.core.tools import Declaration
from toolwire.dialects.parsing import decode_request
from toolwire.testing.checks import refusal

PAIRS = [(source, target) for source in ALL for target in ALL if source != target]
EVERYWHERE = {"server-state", "file-id", "private-url", "compaction", "advisor"}
EVERYWHERE |= {"openrouter:advisor", "file_search", "fileSearch", "image_generation"}
EVERYWHERE |= {"container-upload"}
#: All that recorded requests are refused for, beyond what is refused everywhere.
LACKS = {
    CHAT: {"audio", "video", "document-url", "mcp", "web_search", "web_fetch", "code_execution"},
    "openai-responses": {"audio", "video", "web_fetch"},
    ANTHROPIC: {"audio", "video", "web_search"},
    GEMINI: {"mcp", "web_search"},
}
REFUSED = {target: set() for target in ALL}


@cache
def conversions(source, target):
    done = []
    for record in traffic(source):
        if request := record["request"]:
            before = json.dumps(request)
            try:
                done.append((record["id"], request, tw.convert(request, target, source=source)))
            except tw.NotPortable as error:
                REFUSED[target].add(error.feature)
            assert json.dumps(request) == before
    assert len(done) > 250
    return done


def test_recorded_requests_are_refused_only_for_reasons_that_the_docs_give():
    for pair in PAIRS:
        conversions(*pair)
    assert {target: REFUSED[target] - EVERYWHERE for target in ALL} == LACKS
    features = set().union(*REFUSED.values())
    assert features >= EVERYWHERE
    page = (Path(__file__).parents[2] / "docs" / "converting.md").read_text("utf-8")
    rows = re.findall(r"^\| (.+?) \| .+ \|$", page.partition("## What is refused")[2], re.M)
    assert features <= set(re.findall("`(.+?)`", " ".join(rows)))


def leaves(value):
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [leaf for item in items for leaf in leaves(item)]
    return [] if value is None else [value]


def says(text, original):
    """Whether `text` holds `original`, or the same JSON in other spacing."""
    try:
        return original in text or leaves(json.loads(text)) == leaves(json.loads(original))
    except ValueError:
        return False


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_requests_pass_the_mock_with_their_content_intact(source, target):
    for name, request, converted in conversions(source, target):
        body = converted.payload
        assert refusal(target, body, converted.model) is None, name
        texts = [part.text for part in parts(body, Text, target)]
        texts += [part.text for part in parts(body, ToolResult, target)]
        for part in parts(request, Text, source):
            assert not part.text.strip() or any(says(text, part.text) for text in texts), name
        given, sent = parts(request, ToolCall, source), parts(body, ToolCall, target)
        assert len(given) == len(sent) == len(parts(body, ToolResult, target)), name
        for before, after in zip(given, sent, strict=True):
            assert before.name == after.name or "name-aliased" in codes(converted), name
            if before.args != after.args:
                assert before.free_text or "arguments-reencoded" in codes(converted), name
                assert leaves(after.args) == leaves(before.args or [before.arguments]), name
        if "document-inlined" not in codes(converted):
            assert len(parts(request, Media, source)) == len(parts(body, Media, target)), name
        declared = [decode_request(b, d).tools for b, d in ((request, source), (body, target))]
        counts = [sum(isinstance(tool, Declaration) for tool in tools) for tools in declared]
        added = {"tool-hoisted", "builtin-as-function"} & codes(converted)
        assert counts[0] == counts[1] or added, name


@cache
def sdk_type(dialect):
    from anthropic.types.beta.message_create_params import MessageCreateParamsBase as Beta
    from anthropic.types.message_create_params import MessageCreateParamsBase
    from openai.types.chat.completion_create_params import CompletionCreateParamsBase
    from openai.types.responses.response_create_params import ResponseCreateParamsBase

    kinds = {CHAT: CompletionCreateParamsBase, ANTHROPIC: MessageCreateParamsBase, "beta": Beta}
    return pydantic.TypeAdapter(kinds.get(dialect, ResponseCreateParamsBase))


def drained(value):
    """pydantic checks an iterable only as it is read."""
    if isinstance(value, dict):
        return {key: drained(item) for key, item in value.items()}
    return [drained(item) for item in value] if isinstance(value, list | Iterator) else value


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_requests_fit_the_sdks_types(source, target):
    from google.genai import types

    for name, _, converted in conversions(source, target):
        body = {key: value for key, value in converted.payload.items() if key != "stream"}
        if target == GEMINI:
            for content in body.pop("contents"):
                types.Content.model_validate(content)
            types.GenerateContentConfig.model_validate(body.pop("generationConfig", {}) | body)
        else:
            # A field that the types do not know would be missing here.
            kind = "beta" if "mcp_servers" in body else target
            assert drained(sdk_type(kind).validate_python(body)) == body, name


@pytest.mark.parametrize("dialect", ALL)
def test_accepted_requests_come_through_unchanged(dialect):
    for record in traffic(dialect):
        if (request := record["request"]) and record["status"] == 200:
            model = record["model"] if dialect == GEMINI else None
            converted = tw.convert(request, dialect, source=dialect, model=model)
            assert (converted.payload, converted.notes) == (request, []), record["id"]


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_replies_keep_their_text_calls_and_usage(source, target):
    for record in traffic(source):
        if record.get("expect") and record.get("response"):
            given = tw.parse(record["response"], source)
            if any(call.args is None and not call.free_text for call in given.message.calls):
                continue
            try:
                body = tw.convert(record["response"], target, source=source).payload
            except tw.NotPortable:
                if not any(isinstance(part, Media) for part in given.message.parts):
                    raise
                continue
            reply = tw.parse(body, target)
            assert reply.text == given.text, record["id"]
            names = [call.name for call in given.message.calls]
            if waits := re.search(r"answer its (\w*shell|apply_patch)_call", given.detail):
                names += [] if source == target else [waits[1]]
            assert [call.name for call in reply.message.calls] == names, record["id"]
            assert reply.usage.input_tokens == given.usage.input_tokens, record["id"]


def containers(value):
    if isinstance(value, dict | list):
        yield id(value)
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers(item)


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_a_payload_shares_nothing_with_its_source_or_the_next_one(source, target):
    for name, request, _ in conversions(source, target):
        first, second = (tw.convert(request, target, source=source).payload for _ in range(2))
        assert set(containers(first)).isdisjoint(containers([request, second])), name
