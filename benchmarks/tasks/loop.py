"""Runs of the tool-calling loop, on any library."""

import os
import time

from ..script import answer_of, expect, make_functions, prompt_for
from ..worker import proc_figure, settled


async def cold(bench):
    functions, called = make_functions(3, is_async=bench.peer.ASYNC)
    agent = await settled(bench.peer.agent(bench.url, functions, False))
    text = await settled(agent(prompt_for()))
    wall = 1000 * (time.time() - float(os.environ["STARTED_AT"]))
    expect(text == answer_of(2) and called == ["0"], "wrong answer")
    return {"wall": wall, "memory": proc_figure("status", "VmHWM") / 1024}


async def run(
    bench, turns=2, calls=1, tools=3, words=2, output=20, sleep_ms=0, stream=False, tls=False, **own
):
    """`own` holds client options, for this package only."""
    functions, called = make_functions(tools, output, sleep_ms, bench.peer.ASYNC)
    url = bench.tls_url if tls else bench.url
    agent = await settled(bench.peer.agent(url, functions, stream, **own))

    def step_of(turns, words):
        prompt, answer = prompt_for(turns, calls, tools, words), answer_of(words)

        async def step():
            called.clear()
            expect(await settled(agent(prompt)) == answer, "loses text")
            expect(len(called) == (turns - 1) * calls, "wrong calls")

        return step

    return await bench.time(step_of(turns, words), warm_up=step_of(min(turns, 2), 2))


async def crowd(bench, workers, runs, latency_ms):
    """Threads, or tasks for an async library, that share one client."""
    functions, called = make_functions(3, is_async=bench.peer.ASYNC)
    agent = await settled(bench.peer.agent(bench.url, functions, False))
    prompt = prompt_for(latency_ms=latency_ms)

    async def on_tasks(runs):
        import asyncio

        async def work():
            return [await agent(prompt) for _ in range(runs)]

        return await asyncio.gather(*[work() for _ in range(workers)])

    def on_threads(runs):
        return list(pool.map(lambda _: [agent(prompt) for _ in range(runs)], range(workers)))

    async def step(runs=runs):
        called.clear()
        texts = await settled((on_tasks if bench.peer.ASYNC else on_threads)(runs))
        expect(texts == [[answer_of(2)] * runs] * workers, "wrong answer")
        expect(len(called) == workers * runs, "wrong calls")

    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(workers) as pool:
        return await bench.time(step, warm_up=lambda: step(1))
