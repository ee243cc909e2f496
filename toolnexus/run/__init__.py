"""A run as plain JSON, and every change that can happen to it. No I/O, and no host code.

Read `fields.py` for the data, then `states.py` for the state machine. `loop/` moves a call on while
a worker is at it. `durable/` does so around that: at a halt, a resume, a takeover or a closing.

    record.py       makes a new run or call
    transcript.py   adds prompts, replies and results to the messages
    history.py      logs who was asked what, and what ran
    queries.py      says where a run has got to
    results.py      says what the model and the host are told, at a halt too
    account.py      lists the calls of a nested run that did not reach its answer
    upgrade.py      brings an older stored record up to date
"""
