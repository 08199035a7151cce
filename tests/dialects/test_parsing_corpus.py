"""`parse` and detection against the recorded traffic of all four dialects."""

import copy
import json
import random
import re
from contextlib import suppress

import pytest

import toolwire as tw
from tests.support import traffic
from toolwire.core.errors import BadReplyError, InputError, ProviderError
from toolwire.core.tools import DIALECTS
from toolwire.dialects.codec import codec
from toolwire.dialects.detection import read_tools, request_dialect
from toolwire.dialects.failures import provider_error
from toolwire.dialects.parsing import decode_request
from toolwire.dialects.sse import SSEParser
from toolwire.dialects.streams import ReplyReader

pytestmark = pytest.mark.parametrize("dialect", DIALECTS)


def answered(dialect, field=None):
    records = [r for r in traffic(dialect) if r.get("expect") and (not field or r.get(field))]
    assert records
    return records


def body_of(record):
    return record.get("sse") or record["response"]


def tokens(dialect, usage):
    """Input, output and cached tokens, read from the provider's own object."""
    count = lambda *keys: sum(usage.get(key) or 0 for key in keys)  # noqa: E731
    if dialect == "anthropic":
        cache = ("cache_read_input_tokens", "cache_creation_input_tokens")
        return count("input_tokens", *cache), count("output_tokens"), count(cache[0])
    if dialect == "gemini":
        return (
            count("promptTokenCount", "toolUsePromptTokenCount"),
            count("candidatesTokenCount", "thoughtsTokenCount"),
            count("cachedContentTokenCount"),
        )
    word = "prompt" if dialect == "openai-chat" else "input"
    cached = (usage.get(f"{word}_tokens_details") or {}).get("cached_tokens")
    read = count(f"{word}_tokens")
    return read, count("total_tokens") - read, cached or count("num_cached_tokens", "cached_tokens")


def reading(reply):
    return reply.text, [(c.name, c.args) for c in reply.calls], reply.stop, reply.usage


def test_every_reply_reads_as_expected(dialect):
    for record in answered(dialect):
        expect, reply, where = record["expect"], tw.parse(body_of(record), dialect), record["id"]
        assert reply.text == expect["text"], where
        # The corpus lists no free-text calls, and absent arguments mean none (P10).
        calls = reply.calls
        assert len(calls) == len(expect["calls"]), where
        for call, wanted in zip(calls, expect["calls"], strict=True):
            assert call.id, where
            assert (call.id, call.name) == (wanted["id"] or call.id, wanted["name"]), where
            assert call.raw_args == wanted.get("raw_args"), where
            assert call.raw_args is not None or call.args == wanted.get("args", {}), where
        assert (reply.raw_stop or None) == (expect["finish"] or None), where
        usage = reply.usage
        found = usage.input_tokens, usage.output_tokens, usage.cached_tokens
        assert found == tokens(dialect, expect["usage"] or {}), where
        assert reply.stop != "tool_calls" or reply.message.calls, where


def test_every_form_of_a_body_reads_alike_and_is_left_unchanged(dialect):
    for record in answered(dialect):
        body = body_of(record)
        before, reply = copy.deepcopy(body), tw.parse(body, dialect)
        text = body if isinstance(body, str) else json.dumps(body)
        for form in (body, text, text.encode(), b"\xef\xbb\xbf" + text.encode()):
            assert tw.parse(form) == reply, record["id"]
        assert body == before


def test_the_official_sdks_objects_read_alike(dialect):
    if dialect == "gemini":
        from google.genai.types import GenerateContentResponse

        def build(body):
            return GenerateContentResponse._from_response(response=body, kwargs={})
    else:
        from anthropic.types import Message
        from openai.types.chat import ChatCompletion
        from openai.types.responses import Response

        kind = {"openai-chat": ChatCompletion, "openai-responses": Response}.get(dialect, Message)

        def build(body):
            return kind.construct(**body)

    for record in answered(dialect, "response"):
        built = build(copy.deepcopy(record["response"]))
        assert reading(tw.parse(built)) == reading(tw.parse(record["response"])), record["id"]


def test_p30_a_stream_reads_alike_however_it_is_split(dialect):
    rng = random.Random(0)
    for record in answered(dialect, "sse"):
        data, reader, at, shown = record["sse"].encode(), ReplyReader(dialect), 0, []
        while at < len(data):
            size = rng.choice([1, 2, 3, 17, 200, 1500])
            shown += reader.feed(data[at : at + size])
            at += size
        reply = reader.finish()
        assert reply == tw.parse(data) == tw.parse(re.sub(rb"\r?\n", b"\r\n", data)), record["id"]
        assert "".join(d.text for d in shown if type(d) is tw.events.TextDelta) == reply.text


def test_p31_a_stream_cut_before_its_end_is_an_error(dialect):
    ending = re.compile(
        r'"(finish_reason|finishReason|stop_reason|blockReason)": ?"\w|\[DONE]'
        r"|response\.(in)?complete"
    )
    for record in answered(dialect, "sse"):
        end = ending.search(record["sse"]).start()
        for cut in (end // 3, end):
            with pytest.raises(BadReplyError) as caught:
                tw.parse(record["sse"][:cut], dialect)
            assert caught.value.partial is None or caught.value.partial.stop == "other"


def test_every_failure_is_a_typed_error(dialect):
    failed = [r for r in traffic(dialect) if r["status"] != 200 or "stream_error" in r["tags"]]
    assert failed
    for record in failed:
        for given in (dialect, None):
            with pytest.raises(ProviderError):
                tw.parse(body_of(record), given)
        if record["status"] != 200:
            error = provider_error(record["status"], record["response"], record["headers"])
            assert record["response"]["error"]["message"].strip() in str(error)
            passing = record["status"] == 429 and error.code != "insufficient_quota"
            assert error.retryable == (passing or error.code == "tool_use_failed"), record["id"]


def test_every_request_is_detected_or_reads_alike_in_the_dialect_detected(dialect):
    def essence(request):
        return [(m.role, m.text) for m in request.messages], request.tools, request.settings

    for record in traffic(dialect):
        if body := record["request"]:
            request = decode_request(body, dialect)
            assert len(read_tools(body)) == len(request.tools), record["id"]
            if request_dialect(body) != dialect:
                assert essence(decode_request(body)) == essence(request), record["id"]


def damaged(value, rng):
    """A copy of `value` with one field, at any depth, removed or given another type."""
    value = copy.copy(value)
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.1:
        return rng.choice([None, 7, -1.5, True, "", "x", [], {}, [None], ["x"], [{}], {"type": 1}])
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.1:
        del value[key]
    else:
        value[key] = damaged(value[key], rng)
    return value


def test_damaged_payloads_give_a_usable_result_or_one_of_our_errors(dialect):
    rng, writer = random.Random(0), codec(dialect)
    for record in traffic(dialect) * 2:
        body = record.get("response") or SSEParser().feed(record["sse"].encode())[-40:]
        with suppress(ProviderError, tw.NotPortable):
            reply = tw.parse(damaged(body, rng), rng.choice([dialect, None]))
            assert isinstance(reply.text, str)
            assert all(isinstance(call.name + call.id, str) for call in reply.calls)
        with suppress(InputError, tw.NotPortable):
            writer.encode_request(decode_request(damaged(record["request"], rng), dialect))
        with suppress(InputError):
            request_dialect(damaged(record["request"], rng))
        with suppress(InputError):
            read_tools(damaged((record["request"] or {}).get("tools"), rng))
