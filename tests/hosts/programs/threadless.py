"""A process in which the system refuses every thread. Runs the checks that it is given."""

import signal
import sys
import threading

import pytest

from toolnexus import RunCancelled, RunTimeout
from toolnexus.testing import ScriptedModel

from .common import answer, durable, make_client, streamed, toolkit

# No stack of this size can be mapped. Unlike RLIMIT_NPROC, that holds for root too.
threading.stack_size(1 << 60)
with pytest.raises(RuntimeError, match="can't start new thread"):
    threading.Thread(target=print).start()


def runs():
    client = make_client(timeout_ms=100_000, **durable())
    assert client.run("echo run", toolkit, cancel=threading.Event()).text == "run"
    assert streamed(client.stream("echo stream", toolkit)) == "stream"
    assert client.run("look up", toolkit).text == "up up up"
    halted = client.ask("login back", toolkit, id="a")
    assert answer(make_client(**durable()), halted.pending.id) == "back"


def timeout():
    with pytest.raises(RunTimeout):
        make_client(timeout_ms=50).run("hang on", toolkit)


def cancel():
    event = threading.Event()
    signal.signal(signal.SIGALRM, lambda *_: event.set())
    client = make_client()
    client.run("echo warm", toolkit)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    with pytest.raises(RunCancelled):
        client.run("hang on", toolkit, cancel=event)


def in_process():
    client = ScriptedModel(lambda body: "one two").client(timeout_ms=100_000)
    assert client.run("Count").text == "one two"
    assert client.ask("Count", on_text=len).text == "one two"
    assert streamed(client.stream("Count")) == "one two"


for check in sys.argv[1:]:
    globals()[check]()
