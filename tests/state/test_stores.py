"""One suite for every store, and for the journal and breaker on top of it."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support import free_port
from toolwire.core.errors import InputError, StoreError
from toolwire.core.flow import drive
from toolwire.state import journal as journals
from toolwire.state.breaker import Breaker
from toolwire.state.journal import Journal
from toolwire.state.memory import MemoryStore
from toolwire.state.stores import open_store


@pytest.fixture(params=["memory", "sqlite", "redis"])
def store(request, tmp_path):
    if request.param != "redis":
        return open_store(None if request.param == "memory" else tmp_path / "state.db")
    store = open_store(request.getfixturevalue("redis_url"))
    store._client.flushdb()
    return store


def test_values_expire(store):
    store.put("short", b"1", 0.02)
    store.put("long", b"", 60)
    time.sleep(0.05)
    assert [store.get(key) for key in ("short", "long", "never")] == [None, b"", None]


def test_swap_needs_the_expected_value(store):
    assert store.swap("key", None, b"", 60)
    assert not store.swap("key", None, b"b", 60)
    assert not store.swap("key", b"other", b"b", 60)
    assert store.swap("key", b"", b"\x00\xff", 60)
    assert store.get("key") == b"\x00\xff"
    assert store.swap("key", b"\x00\xff", None, 0)
    assert store.get("key") is None


def test_counts_are_atomic_and_start_again(store):
    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(lambda _: store.count("a", 60), range(50))) == list(range(1, 51))
    store.count("b", 0.02)
    time.sleep(0.05)
    assert store.count("b", 60) == 1


def test_one_of_several_appends_at_a_position_wins(store):
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda n: store.append("list", 0, [b"%d" % n, b"z"]), range(8)))
    assert store.read("list") == [b"%d" % won.index(True), b"z"]
    assert sum(won) == 1
    store.clear("list")
    assert store.read("list") == []


def test_a_lease_is_renewed_until_released(store, monkeypatch):
    monkeypatch.setattr(journals, "_renewer", journals._Renewer())
    monkeypatch.setattr(journals, "LEASE_SECONDS", 1.0)
    first, second = Journal(store, "r"), Journal(store, "r")
    assert first.claim() == []
    first.append([b"1"])
    time.sleep(1.3)
    assert second.claim() is None
    first.release()
    assert second.claim() == [b"1"]
    second.release()


def test_a_replaced_worker_can_write_nothing(store):
    stalled, successor = Journal(store, "r"), Journal(store, "r")
    stalled.claim()
    stalled.append([b"1"])
    stalled.release()  # As if its lease had run out.
    assert successor.claim() == [b"1"]
    with pytest.raises(StoreError, match="taken over"):
        stalled.append([b"late"])
    successor.append([b"2"])
    successor.release()
    assert successor.read() == [b"1", b"2"]


def test_a_breaker_opens_probes_once_and_closes_for_all(store):
    one, other = (Breaker("pay", store, threshold=2, cooldown=0.3) for _ in range(2))
    for ok in (False, True, False):
        drive(one.record(ok))
    assert drive(other.admit()) == 0
    drive(other.record(False))
    assert 0 < drive(one.admit()) <= 0.3
    time.sleep(0.35)
    assert [drive(one.admit()) == 0, drive(other.admit()) == 0] == [True, False]
    drive(one.record(True))
    assert drive(other.admit()) == 0


def test_memory_is_bounded():
    store = MemoryStore(max_bytes=10_000)
    for number in range(100):
        store.put(str(number), b"x" * 1000, 60)
    assert [n for n in range(100) if store.get(str(n))] == list(range(93, 100))


def test_a_newer_file_is_refused(tmp_path):
    open_store(tmp_path / "s.db").get("key")
    with closing(sqlite3.connect(tmp_path / "s.db")) as db, db:
        db.execute("UPDATE formats SET version = 2")
    with pytest.raises(StoreError, match=r"version 2.*Upgrade"):
        open_store(tmp_path / "s.db").get("key")


def test_a_file_is_private_and_made_only_when_used(tmp_path):
    store = open_store(tmp_path / "s.db")
    assert not list(tmp_path.iterdir())
    store.get("key")
    assert (tmp_path / "s.db").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("name", ["missing/s.db", "notes.txt"])
def test_a_bad_path_is_named(tmp_path, name):
    (tmp_path / "notes.txt").write_text("Not a database. " * 20)
    with pytest.raises(StoreError, match=name):
        open_store(tmp_path / name).get("key")
    assert (tmp_path / "notes.txt").read_text() == "Not a database. " * 20


def test_a_password_stays_out_of_errors():
    with pytest.raises(StoreError) as down:
        open_store(f"redis://:hunter2@127.0.0.1:{free_port()}").get("key")
    with pytest.raises(InputError) as unknown:
        open_store("postgres://:hunter2@127.0.0.1/db")
    assert "hunter2" not in f"{down.value}{unknown.value}"


def test_a_worker_takes_back_a_lapsed_lease_and_notices_a_lost_run(store):
    worker = Journal(store, "r")
    worker.claim()
    worker.append([b"1"])
    store.swap("lease:r", store.get("lease:r"), None, 0)
    worker.renew()
    assert Journal(store, "r").claim() is None
    worker.delete()
    with pytest.raises(StoreError, match="lost part of run 'r'"):
        worker.append([b"2"])
    worker.release()
