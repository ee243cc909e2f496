"""The package's logger."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from .errors import ignoring

if TYPE_CHECKING:
    from logging import Logger


def logger() -> Logger:
    """The logger named after the package, wherever it is vendored.

    `logging` is imported only here and only now, since it would add a tenth to a cold start,
    and most runs log nothing. If the process has no file descriptor left to import it with, the
    message is dropped, so that it cannot take the place of the failure that it reports.
    """
    with ignoring(OSError):
        from logging import getLogger

        return getLogger(__name__.rsplit(".", 2)[0])
    return cast("Logger", _Mute())


class _Mute:
    def __getattr__(self, method: str) -> object:
        return lambda *message, **options: None
