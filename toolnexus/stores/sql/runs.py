"""The run store in an SQL database."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from ...base.clock import REAL_CLOCK, Clock
from ...base.lazy import on_first_use
from ..entries import damaged, to_text
from ..runs import RunStore, RunSummary
from .database import Database
from .schema import Write, key_of

if TYPE_CHECKING:
    from .conversations import SQLConversationStore
    from .tokens import SQLTokenStore

# Each load is one statement, so one snapshot: the entries, and a row that gives their number.
_LOAD = (
    "SELECT position, entry FROM toolnexus_entries WHERE run = :run UNION ALL "
    "SELECT length, NULL FROM toolnexus_runs WHERE run = :run"
)
# It has no join, which PostgreSQL would take longer to plan than to run.
_LOAD_BY_REQUEST = (
    "SELECT NULL, position, entry FROM toolnexus_entries WHERE run = (SELECT CASE count(run) "
    "WHEN 1 THEN max(run) END FROM toolnexus_requests WHERE request = :request) UNION ALL "
    "SELECT run_id, (SELECT length FROM toolnexus_runs WHERE run = asked.run), NULL "
    "FROM toolnexus_requests AS asked WHERE request = :request"
)
_FIND = "SELECT run_id FROM toolnexus_requests WHERE request = :request"

_ADD_ENTRY = "INSERT INTO toolnexus_entries VALUES (:run, :position, :entry)"
_ADD_REQUESTS = (
    "INSERT INTO toolnexus_requests SELECT :run, key, value FROM json_each(:requests) "
    "WHERE true ON CONFLICT DO NOTHING"
)
START_RUN = Write(
    "start_run",
    "INSERT INTO toolnexus_runs VALUES (:run, 1, :status, :conversation, :until, :now, :summary) "
    "ON CONFLICT DO NOTHING",
    (_ADD_ENTRY, _ADD_REQUESTS),
    is_swap=True,
)
# Most runs start with no request, and SQLite would be slow to add none.
_START_SILENT_RUN = START_RUN._replace(then=(_ADD_ENTRY,))
EXTEND_RUN = Write(
    "extend_run",
    "UPDATE toolnexus_runs SET length = length + 1, status = :status, "
    "conversation = :conversation, lease_until = :until, updated_at = :now, summary = :summary "
    "WHERE run = :run AND length = :position",
    (_ADD_ENTRY,),
    is_swap=True,
)
EXTEND_ASKING_RUN = EXTEND_RUN._replace(name="extend_asking_run", then=START_RUN.then)
DELETE_RUN = Write(
    "delete_run", "DELETE FROM toolnexus_runs WHERE run = :run AND length = :position", is_swap=True
)

_Store = TypeVar("_Store", bound="SQLRunStore")


class SQLRunStore(RunStore):
    """Runs, conversations and tokens in one database. `RunStore` documents the methods."""

    def __init__(self, database: Database, lease_s: float, clock: Clock) -> None:
        super().__init__(lease_s, clock)
        self._database = database
        self.heartbeat = clock is REAL_CLOCK  # a beat comes in real time, so a lease must too

    @on_first_use
    def conversations(self) -> SQLConversationStore:  # type: ignore[override]
        """The conversation store, which a client with no `store=` uses."""
        from .conversations import SQLConversationStore

        return SQLConversationStore(self._database, self.lease_s, self.clock)

    @on_first_use
    def tokens(self) -> SQLTokenStore:
        """The token store, for logins to MCP servers."""
        from .tokens import SQLTokenStore

        return SQLTokenStore(self._database, self.clock)

    def load(self, run_id: str) -> list[str]:
        return self._entries(run_id, self._database.read(_LOAD, run=key_of(run_id)))

    def load_by_request(self, request_id: str) -> dict[str, list[str]]:
        rows = self._database.read(_LOAD_BY_REQUEST, request=key_of(request_id))
        ids = [json.loads(id) for id, length, _ in rows if id is not None and length is not None]
        if len(ids) != 1:
            return {id: [] for id in ids}
        return {ids[0]: self._entries(ids[0], [row[1:] for row in rows])}

    def append(
        self, summary: RunSummary, position: int, entry: str, request_ids: Sequence[str]
    ) -> bool:
        seal, conversation = self._database.sealer.seal, summary.conversation
        requests = {key_of(id): to_text(summary.run_id) for id in request_ids}
        start = START_RUN if requests else _START_SILENT_RUN
        extend = EXTEND_ASKING_RUN if requests else EXTEND_RUN
        changed = self._database.write(
            extend if position else start,
            run=key_of(summary.run_id),
            position=position,
            status=summary.status,
            conversation=None if conversation is None else key_of(conversation),
            until=summary.lease_until,
            now=summary.updated_at,
            summary=seal(to_text(summary)),
            entry=seal(entry),
            requests=to_text(requests) if requests else "{}",
        )
        return bool(changed)

    def find(self, request_id: str) -> list[str]:
        return [json.loads(id) for (id,) in self._database.read(_FIND, request=key_of(request_id))]

    def unfinished(self, conversation: str | None = None) -> list[RunSummary]:
        from .sweeps import list_unfinished

        return list_unfinished(self._database, conversation)

    def stalled_runs(self) -> list[RunSummary]:
        from .sweeps import list_stalled

        return list_stalled(self._database, self.clock)

    def delete_before(self, time: float, unfinished: bool) -> int:
        from .sweeps import purge

        return purge(self._database, self.clock, time, unfinished)

    def delete(self, run_id: str, position: int) -> bool:
        return bool(self._database.write(DELETE_RUN, run=key_of(run_id), position=position))

    def forget(self, conversation_id: str) -> None:
        """Erase a conversation's messages and every run of it, in one transaction.

        Args:
            conversation_id: The conversation. An unknown one is not an error.

        Raises:
            RunBusy: A worker holds one of its runs, or another thread or host has its lock.
                Nothing was erased.
        """
        self.conversations._forget(conversation_id)

    def encrypt_all(self) -> int:
        """Encrypt all that is stored with the cipher's present key, even what has an older one.

        Workers may go on meanwhile. If it is cut short, call it again. In SQLite it ends with a
        `VACUUM`, which keeps writers waiting while the file is rebuilt.

        Returns:
            How many rows it went through.

        Raises:
            UsageError: The store has no cipher.
            StoreError: The database failed, or the cipher cannot decrypt a row.
        """
        from .cipher import encrypt_all

        return encrypt_all(self._database)

    def close(self) -> None:
        """Close this process's connections. A later use opens another."""
        self._database.close()

    def __enter__(self: _Store) -> _Store:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._database.name}>"

    def _entries(self, run_id: str, rows: Sequence[Sequence[Any]]) -> list[str]:
        found = {int(position): entry for position, entry in rows}
        entries = [found.get(position) for position in range(len(rows) - 1)]
        if None in entries or (rows and found.get(len(entries), "") is not None):
            raise damaged(run_id, "a part of it is missing")
        return [self._database.sealer.unseal(found[position]) for position in range(len(entries))]
