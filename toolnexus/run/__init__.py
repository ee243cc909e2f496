"""A run as plain JSON, and every change that can happen to it. No I/O, and no host code.

Read `fields.py` for the data, then `states.py` for the state machine. `queries.py` and
`results.py` only read a run. `upgrade.py` brings older stored records up to date.
"""
