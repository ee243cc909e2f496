"""A signal handler's exception at each place that a few runs pass, once. Argument: the store.

Random signals seldom find an `except OSError` around one system call, in our code or in a library
that it calls. A profiler finds each: it is called as a function begins and as a built-in returns.
"""

import faulthandler
import itertools
import os
import signal
import sys
from inspect import CO_GENERATOR

import toolnexus

from .interrupted import WAYS, check, clients, prepare, raised

OURS = os.path.dirname(toolnexus.__file__)
VARIANTS = 15  # `prepare` varies its run with the id, and repeats after this many
struck = set()


class TimeIsUp(TimeoutError, RuntimeError):
    """It is of both the kinds that code is most apt to catch by mistake."""


def handler(number, frame):
    raised.append(TimeIsUp(f"at {frame}, from {frame.f_back}"))
    raise raised[0]


def profiler(frame, event, arg):
    # Python runs no handler just after the `__enter__` of a `with`. And where a generator resumes,
    # 3.9 would skip its `finally` for a profiler's exception, though never for a handler's.
    is_with = getattr(arg, "__name__", "") == "__enter__" != frame.f_code.co_name
    is_generator = event == "call" and frame.f_code.co_flags & CO_GENERATOR
    if event not in ("call", "c_return") or is_with or is_generator:
        return
    place = [(frame.f_code, frame.f_lasti)]
    while not frame.f_code.co_filename.startswith(OURS):
        # While it connects, psycopg may swallow an OSError. docs/client.md gives that limit.
        if "psycopg" in frame.f_code.co_filename or (frame := frame.f_back) is None:
            return
        place.append((frame.f_code, frame.f_lasti))
    if tuple(place) not in struck:
        struck.add(tuple(place))
        handler(signal.SIGALRM, frame)


def strike(act):
    try:
        sys.setprofile(profiler)
        act()
    except Exception as error:
        return error
    finally:
        sys.setprofile(None)


signal.signal(signal.SIGALRM, handler)
store, ids = sys.argv[1], map(str, itertools.count())
lasting = clients(store)
# A new client has yet to make its folders and its connections.
for is_new, kind, way in itertools.product((False, True), range(len(lasting)), WAYS):
    for id, _ in zip(ids, range(VARIANTS)):  # an import that is cut off may leave a module broken
        prepare(lasting[kind], id, way)()
    unstruck = 0
    while unstruck < VARIANTS:
        faulthandler.dump_traceback_later(60, exit=True)
        id = next(ids)
        client = (clients(store, f"{os.environ['FOLDER']}/{id}/data") if is_new else lasting)[kind]
        error = strike(prepare(client, id, way))
        unstruck = 0 if raised else unstruck + 1
        if raised:
            check(client, id, error)
        else:
            assert error is None, repr(error)
        if is_new and hasattr(client.runs, "close"):
            client.runs.close()
print(len(struck))
