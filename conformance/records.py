"""A port's record: the results of one of its versions, which are also its known differences.

Each difference is pinned to the value seen. A run that differs in any other way fails, and so does
one that no longer differs, so a record cannot drift from the port.

Each result names the digest of the run that it came from. Once a case changes, what the record says
of it counts for nothing, so a record cannot drift from the suite either.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from .cases import Run
from .parsing import parse
from .report import Json, Result
from .runner import Play
from .spec_files import violations
from .version import VERSION

RECORDS = Path(__file__).parent / "ports"
TRIES = 4
PATIENCE = 6
# These roots list calls in the order in which they started, which threads decide.
_TRACED = re.compile(r"(\d+\.)?(?:ran|order|flow|calls)\b")


class Outdated(ValueError):
    """A record in a format that this version of the suite does not read."""


@dataclass
class Record:
    port: str
    version: str
    suite: str
    entries: Mapping[str, Json]  # by the id of the run

    def varies(self, run: Run) -> bool:
        """Whether the port gave different results for this run from one try to the next."""
        return bool(self.result(run) and self.entries[run.id].get("varies"))

    def result(self, run: Run) -> Result | None:
        """What was recorded of this run, unless its case is new or has changed since."""
        entry = self.entries.get(run.id)
        return result_of(run, entry) if entry and entry["case"] == run.digest else None


def result_of(run: Run, entry: Json) -> Result:
    differences = entry.get("differences", [])
    reason = entry.get("reason", "varies from try to try" if "varies" in entry else "")
    return Result(id=run.id, status=entry["status"], differences=differences, reason=reason)


def path_of(port: str, version: str) -> Path:
    return RECORDS / f"{port}-{version}.json"


def find(name: str) -> list[Path]:
    """The suite's own records of `all` ports, of a port or of one version, oldest version first."""
    found = [
        p for p in RECORDS.glob("*.json") if name in ("all", p.stem, p.stem.rpartition("-")[0])
    ]
    return sorted(found, key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(9), p.stem))


def read(path: Path) -> Record:
    """Read a record.

    Raises:
        Outdated: Version 0.1.0 of the suite wrote it.
        ValueError: The file is missing, or is no record.
    """
    try:
        record = parse(path.read_bytes())
        problem = next(violations(record, "port-record.schema.json"), None)
    except FileNotFoundError:
        raise ValueError(f"there is no record {path}; --record writes one") from None
    except (OSError, ValueError) as error:
        raise ValueError(f"{path} is not a record that --record wrote: {error}") from error
    if problem == "$ lacks 'suite'" and record.keys() == {"port", "version", "results"}:
        raise Outdated(
            f"{path} was recorded by version 0.1.0 of the suite, and this is {VERSION}. "
            "Run the port again with --record to replace it."
        )
    if problem:
        raise ValueError(f"{path} is not a record that --record wrote: {problem}")
    return Record(record["port"], record["version"], record["suite"], record["results"])


def write(path: Path, port: str, version: str, entries: Mapping[str, Json]) -> None:
    """One line for each run, so that a change to a port reads well as a diff."""
    head = json.dumps({"port": port, "version": version, "suite": VERSION})[:-1]
    lines = ",\n".join(f"{json.dumps(id)}: {json.dumps(entry)}" for id, entry in entries.items())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'{head}, "results": {{\n{lines}\n}}}}\n', "utf-8")


def pins(result: Result, races: bool) -> frozenset[str]:
    """What must be the same for two results to differ in the same way.

    Where calls may race, it is chance which of them comes first in the trace. So a difference in
    the trace pins only the step that it is in, and neither its place nor its value.
    """
    return frozenset(
        f"{traced[1] or ''}trace"
        if races and (traced := _TRACED.match(found["path"]))
        else json.dumps([found["path"], found["seen"]], sort_keys=True)
        for found in result["differences"]
    )


def _patience(earlier: Result | None) -> float:
    """The multiple of the timeout to allow. A port that replied before is probably only slow.

    A short timeout is for finding hangs quickly. On a busy machine it would find false ones.
    """
    replied = earlier and all(found["path"] != "driver" for found in earlier["differences"])
    return PATIENCE if replied else 1


def settle(run: Run, play: Play, old: Record | None) -> Json:
    """Play a run for a new record, and return its entry. A note on the same difference is kept.

    A race can let a wrong port pass by luck, or fail in several ways. So a run that fails, or whose
    calls may race, is played several times, and its entry says if the tries disagreed.
    """
    # A slow try that was taken for a hang would make the entry vary, and then match any result.
    tries = [play(PATIENCE)]
    if tries[0]["differences"] or (run.races and tries[0]["status"] == "passed"):
        tries += [play(_patience(tries[0])) for _ in range(TRIES - 1)]
    ways = [pins(one, run.races) for one in tries]
    entry: Json = {key: value for key, value in tries[0].items() if value and key != "id"}
    if any(ways):
        usual = max(filter(None, ways), key=ways.count)
        entry = {"status": "known", "differences": tries[ways.index(usual)]["differences"]}
        recorded = old.result(run) if old else None
        if old and recorded and (old.varies(run) or pins(recorded, run.races) == usual):
            entry = dict(old.entries[run.id])  # as it was, so that a race rewrites no line
        if len(set(ways)) > 1:
            entry["varies"] = True
    return {"case": run.digest, **entry}


def reconcile(run: Run, play: Play, record: Record) -> Result:
    """Play a run, and judge the result in the light of what the port's record says of it."""
    recorded = record.result(run)
    patience = _patience(recorded)
    result = play(patience)
    if result["status"] == "not run":
        return result
    if not recorded:
        # The suite has changed and the port has not, so this is shown but fails no build.
        return {**result, "status": "not recorded"} if result["differences"] else result
    if recorded["status"] == "passed" and result["status"] == "unsupported":
        return {**result, "status": "failed", "reason": f"passed before, now {result['reason']}"}
    if recorded["status"] != "known":
        return result
    if record.varies(run) and result["status"] != "unsupported":
        return {**recorded, "differences": result["differences"] or recorded["differences"]}
    # A known difference is stale only if no further try shows it. A run that is recorded as passing
    # gets no second try, since that would hide a new fault which strikes now and then.
    for again in chain([result], (play(patience) for _ in range(TRIES))):
        if pins(recorded, run.races) == pins(again, run.races):
            return {**again, "status": "known", "reason": recorded["reason"]}
    now = "differs in another way" if result["differences"] else f"is now {result['status']}"
    reason = f"stale known difference: the run {now}. If that is right, use --record."
    return {**result, "status": "failed", "reason": reason}
