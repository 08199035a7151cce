"""Client CPU and peak memory of toolwire beside its peers, against a loopback server.

    python benchmarks/speed/run.py --docs      # everything; rewrites docs/speed.md and its chart
    python benchmarks/speed/run.py -c sdk -w round steps -d anthropic

Needs uv. Exits 1 if a goal is missed, or if a contender fails that is not known to.
"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

import report
from scenario import MODELS

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SDKS = ["openai", "anthropic", "google-genai"]
# Each has an environment to itself, since some import whatever optional package they find.
CONTENDERS = {
    "toolwire": [f"--editable={ROOT}"],
    "sdk": SDKS,
    "sdk-aiohttp": [f"{name}[aiohttp]" for name in SDKS],
    "litellm": ["litellm"],
    "pydantic-ai": ["pydantic-ai-slim[openai,anthropic,google]"],
    "langchain": ["langchain-openai", "langchain-anthropic", "langchain-google-genai"],
    "llm-rosetta": ["llm-rosetta"],
    "bare": ["aiohttp", "msgspec"],
    "unfitted": [f"--editable={ROOT}"],
    "checked": [f"--editable={ROOT}"],
}
CONVERTERS = ("llm-rosetta", "unfitted")
# A worker's whole environment: no key, proxy or tracing, and nothing fetched from elsewhere.
ENVIRONMENT = dict.fromkeys(
    [
        "DO_NOT_TRACK",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS",
        "LITELLM_LOCAL_AUTOROUTER_PRESETS",
        "LITELLM_LOCAL_BLOG_POSTS",
        "LITELLM_LOCAL_MODEL_COST_MAP",
        "LITELLM_LOCAL_POLICY_TEMPLATES",
        "PYDANTIC_AI_NO_BANNER",
        "PYDANTIC_AI_NO_VERSION_CHECK",
    ],
    "True",
) | {"LITELLM_MODE": "PRODUCTION", "TOOLWIRE_CORPUS": os.environ.get("TOOLWIRE_CORPUS", "")}


def takes_part(contender, workload):
    if contender == "checked":
        return workload in ("convert-unseen", "convert-recorded")
    if workload.startswith("convert"):
        return contender in ("toolwire", "litellm", *CONVERTERS)
    if workload.endswith("-async"):  # The other peers are built on these.
        return contender in ("toolwire", "sdk", "sdk-aiohttp", "bare")
    if contender == "bare":
        return workload in ("trickle", "concurrent")
    return workload == "concurrent" if contender == "sdk-aiohttp" else contender not in CONVERTERS


def install(contender, home):
    """The contender's interpreter, and the versions of what was asked for."""
    python, wanted = home / contender / "bin" / "python", CONTENDERS[contender]
    if not python.exists():
        subprocess.run(["uv", "venv", "-q", "-p", sys.executable, home / contender], check=True)
    if not (done := home / contender / "installed").exists() or wanted == CONTENDERS["toolwire"]:
        command = ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", python, *wanted]
        subprocess.run(command, check=True)
        done.touch()
    listed = subprocess.check_output(["uv", "pip", "list", "-q", "--format=json", "-p", python])
    names = {contender, *(name.partition("[")[0] for name in wanted)}
    return python, {p["name"]: p["version"] for p in json.loads(listed) if p["name"] in names}


class Worker:
    """A process of worker.py. One that dies has its last words in `close()["error"]`."""

    def __init__(self, python, *arguments):
        self.errors, self.samples = tempfile.TemporaryFile("w+"), []  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.errors}
        command = [python, HERE / "worker.py", *arguments]
        self.process = subprocess.Popen(command, env=ENVIRONMENT, bufsize=0, **pipes)

    def sample(self):
        with suppress(BrokenPipeError, ValueError):
            self.process.stdin.write(b"\n")
            self.samples.append(float(self.process.stdout.readline()))

    def close(self):
        """The median sample, or without any, the CPU of the process's whole life."""
        self.process.stdin.close()
        _, status, usage = os.wait4(self.process.pid, 0)
        with self.errors as errors:
            errors.seek(0)
            if status:
                return {"error": (re.findall(r"(?m)^[\w.]+: .*", errors.read()) or ["died"])[-1]}
        ms = median(self.samples or [1000 * (usage.ru_utime + usage.ru_stime)])
        return {"ms": ms, "mb": usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)}


