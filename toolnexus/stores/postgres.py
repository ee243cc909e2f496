"""The store for many hosts: PostgreSQL, through psycopg.

Each write is a function in the database, made from its statements in `sql/`. That makes
it one round trip, the server keeps its plans even behind PgBouncer, and no transaction ever waits
for a worker that has frozen.
"""

from __future__ import annotations

import re
import selectors
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

from ..base.checks import check_number
from ..base.clock import REAL_CLOCK, Clock
from ..base.errors import MissingExtra, StoreError, UsageError, interruption_in
from .sql import conversations, runs, sweeps, tokens
from .sql.cipher import Cipher
from .sql.database import Connection, Database, Result, Rows, Values
from .sql.pool import Exhausted, Pool
from .sql.runs import SQLRunStore
from .sql.schema import MIGRATIONS, VERSION, Write

if TYPE_CHECKING:
    from psycopg.pq.abc import PGresult

# A private write is a shortcut for SQLite. Here, the function of the same name does its work.
WRITES = [
    value
    for module in (runs, sweeps, conversations, tokens)
    for name, value in vars(module).items()
    if isinstance(value, Write) and not name.startswith("_")
]
# The parameters that are not text. Those given to `json_each` are JSON objects of strings.
_PARAMETER_TYPES = {
    **dict.fromkeys(("position", "length"), "INTEGER"),
    **dict.fromkeys(("now", "until", "written_by"), "DOUBLE PRECISION"),
}
_SETUP_LOCK = 0x746F6F6C6E657875  # any number that other programs are unlikely to lock
_GRACE_S = 5  # past `timeout_s`, so that the server's own refusal arrives before we give up on it
_READ_EVERY_S = 0.05
# After an unescaped @ or / in a URL's password, the rest is read as a name, which errors show.
_SPILLED_PASSWORD = r"\w+://([^/]*@[^/?]*|[^?]*/[^?]*)@"
_PARAMETER = re.compile(r"(?<!:):([a-z_]+)")
_FIND_TABLES = (
    "SELECT quote_ident(schemaname) FROM pg_tables "
    "WHERE tablename = 'toolnexus_schema' AND schemaname = ANY (current_schemas(false)) "
    "ORDER BY array_position(current_schemas(false), schemaname)"
)
# Settings are made for one transaction and not for the session, which a pooler may share. The
# plans are kept, so one that was made while a table was small must not be a scan of all of it.
_FUNCTION = """CREATE OR REPLACE FUNCTION toolnexus_{name}({types}) RETURNS INTEGER
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE changed INTEGER; ignored TEXT;
BEGIN
  ignored := set_config('lock_timeout', :lock_ms, true);
  IF current_setting('synchronous_commit') = 'off' THEN
    ignored := set_config('synchronous_commit', 'on', true);
  END IF;
  {guarded};
  GET DIAGNOSTICS changed = ROW_COUNT;
  IF changed > 0 THEN {then}; END IF;
  RETURN changed;
END $$"""
# Whoever could use the tables of version 1 can use the new ones, whichever role made those.
_COPY_GRANTS = """DO $$ DECLARE given RECORD; BEGIN
  FOR given IN SELECT (aclexplode(coalesce(relacl, acldefault('r', relowner)))).*
    FROM pg_class WHERE oid = 'toolnexus_runs'::regclass
  LOOP EXECUTE format(
    'GRANT %s ON toolnexus_conversations, toolnexus_messages, toolnexus_tokens TO %s',
    given.privilege_type,
    CASE given.grantee WHEN 0 THEN 'PUBLIC' ELSE given.grantee::regrole::text END);
  END LOOP;
END $$"""


class PostgresRunStore(SQLRunStore):
    """Keeps runs, conversations and tokens in a PostgreSQL database that many hosts share.

    Args:
        dsn: A URL such as `postgresql://user:password@host/database`, or `key=value` pairs. It may
            name PgBouncer, in any mode but `statement`.
        lease_s: How long a worker may go between two writes before another may take its run over.
        timeout_s: How long to wait for the server, for a lock, or for a free connection.
        pool_size: The most connections that each process opens. One is held for one statement.
        cipher: Encrypts all but ids, states and times: any object with `encrypt(bytes)` and
            `decrypt(bytes)`, such as a Fernet.
        clock: The source of time for leases and purges.

    Raises:
        MissingExtra: psycopg is not installed.
        UsageError: The DSN cannot be read, or another argument is of the wrong kind.
    """

    def __init__(
        self,
        dsn: str,
        lease_s: float = 600,
        *,
        timeout_s: float = 30,
        pool_size: int = 16,
        cipher: Cipher | None = None,
        clock: Clock = REAL_CLOCK,
    ) -> None:
        super().__init__(_Server(_parse(dsn), pool_size, timeout_s, cipher), lease_s, clock)


