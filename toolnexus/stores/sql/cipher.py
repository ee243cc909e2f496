"""Encryption of stored text, with a cipher that the host supplies."""

from __future__ import annotations

from base64 import b64decode, b64encode
from collections.abc import Iterator
from typing import Any, Protocol

from ...base.checks import check_kind
from ...base.errors import StoreError, UsageError, interruption_in
from .database import CIPHER_MARK, KEY_CHECK, Connection, Database, Sealer
from .tokens import ADD_TOKEN, NEVER

_CHECK_WORD = "cipher"  # both the name and the text of the token that `KEY_CHECK` reads
# Each table that holds more than ids, states and times: that column, and the table's key.
_SEALED = {
    "toolnexus_runs": ("summary", ("run",)),
    "toolnexus_entries": ("entry", ("run", "position")),
    "toolnexus_messages": ("message", ("conversation", "position")),
    "toolnexus_tokens": ("secret", ("name",)),
}
_PAGE = 100  # rows, each of which may hold a whole transcript


class Cipher(Protocol):
    """What `cipher=` takes, such as a `Fernet` or `MultiFernet` of the `cryptography` package."""

    def encrypt(self, data: bytes, /) -> bytes:
        """Return the data, encrypted."""

    def decrypt(self, data: bytes, /) -> bytes:
        """Undo `encrypt`, or raise an exception."""


class CipherSealer(Sealer):
    """Encrypts what it stores. What was stored before there was a cipher is read as it is."""

    def __init__(self, database: str, cipher: Cipher) -> None:
        if not all(callable(getattr(cipher, name, None)) for name in ("encrypt", "decrypt")):
            raise UsageError(
                "cipher must have encrypt(bytes) and decrypt(bytes), as Fernet(key) does; "
                f"this is a {type(cipher).__name__}"
            )
        super().__init__(database)
        self._cipher = cipher

    def seal(self, text: str) -> str:
        sealed = self._cipher.encrypt(text.encode())
        check_kind(sealed, (bytes, bytearray), "cipher.encrypt must return bytes")
        return CIPHER_MARK + b64encode(sealed).decode()

    def unseal(self, stored: str) -> str:
        if not stored.startswith(CIPHER_MARK):
            return stored
        try:
            return self._cipher.decrypt(b64decode(stored[len(CIPHER_MARK) :])).decode()
        except Exception as error:  # each cipher has its own
            # Fernet, for one, turns a signal handler's exception into its own.
            raise interruption_in(error) or StoreError(
                f"cannot decrypt {self.database} ({type(error).__name__}): "
                "the cipher has the wrong key, or the data is damaged"
            ) from None

    def check_key(self, connection: Connection) -> None:
        rows = connection.read(KEY_CHECK, {})
        if not rows:
            token = {"name": _CHECK_WORD, "new": self.seal(_CHECK_WORD), "until": NEVER, "now": 0}
            connection.write(ADD_TOKEN, token)
            rows = connection.read(KEY_CHECK, {})  # another worker may have been first
        if self.unseal(rows[0][0]) != _CHECK_WORD:
            raise StoreError(f"cannot decrypt {self.database}: the cipher has the wrong key")


def encrypt_all(database: Database) -> int:
    """Seal each row again, and return their number. `SQLRunStore.encrypt_all` says more."""
    sealer, count = database.sealer, 0
    if not isinstance(sealer, CipherSealer):
        raise UsageError("encrypt_all needs a store that was made with cipher=")
    for table, (column, key) in _SEALED.items():
        # A row that a worker has replaced in the meantime is left as that worker sealed it.
        is_unchanged = " AND ".join(f"{name} = :{name}" for name in (*key, column))
        update = f"UPDATE {table} SET {column} = :new WHERE {is_unchanged}"
        for row in _rows(database, table, column, key):
            database.read(update, new=sealer.seal(sealer.unseal(row[column])), **row)
            count += 1
    database.scrub(rebuild=True)
    return count


def _rows(
    database: Database, table: str, column: str, key: tuple[str, ...]
) -> Iterator[dict[str, Any]]:
    """Each row's key and column, a page at a time, so that no transaction stays open.

    The highest key comes first. Ids often count up, and this might never catch up with new ones.
    """
    order, last = ", ".join(key), ", ".join(f":{name}" for name in key)
    select = f"SELECT {order}, {column} FROM {table}"
    page = f"ORDER BY {' DESC, '.join(key)} DESC LIMIT {_PAGE}"
    found = database.read(f"{select} {page}")
    while rows := [dict(zip((*key, column), row)) for row in found]:
        yield from rows
        found = database.read(f"{select} WHERE ({order}) < ({last}) {page}", **rows[-1])
