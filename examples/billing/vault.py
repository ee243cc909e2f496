"""Every secret of the app, in one private file that neither the model nor the run store sees."""

import secrets
import sqlite3
from contextlib import closing

from .settings import DATA

DATA.mkdir(0o700, parents=True, exist_ok=True)
FILE = DATA / "vault.db"
FILE.touch(0o600)


def execute(sql, *values):
    """Run one statement, and give its first row."""
    with closing(sqlite3.connect(FILE, timeout=30)) as db, db:
        return next(iter(db.execute(sql, values).fetchall()), None)


execute("CREATE TABLE IF NOT EXISTS logins (state PRIMARY KEY, user, verifier, request)")
execute("CREATE TABLE IF NOT EXISTS tokens (user PRIMARY KEY, token)")
execute("CREATE TABLE IF NOT EXISTS keys (name PRIMARY KEY, key)")
execute("INSERT OR IGNORE INTO keys VALUES ('cookie', ?)", secrets.token_hex())
(COOKIE_KEY,) = execute("SELECT key FROM keys WHERE name = 'cookie'")
