"""A server that is a child process, with one message a line on its stdin and stdout."""

from __future__ import annotations

import os
import selectors
import shutil
import signal
import subprocess
import sys
from collections import deque
from contextlib import suppress
from functools import partial
from threading import RLock
from typing import IO, cast

from ...base.errors import LimitExceeded, ignoring, is_interruption
from ...base.jsontext import encode_bytes
from ...base.types import JSONObject
from ..variables import INHERITED
from .errors import McpError
from .rpc import MAX_MESSAGE_BYTES, OPEN, RpcChannel
from .settings import Launch
from .waiting import POLL_SECONDS, background

_GRACE_SECONDS = 2  # to exit after stdin closes, and again after SIGTERM
_LOG_LINES, _LOG_LINE_BYTES = 20, 1000
_READ_BYTES = 1 << 16
_WIDE_PIPE_BYTES = 1 << 20  # the most that Linux allows by default


def _spawn(launch: Launch) -> subprocess.Popen[bytes]:
    env = {name: os.environ[name] for name in INHERITED if name in os.environ} | launch.env
    program, *args = launch.command
    if sys.platform == "win32":
        program = shutil.which(program, path=env.get("PATH")) or program  # npx is npx.cmd
    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(
            [program, *args],
            bufsize=_READ_BYTES,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            cwd=launch.cwd,
            env=env,
            start_new_session=True,  # so that its children can be stopped with it
        )
    except (OSError, ValueError) as error:
        raise McpError(f"cannot start {program!r}: {error}") from None


def _widen(pipe: IO[bytes]) -> None:
    """Let a pipe hold a large message whole, so the two processes do not take turns every 64 KiB.

    It is done only once such a message has been seen, since each user has a quota of pipe memory.
    """
    if sys.platform == "linux":
        import fcntl

        with ignoring(OSError, ValueError):
            fcntl.fcntl(pipe, 1031, _WIDE_PIPE_BYTES)  # F_SETPIPE_SZ, which Python 3.9 lacks


class StdioChannel(RpcChannel):
    """Starts the process, and three threads: for its messages, its log, and its exit."""

    def __init__(self, launch: Launch) -> None:
        self._process = process = _spawn(launch)
        self._stdin, self._stdout, self._stderr = cast(
            "list[IO[bytes]]", [process.stdin, process.stdout, process.stderr]
        )
        if sys.platform != "win32":
            os.set_blocking(self._stdin.fileno(), False)
        self._unsent = bytearray()
        self._writing = RLock()
        self._log: deque[bytes] = deque(maxlen=_LOG_LINES)
        self._logger = background(self._read_log)
        self._reaper = background(self._reap)
        super().__init__()
        background(self._read_messages)

    def log(self) -> str:
        return b"".join(self._log.copy()).decode(errors="replace").strip()

    def _read_log(self) -> None:
        with self._stderr:
            for line in iter(partial(self._stderr.readline, _LOG_LINE_BYTES), b""):
                self._log.append(line)

    def _read_messages(self) -> None:
        try:
            for line in iter(partial(self._stdout.readline, MAX_MESSAGE_BYTES + 1), b""):
                if len(line) > MAX_MESSAGE_BYTES:
                    raise LimitExceeded(f"a message is over the limit of {MAX_MESSAGE_BYTES} bytes")
                if len(line) > _READ_BYTES:
                    _widen(self._stdout)
                # The view drops the line's end without copying what may be megabytes.
                text = str(memoryview(line)[: len(line) - line.endswith(b"\n")], "utf-8", "replace")
                if not self.receive_text(text):
                    self._log.append(line[:_LOG_LINE_BYTES])
        except LimitExceeded as error:
            self.end(str(error))
        self._stdout.close()
        if self._pid == os.getpid():
            self._shut_down()
            self.end(f"the server exited with code {self._process.returncode}")
            OPEN.discard(self)

    def _send(self, message: JSONObject) -> None:
        line = encode_bytes(message)
        with self._writing:
            if len(line) > _READ_BYTES:
                _widen(self._stdin)
            is_next = not self._unsent
            self._unsent += line
            self._unsent += b"\n"
            if is_next and not self._write():
                # A server that has stopped reading must not hold the caller past its timeout.
                background(self._write_the_rest)

    def _write(self) -> bool:
        """Write what the pipe will take now, and say whether that was everything."""
        try:
            del self._unsent[: os.write(self._stdin.fileno(), self._unsent)]
        except BlockingIOError:
            pass
        except (OSError, ValueError) as error:  # the server has gone, which the reader reports
            if is_interruption(error):
                raise
            self._unsent.clear()
        return not self._unsent

    def _write_the_rest(self) -> None:
        with selectors.DefaultSelector() as selector, ignoring(OSError, ValueError):
            selector.register(self._stdin, selectors.EVENT_WRITE)
            while self.alive:
                selector.select(POLL_SECONDS)
                with self._writing:
                    if self._write():
                        return

    def hang_up(self) -> None:
        if self._pid == os.getpid():
            with self._writing:
                self._stdin.close()

    def _shut_down(self) -> None:
        self.hang_up()
        for force in (False, True):
            self._reaper.join(_GRACE_SECONDS)
            if self._process.returncode is None:
                self._stop_group(force)
        self._reaper.join()

    def _reap(self) -> None:
        """However the server exits, stop what it leaves behind."""
        self._process.wait()
        for force in (False, True):
            self._stop_group(force)
            self._logger.join(_GRACE_SECONDS)  # stderr ends when the last of them has gone

    def _stop_group(self, force: bool) -> None:
        if sys.platform == "win32":
            if self._process.returncode is None:
                tree = ["taskkill", "/T", "/F", "/PID", str(self._process.pid)]
                subprocess.run(tree, capture_output=True)
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL if force else signal.SIGTERM)

    def let_go(self) -> None:
        """In a forked child, swap the pipes for ones that lead nowhere.

        Otherwise the server would not see its stdin close, and under gevent, whose readers
        outlive a fork, the child would take replies meant for its parent.
        """
        with open(os.devnull, "r+b") as nowhere:
            for pipe in (self._stdin, self._stdout, self._stderr):
                if not pipe.closed:
                    os.dup2(nowhere.fileno(), pipe.fileno(), inheritable=False)


def _after_fork() -> None:
    for connection in list(OPEN):
        if isinstance(connection, StdioChannel):
            connection.let_go()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
