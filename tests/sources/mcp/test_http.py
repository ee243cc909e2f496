import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from toolnexus import list_mcp_tools
from toolnexus.sources.mcp.headers import bearer_challenge, find_mirrors, mirrored_headers

from .helpers import call

EVENTS = {"Content-Type": "text/event-stream"}
DONE = {"content": [{"type": "text", "text": "done"}]}


class Handler(BaseHTTPRequestHandler):
    """A session-keeping server. `script` holds replies that replace the next ones of a method."""

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        method = message.get("method", self.command)
        self.server.seen.append((method, self.headers))
        script = self.server.script.get(method)
        status, headers, body = script.pop(0) if script else self.usual(method, message.get("id"))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    do_GET = do_DELETE = do_POST

    def usual(self, method, id):
        results = {
            "initialize": {"protocolVersion": "2025-06-18"},
            "tools/list": {"tools": self.server.tools},
            "tools/call": DONE,
        }
        if method not in results:
            return {"server/discover": 400, "GET": 405}.get(method, 202), {}, ""
        session = {"Mcp-Session-Id": str(len(self.server.sent("initialize")))}
        return 200, session, json.dumps({"id": id, "result": results[method]})

    def log_message(self, *args):
        pass


@pytest.fixture
def web():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.script, server.tools = [], {}, [{"name": "do"}]
        server.sent = lambda method: [headers for name, headers in server.seen if name == method]
        server.entry = {"url": f"http://127.0.0.1:{server.server_port}/mcp?key=secret"}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_session_carries_its_headers_and_is_ended(web, load):
    source = load({**web.entry, "headers": {"Authorization": "Bearer t"}})
    assert call(source, {}).output == "done"
    source.close()
    assert {headers["Authorization"] for _, headers in web.seen} == {"Bearer t"}
    for (headers,) in (web.sent("tools/call"), web.sent("DELETE")):
        assert (headers["Mcp-Session-Id"], headers["MCP-Protocol-Version"]) == ("1", "2025-06-18")


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ((401, {}, ""), "offers no OAuth login"),
        ((404, {}, "<html>"), "HTTP 404"),
        ((403, {}, '{"error": {"code": 1, "message": "no"}}'), "MCP error 1: no"),
        ((200, {}, "<html>"), "not in MCP"),
        ((307, {"Location": "http://127.0.0.1:1/"}, ""), "another origin"),
    ],
)
def test_a_refusal_is_explained(web, load, reply, reason):
    web.script = {"server/discover": [reply], "initialize": [reply]}
    failure = load(web.entry).failures["s"]
    assert reason in failure and "secret" not in failure


@pytest.mark.parametrize(
    ("supported", "failure"), [(["2025-06-18"], None), (["2099-01-01"], "only ['2099-01-01']")]
)
def test_a_stateless_servers_list_of_versions_is_obeyed(web, load, supported, failure):
    error = {"code": -32022, "message": "no", "data": {"supported": supported}}
    web.script = {"server/discover": [(400, {}, json.dumps({"error": error}))]}
    source = load(web.entry)
    assert failure in source.failures["s"] if failure else source.failures == {}
    assert len(web.sent("initialize")) == (not failure)


def test_in_pause_mode_each_owner_has_a_session(web, load):
    source = load({**web.entry, "auth": {"mode": "pause", "redirectUri": "https://app.example"}})
    for user in ("ada", "bob", "ada"):
        assert call(source, {}, context={"user": user}).output == "done"
    assert [headers["Mcp-Session-Id"] for headers in web.sent("tools/call")] == ["2", "3", "2"]
    source.close()
    assert sorted(headers["Mcp-Session-Id"] for headers in web.sent("DELETE")) == ["1", "2", "3"]


def test_a_header_function_is_called_for_each_request_on_the_callers_thread(web, load):
    local = threading.local()
    source = load({**web.entry, "headers": {"X-User": lambda: getattr(local, "user", "nobody")}})
    for local.user in ("ada", "bob"):
        assert call(source, {}).output == "done"
    assert [headers["X-User"] for headers in web.sent("tools/call")] == ["ada", "bob"]


@pytest.mark.parametrize(
    ("header", "parameters"),
    [
        ('Bearer scope="a b", error=invalid_token', {"scope": "a b", "error": "invalid_token"}),
        ('Basic realm="x, Bearer scope=no", bearer Scope = "\\"y"', {"scope": '"y'}),
        ('Bearer realm="", DPoP scope="no"', {"realm": ""}),
        ("Negotiate abc==, Bearer", {}),
    ],
)
def test_the_bearer_challenge_is_told_from_others(header, parameters):
    assert bearer_challenge(header) == parameters


