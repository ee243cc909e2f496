"""Time this package beside other libraries, and print the tables. It needs Linux and openssl."""

import sys
from argparse import ArgumentParser
from pathlib import Path

from . import chart, report
from .lab import PEERS, ROOT, open_lab
from .workloads import TABLES

PAGE = ROOT / "docs/performance.md"
# The most samples of a cell, and the least seconds that each one is timed for.
EFFORT = {"loop": (9, 0.2), "resume": (5, 0.3)}
USUAL_EFFORT, QUICK_EFFORT = (3, 0.1), (1, 0.05)
SLOW = ("500 turns", "100,000 stored", "conformance")


def parse():
    parser = ArgumentParser(prog="python3 -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("words", nargs="*", help=f"tables ({', '.join(TABLES)}), or parts of a row's label")
    add("--peers", nargs="+", choices=PEERS, default=PEERS, metavar="NAME", help=", ".join(PEERS))
    add("--quick", action="store_true", help="one short sample each, and none of the slowest rows")
    add("--postgres", metavar="DSN", help="a scratch database; without one its rows are not run")
    add("--chart", metavar="FILE", type=Path, help="draw the loop table as an SVG")
    add("--write", action="store_true", help="rewrite the tables and chart of docs/performance.md")
    home = Path.home() / ".cache/toolnexus-benchmarks"
    add("--home", metavar="DIR", type=Path, default=home, help="for the environments (%(default)s)")
    args = parser.parse_args()
    if args.write and (args.words or args.quick or args.peers is not PEERS):
        parser.error("the page holds one whole run: --write takes no words, --peers or --quick")
    for word in args.words:
        if not any(matches(word, name, row) for name, rows in TABLES.items() for row in rows):
            parser.error(f"no table or row matches {word!r}")
    return args


def matches(word, table, row):
    return word == table if word in TABLES else word.lower() in row.label.lower()


def is_chosen(table, row, args):
    if args.words:
        return any(matches(word, table, row) for word in args.words)
    return not (args.quick and any(word in row.label for word in SLOW))


def cells_to_run(row, args):
    if "postgres" in row.label and not args.postgres:
        return []
    return [cell for cell in row.cells if cell.peer in ("ours", *args.peers)]


def main():
    args = parse()
    chosen = {name: [r for r in rows if is_chosen(name, r, args)] for name, rows in TABLES.items()}
    peers = {cell.peer for rows in chosen.values() for r in rows for cell in cells_to_run(r, args)}
    results, sections = {}, {"machine": report.machine()}
    with open_lab(sorted(peers), args.home.resolve(), {"POSTGRES_DSN": args.postgres or ""}) as lab:
        for name, rows in chosen.items():
            effort = QUICK_EFFORT if args.quick else EFFORT.get(name, USUAL_EFFORT)
            for row in rows:
                print(f"{name}: {row.label}", file=sys.stderr)
                cells = [cell for cell in cells_to_run(row, args) if cell not in results]
                results |= lab.measure(cells, *effort)
            if rows:
                sections[name] = report.table(name, rows, results)
    print(*sections.values(), sep="\n\n")
    if args.chart:
        args.chart.write_text(chart.draw(chosen["loop"], results))
    if any(cell.peer == "ours" and "wrong" in figures for cell, figures in results.items()):
        sys.exit("this package gave a wrong result")
    if args.write:
        report.rewrite(PAGE, sections)
        PAGE.with_suffix(".svg").write_text(chart.draw(chosen["loop"], results))


if __name__ == "__main__":
    main()
