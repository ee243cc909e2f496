"""The check that ties the spec and the cases together."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence

from .cases import Run
from .report import Rule
from .spec_files import ORIGINS


def problems(rules: Sequence[Rule], runs: Sequence[Run]) -> Iterator[str]:
    """What is wrong between the rules and the cases. A case's own faults are in its `problem`."""
    cited = {id for run in runs for id in run.rules}
    for rule in rules:
        if rule["id"] not in cited:
            yield f"rule {rule['id']} has no case"
        if rule["origin"] not in ORIGINS:
            yield f"rule {rule['id']} needs one of these origins: {', '.join(ORIGINS)}"
    for kind, ids in ("rule", [rule["id"] for rule in rules]), ("run", [run.id for run in runs]):
        yield from (f"{kind} id {id} is used twice" for id, n in Counter(ids).items() if n > 1)
    known = {rule["id"] for rule in rules}
    scenarios: dict[str, str] = {}
    for run in runs:
        yield from (f"{run.id} cites {id}, which is no rule" for id in run.rules if id not in known)
        steps = [{**step, "expect": None} for step in run.steps]
        scenario = json.dumps([steps, run.model, run.files], sort_keys=True)
        if not run.problem and scenarios.setdefault(scenario, run.id) != run.id:
            yield f"{run.id} plays the same scenario as {scenarios[scenario]}; merge them"
