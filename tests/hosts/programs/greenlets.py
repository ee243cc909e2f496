"""200 greenlets on one client, under gevent's monkey patching."""
# ruff: noqa: E402

from gevent import monkey

monkey.patch_all()

import threading

import gevent
import pytest

from toolnexus import RunCancelled

from .common import answer, durable, make_client, streamed, toolkit

client = make_client(**durable())
WORDS = [f"w{n}" for n in range(200)]


def each(job, items=WORDS):
    greenlets = [gevent.spawn(job, item) for item in items]
    gevent.joinall(greenlets, raise_error=True)
    return [greenlet.value for greenlet in greenlets]


# All wait on the model at once, and each gets its own reply.
assert each(lambda word: client.run(f"gather {word}", toolkit).text) == WORDS
assert each(lambda word: streamed(client.stream(f"gather {word}", toolkit))) == WORDS

# Read-only calls overlap.
assert each(lambda word: client.run(f"meet {word}", toolkit).text.split()) == [
    [word] * 3 for word in WORDS
]

# Asks on a shared conversation take turns, and none is lost.
each(lambda word: client.ask(f"echo {word}", toolkit, id=word[-1]))
saved = [message for digit in "0123456789" for message in client.store.get(digit)]
assert sorted(m["content"] for m in saved if m["role"] == "tool") == sorted(WORDS)

# Each halt is answered by two greenlets, and one wins.
ids = each(lambda word: client.ask(f"login {word}", toolkit, id=word).pending.id)
texts = each(lambda id: answer(client, id), [id for id in ids for _ in range(2)])
assert list(filter(None, texts)) == WORDS
assert client.runs.unfinished() == []

# Our `cancel`, gevent's timeout and a kill each end a wait, and free the conversation.
cancel = threading.Event()
gevent.spawn_later(0.05, cancel.set)
with pytest.raises(RunCancelled):
    client.ask("hang on", toolkit, id="stopped", cancel=cancel)
with pytest.raises(gevent.Timeout), gevent.Timeout(0.05):
    client.ask("hang on", toolkit, id="stopped")
victim = gevent.spawn(client.ask, "hang on", toolkit, id="stopped")
gevent.sleep(0.05)
victim.kill()
assert client.ask("echo free", toolkit, id="stopped").text == "free"
