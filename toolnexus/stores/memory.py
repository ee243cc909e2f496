"""The default run store: one process, and a bounded number of runs."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence

from ..base.checks import check_number
from ..base.clock import REAL_CLOCK, Clock
from ..base.errors import AlreadyAnswered, RunBusy
from ..base.jsontext import copy_json
from ..base.threads import ProcessLock
from .runs import UNFINISHED, RunStore, RunSummary

_SPENT_IDS_FOR_EACH_RUN = 100


class _Run:
    def __init__(self, summary: RunSummary) -> None:
        self.summary = summary
        self.entries: list[str] = []
        self.request_ids: list[str] = []
        self.was_claimed = False  # whether it is more than a halt that nobody has answered


class MemoryRunStore(RunStore):
    """Keeps runs in this process's memory.

    It keeps `max_runs` unfinished runs and as many finished ones, and drops the oldest of each
    kind, so halts that nobody answers never push out the proof that an answer was used. A run that
    is dropped after it took an answer leaves its ids behind, and a replay is still refused until
    `100 * max_runs` newer ids have been left.

    Args:
        lease_s: How long a worker may go between two writes before another may take its run over.
        max_runs: How many runs of each kind to keep. One that a worker holds is never dropped.
        clock: The source of time for leases and purges.

    Raises:
        UsageError: `lease_s` or `max_runs` is not a number above 0.
    """

    unknown_request_hint = (
        "; the default store lives in one process and keeps only recent runs, "
        "so to resume elsewhere or later pass runs=SQLiteRunStore(path) to every client"
    )

    def __init__(
        self, lease_s: float = 600, *, max_runs: int = 1000, clock: Clock = REAL_CLOCK
    ) -> None:
        super().__init__(lease_s, clock)
        check_number(max_runs, "max_runs", 1)
        self._max_runs = max_runs
        self._lock = ProcessLock()
        self._runs: dict[str, _Run] = {}
        self._runs_by_request: dict[str, dict[str, None]] = {}
        # These three are oldest first.
        self._unfinished: dict[str, _Run] = {}
        self._finished: dict[str, _Run] = {}
        self._spent: OrderedDict[int, None] = OrderedDict()  # hashes, since an id may be long

    def load(self, run_id: str) -> list[str]:
        run = self._runs.get(run_id)
        return list(run.entries) if run else []

    def append(
        self, summary: RunSummary, position: int, entry: str, request_ids: Sequence[str]
    ) -> bool:
        run_id = summary.run_id
        with self._lock():
            run = self._runs.get(run_id) or _Run(summary)
            if len(run.entries) != position:
                return False
            if position == 0 and summary.status == "running":
                self._refuse_replay(run_id, request_ids)
            for request_id in request_ids:
                run.request_ids.append(request_id)
                self._runs_by_request.setdefault(request_id, {})[run_id] = None
            run.was_claimed = run.was_claimed or summary.status != "pending"
            kind = self._unfinished if summary.status in UNFINISHED else self._finished
            if run_id not in kind:
                self._make_room(kind)
            self._unfinished.pop(run_id, None)
            self._finished.pop(run_id, None)
            # There is no call between these, so no signal handler can run between them.
            self._runs[run_id] = kind[run_id] = run
            run.summary = summary
            run.entries += [entry]
            return True

    def find(self, request_id: str) -> list[str]:
        with self._lock():
            return [id for id in self._runs_by_request.get(request_id, ()) if id in self._runs]

    def unfinished(self, conversation: str | None = None) -> list[RunSummary]:
        with self._lock():
            summaries = [run.summary for run in self._unfinished.values()]
        return [
            run._replace(requests=copy_json(run.requests), context=copy_json(run.context))
            for run in summaries
            if conversation in (None, run.conversation)
        ]

    def delete_before(self, time: float, unfinished: bool) -> int:
        with self._lock():
            runs = (self._runs if unfinished else self._finished).values()
            old = [run for run in runs if run.summary.updated_at <= time and self._is_free(run)]
            for run in old:
                self._delete(run)
            return len(old)

    def delete(self, run_id: str, position: int) -> bool:
        with self._lock():
            run = self._runs.get(run_id)
            if run is None or len(run.entries) != position:
                return False
            self._delete(run)
            return True

    def forget(self, conversation_id: str) -> None:
        with self._lock():
            runs = [r for r in self._runs.values() if r.summary.conversation == conversation_id]
            if not all(map(self._is_free, runs)):
                raise RunBusy(f"a worker holds a run of conversation {conversation_id!r}")
            for run in runs:
                self._delete(run)

    def _is_free(self, run: _Run) -> bool:
        return run.summary.lease_until <= self.clock.now()

    def _refuse_replay(self, run_id: str, request_ids: Sequence[str]) -> None:
        # `run_with_answer` is given the whole halt, so it could make a dropped run a second time.
        if any(hash(id) in self._spent for id in (run_id, *request_ids)):
            raise AlreadyAnswered("this run has been answered already, too long ago to say how")

    def _make_room(self, kind: dict[str, _Run]) -> None:
        while len(kind) >= self._max_runs:
            oldest = next(filter(self._is_free, kind.values()), None)
            if oldest is None:
                return
            if oldest.was_claimed:
                for id in (oldest.summary.run_id, *filter(_is_random, oldest.request_ids)):
                    self._spent[hash(id)] = None
                while len(self._spent) > _SPENT_IDS_FOR_EACH_RUN * self._max_runs:
                    self._spent.popitem(last=False)
            self._delete(oldest)

    def _delete(self, run: _Run) -> None:
        run_id = run.summary.run_id
        self._runs.pop(run_id, None)
        self._unfinished.pop(run_id, None)
        self._finished.pop(run_id, None)
        for request_id in run.request_ids:
            runs = self._runs_by_request.get(request_id, {})
            runs.pop(run_id, None)
            if not runs:
                self._runs_by_request.pop(request_id, None)


def _is_random(request_id: str) -> bool:
    """Whether `Clock.request_id` made the id. One that a tool chose may rightly come again."""
    return request_id.startswith("pnd-") and len(request_id) > 28
