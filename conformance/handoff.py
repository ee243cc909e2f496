"""Records other ports' halts as cases, so that finishing them is tested without those ports.

In cases/handoff.json, each case's first step halts and the rest finish the run. The first step is
played on the port, and the rest is written to cases/handoff-<port>.json with what it returned.
"""

from __future__ import annotations

import argparse
import json
import sys
from contextlib import closing
from pathlib import Path

from . import cases, registry, runner
from .match import lookup, operator, rewrite
from .process import Driver, DriverError
from .report import Json
from .server import ModelServer
from .suite import Settings


def _halt(run: cases.Run, driver: Driver, server: ModelServer) -> list[Json]:
    """What was seen in the setup and in the step that halts."""
    run.steps = run.steps[:2]
    played = list(runner.play(run, driver, server))
    for found in (found for _, differences in played for found in differences):
        if found["path"] != "unusedTurns":  # they are for whoever finishes the run
            raise ValueError(f"{run.id} did not halt as expected: {json.dumps(found)}")
    return [seen for seen, _ in played]


def _recorded(case: Json, shared: Json, driver: Driver, server: ModelServer) -> Json:
    runs = cases.expand(case, "handoff", shared)
    halts = {run.style: _halt(run, driver, server) for run in runs}

    def fill(node: Json) -> Json:
        if operator(node) != "$from":
            return node
        return {"$by": {style: lookup(seen, node["$from"]) for style, seen in halts.items()}}

    used = len(halts[runs[0].style][1]["requests"])
    return {**case, "model": case["model"][used:], "steps": rewrite(case["steps"][1:], fill)}


def record(command: list[str], folder: Path) -> Path:
    source = json.loads((cases.CASES / "handoff.json").read_bytes())
    lines = []
    with closing(Driver(command, Settings.timeout)) as driver, closing(ModelServer()) as server:
        for case in source["cases"]:
            try:
                lines.append(json.dumps(_recorded(case, source["tools"], driver, server)))
            except runner.Unsupported as error:
                print(f"left out {case['id']}: the port {error}")
        port, version = driver.greeting["port"], driver.greeting["version"]
    about = f"Halts of the {port} port {version}, recorded by python3 -m conformance.handoff."
    head = f'{{"about": {json.dumps(about)},\n"tools": {json.dumps(source["tools"])},\n"cases": [\n'
    path = folder / f"handoff-{port}.json"
    path.write_text(head + ",\n".join(lines) + "\n]}\n", "utf-8")
    return path


def main() -> int:
    parser = argparse.ArgumentParser(prog=f"python3 -m {__package__}.handoff", description=__doc__)
    parser.add_argument("ports", nargs="+", metavar="NAME[=PATH]")
    parser.add_argument("--out", type=Path, default=cases.CASES, metavar="FOLDER")
    args = parser.parse_args()
    for name, _, local in (port.partition("=") for port in args.ports):
        if name not in registry.PORTS:
            parser.error(f"no port {name!r}; there are {', '.join(registry.PORTS)}")
        try:
            command = registry.command(name, Path(local).expanduser().resolve() if local else None)
            print(f"wrote {record(command, args.out)}")
        except (registry.NotInstalled, DriverError, ValueError, OSError) as error:
            parser.exit(1, f"{name}: {error}\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
