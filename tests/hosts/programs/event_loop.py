"""Blocking calls from inside a running event loop, as in a notebook."""

import asyncio
import threading

import pytest

from toolnexus import RunCancelled

from .common import answer, durable, make_client, streamed, toolkit

client = make_client(**durable())


async def main():
    assert client.run("echo run", toolkit).text == "run"
    assert streamed(client.stream("echo stream", toolkit)) == "stream"
    assert client.run("meet up", toolkit).text == "up up up"
    assert answer(client, client.ask("login back", toolkit, id="a").pending.id) == "back"

    # From a thread, the loop stays free: here, to cancel the run.
    cancel = threading.Event()
    asyncio.get_running_loop().call_later(0.05, cancel.set)
    with pytest.raises(RunCancelled):
        await asyncio.to_thread(client.run, "hang on", toolkit, cancel=cancel)


asyncio.run(main())
