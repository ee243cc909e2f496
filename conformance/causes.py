"""Grouping the runs that differ by their cause, for one port or between two."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Literal

from .records import pins
from .report import SCORES, PortReport, Report, Rule, RunInfo, Score, Scored, Status
from .rules import deciding

Side = Literal["first", "second", "both"]
_POSITION = re.compile(r"(?<![^.])-?\d+(?![^.])")


@dataclass
class Cause:
    """Runs that differ for what looks like one reason. The first is the example."""

    score: Score
    rules: list[Rule] = field(default_factory=list)
    results: list[Scored] = field(default_factory=list)


@dataclass
class Contrast:
    """The runs of one rule on which two ports differ from each other, in one way."""

    score: Score
    rule: Rule
    breaks: Side  # the port that breaks the rule; if both do, they do so differently
    pairs: list[tuple[Scored, Scored]] = field(default_factory=list)


def deciding_rules(report: Report) -> dict[str, Rule]:
    """For the id of each run, the rule that sets its score. A malformed case has none."""
    rules = {rule["id"]: rule for rule in report["rules"]}
    cited = {run["id"]: [rules[id] for id in run["rules"] if id in rules] for run in report["runs"]}
    return {id: deciding(found) for id, found in cited.items() if found}


def of_port(report: Report, port: PortReport, statuses: Collection[Status]) -> list[Cause]:
    """The causes of a port's results with these statuses, worst first.

    A cause is usually a rule. But one slip, such as a key too many in an event, can break the cases
    of many rules, so runs of different rules that show the very same differences are one cause.
    """
    rule_of = deciding_rules(report)
    results = [
        result
        for result in port["results"]
        if result["status"] in statuses and (result["differences"] or result["status"] == "failed")
    ]
    symptoms = [(result["score"], _symptom(result)) for result in results]
    names = [rule_of[r["id"]]["id"] if r["id"] in rule_of else r["id"] for r in results]
    broken: dict[object, set[str]] = {}
    for symptom, name in zip(symptoms, names):
        broken.setdefault(symptom, set()).add(name)
    causes: dict[object, Cause] = {}
    for result, symptom, name in zip(results, symptoms, names):
        # Most ports break most rulings, and alike, so there the same symptom proves nothing.
        shared = len(broken[symptom]) > 1 and result["score"] in ("contract", "split")
        key = symptom if shared else (result["score"], name)
        cause = causes.setdefault(key, Cause(result["score"]))
        cause.results.append(result)
        if (rule := rule_of.get(result["id"])) and rule not in cause.rules:
            cause.rules.append(rule)
    return sorted(causes.values(), key=lambda c: (SCORES.index(c.score), -len(c.results)))


def _symptom(result: Scored) -> frozenset[str]:
    """A result's differences, without the positions that depend on its case."""
    return frozenset(
        json.dumps([_POSITION.sub("", found["path"]).strip("."), found["wanted"], found["seen"]])
        for found in result["differences"]
    ) or frozenset([result["reason"]])


def between(report: Report, first: PortReport, second: PortReport) -> list[Contrast]:
    """Where two ports differ from each other, on the runs that both played. Worst first."""
    rule_of = deciding_rules(report)
    contrasts: dict[object, Contrast] = {}
    for run, one, other in shared_runs(report, first, second):
        if run["id"] not in rule_of or pins(one, run["races"]) == pins(other, run["races"]):
            continue
        breaking = [result for result in (one, other) if result["differences"]]
        breaks: Side = "both" if len(breaking) == 2 else "first" if one["differences"] else "second"
        score = min((result["score"] for result in breaking), key=SCORES.index)
        rule = rule_of[run["id"]]
        contrast = contrasts.setdefault((score, rule["id"], breaks), Contrast(score, rule, breaks))
        contrast.pairs.append((one, other))
    return sorted(
        contrasts.values(), key=lambda c: (c.breaks == "both", SCORES.index(c.score), -len(c.pairs))
    )


def _played(result: Scored) -> bool:
    return result["status"] == "passed" or bool(result["differences"])


def shared_runs(
    report: Report, first: PortReport, second: PortReport
) -> Iterator[tuple[RunInfo, Scored, Scored]]:
    """Each run that both ports played, with their results."""
    for run, one, other in zip(report["runs"], first["results"], second["results"]):
        if _played(one) and _played(other):
            yield run, one, other


def lacking(port: PortReport, other: PortReport) -> list[str]:
    """Why the port could not play each run that the other played."""
    pairs = zip(port["results"], other["results"])
    return [one["reason"] for one, two in pairs if one["status"] == "unsupported" and _played(two)]
