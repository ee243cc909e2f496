"""Running calls side by side, while all of the loop's own code stays on the caller's thread.

Each call is a generator, and they are stepped in turn. Only the slow part of one goes to another
thread: a tool that is safe to overlap, or a nested run's model call with its `before_llm`.
Meanwhile its generator yields None. So the record needs no lock, and the other hooks, the stores
and all other tools run on the caller's thread, inside whatever transaction it has open. The
context manager that `around_tool` returns is entered on the tool's thread.
"""

from __future__ import annotations

import queue
import threading
from collections import deque
from contextlib import suppress
from contextvars import Context, copy_context
from functools import partial
from typing import Callable, TypeVar

from ..base.errors import is_interruption
from ..base.threads import start_thread
from .place import Place
from .scope import Scope, Steps

T = TypeVar("T")

_POLL_S = 0.05  # a nested run may also wait for something that wakes nobody


class Threads:
    """The threads that do the slow parts of one batch, as the caller's thread sees them."""

    def __init__(self) -> None:
        # A bare lock and a SimpleQueue, since a signal inside the code of an Event or a Queue can
        # leave that stuck for good.
        self._asleep = threading.Lock()
        self._asleep.acquire()
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._started: list[threading.Thread] = []
        self._busy = 0

    def do(self, job: Callable[[], T]) -> Steps[T]:
        """Do the job on another thread, in the caller's context, and yield meanwhile."""
        returned: list[T] = []
        raised: list[BaseException] = []

        def work() -> None:
            try:
                returned.append(job())
            except BaseException as error:
                raised.append(error)
            with suppress(RuntimeError):  # another thread has woken the caller already
                self._asleep.release()

        if self._busy == len(self._started):
            if (thread := start_thread(self._serve)) is None:
                return job()
            self._started.append(thread)
        self._busy += 1
        self._jobs.put(partial(copy_context().run, work))
        while not returned and not raised:
            yield None
        self._busy -= 1
        if raised:
            raise raised[0]
        return returned[0]

    def _serve(self) -> None:
        for work in iter(self._jobs.get, None):
            work()
        self._jobs.put(None)  # for the next thread

    def wait(self) -> None:
        """Sleep until a job has finished, or for a moment."""
        self._asleep.acquire(timeout=_POLL_S)

    def close(self) -> None:
        """Have each thread end once its job is done. This waits for nothing."""
        self._jobs.put(None)

    def join(self) -> None:
        """Wait until the threads have ended, after `close`."""
        for thread in self._started:
            thread.join()


def side_by_side(
    attempt: Callable[[Place], Steps[None]], places: list[Place], scope: Scope
) -> Steps[None]:
    """Attempt each call, at most `max_tool_concurrency` at once.

    After a failure no more begin. Those under way are seen through, so that their results are
    kept, and then the earliest call's exception is raised. Ctrl-C and its like wait for nothing.
    """
    threads = scope.threads or Threads()
    ahead = deque(enumerate(places))
    active: dict[int, tuple[Context, Steps[None]]] = {}
    failures: dict[int, Exception] = {}
    try:
        while ahead or active:
            while ahead and len(active) < scope.max_tool_concurrency:
                order, place = ahead.popleft()
                place.scope = scope._replace(threads=threads)
                active[order] = copy_context(), attempt(place)
            before = len(active)
            for order, (context, steps) in list(active.items()):
                try:
                    context.run(next, steps)
                except StopIteration:
                    del active[order]
                except Exception as failure:
                    del active[order]
                    if is_interruption(failure):
                        raise
                    failures[order] = failure
                    ahead.clear()
            if len(active) < before:
                continue
            if scope.threads:
                yield None  # this is a nested run among others, which may have something to do
            else:
                threads.wait()
    finally:
        if not scope.threads:
            threads.close()
        for context, steps in active.values():
            context.run(steps.close)
    if not scope.threads:
        threads.join()
    for place in places:  # after an answer it may run alone, with nobody to take its Nones
        place.scope = scope
    if failures:
        raise failures[min(failures)]
