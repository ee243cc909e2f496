import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolnexus import ContentPart, RunCancelled, Toolkit, load_mcp, testing
from toolnexus.sources.mcp import handshake, stdio

from .helpers import call, eventually, processes, report, run_program, scripted, seen


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(handshake, "_PROBE_MS", 50)
    monkeypatch.setattr(stdio, "_GRACE_SECONDS", 0.1)


@pytest.mark.parametrize("quirks", ["", "stateless", "stateless slow", "ignores-probe", "fragile"])
def test_finds_the_protocol_and_lists_every_page(impatient, load, quirks):
    source = load(scripted(*quirks.split()))
    assert source.status == {"s": "connected"}
    assert [(tool.name, tool.read_only) for tool in source.tools] == [
        ("s_do", False),
        ("s_look", True),
    ]
    assert source.tools[0].input_schema == {"type": "object", "properties": {}}
    assert (len(seen(source, "tools/call")[0]["params"]["_meta"]) > 1) == ("stateless" in quirks)


def test_a_server_without_tools_is_connected(load):
    source = load(scripted("no-tools"))
    assert (source.status, source.tools) == ({"s": "connected"}, [])


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({"command": "no-such-program"}, "cannot start 'no-such-program'"),
        ({"command": [sys.executable, "-c", "exit('bad key')"]}, "exited with code 1\nbad key"),
        (scripted("mute", timeout=200), "no reply within 200 ms"),
        (scripted("endless"), "has not ended after 1000 pages"),
        (scripted(env={"VERSION": "1999-01-01"}), "protocol version '1999-01-01'"),
        (scripted(env={"TOOLS": "[7]"}), "no name"),
        (scripted(env={"KEY": "${NOT_SET_ANYWHERE}"}), "NOT_SET_ANYWHERE is not set"),
        ("npx server", "a server is an object"),
    ],
)
def test_a_failed_server_is_isolated(entry, reason, caplog):
    with load_mcp({"bad": entry, "off": scripted(enabled=False), "s": scripted()}) as source:
        assert list(source.status.values()) == ["failed", "disabled", "connected"]
        assert list(source.failures) == ["bad"]
        assert reason in source.failures["bad"]
        assert reason in caplog.text
        assert call(source, {}).output == "{}"


def test_servers_start_side_by_side(tmp_path):
    entry = scripted(env={"MEET": tmp_path}, timeout=10_000)
    with load_mcp({"b": entry, "a": entry}) as source:
        assert [tool.name for tool in source.tools] == ["b_do", "b_look", "a_do", "a_look"]


def test_cancelling_a_load_stops_its_servers(tmp_path, impatient):
    cancel = threading.Event()
    with ThreadPoolExecutor() as pool:
        loading = pool.submit(load_mcp, {"s": scripted(env={"MEET": tmp_path})}, cancel=cancel)
        eventually(lambda: os.listdir(tmp_path))
        cancel.set()
        with pytest.raises(RunCancelled):
            loading.result()
    assert int(os.listdir(tmp_path)[0]) not in processes()


