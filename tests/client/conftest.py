import pytest

from .support import Tools


@pytest.fixture
def tools():
    return Tools()
