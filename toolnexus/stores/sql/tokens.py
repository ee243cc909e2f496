"""The token store in an SQL database."""

from __future__ import annotations

import json

from ...base.clock import Clock
from ...base.tokens import TokenStore
from .database import Database
from .schema import Write, key_of

_LOAD = "SELECT secret FROM toolnexus_tokens WHERE name = :name AND expires_at > :now"

NEVER = 1e18  # as an expiry
_DELETE_EXPIRED = ("DELETE FROM toolnexus_tokens WHERE expires_at <= :now",)
ADD_TOKEN = Write(
    "add_token",
    "INSERT INTO toolnexus_tokens VALUES (:name, :new, :until) ON CONFLICT DO NOTHING",
    before=_DELETE_EXPIRED,
    is_swap=True,
)
# A token is deleted by giving it an expiry in the past.
REPLACE_TOKEN = Write(
    "replace_token",
    "UPDATE toolnexus_tokens SET secret = :new, expires_at = :until "
    "WHERE name = :name AND secret = :old AND expires_at > :now",
    _DELETE_EXPIRED,
    is_swap=True,
)


class SQLTokenStore(TokenStore):
    """A `TokenStore` that every process on the database shares. It is `runs.tokens`."""

    def __init__(self, database: Database, clock: Clock) -> None:
        self._database, self._clock = database, clock

    def load(self, key: str) -> str | None:
        return self._read(key)[0]

    def swap(self, key: str, old: str | None, new: str | None, ttl_s: float | None = None) -> bool:
        database = self._database
        while True:
            # A cipher gives other bytes each time, so the comparison cannot be left to SQL.
            text, stored = self._read(key)
            if text != old or (old is None and new is None):
                return text == old
            now = self._clock.now()
            if new is None:
                secret, until = "", 0.0
            else:
                secret = database.sealer.seal(json.dumps(new))
                until = NEVER if ttl_s is None else now + ttl_s
            write = ADD_TOKEN if old is None else REPLACE_TOKEN
            if database.write(write, name=_name(key), old=stored, new=secret, until=until, now=now):
                return True

    def _read(self, key: str) -> tuple[str | None, str]:
        """Return the entry's text, and the form in which it is stored."""
        for (stored,) in self._database.read(_LOAD, name=_name(key), now=self._clock.now()):
            return json.loads(self._database.sealer.unseal(stored)), stored
        return None, ""


def _name(key: str) -> str:
    return "token:" + key_of(key)  # the table also holds the check of the cipher's key