def test_a_child_gets_a_small_environment(load, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    monkeypatch.setenv("TOKEN", "t")
    child = report(load(scripted(env={"A": "${TOKEN}", "PORT": 80}, cwd=str(tmp_path))))
    assert "secret" not in child["env"].values()
    assert [child["env"][name] for name in ("A", "PORT", "PATH")] == ["t", "80", os.environ["PATH"]]
    assert child["cwd"] == str(tmp_path.resolve())


TEXT = {"type": "text", "text": "a\u2028b"}
IMAGE = {"type": "image", "mimeType": "image/png", "data": "MTIzNA=="}
IMAGE_PART = ContentPart(**IMAGE)


def texts(*values):
    return [{"type": "text", "text": value} for value in values]


@pytest.mark.parametrize(
    ("result", "output", "parts"),
    [
        ({"content": [TEXT, TEXT]}, "a\u2028b\na\u2028b", None),
        ({"content": [IMAGE]}, "image (image/png, 4 bytes)", [IMAGE_PART]),
        ({"content": [IMAGE], "structuredContent": {"é": 1}}, '{"é":1}', [IMAGE_PART]),
        ({"content": [TEXT], "structuredContent": {"n": 1}}, 'a\u2028b\n{"n":1}', None),
        ({"content": texts('{ "n": 1 }'), "structuredContent": {"n": 1}}, '{"n":1}', None),
        ({"content": texts("a", "b"), "structuredContent": {"x": "a"}}, 'b\n{"x":"a"}', None),
        ({"content": texts("1", "2"), "structuredContent": {"r": [1, 2]}}, '{"r":[1,2]}', None),
        (
            {"content": texts("1", "b"), "structuredContent": [["1", "b"]]},
            '1\nb\n[["1","b"]]',
            None,
        ),
        ({"content": texts("1", "b"), "structuredContent": ["1", "b"]}, '["1","b"]', None),
        ({"content": [], "structuredContent": 0}, "0", None),
        ({"structuredContent": {"why": "no"}, "isError": True}, '{"why":"no"}', None),
        ({"content": [TEXT, IMAGE, TEXT], "isError": True}, "a\u2028b\n\na\u2028b", [IMAGE_PART]),
        ({"content": texts("no"), "structuredContent": [7], "isError": True}, "no\n\n[7]", None),
        ({"content": texts("[ 7 ]"), "structuredContent": [7], "isError": True}, "[ 7 ]", None),
        ({"content": texts("no"), "structuredContent": {"e": "no"}, "isError": True}, "no", None),
        ({"content": [], "isError": True}, "MCP tool returned an error", None),
        ({"content": [{"type": "resource", "resource": {"text": "r"}}, TEXT]}, "a\u2028b\nr", None),
        ({"content": [{"type": "hologram"}]}, '{"type":"hologram"}', None),
        (
            {"content": [TEXT, {"type": "resource", "resource": {"uri": "x:y", "blob": "AA=="}}]},
            "a\u2028b",
            [ContentPart("file", None, "application/octet-stream", "AA==", name="x:y")],
        ),
        (
            {"content": [{"type": "resource_link", "uri": "x:y", "mimeType": "a/b", "name": "n"}]},
            "file (a/b, 0 bytes)",
            [ContentPart("file", mimeType="a/b", url="x:y", name="n")],
        ),
    ],
)
def test_content(load, result, output, parts):
    got = call(load(scripted()), {"result": result})
    assert (got.output, got.parts, got.metadata) == (output, parts, {"server": "s"})
    assert got.is_error == ("isError" in result)


@pytest.mark.parametrize(("entry", "limit"), [({}, 100_000), ({"maxOutputChars": 10}, 10)])
def test_a_long_result_is_cut_with_a_note(load, entry, limit):
    result = call(load(scripted(**entry)), {"result": {"content": texts("x" * 200_000)}})
    assert result.output == "x" * limit + f"\n[cut at {limit} characters]"


def test_a_result_of_an_unknown_type_is_not_taken_for_the_outcome(load):
    result = call(load(scripted("stateless")), {"result": {"resultType": "task", "content": []}})
    assert result.is_error and "'task'" in result.output and "may or may not" in result.output


def test_a_stateless_server_is_sent_no_response(load):
    source = load(scripted("stateless"))
    assert "no reply" in call(source, {"request": "ping"}, timeout=0.2).output
    assert all("method" in message for message in report(source)["seen"])


def test_only_its_own_progress_restarts_a_calls_timeout(load):
    source = load(scripted(timeout=1000))
    assert not call(source, {"progress": 8}).is_error
    assert "no reply within 1000 ms" in call(source, {"progress": 20, "token": "other"}).output
    assert "no reply" in call(source, {"progress": 100}, timeout=0.3).output


def test_errors_and_noise(load):
    source = load(scripted())
    refused = call(source, {"error": {"code": -32602, "message": "bad"}})
    assert (refused.output, refused.is_error) == ("MCP error -32602: bad", True)
    for noise in ("starting...", "[]", '{"id": []}', '{"id": 999, "result": {}}'):
        assert not call(source, {"print": noise}).is_error
    malformed = call(source, {"result": {"content": ["text"]}})
    assert malformed.is_error and "malformed" in malformed.output
    assert call(source, {"request": "ping"}).output == "{}"
    assert json.loads(call(source, {"request": "roots/list"}).output)["code"] == -32601


@pytest.mark.parametrize("noise", ["x" * 200_000, "[" * 200 + "]" * 200], ids=["size", "depth"])
def test_a_message_past_a_limit_is_refused(load, monkeypatch, noise):
    monkeypatch.setattr(stdio, "MAX_MESSAGE_BYTES", 100_000)
    result = call(load(scripted()), {"print": noise})
    assert result.is_error and "limit" in result.output


def test_calls_from_many_threads_get_their_own_replies(load):
    source = load(scripted(maxOutputChars=10**7))
    calls = [{"n": n, "sleep": n % 5 / 200, "pad": "é" * (n % 3 * 100_000)} for n in range(60)]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda args: json.loads(call(source, args).output), calls)) == calls


