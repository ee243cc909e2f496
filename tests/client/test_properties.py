"""What must hold for any script, in any style."""

from dataclasses import replace

import pytest
from hypothesis import given, settings, strategies as st

from toolnexus import Answer, create_client
from toolnexus.testing import ScriptedModel, call

from .support import Tools

STYLES = ["openai", "anthropic", "responses"]

calls = st.builds(
    call,
    st.sampled_from(["work", "look", "pay", "login", "peek", "missing"]),
    st.dictionaries(st.text(max_size=3), st.integers() | st.text(), max_size=2),
    st.sampled_from(["a", "b", "c", "d"]),
)
turns = st.lists(st.lists(calls, min_size=1, max_size=4, unique_by=lambda c: c.id), max_size=3)


@pytest.fixture(scope="module")
def endpoint():
    """One server for all examples: each sets the script that it plays."""
    script = []
    with ScriptedModel(lambda request: script.pop(0)).serve() as url:
        yield url, script


@pytest.mark.parametrize("style", STYLES)
@settings(max_examples=30)
@given(turns=turns, text=st.text(min_size=1), ok=st.booleans())
def test_run_and_stream_give_the_same_result(endpoint, style, turns, text, ok):
    url, script = endpoint
    script[:] = [*turns, text] * 2
    client = create_client(
        base_url=url, style=style, model="m", wait_for=lambda r: Answer(r.id, ok)
    )
    ran = client.run("hi", Tools())
    *events, done = client.stream("hi", Tools())
    assert replace(done["result"], run_id=ran.run_id) == ran
    assert (
        "".join(event["delta"] for event in events if event["type"] == "text") == ran.text == text
    )


def call_and_result_ids(value, calls, results):
    if isinstance(value, dict):
        if value.get("type") in ("function", "tool_use", "function_call"):
            calls.append(value.get("call_id") or value["id"])
        elif value.get("role") == "tool" or value.get("type") in (
            "tool_result",
            "function_call_output",
        ):
            results.append(
                value.get("tool_call_id") or value.get("tool_use_id") or value["call_id"]
            )
        else:
            call_and_result_ids(list(value.values()), calls, results)
    elif isinstance(value, list):
        for item in value:
            call_and_result_ids(item, calls, results)
    return calls, results


@pytest.mark.parametrize("style", STYLES)
@settings(max_examples=30)
@given(turns=turns, id=st.sampled_from([None, "c"]), max_turns=st.integers(1, 4))
def test_every_request_has_one_result_for_each_call(endpoint, style, turns, id, max_turns):
    """However a run ends, the host ignores it and sends a new prompt."""
    url, script = endpoint
    script[:] = [*turns, *["bye"] * 5]
    bodies = []
    client = create_client(
        base_url=url, style=style, model="m", max_turns=max_turns, body_transform=bodies.append
    )
    history = None
    for _ in range(3):
        result = client.ask("hi", Tools(), id=id) if id else client.run("hi", Tools(), history)
        history = result.messages
    assert len(bodies) >= 3
    for body in bodies:
        made, answered = call_and_result_ids(body.get("messages") or body["input"], [], [])
        assert made == answered
