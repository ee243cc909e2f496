"""The report as text. A port's words are escaped, so that they cannot steer the terminal."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from textwrap import indent
from typing import Literal

from .. import causes
from ..causes import Cause, Contrast
from ..report import MEANINGS, STATUSES, Json, PortReport, Report, Result, Rule, RunInfo, Status
from . import words

# How much to show: the worst causes; all causes; also each difference; also every run.
Depth = Literal["worst", "causes", "differences", "runs"]
SHOWN = 600  # characters of one value; the JSON and HTML reports hold all of it
WORST = 3  # causes shown of a score other than the contract, so that the list fits a screen
DIFFERING: tuple[Status, ...] = ("failed", "known", "not recorded")
# Only the contract binds a port, so it is the only score whose rules a port can be said to break.
_STRAYS = {"contract": "broken by", "newer": "not yet in"}


def printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def progress(port: str, done: int, total: int) -> None:
    if sys.stderr.isatty():
        line = f"{port} {done}/{total}" if done < total else ""
        print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)


def _value(value: Json) -> str:
    text = words.value(value)
    return text if len(text) <= SHOWN else f"{text[:SHOWN]}... ({len(text)} characters)"


def _about(report: Report, run: RunInfo) -> list[str]:
    cited = (rule for rule in report["rules"] if rule["id"] in run["rules"])
    return [run["title"], *(f"{rule['id']} ({rule['tag']}): {rule['text']}" for rule in cited)]


def _differences(result: Result) -> Iterator[str]:
    for found in result["differences"]:
        yield f"at {found['path']}"
        yield f"  wanted {_value(found['wanted'])}"
        yield f"  seen   {_value(found['seen'])}"
    if result["reason"]:
        yield result["reason"]


def explain(report: Report, port: PortReport, run: RunInfo, result: Result) -> str:
    """One run in full: its rules, its differences, and the command that runs it again."""
    rerun = [f"rerun: {port['rerun']} {run['id']}"] if port["rerun"] else []
    return printable("\n".join([*_about(report, run), *_differences(result), *rerun]))


def _named(rules: Sequence[Rule]) -> str:
    if not rules:
        return "no rule"
    more = f" +{len(rules) - 1}" if rules[1:] else ""
    return f"{rules[0]['id']}{more} {words.source(rules[0])}".strip()


def _cause(cause: Cause) -> str:
    example = cause.results[0]
    runs = words.count(len(cause.results), "run")
    return f"{runs:>9}  {_named(cause.rules)}: {words.brief(example, 28)}  [{example['id']}]"


def _causes(report: Report, port: PortReport, depth: Depth) -> Iterator[str]:
    # Against a record, what has just gone wrong must not be lost among the known differences.
    fresh = {"failed", "known"} <= {result["status"] for result in port["results"]}
    found = causes.of_port(report, port, ["failed"] if fresh else DIFFERING)
    on_purpose = [c for c in found if c.results[0]["reason"].startswith("left on purpose")]
    found = [cause for cause in found if cause not in on_purpose]
    if found:
        known = ", known differences aside" * fresh
        yield f"{words.label(port)}: {words.count(len(found), 'cause')}, worst first{known}"
    for score, group in groupby(found, lambda cause: cause.score):
        lines = [*map(_cause, group)]
        if depth == "worst" and score != "contract" and not fresh and len(lines) > WORST + 1:
            lines[WORST:] = [f"{'':11}and {len(lines) - WORST} more: --score {score}"]
        yield from [f"{score}: {MEANINGS[score]}", *lines]
    if found and port["rerun"] and depth in ("worst", "causes"):
        yield f"To see one in full: {port['rerun']} {found[0].results[0]['id']}"
    if on_purpose:
        ids = " ".join(rule["id"] for cause in on_purpose for rule in cause.rules)
        yield f"{words.label(port)} leaves these rules of the contract on purpose: {ids}"
    if found or on_purpose:
        yield ""


def _details(report: Report, port: PortReport, depth: Depth) -> Iterator[str]:
    for run, result in zip(report["runs"], port["results"]):
        heading = f"{result['status'].upper()} {port['name']} {run['id']}"
        if result["status"] == "failed" or result["differences"]:
            if depth in ("differences", "runs"):
                yield f"{heading}\n{indent(explain(report, port, run, result), '  ')}\n"
        elif depth == "runs":
            yield f"{heading} {result['reason']}".rstrip()


def _commonest(reasons: Sequence[str]) -> str:
    """Why runs are most often unsupported. Each feature that a driver lacks is counted apart."""
    counts: Counter[str] = Counter()
    for reason in reasons:
        if reason.startswith("lacks "):
            counts.update(f"lacks {one}" for one in reason.removeprefix("lacks ").split(", "))
        else:
            counts[reason] += 1
    said = [f"{reason} ({runs})" for reason, runs in counts.most_common(WORST)]
    return "; ".join(said + ["..."] * (len(counts) > WORST))


def _scores(port: PortReport) -> Iterator[str]:
    state = f"ran in {port['seconds']:.1f} s" if port["state"] == "ran" else port["state"]
    if port["reason"]:
        yield f"{words.label(port)} ({state})\n{indent(port['reason'], '  ')}"
        return
    yield f"{words.label(port)} ({state}), scored on upstream {port['contract']}"
    for score, counts in port["scores"].items():
        if total := sum(counts.values()):
            rest = words.tally(counts, STATUSES[1:])
            yield f"  {score:<11}{counts['passed']:>4} of {total:<4} {rest}".rstrip()
    contract = [result for result in port["results"] if result["score"] == "contract"]
    reasons = [result["reason"] for result in contract if result["status"] == "unsupported"]
    if len(reasons) > len(contract) / 2:  # A new driver's author needs to know what to add next.
        yield f"  most of the contract is unsupported: {_commonest(reasons)}"
    skipped = Counter(r["reason"] for r in port["results"] if r["status"] == "not run")
    yield from (f"  {n} not run: {reason}" for reason, n in skipped.items() if reason)


def render(report: Report, depth: Depth = "worst") -> str:
    """Each port's causes, then any details, then the scores."""
    ports = report["ports"]
    played = [port for port in ports if not port["reason"]]  # the others have one cause for all
    lines = [line for port in played for line in _causes(report, port, depth)]
    lines += [line for port in played for line in _details(report, port, depth)]
    lines += [line for port in ports for line in _scores(port)]
    if live := [port for port in ports if port["state"] != "recorded"]:
        counts: Counter[Status] = Counter()
        for port in live:
            for one in port["scores"].values():
                counts.update(one)
        lines += filter(None, [words.tally(counts, STATUSES[2:])])
        lines.append(f"{counts['passed']} passed, {counts['failed']} failed")
    return printable("\n".join(lines))