class _Server(Database):
    def __init__(
        self, settings: dict[str, Any], pool_size: int, timeout_s: float, cipher: Cipher | None
    ) -> None:
        name = f"the PostgreSQL database {settings.get('dbname', '')}".rstrip()
        super().__init__(name, timeout_s, cipher)
        check_number(pool_size, "pool_size", 1)
        self.pool: Pool[Connection] = Pool(pool_size, timeout_s)
        seconds, ms = max(round(timeout_s), 1), round(timeout_s * 1000)
        patience = {"connect_timeout": seconds, "keepalives_idle": seconds, "tcp_user_timeout": ms}
        self._settings = {**patience, "client_encoding": "UTF8", **settings}

    def connect(self) -> _Connection:
        return _Connection(self._settings, self.timeout_s)

    def use(self, work: Callable[[Connection], Result], is_swap: bool = False) -> Result:
        """Call `work` with a connection, again if that can help, or raise `StoreError`."""
        give_up, lost = time.monotonic() + self.timeout_s, None
        while True:
            try:
                result = self.pool.use(work, self.open)
            except (Failure, Exhausted) as failure:
                if isinstance(failure, Conflict) and time.monotonic() < give_up:
                    continue
                if isinstance(failure, Lost) and not lost:
                    # Most often it broke while it was idle, and then so did the others.
                    lost = f"the connection was lost ({failure})"
                    self.pool.close()
                    continue
                reason = f"{lost}, and then: {failure}" if lost else str(failure)
                break
            if result or not (lost and is_swap):
                return result
            reason = f"{lost}, so the write may or may not be stored"
            break
        # Raised out here, it is not chained to the driver's exception, which may hold a password.
        raise StoreError(f"cannot use {self.name}: {reason}")

    def close(self) -> None:
        self.pool.close()

    def prepare(self, connection: _Connection) -> None:
        if self.version(connection, _FIND_TABLES) == VERSION:
            return
        connection.script(
            "BEGIN ISOLATION LEVEL READ COMMITTED; "
            f"SET LOCAL lock_timeout = {connection.lock_ms}; "
            # A worker that freezes here must not keep the others out for good.
            f"SET LOCAL idle_in_transaction_session_timeout = {max(connection.lock_ms, 10_000)}; "
            f"SELECT pg_advisory_xact_lock({_SETUP_LOCK})"
        )
        version = self.version(connection, _FIND_TABLES)
        found = connection.read(_FIND_TABLES, {})
        script = _migration(version, found[0][0] if found else None) if version < VERSION else ""
        try:
            connection.script(f"{script}COMMIT")
        except _Denied as denied:
            raise StoreError(
                f"this role may not {'migrate' if version else 'make'} the tables in {self.name} "
                f"({denied}); run this as a role that may:\n\nBEGIN;\n{script}COMMIT;"
            ) from None


class Failure(Exception):
    """A driver's error. Only its first line is kept, since the rest may quote stored text."""

    def __init__(self, reason: object) -> None:
        super().__init__(str(reason).strip().partition("\n")[0])


class Lost(Failure):
    """The connection broke. The statement may or may not have been committed."""


class Conflict(Failure):
    """The database rolled the statement back in favour of another, and it can be tried again."""


class _Denied(Failure):
    """The role lacks a privilege."""


