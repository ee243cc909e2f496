import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from toolnexus.sources.builtins import page, web

PAGE = (
    b"<style>p{}</style><h1>Tea &amp; <b>caf\xe9</b></h1><script>a<b</script>"
    b"<table><tr><td>1</td><td>2</td></tr></table> \n\n\n\n<![odd]>AT&T"
)
REPLIES = {
    "/page": (200, {"Content-Type": "text/html; charset=ISO-8859-1"}, PAGE),
    "/code": (200, {"Content-Type": "text/plain"}, b"List<int> a;\n"),
    "/moved": (302, {"Location": "/code"}, b""),
    "/old": (302, {"Location": "/docs/new"}, b""),
    "/docs/new": (200, {}, '<meta charset="koi8-r"><a href="next">Да</a>'.encode("koi8-r")),
    "/to-file": (302, {"Location": "file:///no-such-file"}, b""),
    "/missing": (404, {}, b"no"),
    "/image": (200, {"Content-Type": "image/png"}, b"\x89PNG\0"),
    "/long": (200, {"Content-Type": "text/plain"}, b"x" * 200_000),
    "/spaced": (200, {}, b"<p>x</p>       \n" * 110_000),
    "/huge": (200, {}, b"x" * (6 << 20)),
    "/broken": (200, {}, b"text" + b"<a " * 100_000),
}


@pytest.fixture(scope="module")
def site():
    finished = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append(self.path)
            if self.path == "/silent":
                finished.wait()
                return
            status, headers, body = REPLIES[self.path]
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(body)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        finished.set()
        server.shutdown()


@pytest.fixture
def fetch(call, site):
    allowed = {"allow_private_addresses": True}
    return lambda path, **args: call("webfetch", config=allowed, url=site.url + path, **args)


def test_a_page_becomes_text_and_other_replies_stay_as_they_are(fetch):
    result = fetch("/page")
    assert result.output == "# Tea & café\n1\t2\n\nAT&T"
    assert fetch("/page", format="text").output == "Tea & café\n1\t2\n\nAT&T"
    assert result.metadata == {"status": 200, "format": "markdown"}
    assert fetch("/page", format="html").output == PAGE.decode("latin-1")
    assert fetch("/moved").output == "List<int> a;\n"
    assert fetch("/broken").output == "text"
    assert fetch("/long").output == "x" * 100_000 + "\n[cut at 100000 characters]"
    assert fetch("/spaced").output == "x\n" * 50_000 + "\n[cut at 100000 characters]"


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/missing", "HTTP 404"),
        ("/image", "not text (image/png)"),
        ("/huge", f"limit of {5 << 20} bytes"),
        ("/to-file", "bad Location"),
    ],
)
def test_failures_are_named(fetch, path, message):
    result = fetch(path)
    assert result.is_error and message in result.output


def test_a_silent_server_times_out(fetch):
    assert fetch("/silent", timeout=0.1).output == "webfetch: timed out after 100ms"


def test_only_http_is_fetched(call, home):
    (home / "f").write_text("private")
    result = call("webfetch", url=(home / "f").as_uri())
    assert result.is_error and "http" in result.output and "private" not in result.output


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "127.1", "2130706433"])
def test_loopback_is_refused_before_anything_is_sent(call, site, host):
    site.seen.clear()
    result = call("webfetch", url=f"http://{host}:{site.server_port}/code")
    assert result.is_error and "not a public address" in result.output
    assert site.seen == []


def test_the_target_of_a_redirect_is_checked_too(call, site, monkeypatch):
    checks = iter([lambda address: None, web.check_public])
    monkeypatch.setattr(web, "check_public", lambda address: next(checks)(address))
    site.seen.clear()
    assert "not a public address" in call("webfetch", url=site.url + "/moved").output
    assert site.seen == ["/moved"]


@pytest.mark.parametrize(
    "address",
    """0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.2 169.254.1.1 172.16.0.1 192.168.1.1 224.0.0.1
    255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1:: fd00::1
    fe80::1%eth0 fec0::1 ff0e::1""".split(),  # noqa: SIM905
)
def test_the_address_check_refuses(address):
    with pytest.raises(ValueError, match="not a public address"):
        web.check_public(address)


@pytest.mark.parametrize("address", ["1.2.3.4", "::ffff:1.2.3.4", "64:ff9b::1.2.3.4", "2600::1"])
def test_the_address_check_allows(address):
    assert web.check_public(address) is None


def test_links_start_from_where_the_page_was_found(fetch, site):
    assert fetch("/old").output == f"[Да]({site.url}/docs/next)"


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ('See<a href="a b(1)"> <b>this</b> </a>now', "See [this](https://x.test/a%20b%281%29) now"),
        ('<base href="/v2/"><a href="?q=1&amp;r">q</a>', "[q](https://x.test/v2/?q=1&r)"),
        ('<a href="#top">a</a> <a href="javascript:go()">b</a><a href="/c"></a>', "a b"),
        ('x<a href="/a">\n  <h2> T </h2>\n</a>', "x\n## [T](https://x.test/a)"),
        ('<a href="/"><img alt="Home" src="data:x"></a>', "[![Home]()](https://x.test/)"),
        ("<ul>\n <li>a\n <li><p>b</p></li></ul>", "- a\n- b"),
        (
            "Run<pre>\n  if a:\n    <a href='/b'>b</a>\n</pre>then",
            "Run\n```\n  if a:\n    b\n```\nthen",
        ),
        ("<del>5</del> 10<sup>2</sup>", "~~5~~ 10^2"),
        ('<a href="http://[">a</a></a></pre>', "a"),
        ("<h1>Title</h1> <p>a</p> <p>b <i>c</i> <b>d</b></p>", "# Title\na\nb c d"),
        ("<A title='a>b href=/no' HREF=/q?a&copy=1>x</A>", "[x](https://x.test/q?a&copy=1)"),
        ("a<!-- <p>b</p> --><SCRIPT>'<p>c</style>'</script >d<script src=x />e", "ade"),
        ("1 < 2 <3 &lt;p&gt; <!-- never closed", "1 < 2 <3 <p>"),
    ],
)
def test_markdown(html, markdown):
    assert page.as_markdown(html, "https://x.test/", 999) == markdown
