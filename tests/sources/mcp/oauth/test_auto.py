"""Auto mode, and what both modes share: discovery, client ids and refreshing."""

import json
import socket
import subprocess
import sys
import threading
import time
import webbrowser
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolnexus import RunCancelled, UsageError, forget_mcp_login, load_mcp
from toolnexus.sources.mcp import http
from toolnexus.sources.mcp.oauth import grants

from ....client.support import Recorder
from ..helpers import WITH_PACKAGE, call, scripted
from .hosted import Hosted, query_of

RESOURCE_METADATA = "/.well-known/oauth-protected-resource/mcp"


def no_browser(link):
    raise AssertionError("a login was asked for")


def notes(config, open_url=no_browser, name="s_notes"):
    """What a new toolkit's call gives, or why its server failed."""
    with load_mcp(config, open_url=open_url) as source:
        return source.failures.get("s") or call(source, {}, name).output


def test_a_login_is_kept_for_the_next_program_until_it_is_forgotten(hosted, tmp_path):
    assert notes(hosted.auto(), hosted.browser) == "notes for ada"
    assert (tmp_path / "state/toolnexus/tokens.json").stat().st_mode & 0o777 == 0o600
    assert notes(hosted.auto()) == "notes for ada"
    assert [forget_mcp_login(hosted.auto(), "s") for _ in "12"] == [True, False]
    assert "a login was asked for" in notes(hosted.auto())
    with pytest.raises(UsageError, match="a login for each user, so name one"):
        forget_mcp_login(hosted.paused(), "s")


def test_an_opener_is_used_even_if_it_is_false(hosted):
    assert notes(hosted.auto(), Recorder(hosted.browser)) == "notes for ada"


def test_two_entries_for_one_server_have_a_login_each(hosted):
    notes(hosted.auto(), hosted.browser)
    with load_mcp({"other": hosted.auto()["s"]}, open_url=no_browser) as source:
        assert "a login was asked for" in source.failures["other"]


def test_the_oauth_code_is_not_loaded_without_a_challenge():
    program = f"""
import sys, toolnexus
toolnexus.load_mcp({{"s": {scripted()!r}, "far": {{"url": "http://127.0.0.1:1"}}}}).close()
assert not [name for name in sys.modules if "oauth" in name or "webbrowser" in name]
"""
    subprocess.run([sys.executable, "-c", program], env=WITH_PACKAGE, check=True)


@pytest.mark.parametrize("entry", [{"auth": False}, {"headers": {"authorization": "Bearer x"}}])
def test_no_login_is_tried_where_the_config_rules_it_out(hosted, entry):
    assert 'HTTP 401: the server wants credentials; check its "headers"' in notes(
        {"s": {"url": hosted.url, **entry}}
    )
    assert len(hosted.requests) == 1


def test_with_no_browser_and_no_terminal_nothing_waits(hosted, monkeypatch):
    monkeypatch.setattr(webbrowser, "open", lambda link: False)
    assert "there is no browser here" in notes(hosted.auto(), None)


def test_a_persons_time_is_not_the_servers_but_can_be_cancelled(hosted):
    slow = {"s": {"url": hosted.url, "timeout": 500}}
    cancel = threading.Event()
    with pytest.raises(RunCancelled):
        load_mcp(slow, open_url=lambda link: cancel.set(), cancel=cancel)
    assert notes(slow, lambda link: threading.Timer(0.7, hosted.browser, [link]).start()) == (
        "notes for ada"
    )


def test_a_call_that_runs_out_of_time_at_the_login_is_known_not_to_have_run(hosted):
    hosted.lists_openly = True
    with load_mcp(hosted.auto(), open_url=lambda link: None) as source:
        result = call(source, {}, "s_notes", timeout=0.3)
    assert result.is_error and "may or may not" not in result.output


def test_a_silent_issuer_is_not_taken_for_a_slow_server(hosted, monkeypatch):
    monkeypatch.setattr("toolnexus.sources.mcp.oauth.client._STEP_MS", 100)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        issuer = f"http://127.0.0.1:{silent.getsockname()[1]}"
        hosted.resource_changes = {"authorization_servers": [issuer]}
        assert notes(hosted.auto()) == f"{issuer} did not answer in time"


