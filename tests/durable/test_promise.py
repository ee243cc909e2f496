"""Whatever happens, and whatever fails: no effect happens twice or without leave, and the next
model call knows each one as finished or unknown. `story.py` has the host, the model and the ledger.

TOOLNEXUS_TEST_ROUNDS=300 makes it a long run. A failure prints its whole story.
"""

import logging
import random

import pytest

from toolnexus import MemoryRunStore
from toolnexus.loop.overlap import Threads

from ..stores.app import SetClock
from ..stores.processes import ROUNDS
from .story import FAULTS, Story

WRITES = ("runs append", "runs delete", "chats save")
POINTS = {f"{at} {when}" for at in (*WRITES, "tool") for when in ("before", "after")}
POINTS |= {"model", "event"}


@pytest.fixture
def play(monkeypatch, caplog, checked_writes):
    caplog.set_level(logging.CRITICAL, "toolnexus")
    monkeypatch.setattr(Threads, "wait", lambda self: None)

    def play(seed, runs, choose, steps):
        story = Story(seed, runs, runs.clock if runs else SetClock(), choose)
        monkeypatch.setattr(Threads, "do", story.on_a_thread)
        story.log.append(f"seed {seed}")
        return story.play(steps)

    return play


def at_random(seed, faults=FAULTS, most=3):
    """A fault is often followed by another, which strikes the clean-up."""
    pick = random.Random(seed)

    def choose(number, point, earlier):
        chance = 0.2 if earlier or "delete" in point else 0.04
        return pick.choice(faults) if len(earlier) < most and pick.random() < chance else None

    return choose


def test_with_faults_at_random_in_memory(play):
    struck = set()
    for seed in range(30 * ROUNDS):
        struck |= play(seed, MemoryRunStore(clock=SetClock()), at_random(seed), 12).struck
    assert {point for point, _ in struck} == POINTS
    assert {fault for _, fault in struck} == set(FAULTS)


def test_with_faults_at_random_in_a_database(play, database):
    runs = database.open(clock=SetClock())
    for seed in range(1000, 1000 + 4 * ROUNDS):
        play(seed, runs, at_random(seed), 12)


def test_with_the_default_store_which_promises_nothing_after_a_kill(play):
    for seed in range(10 * ROUNDS):
        play(seed, None, at_random(seed, ("error", "ctrl-c", "time limit"), most=1), 12)


@pytest.mark.parametrize("fault", FAULTS)
def test_with_one_fault_at_every_point_in_turn(play, fault):
    for seed in range(FAULTS.index(fault), 5 * (ROUNDS // 3), 5):
        points = play(seed, MemoryRunStore(clock=SetClock()), lambda *_: None, 3).points
        for at in range(1, points + 1):
            choose = lambda number, *_, at=at: fault if number == at else None  # noqa: E731
            play(seed, MemoryRunStore(clock=SetClock()), choose, 3)
