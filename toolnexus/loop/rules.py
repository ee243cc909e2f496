"""A tool's `needs_approval` or `concurrency_safe`, where that is a function of the arguments."""

from __future__ import annotations

from collections.abc import Callable

from ..base.clock import call_with_clock
from ..base.errors import is_interruption
from ..base.jsontext import copy_json
from ..base.logs import logger
from ..base.types import JSONObject
from .place import Place


def judge(
    place: Place, rule: Callable[[JSONObject], object], args: JSONObject, cautious: bool
) -> object:
    """What one of the tool's rules says of the arguments, or `cautious` if it fails."""
    try:
        return call_with_clock(place.scope.clock, rule, copy_json(args))
    except Exception as error:
        if is_interruption(error):
            raise
        logger().exception("a rule of %s failed, so it counts as %s", place.call["name"], cautious)
        return cautious
