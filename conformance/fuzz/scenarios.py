"""Making up drafts, simplifying them, and turning one into a case that expects nothing yet."""

from __future__ import annotations

from collections.abc import Iterator

from hypothesis import strategies as st

from ..cases import MODES, STYLES
from ..report import Json

Strategy = st.SearchStrategy[Json]


def _pick(usual: Strategy, odd: Strategy, odds: int = 7) -> Strategy:
    """Oddities are rare, so that most scenarios get past their first."""
    return st.integers(0, odds).flatmap(lambda roll: odd if roll == odds else usual)


def _fields(optional: dict[str, Strategy] | None = None, /, **required: Strategy) -> Strategy:
    return st.fixed_dictionaries(required, optional=optional or {})


def _action(key: str, value: Strategy) -> Strategy:
    return _fields(**{key: value})


def _script(action: Strategy, longest: int = 2) -> Strategy:
    return st.lists(action, min_size=1, max_size=longest)


NOTHING: Strategy = st.builds(dict)
TEXT = st.sampled_from(
    ["a", "b c", "", " ", "x\ny", "\r\n", 'q"\\', "é😀", "\u2028", "\0", "data: [DONE]", "null"]
)
SCALAR = st.sampled_from([1, 0, -1, 0.5, 2**53 - 1, True, False, None]) | TEXT
KEY = st.sampled_from(["k", "a", "é", "", "is_error", "output"])
OBJECT = st.dictionaries(KEY, SCALAR | st.lists(SCALAR, max_size=2) | NOTHING, max_size=2)
URL = st.sampled_from(["https://example.com/login", "https://example.com/?a=1&b=é#c", ""])
THROW = _action("throw", st.sampled_from(["boom", "é\n"]))

REQUEST = _fields(
    {
        "id": st.sampled_from(["r1", ""]),
        "url": URL,
        "data": OBJECT,
        "expiresAt": _pick(st.just("2999-01-01T00:00:00Z"), st.just("2001-01-01T00:00:00Z")),
    },
    kind=st.sampled_from(["input", "approval", "authorization"]),
    prompt=TEXT,
)
RESULT = st.one_of(
    _action("result", _fields({"metadata": OBJECT}, output=TEXT, isError=st.booleans())),
    _action("pending", REQUEST),
    _action("authRequired", _fields({"prompt": TEXT}, url=URL)),
)
TOOL_ACTION = st.one_of(RESULT, _action("return", _pick(TEXT, SCALAR | OBJECT)), THROW)
ANSWER = _fields(
    {"data": OBJECT, "reason": st.sampled_from(["declined", "expired"])},
    ok=st.booleans(),
)
OVERRIDE = st.one_of(
    _fields(messages=st.builds(lambda text: [{"role": "user", "content": text}], TEXT)),
    _fields(tools=st.just([])),
    _fields(messages=st.just([])),
)
CALLBACKS = _fields(
    {
        "beforeTool": _script(
            _pick(NOTHING | _action("return", _fields(args=OBJECT)) | RESULT, THROW), 3
        ),
        # One action each, since ports may get to these in any order within a turn.
        "waitFor": _script(_pick(_action("answer", ANSWER), NOTHING | THROW), 1),
        "afterTool": _script(_pick(NOTHING, RESULT | THROW), 1),
        "beforeLLM": _script(_pick(NOTHING, _action("return", OVERRIDE) | THROW)),
        "afterLLM": _script(_pick(NOTHING, THROW)),
        "onMetric": _script(NOTHING, 1),
        "onError": _script(_action("return", st.sampled_from(["retry", "fail"]))),
        "bodyTransform": _script(NOTHING | _action("merge", OBJECT)),
    }
)
CLIENT = _fields(
    {
        "systemPrompt": TEXT,
        "maxTurns": _pick(st.integers(3, 5), st.integers(0, 2)),
        "retries": st.sampled_from([1, 3, 0]),
        "requestParams": st.dictionaries(
            st.sampled_from(["temperature", "max_tokens", "tool_choice", "model", "stream"]),
            SCALAR,
            max_size=1,
        ),
    }
)
ODD_CALL = st.one_of(
    _fields(name=st.just("missing")),
    _fields(id=st.sampled_from(["same", ""])),
    _fields(rawArgs=st.sampled_from(["", " ", "null", "[1]", '{"a":', '{ "a": 1, "a": 2 }'])),
)
FAILURE = _fields(
    {"body": TEXT},
    status=st.sampled_from([500, 429, 400, 401, 404, 408, 503, 529]),
    headers=st.just({"Retry-After": "0"}),
)
USAGE = st.lists(st.integers(0, 9), min_size=2, max_size=2) | st.none()
CALL = _fields({"args": OBJECT}, script=_script(TOOL_ACTION, 3), odd=_pick(NOTHING, ODD_CALL))
REPLY = _fields(
    {"text": TEXT | st.lists(TEXT, max_size=3), "usage": USAGE},
    calls=_pick(_script(CALL, 3), st.just([]), 3),
    odd=_pick(NOTHING, _fields(finish=st.sampled_from(["stop", "tool_calls", "length"]))),
)
STEP = _fields({"prompt": TEXT, "id": st.just("chat")})
DRAFTS = _fields(
    styles=_script(st.sampled_from(STYLES), 1),
    modes=_script(st.sampled_from(MODES), 1),
    client=CLIENT,
    callbacks=CALLBACKS,
    model=_script(_pick(REPLY, FAILURE), 4),
    steps=_script(STEP),
)


def assemble(draft: Json) -> Json:
    """Give each call a tool of its own, so that what it does cannot depend on scheduling."""
    tools: list[Json] = []

    def call(script: Json, odd: Json = None, **fields: Json) -> Json:
        tools.append({"name": f"t{len(tools) + 1}", "script": script})
        made = {"name": tools[-1]["name"], **fields, **(odd or {})}
        if draft["styles"] + draft["modes"] == ["anthropic", "run"]:
            made.pop("rawArgs", None)  # there, arguments are never text
        return made

    def turn(odd: Json = None, calls: Json = None, **fields: Json) -> Json:
        made = {**fields, **(odd or {})}
        return {**made, "calls": [call(**fields) for fields in calls]} if calls else made

    model = [turn(**fields) for fields in draft["model"]]
    model += [{"text": "done"} for _ in draft["steps"]]  # so that it never runs dry
    return {**draft, "tools": tools, "model": model}


_OPTIONAL = {"text", "usage", "args", "odd", "id", "data", "metadata", "reason", "expiresAt"}
_MAY_BE_EMPTY = {"model", "calls", "client", "callbacks", "args", "data", "metadata", "merge"}
_FREE_TEXT = {"text", "prompt", "output", "body", "content", "systemPrompt"}


def simpler(value: Json, name: str = "") -> Iterator[Json]:
    """Each draft that is one step plainer, the biggest steps first."""
    if isinstance(value, dict):
        for key in value:
            if key in _OPTIONAL or name in _MAY_BE_EMPTY:
                yield {other: item for other, item in value.items() if other != key}
        for key, item in value.items():
            yield from ({**value, key: plainer} for plainer in simpler(item, key))
    elif isinstance(value, list) and name != "usage":
        if len(value) > 1 or name in _MAY_BE_EMPTY:
            yield from (value[:n] + value[n + 1 :] for n in range(len(value)))
        for n, item in enumerate(value):
            yield from ([*value[:n], plainer, *value[n + 1 :]] for plainer in simpler(item))
    elif name in _FREE_TEXT and value != "a":
        yield "a"
