"""Recording a port's halts gives cases that run without it."""

import pytest

from conformance import cases, handoff, registry
from conformance.process import DriverError

from .helpers import run, statuses


def test_recorded_halts_are_finished_and_hold_no_halting_step(tmp_path):
    path = handoff.record(registry.command("python"), tmp_path)
    runs = cases.load([path])
    assert len(runs) == len(cases.load([cases.CASES / "handoff.json"]))
    assert {step["do"] for one in runs for step in one.steps} == {"setup", "runWithAnswer"}
    assert set(statuses(run(tmp_path, "--cases", path)[1])) == {"passed"}


def test_a_port_that_cannot_start_writes_nothing(tmp_path):
    with pytest.raises(DriverError):
        handoff.record([str(tmp_path / "missing")], tmp_path)
    assert list(tmp_path.iterdir()) == []
