"""Playing a scenario on two drivers, and shrinking what differs into a case."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import hypothesis

from ..cases import expand
from ..match import ABSENT, Matcher, lookup, rewrite
from ..process import Driver
from ..report import Difference, Json
from ..runner import Unsupported, play, stable
from ..server import ModelServer
from .known import Kind, scene_of
from .scenarios import DRAFTS, assemble, simpler

# What is compared, with causes before their effects. A port's extra result fields are its own.
VIEWS = """error.message error.kind error.status result.status result.limit ran transcript sent
    result.text result.pending result.turns result.usage result.toolCalls result.toolCallCount
    result.model result.messages requests.*.path requests.*.body flow events calls.tool
    calls.waitFor calls.beforeLLM calls.afterLLM calls.beforeTool calls.afterTool calls.onError
    calls.bodyTransform calls.onMetric""".split()  # noqa: SIM905
# Ports schedule a turn's calls in different ways, so these are sorted before they are compared.
UNORDERED = ("ran", "calls.tool", "calls.waitFor", "calls.afterTool", "calls.onMetric")


class Finding(NamedTuple):
    kind: str  # where the difference is, without list positions
    difference: Difference
    case: Json  # passes on the first port, and fails on the second


class Fuzzer:
    def __init__(self, drivers: Sequence[Driver], server: ModelServer, known: Sequence[Kind]):
        self.drivers, self.server = drivers, server
        for driver in drivers:
            driver.start()
        self.ports = [driver.greeting["port"] for driver in drivers]
        self.known = [kind for kind in known if kind.parts(*self.ports)]
        self.tally: Counter[str] = Counter()  # scenarios, by how they went

    def run(self, seed: int, examples: int, report: Callable[[Finding], None]) -> None:
        """Report one shrunk finding of each kind."""
        kinds: set[str] = set()

        # Hypothesis only generates: its shrinker took far more plays than ours, and left more in.
        @hypothesis.seed(seed)
        @hypothesis.settings(
            max_examples=examples,
            database=None,
            deadline=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
            verbosity=hypothesis.Verbosity.quiet,
        )
        @hypothesis.given(DRAFTS)
        def attempt(draft: Json) -> None:
            outcome = self.compare(draft)
            self.tally[outcome if isinstance(outcome, str) else "different"] += 1
            if isinstance(outcome, Finding) and outcome.kind not in kinds:
                kinds.add(outcome.kind)
                report(self.shrink(draft, outcome))

        attempt()

    def shrink(self, draft: Json, finding: Finding) -> Finding:
        """Take the first plainer draft that differs in the same place, until there is none."""
        while True:
            for plainer in simpler(draft):
                outcome = self.compare(plainer)
                if isinstance(outcome, Finding) and outcome.kind == finding.kind:
                    draft, finding = plainer, outcome
                    break
            else:
                return finding

    def compare(self, draft: Json) -> Finding | str:
        """The first difference that no known kind explains, or else how the scenario went."""
        scenario = assemble(draft)
        steps = [{**step, "expect": {"error": ABSENT}} for step in scenario["steps"]]
        (run,) = expand(_case(scenario, "fuzz", steps), "fuzz")
        try:
            sides = [[stable(seen) for seen, _ in play(run, d, self.server)] for d in self.drivers]
        except Unsupported:
            return "unsupported"
        outcome = "alike"
        for number, seen in enumerate(zip(*sides), 1):
            scene = scene_of(scenario, [side[:number] for side in sides])
            for view, difference in _differences(*seen):
                kinds = [kind for kind in self.known if kind.explains(difference, scene)]
                if not kinds:
                    return self._finding(scenario, sides[0][:number], view, difference)
                if kinds[0].spreads:
                    return f"set aside: {kinds[0].name}"
                outcome = "alike but for known details"
        return outcome

    def _finding(self, scenario: Json, seen: list[Json], view: str, found: Difference) -> Finding:
        # Positions in a sorted view mean nothing to the runner, and * already stands for them.
        path = view if view in UNORDERED or "*" in view else found["path"]
        expect = {path: rewrite(lookup(seen[-1], path), _unmask)}
        steps = [dict(step) for step in scenario["steps"][: len(seen) - 1]]
        for step, its in zip(steps, seen[1:]):
            if "error" in its:
                step["expect"] = {"error.message": {"$any": "string"}}
        steps[-1]["expect"] = {**steps[-1].get("expect", {}), **expect}
        used = sum(len(its["requests"]) for its in seen)
        kind = re.sub(r"\.\d+", ".*", found["path"])
        id = "-".join(re.findall(r"[a-z0-9]+", kind.lower()))
        case = _case({**scenario, "model": scenario["model"][:used]}, id, steps)
        case["title"] = f"{self.ports[1]} differs from {self.ports[0]} at {kind}"
        return Finding(kind, found, case)


def _case(scenario: Json, id: str, steps: list[Json]) -> Json:
    needed = {key: value for key, value in scenario.items() if value or key == "model"}
    return {"id": id, "title": "", "rules": ["TODO-0"], **needed, "steps": steps}


def _differences(first: Json, second: Json) -> Iterator[tuple[str, Difference]]:
    for view in VIEWS:
        pair = [lookup(first, view), lookup(second, view)]
        if view in UNORDERED and ABSENT not in pair:
            pair = [sorted(entries, key=_owner) for entries in pair]
        yield from ((view, found) for found in Matcher().compare(pair[0], pair[1], view))


def _owner(entry: Json) -> str:
    """The tool, or failing that the request, that an entry is about."""
    if isinstance(entry, str):
        return entry
    keys = ("name", "tool", "kind", "prompt", "url", "data", "expiresAt")
    return json.dumps([entry.get(key) or None for key in keys], sort_keys=True)


def _unmask(node: Json) -> Json:
    """Where `stable` hid a generated id or a duration, accept any."""
    if node == "pnd-*":
        return {"$prefix": "pnd-"}
    return {"$any": "number"} if node == "*" else node
