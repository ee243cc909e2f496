"""One background thread that tells other processes that this one is still alive.

A lease has to outlast the slowest tool, so by itself it lets a dead worker block its user for
minutes. With a heartbeat, a holder takes a short lease instead, and this thread renews it.
"""

from __future__ import annotations

import os
import threading
import time
from contextlib import suppress
from typing import Protocol
from weakref import ref

from .threads import start_thread

SHORT_LEASE_S = 20
_BEAT_S = 5  # so three beats in a row may fail before a short lease runs out
_TICK_S = 0.5


class Holder(Protocol):
    """Something that holds a short lease."""

    def beat(self) -> None:
        """Renew the lease. Called on the heartbeat's thread; an exception skips one beat."""


class _Heart:
    def __init__(self) -> None:
        # The references are weak, so that a holder which was dropped stops being renewed.
        self.due: dict[ref[Holder], float] = {}
        self.is_beating = False
        self.lock = threading.RLock()

    def run(self) -> None:
        while True:
            time.sleep(_TICK_S)
            with self.lock:
                if not self.due:
                    self.is_beating = False
                    return
            for key, due in self.due.copy().items():
                if due <= time.monotonic():
                    self._beat(key)

    def _beat(self, key: ref[Holder]) -> None:
        holder = key()
        if self.due.pop(key, None) is not None and holder is not None:
            self.due[key] = time.monotonic() + _BEAT_S
            with suppress(Exception):
                holder.beat()


_hearts: dict[int, _Heart] = {}  # by process id: a forked child holds none of its parent's leases


def keep_alive(holder: Holder) -> bool:
    """Call `holder.beat()` every few seconds, until `let_go` or until the holder is dropped.

    Returns:
        False if this process may start no thread. The holder then needs a long lease.
    """
    heart = _hearts.get(os.getpid()) or _hearts.setdefault(os.getpid(), _Heart())
    with heart.lock:
        heart.is_beating = heart.is_beating or bool(start_thread(heart.run, "toolnexus heartbeat"))
        if not heart.is_beating:
            return False
        heart.due[ref(holder)] = time.monotonic() + _BEAT_S
    return True


def let_go(holder: Holder) -> None:
    """Stop the holder's beats. One that is under way may still arrive. This takes no lock."""
    if heart := _hearts.get(os.getpid()):
        heart.due.pop(ref(holder), None)
