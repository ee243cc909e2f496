"""The rarer ways in which a resume, a lock or a lease goes wrong."""

import threading
from contextlib import contextmanager

import pytest

from toolnexus import (
    AlreadyAnswered,
    Answer,
    Clock,
    FileConversationStore,
    InMemoryConversationStore,
    ProviderError,
    Request,
    ResumeError,
    RunBusy,
    StoreError,
    Toolkit,
    ToolResult,
    UnknownRequest,
    UsageError,
    pending,
)
from toolnexus.durable import conversation
from toolnexus.durable.journal import Journal
from toolnexus.stores.entries import seal, to_text
from toolnexus.testing import ScriptedModel, call

from ..stores.app import LEASE_S, yes
from .story import SoftTimeLimitExceeded
from .test_starts import App


@pytest.fixture
def app():
    return App()


def test_answers_that_cannot_be_meant_use_nothing_up(app):
    halt, other = app.start("run", "pay-1"), app.start("run", "pay-2")
    answer = yes(halt.pending)
    with pytest.raises(UsageError, match="same id"):
        app.client.resume([answer, Answer(answer.id, False)], app.tools)
    with pytest.raises(UsageError, match="run_id must be a str"):
        app.client.resume(answer, app.tools, 7)
    with pytest.raises(UnknownRequest, match="has no request"):
        app.client.resume([answer, yes(other.pending)], app.tools)
    with pytest.raises(ResumeError, match="not halted on the request"):
        request = Request("r", "approval", "Another prompt")
        app.client.run_with_answer(app.tools, halt.messages, request, yes(request))
    assert app.client.resume(answer, app.tools).status == "done" and app.effects == ["pay-1"]


def test_a_handoff_that_fits_two_stored_runs_is_refused(tools):
    tools.add("ask", lambda args, ctx: pending(id="1", kind="input", prompt="Which?"))
    client = ScriptedModel(lambda body: call("ask", id="c")).client()
    halt, _ = client.run("go", tools), client.run("go", tools)
    with pytest.raises(ResumeError, match="2 stored runs halted like this"):
        client.run_with_answer(tools, halt.messages, halt.pending, yes(halt.pending))


def test_a_resume_passes_over_an_unknown_tool_and_a_schema_that_is_only_reworded(tools):
    client = ScriptedModel([[call("pay"), call("nothing")], "bye"]).client()
    answer = yes(client.run("go", tools).pending)
    tools.get("pay").input_schema = {"type": "object", "description": "Reworded."}
    assert [made["is_error"] for made in client.resume(answer, tools).tool_calls] == [False, True]


@pytest.mark.parametrize(
    "hooks",
    [{}, {"before_tool": lambda event: None}],
    ids=["claimed with the call", "claimed first"],
)
def test_of_two_workers_who_read_a_halt_together_the_second_is_refused(app, hooks):
    answer = yes(app.start("run", "pay-1").pending)
    load = app.runs.load_by_request
    stale = [load(answer.id)]
    app.client.resume(answer, app.tools)
    app.runs.load_by_request = lambda request_id: stale.pop() if stale else load(request_id)
    with pytest.raises(AlreadyAnswered):
        app.client.with_options(hooks=hooks).resume(answer, app.tools)
    assert app.effects == ["pay-1"]


def test_a_worker_that_was_taken_over_cannot_delete_the_run(app):
    def take_over_first(run_id, position):
        del app.runs.delete
        app.runs.clock.time += LEASE_S
        app.client.resume([], app.tools, run_id)
        return app.runs.delete(run_id, position)

    app.runs.delete = take_over_first
    with pytest.raises(RunBusy, match="taken over"):
        app.start("run", "work-1")
    assert app.effects == ["work-1"]


def test_calls_that_only_read_keep_the_lease_too(app):
    def slow(event):
        app.runs.clock.time += LEASE_S * 0.6
        assert not app.runs.stalled_runs()

    app.client = app.client.with_options(hooks={"before_tool": slow, "after_tool": slow})
    assert app.start("run", "look-1", run_id="job").status == "done"


def test_a_beat_does_not_wait_for_a_write(app):
    journal = Journal.open(app.runs, app.start("run", "pay-1").run_id)
    append, beat = app.runs.append, threading.Thread(target=journal.beat, daemon=True)
    app.runs.append = lambda *args: (beat.start(), beat.join(30), append(*args))
    journal.write()
    assert not beat.is_alive()


def test_a_record_that_lacks_a_key_is_called_damaged(app):
    run = Journal.open(app.runs, app.start("run", "pay-1").run_id).run
    del run["calls"]
    app.runs.load = lambda run_id: [seal(to_text(run))]
    with pytest.raises(StoreError, match="lacks 'calls'"):
        app.client.resume([], app.tools, run["id"])


