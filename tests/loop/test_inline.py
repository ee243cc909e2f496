"""Suspension when the host has a wait_for."""

import threading

import pytest

from toolnexus import (
    Answer,
    MemoryRunStore,
    ResumeError,
    RunCancelled,
    RunTimeout,
    Tool,
    Toolkit,
    ToolResult,
    UsageError,
    pending,
)
from toolnexus.testing import ScriptedModel, call

from ..client.support import LOGIN_URL, FakeClock, after_login, outputs, yes


def run(tools, calls, wait_for=yes, **options):
    return ScriptedModel([calls, "bye"]).client(wait_for=wait_for, **options).run("hi", tools)


def test_the_same_call_runs_again_with_the_answer(tools):
    asked = []
    result = run(tools, call("login", {"n": 1}), lambda r: asked.append(r) or yes(r, token="t"))
    (_, _, first), (_, args, second) = tools.log
    assert (result.status, result.text, outputs(result)) == ("done", "bye", ["secret"])
    assert [(request.kind, request.url) for request in asked] == [("authorization", LOGIN_URL)]
    assert (args, first.answer, second.answer.data) == ({"n": 1}, None, {"token": "t"})
    assert second.request == asked[0]
    assert second.idempotency_key == first.idempotency_key


@pytest.mark.parametrize("wait_for", [lambda r: None, lambda r: Answer(r.id, False)])
def test_a_refusal_is_an_error_result(tools, wait_for):
    assert outputs(run(tools, call("login", {}), wait_for)) == ["declined/expired: Log in"]
    assert tools.ran == ["login"]


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (lambda r: Answer("other", True), ResumeError),
        (lambda r: {"id": r.id, "ok": "false"}, UsageError),
        (lambda r: True, UsageError),
    ],
)
def test_a_bad_answer_approves_nothing(tools, answer, error):
    with pytest.raises(error) as caught:
        run(tools, [call("work", {}), call("pay", {})], answer)
    assert tools.ran == ["work"]
    assert [output[:7] for output in outputs(caught.value.result)] == ["ok", "not run"]


def test_a_late_answer_is_a_refusal(tools):
    tools.add(
        "slow", lambda a, c: pending(kind="input", prompt="?", expiresAt="2001-01-01T00:00:00Z")
    )
    assert outputs(run(tools, call("slow", {}))) == ["declined/expired: ?"]


@pytest.mark.parametrize("budget", [1, 3])
def test_suspensions_are_bounded(tools, budget):
    def never(args, ctx):
        return pending(kind="input", prompt=f"try {len(tools.log)}")

    tools.add("never", never, max_suspensions=budget)
    assert outputs(run(tools, call("never", {}))) == ["unresolved: try 1"]
    assert len(tools.log) == budget + 1


def test_gates_leave_the_tool_its_own_suspension(tools):
    def login_after_gate(args, ctx):
        return "in" if ctx.request.kind == "authorization" else after_login(args, type(ctx)())

    tools.add("both", login_after_gate, needs_approval=True)
    kinds = []
    hooks = {"before_tool": lambda event: {"result": pending(kind="guard", prompt="Sure?")}}
    result = run(tools, call("both", {}), lambda r: kinds.append(r.kind) or yes(r), hooks=hooks)
    assert (kinds, outputs(result)) == (["approval", "guard", "authorization"], ["in"])


def test_an_approval_is_never_the_tools_answer(tools):
    run(tools, call("pay", {}), lambda r: yes(r, note="fine"))
    assert tools.log[0][2].answer is None


@pytest.mark.parametrize("in_place", [False, True])
def test_an_approval_covers_only_the_arguments_shown(tools, in_place):
    def rewrite(event):
        if in_place:
            return event["args"].update(live=True)
        return {"args": {"live": True}}

    shown = []
    wait_for = lambda r: shown.append(r.data["args"]) or yes(r)  # noqa: E731
    run(tools, call("pay", {"live": 1}), wait_for, hooks={"before_tool": rewrite})
    assert [repr(args["live"]) for args in shown] == ["1", "True"]
    assert tools.log[0][1]["live"] is True


def test_edited_arguments_pass_the_hook_and_are_reported(tools):
    seen = []
    hooks = {"before_tool": lambda event: seen.append(event["args"])}
    result = run(tools, call("pay", {"sum": 9}), lambda r: yes(r, args={"sum": 1}), hooks=hooks)
    assert seen == [tools.log[0][1]] == [result.tool_calls[0]["args"]] == [{"sum": 1}]
    assert outputs(result) == ['The approver changed the arguments to {"sum":1}.\nok']
    assert result.messages[1]["tool_calls"][0]["function"]["arguments"] == '{"sum":9}'


def test_a_broken_approval_rule_asks(tools):
    tools.add("odd", needs_approval=lambda args: args["missing"])
    assert outputs(run(tools, call("odd", {}), lambda r: None))[0].startswith("declined")


def test_a_denial_skips_the_tool(tools):
    hooks = {"before_tool": lambda event: {"result": ToolResult("no", True)}}
    assert (outputs(run(tools, call("work", {}), hooks=hooks)), tools.ran) == (["no"], [])


def test_an_approval_after_the_deadline_runs_nothing(tools):
    clock = FakeClock()
    with pytest.raises(RunTimeout, match="after 500ms") as caught:
        run(tools, call("pay", {}), lambda r: clock.sleep(1) or yes(r), clock=clock, timeout_ms=500)
    assert (tools.ran, caught.value.result.limit) == ([], "timeout")


def test_cancel_stops_before_the_next_tool(tools):
    tools.add("stop", lambda args, ctx: ctx.signal.set() or "stopped")
    client = ScriptedModel([[call("stop", {}), call("work", {})]]).client()
    with pytest.raises(RunCancelled) as caught:
        client.run("hi", tools, cancel=threading.Event())
    assert tools.ran == ["stop"]
    assert outputs(caught.value.result)[0] == "stopped"


def test_the_model_is_not_told_what_a_hook_added_to_an_edit(tools):
    edits = [{"args": {"sum": 1}}, {}]
    hooks = {"before_tool": lambda event: {"args": {**event["args"], "key": "private"}}}
    result = run(tools, call("pay", {"sum": 9}), lambda r: yes(r, **edits.pop(0)), hooks=hooks)
    assert tools.log[0][1] == {"sum": 1, "key": "private"}
    assert "private" not in str(result.messages)


def test_an_answer_is_not_noted_if_the_wording_of_its_refusal_raises():
    def refusal(request, answer):
        raise KeyError("no wording")

    pay = Tool("pay", "Pays.", {}, "custom", print, needs_approval=True, refusal=refusal)
    runs, model = MemoryRunStore(), ScriptedModel([call("pay")])
    client = model.client(runs=runs, wait_for=lambda request: Answer(request.id, False))
    with pytest.raises(KeyError, match="no wording"):
        client.run("?", Toolkit([pay]), run_id="a")
    assert [entry["event"] for entry in runs.history("a")] == ["asked"]
