"""Where logins are kept: a token store in memory, and one in a file."""

from __future__ import annotations

import json
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Optional

from ..base.errors import StoreError, UsageError, is_interruption
from ..base.threads import ProcessLock
from .disk import make_folder

_Entries = dict[str, tuple[str, Optional[float]]]  # by key: the text, and when it expires
_VERSION = 1


def _live(entries: _Entries, key: str) -> str | None:
    text, expires_at = entries.get(key, (None, None))
    return text if expires_at is None or time.time() < expires_at else None


def _put(entries: _Entries, key: str, text: str | None, ttl_s: float | None) -> None:
    if text is None:
        entries.pop(key, None)
    else:
        entries[key] = (text, None if ttl_s is None else time.time() + ttl_s)


def _unexpired(entries: _Entries) -> _Entries:
    return {key: entry for key, entry in entries.items() if _live(entries, key) is not None}


class MemoryTokenStore:
    """A `TokenStore` whose logins end with the process, and which no other process can see."""

    def __init__(self) -> None:
        self._entries: _Entries = {}
        self._sweep_at = 0
        self._lock = ProcessLock()

    def load(self, key: str) -> str | None:
        """The text under `key`, or None if there is none or it has expired."""
        return _live(self._entries, key)

    def swap(self, key: str, old: str | None, new: str | None, ttl_s: float | None = None) -> bool:
        """Put `new` under `key` for `ttl_s` seconds if `old` is there, and say whether it was."""
        with self._lock():
            if self.load(key) != old:
                return False
            _put(self._entries, key, new, ttl_s)
            # Sweeping only when the size has doubled keeps the average cost of a write constant.
            if len(self._entries) > self._sweep_at:
                self._entries = _unexpired(self._entries)
                self._sweep_at = 2 * len(self._entries)
            return True


class FileTokenStore:
    """A `TokenStore` in one file that only its owner can read, for the processes of one machine.

    Every write replaces the whole file, so it suits one person's logins. For many users, take
    the `tokens` of an SQL run store.

    Args:
        path: The file. It and its folders are made at the first write. The default is
            `toolnexus/tokens.json` under `$XDG_STATE_HOME`, or else under `~/.local/state`.

    Raises:
        UsageError: `path` is not a path.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        if path is None:
            state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
            path = Path(state, "toolnexus", "tokens.json")
        if not isinstance(path, (str, os.PathLike)) or not path:
            raise UsageError("FileTokenStore needs the path of a file")
        self._path = Path(path).expanduser().absolute()
        self._thread_lock = ProcessLock()

    def load(self, key: str) -> str | None:
        """The text under `key`, or None if there is none or it has expired.

        Raises:
            StoreError: The file cannot be read.
        """
        with self._failing_as("read"):
            return _live(self._read(), key)

    def swap(self, key: str, old: str | None, new: str | None, ttl_s: float | None = None) -> bool:
        """Put `new` under `key` for `ttl_s` seconds if `old` is there, and say whether it was.

        Raises:
            StoreError: The file cannot be read or written.
        """
        with self._failing_as("write"), self._thread_lock(), self._process_lock():
            entries = self._read()
            if _live(entries, key) != old:
                return False
            _put(entries, key, new, ttl_s)
            self._write(_unexpired(entries))
            return True

    def _read(self) -> _Entries:
        try:
            saved = json.loads(self._path.read_bytes().strip() or b"null")
        except FileNotFoundError:
            saved = None
        if saved is None:
            return {}
        if saved["version"] != _VERSION:
            raise ValueError
        return {key: (text, expires_at) for key, (text, expires_at) in saved["entries"].items()}

    def _write(self, entries: _Entries) -> None:
        # mkstemp makes the file with mode 0600, so there is no moment when others can read it.
        descriptor, draft = tempfile.mkstemp(".tmp", dir=self._path.parent)
        try:
            with open(descriptor, "w", encoding="ascii") as file:
                json.dump({"version": _VERSION, "entries": entries}, file)
                file.flush()
                os.fsync(descriptor)
            os.replace(draft, self._path)
        except BaseException:
            Path(draft).unlink(missing_ok=True)
            raise

    @contextmanager
    def _process_lock(self) -> Iterator[None]:
        """Keep other processes out. The lock is on a second file, since ours gets replaced."""
        make_folder(self._path.parent)
        descriptor = os.open(f"{self._path}.lock", os.O_CREAT | os.O_RDWR, 0o600)
        try:
            if os.name == "posix":
                import fcntl

                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    @contextmanager
    def _failing_as(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if is_interruption(error):
                raise
            raise StoreError(f"cannot {action} {self._path}: {error.strerror}") from error
        except (ValueError, LookupError, TypeError, AttributeError):
            # The cause is dropped, because a parser's error carries the text that it failed on.
            raise StoreError(
                f"{self._path} is not a token file of this version; delete it, and log in again"
            ) from None
