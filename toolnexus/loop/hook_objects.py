"""Telling an object's hooks from its helpers, and from hooks under a wrong name.

A guard that was ignored for its name would let every call through, so a wrong name is refused.
"""

from __future__ import annotations

import re
from collections.abc import Collection

from ..base.errors import UsageError
from ..base.types import JSONObject

# Other libraries' words for ours.
_SYNONYMS = {"pre": "before", "post": "after", "call": "tool", "model": "llm"}


def hooks_of(holder: object, known: Collection[str]) -> JSONObject:
    """The object's hooks, by name. Raises `UsageError` if it has none, or one that is misnamed."""
    hooks = {name: getattr(holder, name) for name in known if hasattr(holder, name)}
    # `before_tool_log` is a helper beside `before_tool`. Without it, it is a misnamed hook.
    helpers = ("_", *(f"{hook}_" for hook in hooks))
    for name in dir(holder):
        if name in hooks or name.startswith(helpers):
            continue
        for hook in known:
            if _stands_for(name, hook) and callable(getattr(holder, name)):
                raise UsageError(
                    f"unknown hook {name!r}; did you mean {hook!r}? If it is a helper, "
                    "start its name with '_'"
                )
    if not hooks:
        raise UsageError(f"hooks must be a dict or an object with any of: {', '.join(known)}")
    return hooks


def _stands_for(name: str, hook: str) -> bool:
    """Whether the name begins with the hook's, or is one typo from it, in any case or synonym."""
    words = re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower().split("_")
    spelt, wanted = "".join(_SYNONYMS.get(word, word) for word in words), hook.replace("_", "")
    return spelt.startswith(wanted) or _is_typo(spelt, wanted)


def _is_typo(spelt: str, wanted: str) -> bool:
    """Whether one letter was added, changed or dropped, or two neighbours were swapped."""
    while wanted and spelt[:1] == wanted[0]:
        spelt, wanted = spelt[1:], wanted[1:]
    return spelt[1:] in (wanted, wanted[1:]) or spelt in (wanted[1:], wanted[1::-1] + wanted[2:])
