"""The fuzzer's command line."""

from __future__ import annotations

import argparse
import json
import shlex
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path

from .. import registry
from ..process import Driver, DriverError
from ..server import ModelServer
from ..suite import Settings
from .known import KNOWN


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"python3 -m {__package__}",
        description="Play made-up scenarios on two ports, and shrink each difference into a case.",
        epilog="Exit status: 0 if nothing new differs, 1 if something does, 2 if it cannot run.",
    )
    add = parser.add_argument
    ports = ", ".join(registry.PORTS)
    add("first", help=f"the port that is taken to be right: {ports}, NAME=PATH or a driver command")
    add("second", help="the port to compare with it")
    add("--seed", type=int, default=0)
    add("--examples", type=int, default=200, metavar="N", help="how many scenarios to play")
    add("--out", type=Path, metavar="FILE", help="write the cases here, and not to standard output")
    names = [kind.name for kind in KNOWN]
    help = f"report this known kind too (repeatable): all, {', '.join(names)}"
    add("--include", action="append", choices=["all", *names], metavar="KIND", help=help)
    return parser


def _command(port: str) -> list[str]:
    name, _, local = port.partition("=")
    if name not in registry.PORTS:
        return shlex.split(port) or [port]
    return registry.command(name, Path(local).expanduser().resolve() if local else None)


def _fuzz(args: argparse.Namespace) -> int:
    from .search import Finding, Fuzzer

    known = [kind for kind in KNOWN if not {"all", kind.name} & {*(args.include or ())}]
    cases = []

    def report(finding: Finding) -> None:
        cases.append(finding.case)
        wanted, seen = map(json.dumps, (finding.difference["wanted"], finding.difference["seen"]))
        print(f"{finding.case['title']}\n  wanted {wanted}\n  seen   {seen}", file=sys.stderr)

    with ExitStack() as stack:
        server = stack.enter_context(closing(ModelServer()))
        drivers = [
            stack.enter_context(closing(Driver(_command(port), Settings.timeout)))
            for port in (args.first, args.second)
        ]
        fuzzer = Fuzzer(drivers, server, known)
        try:
            fuzzer.run(args.seed, args.examples, report)
        except KeyboardInterrupt:
            print("interrupted", file=sys.stderr)
        finally:  # a run that ends early keeps what it has found
            if cases:
                about = f"Differences between {' and '.join(fuzzer.ports)}, from seed {args.seed}."
                text = json.dumps({"about": about, "cases": cases}, indent=2) + "\n"
                (args.out.write_text if args.out else sys.stdout.write)(text)
    for outcome, count in sorted(fuzzer.tally.items()):
        print(f"{count:7} {outcome}", file=sys.stderr)
    if fuzzer.tally.keys() <= {"unsupported"}:
        raise ValueError("the ports have no scenario in common")
    print(f"{sum(fuzzer.tally.values())} scenarios, {len(cases)} new kinds", file=sys.stderr)
    return int(bool(cases))


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    args = parser.parse_args(argv)
    if not find_spec("hypothesis"):
        parser.error("the fuzzer needs hypothesis: pip install hypothesis")
    if args.examples < 1:
        parser.error("--examples must be above 0")
    if args.out and not args.out.parent.is_dir():
        parser.error(f"--out: there is no folder {args.out.parent}")
    try:
        return _fuzz(args)
    except DriverError as error:
        parser.exit(2, f"{error}\n{error.detail}".strip() + "\n")
    except (registry.NotInstalled, OSError, ValueError) as error:
        parser.exit(2, f"{error}\n")
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
