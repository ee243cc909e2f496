"""Loading case files, and expanding each case into one run for each style and mode."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path

from .match import OPERATORS, operator, rewrite
from .observation import ROOTS
from .parsing import parse
from .report import Json
from .spec_files import TYPES, is_type, violations

CASES = Path(__file__).parent / "cases"
STYLES = ("openai", "anthropic")
MODES = ("run", "stream")
MAX_REPEAT = 100_000
SETUP_KEYS = ("client", "toolkit", "tools", "callbacks")
_TOOL = {"description": "A tool.", "inputSchema": {"type": "object", "properties": {}}}
_STUB = {"id": "a", "title": "", "rules": ["A-1"]}  # lets a part of a case be checked alone
_ARGUMENTS = {
    "history",
    "id",
    "onText",
    "cancel",
    "stopAfter",
    "runId",
    "context",
    "ifPending",
    "output",
}


@dataclass
class Run:
    id: str
    title: str
    rules: list[str] = field(default_factory=list)
    style: str = "openai"
    steps: list[Json] = field(default_factory=list)  # driver messages, each with its `expect`
    model: list[Json] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    requires: list[str] = field(default_factory=list)
    problem: str = ""  # why the case is malformed; such a run fails without being played

    @cached_property
    def digest(self) -> str:
        """Changes with whatever the run does or expects, but not with its title or its rules."""
        content = json.dumps([self.style, self.steps, self.model, self.files], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:8]

    @cached_property
    def races(self) -> bool:
        """Whether a port may run some of its calls or steps at the same time."""
        return _races([self.steps, self.model])


def _races(value: Json) -> bool:
    if isinstance(value, dict):
        together = (value.get(key) for key in ("calls", "toolCalls", "tool_calls", "steps"))
        if any(isinstance(items, list) and len(items) > 1 for items in together):
            return True
        value = list(value.values())
    return isinstance(value, list) and any(map(_races, value))


class Malformed(ValueError):
    """A case does not follow the format."""


def load(paths: Iterable[Path] = (CASES,)) -> list[Run]:
    """The runs of these case files and folders. A malformed case becomes a run that says why."""
    runs: list[Run] = []
    for path in paths:
        for file in sorted(path.glob("*.json")) if path.is_dir() else [path]:
            runs.extend(_load_file(file))
    return runs


def _load_file(file: Path) -> Iterator[Run]:
    try:
        content = parse(file.read_bytes(), object_pairs_hook=_refuse_repeats)
        # The cases are checked one by one below, so that a bad one fails alone.
        if not isinstance(content, dict) or not isinstance(content.get("cases"), list):
            raise Malformed('a case file is an object with "about" and a list of "cases"')
        _validate({**content, "cases": [_STUB]}, "")
    except (OSError, ValueError) as error:
        yield Run(file.stem, "A case file that cannot be read", problem=f"{file}: {error}")
        return
    for index, case in enumerate(content["cases"]):
        try:
            yield from expand(case, file.stem, content.get("tools", {}))
        except Malformed as error:
            name = case.get("id", index) if isinstance(case, dict) else index
            yield Run(f"{file.stem}/{name}", "A malformed case", problem=f"{file}: {error}")


def _refuse_repeats(pairs: list[tuple[str, Json]]) -> Json:
    keys = [key for key, _ in pairs]
    if len(set(keys)) < len(keys):
        raise Malformed(f"the key {max(keys, key=keys.count)!r} is there twice in one object")
    return dict(pairs)


def _validate(value: Json, pointer: str, path: str = "$") -> None:
    if found := list(violations(value, f"case.schema.json#{pointer}", path)):
        raise Malformed("; ".join(found))


def expand(case: Json, topic: str, shared: Mapping[str, Json] | None = None) -> list[Run]:
    """The runs of one case. `shared` holds the tools that it may use by name."""
    head = ("id", "title", "rules", "styles", "modes")
    _validate(_only(case, *head) if isinstance(case, dict) else case, "/$defs/case")
    wired = "model" in case
    styles = case.get("styles", STYLES if wired else STYLES[:1])
    first = _variant(case, styles[0], case.get("modes", MODES)[0])
    varies, steps = '"$by"' in json.dumps(case), first["steps"]
    modal = wired and any(step.get("do", "resume") == "resume" for step in steps)
    modes = case.get("modes", MODES if modal else MODES[:1])
    runs = []
    for style, mode in product(styles, modes):
        one = _variant(case, style, mode) if varies else first  # checking a case is the slow part
        id = "/".join([topic, case["id"], *[style] * wired, *[mode] * modal])
        run = Run(id, case["title"], case["rules"], style, model=one.get("model", []))
        run.files, run.requires = one.get("files", {}), one.get("requires", [])
        run.steps = _steps(one, style, mode, shared or {})
        runs.append(run)
    return runs


def _variant(case: Json, style: str, mode: str) -> Json:
    """The case as it reads in one style and mode, checked, with its steps spelt out."""
    case = _choose(case, style, mode)
    _validate(case, "/$defs/case")
    shorthand = _only(case, "prompt", "expect")
    if "steps" in case and shorthand:
        raise Malformed('with "steps", each "prompt" and "expect" goes in its step')
    steps = case.get("steps", [shorthand])
    if not any("expect" in step for step in steps):
        raise Malformed("the case expects nothing")
    return {**case, "steps": steps}


def _choose(case: Json, style: str, mode: str) -> Json:
    def pick(node: Json) -> Json:
        name = operator(node)
        if name == "$by":
            for key in (f"{style}/{mode}", style, mode, "else"):
                if isinstance(node[name], dict) and key in node[name]:
                    return node[name][key]
            raise Malformed(f"a $by has nothing for {style}/{mode}")
        if name in ("$repeat", "$join"):
            return _spell_out(name, node[name])
        if name and name != "$ref":  # which a tool's schema may hold
            _check_operator(name, node[name])
        return node

    return rewrite(case, pick)


def _spell_out(name: str, argument: Json) -> Json:
    """A long list or text, from its short form."""
    try:
        if name == "$join":
            return "".join(map("".join, argument))
        item, times = argument
        if times <= MAX_REPEAT:
            return [item] * times
    except (TypeError, ValueError) as error:
        raise Malformed(f"{name} cannot take {json.dumps(argument):.200}") from error
    raise Malformed(f"$repeat makes at most {MAX_REPEAT} items")


def _check_operator(name: str, argument: Json) -> None:
    if name not in OPERATORS:
        known = ["$by", "$repeat", "$join", *OPERATORS]
        raise Malformed(f"unknown operator {name}; there are {', '.join(known)}")
    if not isinstance(argument, OPERATORS[name]) or not _can_decide(name, argument):
        raise Malformed(f"{name} cannot take {json.dumps(argument)}")
    if name == "$regex":
        try:
            re.compile(str(argument))
        except re.error as error:
            raise Malformed(f"bad $regex {argument!r}: {error}") from error


def _can_decide(name: str, argument: Json) -> bool:
    """False if the operator would match everything, or nothing."""
    if name == "$between":
        return [is_type(end, "number") for end in argument] == [True, True]
    if name == "$any":
        return argument in TYPES.values()
    return bool(argument) or name not in ("$absent", "$contains", "$lacks", "$oneOf")


def _steps(case: Json, style: str, mode: str, shared: Mapping[str, Json]) -> list[Json]:
    steps = case["steps"]
    if steps[0].get("do") != "setup":
        steps = [{"do": "setup"}, *steps]
    for path in (path for step in steps for path in step.get("expect", ())):
        if path.partition(".")[0] not in ROOTS:
            raise Malformed(f"the path {path!r} must start with one of {', '.join(ROOTS)}")
    return [
        _setup(case, step, style, shared) if step.get("do") == "setup" else _step(step, mode)
        for step in steps
    ]


def _step(step: Json, mode: str) -> Json:
    if "do" not in step:
        blocking = "ask" if "id" in step else "run"
        return {"do": "stream" if mode == "stream" else blocking, "prompt": "go", **step}
    return {**step, "do": "resumeStream"} if (step["do"], mode) == ("resume", "stream") else step


def _setup(case: Json, step: Json, style: str, shared: Mapping[str, Json]) -> Json:
    if given := _without(step, "do"):
        _validate({**_STUB, **given}, "/$defs/case")
    setup = {**_only(case, *SETUP_KEYS), **step}
    setup["tools"] = [_tool(tool, shared) for tool in setup.get("tools", [])]
    client: dict[str, Json] = {"model": "test-model"}
    if "generate" not in setup.get("callbacks", {}):
        if "model" not in case and "client" not in setup:
            return setup
        client.update(baseUrl="{{server}}/v1", style=style, apiKey="test-key")
    client.update(setup.get("client", {}))
    return {**setup, "client": {key: value for key, value in client.items() if value is not None}}


def _tool(tool: Json, shared: Mapping[str, Json]) -> Json:
    if isinstance(tool, str):
        tool = {"name": tool, **shared.get(tool, {})}
    tool = {**_TOOL, "script": [{"return": f"{tool['name']} ok"}], **tool}
    if found := list(violations(tool, "driver.schema.json#/$defs/tool", tool["name"])):
        raise Malformed("; ".join(found))
    return tool


def _only(value: Json, *keys: str) -> Json:
    return {key: value[key] for key in keys if key in value}


def _without(value: Json, *keys: str) -> Json:
    return {key: item for key, item in value.items() if key not in keys}


def needs(step: Json) -> Iterator[tuple[str, str]]:
    """The features that a driver must have to be sent this step, each with the list it is in."""
    if step["do"] != "setup":
        yield "steps", step["do"]
        if "prompt" in step or "answers" in step or "answer" in step:
            yield from (("arguments", key) for key in step if key in _ARGUMENTS)
        if isinstance(step.get("prompt"), list):
            yield "arguments", "parts"
        for inner in step.get("steps", ()):
            yield from needs(inner)
        return
    client, callbacks = step.get("client", {}), step.get("callbacks", {})
    if "style" in client:
        yield "styles", client["style"]
    yield from (("client", key) for key in _without(client, "baseUrl", "style", "model", "apiKey"))
    yield from (("callbacks", key) for key in callbacks)
    toolkit = step.get("toolkit", {})
    yield from (("toolkit", key) for key in (["none"] if toolkit is None else toolkit))
    for tool in step["tools"]:
        yield from (("tool", key) for key in _without(tool, "name", "script", *_TOOL))
    for script in [*callbacks.values(), *(tool["script"] for tool in step["tools"])]:
        yield from (("actions", key) for action in script for key in action)
