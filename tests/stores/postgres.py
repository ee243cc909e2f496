"""A real PostgreSQL for tests: one server for each test process, on a private socket.

To use it elsewhere, import the `postgres_dsn` fixture into a conftest.py.
"""

import atexit
import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

_numbers = itertools.count()


@pytest.fixture
def postgres_dsn():
    """The DSN of an empty database."""
    return new_database()


def new_database():
    name = f"test_{next(_numbers)}"
    run_sql(f"{server().dsn} dbname=postgres", f"CREATE DATABASE {name}")
    return f"{server().dsn} dbname={name}"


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


def _private_folder():
    """A folder, and how to start a server in it."""
    home = Path(tempfile.mkdtemp(prefix="pg", dir="/tmp"))  # a socket's path must be short
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    how = {"cwd": home}
    if os.geteuid() == 0:  # neither server will run as root
        how["user"] = "nobody"
        shutil.chown(home, "nobody")
    return home, how


class Server:
    """A program that takes connections on a socket in `home`."""

    def __init__(self, command, home, how, last_signal=signal.SIGQUIT, port=5432):
        self._command, self.home, self._how = command, home, how
        self.port, self.dsn = port, f"host={home} port={port} user=tester"
        atexit.register(self.stop, last_signal)
        self.start()

    def start(self):
        import psycopg

        with open(self.home / "log", "a") as log:
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log, **self._how)
        try:
            wait_until_ready(f"{self.dsn} dbname=postgres")
        except psycopg.OperationalError:
            pytest.fail(f"{self._command[0]} did not start:\n{(self.home / 'log').read_text()}")

    def stop(self, how=signal.SIGQUIT):
        """By default, as a crash would."""
        self._process.send_signal(how)
        self._process.wait()


@cache
def server():
    return new_server()


def new_server(certificate=None):
    """With a certificate from `trustme`, it also takes TLS connections on loopback."""
    if not find_spec("psycopg"):
        _missing("psycopg")
    bin, (home, how) = programs(), _private_folder()
    setup = ["-D", "data", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
    subprocess.run([bin / "initdb", *setup], check=True, stdout=subprocess.DEVNULL, **how)
    # No test cuts the power, so the server need not wait for the disk.
    options, port = ["-D", "data", "-k", home, "-F", "-c", "max_connections=200", "-h", ""], 5432
    if certificate:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        pem = home / "tls.pem"
        certificate.private_key_and_cert_chain_pem.write_to_path(pem)
        pem.chmod(0o600)
        shutil.chown(pem, home.owner())
        options += ["-h", "127.0.0.1", "-l", f"--ssl_cert_file={pem}", f"--ssl_key_file={pem}"]
    return Server([bin / "postgres", *options, "-p", str(port)], home, how, port=port)


@cache
def pgbouncer():
    """In transaction mode, and with so few connections to the server that clients share them."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if not program:
        _missing("pgbouncer")
    behind, (home, how) = server(), _private_folder()
    (home / "users").write_text('"tester" ""')
    (home / "ini").write_text(
        f"[databases]\n* = host={behind.home} port=5432\n"
        f"[pgbouncer]\nunix_socket_dir = {home}\nlisten_port = 5432\n"
        "auth_type = trust\nauth_file = users\npool_mode = transaction\n"
        "default_pool_size = 3\nserver_round_robin = 1\nserver_login_retry = 0.1\n"
    )
    # Under a shell's background job, it would inherit an order to ignore SIGQUIT.
    return Server([program, "ini"], home, how, signal.SIGKILL)


def wait_until_ready(dsn):
    import psycopg

    give_up = time.monotonic() + 60
    while time.monotonic() < give_up:
        with suppress(psycopg.OperationalError):
            return run_sql(dsn, "SELECT 1")
        time.sleep(0.05)
    return run_sql(dsn, "SELECT 1")
