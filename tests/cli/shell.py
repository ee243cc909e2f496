"""Runs the command line as a user would: in its own process, on pipes or on a terminal."""

import json
import os
import pty
import select
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from toolnexus.testing import ScriptedModel

# `python -m toolnexus`, in an interpreter where `import asyncio` fails.
PROGRAM = [
    sys.executable,
    "-c",
    "import runpy, signal, sys; sys.modules['asyncio'] = None;"
    "signal.signal(signal.SIGINT, signal.default_int_handler);"  # a background job ignores it
    "runpy.run_module('toolnexus')",
]


def last_message(body):
    return body["messages"][-1]["content"]


class Shell:
    def __init__(self, folder, stack):
        self.cwd, self.state, self._stack = folder / "project", folder / "state", stack
        self.cwd.mkdir()
        self.env = {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(Path(__file__).parents[2]),
            "XDG_STATE_HOME": str(self.state),
            "TERM": "dumb",
        }

    def model(self, *turns):
        """Serve a script, and return the flags that point at it."""
        self.script = ScriptedModel(turns)
        return ["-m", "scripted", "--base-url", self._stack.enter_context(self.script.serve())]

    def start(self, *args, **streams):
        process = subprocess.Popen(
            [*PROGRAM, *args], cwd=self.cwd, env=self.env, start_new_session=True, **streams
        )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def run(self, *args, stdin="", code=0):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = self.start(*args, **pipes)
        out, err = (data.decode() for data in process.communicate(stdin.encode(), timeout=120))
        assert process.returncode == code, out + err
        return subprocess.CompletedProcess(args, code, out, err)

    def halt(self, *args):
        return json.loads(self.run(*args, code=3).stdout)["pending"]

    def terminal(self, *args, **streams):
        ours, theirs = pty.openpty()
        self._stack.callback(os.close, ours)
        process = self.start(
            *args, **{"stdin": theirs, "stdout": theirs, "stderr": theirs, **streams}
        )
        os.close(theirs)
        return Terminal(ours, process)


class Terminal:
    def __init__(self, descriptor, process):
        self._descriptor, self.process = descriptor, process
        self.shown, self._seen = b"", 0

    def _read(self):
        assert select.select([self._descriptor], [], [], 60)[0], self.shown
        with suppress(OSError):  # Linux's way of saying that the other side has closed
            data = os.read(self._descriptor, 1 << 16)
            self.shown += data
            return data
        return b""

    def expect(self, text):
        wanted = text.replace("\n", "\r\n").encode()
        while wanted not in self.shown[self._seen :]:
            assert self._read(), self.shown
        self._seen = self.shown.index(wanted, self._seen) + len(wanted)

    def type(self, keys):
        os.write(self._descriptor, keys.encode())

    def answer(self, prompt, line):
        self.expect(prompt)
        self.type(line + "\n")

    def exit_code(self):
        while self._read():
            pass
        return self.process.wait(60)
