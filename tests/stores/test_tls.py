"""PostgreSQL over TLS, where libpq's reads and failures are not those of a plain socket."""

import itertools
import signal
import socket
import ssl
import threading
from contextlib import suppress
from select import select

import pytest
import trustme

from toolnexus import PostgresRunStore, StoreError

from .app import client_of, toolkit, yes
from .postgres import new_server, run_sql
from .test_sql import add, connection_of

AUTHORITY = trustme.CA()
CERTIFICATE = AUTHORITY.issue_cert("127.0.0.1")
_numbers = itertools.count()


@pytest.fixture(scope="module")
def server():
    started = new_server(CERTIFICATE)
    yield started
    started.stop()


@pytest.fixture
def open_store(server, tmp_path):
    def open_store(mode="verify-full", authority=AUTHORITY, port=server.port, **options):
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        trust = f"&sslrootcert={tmp_path}/ca.pem" if mode != "require" else ""
        url = f"postgresql://tester:hunter2@127.0.0.1:{port}/{name}?sslmode={mode}{trust}"
        stores.append(PostgresRunStore(url, **options))
        return stores[-1]

    stores, name = [], f"tls_{next(_numbers)}"
    run_sql(f"{server.dsn} dbname=postgres", f"CREATE DATABASE {name}")
    yield open_store
    for store in stores:
        store.close()


@pytest.mark.parametrize("mode", ["require", "verify-full"])
def test_a_large_run_outlasts_lost_connections(server, open_store, ledger, mode):
    client, tools = client_of(open_store(mode)), toolkit(ledger.add)
    query = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
    assert connection_of(client.runs).read(query, {}) == [("t",)]
    client.store.save("c", [{"role": "user", "content": "x" * 5_000_000}])
    result = client.ask("pay-1; pay-2; pay-3", tools, id="c")

    end_all = "SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_ssl WHERE ssl"
    run_sql(f"{server.dsn} dbname=postgres", end_all)
    result = client.resume(yes(result.pending), tools)
    server.stop(signal.SIGINT)
    server.start()
    result = client.resume(yes(result.pending), tools)

    server.stop()
    try:
        with pytest.raises(StoreError, match=r"connection was lost.*refused") as caught:
            client.resume(yes(result.pending), tools)
    finally:
        server.start()
    assert "hunter2" not in str(caught.value)
    result = client.resume(yes(result.pending), tools)
    assert (result.status, ledger.lines()) == ("done", ["pay-1", "pay-2", "pay-3"])
    assert client.store.get("c") == result.messages


def test_an_unknown_authority_is_refused(open_store):
    with pytest.raises(StoreError, match="certificate verify failed") as caught:
        open_store(authority=trustme.CA()).find("q")
    assert "hunter2" not in str(caught.value)


class Proxy:
    """Ends TLS in front of the server, as hosted databases do, and sends the largest records."""

    def __init__(self, server):
        self.listener, self._server = socket.create_server(("127.0.0.1", 0)), server
        self.port = self.listener.getsockname()[1]
        self.cut_reply = False
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        CERTIFICATE.configure_cert(self._context)
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        while True:
            try:
                plain, _ = self.listener.accept()
            except OSError:
                return
            with suppress(OSError), plain:
                plain.recv(8)  # the request for TLS
                plain.sendall(b"S")
                with self._context.wrap_socket(plain, server_side=True) as near:
                    self._relay(near)

    def _relay(self, near):
        with socket.create_connection(("127.0.0.1", self._server.port)) as far:
            while True:
                if near in select([near, far], [], [])[0]:
                    if not (request := near.recv(2**16)):
                        return
                    far.sendall(request)
                    continue
                reply = b""
                while select([far], [], [], 0.02)[0] and (piece := far.recv(2**16)):
                    reply += piece
                if self.cut_reply or not reply:
                    self.cut_reply = False
                    return  # with no alert of TLS, as when a machine goes away
                near.sendall(reply)


@pytest.fixture
def proxy(server):
    started = Proxy(server)
    yield started
    started.listener.shutdown(socket.SHUT_RDWR)
    started.listener.close()


def test_a_reply_that_ends_in_a_large_record_is_not_waited_for(open_store, proxy):
    """libpq may leave the end of a record inside OpenSSL, where the socket does not show it."""
    connection = connection_of(open_store(port=proxy.port, timeout_s=1))
    # This is two records of 16 KB. Half a row is left from the first, so the second does not fit.
    assert len(connection.read("SELECT repeat('x', 2900) FROM generate_series(1, 11)", {})) == 11


def test_a_reply_that_is_lost_is_said_to_be(open_store, proxy):
    runs = open_store(port=proxy.port)
    assert runs.find("q") == []
    proxy.cut_reply = True
    assert runs.find("q") == []  # a read is simply made again
    proxy.cut_reply = True
    with pytest.raises(StoreError, match=r"connection was lost.*may or may not be stored"):
        add(runs, "r")
    assert len(runs.load("r")) == 1
