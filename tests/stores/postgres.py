"""A real PostgreSQL for tests: one server for each test process, on a private socket.

To use it elsewhere, import the `postgres_dsn` fixture into a conftest.py.
"""

import atexit
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest

_numbers = itertools.count()


@pytest.fixture
def postgres_dsn():
    """The DSN of an empty database."""
    return new_database()


def new_database():
    server, name = _server(), f"test_{next(_numbers)}"
    run_sql(f"{server} dbname=postgres", f"CREATE DATABASE {name}")
    return f"{server} dbname={name}"


def run_sql(dsn, statement):
    import psycopg

    with psycopg.connect(dsn, autocommit=True) as db:
        cursor = db.execute(statement)
        return cursor.fetchall() if cursor.description else []


def programs():
    """The folder of the server's programs: Debian's newest, or else the one on PATH."""
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    found = max(debian, key=lambda path: float(path.parts[-3]), default=shutil.which("initdb"))
    return Path(found).resolve().parent if found else _missing("PostgreSQL's initdb")


def _missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


@cache
def _server():
    try:
        import psycopg
    except ImportError:
        _missing("psycopg")
    bin = programs()
    home = Path(tempfile.mkdtemp(prefix="pg", dir="/tmp"))  # a socket's path must be short
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    how = {"cwd": home}
    if os.geteuid() == 0:  # the server refuses to run as root
        how["user"] = "nobody"
        shutil.chown(home, "nobody")
    setup = ["-D", "data", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
    subprocess.run([bin / "initdb", *setup], check=True, stdout=subprocess.DEVNULL, **how)
    # No test cuts the power, so the server need not wait for the disk.
    options = ["-D", "data", "-k", home, "-h", "", "-p", "5432", "-F", "-c", "max_connections=200"]
    with open(home / "log", "w") as log:
        server = subprocess.Popen([bin / "postgres", *options], stdout=log, stderr=log, **how)
    atexit.register(_stop, server)
    dsn = f"host={home} port=5432 user=tester"
    try:
        wait_until_ready(f"{dsn} dbname=postgres")
    except psycopg.OperationalError:
        pytest.fail(f"PostgreSQL did not start:\n{(home / 'log').read_text()}")
    return dsn


def wait_until_ready(dsn):
    import psycopg

    give_up = time.monotonic() + 60
    while time.monotonic() < give_up:
        with suppress(psycopg.OperationalError):
            return run_sql(dsn, "SELECT 1")
        time.sleep(0.05)
    return run_sql(dsn, "SELECT 1")


def _stop(server):
    server.send_signal(signal.SIGQUIT)
    server.wait()
