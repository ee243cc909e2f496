"""What the tables of transitions must hold to, whatever the loop does with them."""

import copy
import re
import typing
from pathlib import Path

import pytest

from toolnexus import ToolResult
from toolnexus.base.types import ModelCall
from toolnexus.run import states
from toolnexus.run.fields import CallState, RunState
from toolnexus.run.record import new_call, new_run
from toolnexus.run.results import INTERRUPTED

CALLS, RUNS = states.CALL_TRANSITIONS, states.RUN_TRANSITIONS


def reachable(table, start):
    found = [start]
    for state in found:
        found += {to for (at, _), (to, _) in table.items() if at == state} - set(found)
    return set(found)


def run_with_a_call(**fields):
    run = new_run("r", "openai", "m", "", [], [])
    run["calls"] = [{**new_call(run, 0, ModelCall("c", "pay", {}), None), **fields}]
    return run


def test_each_transition_cites_rules_that_exist_and_has_a_function():
    spec = "".join(page.read_text() for page in (Path(__file__).parents[2] / "spec").glob("*.md"))
    source = Path(states.__file__).read_text()
    for (_, event), (_, rules) in {**CALLS, **RUNS}.items():
        assert rules and all(f"**{rule}**" in spec for rule in rules.split()), rules
        assert re.search(rf'_move_\w+\(\s*\w+, "{event}"', source), event


@pytest.mark.parametrize(
    ("table", "kind", "first", "last"),
    [(CALLS, CallState, "new", "done"), (RUNS, RunState, "running", "closed")],
)
def test_every_state_can_be_reached_and_can_end_for_good(table, kind, first, last):
    assert reachable(table, first) == set(typing.get_args(kind))
    assert all(last in reachable(table, state) for state in typing.get_args(kind))
    assert not any(state == last for state, _ in table)


def test_the_docstring_describes_every_state_of_a_call():
    described = re.findall(r"^    (\w+)  .*  (?:keeps|see) ", states.__doc__, re.MULTILINE)
    assert sorted(described) == sorted(typing.get_args(CallState))


@pytest.mark.parametrize("state", ["approving", "reapproving"])
def test_a_call_that_waits_for_approval_goes_on_only_if_it_is_approved(state):
    events = {event for (at, event), (to, _) in CALLS.items() if at == state and to != "done"}
    assert events == {"approve", "approve_edit"}


def test_a_move_that_is_not_in_the_table_changes_nothing():
    [call] = run_with_a_call(state="started")["calls"]
    states.finish(call, ToolResult("paid"))
    before = copy.deepcopy(call)
    with pytest.raises(KeyError):
        states.start(call, read_only=True)
    assert call == before


@pytest.mark.parametrize("state", sorted(set(typing.get_args(CallState)) - {"started"}))
def test_a_crash_keeps_a_call_that_is_not_inside_its_tool(state):
    run = run_with_a_call(state=state)
    before = copy.deepcopy(run)
    states.recover(run)
    assert run == before


def test_after_a_crash_only_a_call_that_reads_runs_again_even_in_a_nested_run():
    reads, writes = (run_with_a_call(state="started", read_only=only) for only in (True, False))
    for child in (reads, writes):
        states.recover(run_with_a_call(state="delegated", child=child))
    assert (reads["calls"][0]["state"], writes["calls"][0]["state"]) == ("ready", "done")
    assert writes["calls"][0]["result"]["output"] == INTERRUPTED.output
