"""The command line: choosing ports and cases, and writing the reports."""

from __future__ import annotations

import argparse
import gc
import io
import json
import shlex
import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path

from . import cases, causes, check, fixtures, options, records, registry
from .options import PROGRAM
from .report import PortReport, Report
from .reports import terminal
from .rules import REFERENCE, load_rules
from .suite import Settings, Suite


def _choose(runs: list[cases.Run], args: argparse.Namespace) -> list[cases.Run]:
    def named(run: cases.Run, pattern: str) -> bool:
        return fnmatchcase(run.id, pattern) or fnmatchcase(run.id, f"{pattern}/*")

    def cites(run: cases.Run, rule: str) -> bool:
        return any(rule.upper() in (id, id.partition("-")[0]) for id in run.rules)

    for flag, patterns, test in ("--case", args.case, named), ("--rule", args.rule, cites):
        for pattern in patterns:
            if not any(test(run, pattern) for run in runs):
                raise ValueError(f"{flag} {pattern} matches no case; --list shows them all")
        runs = [run for run in runs if not patterns or any(test(run, p) for p in patterns)]
    if not runs:
        raise ValueError("there are no cases to run")
    return runs


def _is_partial(args: argparse.Namespace) -> bool:
    return bool(args.case or args.rule or args.cases or args.score)


class _Ports:
    """Adds to a suite's report the ports that the flags name."""

    def __init__(self, suite: Suite, args: argparse.Namespace) -> None:
        self.suite, self.args = suite, args
        self.settings = Settings(
            jobs=args.jobs,
            timeout=args.timeout,
            known=args.known,
            record=args.record,
            fail_fast=args.fail_fast,
            partial=_is_partial(args),
            progress=terminal.progress,
        )

    def add_all(self) -> None:
        args = self.args
        for port in args.port or ([] if args.driver or args.recorded or args.diff else [REFERENCE]):
            self._live(port)
        for driver in args.driver:
            rerun = self._rerun("--driver", driver)
            self.suite.run("driver", shlex.split(driver), rerun, self.settings)
        for name in args.recorded:
            self._recorded(name, records.find(name) or [Path(name)])

    def pair(self) -> tuple[PortReport, PortReport]:
        """The two sides of --diff: each a port of this report, or else a record, or else run."""
        shown = list(self.suite.ports)

        def side(name: str) -> PortReport:
            if port := next((port for port in shown if port["name"] == name), None):
                shown.remove(port)  # so that the same name again means the port's record
                return port
            if found := records.find(name)[-1:] or [Path(name)] * Path(name).is_file():
                return self._recorded(name, found)[0]
            if name.partition("=")[0] not in registry.PORTS:
                raise ValueError(f"--diff {name}: there is no such port, and no such record")
            return self._live(name)

        return side(self.args.diff[0]), side(self.args.diff[1])

    def _live(self, port: str) -> PortReport:
        name, _, local = port.partition("=")
        try:
            command = registry.command(name, Path(local).expanduser().resolve() if local else None)
        except registry.NotInstalled as error:
            return self.suite.not_run(name, str(error))
        return self.suite.run(name, command, self._rerun("--port", port), self.settings)

    def _recorded(self, name: str, paths: list[Path]) -> list[PortReport]:
        # A record's rerun command reads the record, since its port may not be installed here.
        names = [path.stem if path.parent == records.RECORDS else name for path in paths]
        return [self.suite.recorded(p, self._rerun("--recorded", n)) for p, n in zip(paths, names)]

    def _rerun(self, *flags: str) -> str:
        args = self.args
        kept = [word for path in args.cases for word in ("--cases", path)]
        kept += ["--timeout", f"{args.timeout:g}"] if args.timeout != Settings.timeout else []
        kept += ["--known", str(args.known)] if args.known and "--recorded" not in flags else []
        return f"{PROGRAM} {shlex.join([*flags, *kept, '--case'])}"


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8", "backslashreplace")


def _write_reports(report: Report, args: argparse.Namespace) -> None:
    if args.json:
        _write(args.json, json.dumps(report, indent=1) + "\n")
    for kind in ("junit", "html"):
        if path := getattr(args, kind):
            _write(path, import_module(f".reports.{kind}", __package__).render(report))


def _depth(args: argparse.Namespace) -> terminal.Depth:
    if args.verbose:
        return "runs"
    if args.case or args.rule or args.cases or args.fail_fast:
        return "differences"
    return "causes" if args.score else "worst"


def _run(suite: Suite, args: argparse.Namespace, problems: list[str]) -> int:
    ports = _Ports(suite, args)
    ports.add_all()
    pair = ports.pair() if args.diff else None
    report = suite.finish()
    live = [port for port in report["ports"] if port["state"] != "recorded"]
    if pair and not any(port["reason"] for port in pair):
        text = terminal.render_diff(report, *pair, _depth(args))
        failed = bool(causes.between(report, *pair))
    else:
        text = terminal.render(report, _depth(args))
        failed = any(result["status"] == "failed" for port in live for result in port["results"])
    print(*problems, text, sep="\n")
    for notice in suite.notices:
        print(terminal.printable(notice), file=sys.stderr)
    _write_reports(report, args)
    if problems or failed:
        return 1
    return 3 if any(port["state"] == "not run" for port in live) else 0


def _main(args: argparse.Namespace) -> int:
    options.refuse_bad(args)
    rules = load_rules()
    everything = cases.load(map(Path, args.cases)) if args.cases else cases.load()
    gc.freeze()  # The cases last to the end, so the collector need not walk them again and again.
    suite = Suite(rules, _choose(everything, args), args.contract, args.score)
    if args.list or args.export:
        runs = suite.chosen(REFERENCE, "")
        if args.export:
            _write(args.export, fixtures.export(rules, runs))
        else:
            print("\n".join(f"{run.id}  {' '.join(run.rules)}  {run.title}" for run in runs))
        return 0
    problems = [*check.unexplained(rules)]
    if args.cases:  # which need not cover every rule
        cited = {id for run in everything for id in run.rules}
        rules = [rule for rule in rules if rule["id"] in cited]
    if args.check or not _is_partial(args):
        problems += check.problems(rules, everything)
    if not args.check:
        return _run(suite, args, problems)
    problems += [f"{run.id}: {run.problem}" for run in everything if run.problem]
    summary = f"{len(rules)} rules, {len(everything)} runs, {len(problems)} problems"
    print(*problems, summary, sep="\n")
    return int(bool(problems))


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = options.parser()
    try:
        return _main(parser.parse_args(argv))
    except BrokenPipeError:  # the reader has had enough, as `head` does
        sys.stdout = io.StringIO()
        return 1
    except (ValueError, OSError) as error:
        parser.exit(2, f"{PROGRAM}: {error}\n")
    except KeyboardInterrupt:
        return 130
