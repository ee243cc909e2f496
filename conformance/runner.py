"""Playing runs on a driver and judging what it reports."""

from __future__ import annotations

import json
import queue
import re
import sys
import tempfile
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from . import wire
from .cases import Run, needs
from .match import ABSENT, Matcher, lookup, operator, rewrite
from .observation import files_in, observe
from .process import Driver, DriverError
from .report import Difference, Json, Result, Status
from .server import ModelServer, Script

_GENERATED_ID = re.compile(r"pnd-[0-9a-z]+-[0-9a-z]+")
_LOOPBACK_PORT = re.compile(r"(?<=127\.0\.0\.1:)\d+")
_PROGRAMS = {
    "{{python}}": sys.executable,
    "{{mcpServer}}": str(Path(__file__).with_name("mcp_server.py")),
}
_VARYING = {"ms", "afterMs", "delayMs", "runId"}
# Plays one run once. It takes the multiple of the driver's timeout that each step is allowed.
Play = Callable[[float], Result]


class Unsupported(Exception):
    """The driver cannot express a step."""


def result(run: Run, status: Status, reason: str = "", *differences: Difference) -> Result:
    return Result(id=run.id, status=status, differences=list(differences), reason=reason)


def play_all(
    runs: Sequence[Run],
    first: Driver,
    jobs: int,
    decide: Callable[[Run, Play], Result] = lambda run, play: play(1),
) -> Generator[Result, None, None]:
    """Judge the runs, in order, on this driver and up to `jobs` - 1 more like it.

    `decide` gets a run and a function that plays it, which it may call more than once.
    """
    idle: queue.LifoQueue[Driver] = queue.LifoQueue()
    with ExitStack() as stack:
        server = stack.enter_context(closing(ModelServer()))
        drivers = [*(Driver(first.command, first.timeout) for _ in range(jobs - 1)), first]
        for driver in drivers:
            idle.put(stack.enter_context(closing(driver)))
        for driver in drivers:  # All are told to end before any is waited for.
            stack.callback(driver.hang_up)
        pool = ThreadPoolExecutor(jobs)
        stack.callback(pool.shutdown, cancel_futures=True)

        def work(run: Run) -> Result:
            driver = idle.get()

            def play(patience: float) -> Result:
                driver.patience = patience
                return judge(run, driver, server)

            try:
                return decide(run, play)
            finally:
                idle.put(driver)

        yield from pool.map(work, runs)


def judge(run: Run, driver: Driver, server: ModelServer) -> Result:
    if run.problem:
        return result(run, "failed", run.problem)
    try:
        driver.start()
        extras = driver.greeting["features"].get("extras", [])
        if lacking := [name for name in run.requires if name not in extras]:
            return result(run, "not run", f"needs the extra {', '.join(lacking)}")
        with closing(play(run, driver, server)) as steps:
            differences = next(filter(None, (found for _, found in steps)), [])
    except Unsupported as error:
        return result(run, "unsupported", str(error))
    except DriverError as error:
        return broken(run, error)
    except OSError as error:
        return result(run, "failed", f"cannot lay out or read the case's files: {error}")
    return result(run, "failed" if differences else "passed", "", *differences)


def broken(run: Run, error: DriverError) -> Result:
    difference = Difference(path="driver", wanted="a reply", seen=str(error))
    return result(run, "failed", error.detail, difference)


def play(
    run: Run, driver: Driver, server: ModelServer
) -> Generator[tuple[Json, list[Difference]], None, None]:
    """Each step's observation and differences. Raises Unsupported or DriverError."""
    driver.start()
    features = driver.greeting["features"]
    wanted = {need for step in run.steps for need in needs(step)}
    if lacking := sorted(f"{a}: {b}" for a, b in wanted if b not in features.get(a, ())):
        raise Unsupported(f"lacks {', '.join(lacking)}")
    with ExitStack() as stack:
        script = stack.enter_context(server.script(run.style))
        folder = None
        if run.files or "{{dir}}" in json.dumps(run.steps):
            scratch = tempfile.TemporaryDirectory(prefix="conformance-")
            folder = Path(stack.enter_context(scratch)).resolve()
        stage = _Stage(run, script, folder)
        for number, step in enumerate(run.steps):
            seen = stage.perform(step, driver)
            yield seen, [_pinnable(found) for found in stage.differences(number, seen)]


