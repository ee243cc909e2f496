"""A port's record: the results of one of its versions, which are also its known differences.

Each difference is pinned to the value seen. A run that differs in any other way fails, and so does
one that no longer differs, so a record cannot drift from the port.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path

from .parsing import parse
from .report import Json, Result
from .spec_files import violations

RECORDS = Path(__file__).parent / "ports"


def path_of(port: str, version: str) -> Path:
    return RECORDS / f"{port}-{version}.json"


def read(path: Path) -> Json:
    """A record: its `port`, its `version`, and `results` by the id of the run."""
    try:
        record = parse(path.read_bytes())
        if found := next(violations(record, "port-record.schema.json"), None):
            raise ValueError(found)
    except (OSError, ValueError) as error:
        raise ValueError(f"{path} is not a record that --record wrote: {error}") from error
    record["results"] = {
        id: {"id": id, "differences": [], "reason": "", **entry}
        for id, entry in record["results"].items()
    }
    return record


def write(path: Path, port: str, version: str, results: Iterable[Result]) -> None:
    """One line for each run, so that a change to a port reads well as a diff."""
    lines = []
    for result in results:
        entry = {key: value for key, value in result.items() if value and key != "id"}
        lines.append(f"{json.dumps(result['id'])}: {json.dumps(entry)}")
    head = f'{{"port": {json.dumps(port)}, "version": {json.dumps(version)}, "results": {{\n'
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(head + ",\n".join(lines) + "\n}}\n", "utf-8")


def _pins(result: Result) -> str:
    pins = [(found["path"], found["seen"]) for found in result["differences"]]
    return json.dumps(pins, sort_keys=True)


def accept(result: Result, recorded: Result | None) -> Result:
    """The result as it goes into a new record, with any note that the old one had on it."""
    if result["status"] != "failed" or not result["differences"]:
        return result
    note = recorded["reason"] if recorded and _pins(recorded) == _pins(result) else ""
    return {**result, "status": "known", "reason": note}


def reconcile(result: Result, recorded: Result | None) -> Result:
    """The result in the light of what the record says of the same run."""
    if not recorded or result["status"] == "not run":
        return result
    if recorded["status"] == "known":
        if _pins(recorded) == _pins(result):
            return accept(result, recorded)
        now = "differs in another way" if result["differences"] else f"is now {result['status']}"
        reason = f"stale known difference: the run {now}. If that is right, use --record."
        return {**result, "status": "failed", "reason": reason}
    if recorded["status"] == "passed" and result["status"] == "unsupported":
        return {**result, "status": "failed", "reason": f"passed before, now {result['reason']}"}
    return result
