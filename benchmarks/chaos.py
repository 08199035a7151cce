"""Runs that pay three invoices while everything around them fails.

    uv run python benchmarks/chaos.py --runs 1000

The model is a script that repeats any payment it has not seen succeed. Each life of a run is a
process of its own on one SQLite store. A seed fixes which faults are planned; where a timed kill
or cancellation lands is up to the scheduler.
"""

import argparse
import asyncio
import logging
import multiprocessing
import os
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import toolwire as tw
from toolwire.core.tools import DIALECTS
from toolwire.dialects.parsing import decode_request
from toolwire.state import journal
from toolwire.state.sqlite import SQLiteStore
from toolwire.testing import Cut, Drop, Fail, Hang, MockProvider, Say

INVOICES = (1, 2, 3)
MOST_LIVES = 6
# Starting a process polls all the others, and two threads that poll one lose its exit code.
REAPING = threading.Lock()


def unreliable_model(dice, seen):
    def respond(received):
        messages = decode_request(received.body, received.dialect).messages
        made = [call for message in messages for call in message.calls]
        results = [part for message in messages if message.role == "tool" for part in message.parts]
        paid = {n for n in INVOICES if any(f"paid invoice {n}" in r.text for r in results)}
        due = [n for n in INVOICES if n not in paid and len(made) < 9][: dice.randint(1, 3)]
        good = Say(calls=[("pay", {"invoice": n}) for n in due], reasoning="Hm.")
        good = good if due else Say("Done.")
        if dice.random() > 0.35:
            return good
        name, fault = dice.choice(
            [
                ("429", Fail(429, retry_after=0)),
                ("5xx", Fail(dice.choice([500, 503, 529]), retry_after=0)),
                ("cut reply", Cut(good)),
                ("cut reply", Drop(good)),
                ("cut reply", Fail(500, after=good, retry_after=0)),
                ("hung request", Hang(good)),
                ("malformed call", Say(calls=good.calls, stop="length")),
                ("malformed call", Say(calls=[("pay", {"invoice": "one"}), ("pey", {})])),
                ("malformed call", Say(calls=[("pay", '{"invoice": ')])),
            ]
        )
        seen[name] += 1
        return fault

    return respond


def live(folder, seed, life, models):
    """One process's go at a run. It exits 0 once the run has answered or failed in a typed way."""
    dice = random.Random(f"{seed}/{life}")
    logging.disable()
    journal.LEASE_SECONDS = 0.4

    def die(chance):
        if life < MOST_LIVES - 1 and dice.random() < chance:
            os.kill(os.getpid(), signal.SIGKILL)

    class Store(SQLiteStore):
        def append(self, *args):
            die(0.015)
            written = super().append(*args)
            die(0.015)
            return written

    @tw.tool(timeout=0.25)
    def pay(invoice: int):
        die(0.03)
        if dice.random() < 0.1:
            raise tw.ToolError("Declined.", retry_after=0)
        with (folder / f"{seed}.effects").open("a") as effects:
            effects.write(f"{invoice}\n")
        die(0.05)
        fate = dice.random()
        if fate < 0.07:
            threading.Event().wait()
        if fate < 0.14:
            raise ConnectionResetError
        return f"paid invoice {invoice}"

    first, second = (tw.Model(spec, base_url=url, timeout=0.3) for spec, url in models)
    # All runs share the store and so the breaker, whose usual 30 s would leave most of them idle.
    box = tw.Toolbox([pay], breaker_seconds=0.01)
    agent = tw.Agent(first, box, fallback=[second], store=Store(folder / "runs.db"))
    options = {"prompt": "Pay invoices 1, 2 and 3.", "run_id": str(seed)}
    after = dice.uniform(0, 0.3)
    accident = dice.choice([None] * 6 + ["cancel", "kill"]) if life < MOST_LIVES - 1 else None
    if accident == "kill":
        threading.Timer(after, die, [1]).start()
    try:
        ending, run = (
            "answer",
            _drive(agent, options, dice, after if accident == "cancel" else None),
        )
    except tw.ToolwireError as error:
        ending, run = type(error).__name__, error.run
    except KeyboardInterrupt, TimeoutError:
        os._exit(3)
    (folder / f"{seed}.json").write_text(f"{ending}\n{run.to_json()}")
    os._exit(0)