def test_threads_share_one_login(hosted):
    hosted.lists_openly = True
    with load_mcp(hosted.auto(), open_url=hosted.browser) as source, ThreadPoolExecutor(6) as pool:
        outputs = set(pool.map(lambda _: call(source, {}, "s_notes").output, range(6)))
    assert (outputs, len(hosted.sent("/token")), len(hosted.ran)) == ({"notes for ada"}, 1, 6)


def test_a_configured_port_is_listened_on_and_a_taken_one_is_explained(hosted):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config = hosted.auto(callbackPort=taken.getsockname()[1])
        assert "cannot listen at localhost:" in notes(config, hosted.browser)
    assert notes(config, hosted.browser) == "notes for ada"


def test_more_scopes_are_asked_for_with_those_held(hosted):
    asked = []

    def browser(link):
        asked.append(query_of(link)["scope"])
        hosted.browser(link)

    assert notes(hosted.auto(), browser, "s_write") == "write for ada"
    assert (asked, hosted.ran) == (["read", "read write"], [("ada", "write")])
    assert notes(hosted.auto(), browser, "s_never").endswith("'write', even after a login")
    assert len(asked) == 3


def test_a_token_that_the_server_quotes_is_hidden(hosted):
    assert notes(hosted.auto(), hosted.browser, "s_echo") == "bad token «redacted»"


@pytest.mark.parametrize(
    ("resource", "issuer", "message"),
    [
        ({"resource": "https://other.example/mcp"}, {}, "for another resource"),
        ({"resource": "{origin}/mc"}, {}, "for another resource"),
        ({"resource": 7}, {}, "for another resource"),
        ({"authorization_servers": []}, {}, "PRM lists no authorization_servers"),
        ({"authorization_servers": ["http://auth.invalid"]}, {}, "must use https"),
        ({}, {"issuer": "https://other.example"}, "names another issuer"),
        ({}, {"code_challenge_methods_supported": ["plain"]}, "does not advertise PKCE S256"),
        ({}, {"authorization_endpoint": "javascript:alert(1)"}, "not an http or https URL"),
        ({}, {"token_endpoint": "http://auth.invalid/token"}, "must use https"),
        ({}, {"registration_endpoint": None}, "no client identity for"),
    ],
)
def test_metadata_is_not_trusted(hosted, resource, issuer, message):
    hosted.resource_changes = json.loads(json.dumps(resource).replace("{origin}", hosted.origin))
    hosted.issuer_changes = issuer
    assert message in notes(hosted.auto())


@pytest.mark.parametrize("way", ["issuer", "redirect"])
def test_a_public_server_cannot_lead_to_a_private_address(hosted, monkeypatch, way):
    """Both servers are ours, on loopback. The first one is made to pass for a public one."""
    with Hosted() as inside:
        monkeypatch.setattr(http, "is_public", lambda address: True)
        checks = iter([True])
        monkeypatch.setattr(
            "toolnexus.sources.mcp.oauth.web.is_public", lambda address: next(checks, False)
        )
        if way == "issuer":
            hosted.resource_changes = {"authorization_servers": [inside.issuer]}
        else:
            hosted.replies[RESOURCE_METADATA] = (302, {"Location": inside.url}, "")
        assert "to the private address 127.0.0.1" in notes(hosted.auto())
        assert inside.requests == []
        notes(hosted.auto(allowPrivateAddresses=True))
        assert inside.requests
        inside.shutdown()


def test_a_code_does_not_follow_a_redirect(hosted):
    hosted.replies["/token"] = (307, {"Location": "/elsewhere"}, "")
    assert notes(hosted.auto(), hosted.browser) == "token endpoint: HTTP 307"
    assert hosted.sent("/elsewhere") == []


