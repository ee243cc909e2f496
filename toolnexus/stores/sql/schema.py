"""The tables, and the form of a write to them, in SQL that both SQLite and PostgreSQL take.

PostgreSQL keeps each `Write` as a function, so a change to any of them needs a new version.
"""

from __future__ import annotations

from typing import NamedTuple

from ..entries import to_text

# Item n holds the statements that take a database from version n to the next.
MIGRATIONS = (
    (
        "CREATE TABLE toolnexus_schema (version INTEGER NOT NULL)",
        "INSERT INTO toolnexus_schema VALUES (1)",
        "CREATE TABLE toolnexus_runs (run TEXT PRIMARY KEY, length INTEGER NOT NULL, "
        "status TEXT NOT NULL, conversation TEXT, lease_until DOUBLE PRECISION NOT NULL, "
        "updated_at DOUBLE PRECISION NOT NULL, summary TEXT NOT NULL)",
        "CREATE INDEX toolnexus_runs_by_status ON toolnexus_runs (status, updated_at)",
        "CREATE INDEX toolnexus_runs_by_conversation ON toolnexus_runs (conversation, status) "
        "WHERE conversation IS NOT NULL",
        "CREATE TABLE toolnexus_entries (run TEXT REFERENCES toolnexus_runs ON DELETE CASCADE, "
        "position INTEGER, entry TEXT NOT NULL, PRIMARY KEY (run, position))",
        "CREATE TABLE toolnexus_requests (run TEXT REFERENCES toolnexus_runs ON DELETE CASCADE, "
        "request TEXT, run_id TEXT NOT NULL, PRIMARY KEY (request, run))",
        "CREATE INDEX toolnexus_requests_by_run ON toolnexus_requests (run)",
    ),
    (
        # Each save sets a new, random `revision`. A row whose revision is empty is only a lock.
        "CREATE TABLE toolnexus_conversations (conversation TEXT PRIMARY KEY, id TEXT NOT NULL, "
        "revision TEXT NOT NULL DEFAULT '', length INTEGER NOT NULL DEFAULT 0, "
        "updated_at DOUBLE PRECISION NOT NULL DEFAULT 0, holder TEXT NOT NULL DEFAULT '', "
        "held_until DOUBLE PRECISION NOT NULL DEFAULT 0)",
        "CREATE TABLE toolnexus_messages ("
        "conversation TEXT REFERENCES toolnexus_conversations ON DELETE CASCADE, "
        "position INTEGER, message TEXT NOT NULL, PRIMARY KEY (conversation, position))",
        "CREATE TABLE toolnexus_tokens (name TEXT PRIMARY KEY, secret TEXT NOT NULL, "
        "expires_at DOUBLE PRECISION NOT NULL)",
        "CREATE INDEX toolnexus_tokens_by_expiry ON toolnexus_tokens (expires_at)",
        "UPDATE toolnexus_schema SET version = 2",
    ),
)
VERSION = len(MIGRATIONS)

_LONGEST_KEY = 200


def key_of(text: str) -> str:
    """Turn any text into a key of its own, which every database can store and index."""
    quoted = to_text(text)
    if len(quoted) <= _LONGEST_KEY:
        return quoted[1:-1]
    from hashlib import sha256

    return f'"{sha256(quoted.encode()).hexdigest()}"'  # no short key starts with a bare quote


class Write(NamedTuple):
    """One transaction. Its result is the number of rows that `guard` changed.

    Attributes:
        name: Its name among PostgreSQL's functions, after `toolnexus_`.
        guard: The statement that decides whether the write happens.
        then: Statements that run only if `guard` changed a row.
        before: Statements that run first.
        is_swap: Whether it is a compare-and-set. If such a write is repeated after a lost reply
            and changes nothing, nobody can tell whether the first try won or another worker did.
    """

    name: str
    guard: str
    then: tuple[str, ...] = ()
    before: tuple[str, ...] = ()
    is_swap: bool = False
