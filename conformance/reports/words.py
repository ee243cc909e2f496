"""Short phrases for rules, differences and counts, which every report shares."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from itertools import takewhile, zip_longest

from ..match import ABSENT, Matcher, operator
from ..report import STATUSES, Difference, Json, PortReport, Result, Rule, Status
from ..server import NO_REPLY

_OPERATORS = {
    "$any": "any",
    "$anyOrder": "in any order",
    "$atLeast": "at least",
    "$between": "between",
    "$bind": "the id named",
    "$contains": "text with",
    "$has": "at least",
    "$json": "the JSON of",
    "$lacks": "text without",
    "$oneOf": "one of",
    "$prefix": "text that starts",
    "$regex": "a match of",
}


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def label(port: PortReport) -> str:
    return f"{port['name']} {port['version']}".strip()


def tally(counts: Mapping[Status, int], statuses: Sequence[Status] = STATUSES) -> str:
    return ", ".join(f"{counts[status]} {status}" for status in statuses if counts.get(status))


def source(rule: Rule) -> str:
    """How a rule stands to upstream, for a place that already shows its kind."""
    if rule["contradicts"]:
        return f"contradicts {rule['contradicts']}"
    return rule["section"] or (rule["follows"] and f"as in {rule['follows']}")


def value(found: Json) -> str:
    return "absent" if found == ABSENT else json.dumps(found, ensure_ascii=False)


def _wanted(wanted: Json) -> tuple[str, str]:
    name = operator(wanted)
    if name in _OPERATORS:
        return f"{_OPERATORS[name]} ", value(wanted[name])
    return "", value(wanted)


def _excerpts(first: str, second: str, room: int) -> list[str]:
    """Two values, cut to the place where they part."""
    same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, second)))
    start = same - room // 3 if same > room * 2 // 3 else 0
    texts = ["…" * bool(start) + text[start:] for text in (first, second)]
    return [text if len(text) <= room else f"{text[: room - 1]}…" for text in texts]


def _narrowed(found: Difference, room: int) -> Difference:
    """Of two lists that are too long to show, the first item at which they part."""
    lists = [one for one in (found["wanted"], found["seen"]) if isinstance(one, list)]
    if len(lists) == 2 and any(len(value(one)) > room for one in lists):
        for index, (wanted, seen) in enumerate(zip_longest(*lists, fillvalue=ABSENT)):
            for inner in Matcher().compare(wanted, seen, f"{found['path']}.{index}"):
                return _narrowed(inner, room)
    return found


def _difference(found: Difference, room: int) -> str:
    found = _narrowed(found, room)
    words, wanted = _wanted(found["wanted"])
    wanted, seen = _excerpts(wanted, value(found["seen"]), room)
    return f"{found['path']} is {seen}, wanted {words}{wanted}"


def _telling(result: Result) -> list[Difference]:
    """The differences, with a request too many put before the error that it caused."""
    found = result["differences"]
    if found and found[-1]["path"] == "unscripted" and NO_REPLY in str(found[0]["seen"]):
        return [found[-1], *found[:-1]]
    return found


def brief(result: Result, room: int = 40) -> str:
    """What went wrong in a run, in one line that gives each value about `room` characters."""
    if not result["differences"]:
        return " ".join(result["reason"].split()) or result["status"]
    if result["reason"].startswith("stale"):
        return f"not as recorded: {brief({**result, 'reason': ''}, room)}"
    first = _telling(result)[0]
    if first["path"] == "unscripted":
        return f"asks the model {count(first['seen'], 'time')} too often"
    if first["path"] == "driver":
        return str(first["seen"])
    if first["path"].endswith("error.message") and first["wanted"] == ABSENT:
        return f"fails with {_excerpts(value(first['seen']), '', 2 * room)[0]}"
    return _difference(first, room)


def contrast(one: Result, other: Result, room: int = 40) -> tuple[str, str, str]:
    """The first path at which two ports' results for a run part, and what each has there."""
    seen = [{found["path"]: found for found in _telling(result)} for result in (one, other)]
    path = next(p for p in {**seen[0], **seen[1]} if seen[0].get(p) != seen[1].get(p))
    if not all(seen):  # One port passes, so the other's difference from the case is theirs too.
        narrow = _narrowed({**seen[0], **seen[1]}[path], room)
        path, seen = narrow["path"], [{narrow["path"]: narrow} if one else {} for one in seen]
    wanted = "".join(_wanted({**seen[0], **seen[1]}[path]["wanted"]))
    # Judging stops at the first step that differs, so only a pass vouches for every path.
    texts = [
        value(found[path]["seen"]) if path in found else "(differs elsewhere)" if found else wanted
        for found in seen
    ]
    first, second = _excerpts(texts[0], texts[1], room)
    return path, first, second
