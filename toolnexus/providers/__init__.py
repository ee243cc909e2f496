"""Models, and the dialects that they speak. Only the ones in use are loaded."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..options import Options
    from .base import Model
    from .dialect import WireDialect


def dialect_named(style: str, options: Options | None = None) -> WireDialect:
    """`options` say what happens to content parts that cannot be sent."""
    dialect: WireDialect = import_module("." + style, __name__).Dialect(options)
    return dialect


def open_model(options: Options) -> Model:
    dialect = dialect_named(options.style, options)
    if options.generate or options.generate_stream:
        from .inprocess import InProcessModel

        return InProcessModel(dialect, options)
    from .http import HttpModel

    return HttpModel(dialect, options)


def warn(message: str, *values: object) -> None:
    import logging

    logging.getLogger(__name__).warning(message, *values)