@pytest.mark.parametrize("second", [StoreError("down"), SoftTimeLimitExceeded()])
def test_a_failure_in_the_clean_up_hides_the_first_only_if_it_is_an_interruption(app, second):
    def save(id, messages):
        raise second

    app.client.store.save, app.is_model_down = save, True
    with pytest.raises(ProviderError if isinstance(second, StoreError) else SoftTimeLimitExceeded):
        app.start("ask", "work-1")
    del app.client.store.save
    app.is_model_down = False
    app.start("ask", "look-2")
    assert app.saved()["work-1"] == "did work-1"


def test_an_ask_gives_up_on_a_lock_that_is_never_released(app, tmp_path, monkeypatch):
    monkeypatch.setattr(conversation, "_PATIENCE_S", 0.05)
    app.client = app.client.with_options(store=FileConversationStore(tmp_path))
    with FileConversationStore(tmp_path).lock("chat"), pytest.raises(RunBusy, match="in use"):
        app.start("ask", "work-1")
    assert app.start("ask", "work-1").status == "done" and app.effects == ["work-1"]


class Locking(InMemoryConversationStore):
    """A store of the host's, whose lock is a generator that is struck once."""

    def __init__(self, when, error):
        super().__init__()
        self.errors = {when: error}

    def strike(self, when):
        if when in self.errors:
            raise self.errors.pop(when)

    @contextmanager
    def lock(self, id):
        self.strike("taking")
        yield True
        self.strike("leaving")


class Stopping(SoftTimeLimitExceeded, RuntimeError):
    pass


@pytest.mark.parametrize(
    ("when", "error"),
    [("taking", OSError()), ("taking", Stopping()), ("leaving", Stopping())],
)
def test_a_lock_that_fails_does_not_keep_the_conversation(app, when, error):
    app.client = app.client.with_options(store=Locking(when, error))
    with pytest.raises(type(error)):
        app.start("ask", "look-1")
    assert app.start("ask", "look-2").status == "done"


def test_a_lock_that_was_never_entered_is_left_quietly(app):
    class Struck(Locking):
        def lock(self, id):
            inner = super().lock(id)
            enter = lambda _: self.strike("before") or inner.__enter__()  # noqa: E731
            leave = lambda _, *error: inner.__exit__(*error)  # noqa: E731
            return type("Lock", (), {"__enter__": enter, "__exit__": leave})()

    app.client = app.client.with_options(store=Struck("before", SoftTimeLimitExceeded()))
    with pytest.raises(SoftTimeLimitExceeded):
        app.start("ask", "look-1")
    assert app.start("ask", "look-2").status == "done"


def test_a_result_is_kept_even_if_its_metadata_is_not_json(tools):
    metadata = {}
    metadata["itself"] = metadata
    tools.add("it", lambda args, ctx: ToolResult("paid", metadata=metadata))
    [made] = ScriptedModel([call("it"), "bye"]).client().run("go", tools).tool_calls
    assert (made["output"], list(made["metadata"])) == ("paid", ["error"])


def test_after_round_may_edit_a_message_but_inject_only_text():
    def edit(event):
        event["messages"][0]["content"] = "edited"

    client = ScriptedModel(lambda body: "bye").client(hooks={"after_round": edit})
    assert client.run("go", Toolkit()).messages[0]["content"] == "edited"
    with pytest.raises(UsageError, match="list of str"):
        client.with_options(hooks={"after_round": lambda event: {"inject": [7]}}).run("go")


@pytest.mark.parametrize("was_stored", [False, True])
def test_a_start_whose_write_failed_is_not_in_the_history(app, was_stored):
    halt, append = app.start("run", "pay-1"), app.runs.append

    def fail_once(*args):
        app.runs.append = append
        if was_stored:
            append(*args)
        raise StoreError("down")

    app.runs.append = fail_once
    with pytest.raises(StoreError, match="down"):
        app.client.resume(yes(halt.pending), app.tools)
    assert app.effects == []
    assert app.client.resume(yes(halt.pending), app.tools).status == "done"
    events = [entry["event"] for entry in app.runs.history(halt.run_id)]
    assert events == ["asked", "answered", "started", "finished"] and app.effects == ["pay-1"]


def test_a_fresh_run_whose_id_is_taken_is_not_begun_again(tools):
    class OneId(Clock):
        def run_id(self):
            return "run-1"

    client = ScriptedModel([call("pay"), call("pay")]).client(clock=OneId())
    client.run("go", tools)
    with pytest.raises(RunBusy, match="taken over run run-1"):
        client.run("go", tools)
