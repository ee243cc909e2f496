from contextlib import ExitStack

import pytest

from .shell import Shell


@pytest.fixture
def shell(tmp_path):
    with ExitStack() as stack:
        yield Shell(tmp_path, stack)
