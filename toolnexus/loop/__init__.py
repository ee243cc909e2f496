"""The loop. It names no provider, socket or store, and changes a run only through `run/`.

Read `drive.py` for a run, `calls.py` for the calls of one turn, `gates.py` for what a call meets
before its tool, and `answers.py` for what an answer does. Each other file adds one
feature to those, such as approvals or calls that overlap, and most load only when it is used.
"""
