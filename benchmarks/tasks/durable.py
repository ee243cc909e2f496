"""A run that halts for a login, and is resumed from a database."""

import sqlite3
from contextlib import closing

from ..script import answer_of, expect, make_functions, prompt_for
from ..worker import proc_figure

KEY_COLUMNS = ("run", "request")


def prepare(bench, turns, history_bytes, **own):
    """A function that halts a run, and returns the function that resumes and checks it."""
    [function], called = make_functions(1)
    halt = bench.peer.durable_agent(bench.url, function, "runs.db", **own)
    prompt = "x" * history_bytes + prompt_for(turns, tools=1)

    def start():
        called.clear()
        resume = halt(prompt)
        expect(not called, "did not halt")
        return lambda: expect(resume() == answer_of(2) and len(called) == turns - 1, "wrong answer")

    return start


async def halt_and_resume(bench, turns=2, history_bytes=0, stored=0, **own):
    start = prepare(bench, turns, history_bytes, **own)
    if stored:
        start()
        multiply_halted_run(stored)
    return await bench.time(lambda: start()())


def multiply_halted_run(copies):
    """In one transaction, since as many real halts would take minutes."""
    with closing(sqlite3.connect("runs.db")) as db, db:
        db.execute("CREATE TEMP TABLE copies (prefix TEXT)")
        prefixes = ([f"{hash(str(number)):x}"] for number in range(copies))
        db.executemany("INSERT INTO copies VALUES (?)", prefixes)
        for table in ("toolnexus_runs", "toolnexus_entries", "toolnexus_requests"):
            # A key keeps its "run-" or "pnd-", so that new keys fall among the old ones.
            columns = [
                f"substr({name}, 1, 4) || prefix" if name in KEY_COLUMNS else name
                for _, name, *_ in db.execute(f"PRAGMA table_info({table})")
            ]
            db.execute(f"INSERT INTO {table} SELECT {', '.join(columns)} FROM {table}, copies")
        [(count,)] = db.execute("SELECT count(*) FROM toolnexus_runs")
    expect(count > copies, "the store was not filled")


async def bytes_written(bench, turns, history_bytes):
    resume = prepare(bench, turns, history_bytes)()
    before = proc_figure("io", "wchar")  # counts writes to files, not sends on sockets
    resume()
    return {"written": (proc_figure("io", "wchar") - before) / 1e6}
