"""A class whose annotated attributes are keyword options, which cannot be changed once given.

To a type checker it is a frozen dataclass. At run time it is not one, because generating that
code for a client's forty options would take a twentieth of a cold start.
"""

from __future__ import annotations

from inspect import Parameter, Signature
from typing import TYPE_CHECKING, TypeVar

T = TypeVar("T")

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform

    @dataclass_transform(kw_only_default=True, frozen_default=True, eq_default=False)
    def keyword_options(cls: type[T]) -> type[T]: ...

else:

    def keyword_options(cls):
        """List the class's options, after those of its base, as `inspect` and `help` show them."""
        options = dict(getattr(cls, "__signature__", Signature()).parameters)
        for name, hint in cls.__annotations__.items():
            value = getattr(cls, name, Parameter.empty)  # the class's attributes are the defaults
            options[name] = Parameter(name, Parameter.KEYWORD_ONLY, default=value, annotation=hint)
        cls.__signature__ = Signature(options.values())
        if cls.__init__ is object.__init__:
            cls.__init__ = lambda self, **given: vars(self).update(given)
        return cls