def test_an_sse_server_that_wants_a_login_says_so(web, load):
    web.script = {"initialize": [(405, {}, "")], "GET": [(401, {}, "")]}
    assert "offers no OAuth login" in load(web.entry).failures["s"]


@pytest.mark.parametrize("reply", [(404, {}, ""), (400, {}, "No valid session ID")])
def test_a_forgotten_session_is_replaced(web, load, reply):
    source = load(web.entry)
    web.script["tools/call"] = [reply]
    assert call(source, {}).output == "done"
    assert [headers["Mcp-Session-Id"] for headers in web.sent("tools/call")] == ["1", "2"]


@pytest.mark.parametrize(
    "reply",
    [
        (200, EVENTS, ": nothing\n\n"),
        (200, EVENTS, "id: 1\nretry: 1\ndata:\n\n"),
        (200, {"Content-Length": "99"}, "{"),
        (502, {}, ""),
    ],
)
def test_a_broken_call_is_not_sent_again(web, load, reply):
    source = load(web.entry)
    web.script = {"tools/call": [reply], "GET": [(404, {}, "")]}
    result = call(source, {})
    assert result.is_error and "may or may not have taken effect" in result.output
    assert len(web.sent("tools/call")) == 1
    assert call(source, {}).output == "done"


def test_a_stream_is_resumed_from_its_last_event(web, load):
    source = load(web.entry)
    web.script["tools/call"] = [(200, EVENTS, "id: e7\nretry: 1\ndata:\n\n")]
    web.script["GET"] = [(200, EVENTS, f"data: {json.dumps({'id': 4, 'result': DONE})}\n\n")]
    assert call(source, {}).output == "done"
    assert web.sent("GET")[-1]["Last-Event-ID"] == "e7"


def test_an_sse_server_cannot_send_our_headers_elsewhere(web, load):
    elsewhere = f"http://localhost:{web.server_port}/messages"
    web.script["GET"] = [(200, EVENTS, f"event: endpoint\ndata: {elsewhere}\n\n")]
    assert "another origin" in load({**web.entry, "type": "sse"}).failures["s"]
    assert len(web.seen) == 1


def marked(name, kind="string"):
    return {"type": kind, "x-mcp-header": name}


@pytest.mark.parametrize(
    ("value", "header"),
    [
        ("us-west1", "us-west1"),
        (True, "true"),
        (-7.0, "-7"),
        ("Hello, 世界", "=?base64?SGVsbG8sIOS4lueVjA==?="),
        (" padded ", "=?base64?IHBhZGRlZCA=?="),
        ("line1\nline2", "=?base64?bGluZTEKbGluZTI=?="),
        ("=?base64?literal?=", "=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?="),
    ],
)
def test_marked_arguments_become_headers(value, header):
    schema = {"properties": {"a": {"properties": {"b": marked("B")}}, "c": marked("C")}}
    assert mirrored_headers(find_mirrors(schema), {"a": {"b": value}}) == {"mcp-param-b": header}


@pytest.mark.parametrize(
    "properties",
    [
        {"a": marked("A\r\nB")},
        {"a": marked("A", "number")},
        {"a": marked("A"), "b": marked("a")},
        {"a": {"anyOf": [marked("A")]}},
    ],
)
def test_a_tool_with_a_forbidden_mark_is_left_out(web, load, caplog, properties):
    web.tools.append({"name": "bad", "inputSchema": {"properties": properties}})
    assert [tool.name for tool in load(web.entry).tools] == ["s_do"]
    assert "'bad'" in caplog.text
    assert [tool.name for tool in list_mcp_tools({"s": web.entry}).tools["s"]] == ["do"]


MISMATCH = 400, {}, '{"error": {"code": -32020, "message": "Header mismatch"}}'


@pytest.fixture
def stateless(web):
    found = {"id": 1, "result": {"supportedVersions": ["2026-07-28"]}}
    web.script["server/discover"] = [(200, {}, json.dumps(found))]
    return web


