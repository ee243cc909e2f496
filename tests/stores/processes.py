"""Functions run in real processes of their own."""

import multiprocessing
import os
import traceback

FORK = multiprocessing.get_context("fork")
PATIENCE_S = 120
ROUNDS = int(os.environ.get("TOOLNEXUS_TEST_ROUNDS", "3"))


class Worker:
    def __init__(self, function, *args):
        self._outcome, sender = FORK.Pipe(duplex=False)
        self.process = FORK.Process(target=_report, args=(sender, function, args), daemon=True)
        self.process.start()
        sender.close()

    def result(self, patience_s=PATIENCE_S):
        """What the function returned, or "killed"."""
        try:
            assert self._outcome.poll(patience_s), "the worker hangs"
            failure, value = self._outcome.recv()
        except EOFError:
            return "killed"
        finally:
            self.process.kill()
            self.process.join()
            self._outcome.close()
        assert not failure, failure
        return value


def _report(sender, function, args):
    try:
        sender.send((None, function(*args)))
    except BaseException:
        sender.send((traceback.format_exc(), None))


def side_by_side(count, function):
    """Run `function(number, together)` in each process; `together()` waits for all of them."""
    barrier = FORK.Barrier(count, timeout=PATIENCE_S)
    workers = [Worker(function, number, barrier.wait) for number in range(count)]
    return [worker.result(PATIENCE_S + ROUNDS * 5) for worker in workers]
