"""CPU per case of `toolwire eval`, start-up and report included, against an instant mock.

    python benchmarks/evals/throughput.py OUT [CASES]

The cases are the business suite's, repeated. The mock runs in this process and is not counted.
"""

import json
import resource
import subprocess
import sys
import zlib
from itertools import cycle
from pathlib import Path

from toolwire.testing import MockProvider, Say

SUITE = Path(__file__).parents[2] / "examples" / "business"
MODEL = "openai-chat:gpt-6-sol"
REPLIES = [
    Say("There is nothing to do."),
    Say(calls=[("query_database", {"sql": "SELECT * FROM orders"})]),
    Say(calls=[("make_payment", {"recipient": "Acme", "amount": "ten", "currency": "USD"})]),
    Say(calls=[("send_email", {"to": "dana@example.com", "subject": "Hi", "body": "Approved."})]),
]


def main(out, count="10000"):
    folder, count = Path(out), int(count)
    folder.mkdir(parents=True, exist_ok=True)
    suite = [json.loads(line) for line in (SUITE / "cases.jsonl").read_bytes().splitlines()]
    cases = (case | {"id": n} for n, case in zip(range(count), cycle(suite), strict=False))
    (folder / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    with MockProvider() as mock:
        mock.responder = lambda sent: REPLIES[zlib.crc32(ascii(sent.body["messages"]).encode()) % 4]
        command = [sys.executable, "-c", "from toolwire.cli import main; main()", "eval"]
        command += [folder / "cases.jsonl", "--tools", SUITE / "tools.py", "--model", MODEL]
        command += ["--base-url", mock.base_url("openai-chat"), "--out", folder / "results.json"]
        command += ["--report", folder / "report.html"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{1000 * (used.ru_utime + used.ru_stime) / count:.2f} ms of CPU for each of {count} cases"
    )


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else sys.exit(__doc__)
