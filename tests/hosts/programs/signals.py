"""Real signals at random moments of asks and resumes. Arguments: the store, and how many."""

import faulthandler
import itertools
import random
import signal
import sys
import time
from collections import Counter

from .interrupted import WAYS, check, clients, discarded, prepare, raised


class ShuttingDown(Exception):
    pass


KINDS = (KeyboardInterrupt, SystemExit, ShuttingDown, TimeoutError, RuntimeError)


def handler(number, frame):
    raised.append(pick.choice(KINDS)(f"at {frame}, from {frame.f_back}"))
    raise raised[0]


def strike(act, after_s):
    try:
        signal.setitimer(signal.ITIMER_REAL, after_s)
        act()
        signal.setitimer(signal.ITIMER_REAL, 0)
    except BaseException as error:
        return error


pick, ways = random.Random(1), list(itertools.product(clients(sys.argv[1]), WAYS))
signal.signal(signal.SIGALRM, handler)
quickest_s, counts = {}, Counter()
for number in itertools.count():
    faulthandler.dump_traceback_later(60, exit=True)
    (client, way), id = ways[number % len(ways)], str(number)
    act, began = prepare(client, id, way), time.monotonic()
    is_warm = number >= 2 * len(ways)  # an import that is cut off may leave any module broken
    error = strike(act, pick.uniform(1e-5, 1.3 * quickest_s[client, way]) if is_warm else 0)
    if not raised:
        assert error is None, repr(error)
        quickest_s[client, way] = min(
            time.monotonic() - began, quickest_s.get((client, way), 9) * 1.2
        )
        continue
    check(client, id, error)
    counts.update(signals=1, discarded_by_python=raised[0] in discarded)
    if counts["signals"] == int(sys.argv[2]):
        break
print(dict(counts))
assert counts["discarded_by_python"] <= 2 + counts["signals"] // 50
