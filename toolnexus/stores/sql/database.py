"""One SQL database as the stores see it: reads, writes, and the first use of a connection."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Callable, Protocol, TypeVar

from ...base.checks import check_number
from ...base.errors import StoreError
from .schema import VERSION, Write

if TYPE_CHECKING:
    from .cipher import Cipher

Values = Mapping[str, Any]  # by the name that follows a colon in the SQL
Rows = list[tuple[Any, ...]]  # a number may come as its text
Result = TypeVar("Result")

CIPHER_MARK = "cipher:"  # everything that is stored in the clear is JSON, which cannot start so
# A database that has been used with a cipher has a token of this name, which it encrypted.
KEY_CHECK = "SELECT secret FROM toolnexus_tokens WHERE name = 'cipher'"


class Connection(Protocol):
    """Each call is one transaction."""

    def read(self, query: str, values: Values) -> Rows:
        """Return the rows of a statement."""

    def write(self, write: Write, values: Values) -> int:
        """Commit a write to the disk, and return how many rows its guard changed."""

    def close(self) -> None:
        """Close the connection, which rolls back whatever is open."""


class Sealer:
    """Turns ASCII text into what is stored, and back. This one has no cipher."""

    def __init__(self, database: str) -> None:
        self.database = database

    def seal(self, text: str) -> str:
        """Return what to store for this text."""
        return text

    def unseal(self, stored: str) -> str:
        """Return the text, or raise `StoreError` if it is encrypted with a key that this lacks."""
        if stored.startswith(CIPHER_MARK):
            raise StoreError(f"{self.database} is encrypted; pass the cipher= that wrote it")
        return stored

    def check_key(self, connection: Connection) -> None:
        """Stop a worker with another key, or none, before it writes what the rest cannot read."""
        for (secret,) in connection.read(KEY_CHECK, {}):
            self.unseal(secret)


class Database(ABC):
    """Connections, each of which has found the tables and the cipher's key in order."""

    def __init__(self, name: str, timeout_s: float, cipher: Cipher | None) -> None:
        check_number(timeout_s, "timeout_s", 0.001, whole=False)
        self.name, self.timeout_s, self.sealer = name, timeout_s, Sealer(name)
        if cipher is not None:
            from .cipher import CipherSealer

            self.sealer = CipherSealer(name, cipher)

    @abstractmethod
    def connect(self) -> Connection:
        """Open a connection."""

    @abstractmethod
    def prepare(self, connection: Any) -> None:
        """Make or migrate the tables, in one transaction that others who race to it wait for."""

    @abstractmethod
    def use(self, work: Callable[[Connection], Result], is_swap: bool = False) -> Result:
        """Call `work` with a connection from `open`, and close that if it raises.

        `is_swap` is as in `Write`. A failure of the database is raised as a `StoreError`.
        """

    @abstractmethod
    def close(self) -> None:
        """Close this process's connections: the idle ones now, and the others after their use."""

    def scrub(self, rebuild: bool = False) -> None:  # noqa: B027
        """After an erasure, remove the copies that the database would keep for a while.

        With `rebuild`, this may cost as much as writing the whole database again.
        """

    def read(self, query: str, **values: Any) -> Rows:
        """Return the rows of a query, or raise `StoreError`."""
        return self.use(lambda connection: connection.read(query, values))

    def write(self, write: Write, **values: Any) -> int:
        """Commit a write and return how many rows its guard changed, or raise `StoreError`."""
        return self.use(lambda connection: connection.write(write, values), write.is_swap)

    def version(self, connection: Connection, find_tables: str) -> int:
        """Return the version of the tables, or 0 if the query `find_tables` gives no row.

        Raises:
            StoreError: A later release has written them.
        """
        if not connection.read(find_tables, {}):
            return 0
        [(version,)] = connection.read("SELECT max(version) FROM toolnexus_schema", {})
        if str(version) not in map(str, range(1, VERSION + 1)):
            raise StoreError(
                f"{self.name} has schema version {version}, and this release reads "
                f"version {VERSION}; upgrade to use it"
            )
        return int(version)

    def open(self) -> Connection:
        """Open a connection that is ready for use."""
        connection = self.connect()
        try:
            self.prepare(connection)
            self.sealer.check_key(connection)
        except BaseException:
            connection.close()
            raise
        return connection