class _Connection:
    """Talks to libpq without a cursor, so that a wait for a server that has hung can end."""

    def __init__(self, settings: dict[str, Any], timeout_s: float) -> None:
        import psycopg

        self._error = psycopg.Error
        self.lock_ms, self._silence_s = round(timeout_s * 1000), timeout_s + _GRACE_S
        self._is_waiting, self._heard_at = False, 0.0
        # Unlike epoll, these need no descriptor of their own. gevent patches both.
        self._selector = getattr(selectors, "PollSelector", selectors.SelectSelector)()
        try:
            self._owner = psycopg.connect(autocommit=True, **settings)
            self._pq = self._owner.pgconn
            self._socket = self._pq.socket
        except psycopg.Error as error:
            raise interruption_in(error) or Failure(error) from None
        self._selector.register(self._socket, selectors.EVENT_READ)

    def read(self, query: str, values: Values) -> Rows:
        result = self._execute(*_numbered(query), values)
        cell, columns = result.get_value, range(result.nfields)
        return [
            tuple([None if (v := cell(row, column)) is None else v.decode() for column in columns])
            for row in range(result.ntuples)
        ]

    def write(self, write: Write, values: Values) -> int:
        result = self._execute(*_call(write.name), {**values, "lock_ms": self.lock_ms})
        return int(result.get_value(0, 0) or 0)

    def script(self, statements: str) -> None:
        self._execute(statements.encode(), None, {})

    def close(self) -> None:
        try:
            if self._is_waiting:
                # The caller was interrupted. A moment's wait lets its write finish, so that the
                # caller's clean-up does not race with it.
                self._selector.select(1)
        finally:
            self._owner.close()

    def _execute(self, sql: bytes, names: tuple[str, ...] | None, values: Values) -> PGresult:
        try:
            self._is_waiting, self._heard_at = True, time.monotonic()
            if names is None:
                self._pq.send_query(sql)
            else:
                texts = [None if values[n] is None else str(values[n]).encode() for n in names]
                self._pq.send_query_params(sql, texts)
            self._flush()
            result = self._receive()
        except self._error as error:
            raise Lost(error) from None
        self._is_waiting = False
        return result

    def _flush(self) -> None:
        while self._pq.flush():
            self._selector.modify(self._socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
            self._wait()
            self._selector.modify(self._socket, selectors.EVENT_READ)

    def _receive(self) -> PGresult:
        """Return the last result, once the server has said that it is committed."""
        results: list[PGresult] = []
        while True:
            while self._pq.is_busy():
                self._wait()
            if (result := self._pq.get_result()) is None:
                return results[-1]
            if result.error_message:
                self._is_waiting = False
                raise _failure_of(result)
            results.append(result)

    def _wait(self) -> None:
        # Most releases of libpq may leave the end of a large TLS record inside OpenSSL, where the
        # socket does not show it. So this reads after a moment even if nothing seems to have come.
        if self._selector.select(_READ_EVERY_S):
            self._heard_at = time.monotonic()
        elif time.monotonic() - self._heard_at > self._silence_s:
            raise Failure(f"the server did not answer in {self._silence_s:g}s")
        self._pq.consume_input()


def _failure_of(result: PGresult) -> Failure:
    code = (result.error_field(ord("C")) or b"08").decode()  # with no SQLSTATE, it is libpq's own
    reason = (result.error_field(ord("M")) or result.error_message).decode(errors="replace")
    if code.startswith(("08", "57P")):
        return Lost(reason)
    return {"40001": Conflict, "40P01": Conflict, "42501": _Denied}.get(code, Failure)(reason)


@cache
def _numbered(sql: str) -> tuple[bytes, tuple[str, ...]]:
    """Return the SQL with `$1` and so on for its named parameters, and those names in order."""
    names = tuple(dict.fromkeys(_PARAMETER.findall(sql)))
    return _PARAMETER.sub(lambda name: f"${names.index(name[1]) + 1}", sql).encode(), names


def _function(write: Write) -> tuple[str, tuple[str, ...]]:
    """Return the statement that makes a write's function, and the names of its parameters."""
    sql = _FUNCTION.format(
        name=write.name,
        types="{types}",
        guarded=";\n  ".join((*write.before, write.guard)),
        then=";\n    ".join(write.then) or "NULL",
    )
    sql = re.sub(r"json_each\((:\w+)\)", r"json_each_text(\1::json)", sql)
    numbered, names = _numbered(sql.replace("/* ", "").replace(" */", ""))
    types = ", ".join([_PARAMETER_TYPES.get(name, "TEXT") for name in names])
    return numbered.decode().replace("{types}", types), names


@cache
def _call(name: str) -> tuple[bytes, tuple[str, ...]]:
    [write] = [write for write in WRITES if write.name == name]
    parameters = ", ".join([f":{parameter}" for parameter in _function(write)[1]])
    return _numbered(f"SELECT toolnexus_{name}({parameters})")


def _migration(version: int, schema: str | None) -> str:
    statements = [f"SET LOCAL search_path = {schema}"] if schema else []
    statements += [statement for migration in MIGRATIONS[version:] for statement in migration]
    statements += [_function(write)[0] for write in WRITES]
    statements += [_COPY_GRANTS] if version == 1 else []
    return ";\n".join([*statements, ""])


def _parse(dsn: str) -> dict[str, Any]:
    try:
        from psycopg import Error
        from psycopg.conninfo import conninfo_to_dict
    except ImportError as error:
        raise MissingExtra.named("postgres", "'psycopg[binary]'") from error
    # The driver's own complaints quote the text, password and all, so none is passed on.
    with suppress(Error, UnicodeError):
        if isinstance(dsn, str) and not re.match(_SPILLED_PASSWORD, dsn):
            return conninfo_to_dict(dsn)
    raise UsageError(
        "the PostgreSQL dsn must be like 'postgresql://user:password@host/database', with "
        "special characters percent-encoded, or like 'host=... dbname=...'"
    )
