"""Threads, and waits that end when a run is cancelled or out of time."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from threading import RLock, Thread
from typing import Callable

from ...base.clock import Deadline

POLL_SECONDS = 0.05  # how soon a wait notices its `cancel`


def background(work: Callable[..., object], *args: object) -> Thread:
    """Start a thread that sees the caller's context variables, as a header function may need."""
    thread = Thread(target=copy_context().run, args=(work, *args), name="mcp", daemon=True)
    thread.start()
    return thread


@contextmanager
def holding(lock: RLock, deadline: Deadline) -> Iterator[None]:
    """Hold a lock, but give up on getting it when the deadline passes."""
    try:  # which comes first, since a signal handler may raise just after the lock is taken
        while not lock.acquire(timeout=POLL_SECONDS):
            deadline.check()
        yield
    finally:
        if lock._is_owned():  # type: ignore[attr-defined]
            lock.release()
