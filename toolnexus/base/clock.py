"""Time and chance, behind one object that a test can replace, and a run's deadline."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

from .errors import RunCancelled, RunTimeout

T = TypeVar("T")


def _base36(number: int) -> str:
    digits = ""
    while number:
        number, digit = divmod(number, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return digits or "0"


class Clock:
    """The real clock. Override any method to make a test instant or repeatable."""

    def now(self) -> float:
        """Seconds since the epoch, for expiry and leases."""
        return time.time()

    def monotonic(self) -> float:
        """Seconds from any fixed moment, for time limits and metrics."""
        return time.monotonic()

    def sleep(self, seconds: float, cancel: threading.Event | None = None) -> None:
        """Wait for `seconds`, or until `cancel` is set."""
        if cancel is None:
            time.sleep(seconds)
        else:
            cancel.wait(seconds)

    def jitter(self) -> float:
        """A random number from 0 up to 1."""
        return os.urandom(1)[0] / 256

    def run_id(self) -> str:
        """A new run's id."""
        return "run-" + os.urandom(16).hex()

    def request_id(self) -> str:
        """A new request's id. It is enough to answer the request, so it must not be guessable."""
        secret = int.from_bytes(os.urandom(16), "big")
        return f"pnd-{_base36(int(self.now() * 1000))}-{_base36(secret)}"


REAL_CLOCK = Clock()

# The clock of the run whose tool or hook is running, from which `pending()` takes a request's id.
CURRENT_CLOCK = ContextVar("clock", default=REAL_CLOCK)


def call_with_clock(clock: Clock, function: Callable[..., T], *args: object) -> T:
    """Call a tool or a hook, with `clock` as the current one."""
    token = CURRENT_CLOCK.set(clock)
    try:
        return function(*args)
    finally:
        CURRENT_CLOCK.reset(token)


class Deadline:
    """The two things that end a run early: its time budget and its `cancel` event."""

    def __init__(
        self,
        timeout_ms: float | None = None,
        cancel: threading.Event | None = None,
        clock: Clock = REAL_CLOCK,
    ) -> None:
        self.timeout_ms = timeout_ms
        self.cancel = cancel
        self.clock = clock
        self._end = None if timeout_ms is None else clock.monotonic() + timeout_ms / 1000

    def remaining(self) -> float | None:
        """Seconds left, or None when there is no budget."""
        return None if self._end is None else max(0.0, self._end - self.clock.monotonic())

    def check(self) -> None:
        """Raise `RunCancelled` or `RunTimeout` if the run must end."""
        if self.cancel is not None and self.cancel.is_set():
            raise RunCancelled("run cancelled")
        if self._end is not None and self.remaining() == 0:
            raise RunTimeout(f"run timeout after {self.timeout_ms}ms")

    def sleep(self, seconds: float) -> None:
        """Wait, but not past the deadline."""
        remaining = self.remaining()
        self.clock.sleep(seconds if remaining is None else min(seconds, remaining), self.cancel)
        self.check()
