"""A class whose annotated attributes are keyword options, which cannot be changed once given.

To a type checker it is a frozen dataclass. At run time it is not one, because generating that
code for a client's forty options would take a twentieth of a cold start.
"""

from __future__ import annotations

from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Any, TypeVar

T = TypeVar("T")

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform

    @dataclass_transform(kw_only_default=True, frozen_default=True, eq_default=False)
    def keyword_options(cls: type[T]) -> type[T]: ...

else:

    def keyword_options(cls):
        """Note the class's options, after those of its base. Its attributes are their defaults."""
        cls._option_hints = {**getattr(cls, "_option_hints", {}), **cls.__annotations__}
        if cls.__init__ is object.__init__:
            cls.__init__ = lambda self, **options: vars(self).update(options)
        cls.__signature__ = _LazySignature(cls)
        return cls


class _LazySignature:
    """What `inspect.signature` and `help` show for the class."""

    def __init__(self, options: Any) -> None:
        self._options = options  # A subclass may hide a default behind a property.

    def __get__(self, instance: object, owner: type) -> Signature:
        parameters = []
        for name, hint in self._options._option_hints.items():
            value = getattr(self._options, name, Parameter.empty)
            parameters += [Parameter(name, Parameter.KEYWORD_ONLY, default=value, annotation=hint)]
        return Signature(parameters)