def measure(pythons, workload, dialect, port, repeats):
    """The contenders take turns, so that a busy machine slows them alike."""

    def start(name):
        return Worker(pythons[name], name, workload, dialect, port)

    if workload.startswith("cold"):
        turns = [{name: start(name).close() for name in pythons} for _ in range(repeats)]
        ranked = {n: sorted((t[n] for t in turns), key=lambda r: r.get("ms", 0)) for n in pythons}
        return {name: results[repeats // 2] for name, results in ranked.items()}
    workers = {name: start(name) for name in pythons}
    for worker in workers.values():
        worker.process.stdout.readline()
    for _ in range(repeats):
        for worker in workers.values():
            worker.sample()
    return {name: worker.close() for name, worker in workers.items()}


@contextmanager
def serving():
    with subprocess.Popen([sys.executable, HERE / "server.py"], stdout=subprocess.PIPE) as server:
        try:
            yield server.stdout.readline().decode().strip()
        finally:
            server.terminate()


def machine():
    cpu = platform.processor()
    with suppress(OSError, TypeError):
        cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    return f"{cpu}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}"


def arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    lists = {"workloads": report.WORKLOADS, "dialects": MODELS, "contenders": CONTENDERS}
    for name, known in lists.items():
        options = {"choices": list(known), "default": list(known), "help": " ".join(known)}
        parser.add_argument(f"-{name[0]}", f"--{name}", nargs="+", metavar="NAME", **options)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--home", type=Path, default=Path.home() / ".cache" / "toolwire-speed")
    parser.add_argument("--json", type=Path, help="write every figure here")
    parser.add_argument("--svg", type=Path, help="write the chart here")
    parser.add_argument("--docs", action="store_true", help="rewrite docs/speed.md and speed.svg")
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be 1 or more.")
    for path in filter(None, (options.json, options.svg)):
        if not path.parent.is_dir():
            parser.error(f"{path.parent} is no folder. Make it first.")
    has_traffic = Path(ENVIRONMENT["TOOLWIRE_CORPUS"], "traffic").is_dir()
    if "convert-recorded" in options.workloads and not has_traffic:
        lack = "convert-recorded needs TOOLWIRE_CORPUS to name the folder that holds traffic/."
        if options.workloads != list(report.WORKLOADS):
            parser.error(lack)
        print(f"{lack} Leaving it out.")
        options.workloads.remove("convert-recorded")
    for workload in options.workloads:
        field = [name for name in CONTENDERS if name != "toolwire" and takes_part(name, workload)]
        if options.contenders != ["toolwire"] and set(field).isdisjoint(options.contenders):
            print(f"{workload} runs toolwire alone. Its contenders are {', '.join(field)}.")
    return options


def main(options):
    pythons, results = (
        {},
        {"machine": machine(), "repeats": options.repeats, "versions": {}, "rows": []},
    )
    for name in dict.fromkeys(["toolwire", *options.contenders]):
        if any(takes_part(name, workload) for workload in options.workloads):
            pythons[name], versions = install(name, options.home)
            results["versions"] |= versions
    subprocess.run([sys.executable, "-m", "compileall", "-q", ROOT / "src", HERE], check=True)
    with serving() as port:
        for workload in options.workloads:
            field = {name: path for name, path in pythons.items() if takes_part(name, workload)}
            for dialect in options.dialects:
                figures = measure(field, workload, dialect, port, options.repeats)
                results["rows"].append(row := report.row(workload, dialect, figures))
                print(report.line(row), flush=True)
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    if options.svg:
        options.svg.write_text(report.chart(results["rows"]))
    if options.docs:
        report.publish(results, ROOT / "docs")
    return any(row["missed"] for row in results["rows"])


if __name__ == "__main__":
    sys.exit(main(arguments()))
