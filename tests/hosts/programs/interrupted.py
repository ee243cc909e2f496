"""Asks and resumes for a signal to strike, and what must hold after it has.

The caller gets the very exception that the handler raised. While it still holds that exception,
the conversation must take another ask, which knows of every effect.
"""

import os
import sys
from collections import Counter
from contextlib import closing

from toolnexus import (
    FileConversationStore,
    PostgresRunStore,
    SQLiteRunStore,
    create_client,
    create_in_process_client,
)

from ...stores.app import UNKNOWN, is_read_only, model, results_in, toolkit, yes

WAYS = ("ask", "stream", "resume", "resume_stream")
raised, discarded, effects = [], [], []
tools = toolkit(effects.append)
# Python discards whatever is raised inside a finalizer or a weak reference's callback.
sys.unraisablehook = lambda failure: discarded.append(failure.exc_value)


def stores(name, folder):
    if name == "files":
        return {"store": FileConversationStore(folder)}
    if name == "sqlite":
        return {"runs": SQLiteRunStore(f"{folder}/runs.db")}
    return {} if name == "default" else {"runs": PostgresRunStore(name)}


def clients(store, folder=os.environ["FOLDER"]):
    options = {"model": "m", "timeout_ms": 15_000, **stores(store, folder)}
    return [
        create_client(base_url=os.environ["MODEL_URL"], api_key="k", **options),
        create_in_process_client(generate=model, generate_stream=lambda r, _: model(r), **options),
    ]


def read(events):
    with closing(events):
        return list(events)[-1]["result"]


def prepare(client, id, way):
    for log in (raised, discarded, effects):
        log.clear()
    if way in ("ask", "stream"):
        prompt = "work-1 look-2 look-3; pay-4" if int(id) % 3 else "look-1 look-2 work-3"
        start = getattr(client, way)
        act = lambda: start(prompt, tools, id=id, run_id=None if int(id) % 5 else id)  # noqa: E731
    else:
        answer = yes(client.ask("pay-1 look-2 look-3; work-4", tools, id=id).pending)
        act = lambda: getattr(client, way)(answer, tools)  # noqa: E731
    return (lambda: read(act())) if "stream" in way else act


def check(client, id, error):
    """Write to stderr what is wrong, if anything is, after where the signal struck."""
    try:
        assert error is raised[0] or raised[0] in discarded, f"the caller got {error!r}"
        told = results_in(client.ask("look-9", tools, id=id).messages)
        for label, count in Counter(effects).items():
            if not is_read_only(label):
                assert count == 1, f"{label} happened {count} times"
                assert told.get(label, "").startswith(("did", UNKNOWN)), f"{label} is lost: {told}"
    except Exception:
        sys.excepthook(type(raised[0]), raised[0], raised[0].__traceback__)
        sys.excepthook(*sys.exc_info())
