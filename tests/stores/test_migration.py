"""Making the tables, bringing those of version 1 up to date, and refusing newer ones."""

import hashlib
import itertools
import shutil
from pathlib import Path

import pytest

from toolnexus import StoreError
from toolnexus.stores.sql.schema import MIGRATIONS, VERSION

from .processes import ROUNDS, side_by_side
from .test_sql import add

FILES = Path(__file__).parent / "format_1"
_numbers = itertools.count()


def put_version_1(database):
    if isinstance(database.address, Path):
        shutil.copyfile(FILES / "sqlite.db", database.address)
    else:
        database.sql((FILES / "postgres.sql").read_text())


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("round", range(min(ROUNDS, 20) - 1))
def test_processes_can_race_to_the_first_use(database, old, round):
    def first_use(number, together):
        together()
        add(database.open(), str(number))

    if old:
        put_version_1(database)
    side_by_side(8, first_use)
    assert len(database.open().unfinished()) == 8 + 2 * old
    assert database.sql("SELECT * FROM toolnexus_schema") == [(VERSION,)]


def test_a_migration_that_fails_changes_nothing(database):
    put_version_1(database)
    database.sql("CREATE TABLE toolnexus_tokens (mine TEXT)")
    with pytest.raises(StoreError, match=r"toolnexus_tokens.* already exists"):
        database.open().find("q")
    assert database.sql("SELECT * FROM toolnexus_schema") == [(1,)]
    database.sql("DROP TABLE toolnexus_tokens")
    assert len(database.open().unfinished()) == 2


def new_role(postgres):
    role = f"role_{next(_numbers)}"
    postgres.sql(
        f"CREATE ROLE {role} LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC; "
        f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role}"
    )
    return role


def test_a_role_that_may_not_migrate_is_given_the_sql(postgres):
    put_version_1(postgres)
    role = new_role(postgres)
    postgres.sql(f"ALTER SCHEMA public RENAME TO app; GRANT USAGE ON SCHEMA app TO {role}")
    store = postgres.kind(f"{postgres.address} user={role} options='-c search_path=app'")
    with store:
        with pytest.raises(StoreError, match=r"may not migrate .*permission denied") as caught:
            store.unfinished()
        postgres.sql(str(caught.value).partition("\n\n")[2])
        assert len(store.unfinished()) == 2
        store.conversations.save("chat", [{"role": "user"}])
        assert store.tokens.swap("k", None, "a")
        store.forget("chat")


def test_a_role_that_may_not_make_the_tables_is_given_the_sql(postgres):
    with postgres.kind(f"{postgres.address} user={new_role(postgres)}") as store:
        with pytest.raises(StoreError, match="may not make the tables") as caught:
            store.unfinished()
        postgres.sql(str(caught.value).partition("\n\n")[2])
    add(postgres.open(), "r")


def test_a_newer_database_is_refused_and_left_untouched(database):
    add(database.open(), "r")
    database.sql("UPDATE toolnexus_schema SET version = 99")
    before, store = database.rows(), database.open()
    for use in (
        lambda: add(store, "s"),
        store.unfinished,
        lambda: store.purge(0, unfinished=True),
        lambda: store.conversations.save("c", []),
    ):
        with pytest.raises(StoreError, match=r"has schema version 99.*upgrade"):
            use()
    assert database.rows() == before


def test_a_newer_file_keeps_every_byte(sqlite):
    sqlite.sql("CREATE TABLE toolnexus_schema AS SELECT 99 AS version")
    before = sqlite.address.read_bytes()
    with pytest.raises(StoreError, match="schema version 99"):
        add(sqlite.open(), "r")
    assert [file.read_bytes() for file in sqlite.files()] == [before]


def test_the_schema_changes_only_with_its_version():
    """PostgreSQL keeps the writes, so a database that is not migrated would run the old ones."""
    from toolnexus.stores.postgres import WRITES, _function

    text = repr([MIGRATIONS, [_function(write) for write in WRITES]])
    assert (VERSION, hashlib.sha256(text.encode()).hexdigest()[:12]) == (2, "3043c0e66c27")
