"""The blocking port's driver, with each call awaited on an event loop in a second thread."""

from __future__ import annotations

import asyncio
import inspect
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from ...report import Json
from ..python.scripts import actions
from ..python.session import HOOKS, Session


class AsyncSession(Session):
    IS_ASYNC = True

    def __init__(self) -> None:
        super().__init__()
        self.loop = asyncio.new_event_loop()
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        self.chores: asyncio.Queue[tuple[Any, Future[Any]]] = asyncio.Queue()
        self.owner = asyncio.run_coroutine_threadsafe(self.do_chores(), self.loop)

    async def do_chores(self) -> None:
        """The MCP SDK must be closed by the task that opened it."""
        while True:
            chore, done = await self.chores.get()
            try:
                done.set_result(await chore)
            except BaseException as error:
                done.set_exception(error)

    def setup(self, step: Json) -> None:
        # The MCP SDK fails to close a server that is still sending, as after a call that timed out.
        # That server was the last run's, so the error is no fault of this one.
        with suppress(Exception):
            self.close()
        super().setup(step)

    def own(self, value: Any) -> Any:
        if not inspect.isawaitable(value):
            return value
        done: Future[Any] = Future()
        self.loop.call_soon_threadsafe(self.chores.put_nowait, (value, done))
        return done.result()

    def wait(self, value: Any) -> Any:
        async def awaited() -> Any:
            return await value

        if not inspect.isawaitable(value):
            return value
        return asyncio.run_coroutine_threadsafe(awaited(), self.loop).result()

    def call(self, function: Callable[..., Any], *args: Any, **options: Any) -> Any:
        async def on_the_loop() -> Any:  # a plain function may start a task
            value = function(*args, **options)
            return await value if inspect.isawaitable(value) else value

        return self.wait(on_the_loop())

    def iterate(self, events: Any) -> Iterator[Any]:
        try:
            while True:
                yield self.wait(events.__anext__())
        except StopAsyncIteration:
            return
        finally:
            self.wait(events.aclose())

    def new_signal(self) -> Any:
        return asyncio.Event()

    def fire(self, signal: Any) -> None:
        self.loop.call_soon_threadsafe(signal.set)

    def scripted(self, call: str, script: list[Json]) -> Callable[[Any], Any]:
        if call not in ("tool", "waitFor", *HOOKS):  # the port does not await the others
            return super().scripted(call, script)
        upcoming = actions(script)

        async def callback(given: Any) -> Any:
            action = self.begin(call, given, upcoming)
            if "sleepMs" in action:
                await asyncio.sleep(action["sleepMs"] / 1000)
            try:
                return self.finish(call, given, action)
            finally:
                if "cancel" in action:
                    await asyncio.sleep(0)  # lets the signal be set before the port goes on

        return callback

    def as_function(self, play: Callable[[Any, Any], Any]) -> Callable[..., Any]:
        async def function(ctx: Any = None, **args: Any) -> Any:
            return await play(args, ctx)

        return function


if __name__ == "__main__":
    AsyncSession().serve("python-async", version("toolnexus"), {"extras": "skills"})
