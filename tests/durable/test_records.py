"""What is stored: its shape, its size, what is kept out of it, and what happens to a bad record."""

import json
import logging
import os
import traceback
from pathlib import Path
from zlib import crc32

import pytest
from jsonschema import Draft202012Validator
from referencing import Registry, Resource

from toolnexus import (
    AlreadyAnswered,
    FileConversationStore,
    MemoryRunStore,
    ResumeError,
    StoreError,
    Toolkit,
    UnknownRequest,
    answer_declined,
    auth_required,
    pending,
    tool,
)
from toolnexus.durable.journal import Journal
from toolnexus.run.fields import Call, Run

from ..stores.app import client_of, model, results_in, toolkit, yes

SCHEMAS = Path(__file__).parents[2] / "spec" / "schemas"


def schema(name):
    return json.loads((SCHEMAS / name).read_bytes())


def test_the_schema_has_every_key_of_a_run():
    record = schema("run-record.schema.json")
    assert record["properties"].keys() == Run.__annotations__.keys()
    assert set(record["required"]) == Run.__annotations__.keys()
    assert record["$defs"]["call"]["properties"].keys() == Call.__annotations__.keys()


def test_a_record_fits_the_schema_after_every_write():
    registry = Registry(retrieve=lambda name: Resource.from_contents(schema(name)))
    validator = Draft202012Validator(schema("run-record.schema.json"), registry=registry)
    states = set()

    class Checked(MemoryRunStore):
        def append(self, summary, *rest):
            took = super().append(summary, *rest)
            run = Journal.open(self, summary.run_id).run
            validator.validate(run)
            states.update([run["status"]], (call["state"] for call in run["calls"]))
            return took

    client, tools = client_of(Checked(), max_tool_concurrency=1), toolkit(print)
    login, pay, other = client.ask("work-0 login-1 pay-2 pay-3; pay-4", tools, id="c").pendings
    answers = [yes(login, token="t", output="x"), yes(pay, args={"label": "edited"})]
    client.resume([*answers, answer_declined(other.id)], tools)
    client.ask("work-5", tools, id="c")
    assert states >= {
        "running",
        "pending",
        "closed",
        "approving",
        "asking",
        "started",
        "done",
    }


def sealed(data, version=1):
    text = json.dumps(data, separators=(",", ":"))
    return f'{{"version":{version},"crc":{crc32(text.encode())},"data":{text}}}'


def rewrite(position, entry):
    return f"UPDATE toolnexus_entries SET entry = {entry} WHERE position = {position}"


