"""The halt, and resuming it in one process. tests/stores has the races and crashes."""

import json

import pytest

from toolnexus import (
    AlreadyAnswered,
    Answer,
    MemoryRunStore,
    RelayResult,
    ResumeError,
    Toolkit,
    UnknownRequest,
    answer_declined,
    answer_output,
    pending,
    relay_answer,
    relay_calls_of,
    relay_tool,
)
from toolnexus.testing import ScriptedModel, call

from .support import LOGIN_URL, Tools, outputs, tool_messages, yes


def halt(tools, *names, **options):
    client = ScriptedModel([[call(name, {}) for name in names], "bye"]).client(**options)
    return client, client.run("hi", tools)


def test_a_halt_stops_at_the_call_that_suspended(tools):
    client, halted = halt(tools, "work", "login", "work")
    assert (halted.status, halted.text, halted.pending.url) == ("pending", "Log in", LOGIN_URL)
    assert tool_messages(halted.messages) == outputs(halted) == ["ok", "Log in"]
    assert tools.ran == ["work", "login"]
    done = client.resume(yes(halted.pending), tools)
    assert (done.status, done.turns, done.run_id) == ("done", 2, halted.run_id)
    assert tool_messages(done.messages) == ["ok", "secret", "ok"]
    with pytest.raises(AlreadyAnswered) as caught:
        client.resume(yes(halted.pending), tools)
    assert caught.value.result == done
    assert tools.ran == ["work", "login", "login", "work"]


def test_overlapped_results_are_kept(tools):
    client, halted = halt(tools, "peek", "look")
    assert outputs(halted) == ["Log in"]
    assert outputs(client.resume(yes(halted.pending), tools)) == ["secret", "ok"]
    assert tools.ran.count("look") == 1


def test_approvals_surface_together_and_keep_their_order(tools):
    client, halted = halt(tools, "pay", "work", "pay", "pay")
    first, second, third = halted.pendings
    assert client.resume(yes(third), tools).pendings == [first, second]
    assert tools.ran == []
    done = client.resume([answer_declined(second.id), yes(first)], tools)
    assert outputs(done) == ["ok", "ok", "declined/expired: Approve the call to pay?", "ok"]


def test_data_that_cannot_be_delivered_now_is_refused(tools):
    client, halted = halt(tools, "login", "pay")
    login, approval = halted.pendings
    with pytest.raises(ResumeError, match="never stored"):
        client.resume(yes(approval, token="t"), tools)
    assert client.resume([yes(approval, token="t"), yes(login)], tools).status == "done"


def test_a_missing_or_changed_tool_uses_nothing_up(tools):
    client, halted = halt(tools, "login")
    changed = Tools()
    changed.get("login").input_schema["required"] = ["user"]
    for toolkit, cause in ((Toolkit(), "toolkit lacks"), (changed, "schema of 'login'")):
        with pytest.raises(ResumeError, match=cause):
            client.resume(yes(halted.pending), toolkit)
    assert client.resume(yes(halted.pending), tools).status == "done"


def test_an_id_that_a_tool_uses_twice_does_not_let_an_answer_be_used_twice(tools):
    tools.add("fixed", lambda a, c: "ok" if c.answer else pending(kind="input", prompt="?", id="x"))
    client, halted = halt(tools, "fixed", "fixed")
    again = client.resume(Answer("x", True), tools)
    assert halted.pending.id == "x" != again.pending.id
    with pytest.raises(AlreadyAnswered):
        client.resume(Answer("x", True), tools)


def test_an_id_that_two_runs_share_needs_the_run_id(tools):
    tools.add("fixed", lambda a, c: "ok" if c.answer else pending(kind="input", prompt="?", id="x"))
    client, halted = halt(tools, "fixed")
    halt(tools, "fixed", runs=client.runs)
    with pytest.raises(ResumeError, match="pass run_id="):
        client.resume(Answer("x", True), tools)
    assert client.resume(Answer("x", True), tools, halted.run_id).status == "done"


