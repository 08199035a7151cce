import asyncio
import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

import toolwire as tw
from tests.driving import FACES, calls, codes, go
from tests.support import ROOT, free_port
from toolwire.state.memory import MemoryStore

WORKER = """
import os, sys, toolwire as tw
url, store = sys.argv[1:]
def reserve(): return "reserved"
def pay(context: tw.Context):
    print(context.idempotency_key, flush=True)
    os.kill(os.getpid(), 9)
model = tw.Model("anthropic:claude-sonnet-5-6", base_url=url)
tw.Agent(model, [reserve, pay], store=store).run("Buy.", run_id="order-42")
"""


@pytest.mark.parametrize("face", FACES)
def test_a_finished_run_is_returned_whole(mock_provider, lasting_store, face):
    mock_provider.script(calls("count", reasoning="Hm."), "One.")
    count = tw.tool(lambda: {"n": 2**70}, name="count")
    runs = [
        go(
            face,
            tw.Agent(mock_provider.model("anthropic"), [count], store=lasting_store),
            run_id="r",
        )
        for _ in range(2)
    ]
    first, second = ((r.output, r.messages, r.calls, r.attempts, r.notes) for r in runs)
    assert (first, len(mock_provider.requests)) == (second, 2)


@pytest.mark.parametrize(
    "other",
    [{"prompt": "Bye."}, {"history": [{"role": "user", "content": "Hm."}]}, {"instructions": "X."}],
)
def test_an_id_belongs_to_one_opening(mock_provider, tmp_path, other):
    agent = tw.Agent(mock_provider.model("gemini"), store=tmp_path / "runs.db")
    agent.run("Hi.", run_id="r")
    options = {"prompt": "Hi.", "run_id": "r", **other}
    with pytest.raises(tw.InputError, match="another prompt"):
        agent.run(**options)
    agent.forget("r")
    assert agent.run(**options).done


def test_an_unknown_id_is_named(mock_provider, lasting_store):
    with pytest.raises(tw.InputError, match="no run 'typo'"):
        tw.Agent(mock_provider.model("gemini"), store=lasting_store).resume("typo")


def test_a_killed_workers_run_is_taken_over_without_paying_twice(mock_provider, lasting_store):
    mock_provider.script(calls("reserve", reasoning="First."), calls("pay"), calls("pay"), "Check.")
    command = [sys.executable, "-c", WORKER, mock_provider.url, lasting_store]
    worker = subprocess.run(command, capture_output=True, timeout=120)
    assert (worker.returncode, len(worker.stdout.split())) == (-9, 1)
    effects = []
    tools = [tw.tool(lambda: effects.append(1), name=name) for name in ("reserve", "pay")]
    # The budget covers the wait for the dead worker's lease.
    agent = tw.Agent(mock_provider.model("anthropic"), tools, store=lasting_store, max_seconds=10)
    run = agent.run("Buy.", run_id="order-42")
    assert (codes(run), effects) == ([None, "OUTCOME_UNKNOWN", "OUTCOME_UNKNOWN"], [])
    assert (run.text, [outcome.name for outcome in run.unknown]) == ("Check.", ["pay"])


def test_workers_with_one_id_run_it_once(mock_provider, lasting_store):
    effects, start = [], threading.Barrier(4)

    def pay():
        effects.append(1)
        time.sleep(0.2)

    def work(face):
        agent = tw.Agent(mock_provider.model("gemini"), [pay], store=lasting_store)
        start.wait()
        return go(face, agent, run_id="r").messages

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(work, FACES)
    assert (effects, others, len(mock_provider.requests)) == ([1], [first] * 3, 2)


def test_workers_share_a_tools_breaker(mock_provider, lasting_store):
    def worker():
        box = tw.Toolbox([tw.tool(lambda: 1 / 0, name="ping")])
        return tw.Agent(mock_provider.model("gemini"), box, store=lasting_store)

    assert [codes(worker().run("Go."))[0] for _ in range(6)][4:] == ["TOOL_FAILED", "CIRCUIT_OPEN"]


def test_nothing_runs_while_the_store_is_down(mock_provider):
    agent = tw.Agent(mock_provider.model("gemini"), store=f"redis://127.0.0.1:{free_port()}")
    with pytest.raises(tw.errors.StoreError, match="Redis"):
        agent.run("Go.")
    assert mock_provider.requests == []


