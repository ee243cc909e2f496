"""Conversations as `<root>/<id>.json`, in the format that every port reads."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from ..base.checks import check_names
from ..base.errors import StoreError, UsageError, ignoring, is_interruption
from ..base.jsontext import encode_bytes
from ..base.threads import ProcessLock
from ..base.types import JSONObject, Message
from .conversations import newest_first
from .disk import exists, make_folder

_VERSION = 1
_LEGAL_ID = re.compile(r"(?!\.\.?\Z)[A-Za-z0-9._-]{1,128}")
_naming = ProcessLock()  # held from choosing a file's name until the file is there


class FileConversationStore:
    """Keeps each conversation in a file that only its owner can read.

    A save replaces the file whole, so a crash never leaves half of one. An id is 1 to 128
    letters, digits, ".", "_" and "-". Each method raises `UsageError` for any other id, and
    `StoreError` if the disk fails or a file is damaged. A damaged file is left alone.

    Some file systems take "Ada.json" and "ada.json" for one file. So of the ids that differ only
    in case, the first to be saved gets `<id>.json`, and each later one `<id>+<number>.json`.

    Args:
        root: The folder, which is made when it is first needed.
        sync: What is flushed to the disk, to survive a power cut: "full" for the file and its
            folder, "fsync" for the file, "none" for neither.
    """

    def __init__(
        self, root: str | os.PathLike[str], sync: Literal["full", "fsync", "none"] = "full"
    ) -> None:
        if not isinstance(root, (str, os.PathLike)) or not root:
            raise UsageError("FileConversationStore needs the path of a folder")
        check_names([sync], ("full", "fsync", "none"), "sync mode")
        self._root = Path(root).expanduser().absolute()
        self._sync = sync
        self._capitalised: dict[str, str] | None = None  # names with capitals, by their lower case

    def get(self, id: str) -> list[Message] | None:
        """The messages of the conversation `id`, or None if there is none.

        Raises:
            StoreError: Its file cannot be read, or is not a saved conversation.
            UsageError: The id cannot be a file's name.
        """
        with _failing_as("read", self._plain(id)):
            path = self._find(id)
        if path is None:
            return None
        with _failing_as("read", path):
            try:
                saved = json.loads(path.read_bytes())
            except FileNotFoundError:
                return None
            if not isinstance(saved, dict) or saved.get("version") != _VERSION:
                raise ValueError(f'it must be an object with "version": {_VERSION}')
            messages = saved.get("messages")
            if not isinstance(messages, list) or not all(isinstance(m, dict) for m in messages):
                raise ValueError('its "messages" must be a list of objects')
            return messages

    def save(self, id: str, messages: list[Message]) -> None:
        """Replace the conversation `id` with these messages.

        Raises:
            StoreError: The file cannot be written.
            UsageError: The id cannot be a file's name.
        """
        plain = self._plain(id)
        content = encode_bytes({"version": _VERSION, "messages": messages})
        with _failing_as("save", plain):
            make_folder(self._root)
            descriptor, draft = tempfile.mkstemp(".tmp", dir=self._root)
            try:
                with open(descriptor, "wb") as file:
                    file.write(content)
                    file.flush()
                    if self._sync != "none":
                        os.fsync(descriptor)
                with _naming():
                    os.replace(draft, self._find(id) or self._new_path(id))
            except BaseException:
                with suppress(FileNotFoundError):  # The error may have come just after the rename.
                    os.unlink(draft)
                raise
        if self._sync == "full":
            self._sync_folder()

    def delete(self, id: str) -> None:
        """Remove the conversation `id`, if there is one.

        Raises:
            StoreError: The file cannot be removed.
            UsageError: The id cannot be a file's name.
        """
        with _failing_as("delete", self._plain(id)):
            if path := self._find(id):
                path.unlink(missing_ok=True)

    @contextmanager
    def lock(self, id: str) -> Iterator[bool]:
        """Try once to hold the conversation `id` against other processes. Yields whether it is.

        Raises:
            StoreError: The lock's file cannot be made.
            UsageError: The id cannot be a file's name.
        """
        path = self._plain(id).with_suffix(".lock")
        if os.name != "posix":
            yield True
            return
        with _failing_as("lock", path):
            make_folder(self._root)
            descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
        held = False
        try:
            with _failing_as("lock", path):
                held = _try_lock(descriptor, path)
            yield held
        finally:
            try:
                if held:
                    path.unlink(missing_ok=True)
            finally:  # or the lock would last as long as the process
                os.close(descriptor)

    def list(self) -> list[JSONObject]:
        """Each conversation as `{"id", "updated_at"}`, newest first.

        Raises:
            StoreError: The folder cannot be read.
        """
        times = {}
        with _failing_as("list", self._root):
            for name in os.listdir(self._root) if exists(self._root) else ():
                id = name.removesuffix(".json").partition("+")[0]
                with suppress(FileNotFoundError):
                    if name.endswith(".json") and _LEGAL_ID.fullmatch(id):
                        times[id] = os.stat(self._root / name).st_mtime
        return newest_first(times)

    def _plain(self, id: str) -> Path:
        if not isinstance(id, str) or not _LEGAL_ID.fullmatch(id):
            raise UsageError(
                f"illegal conversation id {id!r}: use 1 to 128 letters, digits, '.', '_' and '-'"
            )
        return self._root / f"{id}.json"

    def _numbered(self, id: str) -> Path:
        """A name that no other spelling shares: the number has one bit for each capital letter."""
        capitals = sum(1 << index for index, letter in enumerate(id) if letter.isupper())
        return self._root / f"{id}+{capitals}.json"

    def _find(self, id: str) -> Path | None:
        """The file that holds this very id, if there is one."""
        plain = self._plain(id)
        # If the name opens a file in any case, only a listing shows how that file is spelled.
        if exists(plain) and (
            not exists(self._root / plain.name.swapcase()) or plain.name in os.listdir(self._root)
        ):
            return plain
        numbered = self._numbered(id)
        return numbered if exists(numbered) else None

    def _new_path(self, id: str) -> Path:
        """Where an id that has no file is to be saved.

        Names are kept apart where case counts too, so that the folder can be copied anywhere.
        There, a file with capitals can be found only by a listing, which is made just once.
        """
        if self._capitalised is None:
            names = os.listdir(self._root)
            self._capitalised = {name.lower(): name for name in names if not name.islower()}
        plain = self._plain(id)
        lower = plain.name.lower()
        rivals = (plain.name, lower, self._capitalised.get(lower, lower))
        if any(exists(self._root / name) for name in rivals):
            return self._numbered(id)
        if plain.name != lower:
            self._capitalised[lower] = plain.name
        return plain

    def _sync_folder(self) -> None:
        with ignoring(OSError):  # not every system can
            descriptor = os.open(self._root, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _try_lock(descriptor: int, path: Path) -> bool:
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The last holder removes the file, and a lock on a removed file keeps nobody out.
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except (BlockingIOError, FileNotFoundError):
        return False


@contextmanager
def _failing_as(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RecursionError) as error:
        if is_interruption(error):
            raise
        raise StoreError(f"cannot {action} {path}: {error}") from error
