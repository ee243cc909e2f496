"""Telling an object's hooks from its helpers, and from hooks under a wrong name (HOOK-22).

A guard that was ignored for its name would let every call through, so a wrong name is refused.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cached_property
from itertools import accumulate

from ..base.errors import UsageError
from ..base.types import JSONObject

# The ways in which other libraries spell our words.
_SPELLINGS = {
    "before": "(on)?(before|pre)",
    "after": "(on)?(after|post)",
    "tool": "(tool|call)s?",
    "llm": "(llm|model)",
}


def hooks_of(holder: object, known: Collection[str]) -> JSONObject:
    """The object's hooks, by name. Raises `UsageError` if it has none, or one that is misnamed."""
    others = [name for name in dir(holder) if name not in known and not name.startswith("_")]
    for name in others:
        for hook in known:
            if _stands_for(hook, name, holder) and _is_method(holder, name):
                raise UsageError(
                    f"unknown hook {name!r}; did you mean {hook!r}? If it is a helper, "
                    "start its name with '_'"
                )
    hooks = {name: getattr(holder, name) for name in known if hasattr(holder, name)}
    if not hooks:
        raise UsageError(f"hooks must be a dict or an object with any of: {', '.join(known)}")
    return hooks


def _stands_for(hook: str, name: str, holder: object) -> bool:
    """Whether the name is the hook's in another spelling, with a typo, or with more words."""
    pattern = "".join(_SPELLINGS.get(word, word) for word in hook.split("_"))
    *beginnings, whole = accumulate(re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower().split("_"))
    if re.fullmatch(pattern, whole) or _is_typo(whole, hook.replace("_", "")):
        return True
    adds_words = any(re.fullmatch(pattern, beginning) for beginning in beginnings)
    return adds_words and not _is_helper(holder, name, hook)


def _is_typo(spelt: str, wanted: str) -> bool:
    """Whether one letter was added, changed or dropped, or two neighbours were swapped."""
    while wanted and spelt[:1] == wanted[0]:
        spelt, wanted = spelt[1:], wanted[1:]
    return spelt[1:] in (wanted, wanted[1:]) or spelt in (wanted[1:], wanted[1::-1] + wanted[2:])


def _is_helper(holder: object, name: str, hook: str) -> bool:
    """Whether the hook could call it. One that a base class gives knows no name of a subclass's."""
    giver = next((cls for cls in type(holder).__mro__ if hook in vars(cls)), holder)
    return getattr(holder, hook, None) is not None and hasattr(giver, name)


def _is_method(holder: object, name: str) -> bool:
    """A property is not read, since that runs the host's code. A module's types are no methods."""
    if isinstance(getattr(type(holder), name, None), (property, cached_property)):
        return False
    member = getattr(holder, name, None)
    return callable(member) and not isinstance(member, type)
