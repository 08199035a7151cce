import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import toolwire as tw
from toolwire.client.cost import cost
from toolwire.core.messages import ToolCall, ToolResult
from toolwire.core.replies import Attempt, Usage
from toolwire.logs import Log, LogReader, export, stats
from toolwire.logs.prices import price
from toolwire.state.records import Record

SAMPLE = Path(__file__).parents[1] / "formats" / "call-log-v1.db"
PRICED, UNPRICED = "anthropic:claude-sonnet-5-6", "ollama:qwen3:8b"
NEW_YEAR = 1_798_761_600  # 2027-01-01T00:00Z
ATTEMPTS = [
    Attempt(PRICED, Usage(1000, 10, 600), 1.0),
    Attempt(PRICED, Usage(), 0.5, "RateLimitError"),
    Attempt(UNPRICED, Usage(1000, 10), 3.0),
    Attempt(PRICED, Usage(), 9.0, "CancelledError"),
]


def call(name, seconds, error=None):
    return tw.Outcome("c", name, {}, ToolResult("c", name, ()), error=error, seconds=seconds)


@pytest.fixture
def log(tmp_path):
    """Still open, as it is while its program runs."""
    log = Log(tmp_path / "a log #1?.db")
    runs = {
        "a": {"attempts": ATTEMPTS[:1], "calls": [call("find", 0.1), call("find", 0.3)]},
        "ab": {"attempts": ATTEMPTS[1:3], "calls": [call("find", 0.2), call("pay", 2, "TIMEOUT")]},
        "c1": {"attempts": ATTEMPTS[1:2], "error": tw.ProviderError("Down.")},
        "c2": {"attempts": ATTEMPTS[3:], "error": KeyboardInterrupt()},
        "d": {"calls": [ToolCall("c", "pay")], "paused": True},
    }
    for day, (id, fields) in enumerate(runs.items()):
        log.submit(Record(id=id, given=[], ended=NEW_YEAR + day * 86400, **fields))
    log.flush()
    return log


@pytest.mark.parametrize(
    ("filters", "ids"),
    [
        ({"since": "2027-01-02T00:00Z", "until": "2027-01-04T00:00Z"}, "ab c1"),
        ({"until": "5000w"}, ""),
        ({"model": UNPRICED}, "ab"),
        ({"model": "qwen3:8b"}, "ab"),
        ({"model": "claude"}, ""),
        ({"tool": "pay"}, "ab d"),
        ({"tool": "' OR 1 --"}, ""),
        ({"failed": True}, "ab c1 c2"),
        ({"failed": True, "tool": "find"}, ""),
        ({"status": "paused"}, "d"),
    ],
)
def test_filters(filters, ids, log):
    reader = LogReader(log.path, **filters)
    assert [run.id for run in reader] == ids.split()
    assert [run.id for run in reader.latest(2)] == ids.split()[::-1][:2]
    assert stats(reader).runs.count == len(ids.split())


def test_a_run_is_found_by_the_start_of_its_id(log):
    reader = LogReader(log.path)
    assert [reader.get(id).id for id in ("a", "ab", "d")] == ["a", "ab", "d"]
    for id, words in (("c", "Several"), ("%", "no run")):
        with pytest.raises(tw.InputError, match=words):
            reader.get(id)


def test_statistics(log):
    found, known = stats(LogReader(log.path)), pytest.approx(cost(ATTEMPTS[:1]))
    assert found.statuses == {"done": 2, "failed": 1, "cancelled": 1, "paused": 1}
    assert (found.runs.cost, found.runs.known_cost, found.runs.error_rate) == (None, known, 0.2)
    priced, unpriced = found.models[PRICED], found.models[UNPRICED]
    assert (priced.count, priced.error_rate, priced.latency_p95) == (4, 2 / 3, 1.0)
    assert (priced.cost, priced.cache_hit_rate) == (known, 0.6)
    assert (unpriced.cost, unpriced.known_cost, unpriced.unpriced_requests) == (None, None, 1)
    find, pay = found.tools["find"], found.tools["pay"]
    assert (find.count, find.error_rate, find.latency_p50, find.latency_p95) == (3, 0, 0.2, 0.3)
    assert (find.known_cost, find.cache_hit_rate) == (known, 0.3)
    assert (pay.count, pay.error_rate, pay.error_codes) == (2, 1, {"TIMEOUT": 1})


@given(
    st.sampled_from([PRICED, UNPRICED, "gemini:gemini-2.5-pro", "openai:gpt-6-sol", "openai:x"]),
    st.integers(0, 400_000) | st.sampled_from([199_999, 200_000, 200_001, 271_999, 272_000]),
    st.tuples(*[st.integers(0, 9000)] * 3),
)
def test_prices_are_those_of_the_price_list(model, input_tokens, others):
    attempt = Attempt(model, Usage(input_tokens, *others), 1)
    assert price(attempt) == pytest.approx(cost([attempt]))


def checksums(folder):
    return subprocess.run(["cksum", *sorted(folder.iterdir())], capture_output=True).stdout


def test_reading_changes_nothing_after_a_crash_or_a_copy(log, tmp_path):
    (folder := tmp_path / "copy").mkdir()
    subprocess.run(["cp", *tmp_path.glob("a log*"), folder], check=True)
    before = checksums(folder)
    assert len(list(LogReader(folder / log.path.name))) == 5
    assert checksums(folder) == before
    (folder / f"{log.path.name}-shm").unlink()
    with pytest.raises(tw.ToolwireError, match="Copy that too"):
        LogReader(folder / log.path.name)


def test_a_log_is_read_while_its_writer_closes(tmp_path):
    for number in range(30):
        path = tmp_path / f"{number}.db"
        Log(path).submit(Record(id="only", given=[])).result()
        assert [run.id for run in LogReader(path)] == ["only"]


def test_version_1_stays_readable_and_unchanged(tmp_path):
    reader = LogReader(shutil.copy(SAMPLE, tmp_path))
    before = checksums(tmp_path)
    done, paused, failed = reader
    assert (done.prompt, done.text) == ("Weather in Oslo?", "It is clear in Oslo.")
    assert done.calls[0].args == {"city": "Oslo", "api_key": "[REDACTED]"}
    assert (paused.status, failed.status) == ("paused", "failed")
    assert stats(reader).tools["weather"].count == 1
    for to in ("evals", "openai", "gemini"):
        assert len(list(export(reader, to, keep_redacted=True))) == 1
    assert checksums(tmp_path) == before


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("UPDATE formats SET version = 2", "version 2.*Upgrade"),
        ("DROP TABLE formats", "holds no call log"),
        ("UPDATE log_contents SET content = '{'", "damaged"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(change, words, tmp_path):
    path = shutil.copy(SAMPLE, tmp_path)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(change)
    with pytest.raises(tw.ToolwireError, match=words):
        list(LogReader(path))
