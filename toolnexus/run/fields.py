"""The record of a run: all that must be known to go on with it in another process.

The loop works on the very dict that a store keeps, so a resumed run is no special case. Every key
is always present. `spec/schemas/run-record.schema.json` describes the same shape for other ports.
Only type checkers read this file, and `record.py` makes the dicts that it describes.
"""

from __future__ import annotations

from typing import Literal, TypedDict

from ..base.types import CallReport, JSONObject, JSONSchema, Message, Usage

# states.py says what each of these means, and what may follow it.
RunState = Literal["running", "pending", "done", "incomplete", "closing", "closed"]
CallState = Literal[
    "new",
    "approving",
    "cleared",
    "reapproving",
    "ready",
    "asking",
    "asking_first",
    "started",
    "delegated",
    "done",
]


class Grant(TypedDict):
    """An answer of `ok: true` that a call will hand to its tool."""

    request: JSONObject  # what was asked
    answer: JSONObject  # the part of the answer that may be stored
    # The answer has more data, such as a token, which only the answering process holds.
    is_partial: bool


class Result(TypedDict):
    """A `ToolResult`, as JSON."""

    output: str
    is_error: bool
    metadata: JSONObject | None
    parts: list[JSONObject]


class Call(TypedDict):
    """One tool call of the current turn.

    A field is given a new value, and never changed in place, which a write would not notice. The
    one exception is `child`.
    """

    id: str  # the provider's, which is unique only within the turn
    key: str  # ours, which is unique everywhere: the tool's idempotency key
    name: str
    args: JSONObject  # as they stand, after any edit or rewrite
    fault: str | None  # why the model's arguments cannot be used
    schema: JSONSchema | None  # what the arguments were written for; None for an unknown tool
    via: JSONObject | None  # the `name`, `args` and `schema` of the wrapper that the model called
    state: CallState

    is_approved: bool  # somebody has approved this call, with these arguments or earlier ones
    edit: JSONObject | None  # the arguments that an approver put in place of the model's
    remarks: list[str]  # what those who answered want the model to read
    request: JSONObject | None  # the last one that the call raised
    is_shown: bool  # the host was given `request` at a halt, so an answer to it may arrive
    grant: Grant | None
    prompts: list[str]  # of each request that the tool itself has raised

    read_only: bool  # as the tool was when the call started: it may then run again after a crash
    child: Run | None  # the nested run that is working on the call
    result: Result | None
    is_imported: bool  # the result came from another port or from the host, so we do not report it


class Run(TypedDict):
    """One prompt, and all that has followed from it."""

    version: int
    id: str
    status: RunState
    context: JSONObject  # the host's. A nested run uses that of the outermost one.
    origin: str | None  # if the caller chose the id, a digest of what the run was started with
    conversation: str | None
    # Digests of what the conversation may hold, if only this run has written to it since it was
    # read. Anything else there is the host's doing, and stands. None in a record of format 1.
    seen: list[str] | None
    # If the run is not a client's own, what its maker needs to go on with it. The core stores
    # this and never reads it. An agent keeps its name and its spending here.
    owner: JSONObject | None
    notes: JSONObject  # what observers keep for the next worker, each under a key of its own
    output: JSONSchema | None  # what the answer must fit, if the caller gave a type

    # What the model is sent. All of it is in the wire shape that `style` names.
    style: str
    system: str
    tools: list[JSONObject]
    messages: list[Message]  # without the results of `calls`, which join it when all are in
    # Counts the rewrites of `messages`, `tools` and `history`. While it stands still they have
    # only grown, so neither a request nor a write has to look at their older parts again.
    revision: int

    calls: list[Call]
    settled: int  # how many of `calls`, from the first, are done and have been reported

    # What the result reports.
    tool_calls: list[CallReport]  # of the earlier turns
    files: list[JSONObject]
    turns: int
    usage: Usage
    model: str
    text: str
    finish_reason: str | None
    limit: str | None
    recoveries: dict[str, int]  # how often each kind of bad reply has been asked for again
    history: list[JSONObject]  # see history.py

    # What makes an answer count only once.
    requests: list[str]  # the id of every request that a halt has shown
    verdicts: dict[str, JSONObject]  # by request id, what the first answer said, and its outcome
    halts: list[str]  # digests by which a halt that comes back as a transcript is known

    # Who may write. Only the journal changes these.
    holder: str
    lease_until: float  # 0 when no worker holds the run
