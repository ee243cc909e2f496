"""The contract of a run store, and what every store gets from it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ..base.checks import check_number
from ..base.clock import REAL_CLOCK, Clock
from ..base.errors import StoreError, UsageError
from ..base.types import JSONObject

UNFINISHED = ("running", "pending")

if TYPE_CHECKING:
    from ..base.events import HistoryEntry
    from .conversations import ConversationStore
    from .open_requests import OpenRequest


class RunSummary(NamedTuple):
    """What a store must know of a run without reading its entries.

    Attributes:
        run_id: The run's id.
        status: `running` or `pending` while unfinished; then `done`, `incomplete` or `closed`.
        conversation: The id of the conversation that the run belongs to, or None.
        requests: The requests that are waiting for an answer, in their wire form.
        lease_until: A worker holds the run until this time, in seconds since the epoch.
        updated_at: The time of the last write.
        context: The JSON that the run was given as `context=`, or None.
    """

    run_id: str
    status: str
    conversation: str | None
    requests: list[JSONObject]
    lease_until: float
    updated_at: float
    context: Any = None


class RunStore(ABC):
    """Keeps runs, each as a list of text entries that only grows.

    A store of your own needs the five abstract methods. It treats entries as opaque, allows any
    text as an id, and raises `StoreError` when it fails. `check_run_store`, in
    `toolnexus.testing.store_contract`, tests one.

    Args:
        lease_s: How long a worker may go between two writes before another may take its run over.
        clock: The source of time for leases and purges.

    Attributes:
        heartbeat: Whether workers take a short lease and renew it from a background thread, so
            that a dead worker's run is free in seconds. `append` must then be safe to call from
            that thread.
        conversations: A conversation store in the same database, or None. A client that is given
            no `store=` uses it.
        unknown_request_hint: Text to add to an `UnknownRequest`, on why this store may lack a run.

    Raises:
        UsageError: `lease_s` is not a number above 0.
    """

    heartbeat = False
    conversations: ConversationStore | None = None
    unknown_request_hint = ""

    def __init__(self, lease_s: float = 600, clock: Clock = REAL_CLOCK) -> None:
        check_number(lease_s, "lease_s", whole=False)
        if not lease_s:
            raise UsageError("lease_s must be more than 0: longer than your slowest tool takes")
        self.lease_s = lease_s
        self.clock = clock

    @abstractmethod
    def load(self, run_id: str) -> list[str]:
        """Return all the entries of `run_id` in order, or an empty list if it is unknown.

        Raises:
            StoreError: The store failed.
        """

    @abstractmethod
    def append(
        self, summary: RunSummary, position: int, entry: str, request_ids: Sequence[str]
    ) -> bool:
        """Add an entry to a run, unless another worker has written first.

        Every guarantee rests on this compare-and-set. It must be atomic among all the processes
        that share the store, and durable by the time that it returns.

        Args:
            summary: Names the run, and replaces its summary.
            position: How many entries the run must have now. 0 makes a new run.
            entry: ASCII text.
            request_ids: New ids by which `find` must know the run.

        Returns:
            True if all of it was stored. False, with nothing changed, if the run has another
            number of entries.

        Raises:
            StoreError: The store failed.
        """

    @abstractmethod
    def find(self, request_id: str) -> list[str]:
        """Return the ids of the runs that have, or once had, the request `request_id`.

        Raises:
            StoreError: The store failed.
        """

    @abstractmethod
    def unfinished(self, conversation: str | None = None) -> list[RunSummary]:
        """List the running and pending runs, least recently written first.

        Args:
            conversation: If given, only the runs of this conversation are listed.

        Raises:
            StoreError: The store failed.
        """

    @abstractmethod
    def delete_before(self, time: float, unfinished: bool) -> int:
        """Delete old runs, but never one that a worker holds. `purge` is built on this.

        Args:
            time: Runs that were last written by then are deleted.
            unfinished: Whether running and pending runs are deleted too.

        Returns:
            How many runs were deleted.

        Raises:
            StoreError: The store failed.
        """

    def load_by_request(self, request_id: str) -> dict[str, list[str]]:
        """Do `find(request_id)` and then `load`. A store may override this to save a round trip.

        Returns:
            By run id, the entries of the run that has, or once had, a request with this id. If
            several runs share the id, as they may if a tool chose it, each has an empty list.

        Raises:
            StoreError: The store failed.
        """
        found = self.find(request_id)
        return {run_id: self.load(run_id) if len(found) == 1 else [] for run_id in found}

    def delete(self, run_id: str, position: int) -> bool:
        """Delete a run, unless another worker has written to it. A store need not have this.

        Args:
            run_id: The run.
            position: How many entries the run must have now.

        Returns:
            Whether the run was deleted.

        Raises:
            NotImplementedError: The store cannot delete one run. A run that is no longer needed
                is then stored as finished, and stays until a purge.
            StoreError: The store failed.
        """
        raise NotImplementedError(f"{type(self).__name__} cannot delete one run")

    def forget(self, conversation_id: str) -> None:
        """Erase every run of a conversation, and its messages if this store has them, all at once.

        Args:
            conversation_id: The conversation. An unknown one is not an error.

        Raises:
            RunBusy: A worker holds one of its runs. Nothing was erased.
            StoreError: The store failed, or has no way to do this.
        """
        raise StoreError(
            f"{type(self).__name__} cannot erase the runs of a conversation; "
            "give it a forget(conversation_id) method"
        )

    def open_requests(self) -> list[OpenRequest]:
        """List every request that waits for an answer, expired ones too, least recent first.

        Raises:
            StoreError: The store failed.
        """
        from .open_requests import open_requests_of

        return [found for run in self.unfinished() for found in open_requests_of(run)]

    def history(self, run_id: str) -> list[HistoryEntry]:
        """List who was asked what, who answered, and what ran, in a run and its sub-agents.

        Args:
            run_id: The run.

        Returns:
            The entries, oldest first. There are none for an unknown run.

        Raises:
            StoreError: The store failed, or the record is damaged.
        """
        from .entries import replay

        entries = self.load(run_id)
        return list(replay(entries, run_id).get("history", ())) if entries else []

    def stalled_runs(self) -> list[RunSummary]:
        """List the runs whose worker failed or died. `resume([], toolkit, run_id)` goes on.

        Raises:
            StoreError: The store failed.
        """
        now = self.clock.now()
        return [r for r in self.unfinished() if r.status == "running" and r.lease_until <= now]

    def purge(self, older_than_s: float, *, unfinished: bool = False) -> int:
        """Delete the finished runs of some age. A run that a worker holds is never deleted.

        Args:
            older_than_s: The least number of seconds since a run's last write.
            unfinished: Whether to delete abandoned halts and stalled runs too.

        Returns:
            How many runs were deleted.

        Raises:
            UsageError: `older_than_s` is negative or not a number.
            StoreError: The store failed.
        """
        check_number(older_than_s, "older_than_s", whole=False)
        return self.delete_before(self.clock.now() - older_than_s, unfinished)
