"""How a run's transcript grows, turn by turn. As in `states.py`, each change is one `update`."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain
from operator import iadd
from typing import TYPE_CHECKING, Any

from ..base.jsontext import plain_json
from ..base.types import JSONObject, JSONSchema, Message, Reply
from .record import Run, new_call
from .results import INTERRUPTED, last_outcomes, reported

if TYPE_CHECKING:
    from ..base.protocols import Dialect


def add_prompt(run: Run, prompt: Message, dialect: Dialect) -> None:
    """Put a prompt after the history, in which each call first gets a result (HALT-6)."""
    prompt = prompt if type(prompt.get("content")) is str else plain_json(prompt)
    history = run["messages"]
    if history != dialect.opening(run["system"]):  # which has no calls
        history = dialect.paired(history, INTERRUPTED)
    run["messages"] = [*history, prompt]


def add_reply(run: Run, reply: Reply, offered: Mapping[str, JSONSchema]) -> None:
    """Add the model's reply, and open its calls. `offered` has each callable tool's schema."""
    calls = [new_call(run, i, made, offered.get(made.name)) for i, made in enumerate(reply.calls)]
    # A reply may go on from an earlier one that was cut short, so their texts are joined.
    _extend(run, {"messages": reply.messages}, calls=calls, text=run["text"] + reply.text)


def add_user_texts(run: Run, texts: list[str], dialect: Dialect) -> None:
    """Add messages of ours or of a hook's, for the model to read as the user's."""
    run["messages"] += plain_json([dialect.user_message(t) for t in texts])


def close_turn(run: Run, dialect: Dialect) -> None:
    """Move the outcome of each of the turn's calls into the transcript, and forget the calls.

    Call this before any change of the run's status, since a halt's outcomes depend on the halt.
    """
    _extend(run, reported(last_outcomes(run), dialect), calls=[], settled=0)


def rewrite(run: Run, messages: list[Message], tools: list[JSONObject], dialect: Dialect) -> None:
    """Take a hook's messages and tools. A call that it parted from its result gets one again."""
    messages, tools = dialect.paired(plain_json(messages), INTERRUPTED), plain_json(tools)
    revise(run, messages=messages, tools=tools)


def revise(run: Any, **lists: list[JSONObject]) -> None:
    """Replace lists that otherwise only grow, so that the next request and write start afresh."""
    run.update(lists, revision=run["revision"] + 1)


def _extend(run: Any, additions: Mapping[str, list[Any]], **changes: object) -> None:
    """Add to some of the run's lists, and set other fields, in one step.

    The lists grow in place, since copying them on every turn would take quadratic time. `map` is
    lazy, so that happens inside `update`, where no Python code runs and so no signal is handled.
    """
    grown = map(iadd, map(run.get, additions), additions.values())
    run.update(chain(zip(additions, grown), changes.items()))
