from contextlib import closing

import pytest

from toolnexus import ProviderError
from toolnexus.base.clock import Deadline
from toolnexus.transport.redirects import MAX_REDIRECTS, follow, same_origin

from .servers import reply

HEADERS = {"Authorization": "Bearer k", "X-Key": "k", "Content-Type": "text/plain"}


def go(transport, url, method="GET", body=()):
    response, last = follow(transport, method, url, HEADERS, body, Deadline(), 10)
    with closing(response):
        return response.status, last


def to(location, status=302):
    return reply(b"moved", status, Location=location)


@pytest.mark.parametrize(
    ("status", "method", "then"),
    [(301, "POST", "GET"), (302, "PUT", "PUT"), (303, "PUT", "GET"), (308, "POST", "POST")],
)
def test_within_an_origin_headers_follow(transport, serve, status, method, then):
    server = serve(to("../é b?q=1", status), reply())
    target = "/%C3%A9%20b?q=1"
    assert go(transport, server.url + "/a/b", method, [b"x"]) == (200, server.url + target)
    seen = server.seen[1]
    assert (seen.method, seen.target, seen.headers["x-key"]) == (then, target, "k")
    sent = (seen.body, seen.headers["content-type"])
    assert sent == ((b"", None) if then == "GET" else (b"x", "text/plain"))


def test_no_header_crosses_an_origin_or_returns_from_one(transport, serve):
    other = serve(lambda _: to(home.url + "/chosen-by-other"))
    home = serve(to(other.url), reply())
    go(transport, home.url.replace("//", "//me:p@"))
    for seen in (other.seen[0], home.seen[1]):
        assert not any(name in seen.headers for name in HEADERS)


@pytest.mark.parametrize(("method", "body"), [("POST", [b"private"]), ("DELETE", [])])
def test_no_body_or_action_crosses_an_origin(transport, serve, method, body):
    other = serve()
    with pytest.raises(ProviderError, match="another origin"):
        go(transport, serve(to(other.url, 307)).url, method, body)
    assert not other.opened


def test_a_loop_ends(transport, serve):
    server = serve(to("/"))
    with pytest.raises(ProviderError, match="redirects"):
        go(transport, server.url)
    assert len(server.seen) == MAX_REDIRECTS + 1


@pytest.mark.parametrize("location", ["file:///nowhere", "http://[", "http://127.0.0.1:port/"])
def test_a_bad_location_is_the_servers_fault(transport, serve, location):
    with pytest.raises(ProviderError, match="bad Location"):
        go(transport, serve(to(location)).url)


def test_a_redirect_with_no_location_is_the_reply(transport, serve):
    assert go(transport, serve(reply(status=302)).url)[0] == 302


def test_same_origin():
    assert same_origin("https://A.test/x", "HTTPS://me@a.test:443?y")
    for other in ("http://a.test", "https://a.test:8", "https://b.a.test", "https://a.test@b.test"):
        assert not same_origin("https://a.test", other)
    assert not same_origin("a.test", "a.test")
