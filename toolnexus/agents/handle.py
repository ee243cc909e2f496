"""One agent in a tree: its state, its place in its parent's queue, and what it has spent."""

from __future__ import annotations

import math
import threading
from collections import deque
from collections.abc import Iterator
from typing import Literal, TypedDict

from ..base.clock import Clock
from ..base.types import Message
from .flag import Flag
from .values import (
    AgentDef,
    Budget,
    HandleState,
    InboxItem,
    SpawnError,
    TaskResult,
    TaskStatus,
)

Pool = Literal["max_tokens", "max_tool_calls"]
_DEFAULTS = {"max_turns": 6, "max_concurrent": 8}
_DEFAULT_DEPTH = 3
_CLOSED_CHILDREN_KEPT = 100


class Ledger(TypedDict):
    """The part of a handle that is stored with its run, as `run["owner"]`."""

    id: str
    name: str
    team: list[str]
    budget: dict[str, int]
    spent: dict[str, int]  # of each pool, descendants included
    own_tokens: int
    turns: int
    children: dict[str, int]  # how many it has spawned, by name


class Tree:
    """What all the handles under one root share."""

    def __init__(
        self, clock: Clock, max_concurrent_turns: int, cancel: threading.Event | None = None
    ) -> None:
        self.clock = clock
        self.cancel = cancel  # if the tree is a client's tool: that run's, which stops them all
        self.lock = threading.RLock()
        self.max_model_calls = max_concurrent_turns
        self.model_calls: list[Flag] = []  # a line, of which that many at the front may go ahead
        self.root = Handle(self, None, AgentDef("root", "the root"), _ledger("root", "root", []))
        self.root.ledger["budget"].update(_DEFAULTS)


def _ledger(id: str, name: str, team: list[str]) -> Ledger:
    spent = {"max_tokens": 0, "max_tool_calls": 0}
    return Ledger(
        id=id, name=name, team=team, budget={}, spent=spent, own_tokens=0, turns=0, children={}
    )


