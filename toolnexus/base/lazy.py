"""Attributes that are made when they are first read, so that their modules load only then."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from functools import cached_property as on_first_use
else:

    class on_first_use(cached_property):
        """Threads that race get the same value, and there is no lock for a fork to leave held."""

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))


__all__ = ["on_first_use"]
