import asyncio
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

import toolwire as tw
from tests.driving import FACES, calls, go
from toolwire.core.messages import Message, Text
from toolwire.logs import Log, LogReader
from toolwire.state import log as writing
from toolwire.state.records import Record
from toolwire.testing import Fail, Say

KEY = "sk-" + "Ab3dEf6hIj9kLm2nOp"


def login(user: str, password: str = "from-the-schema"):
    return {"said": f"{user} used {password}", "session_token": "opaque-value"}


@tw.tool(needs_approval=True)
def pay(amount: int):
    return "paid"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "calls.db"


@pytest.fixture
def agent(mock_provider, path):
    def agent(log=path, dialect="anthropic", **options):
        return tw.Agent(mock_provider.model(dialect), [login, pay], log=log, **options)

    return agent


def stored(path):
    # By another process, since closing a database file drops this one's locks on it.
    files = sorted(path.parent.glob(f"{path.name}*"))
    return subprocess.run(["cat", *files], capture_output=True, check=True).stdout


def record(id="r"):
    return Record(id=id, given=[Message("user", (Text("Hi."),))])


@contextmanager
def locked(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("BEGIN EXCLUSIVE")
        yield


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    monkeypatch.setattr(writing, "PATIENCE_SECONDS", 60)


@pytest.mark.parametrize("face", FACES)
def test_a_run_can_be_read_as_soon_as_it_returns(face, agent, mock_provider, path):
    mock_provider.script(Fail(429, retry_after=0), calls(("login", {"user": "ann"})), Say("In."))
    run = go(face, agent(instructions="Be brief."), "Log in.")
    [logged] = LogReader(path)
    assert (logged.id, logged.status, logged.text) == (run.id, "done", "In.")
    assert (logged.attempts, logged.usage, logged.cost) == (run.attempts, run.usage, run.cost)
    assert [message.text for message in logged.messages[: logged.given]] == ["Be brief.", "Log in."]
    assert [(call.name, call.args) for call in logged.calls] == [("login", {"user": "ann"})]
    assert [tool.name for tool in logged.tools] == ["login", "pay"]
    assert path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("dialect", ["anthropic", "gemini", "openai-chat", "openai-responses"])
def test_no_secret_is_stored_anywhere(dialect, agent, mock_provider, path):
    mock_provider.script(
        calls(("login", {"user": KEY, "password": "swordfish"}), KEY, reasoning=f"swordfish {KEY}"),
        Fail(400, f"Bad: {KEY} swordfish"),
    )
    prompt = ["Try swordfish.", tw.Media("image/png", "aW1hZ2UgYnl0ZXM=", filename=KEY)]
    with pytest.raises(tw.ProviderError) as raised:
        agent(dialect=dialect, instructions=f"Use {KEY}.").run(prompt, run_id=f"id-{KEY}")
    held = stored(path)
    assert b"Try [REDACTED]." in held
    for secret in (KEY, "swordfish", "opaque-value", "from-the-schema", "aW1hZ2U"):
        assert secret.encode() not in held
    assert raised.value.run.calls[0].args["password"] == "swordfish"


def test_own_rules_leave_the_structure_alone(agent, mock_provider, path):
    mock_provider.script(calls(("login", {"user": "annabel"})), Say("Hello annabel, of Oslo."))
    log = Log(path, fields=["user", "name", "role", "text"], patterns=["Oslo"], redact=str.upper)
    run = agent(log).run("Go.")
    logged = LogReader(path).get(run.id)
    assert (logged.text, logged.calls[0].name) == ("HELLO [REDACTED], OF [REDACTED].", "login")
    assert b"annabel" not in stored(path).lower()


@pytest.mark.parametrize("redact", [lambda text: int(text), lambda text: None, sys.exit])
def test_a_failing_redactor_writes_nothing(redact, agent, mock_provider, path, caplog):
    mock_provider.script(Say("Fine."))
    assert agent(Log(path, redact=redact)).run("Private words").text == "Fine."
    assert not path.exists()
    assert "not logged" in caplog.text
    assert "Private" not in caplog.text


@pytest.mark.parametrize("face", FACES)
@pytest.mark.parametrize("name", ["missing/calls.db", "text.db", ".", "newer.db"])
def test_an_unusable_file_fails_no_run(face, name, agent, mock_provider, tmp_path, caplog):
    (tmp_path / "text.db").write_text("not a database " * 99)
    with closing(sqlite3.connect(tmp_path / "newer.db")) as db:
        db.executescript(
            "CREATE TABLE formats (name PRIMARY KEY, version);"
            "INSERT INTO formats VALUES ('call log', 2)"
        )
    mock_provider.script(Say("Fine."))
    assert go(face, agent(tmp_path / name)).text == "Fine."
    assert [(r.name, "not logged" in r.message) for r in caplog.records] == [("toolwire.log", True)]


@pytest.mark.parametrize("stores", [False, True])
def test_a_run_that_pauses_fails_and_ends_is_logged_once(stores, agent, mock_provider, path):
    def logged():
        [only] = LogReader(path)
        return only

    def fresh():
        return agent(store=path if stores else None)

    mock_provider.script(calls(("pay", {"amount": 5})), Fail(400, "No."), Say("Paid."))
    run = fresh().run("Pay.", run_id="order")
    paused = logged()
    assert (paused.status, paused.calls[0].seconds, paused.calls[0].error) == ("paused", None, None)
    with pytest.raises(tw.ProviderError):
        fresh().resume("order" if stores else run, approve=[run.pending[0].id])
    assert (logged().status, logged().error.split(":")[0]) == ("failed", "BadRequestError")
    run = fresh().resume("order" if stores else run)
    done = logged()
    assert (done.status, done.error, done.attempts) == ("done", None, run.attempts)
    assert [call.result for call in done.calls] == ["paid"]
    assert (done.started, done.seconds > paused.seconds) == (paused.started, True)
    fresh().resume(run)
    assert logged() == done


def test_an_id_used_again_without_a_store_is_another_run(agent, mock_provider, path):
    mock_provider.script(Say("One."), Say("Two."))
    for _ in range(2):
        agent().run("Go.", run_id="same")
    assert [run.text for run in LogReader(path)] == ["One.", "Two."]


def test_cancelled_and_abandoned_runs(mock_provider, path):
    async def cancel():
        began = asyncio.Event()

        async def hang():
            began.set()
            await asyncio.Event().wait()

        task = asyncio.create_task(tw.Agent(model, [hang], log=path).arun("Go."))
        await began.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    model = mock_provider.model("anthropic")
    mock_provider.script(calls("hang"), Say("A long answer."))
    asyncio.run(cancel())
    with tw.Agent(model, log=path).stream("Go.") as events:
        next(iter(events))
    first, second = LogReader(path)
    assert (first.status, first.calls[0].unknown, second.status) == ("cancelled", True, "cancelled")


def test_a_locked_file_delays_only_the_log(agent, mock_provider, path, monkeypatch):
    async def main():
        return await asyncio.gather(*(shared.arun("Go.") for _ in range(5)))

    mock_provider.responder = lambda _: Say("Fine.")
    shared = agent()
    shared.run("Go.")
    monkeypatch.setattr(writing, "PATIENCE_SECONDS", 0.05)
    with locked(path):
        assert all(run.done for run in [*asyncio.run(main()), shared.run("Go.")])
        assert not shared.log.flush(0)
        assert len(list(LogReader(path))) == 1
    assert shared.log.flush()
    assert len(list(LogReader(path))) == 7


def test_the_backlog_is_bounded(path, monkeypatch, caplog):
    monkeypatch.setattr(writing, "MAX_WAITING", 2)
    log = Log(path)
    with locked(path):
        taken = sum(log.submit(record(str(n))) is not None for n in range(9))
    assert log.flush()
    assert len(list(LogReader(path))) == taken <= 4
    assert caplog.text.count("too many") == 9 - taken


def test_threads_forks_and_exits_lose_nothing(path):
    script = """
import multiprocessing, sys
from toolwire.state.log import Log
from toolwire.state.records import Record
log = Log(sys.argv[1])
def submit(name):
    for n in range(50):
        log.submit(Record(id=f"{sys.argv[2]}-{name}-{n}", given=[]))
submit("first")
log.flush()
child = multiprocessing.get_context("fork").Process(target=submit, args=["child"])
child.start()
child.join()
submit("last")
"""
    command = [sys.executable, "-c", script, path]
    log = Log(path)
    with ThreadPoolExecutor(4) as pool:
        others = [pool.submit(subprocess.run, [*command, name], check=True) for name in "ab"]
        list(pool.map(lambda n: log.submit(record(str(n))), range(100)))
    assert log.flush()
    assert not any(other.exception() for other in others)
    assert len({run.id for run in LogReader(path)}) == 400
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT count(*) FROM log_tools").fetchone() == (1,)


@pytest.mark.parametrize(("sample", "least", "most"), [(0.1, 70, 130), (1, 1000, 1000)])
def test_sampling_goes_by_id(sample, least, most, path):
    log, ids = Log(path, sample=sample), [f"order-{n}" for n in range(1000)]
    for id in ids:
        log.submit(record(id))
    log.flush()
    kept = [run.id for run in LogReader(path)]
    assert least <= len(kept) <= most
    assert kept == list(filter(Log("other.db", sample=sample).keeps, ids))
    assert not any(map(Log(path, sample=0).keeps, ids))


@pytest.mark.parametrize(
    "options",
    [
        {"path": True},
        {"path": "redis://cache"},
        {"sample": 10},
        {"patterns": ["("]},
        {"fields": [""]},
        {"fields": [3]},
        {"redact": ["email"]},
    ],
)
def test_bad_options_are_refused_at_once(options):
    with pytest.raises(tw.InputError):
        Log(**{"path": "calls.db"} | options)