class Handle:
    """One agent in a runtime's tree. Read its attributes, and act on it through the runtime.

    Attributes:
        id: Its path, such as "root/lead.1/billing.1".
        state: "idle", "running", "suspended" or "closed".
        parent: The handle above it, or None for the root.
        children: The handles below it. Only the last 100 closed ones are kept.
        messages: Its transcript, which its next turn goes on from.
        result: That of its last turn.
    """

    def __init__(
        self, tree: Tree, parent: Handle | None, definition: AgentDef, ledger: Ledger
    ) -> None:
        self.tree, self.parent, self.definition, self.ledger = tree, parent, definition, ledger
        self.id = ledger["id"]
        self.state: HandleState = "idle"
        self.transitions: deque[str] = deque(maxlen=100)
        self.children: list[Handle] = []
        self.inbox: list[InboxItem] = []
        self.drained: list[InboxItem] = []  # what the running turn has taken from the inbox
        self.messages: list[Message] = []
        self.run_id: str | None = None
        self.is_task = False  # made by a call of its parent, whose run holds its own
        self.is_closing = False
        self.cancel = Flag()
        self.settled = Flag()
        self.result: TaskResult | None = None
        self.thread: threading.Thread | None = None
        self.since = tree.clock.monotonic()
        self.admitted = Flag()  # set too when a waiting turn is stopped
        self._closed: deque[Handle] = deque()
        self._line: list[Handle] = []  # the children that run or wait to, first come first
        if parent:
            parent.children.append(self)

    def __repr__(self) -> str:
        return f"<Handle {self.id} {self.state}>"

    def lineage(self) -> Iterator[Handle]:
        """This handle, and then each one above it."""
        handle: Handle | None = self
        while handle:
            yield handle
            handle = handle.parent

    def descendants(self) -> Iterator[Handle]:
        """Every handle below this one, each before its own children."""
        for child in list(self.children):
            yield child
            yield from child.descendants()

    def move(self, state: HandleState) -> None:
        """Go to a `state`, and note the step in `transitions`. A closed agent stays closed."""
        if self.state not in (state, "closed"):
            self.transitions.append(f"{self.state}→{state}")
            self.state = state

    def spawn(self, definition: AgentDef, budget: Budget | None = None) -> Handle | SpawnError:
        """Make a child from its `definition` and any `budget` of the host's, if limits allow."""
        with self.tree.lock:
            refusal = self._refuse_child()
            if refusal:
                return SpawnError(refusal)
            name, counts = definition.name, self.ledger["children"]
            counts[name] = counts.get(name, 0) + 1
            team = sorted(definition.task_targets or ())
            ledger = _ledger(f"{self.id}/{name}.{counts[name]}", name, team)
            limits = ledger["budget"]
            for given in (_DEFAULTS, *(b.limits() for b in (definition.budget, budget) if b)):
                limits.update(given)
            for pool in ledger["spent"]:  # never more than the parent has left
                share = min(limits.get(pool, math.inf), self.remaining(pool))
                if share < math.inf:
                    limits[pool] = int(share)
            child = Handle(self.tree, self, definition, ledger)
        if definition.on_spawn is not None:
            definition.on_spawn(child)
        return child

    def _refuse_child(self) -> str | None:
        budgets = [handle.ledger["budget"] for handle in self.lineage()]
        depth = min((b["max_depth"] for b in budgets if "max_depth" in b), default=_DEFAULT_DEPTH)
        if self.is_closing:
            return "parent closed"
        if self.id.count("/") >= depth:
            return f"maxDepth {depth} exceeded"
        if sum(self.ledger["children"].values()) >= budgets[0].get("max_children", math.inf):
            return f"maxChildren {budgets[0]['max_children']} exceeded"
        limit = self.exhausted()
        return limit and f"budget exhausted ({limit}); incomplete"

    def remaining(self, pool: str) -> float:
        """What is left of a `pool`, "max_tokens" or "max_tool_calls", here and in all above."""
        ledgers = (handle.ledger for handle in self.lineage())
        return min(one["budget"].get(pool, math.inf) - one["spent"][pool] for one in ledgers)

    def charge(self, pool: Pool, amount: int) -> None:
        """Count an `amount` against a `pool` of this agent's, and of every agent above it."""
        with self.tree.lock:
            for handle in self.lineage():
                handle.ledger["spent"][pool] += amount

    def exhausted(self) -> str | None:
        """The limit on tokens or time that has run out, here or above, if one has."""
        if self.remaining("max_tokens") <= 0:
            return "maxTokens"
        now = self.tree.clock.monotonic()
        for handle in self.lineage():
            if (now - handle.since) * 1000 >= handle.ledger["budget"].get("max_wall_ms", math.inf):
                return "maxWallMs"
        return None

    @property
    def is_busy(self) -> bool:
        """Whether it is running a turn, or waiting for its parent to have room."""
        return self.parent is not None and self in self.parent._line

    def join_line(self) -> None:
        """Queue for a turn. `admitted` is set once the parent has room for it."""
        assert self.parent
        with self.tree.lock:
            self.settled.clear()
            self.admitted.clear()
            self.cancel = Flag()
            self.parent._line.append(self)
            self.parent._admit()

    def adopt(self, stored: Ledger) -> None:
        """Take the `stored` ledger if it is ahead, as after a resume in another process."""
        if stored["turns"] > self.ledger["turns"] or (
            stored["spent"]["max_tokens"] > self.ledger["spent"]["max_tokens"]
        ):
            self.ledger = stored

    def settle(self, result: TaskResult, restore_inbox: bool = False) -> None:
        """End a turn with its `result`. `restore_inbox` gives back the items that it had taken."""
        assert self.parent
        if result.status != "pending":  # so the requests of its paused tasks are void
            for task in list(self.children):
                task._close_if_paused_task()
        with self.tree.lock:
            if restore_inbox:
                self.inbox[:0] = self.drained
            self.drained = []
            self.result = result
            self.move("suspended" if result.status == "pending" else "idle")
            if self.is_busy:
                self.parent._line.remove(self)
                self.parent._admit()
            self.settled.set()

    def _close_if_paused_task(self) -> None:
        if self.is_task and self.state == "suspended" and not self.is_busy:
            for task in list(self.children):
                task._close_if_paused_task()
            self.close("interrupted")

    def _admit(self) -> None:
        for child in self._line[: self.ledger["budget"]["max_concurrent"]]:
            if not child.admitted.is_set():
                child.move("running")
                child.admitted.set()

    def abort(self) -> None:
        """Stop this turn, and the tasks that it is waiting for."""
        with self.tree.lock:
            self.cancel.set()
            self.admitted.set()
            for child in self.children:
                if child.is_task and child.is_busy:
                    child.abort()

    def report(self, status: TaskStatus, text: str, limit: str | None = None) -> TaskResult:
        """A result with this `status`, `text` and `limit`, and the agent's spending so far."""
        return TaskResult(
            text,
            is_error=status not in ("done", "pending"),
            status=status,
            turns=self.ledger["turns"],
            total_tokens=self.ledger["spent"]["max_tokens"],
            own_tokens=self.ledger["own_tokens"],
            limit=limit,
            run_id=self.run_id,
        )

    def close(self, reason: str) -> None:
        """Finish closing, once no turn is running here or below. `on_close` gets the `reason`."""
        with self.tree.lock:
            if self.state == "closed":
                return
            self.is_closing = True
            self.move("closed")
            if self.result is None or self.result.status == "pending":
                self.result = self.report("closed", "closed")
            self.settled.set()
            if self.parent:
                self.parent._closed.append(self)
                if len(self.parent._closed) > _CLOSED_CHILDREN_KEPT:
                    self.parent.children.remove(self.parent._closed.popleft())
        if self.definition.on_close is not None:
            self.definition.on_close(self, reason)