def test_a_call_that_times_out_or_is_cancelled_is_cancelled_on_the_server(load):
    source, signal = load(scripted()), threading.Event()
    assert "no reply within" in call(source, {"sleep": 60}, timeout=0.1).output
    with ThreadPoolExecutor() as pool:
        calling = pool.submit(call, source, {"sleep": 61}, signal=signal)
        eventually(lambda: "61" in str([m["params"] for m in seen(source, "tools/call")]))
        signal.set()
        assert "cancelled" in calling.result().output
    assert call(source, {"sleep": 62}, signal=signal).is_error
    slow = [m["id"] for m in seen(source, "tools/call") if "sleep" in m["params"]["arguments"]]
    assert [m["params"]["requestId"] for m in seen(source, "notifications/cancelled")] == slow
    assert len(slow) == 2


def test_a_task_queues_time_limit_ends_the_run_and_cancels_the_call(load):
    class SoftTimeLimitExceeded(Exception):
        pass

    def wait_for(request):
        raise SoftTimeLimitExceeded

    source = load(scripted(), wait_for)
    client = testing.ScriptedModel([testing.call("s_do", {"ask": "Who?"}), "bye"]).client()
    with pytest.raises(SoftTimeLimitExceeded):
        client.run("hi", Toolkit(source.tools))
    assert len(seen(source, "notifications/cancelled")) == 1


def test_a_server_that_stops_reading_cannot_hold_a_caller(impatient, load):
    source = load(scripted("deaf", env={"TOOLS": '["do"]'}))
    assert "no reply within" in call(source, {"pad": "x" * 1_000_000}, timeout=0.1).output


def test_a_broken_call_is_not_sent_again_and_the_next_restarts_the_server(load):
    source = load(scripted())
    call(source, {"child": 1})  # which keeps the pipes open
    result = call(source, {"exit": 3})
    assert result.is_error and "exited with code 3" in result.output
    assert "may or may not have taken effect" in result.output
    assert source.failures == {"s": "the server exited with code 3\nout of memory"}
    assert len(seen(source, "tools/call")) == 1  # the report alone
    assert source.status == {"s": "connected"}


@pytest.mark.parametrize("quirks", [[], ["stubborn"]])
def test_close_leaves_no_process(impatient, load, quirks):
    source = load(scripted(*quirks))
    pids = {report(source)["pid"], int(call(source, {"child": 1}).output)}
    assert pids <= processes().keys()
    source.close()
    assert not pids & processes().keys()
    assert "has been closed" in call(source, {}).output


def test_close_ends_a_call_in_flight(load):
    source = load(scripted())
    with ThreadPoolExecutor() as pool:
        calling = pool.submit(call, source, {"sleep": 60})
        eventually(lambda: "sleep" in str(seen(source, "tools/call")))
        source.close()
        assert calling.result().is_error


@pytest.mark.parametrize("threads", ["threads", "gevent"])
def test_a_fork_gets_its_own_server(threads):
    if threads == "gevent":
        pytest.importorskip("gevent")
    assert run_program("forking.py", json.dumps({"s": scripted()}), threads) == ""
