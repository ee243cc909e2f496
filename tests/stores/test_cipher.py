"""With `cipher=`, only ids, states and times can be read in the database."""

from random import Random

import pytest

from toolnexus import SQLiteRunStore, StoreError, UsageError

from .app import client_of, new_cipher, results_in, toolkit, yes
from .test_migration import put_version_1


def test_a_dump_holds_no_prompt_argument_result_context_or_token(database, ledger):
    cipher, tools = new_cipher(), toolkit(ledger.add)
    client = client_of(database.open(cipher=cipher))
    client.runs.tokens.swap("k", None, "private-token")
    client.ask("work-private1 pay-private2", tools, id="chat", context={"user": "private-user"})
    dump = database.dump()
    assert "chat" in dump and "private" not in dump

    client = client_of(database.open(cipher=cipher))
    [waiting] = client.runs.open_requests()
    assert waiting.context == {"user": "private-user"}
    client.resume(yes(waiting.request), tools)
    assert results_in(client.store.get("chat"))["pay-private2"] == "did pay-private2"
    assert client.runs.tokens.load("k") == "private-token"
    assert "private" not in database.dump()


class Unchecked:
    """A cipher that cannot tell when its key is wrong."""

    def encrypt(self, data):
        return b"noise"

    decrypt = encrypt


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [(new_cipher, "wrong key"), (Unchecked, "wrong key"), (lambda: None, "is encrypted; pass")],
)
def test_another_key_can_neither_read_nor_write(database, ledger, wrong, reason):
    client, tools = client_of(database.open(cipher=new_cipher())), toolkit(ledger.add)
    answer = yes(client.ask("pay-1", tools, id="chat").pending)
    before, other = database.rows(), client_of(database.open(cipher=wrong()))
    for use in (
        lambda: other.resume(answer, tools),
        lambda: other.ask("work-2", tools, id="chat"),
        lambda: other.run("pay-3", tools),
        lambda: other.runs.tokens.swap("k", None, "a"),
        other.runs.open_requests,
    ):
        with pytest.raises(StoreError, match=reason):
            use()
    assert database.rows() == before
    assert client.resume(answer, tools).status == "done"
    assert ledger.lines() == ["pay-1"]


def test_a_cipher_can_be_added_and_its_key_rotated(database, ledger):
    from cryptography.fernet import MultiFernet

    put_version_1(database)
    old, new, tools = new_cipher(), new_cipher(), toolkit(ledger.add)
    prompt = "pay-a; pay-b; pay-c"
    result = client_of(database.open()).ask(prompt, tools, id="c")
    for cipher in (old, MultiFernet([old, new]), MultiFernet([new, old])):
        client = client_of(database.open(cipher=cipher))
        assert len(client.runs.unfinished()) == 3
        result = client.resume(yes(result.pending), tools)
    assert list(results_in(client.store.get("c"))) == ledger.lines() == prompt.split("; ")
    assert "did pay-a" not in database.dump()


def test_what_was_stored_earlier_can_be_encrypted_and_an_old_key_dropped(database, ledger):
    from cryptography.fernet import MultiFernet

    old, new, tools = new_cipher(), new_cipher(), toolkit(ledger.add)
    with database.open() as plain:
        client_of(plain).ask("work-private1 pay-private2", tools, id="chat", context={"private": 1})
        plain.conversations.save("long", [{"private": number} for number in range(250)])
        plain.tokens.swap("k", None, "private-token")
        with pytest.raises(UsageError, match="cipher="):
            plain.encrypt_all()
    for cipher in (old, MultiFernet([new, old])):
        with database.open(cipher=cipher) as runs:
            assert runs.encrypt_all() > 250
            assert "private" not in database.dump()
    with pytest.raises(StoreError, match="wrong key"):
        database.open(cipher=old).unfinished()
    client = client_of(database.open(cipher=new))
    [waiting] = client.runs.open_requests()
    assert client.resume(yes(waiting.request), tools).status == "done"
    assert list(results_in(client.store.get("chat"))) == ledger.lines()
    assert client.store.get("long") == [{"private": number} for number in range(250)]
    assert client.runs.tokens.load("k") == "private-token"


def test_encrypting_never_undoes_what_a_worker_writes_meanwhile(database):
    class Overtaken:
        def encrypt(self, data):
            if b"first" in data:
                worker.conversations.save("c", [{"say": "second"}])
            return cipher.encrypt(data)

        def decrypt(self, data):
            return cipher.decrypt(data)

    cipher = new_cipher()
    worker = database.open(cipher=cipher)
    worker.conversations.save("c", [{"say": "first"}])
    database.open(cipher=Overtaken()).encrypt_all()
    assert worker.conversations.get("c") == [{"say": "second"}]


def test_encrypting_ends_though_workers_keep_adding_later_ids(database):
    class Outpaced:
        def encrypt(self, data):
            if b"say" in data and (id := next(ids, None)):
                worker.conversations.save(str(id), [{"say": "more"}])
            return cipher.encrypt(data)

        def decrypt(self, data):
            return cipher.decrypt(data)

    cipher, ids = new_cipher(), iter(range(100, 200))
    worker = database.open(cipher=cipher)
    worker.conversations.save("0", [{"say": "first"}])
    assert database.open(cipher=Outpaced()).encrypt_all() == 2  # with the check of the key


def test_encrypting_leaves_no_copy_of_a_row_that_sqlite_once_moved(sqlite):
    random, chats = Random(0), [[] for _ in range(300)]
    with sqlite.open() as plain:
        for _ in range(1500):
            id = random.randrange(len(chats))
            chats[id].append({"content": f"private{id}q " * random.randrange(1, 30)})
            plain.conversations.save(str(id), chats[id])
    sqlite.open(cipher=new_cipher()).encrypt_all()
    assert sqlite.dump().count("private") == 0


@pytest.mark.parametrize("cipher", [b"hunter2", "hunter2"])
def test_a_key_is_not_a_cipher(tmp_path, cipher):
    with pytest.raises(UsageError, match=r"Fernet\(key\)") as caught:
        SQLiteRunStore(tmp_path / "runs.db", cipher=cipher)
    assert "hunter2" not in str(caught.value)
