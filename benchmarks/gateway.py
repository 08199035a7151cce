"""The gateway's CPU, memory and added latency, alone or beside LiteLLM's proxy.

    python benchmarks/gateway.py [--litellm VENV/bin/litellm]

A Chat Completions client asks for a Claude model, which gateway_upstream.py plays on loopback.
Every answer is checked. CPU and memory are those of the server's processes alone.
"""

import argparse
import asyncio
import json
import resource
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import median, quantiles

import aiohttp
import psutil

import toolwire as tw

MODEL = "anthropic:claude-sonnet-4-5"
KEY = {"authorization": "Bearer sk-benchmark", "content-type": "application/json"}
#: What LiteLLM would fetch, unless told to use its own copy.
LITELLM_DOWNLOADS = (
    "MODEL_COST_MAP ANTHROPIC_BETA_HEADERS AUTOROUTER_PRESETS BLOG_POSTS POLICY_TEMPLATES"
)
PARAMETERS = {
    "type": "object",
    "properties": {
        "query": {"type": "string", "description": "Words to look for in the records."},
        "limit": {"type": "integer", "minimum": 1, "maximum": 100, "description": "Most rows."},
        "order": {"type": "string", "enum": ["newest", "oldest", "best"]},
        "tags": {"type": "array", "items": {"type": "string"}, "description": "All must match."},
    },
    "required": ["query"],
}


def chat_request(prompt="Find my orders.", *, tools=12, steps=0, stream=False):
    messages = [{"role": "user", "content": prompt}]
    for step in range(steps):
        function = {"name": "tool_0", "arguments": '{"query":"orders"}'}
        call = {"id": f"toolu_{step:024}", "type": "function", "function": function}
        result = {"role": "tool", "tool_call_id": call["id"], "content": "A row of data. " * 20}
        messages += [{"role": "assistant", "tool_calls": [call]}, result]
    functions = [
        {"name": f"tool_{n}", "description": f"Search the records of department {n}."}
        for n in range(tools)
    ]
    declared = [{"type": "function", "function": f | {"parameters": PARAMETERS}} for f in functions]
    body = {"model": MODEL, "messages": messages, "tools": declared, "max_tokens": 1024}
    return body | {"stream": True} if stream else body


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def upstream():
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard if hard > 0 else 10_240, hard))
    command = [sys.executable, Path(__file__).with_name("gateway_upstream.py")]
    with running(command, stdout=subprocess.PIPE) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}"


