"""Finding runs by their state or their age, and not by their id: listing and purging."""

from __future__ import annotations

import json

from ...base.clock import Clock
from ...base.errors import StoreError
from ..runs import UNFINISHED, RunSummary
from .database import Database
from .schema import Write, key_of

_UNFINISHED = "status IN ('running', 'pending')"
_PURGE_BATCH = 500  # a purge lets other writers in between batches

# PostgreSQL reads the comment as SQL, so that no worker can claim a run that has been chosen.
PURGE_RUNS = Write(
    "purge_runs",
    "DELETE FROM toolnexus_runs WHERE run IN (SELECT run FROM toolnexus_runs "
    "WHERE status IN ('done', 'incomplete', 'closed', :running, :pending) "
    f"AND updated_at <= :written_by AND lease_until <= :now LIMIT {_PURGE_BATCH} "
    "/* FOR UPDATE SKIP LOCKED */)",
)


def list_unfinished(database: Database, conversation: str | None) -> list[RunSummary]:
    """The running and pending runs of one conversation, or with None of all."""
    if conversation is None:
        return _summaries(database, _UNFINISHED)
    where = f"{_UNFINISHED} AND conversation = :conversation"
    return _summaries(database, where, conversation=key_of(conversation))


def list_stalled(database: Database, clock: Clock) -> list[RunSummary]:
    """The running runs that no worker holds."""
    return _summaries(database, "status = 'running' AND lease_until <= :now", now=clock.now())


def purge(database: Database, clock: Clock, written_by: float, unfinished: bool) -> int:
    """Delete old runs, as `RunStore.delete_before` describes, and return their number."""
    statuses = {status: status if unfinished else "" for status in UNFINISHED}
    total = 0
    while deleted := database.write(PURGE_RUNS, written_by=written_by, now=clock.now(), **statuses):
        total += deleted
    return total


def _summaries(database: Database, where: str, **values: object) -> list[RunSummary]:
    found = []
    query = f"SELECT run, summary FROM toolnexus_runs WHERE {where}"
    for run, stored in database.read(query, **values):
        text = database.sealer.unseal(stored)
        try:
            found.append(RunSummary(*json.loads(text)))
        except (json.JSONDecodeError, TypeError) as error:
            raise StoreError(f"the summary of run {run} is damaged: {error}") from None
    return sorted(found, key=lambda run: run.updated_at)
