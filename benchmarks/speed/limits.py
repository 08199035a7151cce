"""toolwire alone: does CPU grow linearly, and does a long life leak?

    uv run --with psutil python benchmarks/speed/limits.py [growth] [soak]

Exits 1 if a check fails.
"""

import asyncio
import gc
import sys
from functools import partial
from itertools import count

import psutil
import worker
from contenders.with_toolwire import client
from run import serving
from scenario import MODELS, answer, base_url, functions, prompt

#: How far the CPU for a unit of work may rise at ten times the size. Quadratic work gives 10.
MOST_GROWTH = 2
RUNS, WARM_RUNS, AT_ONCE = 10_000, 1_000, 20
MOST_MEGABYTES = 2
EDITIONS = count()


def argument(build, size):
    return worker.burst(build, events=size // 20), size


def steps(build, size):
    # Each request repeats the results so far, so the bytes sent grow with the square.
    sent = sum(4_000 + 2_200 * step for step in range(size + 1))
    return worker.steps(build, size, max_steps=size + 1), sent


def tools(build, size):
    """Declaring them, building the agent and one round. Past a limit, the router picks some."""

    def work():
        declared = functions(size, edition=f"-{next(EDITIONS)}")
        text, _ = build(declared).run(prompt(0))
        worker.expect(text.endswith("0 right results."), True)

    return work, size


def growth(build):
    for shape, size in ((argument, 1_000_000), (steps, 1_000), (tools, 10_000)):
        seconds, per_unit = [], []
        for work, units in (shape(build, size // 10), shape(build, size)):
            seconds.append(min(worker.timed(work)() for _ in range(2)))
            per_unit.append(seconds[-1] / units)
        rise, (small, large) = per_unit[1] / per_unit[0], seconds
        figures = f"{small * 1e3:,.0f} ms at a tenth, {large * 1e3:,.0f} ms whole"
        yield rise <= MOST_GROWTH, f"{shape.__name__} {size:,}: {figures}, {rise:.2f}x a unit"


def held():
    gc.collect()
    process = psutil.Process()
    return process.memory_info().rss / 2**20, process.num_threads(), len(process.net_connections())


def soak(build):
    """Sync tools on both faces, so that threads are in play. Each prompt is new."""
    agent, loop = build(functions(12)), asyncio.new_event_loop()

    def prompts():
        return [f"{next(EDITIONS)}. {prompt(3, parallel=3)}" for _ in range(AT_ONCE)]

    async def together():
        return await asyncio.gather(*map(agent.arun, prompts()))

    faces = {
        "sync": lambda: [agent.run(one)[0] for one in prompts()],
        "async": lambda: loop.run_until_complete(together()),
    }
    for face, batch in faces.items():
        marks = []
        for runs in (WARM_RUNS, RUNS):
            for _ in range(runs // AT_ONCE):
                worker.expect(batch(), [answer(12, 3)] * AT_ONCE)
            marks.append(held())
        (memory, threads, sockets), after = marks
        # Threads come and go with the calls in flight, so their bound is the most of those.
        flat = after[0] - memory <= MOST_MEGABYTES and after[1] <= max(threads, 3 * AT_ONCE + 2)
        figures = f"{memory:.1f} -> {after[0]:.1f} MB, {threads} -> {after[1]} threads"
        yield flat and after[2] <= sockets, f"{face}: {figures}, {sockets} -> {after[2]} sockets"
    loop.run_until_complete(loop.shutdown_asyncgens())
    loop.close()


def main(names):
    failed = False
    with serving() as port:
        for check in (soak, growth):
            for dialect in MODELS if check.__name__ in names else ():
                for passed, words in check(partial(client, dialect, base_url(dialect, port))):
                    print(f"{'ok' if passed else 'FAILED':6} {dialect:16} {words}", flush=True)
                    failed |= not passed
    return failed


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - {"growth", "soak"}:
        sys.exit(f"There is no check {min(unknown)!r}. Say growth, soak or neither.")
    sys.exit(main(sys.argv[1:] or ["growth", "soak"]))
