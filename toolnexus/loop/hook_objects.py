"""Telling an object's hooks from its helpers, and from hooks under a wrong name (HOOK-22).

A guard that was ignored for its name would let every call through, so a wrong name is refused.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from itertools import accumulate, combinations

from ..base.errors import UsageError, ignoring
from ..base.types import JSONObject

# The ways in which other libraries spell our words.
_SPELLINGS = {
    "before": "(on)?(before|pre)",
    "after": "(on)?(after|post)",
    "tool": "(tool|call(?!back))s?",
    "llm": "(llm|model)",
}


def hooks_of(holder: object, known: Collection[str]) -> JSONObject:
    """The object's hooks, by name. Raises `UsageError` if it has none, or one that is misnamed."""
    listed = dir(holder)
    for name in listed:
        if name not in known and not name.startswith("_"):
            _refuse_if_misnamed(holder, name, known)
    hooks = {name: getattr(holder, name) for name in known if name in listed}
    if not hooks:
        raise UsageError(f"hooks must be a dict or an object with any of: {', '.join(known)}")
    # A wrapper may pass on hooks that it does not list. A mock would claim to have them all.
    if _peek(holder, "no_such_hook") is None:
        hooks.update({name: _peek(holder, name) for name in known if name not in listed})
    return hooks


def _refuse_if_misnamed(holder: object, name: str, known: Collection[str]) -> None:
    for hook in known:
        if _stands_for(hook, name, holder) and _is_method(holder, name):
            raise UsageError(
                f"unknown hook {name!r}; did you mean {hook!r}? If it is a helper, "
                "start its name with '_'"
            )


def _stands_for(hook: str, name: str, holder: object) -> bool:
    """Whether the name is the hook's in another spelling, with a typo, or with more to it."""
    words = re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower().split("_")
    spelt, wanted = "".join(words), hook.replace("_", "")
    pattern = "".join(_SPELLINGS.get(word, word) for word in hook.split("_"))
    if re.fullmatch(pattern, spelt) or _is_typo(spelt.removesuffix("s"), wanted):
        return True
    has_more = (
        re.match(pattern, spelt)  # pre_tool_use
        or any(_is_typo(start, wanted) for start in accumulate(words))  # befor_tool_call
        or wanted in map("".join, combinations(words, len(words) - 1))  # before_each_tool
    )
    return bool(has_more) and not _is_helper(holder, name, hook)


def _is_typo(spelt: str, wanted: str) -> bool:
    """Whether one letter was added, changed or dropped, or two neighbours were swapped."""
    while wanted and spelt[:1] == wanted[0]:
        spelt, wanted = spelt[1:], wanted[1:]
    return spelt[1:] in (wanted, wanted[1:]) or spelt in (wanted[1:], wanted[1::-1] + wanted[2:])


def _is_helper(holder: object, name: str, hook: str) -> bool:
    """Whether the hook could call it. A base class's hook knows no method that a subclass adds."""
    kind = holder if isinstance(holder, type) else type(holder)
    giver = next((cls for cls in kind.__mro__ if hook in vars(cls)), holder)
    is_known = name in dir(giver) or name not in dir(kind)  # the second is an instance's own
    return is_known and _peek(holder, hook) is not None


def _is_method(holder: object, name: str) -> bool:
    """The types that a module has imported can be called too, but are no methods."""
    member = _peek(holder, name)
    return callable(member) and not isinstance(member, type)


def _peek(holder: object, name: str) -> object:
    """The attribute, or None. An unrelated property may fail in any way while it has no data."""
    with ignoring(Exception):
        return getattr(holder, name)
    return None
