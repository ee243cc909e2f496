"""Waking a thread, where a signal may come at any instant."""

from __future__ import annotations

import threading

from ..base.errors import ignoring


class Flag(threading.Event):
    """An `Event` with no lock. A signal can leave that one held, and the clean-up then hangs."""

    def __init__(self) -> None:
        super().__init__()
        self._is_set = False
        self._bells: list[threading.Lock] = []  # one for each waiter, released to wake it

    def is_set(self) -> bool:
        return self._is_set

    def clear(self) -> None:
        self._is_set = False

    def set(self) -> None:
        self._is_set = True
        for bell in self._bells.copy():
            with ignoring(RuntimeError):  # another thread has just rung it
                bell.release()

    def wait(self, timeout: float | None = None) -> bool:
        bell = threading.Lock()
        bell.acquire()
        self._bells.append(bell)
        try:
            return self._is_set or bell.acquire(timeout=-1 if timeout is None else max(timeout, 0))
        finally:
            self._bells.remove(bell)