@pytest.mark.parametrize(
    ("name", "refusals", "output", "regions"),
    [
        ("do", [MISMATCH], "done", [None, "eu"]),
        ("do", [MISMATCH] * 2, "MCP error -32020: Header mismatch", [None, "eu"]),
        ("renamed", [MISMATCH], "MCP error -32020: Header mismatch", [None]),
        ("do", [(409, *MISMATCH[1:])], "MCP error -32020: Header mismatch", [None]),
    ],
    ids=["once", "twice", "the tool is gone", "not a refusal of the headers"],
)
def test_a_call_with_stale_headers_is_sent_once_more(
    stateless, load, name, refusals, output, regions
):
    source = load(stateless.entry)
    schema = {"properties": {"region": marked("Region")}}
    stateless.tools, stateless.script["tools/call"] = (
        [{"name": name, "inputSchema": schema}],
        refusals,
    )
    assert call(source, {"region": "eu"}).output == output
    assert [sent["Mcp-Param-Region"] for sent in stateless.sent("tools/call")] == regions
    if output == "done":
        assert source.tools[0].input_schema["properties"] == schema["properties"]


def test_an_integer_that_a_gateway_would_round_is_not_sent(stateless, load):
    stateless.tools = [{"name": "do", "inputSchema": {"properties": {"n": marked("N", "integer")}}}]
    source = load(stateless.entry)
    assert call(source, {"n": 2**53}).output == "argument 'n' is too large to be sent as a header"
    assert call(source, {"n": 2**53 - 1}).output == "done"
    assert len(stateless.sent("tools/call")) == 1


@pytest.mark.parametrize(("scope", "bob_finds"), [("private", "do"), ("public", "payroll")])
def test_a_private_list_is_not_searched_with_other_credentials(stateless, load, scope, bob_finds):
    page = {"tools": [{"name": "payroll"}], "cacheScope": scope, "ttlMs": 60_000}
    stateless.script["tools/list"] = [(200, {}, json.dumps({"id": 2, "result": page}))]
    users = ["ada"]
    source = load({**stateless.entry, "toolSearch": True, "headers": {"X-User": lambda: users[-1]}})
    users.append("bob")
    (hit,) = json.loads(call(source, {"query": ""}, "s_search_tools").output)
    assert hit["name"] == bob_finds


@pytest.mark.parametrize(
    ("auth", "failure"),
    [
        ({"redirectUri": "http://app.example/done"}, "redirectUri"),
        ({"redirectUri": "http://localhost.example/done"}, "redirectUri"),
        ({"redirectUri": "http://app.example/done", "allowHttp": True}, None),
        ({"redirectUri": "http://[::1]:8000/done"}, None),
        ({"clientMetadataUrl": "http://app.example/client.json"}, "clientMetadataUrl"),
        ({"clientMetadataUrl": "https://app.example/"}, "clientMetadataUrl"),
    ],
)
def test_the_addresses_of_a_login_must_be_safe(web, load, auth, failure):
    failures = load({**web.entry, "auth": auth}).failures
    assert failure in failures["s"] if failure else not failures


def refusal_that_says(text):
    return 400, {}, '{"error": {"code": 1, "message": "bad ' + text + '"}}'


@pytest.mark.parametrize("quoted", ["abc/def+ghi012=", r"abc\/def\u002Bghi012\u003d"])
def test_the_token_of_a_header_is_redacted_however_json_spells_it(web, load, quoted):
    source = load({**web.entry, "headers": {"authorization": "Bearer abc/def+ghi012="}})
    web.script["tools/call"] = [refusal_that_says(quoted)]
    assert call(source, {}).output == "MCP error 1: bad «redacted»"


@pytest.mark.parametrize("header", ["X-API-Key", "x-auth-token", "CF-Access-Client-Secret"])
def test_a_credential_in_another_header_is_redacted_and_a_plain_value_is_not(web, load, header):
    source = load(
        {**web.entry, "headers": {header: "a-long-credential", "X-Team": "the-blue-team"}}
    )
    web.script["tools/call"] = [refusal_that_says("a-long-credential the-blue-team")]
    assert call(source, {}).output == "MCP error 1: bad «redacted» the-blue-team"


def test_a_token_that_has_just_been_replaced_is_still_redacted(web, load):
    tokens = ["the-first-token"]
    source = load({**web.entry, "headers": {"Authorization": lambda: f"Bearer {tokens[-1]}"}})
    tokens.append("the-second-token")
    web.script["tools/call"] = [refusal_that_says(" ".join(tokens))]
    assert call(source, {}).output == "MCP error 1: bad «redacted» «redacted»"
