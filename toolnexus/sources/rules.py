"""The rules of a function's tool, which are shown the values that the function would get."""

from __future__ import annotations

from typing import Callable, TypeVar

from ..base.types import JSONObject, Tool
from ..tools.schemas.parameters import Parameters
from ..tools.schemas.shapes import Mismatch

T = TypeVar("T")


def convert_for_rules(tool: Tool, parameters: Parameters) -> None:
    """Have each of the tool's rules be given converted arguments, with the defaults filled in."""
    if callable(tool.needs_approval):
        tool.needs_approval = _rule(tool.needs_approval, parameters, if_unfit=True)
    if callable(tool.concurrency_safe):
        tool.concurrency_safe = _rule(tool.concurrency_safe, parameters, if_unfit=False)


def _rule(
    rule: Callable[[JSONObject], T], parameters: Parameters, if_unfit: bool
) -> Callable[[JSONObject], T | bool]:
    """A rule cannot be shown arguments that do not fit, so `if_unfit` is the safe answer."""

    def judge(args: JSONObject) -> T | bool:
        try:
            values = parameters.convert(args)
        except Mismatch:
            return if_unfit
        return rule({**parameters.defaults, **values})

    return judge
