from contextlib import closing

import pytest

from .app import Ledger
from .databases import Postgres, SQLite


@pytest.fixture
def sqlite(tmp_path):
    with closing(SQLite(tmp_path)) as database:
        yield database


@pytest.fixture
def postgres(tmp_path):
    with closing(Postgres(tmp_path)) as database:
        yield database


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger")
