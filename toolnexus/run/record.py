"""A new run and a new call. `fields.py` says what each of their keys means."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..base.types import JSONObject, JSONSchema, Message, ModelCall, no_usage
from ..base.version import FORMAT_VERSION

if TYPE_CHECKING:
    from .fields import Call as Call, Run as Run
else:
    Call = Run = dict  # a TypedDict parses each of its hints, which would slow every cold start


def new_run(
    run_id: str,
    style: str,
    model: str,
    system: str,
    tools: list[JSONObject],
    messages: list[Message],
) -> Run:
    """A run that is about to ask the model. All that is passed must be plain JSON already."""
    return {
        "version": FORMAT_VERSION,
        "id": run_id,
        "status": "running",
        "context": {},
        "origin": None,
        "conversation": None,
        "seen": [],
        "owner": None,
        "notes": {},
        "output": None,
        "style": style,
        "system": system,
        "tools": tools,
        "messages": messages,
        "revision": 0,
        "calls": [],
        "settled": 0,
        "tool_calls": [],
        "files": [],
        "turns": 0,
        "usage": no_usage(),
        "model": model,
        "text": "",
        "finish_reason": None,
        "limit": None,
        "recoveries": {},
        "history": [],
        "requests": [],
        "verdicts": {},
        "halts": [],
        "holder": "",
        "lease_until": 0,
    }


def new_call(run: Run, index: int, made: ModelCall, schema: JSONSchema | None) -> Call:
    """The call at `index` of the run's latest reply, which nothing has looked at yet."""
    return {
        "id": made.id,
        "key": f"{run['id']}-{run['turns']}-{index}",
        "name": made.name,
        "args": made.args,
        "fault": made.fault,
        "schema": schema,
        "via": None,
        "state": "new",
        "is_approved": False,
        "edit": None,
        "remarks": [],
        "request": None,
        "is_shown": False,
        "grant": None,
        "prompts": [],
        "read_only": False,
        "child": None,
        "result": None,
        "is_imported": False,
    }


RUN_KEYS = new_run("", "", "", "", [], []).keys()
