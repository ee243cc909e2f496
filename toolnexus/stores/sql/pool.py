"""A process's connections to one server, lent to one thread or greenlet at a time.

A signal handler may raise at any instant, so no count is kept that an exception could leave
wrong. Callers stand in a line, the first `size` of them may go ahead, and leaving the line can be
repeated. The pool starts no thread, and a caller opens its own connection, so that it sees why
that failed.
"""

from __future__ import annotations

import os
import queue
import threading
import time
from contextlib import suppress
from typing import Callable, Generic, Protocol, TypeVar

_IDLE_S = 60  # the extra connections of a burst are closed after this long


class _Closable(Protocol):
    def close(self) -> None: ...


_Connection = TypeVar("_Connection", bound=_Closable)
_Result = TypeVar("_Result")


class Exhausted(Exception):
    """No connection came free in time."""


class Place:
    """One caller's place in a line."""

    def __init__(self, line: list[Place], size: int) -> None:
        self._line, self._size = line, size
        self._thread = threading.get_ident()
        self._bell: queue.SimpleQueue[None] | None = None  # set while the caller has to wait

    def wait(self, timeout_s: float) -> None:
        """Join the line, and return when it is this caller's turn."""
        self._line.append(self)
        give_up = time.monotonic() + timeout_s
        while self not in (first := self._line[: self._size]):
            if {place._thread for place in first} == {self._thread}:
                raise Exhausted("this thread is already using it")  # as in a signal handler
            left = give_up - time.monotonic()
            if left <= 0:
                raise Exhausted(
                    f"no connection came free in {timeout_s:g}s: the pool of {self._size} is in use"
                )
            if self._bell is None:
                self._bell = queue.SimpleQueue()  # then look again: the turn may have just come
            else:
                with suppress(queue.Empty):
                    self._bell.get(timeout=left)
        self._bell = None

    def leave(self) -> None:
        """Leave the line, and wake whoever may now go ahead."""
        if self in self._line:
            self._line.remove(self)
        for place in self._line[: self._size]:
            if (bell := place._bell) is not None:
                bell.put(None)


class _Process(Generic[_Connection]):
    def __init__(self) -> None:
        self.line: list[Place] = []
        self.idle: list[tuple[_Connection, float]] = []  # with the time of its last use


class Pool(Generic[_Connection]):
    """Holds up to `size` connections, which are opened as they are needed."""

    def __init__(self, size: int, timeout_s: float) -> None:
        self._size, self._timeout_s = size, timeout_s
        # By process id. A forked child that used its parent's sockets would mix up their replies.
        self._processes: dict[int, _Process[_Connection]] = {}

    def use(
        self, work: Callable[[_Connection], _Result], connect: Callable[[], _Connection]
    ) -> _Result:
        """Call `work` with a connection, from `connect` if none is idle. If it raises, close that.

        The pool does not keep `connect`. That would make a cycle with its owner, and a store that
        was dropped would hold its connections until the garbage collector next ran.

        Raises:
            Exhausted: Others kept every connection for `timeout_s`.
        """
        process = self._process()
        place = Place(process.line, self._size)
        try:
            try:
                place.wait(self._timeout_s)
                return _lend(process, work, connect)
            finally:
                place.leave()
        except BaseException:
            place.leave()  # the exception may have cut the first one short
            raise

    def close(self) -> None:
        """Close this process's connections: the idle ones now, and the others as they return."""
        process = self._process()
        idle, process.idle = process.idle, []
        while connection := _pop(idle, -1):
            connection.close()

    def _process(self) -> _Process[_Connection]:
        pid = os.getpid()
        return self._processes.get(pid) or self._processes.setdefault(pid, _Process())


def _lend(
    process: _Process[_Connection],
    work: Callable[[_Connection], _Result],
    connect: Callable[[], _Connection],
) -> _Result:
    idle = process.idle
    connection = _pop(idle, -1) or connect()
    try:
        result = work(connection)
    except BaseException:
        connection.close()
        raise
    now = time.monotonic()
    for _, last_used in idle[:1]:
        if last_used < now - _IDLE_S and (spare := _pop(idle, 0)):
            spare.close()
    if idle is process.idle:
        idle.append((connection, now))
    else:
        connection.close()
    return result


def _pop(idle: list[tuple[_Connection, float]], index: int) -> _Connection | None:
    try:
        return idle.pop(index)[0]
    except IndexError:
        return None
