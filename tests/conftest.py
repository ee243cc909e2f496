import json
import threading
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

from toolnexus.durable import journal
from toolnexus.durable.changes import diff
from toolnexus.stores.entries import apply, to_text

from .client.support import Tools
from .stores.app import Ledger
from .stores.databases import Postgres, SQLite

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def tools():
    return Tools()


@pytest.fixture
def sqlite(tmp_path):
    with closing(SQLite(tmp_path)) as database:
        yield database


@pytest.fixture
def postgres(tmp_path):
    with closing(Postgres(tmp_path)) as database:
        yield database
    database.drop()


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger")


@pytest.fixture
def checked_writes(monkeypatch):
    """The journal's copy of a run shares values with it, so a change in place would be missed."""
    append, seal, texts, wrong = journal.Journal._append, journal.seal, {}, []

    def sealing(text):
        texts[threading.get_ident()] = text
        return seal(text)

    def checked(self, route, lease_until):
        copy, record = vars(self).pop("last_write", (None, None))
        if copy is not self._stored or copy is None:
            record = json.loads(to_text(self._stored))
        append(self, route, lease_until)
        record = apply(record, json.loads(texts[threading.get_ident()]))
        self.last_write = self._stored, record
        run = self.run if route == () else self._stored
        if to_text(record) != to_text({**run, "holder": self._holder, "lease_until": lease_until}):
            wrong.append(list(diff(record, json.loads(to_text(run)), [])))

    monkeypatch.setattr(journal, "seal", sealing)
    monkeypatch.setattr(journal.Journal, "_append", checked)
    yield
    assert wrong == []
