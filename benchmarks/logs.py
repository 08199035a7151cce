"""What logging adds to a run, and the CPU that `toolwire logs` takes on a large log.

    python benchmarks/logs.py [RUNS]

A run is two requests and one call, with the business suite's 12 tools declared.
"""

import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace

import toolwire as tw
from toolwire.core.flow import drive
from toolwire.core.messages import Message, Text, ToolCall, ToolResult
from toolwire.core.replies import Attempt, Usage
from toolwire.logs import Log
from toolwire.state.records import Record

TOOLS = tw.Toolbox(tw.load_tools(Path(__file__).parents[1] / "examples/business/tools.py"))
MODELS = ["anthropic:claude-sonnet-5-6", "openai:gpt-6-sol", "gemini:gemini-3.8-flash"]
COMMANDS = ["list", "list --tool make_payment --failed", "show", "stats"]
COMMANDS += [f"export --to {to}" for to in ("evals", "openai", "gemini")]


def example(rows):
    call = ToolCall("c1", "query_database", '{"sql":"SELECT * FROM orders WHERE late"}')
    found = ",".join(f'{{"id":{n},"customer":"Customer number {n}"}}' for n in range(rows))
    result = ToolResult("c1", call.name, (Text(f"[{found}]"),))
    return Record(
        id="",
        given=[
            Message("system", (Text("You help the staff of a small business. Be brief."),)),
            Message("user", (Text("Which orders are late, and whose are they?"),)),
        ],
        added=[
            Message("assistant", (call,)),
            Message("tool", (result,)),
            Message("assistant", (Text("These orders are late. " * 8),)),
        ],
        calls=[tw.Outcome("c1", call.name, call.args, result, seconds=0.01)],
        tools=TOOLS.declarations,
    )


def fill(path, record, count):
    log, draw = Log(path), random.Random(0)
    began = time.process_time()
    for number in range(count):
        model = draw.choice(MODELS)
        usages = [Usage(draw.randint(1500, 60_000), draw.randint(9, 900), 1024) for _ in range(2)]
        attempts = [Attempt(model, usage, draw.random()) for usage in usages]
        drive(
            log.write(
                replace(
                    record, id=f"run_{draw.randbytes(12).hex()}", attempts=attempts, ended=number
                )
            )
        )
    log.flush()
    size = len(record.calls[0].result.text)
    print(f"write, {size:,}-byte result: {1000 * (time.process_time() - began) / count:.2f} ms")


def main(runs="100000"):
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder, "large.db"), example(2000), 50)
        fill(path := Path(folder, "calls.db"), example(5), int(runs))
        print(f"{path.stat().st_size / int(runs):,.0f} bytes a run")
        spent = 0
        for line in COMMANDS:
            command = [sys.executable, "-c", "from toolwire.cli import main; main()", "logs"]
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            subprocess.run([*command, *line.split(), path], check=True, **quiet)
            before, spent = spent, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            print(f"{line}: {spent - before:.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
