import subprocess
import sys

from tests.support import ROOT


def test_a_slice_of_the_chaos_run_breaks_no_promise():
    command = [sys.executable, ROOT / "benchmarks/chaos.py", "--runs", "24"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    for happening in ("24  runs", "kill -9", "payments", "repeats refused"):
        assert happening in ended.stdout
