"""One contender on one workload: `worker.py CONTENDER WORKLOAD DIALECT PORT`.

It does the work once. Then, for each line that it reads, it prints the CPU milliseconds of doing
it again. Every answer is checked.
"""

import json
import socket
import sys
import time
from importlib import import_module
from itertools import count

import scenario
from scenario import answer, functions, prompt

SAMPLE_SECONDS = 0.1
SOURCES = dict.fromkeys(scenario.MODELS, "openai-chat") | {"openai-chat": "anthropic"}


def expect(got, wanted):
    if got != wanted:
        raise ValueError(f"wrong answer: {got!r:.200}, not {wanted!r}")


def round_(client):
    run = client(functions(12)).run
    return lambda: expect(run(prompt(3, parallel=3))[0], answer(12, 3))


def history(client):
    run, messages = client(functions(128)).run, []
    for turn in range(25):
        _, messages = run(prompt(turn + 1), messages)
    return lambda: expect(run(prompt(25), messages)[0], answer(128, 25))


def steps(client, length=20, **options):
    run = client(functions(12, result_bytes=2000), **options).run
    return lambda: expect(run(prompt(length))[0], answer(12, length))


def burst(client, events=5000, paced=False):
    stream = client(functions(12)).stream
    return lambda: expect(stream(prompt(1, events=events, paced=paced)), answer(12, 1))


def trickle(client):
    return burst(client, paced=True)


def on_a_loop(client, work):
    import asyncio

    async def build():
        return client(functions(12, is_async=True), is_async=True)

    loop = asyncio.new_event_loop()
    built = loop.run_until_complete(build())
    return lambda: loop.run_until_complete(work(built))


def concurrent(client, runs=200):
    import asyncio

    async def rounds(built):
        for text in await asyncio.gather(*(built.arun(prompt(3, parallel=3)) for _ in range(runs))):
            expect(text, answer(12, 3))

    return on_a_loop(client, rounds)


def round_async(client):
    return concurrent(client, runs=1)


def trickle_async(client):
    async def stream(built):
        expect(await built.astream(prompt(1, events=5000, paced=True)), answer(12, 1))

    return on_a_loop(client, stream)


def conversion(module, target, workload):
    """Times the conversion alone, of a payload that has just been parsed and has new messages."""
    from payloads import request

    source = SOURCES[target]
    convert, editions = module.converter(source, target), count()
    tools, exchanges = (1, 1) if workload == "convert-short" else (12, 5)

    def once():
        mark = f"-{next(editions)}"
        edition = mark if workload == "convert-unseen" else ""
        payload = json.loads(json.dumps(request(source, edition, mark, tools, exchanges)))
        began = time.process_time()
        converted = convert(payload)
        seconds = time.process_time() - began
        text = json.dumps(converted, default=dict)
        marks = scenario.TOOL_MARK, "How far", "Question", "Town", "receipt-", "Answer"
        expect([text.count(mark) for mark in marks], [tools] * 2 + [exchanges] * 4)
        return seconds

    return once


def replay(module, target):
    """The mean over recorded requests, refusals included. No cache helps a pass with the next."""
    from payloads import afresh, recorded

    convert, limits = module.converter(SOURCES[target], target), count(20_000)
    texts = recorded(SOURCES[target])

    def once():
        limit, seconds, done = next(limits), 0, 0
        for text in texts:
            payload, converted = afresh(text, limit), None
            began = time.process_time()
            try:  # noqa: SIM105 (`suppress` would be timed too)
                converted = convert(payload)
            except Exception:
                pass
            seconds += time.process_time() - began
            done += str(limit) in repr(converted)
        expect(done > len(texts) * 2 / 3, True)
        return seconds / len(texts)

    return once


def timed(work):
    def once():
        began = time.process_time()
        work()
        return time.process_time() - began

    return once


def prepare(contender, workload, dialect, port):
    """A function that does the work once, and returns its CPU seconds."""
    module = import_module(f"contenders.with_{contender.replace('-', '_')}")
    if workload == "convert-recorded":
        return replay(module, dialect)
    if workload.startswith("convert"):
        return conversion(module, dialect, workload)
    url = scenario.base_url(dialect, port)
    name = workload.replace("cold", "round").replace("-", "_")
    build = round_ if name == "round" else globals()[name]
    return timed(build(lambda tools, **options: module.client(dialect, url, tools, **options)))


def loopback_only(host, *args, look_up=socket.getaddrinfo, **kwargs):
    if host not in ("127.0.0.1", b"127.0.0.1"):
        raise OSError(f"the benchmark does not look up {host!r}")
    return look_up(host, *args, **kwargs)


if __name__ == "__main__":
    socket.getaddrinfo = loopback_only
    results, sys.stdout = sys.stdout, sys.stderr  # Some libraries print.
    once = prepare(*sys.argv[1:])
    once()
    print(0, file=results, flush=True)
    for _ in sys.stdin:
        samples, until = [], time.process_time() + SAMPLE_SECONDS
        while time.process_time() < until and (not samples or samples[0] < SAMPLE_SECONDS / 4):
            samples.append(once())
        print(1000 * sum(samples) / len(samples), file=results, flush=True)
