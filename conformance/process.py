"""Talking to a driver's process, and surviving whatever it does."""

from __future__ import annotations

import json
import os
import queue
import re
import shlex
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO

from .parsing import TooDeep, parse
from .report import Json
from .spec_files import violations

MAX_LINE = 32 * 2**20
REFUSED = 3  # the exit status of a driver that did not find its port
START_TIMEOUT = 6  # times the step timeout: a runtime may be slow to start
_DECOYS = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OPENROUTER_API_KEY", "CONFORMANCE_KEY"]
_DECOYS += ["CONFORMANCE_URL"]  # a secret whose name does not look like one
_PRIVATE = re.compile(r"_PROXY$|(^|_)(KEY|TOKEN|SECRET|PASSWORD)(_|$)", re.IGNORECASE)


class DriverError(Exception):
    """The driver broke the protocol. The message is the same each time; `detail` may not be."""

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail


class Refused(DriverError):
    """The driver will not start, since it did not find its port. `detail` has its words."""


class Driver:
    """One driver process, which is started again after it fails."""

    def __init__(self, command: Sequence[str], timeout: float) -> None:
        self.command, self.timeout = command, timeout
        self.patience: float = 1  # the multiple of the timeout that a reply may take
        self.greeting: Json = None
        self._process: subprocess.Popen[bytes] | None = None
        self._seq = 0

    def start(self) -> None:
        if self._process:
            return
        env = {name: value for name, value in os.environ.items() if not _PRIVATE.search(name)}
        env.update({name: f"decoy-{name}" for name in _DECOYS})
        pipe = subprocess.PIPE
        try:
            self._process = process = subprocess.Popen(
                self.command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, start_new_session=True
            )
        except OSError as error:
            raise DriverError(f"cannot start {shlex.join(self.command)}: {error}") from error
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._stderr: deque[bytes] = deque(maxlen=15)
        # Each pipe has a thread, so that only the wait for a reply can block, and it has a limit.
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=_feed, args=(process.stdin, self._outbox), daemon=True).start()
        _pump(process.stdout, self._lines.put, MAX_LINE)
        self._stderr_pump = _pump(process.stderr, self._stderr.append, 500)
        self.greeting = self._read("greeting", self.timeout * START_TIMEOUT)

    def ask(self, message: Json) -> Json:
        self.start()
        self._seq += 1
        self._outbox.put(json.dumps({"seq": self._seq, **message}).encode() + b"\n")
        reply = self._read("reply", self.timeout * self.patience)
        if reply["seq"] != self._seq:
            raise self._fail("the driver's reply has the wrong seq")
        return reply

    def _read(self, what: str, timeout: float) -> Json:
        try:
            line = self._lines.get(timeout=timeout)
        except queue.Empty:
            hint = f"waited {timeout:g} s: flush each line, or raise --timeout"
            raise self._fail(f"the driver sent no {what} in time", hint) from None
        if not line:
            process = self._process
            error = self._fail(f"the driver exited before its {what}", grace=1)
            if what == "greeting" and process and process.returncode == REFUSED:
                raise Refused("the driver refused to start", error.detail)
            raise error
        try:
            message = parse(line)
        except TooDeep as error:
            raise self._fail(f"the driver's {what} is {error}") from None
        except ValueError:
            why = "is not JSON" if len(line) < MAX_LINE else f"is over {MAX_LINE} bytes"
            shown = line[:200].decode(errors="replace").strip()
            raise self._fail(f"the driver printed a line that {why}", shown) from None
        if found := next(violations(message, f"driver.schema.json#/$defs/{what}"), None):
            raise self._fail(f"the driver's {what} breaks the protocol: {found}")
        return message

    def _fail(self, message: str, detail: str = "", grace: float = 0) -> DriverError:
        self.close(grace)
        self._stderr_pump.join(1)
        said = b"".join(self._stderr).decode(errors="replace").strip()
        return DriverError(message, "\n".join(filter(None, [detail, said])))

    def hang_up(self) -> None:
        """End the driver's input, which tells it to exit."""
        if self._process:
            self._outbox.put(b"")

    def close(self, grace: float = 1) -> None:
        self.hang_up()
        process, self._process = self._process, None
        if not process:
            return
        with suppress(subprocess.TimeoutExpired):
            process.wait(grace)
        with suppress(OSError):
            if sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)  # with whatever the driver started
        process.wait()


def _feed(pipe: IO[bytes], lines: queue.SimpleQueue[bytes]) -> None:
    with suppress(OSError), pipe:  # a driver that has died is reported when its reply is missed
        while line := lines.get():
            pipe.write(line)
            pipe.flush()


def _pump(pipe: IO[bytes] | None, take: Callable[[bytes], None], limit: int) -> threading.Thread:
    """Hand over each line of a pipe from a thread, and an empty one at its end."""

    def pump() -> None:
        assert pipe
        with pipe:
            while line := pipe.readline(limit):
                take(line)
        take(b"")

    thread = threading.Thread(target=pump, daemon=True)
    thread.start()
    return thread
