"""The CPU of the features that have no peer in `run.py`, at a usual size and at ten times that.

uv run python benchmarks/speed/features.py
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import payloads
import scenario
from pydantic import BaseModel

import toolwire as tw
from toolwire.audit import audit
from toolwire.integrations.mcp import MCPServer

PROGRAM = Path(sys.executable).with_name("toolwire")
COMMANDS = ["run", "convert", "audit", "eval", "logs", "serve", "mock", "probe"]
MCP_SERVER = """
import scenario
from mcp.server import MCPServer
server = MCPServer("reports")
for function in scenario.functions(12):
    server.add_tool(function)
server.run()
"""


class Line(BaseModel):
    item: str
    count: int


def cpu(work, seconds=0.5):
    """Milliseconds a call, in the best of five batches."""
    work()
    batches = []
    for _ in range(5):
        began, calls = time.process_time(), 0
        while (spent := time.process_time() - began) < seconds / 5:
            work()
            calls += 1
        batches.append(1000 * spent / calls)
    return min(batches)


def rounds(url, tools, calls, face=lambda agent, prompt: agent.run(prompt), **options):
    model = tw.Model("anthropic:claude-sonnet-5-6", base_url=url)
    tools = scenario.functions(tools) if isinstance(tools, int) else tools
    agent = tw.Agent(model, tools, **options)
    work = partial(face, agent, scenario.prompt(calls, parallel=calls))
    assert [outcome.error for outcome in work().calls] == [None] * calls
    return work


def streamed(agent, prompt):
    with agent.stream(prompt) as events:
        list(events)
    return events.run


def auditing(tools):
    declared = scenario.declarations(tools)
    return partial(audit, declared, to=["openai-chat", "openai-responses", "anthropic", "gemini"])


def process_cpu(*arguments):
    """Milliseconds for a whole run of the program, in the best of five."""
    runs = []
    for _ in range(5):
        process = start([PROGRAM, *arguments])
        process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, arguments
        runs.append(1000 * (usage.ru_utime + usage.ru_stime))
    return min(runs)


def own_loop(calls):
    box = tw.Toolbox(scenario.functions(12))
    use = {"type": "tool_use", "name": "report_0", "input": {"city": "Oslo", "days": 3}}
    content = [{**use, "id": f"toolu_{number}"} for number in range(calls)]
    response = {"type": "message", "content": content, "stop_reason": "tool_use"}

    def turn():
        chat = box.conversation("anthropic:claude-sonnet-5-6")
        assert len(chat.fields["tools"]) == 12
        assert [outcome.error for outcome in chat.answer(response).calls] == [None] * calls

    return turn


def extraction(folder, lines, servers):
    """Against `toolwire mock`, in a process of its own."""
    script = folder / f"{lines}.json"
    answer = json.dumps({"value": [{"item": "tea", "count": 2}] * lines})
    script.write_text(json.dumps([answer] * 20_000))
    command = [PROGRAM, "mock", "--port", "0"]
    servers.append(start([*command, "--script", script]))
    url = next(word for word in servers[-1].stdout.readline().split() if "http://" in word)
    model = tw.Model("anthropic:claude-sonnet-5-6", base_url=url[url.index("http") :])
    return partial(tw.extract, model, "An invoice.", list[Line])


def start(command):
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


def main(folder, servers):
    servers.append(start([sys.executable, Path(__file__).with_name("server.py")]))
    url = scenario.base_url("anthropic", int(servers[0].stdout.readline()))
    loop = asyncio.new_event_loop()
    mcp = MCPServer([sys.executable, "-c", MCP_SERVER], cwd=Path(__file__).parent)

    def awaited(agent, prompt):
        return loop.run_until_complete(agent.arun(prompt))

    features = {
        "A round of 3 calls": lambda x: rounds(url, 12, 3 * x),
        "The same through `arun`": lambda x: rounds(url, 12, 3 * x, awaited),
        "The same through `stream`": lambda x: rounds(url, 12, 3 * x, streamed),
        "The same with the tools on an MCP server": lambda x: rounds(url, [mcp], 3 * x),
        "The same with a SQLite store": lambda x: rounds(url, 12, 3 * x, store=folder / "runs.db"),
        "The same with a log": lambda x: rounds(url, 12, 3 * x, log=folder / "calls.db"),
        "The same, with 480 of 500 tools deferred": lambda x: rounds(url, 500 * x, 3, max_tools=20),
        "A `Toolbox` turn of 3 calls": lambda x: own_loop(3 * x),
        "`extract` of 10 objects": lambda x: extraction(folder, 10 * x, servers),
        "`audit` of 12 tools for four targets": lambda x: auditing(12 * x),
    }
    print("| CPU in ms | As stated | Ten times the calls, tools or objects |\n|---|---:|---:|")
    for name, build in features.items():
        print(f"| {name} | {cpu(build(1)):.2f} | {cpu(build(10)):.2f} |", flush=True)
    mcp.close()
    (request := folder / "request.json").write_text(json.dumps(payloads.request("openai-chat", "")))
    starts = [process_cpu(command, "--help") for command in COMMANDS]
    print(f"\nCommands start in {min(starts):.0f} to {max(starts):.0f} ms.")
    for command in ("convert", "audit"):
        print(f"`toolwire {command}`: {process_cpu(command, request, '--to', 'anthropic'):.0f} ms")


if __name__ == "__main__":
    started = []
    try:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch), started)
    finally:
        for server in started:
            server.kill()
