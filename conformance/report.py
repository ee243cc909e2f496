"""The shape of a report, which is also the JSON that --json writes."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

Json = Any
Score = Literal["parity", "safety", "extensions"]
Status = Literal["passed", "failed", "known", "unsupported", "not run"]
SCORES: tuple[Score, ...] = ("parity", "safety", "extensions")
STATUSES: tuple[Status, ...] = ("passed", "failed", "known", "unsupported", "not run")


class Rule(TypedDict):
    id: str
    topic: str
    text: str
    origin: str
    score: Score


class RunInfo(TypedDict):
    id: str  # file/case, then /style and /mode if the case is expanded over them
    title: str
    rules: list[str]
    score: Score


class Difference(TypedDict):
    path: str
    wanted: Json
    seen: Json  # {"$absent": true} if nothing is there


class Result(TypedDict):
    id: str
    status: Status  # "known" is a failure that the port's record pins
    differences: list[Difference]
    reason: str  # why it is unsupported, not run or stale, or the note on a known difference


class PortReport(TypedDict):
    name: str
    version: str
    state: Literal["ran", "recorded", "not run"]
    reason: str
    rerun: str  # followed by a run's id, the command that runs it again
    seconds: float
    scores: dict[Score, dict[Status, int]]
    results: list[Result]  # in the order of the report's runs


class Report(TypedDict):
    format: int
    rules: list[Rule]
    runs: list[RunInfo]
    ports: list[PortReport]
