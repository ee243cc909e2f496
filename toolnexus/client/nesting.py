"""All that `agents/` takes from the core: what it needs to make runs on an owner's behalf.

To run inside another run's call, an owner gives a tool a `Nesting` as its `execute`. The loop hands
that the call's `Place`, from which `nest` begins the nested run. To run at the top, it
begins a `Lifecycle` of its own. Either way, it binds the run through a `Supervisor`, and keeps what
it must remember in the record's `owner`.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from copy import copy
from typing import TYPE_CHECKING

from ..base.types import WaitFor
from ..durable.closing import close_run
from ..durable.keeper import Keeper
from ..durable.lifecycle import Lifecycle, open_run
from ..durable.nesting import nest
from ..loop.hooks import check_hooks
from ..loop.place import Place
from ..loop.review import Objection
from ..loop.scope import CheckedHooks, Nesting, Scope, Steps, Supervisor, drain
from ..run.account import account_of
from ..run.record import Run
from ..run.results import NOT_RUN, result_of
from ..tools.toolkit import Toolkit
from .arguments import read_answers, read_start
from .client import Client
from .metric_events import MetricReporter
from .options import check_option

if TYPE_CHECKING:
    from ..base.events import MetricEvent

__all__ = [
    "NOT_RUN",
    "CheckedHooks",
    "Keeper",
    "Lifecycle",
    "Nesting",
    "Objection",
    "Place",
    "Run",
    "Scope",
    "Steps",
    "Supervisor",
    "account_of",
    "check_hooks",
    "check_option",
    "close_run",
    "drain",
    "nest",
    "open_run",
    "owned_scope",
    "read_answers",
    "read_start",
    "result_of",
    "scope_of",
]


def scope_of(client: Client) -> Scope:
    """The scope of a new run of the client's, whose `timeout_ms` starts now."""
    return client._lifecycle(None, None).scope


def owned_scope(
    lender: Scope,
    outer: Scope | None,
    *,
    model: str,
    system_prompt: str,
    max_turns: int,
    toolkit: Toolkit,
    hooks: CheckedHooks,
    wait_for: WaitFor | None,
    on_metric: Callable[[MetricEvent], object] | None,
    cancel: threading.Event,
    supervisor: Supervisor,
) -> Scope:
    """A scope with the lender's connection to a model, and otherwise the owner's own settings.

    `outer` is the scope of the call that the run is nested in, whose time limit binds it too.
    """
    deadline = copy((outer or lender).deadline)
    deadline.cancel = cancel
    if outer:
        # A host that puts each call in a transaction, or raises on a tool's error, means all calls.
        hooks = hooks._replace(
            around_tool=hooks.around_tool or outer.hooks.around_tool,
            on_tool_error=hooks.on_tool_error or outer.hooks.on_tool_error,
        )
    return lender._replace(
        model_name=model,
        system_prompt=system_prompt,
        max_turns=max_turns,
        toolkit=toolkit,
        max_total_tokens=None,
        hooks=hooks,
        wait_for=wait_for,
        metrics=() if on_metric is None else (MetricReporter(on_metric),),
        observers=(outer or lender).observers,
        deadline=deadline,
        supervisor=supervisor,
        streaming=False,
        output=None,
    )
