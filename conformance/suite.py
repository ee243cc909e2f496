"""Putting a report together, one port at a time."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from . import records, runner
from .cases import Run
from .process import Driver, DriverError, Refused
from .report import SCORES, STATUSES, Json, PortReport, Report, Result, Rule, RunInfo, Score, Scored
from .rules import REFERENCE, contract_of, score_of
from .version import VERSION


@dataclass
class Settings:
    jobs: int = 6  # Some runs sleep, and with fewer than this two cores are often idle.
    timeout: float = 5
    known: Path | None = None  # the record to use, in place of the one for the port's version
    record: bool = False
    fail_fast: bool = False
    partial: bool = False  # only some of the cases were chosen
    progress: Callable[[str, int, int], None] = lambda port, done, total: None


class Suite:
    """Some runs, and the report of each port on them.

    Args:
        rules: The spec's rules.
        runs: The runs to play, or to look up in a record.
        contract: The version of upstream to score every port on. By default, each port's own.
        scores: If there are any, a port plays only the runs that count towards these for it.
    """

    def __init__(
        self,
        rules: Sequence[Rule],
        runs: Sequence[Run],
        contract: str = "",
        scores: Collection[Score] = (),
    ) -> None:
        self.runs, self.contract, self.scores = runs, contract, scores or SCORES
        self.notices: list[str] = []  # about records that were written, or are behind the suite
        self.ports: list[PortReport] = []
        self._all_rules = rules
        by_id = {rule["id"]: rule for rule in rules}
        self._rules = {run.id: [by_id[id] for id in run.rules if id in by_id] for run in runs}

    def chosen(self, port: str, version: str) -> list[Run]:
        """The runs that count towards the chosen scores, for a port of this version."""
        return [run for run in self.runs if self._score(run, port, version) in self.scores]

    def _score(self, run: Run, port: str, version: str) -> Score:
        return score_of(self._rules[run.id], port, contract_of(self.contract or version))

    def finish(self) -> Report:
        """The report, without the runs that count towards no chosen score for any port."""
        counted = {r["id"] for p in self.ports for r in p["results"] if r["score"] in self.scores}
        for port in self.ports:
            port["results"] = [result for result in port["results"] if result["id"] in counted]
        runs = [run for run in self.runs if run.id in counted]
        cited = {id for run in runs for id in run.rules}
        return Report(
            format=2,
            suite=VERSION,
            rules=[rule for rule in self._all_rules if rule["id"] in cited],
            runs=[RunInfo(id=r.id, title=r.title, rules=r.rules, races=r.races) for r in runs],
            ports=self.ports,
        )

    def run(self, name: str, command: Sequence[str], rerun: str, settings: Settings) -> PortReport:
        """Play the runs on the driver that this command starts."""
        started = time.monotonic()
        with closing(Driver(command, settings.timeout)) as driver:
            try:
                driver.start()
            except Refused as error:
                port = self.not_run(name, error.detail or str(error))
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
        record = _known(path, settings)
        fresh: dict[str, Json] = {}

        def decide(run: Run, play: runner.Play) -> Result:
            if settings.record:
                fresh[run.id] = records.settle(run, play, record)
                return records.result_of(run, fresh[run.id])
            if record:
                return records.reconcile(run, play, record)
            left = self._left_for(run) if name == REFERENCE else ""
            return _left_on_purpose(play(1), left) if left else play(1)

        runs, results = self.chosen(name, version), []
        with closing(runner.play_all(runs, driver, settings.jobs, decide)) as played:
            for result in played:
                results.append(result)
                settings.progress(name, len(results), len(runs))
                if settings.fail_fast and result["status"] == "failed":
                    break
        if settings.record:
            kept = record.entries if record and settings.partial else {}
            played_ids = [result["id"] for result in results if result["status"] != "not run"]
            records.write(path, name, version, {**kept, **{id: fresh[id] for id in played_ids}})
            self.notices.append(f"Wrote {path}")
        elif record:
            self._notice_gaps(path, record, results)
        return results

    def _left_for(self, run: Run) -> str:
        return next(filter(None, (rule["left"] for rule in self._rules[run.id])), "")

    def _notice_gaps(self, path: Path, record: records.Record, results: list[Result]) -> None:
        gaps = sum(result["status"] == "not recorded" for result in results)
        faults = [f"is from version {record.suite} of the suite, not {VERSION}"] * (
            record.suite != VERSION
        )
        why = "whose cases are new, have changed, or needed an extra that was not installed"
        faults += [f"lacks {gaps} of the results, {why}"] * bool(gaps)
        if faults:
            advice = "Run the port with --record to bring it up to date."
            self.notices.append(f"{path.name} {', and '.join(faults)}. {advice}")

    def recorded(self, path: Path, rerun: str = "") -> PortReport:
        """Add a port from its record."""
        record = records.read(path)
        runs = self.chosen(record.port, record.version)
        results = [record.result(run) or runner.result(run, "not recorded") for run in runs]
        self._notice_gaps(path, record, results)
        port = self._add(record.port, record.version, "recorded", results)
        port["rerun"] = rerun
        return port

    def not_run(self, name: str, reason: str) -> PortReport:
        """Add a port that could not be installed."""
        return self._add(name, "", "not run", [], reason)

    def _add(
        self,
        name: str,
        version: str,
        state: Literal["ran", "recorded", "not run"],
        results: list[Result],
        reason: str = "",
    ) -> PortReport:
        given = {result["id"]: result for result in results}
        scored: list[Scored] = [
            {
                **(given.get(run.id) or runner.result(run, "not run")),
                "score": self._score(run, name, version),
            }
            for run in self.runs
        ]
        scores = {score: dict.fromkeys(STATUSES, 0) for score in SCORES}
        for result in scored:
            scores[result["score"]][result["status"]] += result["score"] in self.scores
        port = PortReport(
            name=name,
            version=version,
            contract=contract_of(self.contract or version),
            state=state,
            reason=reason,
            rerun="",
            seconds=0,
            scores=scores,
            results=scored,
        )
        self.ports.append(port)
        return port


def _known(path: Path, settings: Settings) -> records.Record | None:
    """The port's record, if it has one. Only a record that the user named must exist."""
    if not path.exists() and (settings.record or not settings.known):
        return None
    try:
        return records.read(path)
    except records.Outdated:
        if settings.record:
            return None
        raise


def _left_on_purpose(result: Result, rule: str) -> Result:
    """The reference port's result on a rule of the contract that the spec says it breaks."""
    if result["status"] == "passed":
        reason = f"the spec says that this port leaves the rule for {rule}, but it follows it"
        return {**result, "status": "failed", "reason": reason}
    if result["differences"] and result["differences"][0]["path"] != "driver":
        return {**result, "status": "known", "reason": f"left on purpose, for {rule}"}
    return result