def render_diff(report: Report, first: PortReport, second: PortReport, depth: Depth) -> str:
    """Only where the two ports differ from each other, by cause."""
    names = [port["name"] for port in (first, second)]
    if names[0] == names[1]:
        names = [words.label(port) for port in (first, second)]
    found = causes.between(report, first, second)
    shared = sum(1 for _ in causes.shared_runs(report, first, second))
    differing = sum(len(contrast.pairs) for contrast in found)
    lines = [
        f"{words.label(first)} ({first['state']}) and {words.label(second)} ({second['state']}) "
        f"differ on {differing} of the {words.count(shared, 'run')} that both play"
    ]
    for (both, score), group in groupby(found, lambda c: (c.breaks == "both", c.score)):
        if both and score != "contract" and depth == "worst":
            runs = words.count(sum(len(contrast.pairs) for contrast in group), "run")
            lines.append(f"{score}: {runs} that both fail, in different ways: --score {score}")
            continue
        heading = "both fail, in different ways" if both else MEANINGS[score]
        lines.append(f"{score}: {heading}")
        for contrast in group:
            lines += _contrast(report, contrast, names, depth)
    for name, port, other in (names[0], first, second), (names[1], second, first):
        if reasons := causes.lacking(port, other):
            runs = words.count(len(reasons), "run")
            lines.append(f"{name} cannot play {runs} that the other does: {_commonest(reasons)}")
    return printable("\n".join(lines))


def _contrast(report: Report, found: Contrast, names: Sequence[str], depth: Depth) -> Iterator[str]:
    path, *values = words.contrast(*found.pairs[0], room=28)
    sides = ", ".join(f"{value} in {name}" for name, value in zip(names, values))
    verb = _STRAYS.get(found.score, "not followed by")
    who = {"first": f", {verb} {names[0]}", "second": f", {verb} {names[1]}", "both": ""}
    runs, id = words.count(len(found.pairs), "run"), found.pairs[0][0]["id"]
    yield f"{runs:>9}  {_named([found.rule])}{who[found.breaks]}: {path} is {sides}  [{id}]"
    for pair in found.pairs if depth in ("differences", "runs") else ():
        run = next(run for run in report["runs"] if run["id"] == pair[0]["id"])
        lines = [run["id"], *(f"  {line}" for line in _about(report, run))]
        for name, result in zip(names, pair):
            lines += [f"  {name}: {'differs' if result['differences'] else 'passes'}"]
            lines += [f"    {line}" for line in _differences(result)]
        yield indent("\n".join(lines), " " * 11)
