"""Run jobs side by side, with the caller's thread as one of the workers."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from contextvars import copy_context
from typing import Callable


def overlap(job: Callable[[int], None], items: Iterable[int], limit: int) -> None:
    """After a failure no more jobs start, and the earliest item's exception is raised."""
    queue = deque(items)
    failures: dict[int, BaseException] = {}
    context = copy_context()

    def work(caught: type[BaseException]) -> None:
        with suppress(IndexError):
            while True:
                item = queue.popleft()
                try:
                    context.copy().run(job, item)
                except caught as failure:
                    failures[item] = failure
                    queue.clear()

    threads = []
    try:
        with suppress(RuntimeError):  # no more threads may start: those that did share the work
            for _ in range(min(limit, len(queue)) - 1):
                thread = threading.Thread(target=work, args=(BaseException,), daemon=True)
                thread.start()
                threads.append(thread)
        work(Exception)  # Ctrl-C goes straight up, without waiting for the others
        for thread in threads:
            thread.join()
    finally:
        queue.clear()
    if failures:
        raise failures[min(failures)]