class _Stage:
    """One run's server script, folder and observations so far."""

    def __init__(self, run: Run, script: Script, folder: Path | None) -> None:
        self.run, self.script, self.folder = run, script, folder
        self.places = {"{{server}}": script.server, "{{otherServer}}": script.other_server}
        if folder:
            self.places.update({"{{dir}}": folder.as_posix(), **_PROGRAMS})
        self._pairs = [(name, json.dumps(place)[1:-1]) for name, place in self.places.items()]
        if folder:
            for name, content in run.files.items():
                text = content if isinstance(content, str) else json.dumps(content)
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(self.fill(text).encode(errors="surrogateescape"))
        script.turns.extend(wire.number_calls(self.fill(run.model)))
        self.seen: list[Json] = []
        self.matcher = Matcher()

    def fill(self, value: Json) -> Json:
        return _replace(value, self._pairs)

    def unfill(self, value: Json) -> Json:
        return _replace(value, [(place, name) for name, place in self._pairs])

    def recall(self, value: Json) -> Json:
        """The value, with each $from replaced by what an earlier step saw."""

        def found(node: Json) -> Json:
            seen = lookup(self.seen, node["$from"]) if operator(node) == "$from" else node
            return node if seen == ABSENT else seen  # or it would match another missing value

        return rewrite(value, found) if "$from" in repr(value) else value

    def perform(self, step: Json, driver: Driver) -> Json:
        before = len(self.script.requests)
        message = {key: value for key, value in step.items() if key != "expect"}
        reply = driver.ask(self.fill(self.recall(message)))
        if "unsupported" in reply:
            raise Unsupported(reply["unsupported"])
        reply, requests = self.unfill([reply, self.script.requests[before:]])
        self.seen.append(observe(reply, requests, self.run.style))
        if self.folder:
            self.seen[-1]["files"] = self.unfill(files_in(self.folder))
        return self.seen[-1]

    def differences(self, number: int, seen: Json) -> list[Difference]:
        expect = self.recall(self.run.steps[number].get("expect", {}))
        if "error" in seen and not {"error", "outcome"} & {p.partition(".")[0] for p in expect}:
            expect = {"error.message": ABSENT}  # whatever else differs follows from this
        where = "" if len(self.run.steps) == 2 and number else f"{number}."
        found = [
            difference
            for path, wanted in expect.items()
            for difference in self.matcher.compare(wanted, lookup(seen, path), where + path)
        ]
        if self.script.unscripted:
            found.append(Difference(path="unscripted", wanted=0, seen=self.script.unscripted))
        unused = sum("optional" not in turn for turn in self.script.turns)
        if unused and not found and number == len(self.run.steps) - 1:
            found.append(Difference(path="unusedTurns", wanted=0, seen=unused))
        return found


def _replace(value: Json, pairs: Iterable[tuple[str, str]]) -> Json:
    """The value with these replacements made in its JSON, so each must be escaped already."""
    text = before = json.dumps(value)
    for old, new in pairs:
        text = text.replace(old, new)
    return value if text == before else json.loads(text)


def _pinnable(found: Difference) -> Difference:
    key = found["path"].rpartition(".")[2]
    seen = found["seen"] if found["seen"] == ABSENT else stable({key: found["seen"]})[key]
    return Difference(path=found["path"], wanted=found["wanted"], seen=seen)


def stable(value: Json) -> Json:
    """The value without what changes from one run to the next, so that it can be pinned."""

    def mask(node: Json) -> Json:
        if isinstance(node, str):
            return _LOOPBACK_PORT.sub("*", _GENERATED_ID.sub("pnd-*", node))
        if isinstance(node, dict):
            return {key: "*" if key in _VARYING else item for key, item in node.items()}
        return node

    return rewrite(value, mask)