@contextmanager
def proxy(command, behind):
    """A server and its URL. Its environment holds no key or address but the loopback upstream's."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = {"ANTHROPIC_BASE_URL": behind, "ANTHROPIC_API_KEY": "unused"}
    environment |= {f"LITELLM_LOCAL_{name}": "True" for name in LITELLM_DOWNLOADS.split()}
    environment |= {"LITELLM_MODE": "PRODUCTION", "LITELLM_TELEMETRY": "False"}
    command = [*command, "--host", "127.0.0.1", "--port", str(port)]
    with (
        tempfile.TemporaryFile() as log,
        running(command, env=environment, stdout=log, stderr=log) as process,
    ):
        for _ in range(1800):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            if process.poll() is not None:
                log.seek(0)
                sys.exit(f"{command[0]} did not start:\n{log.read().decode()[-2000:]}")
            time.sleep(0.1)
        yield psutil.Process(process.pid), f"http://127.0.0.1:{port}/v1/chat/completions"


def toolwire_proxy(behind, store=None):
    command = [sys.executable, "-c", "from toolwire.cli import main; main()", "serve"]
    return proxy([*command, "--store", store] if store else command, behind)


@contextmanager
def litellm_proxy(program, behind):
    route = {"model": MODEL.replace(":", "/"), "api_base": behind, "api_key": "unused"}
    settings = {
        "model_list": [{"model_name": MODEL, "litellm_params": route}],
        "litellm_settings": {"telemetry": False},
        "general_settings": {"master_key": KEY["authorization"].split()[1]},
    }
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        json.dump(settings, file)
        file.flush()
        with proxy([program, "--config", file.name], behind) as server:
            yield server


def cpu_seconds(process):
    return sum(sum(one.cpu_times()[:2]) for one in (process, *process.children(recursive=True)))


def megabytes(process):
    return sum(one.memory_info().rss for one in (process, *process.children(recursive=True))) / 1e6


async def timed(session, url, body, count):
    """The milliseconds that each of `count` requests took, sent one at a time."""
    data, times = json.dumps(body).encode(), []
    for _ in range(count):
        started = time.perf_counter()
        async with session.post(url, data=data, headers=KEY) as response:
            answer = await response.read()
        times.append((time.perf_counter() - started) * 1000)
        assert tw.parse(answer).calls[0].name == "tool_0", answer
    return times


async def compare(servers, behind, body, count):
    """The servers take turns, so that a busy machine slows them alike."""
    direct = tw.convert(body, MODEL).payload
    times, base = {name: [] for name in servers}, []
    async with aiohttp.ClientSession() as session:
        for _, url in servers.values():
            await timed(session, url, body, 20)
        before = {name: cpu_seconds(process) for name, (process, _) in servers.items()}
        for _ in range(10):
            base += await timed(session, f"{behind}/v1/messages", direct, count // 10)
            for name, (_, url) in servers.items():
                times[name] += await timed(session, url, body, count // 10)
    for name, (process, _) in servers.items():
        cpu = (cpu_seconds(process) - before[name]) / len(base) * 1000
        p99 = quantiles(times[name], n=100)[98] - quantiles(base, n=100)[98]
        p50 = median(times[name]) - median(base)
        print(f"  {name:9} {cpu:7.2f} ms CPU  {megabytes(process):5.0f} MB", end="  ")
        print(f"added latency p50 {p50:6.2f} ms, p99 {p99:6.2f} ms")


async def wave(url, group, size):
    """How many of `size` concurrent streams came back whole, each with its own content."""

    async def one(session, mark):
        prompt = f"{group}/{size}/{mark}"
        data = json.dumps(chat_request(prompt, stream=True))
        async with session.post(url, data=data, headers=KEY) as response:
            reply = tw.parse(await response.read())
        queries = [call.args["query"] for call in reply.calls]
        return (reply.text, queries) == (
            f"{prompt} 0 1 2 3 4 5 6 7 8 9",
            [f"{prompt} a", f"{prompt} b"],
        )

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        return sum(await asyncio.gather(*[one(session, mark) for mark in range(size)]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--litellm", help="the litellm program, in an environment of its own")
    parser.add_argument("--store", help="a SQLite path or a redis:// URL for the gateway")
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--streams", type=int, default=1000)
    options = parser.parse_args()
    with ExitStack() as stack:
        behind = stack.enter_context(upstream())
        servers = {"toolwire": stack.enter_context(toolwire_proxy(behind, options.store))}
        if options.litellm:
            servers["LiteLLM"] = stack.enter_context(litellm_proxy(options.litellm, behind))
        for title, body, share in [
            ("12 tools", chat_request(), 1),
            ("12 tools, streamed", chat_request("alone/1/0", stream=True), 5),
            ("120 tools, 50 steps of history", chat_request(tools=120, steps=50), 10),
        ]:
            print(f"{title}: {options.requests // share} requests")
            asyncio.run(compare(servers, behind, body, options.requests // share))
        process, url = servers["toolwire"]
        for number in range(1, 6) if options.streams else ():
            before = cpu_seconds(process)
            whole = asyncio.run(wave(url, number, options.streams))
            cpu = (cpu_seconds(process) - before) / options.streams * 1000
            print(f"wave {number}: {whole} of {options.streams} streams whole", end=", ")
            print(f"{cpu:.2f} ms CPU each, {megabytes(process):.0f} MB after")


if __name__ == "__main__":
    main()
