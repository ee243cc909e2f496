"""The loop. It names no provider, socket or store, and leaves every change of state to `run/`.

Four files tell the whole story of a call. Read them in this order:

    drive.py        a run: settle the calls, ask the model, repeat
    calls.py        the calls of one turn: which may run, running them, and halting
    gates.py        what a call meets before its tool
    answers.py      what an answer does to a call that waits

They work with a `Scope` (scope.py), which is what the process gives a run, and a `Place`
(place.py), which is one call with its run and its tool. model_calls.py asks the model.

Each of the others adds one feature, and most load only when a run uses it:

    approvals.py, rules.py      `needs_approval`, and a function in its place
    hooks.py, before_tool.py    what each hook is told and may return, and the one that is a gate
    hook_objects.py             hooks that are given as an object's methods
    model_hooks.py, loans.py    the hooks around a model call
    inline.py                   `wait_for`, which answers in place of a halt
    batches.py, overlap.py      which calls run side by side, and how
    wrappers.py                 a tool that stands for another
    events.py                   what a stream is told of calls
    output.py, review.py        typed answers, and sending an answer back
    recovery.py, filters.py     asking again after a bad reply, or a content filter's refusal

A name such as CALL-6 is a rule in spec/, which the ports of toolnexus to other languages share.
"""