def test_the_memory_store_is_bounded_and_says_so(tools):
    runs = MemoryRunStore(max_runs=2)
    client, oldest = halt(tools, "login", runs=runs)
    newer = [halt(tools, "login", runs=runs)[1].pending for _ in range(2)]
    assert [entry.request for entry in runs.open_requests()] == newer
    with pytest.raises(UnknownRequest, match="runs=SQLiteRunStore"):
        client.resume(yes(oldest.pending), tools)


def elsewhere(halted):
    """A client that has never seen the run, and the halt as another port would hand it over."""
    wire = json.loads(json.dumps([halted.messages, {**halted.pending.to_dict(), "id": "pnd-1-1"}]))
    return ScriptedModel(lambda request: "bye").client(), *wire


def test_another_ports_halt_is_finished_once(tools):
    client, history, request = elsewhere(halt(Tools(), "work", "login", "work", "look")[1])
    done = client.run_with_answer(tools, history, request, Answer("pnd-1-1", True))
    assert [text[:11] for text in tool_messages(done.messages)] == [
        *("ok", "secret", "interrupted", "ok")
    ]
    assert tools.ran == ["login", "look"]
    with pytest.raises(AlreadyAnswered):
        client.run_with_answer(tools, history, request, Answer("pnd-1-1", True))


def test_a_supplied_output_is_the_result_of_the_call_that_suspended(tools):
    client, history, request = elsewhere(halt(Tools(), "work", "login")[1])
    done = client.run_with_answer(None, history, request, answer_output("pnd-1-1", "given"))
    assert tool_messages(done.messages) == ["ok", "given"]


def test_our_own_halt_cannot_be_resumed_both_ways(tools):
    client, halted = halt(tools, "login", "work")
    answer = yes(halted.pending)
    done = client.run_with_answer(tools, halted.messages, halted.pending, answer)
    assert outputs(done) == ["secret", "ok"]
    with pytest.raises(AlreadyAnswered):
        client.resume(answer, tools)


def test_a_transcript_that_is_not_halted_is_refused(tools):
    client, history, request = elsewhere(halt(Tools(), "login")[1])
    history.append({"role": "user", "content": "never mind"})
    with pytest.raises(ResumeError, match="no halted assistant turn"):
        client.run_with_answer(tools, history, request, Answer("pnd-1-1", True))


def test_relay_calls_reach_the_host_in_one_request():
    tools = Toolkit([relay_tool("a", "A"), relay_tool("b", "B")])
    client, halted = halt(tools, "a", "b")
    (request,) = halted.pendings
    _, second = relay_calls_of(request)
    with pytest.raises(ResumeError, match="carries no result"):
        client.resume(yes(request), tools)
    done = client.resume(relay_answer(request.id, [RelayResult(second["id"], "from b")]), tools)
    assert outputs(done) == ["no result supplied on resume for a", "from b"]


def test_only_the_same_answer_takes_over_a_stalled_run(tools):
    failures = [KeyError("once")]

    def flaky(event):
        if failures:
            raise failures.pop()

    client, halted = halt(tools, "pay", hooks={"before_tool": flaky})
    with pytest.raises(KeyError):
        client.resume(yes(halted.pending), tools)
    for other in (answer_declined(halted.pending.id), yes(halted.pending, args={"cents": 1})):
        with pytest.raises(AlreadyAnswered):
            client.resume(other, tools)
    assert tools.ran == []
    assert outputs(client.resume(yes(halted.pending), tools)) == ["ok"]


@pytest.mark.parametrize("edit", [{"arguments": {"cents": 1}}, {"cents": 1}])
def test_a_misspelt_edit_approves_nothing(tools, edit):
    client = ScriptedModel([call("pay", {"cents": 5000})]).client()
    with pytest.raises(ResumeError, match="to edit arguments"):
        client.resume(yes(client.run("hi", tools).pending, **edit), tools)
    assert tools.ran == []