DAMAGE = {
    "the first entry is lost": "DELETE FROM toolnexus_entries WHERE position = 0",
    "a middle entry is lost": "DELETE FROM toolnexus_entries WHERE position = 1",
    "the last entry is lost": "DELETE FROM toolnexus_entries "
    "WHERE position = (SELECT max(position) FROM toolnexus_entries)",
    "every entry is lost": "DELETE FROM toolnexus_entries",
    "an entry is one too many": "UPDATE toolnexus_runs SET length = length - 1",
    "an entry is cut short": rewrite(0, "substr(entry, 1, 200)"),
    "an entry is empty": rewrite(1, "''"),
    "an argument is changed": rewrite(0, "replace(entry, 'pay-2', 'pay-9')"),
    "it is not a record": rewrite(0, f"'{sealed({'id': 1})}'"),
    "a change is of an unknown kind": rewrite(1, f"'{sealed([['move', []]])}'"),
    "a change leads nowhere": rewrite(1, f"'{sealed([['set', ['no', 'where'], 1]])}'"),
}
REFUSALS = {
    **{name: (statement, "is damaged") for name, statement in DAMAGE.items()},
    "the record is newer": (rewrite(0, f"'{sealed({}, 3)}'"), "is stored in format 3.*upgrade"),
    "a later entry is newer": (rewrite(2, f"'{sealed([], 3)}'"), "is stored in format 3.*upgrade"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_bad_record_is_refused_by_name_and_left_untouched(database, ledger, name):
    client, tools = client_of(database.open()), toolkit(ledger.add)
    halt = client.ask("pay-1 pay-2", tools, id="chat")
    client.resume(yes(halt.pendings[0]), tools)
    statement, reason = REFUSALS[name]
    database.sql(statement)
    before = database.rows()
    with pytest.raises(StoreError, match=f"run {halt.run_id} {reason}"):
        client.resume(yes(halt.pendings[1]), tools)
    with pytest.raises(StoreError, match=f"run {halt.run_id} {reason}"):
        client.ask("work-3", tools, id="chat")
    assert (database.rows(), ledger.lines()) == (before, ["pay-1"])
    assert client.resume(yes(client.run("pay-4", tools).pending), tools).status == "done"


def test_a_damaged_summary_is_named(database):
    run_id = client_of(database.open()).run("pay-1", toolkit(print)).run_id
    database.sql("UPDATE toolnexus_runs SET summary = '['")
    with pytest.raises(StoreError, match=f"run {run_id} is damaged"):
        database.open().open_requests()


def test_any_text_survives(database):
    odd = "nul \0, half \ud800, 😀, %s ? ' \\u0000"

    @tool
    def login(label: str, ctx=None):
        return odd if ctx.answer else pending(kind="input", prompt=odd, id=odd * 1000)

    tools = Toolkit()
    tools.register(login)
    halt = client_of(database.open()).ask("login-1", tools, id=odd)
    client = client_of(database.open())
    assert client.runs.open_requests() == [(halt.run_id, odd, halt.pending)]
    assert client.resume(yes(halt.pending), tools).tool_calls[0]["output"] == odd


def test_a_purged_run_is_unknown(database):
    client, tools = client_of(database.open()), toolkit(print)
    answer = yes(client.run("pay-1", tools).pending)
    client.resume(answer, tools)
    assert client.runs.purge(0) == 1
    with pytest.raises(UnknownRequest):
        client.resume(answer, tools)


def test_a_run_that_only_reads_touches_no_database(sqlite):
    assert client_of(sqlite.open()).run("look-1", toolkit(print)).status == "done"
    assert sqlite.files() == []


def bytes_of_a_resume(history_size, turns):
    sizes = []

    class Counting(MemoryRunStore):
        def append(self, summary, position, entry, request_ids):
            sizes.append(len(entry) + len(json.dumps(summary)))
            return super().append(summary, position, entry, request_ids)

    client, tools = client_of(Counting(), max_turns=100), toolkit(print)
    history = [{"role": role, "content": "x" * 500} for role in ("user", "assistant")]
    prompt = "pay-0;" + ";".join(f"work-{n}a work-{n}b" for n in range(turns))
    halt = client.run(prompt, tools, history * history_size)
    assert client.resume(yes(halt.pending), tools).tool_call_count == 1 + 2 * turns
    return sum(sizes[1:])


def test_a_resume_writes_what_changed_and_not_the_transcript():
    short = bytes_of_a_resume(1, 10)
    assert bytes_of_a_resume(500, 10) < short * 1.05
    assert bytes_of_a_resume(1, 80) < short * 8.2


def test_a_token_is_found_nowhere(database, tmp_path, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    token, marker = os.urandom(12).hex(), os.urandom(12).hex()
    seen, received, faults = [], [], [ConnectionError("the model is down")]

    @tool(max_suspensions=2)
    def login(label: str, ctx=None):
        seen.append(ctx)
        received.append(ctx.answer and ctx.answer.data["token"])
        return marker if len(received) == 3 else auth_required("https://example.com/login")

    def generate(request, emit=None):
        seen.append(json.dumps(request))
        if len(received) == 3 and faults:
            raise faults.pop()
        return model(request)

    def fails(error, *answers):
        with pytest.raises(error) as caught:
            client.resume(answers, tools)
        lines = traceback.format_exception(caught.type, caught.value, caught.tb)
        seen.extend([answers, lines, caught.value, vars(caught.value)])

    tools = Toolkit()
    tools.register(login)
    tools.register(toolkit(print).get("pay"))
    hooks = dict.fromkeys(["before_llm", "after_llm", "before_tool", "after_tool"], seen.append)
    options = {"generate": generate, "generate_stream": generate, "on_metric": seen.append}
    client = client_of(
        database.open(), store=FileConversationStore(tmp_path), hooks=hooks, **options
    )
    first, approval = client.ask("login-1 pay-2", tools, id="chat").pendings
    fails(ResumeError, yes(approval, token=token))  # too early
    fails(ResumeError, yes(first, token=token), yes(approval, token=token, args=[token]))
    seen.extend(client.resume_stream([yes(first, token=token), yes(approval, token=token)], tools))
    second = seen[-1]["result"].pending
    fails(ConnectionError, yes(second, token=token))
    done = client.resume(yes(second, token=token), tools)
    fails(AlreadyAnswered, yes(second, token=token))
    assert received == [None, token, token]
    assert results_in(done.messages) == {"login-1": marker, "pay-2": "did pay-2"}

    files = [*database.files(), tmp_path / "chat.json"]
    assert any(marker.encode() in file.read_bytes() for file in files[:-1])
    assert not any(token.encode() in file.read_bytes() for file in files)
    stored = [database.rows(), client.runs, client, client.metrics()]
    assert token not in repr([seen, done, stored, caplog.text, capfd.readouterr()])