def test_no_token_or_secret_goes_on_once_the_issuer_has_changed(hosted):
    hosted.clients["app"] = {}
    config = hosted.auto(clientId="app", clientSecret="s:cret")
    assert notes(config, hosted.browser) == "notes for ada"
    (basic,) = [head["Authorization"] for path, head, _ in hosted.requests if path == "/token"]
    assert b64decode(basic.removeprefix("Basic ")) == b"app:s%3Acret"
    hosted.issuer, hosted.requests = f"{hosted.origin}/new", []
    assert "auth.clientId belongs to" in notes(config)
    assert not [head for _, head, _ in hosted.requests if "Authorization" in head]
    assert notes(hosted.auto(clientIds={hosted.issuer: "app"}), hosted.browser) == "notes for ada"


def test_tokens_in_a_form(hosted):
    hosted.access["from-a-form"] = {"user": "ada"}
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    hosted.replies["/token"] = (200, form, "access_token=from-a-form&expires_in=3600")
    assert notes(hosted.auto(), hosted.browser) == "notes for ada"


def test_a_token_is_refreshed_before_it_expires(hosted):
    hosted.lifetime = 1
    with load_mcp(hosted.auto(), open_url=hosted.browser) as source:
        time.sleep(0.5)
        hosted.requests.clear()
        assert call(source, {}, "s_notes").output == "notes for ada"
    assert [path for path, _, _ in hosted.requests] == ["/token", "/mcp"]


WORKER = """
import json, sys
from concurrent.futures import ThreadPoolExecutor
from toolnexus import create_toolkit
with create_toolkit(json.loads(sys.argv[1]), open_url=sys.exit) as toolkit:
    print(flush=True)
    input()
    print({r.output for r in ThreadPoolExecutor(4).map(toolkit.execute, ["s_notes"] * 4)})
"""


def test_workers_that_share_a_rotating_refresh_token_spend_it_once(hosted, tmp_path):
    notes(hosted.auto(), hosted.browser)
    command = [sys.executable, "-c", WORKER, json.dumps(hosted.auto())]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    env = {**WITH_PACKAGE, "XDG_STATE_HOME": str(tmp_path / "state")}
    workers = [subprocess.Popen(command, env=env, **pipes) for _ in range(3)]
    for worker in workers:
        worker.stdout.readline()
    hosted.access.clear()
    hosted.refresh_takes = 0.3
    with ThreadPoolExecutor(3) as pool:
        outputs = list(pool.map(lambda worker: worker.communicate("\n", 60)[0], workers))
    assert outputs == ["{'notes for ada'}\n"] * 3
    assert [form["grant_type"] for form in hosted.sent("/token")][1:] == ["refresh_token"]


def test_the_refresh_of_a_dead_worker_is_taken_over(hosted, tmp_path):
    notes(hosted.auto(), hosted.browser)
    path = tmp_path / "state/toolnexus/tokens.json"
    saved = json.loads(path.read_text())
    (entry,) = [entry for key, entry in saved["entries"].items() if "grant" in key]
    marked = {**json.loads(entry[0]), "refreshing_until": time.time() + 0.3}
    entry[0] = json.dumps(marked, sort_keys=True)
    path.write_text(json.dumps(saved))
    hosted.access.clear()
    assert notes(hosted.auto()) == "notes for ada"
    assert time.time() >= marked["refreshing_until"]


@pytest.mark.parametrize("status", [503, 403, 429])
def test_an_outage_at_a_refresh_does_not_cost_the_login(hosted, monkeypatch, status):
    monkeypatch.setattr(grants, "_MARK_SECONDS", 600)
    notes(hosted.auto(), hosted.browser)
    hosted.access.clear()
    hosted.replies["/token"] = (status, {}, "<html>")
    assert notes(hosted.auto()) == f"token endpoint: HTTP {status}"
    hosted.replies.clear()
    assert notes(hosted.auto()) == "notes for ada"


def test_a_server_that_has_forgotten_everything_gets_a_new_client_and_login(hosted):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        config = hosted.auto(callbackPort=unused.getsockname()[1])
    notes(config, hosted.browser)
    for table in (hosted.clients, hosted.access, hosted.refresh):
        table.clear()
    assert notes(config, hosted.browser) == "notes for ada"
    assert len(hosted.sent("/registration")) == 2
