"""Connections: how many, for whom, and what a signal or a silent server does to them."""

import gc
import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from io import StringIO
from pathlib import Path

import pytest

from toolnexus import PostgresRunStore, StoreError, UsageError
from toolnexus.stores import postgres as postgres_module
from toolnexus.stores.runs import RunSummary
from toolnexus.stores.sql import pool

from .app import new_cipher
from .processes import PATIENCE_S, ROUNDS, Worker
from .test_sql import add, connection_of


def eventually(condition):
    give_up = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.005)


def test_connections_are_opened_as_needed_and_closed_when_spare(postgres, monkeypatch):
    store = postgres.open(pool_size=4)
    for number in range(5):
        add(store, f"alone-{number}")
    eventually(lambda: len(postgres.connections()) == 1)
    with ThreadPoolExecutor(20) as threads, postgres.locked():
        adding = [threads.submit(add, store, str(number)) for number in range(100)]
        eventually(lambda: postgres.connections("wait_event_type").count(("Lock",)) == 4)
    assert [job.result() for job in adding] == [None] * 100
    eventually(lambda: len(postgres.connections()) == 4)
    monkeypatch.setattr(pool, "_IDLE_S", 0)
    for _ in range(3):
        store.find("q")
    eventually(lambda: len(postgres.connections()) == 1)
    store.close()
    eventually(lambda: not postgres.connections())
    assert len(store.unfinished()) == 105


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_store_that_is_dropped_closes_its_connections_at_once(postgres):
    gc.disable()
    try:
        add(postgres.kind(postgres.address), "r")
        eventually(lambda: not postgres.connections())
    finally:
        gc.enable()


def test_an_exhausted_pool_is_named_and_recovers(postgres):
    store, taken, done = (
        postgres.open(pool_size=1, timeout_s=0.2),
        *map(threading.Semaphore, (0, 0)),
    )
    with ThreadPoolExecutor(1) as thread:
        thread.submit(store._database.use, lambda _: (taken.release(), done.acquire()))
        taken.acquire()
        with pytest.raises(StoreError, match=r"no connection came free in 0\.2s: the pool of 1 "):
            add(store, "r")
        done.release()
    add(store, "r")


@pytest.mark.parametrize("size", [0, 1.5, "4"])
def test_a_pool_needs_a_size(postgres, size):
    with pytest.raises(UsageError, match="pool_size"):
        postgres.open(pool_size=size)


def test_callers_are_served_in_the_order_that_they_came():
    served, shared = [], pool.Pool(1, PATIENCE_S)
    first = pool.Place(shared._process().line, 1)
    first.wait(0)
    with ThreadPoolExecutor(8) as threads:
        for number in range(8):
            threads.submit(shared.use, lambda _, number=number: served.append(number), StringIO)
            eventually(lambda number=number: len(first._line) == number + 2)
        first.leave()
    shared.close()
    assert served == list(range(8))


def test_a_thread_waits_for_sqlite_only_so_long(sqlite):
    store, taken, done = sqlite.open(timeout_s=0.2), *map(threading.Semaphore, (0, 0))
    with ThreadPoolExecutor(1) as thread:
        thread.submit(store._database.use, lambda _: (taken.release(), done.acquire()))
        taken.acquire()
        with pytest.raises(StoreError, match=r"other threads kept it for 0\.2s"):
            add(store, "r")
        store.close()  # this does not wait, and the connection is closed after its use
        done.release()
    assert sqlite.files() == [sqlite.address]
    add(store, "r")


def test_a_thread_does_not_wait_for_itself(database):
    store = database.open(**({"pool_size": 1} if database.kind is PostgresRunStore else {}))
    with pytest.raises(StoreError, match="this thread is already using it"):
        store._database.use(lambda _: store.find("q"))


def test_a_server_that_hangs_is_given_up_on(postgres, monkeypatch):
    monkeypatch.setattr(postgres_module, "_GRACE_S", 0.5)
    store = postgres.open(timeout_s=0.5)
    backend = int(connection_of(store).read("SELECT pg_backend_pid()", {})[0][0])
    os.kill(backend, signal.SIGSTOP)
    try:
        with pytest.raises(StoreError, match="did not answer in 1s"):
            store.find("q")
    finally:
        os.kill(backend, signal.SIGCONT)
    assert store.find("q") == []


def test_a_write_is_one_round_trip(postgres, tmp_path):
    store = postgres.open()
    with (tmp_path / "trace").open("w") as trace:
        connection_of(store)._pq.trace(trace.fileno())
        add(store, "r")
        store.conversations.delete("c")
        store.forget("c")
        store.close()
    assert (tmp_path / "trace").read_text().count("ReadyForQuery") == 3


GREENLETS = """
from gevent import monkey; monkey.patch_all()
import gevent, sys, toolnexus

database = toolnexus.PostgresRunStore(sys.argv[1], pool_size=3)._database
query = "SELECT pg_backend_pid(), pg_sleep(0.1)"
jobs = [gevent.spawn(database.read, query) for _ in range(6)]
database.use(lambda _: None)
asleep = gevent.spawn(database.read, "SELECT pg_sleep(60)")
gevent.sleep(0.2)
print(len({job.get()[0][0] for job in jobs}), asleep.ready())
"""


def test_greenlets_wait_side_by_side(postgres):
    pytest.importorskip("gevent")
    command = [sys.executable, "-c", GREENLETS, postgres.address]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[2], timeout=50)
    assert output.split() == [b"3", b"False"]


class SoftTimeLimit(Exception):
    pass


def test_a_signal_at_any_moment_comes_out_as_itself_and_leaves_nothing_held(database):
    def main():
        size = {"pool_size": 1} if database.kind.__name__.startswith("Postgres") else {}
        store = database.open(timeout_s=5, cipher=new_cipher(), **size)
        chance, raised, lost, chats = random.Random(0), [], [], store.conversations
        locks = []
        kinds = [KeyboardInterrupt, SoftTimeLimit, TimeoutError, ValueError, RuntimeError]

        def interrupt(number, frame):
            raised.append(chance.choice(kinds)(str(frame)))
            raise raised[-1]

        def work(id):
            with (lock := chats.lock(id)):
                locks.append(lock)
                store.append(RunSummary(id, "pending", id, [], 0, 0), 0, "x", [id])
                chats.save(id, [{"n": len(store.load(id))}])
                store.unfinished(id)
                store.tokens.swap(id, None, "a")
                chats.get(id)

        signal.signal(signal.SIGALRM, interrupt)
        # Python itself drops an exception that is raised inside a finalizer.
        sys.unraisablehook = lambda unraisable: lost.append(unraisable.exc_value)
        work("warm")
        for number in range(40 * ROUNDS):
            if number % 10 == 0:
                store.close()  # so that some signals come while it connects
            count = len(raised)
            try:
                signal.setitimer(signal.ITIMER_REAL, chance.uniform(1e-5, 0.005))
                while len(raised) == count:
                    work(f"{number}-{len(locks)}")
            except BaseException as error:
                assert error is raised[-1]
            else:
                assert raised[-1] in lost
            locks[-1].__exit__()  # nothing can guard the first instruction of a method
            if size:
                assert not store._database.pool._process().line
            add(store, f"after-{number}")
            with database.locked():
                pass
        assert database.sql("SELECT * FROM toolnexus_conversations WHERE holder <> ''") == []

    assert Worker(main).result(PATIENCE_S + 5 * ROUNDS) is None
