"""Records the named ports again, and brings the scores in docs/ports.md up to date."""

from __future__ import annotations

import argparse
import sys

from .. import cli
from . import PAGE, recorded, with_scores


def main() -> int:
    parser = argparse.ArgumentParser(prog=f"python3 -m {__package__}", description=__doc__)
    parser.add_argument("ports", nargs="*", metavar="NAME[=PATH]", help="none: only the scores")
    ports = parser.parse_args().ports
    if not PAGE.is_file():
        parser.error(f"there is no {PAGE}; run this in a checkout")
    status = cli.main(["--record", *(f"--port={port}" for port in ports)]) if ports else 0
    PAGE.write_text(with_scores(PAGE.read_text("utf-8"), recorded()), "utf-8")
    return status


if __name__ == "__main__":
    sys.exit(main())
