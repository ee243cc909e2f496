"""Looking for files and making folders, for the stores that keep their data on a disk.

`os.path.exists`, `os.makedirs` and `Path.mkdir` take any `OSError` for an answer. A store cannot
use them: a fault would read as no file, and a signal handler's `TimeoutError` would be lost.
"""

from __future__ import annotations

import os
from contextlib import suppress


def exists(path: str | os.PathLike[str]) -> bool:
    """Whether there is a file or a folder at the path. Raises `OSError` if it cannot tell."""
    with suppress(FileNotFoundError):
        return bool(os.stat(path))
    return False


def make_folder(path: str | os.PathLike[str], mode: int = 0o700) -> None:
    """Make a folder that only its owner can read, unless it is there. `path` must be absolute."""
    if not exists(path) and os.path.basename(path):  # a root, such as a missing drive, has no name
        make_folder(os.path.dirname(path), 0o777)
        with suppress(FileExistsError):  # another process has just made it
            os.mkdir(path, mode)
