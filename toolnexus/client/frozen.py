"""A dict option, as a client keeps it."""

from __future__ import annotations

from typing import Any, NoReturn


class FrozenDict(dict[str, Any]):
    """Refuses a change, which the client would ignore.

    Unlike a `MappingProxyType` it can be pickled, copied and written as JSON.
    """

    def _refuse(self, *given: object, **named: object) -> NoReturn:
        raise TypeError("a client cannot be changed; use client.with_options(...)")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (dict(self),)
