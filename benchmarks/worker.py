"""One sample: a fresh process runs one task on one library, and prints its figures as JSON.

Tasks are coroutines, so that one text serves blocking and async libraries. This file imports
little, because the cold start is timed through it.
"""

import gc
import json
import sys
import time
from importlib import import_module

from .script import WrongResult


async def settled(value):
    return await value if hasattr(value, "__await__") else value


def proc_figure(file, name):
    with open(f"/proc/self/{file}") as lines:
        return next(int(line.split()[1]) for line in lines if line.startswith(name))


class Bench:
    """What a task is given: the library, the stub's addresses, and a stopwatch."""

    def __init__(self, peer, url, tls_url, seconds):
        self.peer = import_module(f".peers.{peer}", __package__)
        self.url, self.tls_url, self._seconds = url, tls_url, seconds

    async def time(self, step, warm_up=None):
        """Milliseconds for one step: the mean of as many as fit in the time, after a warm-up."""
        await settled((warm_up or step)())
        gc.collect()  # or a library may be charged for the garbage of its imports
        count, wall, cpu = 0, time.perf_counter(), time.process_time()
        while not count or time.perf_counter() - wall < self._seconds:
            await settled(step())
            count += 1
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        return {"wall": 1000 * wall / count, "cpu": 1000 * cpu / count}


def finish(work, is_async):
    if is_async:
        import asyncio

        return asyncio.run(work)
    try:
        work.send(None)  # a blocking library never suspends it
    except StopIteration as end:
        return end.value


def main(task, arguments, **setting):
    bench = Bench(**setting)
    module, name = task.split(".")
    function = getattr(import_module(f".tasks.{module}", __package__), name)
    try:
        figures = finish(function(bench, **arguments), bench.peer.ASYNC)
    except WrongResult as flaw:
        figures = {"wrong": str(flaw)}
    print(json.dumps(figures))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