@pytest.mark.parametrize("fails_at", range(7))
@pytest.mark.parametrize("written", [False, True])
def test_a_store_that_fails_at_any_write_never_doubles_an_effect(mock_provider, fails_at, written):
    class Flaky(MemoryStore):
        writes = -1

        def append(self, *args):
            self.writes += 1
            if self.writes != fails_at:
                return super().append(*args)
            if written:
                super().append(*args)
            raise tw.errors.StoreError("Down.")

    effects = []
    pay = tw.tool(lambda: effects.append(1), name="pay")
    agent = tw.Agent(mock_provider.model("anthropic"), [pay], store=Flaky())
    try:
        run = agent.run("Go.", run_id="r")
    except tw.errors.StoreError:
        run = agent.run("Go.", run_id="r")
    assert run.done
    assert effects == [1] or (effects == [] and run.unknown)


def test_the_sample_transcript_opens_whole():
    run = tw.Run.from_json((ROOT / "tests/formats/transcript-v1.json").read_text())
    assert (run.id, run.text, codes(run)) == ("order-42", "Paid.", [None, None, "DENIED"])
    assert [type(part).__name__ for part in run.messages[1].parts[:2]] == ["Reasoning", "ToolCall"]
    assert (run.calls[0].value, run.usage) == ({"paid": 5}, tw.Usage(30, 6))


def test_the_sample_store_opens_whole(mock_provider, tmp_path):
    copy = tmp_path / "runs.db"
    copy.write_bytes((ROOT / "tests/formats/run-store-v1.db").read_bytes())
    stored = tw.Agent(mock_provider.model("gemini"), store=copy).resume("order-42")
    saved = tw.Run.from_json((ROOT / "tests/formats/transcript-v1.json").read_text())
    assert (stored.messages, stored.calls, stored.done) == (saved.messages, saved.calls, True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (json.dumps([{"type": "started", "version": 2}]), "version 2.*Upgrade"),
        (json.dumps([{"role": "user", "content": "Hi."}]), "not a run"),
        ("[]", "not a run"),
        ("{", "not a run"),
    ],
)
def test_other_json_is_refused(text, words):
    with pytest.raises(tw.InputError, match=words):
        tw.Run.from_json(text)


def test_a_result_that_the_store_failed_to_take_is_kept_on_resume(mock_provider):
    class Blinking(MemoryStore):
        down = False

        def append(self, *args):
            if self.down:
                raise tw.errors.StoreError("Down.")
            return super().append(*args)

    store = Blinking()
    pay = tw.tool(lambda: setattr(store, "down", True) or "receipt", name="pay")
    agent = tw.Agent(mock_provider.model("anthropic"), [pay], store=store)
    with pytest.raises(tw.errors.StoreError) as caught:
        agent.run("Go.")
    store.down = False
    agent.resume(caught.value.run)
    assert [outcome.value for outcome in agent.resume(caught.value.run.id).calls] == ["receipt"]


def test_a_run_that_is_cancelled_again_and_again_gives_up_its_lease(mock_provider, tmp_path):
    agent = tw.Agent(mock_provider.model("gemini"), store=tmp_path / "runs.db", max_seconds=4)

    async def cancelled(number):
        with anyio.move_on_after(number / 2000):
            await agent.arun("Go.", run_id=str(number))

    for number in range(20):
        asyncio.run(cancelled(number))
    assert all(agent.run("Go.", run_id=str(number)).done for number in range(20))


def test_a_forked_workers_runs_outlast_its_parent(mock_provider, tmp_path):
    program = """
import os, sys, time, toolwire as tw
model = tw.Model("anthropic:claude-sonnet-5-6", base_url=sys.argv[1])
agent, (ready, go) = tw.Agent(model, store="runs.db"), os.pipe()
agent.run("Go.", run_id="parent")
if os.fork():
    os.read(ready, 1)
    sys.exit()
parent = os.getppid()
agent.run("Go.", run_id="before")
os.write(go, b"x")
while os.getppid() == parent:
    time.sleep(0.01)
agent.run("Go.", run_id="after")
os._exit(0)
"""
    command = [sys.executable, "-c", program, mock_provider.url]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=True, timeout=120)
    agent = tw.Agent(mock_provider.model("anthropic"), store=tmp_path / "runs.db")
    assert all(agent.resume(run_id).done for run_id in ("parent", "before", "after"))
