"""The client in the places where blocking code lives."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from toolnexus import SQLiteRunStore

from .servers import Server, free_port

SOAK_RUNS = int(os.environ.get("TOOLNEXUS_TEST_SOAK_RUNS", "2000"))
both_transports = pytest.mark.parametrize("transport", ["stdlib", "requests"], indirect=True)


@both_transports
def test_gevent(program, transport):
    program("greenlets")


def test_a_running_event_loop(program):
    program("event_loop")


@both_transports
def test_no_threads(program, transport):
    program("threadless", "runs", "timeout")


def test_no_threads_and_a_cancel_during_a_wait(program):
    program("threadless", "cancel")


def test_no_threads_and_a_model_in_process(program):
    program("threadless", "in_process")


@pytest.mark.parametrize(
    ("workers", "transport"),
    [("sync", "requests"), ("gthread --threads 4", "stdlib"), ("gevent", "stdlib")],
    indirect=["transport"],
)
def test_gunicorn_forks_a_client_that_was_used(environment, transport, workers, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    app = "tests.hosts.programs.forked"
    config = tmp_path / "gunicorn.conf.py"
    config.write_text("control_socket_disable = True")  # or it makes one in the home folder
    command = f"gunicorn -c {config} --preload -w 3 -k {workers} -b {address} {app}:app"
    words = [f"w{n}" for n in range(40)]

    def get(verb, words):
        def one(word):
            return requests.get(f"http://{address}/{verb}/{word}", timeout=100).json()

        with ThreadPoolExecutor(12) as threads:
            return list(threads.map(one, words))

    with Server(command, "Booting worker", tmp_path / "gunicorn.log", environment):
        pids = set()
        for _ in range(50):  # until every worker has served
            replies = get("echo", words)
            assert [reply["text"] for reply in replies] == words
            assert not any(reply["shares_a_socket"] for reply in replies)
            pids.update(reply["pid"] for reply in replies)
            if len(pids) == 3:
                break
        assert len(pids) == 3

        get("login", words)
        runs = SQLiteRunStore(tmp_path / "runs.db")
        twice = [open.request.id for open in runs.open_requests() for _ in range(2)]
        texts = [reply["text"] for reply in get("answer", twice)]
        assert sorted(filter(None, texts)) == sorted([*words, "early"])
        assert runs.unfinished() == []


def test_memory_sockets_and_threads_stay_flat(program):
    output = program("soak", str(SOAK_RUNS), timeout=240 + SOAK_RUNS / 20)
    print(output)
    _, warm, *later = map(json.loads, output.splitlines())
    assert later[-1]["runs"] == SOAK_RUNS // 10 * 10
    for held in later:
        assert held["threads"] == 1
        assert held["files"] <= warm["files"] + 1  # the one connection may be open or closed
        assert held["blocks"] < warm["blocks"] + 500
        assert held["rss_kib"] < warm["rss_kib"] + 2048
