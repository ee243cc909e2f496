"""Streams that their reader has dropped, and keeping their clean-up out of the garbage collector.

A stream that is dropped inside a reference cycle is closed by the collector, which can run at any
allocation, even while this same thread holds the lock that the clean-up needs. So clean-up that
finds itself inside the collector is put off, and done on another thread or by the next run.
"""

from __future__ import annotations

import _thread
import atexit
import gc
import os
import sys
import threading
from collections import deque
from collections.abc import Callable

from .errors import ignoring, is_interruption
from .logs import logger

# For each stream under way, the ids of its run and its conversation. It holds no reference to the
# stream, which could then never be collected.
held_by_streams: dict[object, tuple[str, str | None]] = {}

_put_off: deque[Callable[[], object]] = deque()
_catching_up: dict[int, threading.RLock] = {}  # by process, since a fork may inherit a held lock


def when_safe(clean_up: Callable[[], object]) -> None:
    """Do the clean-up now or, if this is the collector, as soon as possible outside it."""
    if sys.exc_info()[0] is not GeneratorExit or sys.is_finalizing() or not _is_collecting():
        clean_up()
        return
    _catching_up.setdefault(os.getpid(), threading.RLock())
    _put_off.append(clean_up)
    with ignoring(RuntimeError):  # no thread may start, so the next run will do it
        _thread.start_new_thread(catch_up, ())  # unlike Thread.start, this waits for no lock


def _is_collecting() -> bool:
    """The collector does not start while it is running, so ask for its cheapest pass and see.

    `gc.callbacks` could tell too. But a signal that arrives during a collection would be handled
    inside the callback, where Python discards exceptions, so the host would lose its Ctrl-C.
    """
    before = gc.get_stats()
    gc.collect(0)
    return gc.get_stats() == before


def catch_up() -> None:
    """Finish all the clean-up that has been put off, or wait for the thread that is doing so."""
    if _catching_up and (lock := _catching_up.get(os.getpid())):
        with lock:
            while _put_off:
                try:
                    _put_off.popleft()()
                except Exception as error:
                    if is_interruption(error):
                        raise
                    logger().exception("the clean-up of a dropped stream failed")


def free_if_dropped(id: str) -> None:
    """Free a run or conversation that a dropped stream holds. An idle process might never do so."""
    if any(id in held for held in held_by_streams.copy().values()):
        gc.collect()
        catch_up()


# Python would otherwise freeze the clean-up's thread at exit, unsaved and holding a connection.
atexit.register(catch_up)
if hasattr(os, "register_at_fork"):  # what the parent put off is the parent's to do
    os.register_at_fork(after_in_child=_put_off.clear)
