"""Real signals. TOOLNEXUS_TEST_SIGNALS=5000 is the full count, over the four kinds of store."""

import os

import pytest

from toolnexus.testing import ScriptedModel, call

from ..stores.app import model

SIGNALS = int(os.environ.get("TOOLNEXUS_TEST_SIGNALS", "240"))


@pytest.fixture
def model_url():
    def reply(body):
        served.requests.clear()
        calls = model(body).get("tool_calls", ())
        return [call(made["name"], made["arguments"], made["id"]) for made in calls] or "bye"

    served = ScriptedModel(reply)
    with served.serve() as url:
        yield url


@pytest.fixture(params=["default", "files", "sqlite", "postgres"])
def store(request):
    is_server = request.param == "postgres"
    return request.getfixturevalue("postgres").address if is_server else request.param


def test_a_signal_reaches_the_caller_and_leaves_nothing_locked(program, store):
    print(program("signals", store, str(SIGNALS // 4), timeout=240 + SIGNALS))


def test_no_place_in_the_code_swallows_a_signal_or_is_left_locked_by_one(program, store):
    assert int(program("places", store, timeout=900)) > 1000
