"""A run as plain JSON, and every change that can happen to it. No I/O, and no host code.

Read `record.py` for the data, then `states.py` for the state machine. `queries.py`, `results.py`
and `accounts.py` only read a run. `upgrade.py` brings older stored records up to date.
"""
