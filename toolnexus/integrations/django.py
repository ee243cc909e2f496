"""Runs in a Django project's database, and each tool call in a transaction of its own.

A run's record says that a call is done, and is committed at once, on the store's own connections.
That is true only if the call's writes were committed too. So each call gets an outermost
transaction, and no run is recorded inside one that could still roll it back.
"""

from __future__ import annotations

import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any, cast

from .. import RunStore, RunSummary, SQLiteRunStore, TokenStore
from ..base.checks import check_names
from ..base.errors import MissingExtra, UsageError

try:
    from django.db import DEFAULT_DB_ALIAS, DatabaseError, connections, transaction
    from django.db.backends.base.creation import BaseDatabaseCreation
except ImportError as error:
    raise MissingExtra.named("django", "Django") from error

if TYPE_CHECKING:
    from .. import BeforeTool, PostgresRunStore

_NOT_FOR_LIBPQ = ("cursor_factory", "context", "prepare_threshold")
_IN_FAILED_TRANSACTION = 3  # libpq's PQTRANS_INERROR
_all_stores: weakref.WeakSet[DjangoRunStore] = weakref.WeakSet()


class DjangoRunStore(RunStore):
    """Keeps runs, conversations and tokens in the database of a Django project.

    It reads the settings at each use, so it can be made at import, and follows the test runner to
    its database. Inside a `TestCase`, each test has an empty store, as it has empty tables.

    Args:
        using: The database's alias. It must be PostgreSQL or SQLite. With SQLite, runs go in a
            file beside Django's, whose name ends in ".runs".
        lease_s: As for `PostgresRunStore`.
        **options: Its `timeout_s`, `pool_size` and `cipher`.

    Attributes:
        conversations, tokens: As in `PostgresRunStore`.

    Raises:
        UsageError: An option is unknown.
    """

    def __init__(self, using: str = DEFAULT_DB_ALIAS, lease_s: float = 600, **options: Any) -> None:
        check_names(options, ("timeout_s", "pool_size", "cipher"), "option")
        super().__init__(lease_s)
        self._using, self._options = using, options
        self._by_database: dict[str, PostgresRunStore | SQLiteRunStore] = {}
        self._by_test: weakref.WeakKeyDictionary[object, SQLiteRunStore]
        self._by_test = weakref.WeakKeyDictionary()
        self.conversations = cast(Any, _Forwarder(lambda: self._store().conversations))
        self.tokens = cast(TokenStore, _Forwarder(lambda: self._store().tokens))
        _all_stores.add(self)

    def atomic_call(self, event: BeforeTool) -> AbstractContextManager[None]:
        """The hook `around_tool`, which puts each call in an `atomic()` block of its own.

        A call that raises is rolled back. So is one that hides a database error, and the model is
        told of that instead of what the call returned.

        Args:
            event: What the hook is given.

        Returns:
            The context manager for that call.
        """
        is_read_only = bool(event["hints"] and event["hints"].read_only)
        return _around_call(self._using, is_read_only, threading.get_ident())

    def append(
        self, summary: RunSummary, position: int, entry: str, request_ids: Sequence[str]
    ) -> bool:
        # The write that gives up a refused run neither holds it nor asks anything, and may pass.
        if (summary.lease_until or summary.requests) and _is_in_transaction(self._using):
            raise UsageError(
                "a run cannot be recorded inside a transaction, whose rollback would undo calls "
                "that are recorded as done: leave atomic() first, or use transaction.on_commit; "
                "with ATOMIC_REQUESTS, mark the view with transaction.non_atomic_requests"
            )
        return self._store().append(summary, position, entry, request_ids)

    def load(self, run_id: str) -> list[str]:
        return self._store().load(run_id)

    def load_by_request(self, request_id: str) -> dict[str, list[str]]:
        return self._store().load_by_request(request_id)

    def find(self, request_id: str) -> list[str]:
        return self._store().find(request_id)

    def unfinished(self, conversation: str | None = None) -> list[RunSummary]:
        return self._store().unfinished(conversation)

    def stalled_runs(self) -> list[RunSummary]:
        return self._store().stalled_runs()

    def delete_before(self, time: float, unfinished: bool) -> int:
        return self._store().delete_before(time, unfinished)

    def delete(self, run_id: str, position: int) -> bool:
        return self._store().delete(run_id, position)

    def forget(self, conversation_id: str) -> None:
        self._store().forget(conversation_id)

    def encrypt_all(self) -> int:
        """As in `PostgresRunStore`."""
        return self._store().encrypt_all()

    def close(self) -> None:
        """Close this process's connections. A later use opens another."""
        for store in self._by_database.copy().values():
            store.close()

    @property
    def heartbeat(self) -> bool:  # type: ignore[override]
        """Not in a `TestCase`, whose store the heartbeat's thread would not find."""
        return _running_test(connections[self._using]) is None

    def _store(self) -> PostgresRunStore | SQLiteRunStore:
        connection = connections[self._using]
        if test := _running_test(connection):
            return self._by_test.get(test) or self._by_test.setdefault(test, self._temporary())
        name, known = str(connection.settings_dict["NAME"]), self._by_database
        return known.get(name) or known.setdefault(name, self._open(connection, name))

    def _open(self, connection: Any, name: str) -> PostgresRunStore | SQLiteRunStore:
        if connection.vendor == "postgresql":
            from .. import PostgresRunStore  # a vendored copy may have left it out

            return PostgresRunStore(_dsn(connection), self.lease_s, **self._options)
        if connection.vendor != "sqlite":
            raise UsageError(f"DjangoRunStore needs PostgreSQL or SQLite, not {connection.vendor}")
        # In Django's own file, a call's transaction would keep every other run from writing.
        return self._temporary() if connection.is_in_memory_db() else self._file(f"{name}.runs")

    def _file(self, path: str) -> SQLiteRunStore:
        options = {key: value for key, value in self._options.items() if key != "pool_size"}
        return SQLiteRunStore(path, self.lease_s, **options)

    def _temporary(self) -> SQLiteRunStore:
        folder = tempfile.mkdtemp(prefix="toolnexus-")
        store = self._file(f"{folder}/runs.db")
        weakref.finalize(store, shutil.rmtree, folder, ignore_errors=True)
        return store


