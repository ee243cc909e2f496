"""The store for the processes of one host: an SQLite file, its settings, and forks."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from ..base.clock import REAL_CLOCK, Clock
from ..base.errors import StoreError, UsageError, is_interruption
from ..base.threads import ProcessLock
from .disk import make_folder
from .sql.database import Connection, Database, Result, Rows, Values
from .sql.runs import SQLRunStore
from .sql.schema import MIGRATIONS, VERSION, Write

if TYPE_CHECKING:
    from .sql.cipher import Cipher

_SETTINGS = ("synchronous = FULL", "fullfsync = ON", "foreign_keys = ON", "secure_delete = ON")
_FIND_TABLES = "SELECT 1 FROM sqlite_master WHERE name = 'toolnexus_schema'"


class SQLiteRunStore(SQLRunStore):
    """Keeps runs, conversations and tokens in a file that the processes of one host share.

    Args:
        path: The file, on a local disk. It and its folders are made at the first use.
        lease_s: How long a worker may go between two writes before another may take its run over.
        timeout_s: How long to wait for a database that another thread or process has locked.
        cipher: Encrypts all but ids, states and times: any object with `encrypt(bytes)` and
            `decrypt(bytes)`, such as a Fernet.
        clock: The source of time for leases and purges.

    Raises:
        UsageError: `path` is not the path of a file, or another argument is of the wrong kind.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        lease_s: float = 600,
        *,
        timeout_s: float = 30,
        cipher: Cipher | None = None,
        clock: Clock = REAL_CLOCK,
    ) -> None:
        name = os.fspath(path) if isinstance(path, (str, os.PathLike)) else ""
        if not isinstance(name, str) or name in ("", ":memory:") or "://" in name or "\0" in name:
            raise UsageError(
                "SQLiteRunStore needs the path of a file, such as 'runs.db'; "
                "for memory use MemoryRunStore, and for a server PostgresRunStore"
            )
        file = _File(os.path.realpath(os.path.expanduser(name)), timeout_s, cipher)
        super().__init__(file, lease_s, clock)


class _Connection:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db, self._writer = db, db.cursor()  # `db.execute` would make a cursor each time

    def read(self, query: str, values: Values) -> Rows:
        return self.db.execute(query, values).fetchall()

    def write(self, write: Write, values: Values) -> int:
        with self.db:  # which rolls back after an exception
            self._writer.execute("BEGIN IMMEDIATE")
            for statement in write.before:
                self._writer.execute(statement, values)
            changed = self._writer.execute(write.guard, values).rowcount
            for statement in write.then if changed else ():
                self._writer.execute(statement, values)
            self._writer.execute("COMMIT")  # `with` would compile this anew each time
        return changed

    def close(self) -> None:
        with suppress(sqlite3.Error):
            self.db.close()


class _File(Database):
    """SQLite has one writer at a time, so a process's threads take turns with one connection."""

    def __init__(self, path: str, timeout_s: float, cipher: Cipher | None) -> None:
        super().__init__(f"the SQLite database {path}", timeout_s, cipher)
        self._path = path
        # Both are by process id, since a server such as uWSGI forks without Python's hooks.
        self._idle: dict[int, Connection] = {}
        self._turns: dict[int, Any] = {}
        with _files_lock():
            _files.add(self)

    def turn(self, pid: int) -> Any:
        """The lock on the connection. An `RLock` knows whether this thread has taken it."""
        return self._turns.get(pid) or self._turns.setdefault(pid, threading.RLock())

    def use(self, work: Callable[[Connection], Result], is_swap: bool = False) -> Result:
        turn = self.turn(pid := os.getpid())
        if turn._is_owned():  # as in a signal handler
            raise StoreError(f"cannot use {self.name}: this thread is already using it")
        try:
            try:
                if not turn.acquire(timeout=self.timeout_s):
                    raise sqlite3.OperationalError(f"other threads kept it for {self.timeout_s:g}s")
                return self._lend(pid, work)
            finally:
                if turn._is_owned():  # a signal handler may raise just after it is taken
                    turn.release()
        except BaseException as error:
            if turn._is_owned():  # or just before it is released
                turn.release()
            if isinstance(error, sqlite3.Error) or (
                isinstance(error, OSError) and not is_interruption(error)
            ):
                raise StoreError(f"cannot use {self.name}: {error}") from None
            raise

    def _lend(self, pid: int, work: Callable[[Connection], Result]) -> Result:
        connection = self._idle.pop(pid, None) or self.open()
        idle = self._idle
        try:
            result = work(connection)
        except BaseException:
            connection.close()
            raise
        if idle is self._idle:
            idle[pid] = connection
        else:  # the store was closed meanwhile
            connection.close()
        return result

    def close(self) -> None:
        idle, self._idle = self._idle, {}
        with suppress(KeyError):
            while True:
                idle.popitem()[1].close()

    def connect(self) -> _Connection:
        self.close()  # any connection that came through a fork
        self._create()
        db = sqlite3.connect(
            self._path, timeout=self.timeout_s, isolation_level=None, check_same_thread=False
        )
        return _Connection(db)

    def prepare(self, connection: _Connection) -> None:
        version = self.version(connection, _FIND_TABLES)  # first, so a newer file is left alone
        for setting in _SETTINGS:
            connection.read(f"PRAGMA {setting}", {})
        self._switch_to_wal(connection)
        if version < VERSION:
            connection.read("BEGIN IMMEDIATE", {})
            for migration in MIGRATIONS[self.version(connection, _FIND_TABLES) :]:
                for statement in migration:
                    connection.read(statement, {})
            connection.read("COMMIT", {})

    def scrub(self, rebuild: bool = False) -> None:
        def empty_log(connection: Connection) -> None:
            # This keeps writers out while it waits for readers, so it must not wait for long.
            connection.read("PRAGMA busy_timeout = 1000", {})
            connection.read("PRAGMA wal_checkpoint(TRUNCATE)", {})
            connection.read(f"PRAGMA busy_timeout = {round(self.timeout_s * 1000)}", {})

        if rebuild:  # `secure_delete` misses the copy that a row leaves when it is moved
            self.read("VACUUM")
        # The write-ahead log would hold the old pages until they were next overwritten.
        with suppress(StoreError):
            self.use(empty_log)

    def _create(self) -> None:
        make_folder(os.path.dirname(self._path))
        # SQLite gives its -wal and -shm files this mode too. Closing a descriptor drops the
        # process's locks on its file, so only a file that nobody has yet is opened here.
        with _creation_lock(), suppress(FileExistsError):
            os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))

    def _switch_to_wal(self, connection: _Connection) -> None:
        give_up = time.monotonic() + self.timeout_s
        while True:
            try:
                connection.read("PRAGMA journal_mode = WAL", {})
                return
            except sqlite3.Error as error:  # unlike the other statements, this waits for no lock
                if "locked" not in str(error) or time.monotonic() > give_up:
                    raise
                time.sleep(0.005)


_files: WeakSet[_File] = WeakSet()
_files_lock = ProcessLock()
_creation_lock = ProcessLock()
_held_for_fork = ExitStack()


def _before_fork() -> None:
    """Close every connection, and let nobody open one until the fork is done.

    A child that inherited one would believe that it held locks which it lacks, and lose data.
    """
    _held_for_fork.enter_context(_files_lock())
    for file in _files:
        _held_for_fork.enter_context(file.turn(os.getpid()))
        file.close()


def _after_fork() -> None:
    _held_for_fork.pop_all().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
