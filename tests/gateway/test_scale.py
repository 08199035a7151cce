"""Many streams, several workers, several replicas, and stopping."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import urllib3

import toolwire as tw
from tests.gateway.running import OSLO, answered, eventually, notes, request_in, serving
from tests.servers import start_redis_server
from tests.support import need_module
from toolwire.core.errors import ProviderError
from toolwire.core.flow import drive
from toolwire.core.messages import Message, Reasoning, ToolCall
from toolwire.core.requests import Request
from toolwire.gateway import recall
from toolwire.state.sqlite import SQLiteStore
from toolwire.testing import Fail, Hang, Say

THOUGHT = Say(calls=[OSLO], reasoning="One city.")
FRESH = {"connection": "close"}


def test_a_thousand_streams_arrive_whole_and_leave_no_memory_behind(provider):
    need_module("psutil")
    from benchmarks import gateway as benchmark

    sizes = []
    with benchmark.upstream() as behind, benchmark.toolwire_proxy(behind) as (process, url):
        for number in range(5):
            assert asyncio.run(benchmark.wave(url, number, 1000)) == 1000
            sizes.append(benchmark.megabytes(process))
    assert sizes[4] <= sizes[1] * 1.1


def test_replicas_share_limits_breakers_and_state(mock):
    need_module("redis")
    config = """
        limits.requests_per_minute = 10
        [models.smart]
        model = "gemini:gemini-3.8-flash"
        retries = 0
        fallback = ["anthropic:claude-sonnet-5-6"]"""
    mock.responder = lambda received: Fail(500) if received.dialect == "gemini" else THOUGHT
    with (
        start_redis_server() as redis,
        serving(mock.env(), "--store", redis.url, config=config) as first,
        serving(mock.env(), "--store", redis.url, config=config) as second,
    ):
        assert {replica.chat("smart").status for replica in (first, second) * 4} == {200}
        assert sum(received.dialect == "gemini" for received in mock.requests) == 5

        messages = answered(first.chat())
        first.process.kill()
        first.process.wait()
        assert second.chat(messages=messages).status == 200
        assert "One city." in str(mock.requests[-1].body)
        assert second.chat().status == 429  # The eleventh in all, and this replica's sixth.

        redis.process.kill()
        redis.process.wait()
        response = second.chat(messages=messages)
        assert response.status == 200
        assert "store-failed" in notes(response)


def test_workers_share_state_limits_and_metrics(mock):
    mock.responder = lambda _: THOUGHT
    with serving(mock.env(), "--workers", "2", config="limits.requests_per_minute = 41") as served:
        messages = answered(served.chat())
        with ThreadPoolExecutor(8) as pool:
            replies = pool.map(lambda _: served.chat(headers=FRESH, messages=messages), range(45))
        assert sorted(reply.status for reply in replies) == [200] * 40 + [429] * 5
        assert all("One city." in str(received.body) for received in mock.requests[1:])
        eventually(lambda: served.metric("requests_total") == 46)
    assert served.process.returncode == 0


def test_state_expires(mock):
    mock.responder = lambda _: THOUGHT
    with serving(mock.env(), config="limits.state_seconds = 0.05") as served:
        messages = answered(served.chat())
        eventually(lambda: "state-missed" in notes(served.chat(messages=messages)))


def test_sigterm_drains_and_a_full_gateway_says_so(mock):
    arrived, release = threading.Event(), threading.Event()

    def slowly(_):
        arrived.set()
        release.wait(60)
        return Say("Sun.")

    def refuses_connections():
        try:
            served.send("GET", "/health", headers=FRESH)
        except urllib3.exceptions.HTTPError:
            return True
        return False

    mock.script(slowly)
    with serving(mock.env(), config="limits.in_flight = 1") as served, ThreadPoolExecutor() as pool:
        pending = pool.submit(served.chat, stream=True)
        arrived.wait(60)
        full = served.chat()
        served.process.terminate()
        eventually(refuses_connections)
        release.set()
        assert (full.status, full.headers["retry-after"]) == (503, "1")
        assert tw.parse(pending.result().data).text == "Sun."
        assert served.process.wait(60) == 0
        assert served.logged(pending.result())["status"] == 200


def test_a_stream_that_outlasts_the_drain_ends_in_an_error(mock):
    mock.script(Hang(Say("It is")))
    with serving(mock.env(), config="limits.drain_seconds = 1") as served:
        response = served.post(*request_in("openai-chat", stream=True), preload_content=False)
        served.process.terminate()
        with pytest.raises(ProviderError, match="stopping"):
            tw.parse(response.read())
        assert served.process.wait(60) == 0


def test_workers_end_when_their_supervisor_is_killed(mock, tmp_path):
    psutil = need_module("psutil")
    with serving(mock.env() | {"TMPDIR": str(tmp_path)}, "--workers", "2") as served:
        served.chat()
        children = psutil.Process(served.process.pid).children()
        served.process.kill()

        def ended(child):
            with suppress(psutil.NoSuchProcess):
                return child.status() == psutil.STATUS_ZOMBIE
            return True

        try:
            eventually(lambda: all(map(ended, children)))
        finally:
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.kill()


def test_state_in_sqlite_is_bounded_and_the_oldest_goes_first(tmp_path, monkeypatch):
    monkeypatch.setattr(recall, "MAX_FILE_BYTES", 1_000_000)
    store, found = SQLiteStore(tmp_path / "state.db"), []
    state = recall.Recall(store, "client", 60, found)
    store.count("rate", 60)
    asked = Request(messages=[])
    calls = [ToolCall(f"call_{number:016}", "weather") for number in range(100)]
    for call in calls:
        drive(state.keep(asked, Message("assistant", (Reasoning("x" * 50_000, {}), call))))
    for call, kept in [(calls[0], False), (calls[-10], True)]:
        [turn] = drive(state.restore(Request(messages=[Message("assistant", (call,))]))).messages
        assert (len(turn.parts) == 2) == kept
    assert store.count("rate", 60) == 2
    assert (tmp_path / "state.db").stat().st_size < 1_200_000