class _Forwarder:
    """Stands for an object that is looked up anew at each use."""

    def __init__(self, look_up: Callable[[], object]) -> None:
        self._look_up = look_up

    def __getattr__(self, name: str) -> Any:
        return getattr(self._look_up(), name)


def _dsn(connection: Any) -> str:
    """Django's settings for a connection, as libpq's `key='value'` pairs."""
    settings = connection.get_connection_params()
    if role := connection.settings_dict["OPTIONS"].get("assume_role"):
        settings["options"] = f"{settings.get('options', '')} -c role={role}"
    return " ".join(
        "{}='{}'".format(key, str(value).replace("\\", "\\\\").replace("'", "\\'"))
        for key, value in settings.items()
        if key not in _NOT_FOR_LIBPQ and value is not None
    )


def _running_test(connection: Any) -> object | None:
    """The block that a `TestCase` will roll back. Django's `durable=True` tells it this way too."""
    return next((b for b in reversed(connection.atomic_blocks) if b._from_testcase), None)


def _is_in_transaction(using: str) -> bool:
    connection = connections[using]
    if connection.atomic_blocks:
        return not connection.atomic_blocks[-1]._from_testcase
    # `get_autocommit` would open a connection, even on the heartbeat's thread.
    is_open = connection.connection is not None
    return not (connection.autocommit if is_open else connection.settings_dict["AUTOCOMMIT"])


@contextmanager
def _around_call(using: str, is_read_only: bool, callers_thread: int) -> Iterator[None]:
    connection = connections[using]
    try:
        if is_read_only and not connection.in_atomic_block:
            yield  # A slow search of the web need not hold a connection.
            return
        with transaction.atomic(using):
            yield
            # The call caught an error, and Django or the server would now roll back in silence.
            if connection.needs_rollback or connection.closed_in_transaction or _failed(connection):
                raise DatabaseError("a query failed, so nothing that this call wrote was saved")
    finally:
        # A call that overlaps runs on a thread of ours, which Django would never clean up after.
        if threading.get_ident() != callers_thread:
            connections.close_all()


def _failed(connection: Any) -> bool:
    info = connection.connection.info if connection.vendor == "postgresql" else None
    return info is not None and info.transaction_status == _IN_FAILED_TRANSACTION


def _closing_stores_first(destroy_test_db: Callable[..., None]) -> Callable[..., None]:
    """PostgreSQL will not drop a database that is in use, and Django sends no signal before."""

    @wraps(destroy_test_db)
    def destroy(*args: object, **kwargs: object) -> None:
        for store in list(_all_stores):
            store.close()
        destroy_test_db(*args, **kwargs)

    return destroy


BaseDatabaseCreation.destroy_test_db = _closing_stores_first(BaseDatabaseCreation.destroy_test_db)
