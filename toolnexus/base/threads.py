"""Threads and locks, where no thread may be allowed, and a signal or a fork may come any time."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable

from .errors import interruption_in


def start_thread(work: Callable[[], object], name: str | None = None) -> threading.Thread | None:
    """Start a daemon thread. None means that the system refused, so `work` has not run."""
    thread = threading.Thread(target=work, name=name, daemon=True)
    try:
        thread.start()
    except Exception as error:
        # `start` can turn a signal's exception into a KeyError or a RuntimeError. The thread may
        # then be running, and its work must not be done twice.
        if interruption := interruption_in(error):
            raise interruption from None
        if not isinstance(error, RuntimeError):
            raise
        return None
    return thread


class ProcessLock:
    """Call it to get this process's lock, which no fork can leave held by a missing thread.

    It is re-entrant, as every lock must be that the main thread takes in a `with`. Before Python
    3.10 a signal can make `with` skip the release, and that thread would then wait for itself.
    """

    def __init__(self) -> None:
        self._locks: dict[int, threading.RLock] = {}

    def __call__(self) -> threading.RLock:
        pid = os.getpid()
        return self._locks.get(pid) or self._locks.setdefault(pid, threading.RLock())
