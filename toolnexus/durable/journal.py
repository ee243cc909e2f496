"""One worker's hold on one stored run.

Each write appends an entry at the next position, and a store takes only one entry at a position.
So of several workers who read the same record only one can write, and once another has written,
this one never can again. Everything that happens only once rests on that. The lease is merely a
courtesy, which keeps others from taking a run from a worker that is still at it.
"""

from __future__ import annotations

import os
import threading
from contextlib import suppress
from typing import Any, cast

from ..base.errors import RunBusy
from ..base.heartbeat import SHORT_LEASE_S, keep_alive, let_go
from ..base.version import FORMAT_VERSION
from ..loop.scope import Route
from ..run.queries import open_requests
from ..run.record import RUN_KEYS, Run
from ..stores.entries import damaged, replay, seal, to_text
from ..stores.runs import RunStore, RunSummary
from .changes import copy_run, update_copy

_RENEW_AFTER_S = 1


class Journal:
    """Writes what happens to `run` to the store. Made directly, it is for a run not yet stored."""

    def __init__(self, store: RunStore, run: Run) -> None:
        self.run = run
        self.has_written = False
        self._store = store
        self._holder = os.urandom(8).hex()
        self._lock = threading.RLock()  # re-entrant, for the reason that `ProcessLock` gives
        # What the store holds. `_stored` is None if the next entry must be the whole record.
        self._stored: Run | None = None
        self._length = 0
        self._indexed_requests = 0
        self._has_open_requests = True
        # A write that fails, or that a signal cuts off, may or may not have reached the store.
        self._is_in_doubt = False
        self._has_missed_changes = False  # so the next write must look at the whole run
        self._progress_at = 0.0
        self._is_beating = False

    @classmethod
    def open(cls, store: RunStore, run_id: str, entries: list[str] | None = None) -> Journal | None:
        """Read a stored run, from its `entries` if they are at hand. None if there is none."""
        entries = store.load(run_id) if entries is None else entries
        if not entries:
            return None
        run, is_current = _read(entries, run_id)
        journal = cls(store, run)
        journal._stored = copy_run(run) if is_current else None
        journal._has_missed_changes = True  # a claim changes it anywhere
        journal._length, journal._indexed_requests = len(entries), len(run["requests"])
        return journal

    def check_free(self) -> None:
        """Raise `RunBusy` if a worker held the run when it was read."""
        seconds = self.run["lease_until"] - self._store.clock.now()
        if seconds > 0:
            raise RunBusy(
                f"another worker holds run {self.run['id']}, for {seconds:.0f}s more unless it "
                "finishes or renews; try again"
            )

    def write(self, route: Route | None = (), *, hold: bool = True) -> None:
        """Store what changed along the route, or with None only `seen`; renew the lease, or end it.

        Raises:
            RunBusy: Another worker has written since this one read the run.
            StoreError: The write may or may not have been stored.
        """
        with self._lock:
            self._read_back_if_in_doubt()
            if route is not None and self._has_missed_changes:
                route = ()
            had_missed, self._has_missed_changes = self._has_missed_changes, True
            self._progress_at = self._store.clock.now()
            if hold and self._store.heartbeat and not self._is_beating:
                self._is_beating = self._store.lease_s > SHORT_LEASE_S and keep_alive(self)
            self._append(route, self._lease() if hold else 0)
            self._has_missed_changes = had_missed and route != ()
        if not hold:
            self.stop_beating()

    def keep_lease(self) -> None:
        """Note progress that has nothing to store, and renew a lease that is getting old."""
        if self._store.clock.now() - self._progress_at > _RENEW_AFTER_S:
            self.write(None)

    def beat(self) -> None:
        """Renew a short lease, from the heartbeat's thread. The run itself is not looked at."""
        if self._lock.acquire(blocking=False):  # otherwise a write is renewing it at this moment
            try:
                if self._is_beating and self._is_held() and self._lease() > self._store.clock.now():
                    self._append(None, self._lease())
            finally:
                self._lock.release()

    def stop_beating(self) -> None:
        """Let a short lease run out."""
        self._is_beating = False
        let_go(self)

    def release(self) -> None:
        """After a failure, give the lease up, if this worker has it, so that another may go on.

        In the middle of a turn its calls are stored too, so that a result whose own write was cut
        off is not lost. Otherwise the run goes on from its last result, and asks the model again.
        """
        with self._lock:
            if self._is_held():
                self._append(
                    () if self.run["status"] == "running" and self.run["calls"] else None, 0
                )

    def has_let_go(self) -> bool:
        """Whether this worker's last write ended its lease."""
        with self._lock:
            return not self._is_held() and self._length > 0

    def delete(self) -> None:
        """Remove a run that has ended. Where the store cannot, it is stored as ended instead."""
        with self._lock, suppress(NotImplementedError):
            self._read_back_if_in_doubt()
            self._is_in_doubt = True
            if self._length and not self._store.delete(self.run["id"], self._length):
                raise self._taken_over()
            self.stop_beating()
            return
        self.write(hold=False)

    def _lease(self) -> float:
        """A worker keeps its run for `lease_s` after its last progress, but only while it lives."""
        longest = self._progress_at + self._store.lease_s
        return (
            min(longest, self._store.clock.now() + SHORT_LEASE_S) if self._is_beating else longest
        )

    def _is_held(self) -> bool:
        self._read_back_if_in_doubt()
        stored = self._stored
        return bool(stored and stored["holder"] == self._holder and stored["lease_until"])

    def _append(self, route: Route | None, lease_until: float) -> None:
        self._is_in_doubt = True
        hold = {"holder": self._holder, "lease_until": lease_until, "seen": self.run["seen"]}
        run: Any = self._stored
        if run is None:
            run = self._stored = data = copy_run(self.run)
        else:
            data = [] if route is None else list(update_copy(run, self.run, route, []))
            data += [["set", [key], new] for key, new in hold.items() if new != run[key]]
        run.update(hold)
        # Only a write of the whole run can open a request, so most writes need not look for any.
        requests = open_requests(run) if self._has_open_requests or route == () else []
        summary = RunSummary(
            run["id"],
            # A closing run is listed, for the next ask to find, but no sweep takes it for stalled.
            "pending" if run["status"] == "closing" else run["status"],
            run["conversation"],
            requests,
            lease_until,
            self._store.clock.now(),
            run["context"] or None,
        )
        new_ids = run["requests"][self._indexed_requests :]
        if not self._store.append(summary, self._length, seal(to_text(data)), new_ids):
            raise self._taken_over()
        self._length, self._indexed_requests = self._length + 1, len(run["requests"])
        self._has_open_requests, self._is_in_doubt = bool(requests), False
        self.has_written = True

    def _read_back_if_in_doubt(self) -> None:
        """Learn from the store whether the last write reached it."""
        if not self._is_in_doubt:
            return
        entries = self._store.load(self.run["id"])
        stored = _read(entries, self.run["id"])[0] if entries else None
        if stored["holder"] != self._holder if stored else self._length:
            raise self._taken_over()
        self._stored, self._length = stored, len(entries)
        self._indexed_requests = len(stored["requests"]) if stored else 0
        self._has_open_requests, self._is_in_doubt = True, False

    def _taken_over(self) -> RunBusy:
        return RunBusy(f"another worker has taken over run {self.run['id']}")


def _read(entries: list[str], run_id: str) -> tuple[Run, bool]:
    """A stored run in the present format, and whether it was stored in that format."""
    record = replay(entries, run_id)
    is_current = record.get("version") == FORMAT_VERSION
    try:
        if not is_current:
            from ..run.upgrade import upgrade

            record = dict(upgrade(record))
        if missing := RUN_KEYS - record.keys():
            raise KeyError(min(missing))
    except (LookupError, TypeError) as error:
        raise damaged(run_id, f"it lacks {error}") from None
    return cast(Run, record), is_current
