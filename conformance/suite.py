"""Putting a report together, one port at a time."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from . import records, runner
from .cases import Run
from .process import Driver, DriverError
from .report import SCORES, STATUSES, PortReport, Report, Result, Rule, RunInfo


@dataclass
class Settings:
    jobs: int = 4
    timeout: float = 5
    known: Path | None = None  # the record to use, in place of the one for the port's version
    record: bool = False
    fail_fast: bool = False
    partial: bool = False  # only some of the cases were chosen
    progress: Callable[[str, int, int], None] = lambda port, done, total: None


class Suite:
    def __init__(self, rules: Sequence[Rule], runs: Sequence[Run]) -> None:
        self.runs = runs
        self.strays: list[str] = []  # complaints about records that name runs which are gone
        scores = {rule["id"]: SCORES.index(rule["score"]) for rule in rules}
        infos = [
            # A case that needs a ruling or an extension says nothing about parity.
            RunInfo(
                id=run.id,
                title=run.title,
                rules=run.rules,
                score=SCORES[max((scores.get(id, 0) for id in run.rules), default=0)],
            )
            for run in runs
        ]
        cited = {id for run in runs for id in run.rules}
        shown = [rule for rule in rules if rule["id"] in cited]
        self.report = Report(format=1, rules=shown, runs=infos, ports=[])

    def run(self, name: str, command: Sequence[str], rerun: str, settings: Settings) -> PortReport:
        started = time.monotonic()
        with closing(Driver(command, settings.timeout)) as driver:
            try:
                driver.start()
            except DriverError as error:
                results = [runner.broken(run, error) for run in self.runs]
                port = self._add(name, "", "ran", results, f"{error}\n{error.detail}".strip())
            else:
                name, version = driver.greeting["port"], driver.greeting["version"]
                port = self._add(name, version, "ran", self._play(driver, settings))
        port["rerun"], port["seconds"] = rerun, round(time.monotonic() - started, 2)
        return port

    def _play(self, driver: Driver, settings: Settings) -> list[Result]:
        name, version = driver.greeting["port"], driver.greeting["version"]
        path = settings.known or records.path_of(name, version)
        required = settings.known and not settings.record
        known = records.read(path)["results"] if required or path.exists() else {}
        settle = records.accept if settings.record else records.reconcile
        results = []
        with closing(runner.play_all(self.runs, driver, settings.jobs)) as played:
            for result in played:
                results.append(settle(result, known.get(result["id"])))
                settings.progress(name, len(results), len(self.runs))
                if settings.fail_fast and results[-1]["status"] == "failed":
                    break
        results += [runner.result(run, "not run") for run in self.runs[len(results) :]]
        if settings.record:
            fresh = {result["id"]: result for result in results}
            kept = known if settings.partial else {}
            records.write(path, name, version, {**kept, **fresh}.values())
        elif not settings.partial:
            self.strays += [
                f"{path} has a known difference for {id}, which is no run; use --record"
                for id in sorted(known.keys() - {run.id for run in self.runs})
                if known[id]["status"] == "known"
            ]
        return results

    def recorded(self, path: Path) -> PortReport:
        record = records.read(path)
        results = [
            record["results"].get(run.id) or runner.result(run, "not run", "newer than the record")
            for run in self.runs
        ]
        return self._add(record["port"], record["version"], "recorded", results)

    def not_run(self, name: str, reason: str) -> PortReport:
        results = [runner.result(run, "not run") for run in self.runs]
        return self._add(name, "", "not run", results, reason)

    def _add(
        self,
        name: str,
        version: str,
        state: Literal["ran", "recorded", "not run"],
        results: list[Result],
        reason: str = "",
    ) -> PortReport:
        scores = {score: dict.fromkeys(STATUSES, 0) for score in SCORES}
        for info, result in zip(self.report["runs"], results):
            scores[info["score"]][result["status"]] += 1
        port = PortReport(
            name=name,
            version=version,
            state=state,
            reason=reason,
            rerun="",
            seconds=0,
            scores=scores,
            results=results,
        )
        self.report["ports"].append(port)
        return port
