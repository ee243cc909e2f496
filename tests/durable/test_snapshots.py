"""An ask reads its conversation once. Checking and saving it cost what was added."""

import pytest
from hypothesis import given, strategies as st

from toolnexus import InMemoryConversationStore, MemoryRunStore, SQLiteRunStore
from toolnexus.base.jsontext import digest
from toolnexus.durable import digests
from toolnexus.stores import conversations
from toolnexus.stores.sql import conversations as sql

from ..stores.app import client_of, results_in, toolkit, yes
from .test_changes import VALUES

HISTORY = [{"role": ("user", "assistant")[n % 2], "content": f"old {n}"} for n in range(50)]


@pytest.fixture
def looked_at(monkeypatch):
    """How many times the work on a conversation has gone into its first message."""
    counts = []

    def watch(owner, name):
        function = getattr(owner, name)

        def watched(*args, **keywords):
            result = function(*args, **keywords)
            counts.extend([name] * ("old 0" in repr([args, result])))
            return result

        monkeypatch.setattr(owner, name, watched)

    watch(conversations, "copy_json")
    watch(conversations, "fingerprint")
    watch(sql, "to_text")
    watch(sql.SQLConversationStore, "_read")
    return counts


@pytest.mark.parametrize("prompt", ["look-1", "work-1", "pay-1"])
@pytest.mark.parametrize("in_memory", [False, True])
def test_an_ask_reads_the_old_messages_once(database, ledger, looked_at, prompt, in_memory):
    client = client_of(database.open(), store=InMemoryConversationStore() if in_memory else None)
    client.store.save("c", HISTORY)
    looked_at.clear()
    result = client.ask(prompt, toolkit(ledger.add), id="c")
    assert looked_at == ["copy_json" if in_memory else "_read"]
    assert client.store.get("c") == result.messages


def test_a_resume_reads_the_conversation_once(database, ledger, looked_at):
    client, tools = client_of(database.open()), toolkit(ledger.add)
    client.store.save("c", HISTORY)
    halt = client.ask("pay-1", tools, id="c")
    looked_at.clear()
    done = client.resume(yes(halt.pending), tools)
    assert looked_at.count("_read") == 1 and "to_text" not in looked_at
    assert client.store.get("c") == done.messages


def test_saving_the_same_messages_again_does_not_make_the_host_the_newer(database, ledger):
    def save_again(label):
        client.store.save("c", client.store.get("c"))

    client = client_of(database.open())
    client.store.save("c", HISTORY)
    halt = client.ask("work-1 pay-2", toolkit(save_again), id="c")
    save_again(None)
    client.resume(yes(halt.pending), toolkit(save_again))
    assert results_in(client.store.get("c")) == {"work-1": "did work-1", "pay-2": "did pay-2"}


@pytest.mark.parametrize("kind", ["subclass", "wrapper"])
def test_a_save_of_the_hosts_own_is_never_passed_by(tmp_path, kind):
    class Subclass(InMemoryConversationStore):
        def save(self, id, messages):
            super().save(id, messages[-1:])

    class Wrapper:
        def __getattr__(self, name):
            return getattr(runs.conversations, name)

        def save(self, id, messages):
            runs.conversations.save(id, messages[-1:])

    with SQLiteRunStore(tmp_path / "runs.db") as runs:
        store = Subclass() if kind == "subclass" else Wrapper()
        result = client_of(runs, store=store).ask("look-1", toolkit(lambda label: None), id="c")
        assert store.get("c") == result.messages[-1:] != result.messages


def test_what_the_caller_does_to_a_result_does_not_reach_the_memory_store(ledger):
    client = client_of(MemoryRunStore())
    client.store.save("c", HISTORY)
    messages = client.ask("look-1", toolkit(ledger.add), id="c").messages
    for message in messages:
        message.clear()
    assert all(client.store.get("c"))


@given(st.lists(st.tuples(st.integers(0, 4), st.lists(VALUES, max_size=3)), max_size=5))
def test_a_digest_that_is_carried_on_is_that_of_the_whole(steps):
    carried, messages = digests.Digests(), []
    for kept, added in steps:
        messages = [*messages[:kept], *({"z": "é\ud800", "content": value} for value in added)]
        assert carried.of(messages) == digest(messages)


def test_a_recorded_run_that_fails_leaves_the_hosts_version_standing(database):
    def replace_and_fail(label):
        client.store.save("c", HISTORY[:2])
        raise KeyboardInterrupt

    client = client_of(database.open())
    client.store.save("c", HISTORY)
    with pytest.raises(KeyboardInterrupt):
        client.ask("work-1", toolkit(replace_and_fail), id="c")
    assert (client.store.get("c"), client.runs.unfinished()) == (HISTORY[:2], [])


@pytest.mark.parametrize("in_memory", [False, True])
@pytest.mark.parametrize("prompt", ["work-1", "work-1; pay-2"])
@pytest.mark.parametrize("kept", [0, 2, len(HISTORY)])
def test_a_host_that_writes_between_the_check_and_the_save(database, in_memory, prompt, kept):
    def append_and_overtake(summary, position, entry, request_ids):
        if position and '["set",["seen"]' in entry and not overtaken:
            overtaken.append(True)
            client.store.save("c", HISTORY[:kept]) if kept else client.store.delete("c")
        return append(summary, position, entry, request_ids)

    runs, tools, overtaken = database.open(), toolkit(str), []
    append, runs.append = runs.append, append_and_overtake
    client = client_of(runs, store=InMemoryConversationStore() if in_memory else None)
    client.store.save("c", HISTORY)
    result = client.ask(prompt, tools, id="c")
    if result.pending:
        result = client.resume(yes(result.pending), tools)
    assert overtaken and result.status == "done"
    expected = result.messages if kept == len(HISTORY) else HISTORY[:kept] or None
    assert client.store.get("c") == expected
