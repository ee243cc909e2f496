"""Starting a thread, where none may be allowed and a signal may come at any instant."""

from __future__ import annotations

import threading
from collections.abc import Callable

from .errors import interruption_in


def start_thread(work: Callable[[], object], name: str | None = None) -> threading.Thread | None:
    """Start a daemon thread. None means that the system refused, so `work` has not run."""
    thread = threading.Thread(target=work, name=name, daemon=True)
    try:
        thread.start()
    except Exception as error:
        # `start` can turn a signal's exception into a KeyError or a RuntimeError. The thread may
        # then be running, and its work must not be done twice.
        if interruption := interruption_in(error):
            raise interruption from None
        if not isinstance(error, RuntimeError):
            raise
        return None
    return thread
