"""The runs behind docs/eval-results.md. Prints its tables.

    python benchmarks/evals/real_runs.py OUT BFCL_FOLDER [MODEL ...]

Answers are kept in the folder OUT, so a second call asks only for what is missing.
"""

import dataclasses
import json
import random
import sys
from pathlib import Path

import toolwire as tw
from toolwire.evals import compare, evaluate, html_report, markdown
from toolwire.execution.documents import read_document

SUITE = Path(__file__).parents[2] / "examples" / "business"
SWAPPED = ("send_email", "send_slack_message")
BFCL_SETS = (
    *("simple_python", "multiple", "parallel", "parallel_multiple"),
    *("irrelevance", "live_simple", "live_irrelevance"),
)


def sixty_cases():
    """Ten positives of each swapped tool, and 40 of the other tools' cases and the negatives."""
    lines = (SUITE / "cases.jsonl").read_text(encoding="utf-8").splitlines()
    cases, draw = [json.loads(line) for line in lines], random.Random(0).sample
    groups = [([c for c in cases if c["expected_tool"] == name], 10) for name in SWAPPED]
    groups.append(([c for c in cases if c["expected_tool"] not in SWAPPED], 40))
    return [case for group, count in groups for case in draw(group, count)]


def with_swapped_descriptions(tools):
    described = {tool.name: tool.description for tool in tools}
    swaps = {name: described[other] for name, other in (SWAPPED, SWAPPED[::-1])}
    return [dataclasses.replace(t, description=swaps.get(t.name, t.description)) for t in tools]


def main(out, bfcl, *specs):
    def run(name, cases, local_cap, baseline=None, **options):
        def show(done, total):
            print(f"{name}: {done}/{total}", file=sys.stderr, flush=True)

        # The cap keeps a small model on a CPU from rambling for minutes.
        models = {
            spec: tw.Model(spec, max_tokens=local_cap if spec == "local" else None)
            for spec in specs or ["local"]
        }
        path = Path(out, f"{name}.json")
        results = evaluate(cases, model=models, out=path, resume=True, progress=show, **options)
        gate = compare(results, baseline) if baseline else None
        path.with_suffix(".html").write_text(html_report(results, gate), encoding="utf-8")
        print(f"## {name}\n\n{markdown(results, gate)}", flush=True)
        return results

    plain, cautious = (
        (SUITE / name).read_text(encoding="utf-8").strip()
        for name in ("instructions.txt", "instructions-cautious.txt")
    )
    tools, sixty = tw.load_tools(SUITE / "tools.py"), sixty_cases()
    swapped = with_swapped_descriptions(tools)
    baseline = run("sixty", sixty, 160, tools=tools, instructions=plain)
    run("sixty-swapped", sixty, 160, baseline, tools=swapped, instructions=plain)
    run("sixty-cautious", sixty, 160, baseline, tools=tools, instructions=cautious)
    files = [Path(bfcl, f"BFCL_v4_{name}.json") for name in BFCL_SETS]
    run("bfcl", files, 384, sample=300, seed=0)
    run(
        "business",
        [SUITE / "cases.jsonl", SUITE / "tasks.yaml"],
        160,
        tools=tools,
        instructions=plain,
        state=read_document(SUITE / "state.yaml"),
        run_handlers=True,
    )


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 2 else sys.exit(__doc__)
