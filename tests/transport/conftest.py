import os
import ssl
from contextlib import ExitStack, closing

import pytest
import trustme

import toolnexus
from toolnexus.base.clock import Deadline
from toolnexus.transport.bodies import read_body

from .servers import Server


def send(transport, url, *body, method="POST", headers=None, deadline=None, silence=10):
    deadline = deadline or Deadline()
    return closing(transport.request(method, url, headers or {}, body, deadline, silence))


def fetch(*arguments, limit=64 << 20, **options):
    with send(*arguments, **options) as response:
        return read_body(response, limit)


@pytest.fixture(autouse=True)
def bare_environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith(("_proxy", "_ca_bundle")) or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)


@pytest.fixture(params=["StdlibTransport", "RequestsTransport"])
def transport(request):
    with getattr(toolnexus, request.param)() as made:
        yield made


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda *scripts, kind=Server, **options: stack.enter_context(
            kind(*scripts, **options)
        )


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture
def trusted(authority, tmp_path, monkeypatch):
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    return str(tmp_path / "ca.pem")


@pytest.fixture
def certified(authority):
    def context_for(*names):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(*names).configure_cert(context)
        return context

    return context_for


@pytest.fixture(params=["http", "https"])
def serve_both(request, serve, certified, trusted):
    tls = certified("127.0.0.1") if request.param == "https" else None
    return lambda *scripts, **options: serve(*scripts, tls=tls, **options)
