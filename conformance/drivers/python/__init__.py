"""The driver for the blocking Python port. The async port's driver is built on it."""

from __future__ import annotations

import sys
from pathlib import Path

from ...registry import NotInstalled

SUITE = Path(__file__).parents[2]

# The suite's folder goes last on the path, so that it never hides the port being tested.
_BOOT = """import runpy, sys
module, suite, *first = sys.argv[1:]
sys.path[:] = [*first, *sys.path, suite]
runpy.run_module(module, run_name="__main__")"""


def launch(python: str | Path, package: str, first: Path | None) -> list[str]:
    """The command that runs a driver on this interpreter, with `first` leading its path."""
    argv = [python, "-I", "-c", _BOOT, f"{package}.driver", SUITE.parent, first]
    return [str(word) for word in argv if word]


def command(local: Path | None) -> list[str]:
    """`local` is a folder that holds toolnexus/. The default is the one beside the suite."""
    if local and not (local / "toolnexus").is_dir():
        raise NotInstalled(f"{local} has no toolnexus/ folder")
    return launch(sys.executable, __name__, local or SUITE.parent)
