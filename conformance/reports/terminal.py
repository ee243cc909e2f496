"""The report as text. A port's words are escaped, so that they cannot steer the terminal."""

from __future__ import annotations

import json
import sys
from collections import Counter
from collections.abc import Iterator
from textwrap import indent

from ..match import ABSENT
from ..report import STATUSES, Json, PortReport, Report, Result, RunInfo

SHOWN = 600  # characters of one value; the JSON and HTML reports hold all of it


def printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def progress(port: str, done: int, total: int) -> None:
    if sys.stderr.isatty():
        line = f"{port} {done}/{total}" if done < total else ""
        print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)


def _value(value: Json) -> str:
    text = "nothing" if value == ABSENT else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= SHOWN else f"{text[:SHOWN]}... ({len(text)} characters)"


def explain(report: Report, port: PortReport, run: RunInfo, result: Result) -> str:
    lines = [run["title"]]
    lines += [f"{r['id']}: {r['text']}" for r in report["rules"] if r["id"] in run["rules"]]
    for found in result["differences"]:
        lines.append(f"at {found['path']}")
        lines.append(f"  wanted {_value(found['wanted'])}")
        lines.append(f"  seen   {_value(found['seen'])}")
    if result["reason"]:
        lines.append(result["reason"])
    if port["rerun"]:
        lines.append(f"rerun: {port['rerun']} {run['id']}")
    return printable("\n".join(lines))


def _details(report: Report, port: PortReport, verbose: bool) -> Iterator[str]:
    if port["reason"]:  # one cause for every run, which the summary gives once
        return
    for run, result in zip(report["runs"], port["results"]):
        heading = f"{result['status'].upper()} {port['name']} {run['id']}"
        if result["status"] == "failed" or (verbose and result["status"] == "known"):
            yield f"{heading}\n{indent(explain(report, port, run, result), '  ')}\n"
        elif verbose or (
            result["status"] == "not run" and port["state"] == "ran" and result["reason"]
        ):
            yield f"{heading} {result['reason']}".rstrip()


def _summary(port: PortReport) -> Iterator[str]:
    state = f"ran in {port['seconds']:.1f} s" if port["state"] == "ran" else port["state"]
    yield " ".join(filter(None, [port["name"], port["version"], f"({state})"]))
    if port["reason"]:
        yield indent(port["reason"], "  ")
        return
    for score, counts in port["scores"].items():
        if total := sum(counts.values()):
            rest = [f"{n} {status}" for status, n in counts.items() if n and status != "passed"]
            yield f"  {score:<11}{counts['passed']:>4} of {total:<4} {', '.join(rest)}".rstrip()


def render(report: Report, verbose: bool = False) -> str:
    ports = report["ports"]
    live = [port for port in ports if port["state"] != "recorded"]
    lines = [line for port in ports for line in _details(report, port, verbose)]
    lines += [line for port in ports for line in _summary(port)]
    counts: Counter[str] = Counter(r["status"] for port in live for r in port["results"])
    if others := [f"{counts[status]} {status}" for status in STATUSES[2:] if counts[status]]:
        lines.append(", ".join(others))
    if live:
        lines.append(f"{counts['passed']} passed, {counts['failed']} failed")
    return printable("\n".join(lines))