def _drive(agent, options, dice, cancel_after):
    async def on_a_loop(streamed):
        async with asyncio.timeout(cancel_after):
            if not streamed:
                return await agent.arun(**options)
            async with agent.astream(**options) as events:
                async for _ in events:
                    pass
            return events.run

    streamed = dice.random() < 0.5
    if dice.random() < 0.5:
        return asyncio.run(on_a_loop(streamed))
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, cancel_after or 0)
    try:
        if not streamed:
            return agent.run(**options)
        with agent.stream(**options) as events:
            list(events)
        return events.run
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def ended(worker):
    with REAPING:
        return worker.exitcode is not None


def one_run(processes, folder, seed):
    """What happened in one run. A key that starts with BROKEN is a promise that was not kept."""
    dice, seen = random.Random(seed), Counter(runs=1)
    with MockProvider() as mock:
        mock.responder = unreliable_model(dice, seen)
        dialects = [DIALECTS[seed % 4], dice.choice(DIALECTS)]
        models = [(mock.model(dialect).spec, mock.base_url(dialect)) for dialect in dialects]
        for life in range(MOST_LIVES):
            worker = processes.Process(target=live, args=(folder, seed, life, models))
            with REAPING:
                worker.start()
            while not ended(worker):
                time.sleep(0.02)
            if worker.exitcode == 0:
                break
            seen[
                {-9: "kill -9", 3: "cancellation"}.get(
                    worker.exitcode, f"BROKEN: exit {worker.exitcode}"
                )
            ] += 1
        ending, saved = (folder / f"{seed}.json").read_text().split("\n", 1)
        run = tw.Run.from_json(saved)
        mock.responder = lambda _: "Fine."
        tw.Agent(mock.model(dice.choice(DIALECTS))).run("And now?", history=run.messages)
        seen["requests"] += len(mock.requests)
        seen["BROKEN: invalid request"] += sum(r.refusal is not None for r in mock.requests)
    effects = folder / f"{seed}.effects"
    charged = Counter(map(int, effects.read_text().split() if effects.exists() else ()))
    known = {outcome.args["invoice"] for outcome in run.calls if outcome.error is None}
    unknown = {outcome.args["invoice"] for outcome in run.unknown}
    asked = [call.id for message in run.messages for call in message.calls]
    answered = [part.call_id for m in run.messages if m.role == "tool" for part in m.parts]
    seen[f"ended: {ending}"] += 1
    seen["payments"] += charged.total()
    seen["tool timeouts"] += sum(outcome.error == "TIMEOUT" for outcome in run.calls)
    seen["unknown outcomes"] += len(unknown)
    seen["repeats refused"] += sum(
        o.error == "OUTCOME_UNKNOWN" and not o.unknown for o in run.calls
    )
    seen["BROKEN: paid twice"] += charged.total() - len(charged)
    seen["BROKEN: payment not accounted for"] += not known <= set(charged) <= known | unknown
    seen["BROKEN: call without a result"] += asked != answered
    return seen


def chaos(seeds, at_once=4):
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["toolwire.agent.agent", "aiohttp", "urllib3", __name__])
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(at_once) as pool:
        return sum(pool.map(lambda s: one_run(processes, Path(folder), s), seeds), Counter())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--at-once", type=int, default=8)
    arguments, began = parser.parse_args(), time.monotonic()
    totals = chaos(range(arguments.runs), arguments.at_once)
    for name, count in sorted(totals.items()):
        print(f"{count:7,}  {name}")
    print(f"{time.monotonic() - began:7.0f}  seconds")
    raise SystemExit(any(name.startswith("BROKEN") for name in totals))
