"""The ports that the suite knows by name, and how each one's driver is started.

A port's package under drivers/ has one function, `command(local)`. It installs or builds whatever
is missing, from the local copy if one is given, and returns the command line of the driver.
"""

from __future__ import annotations

import os
import subprocess
from importlib import import_module
from pathlib import Path

PORTS = {"python": "python", "python-async": "python_async", "js": "js", "rust": "rust"}


class NotInstalled(Exception):
    """The port cannot be had on this machine, so its cases are not run."""


def command(port: str, local: Path | None = None) -> list[str]:
    argv: list[str] = import_module(f".drivers.{PORTS[port]}", __package__).command(local)
    return argv


def cache_dir(port: str) -> Path:
    """Where a port is installed or built, since the suite's own folder may be read-only."""
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = root / "toolnexus-conformance" / port
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def install(*argv: str | Path, cwd: Path | None = None) -> None:
    """Run one command of an installation."""
    try:
        done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise NotInstalled(f"cannot run {argv[0]}: {error.strerror}") from error
    if done.returncode:
        raise NotInstalled(f"{' '.join(map(str, argv))} failed:\n{done.stderr.strip()[-2000:]}")
