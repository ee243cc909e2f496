"""Which defaults of a function's parameters the model is shown."""

from __future__ import annotations

import os

from ...base.errors import is_interruption
from ...base.jsontext import plain_json
from .shapes import Mismatch, Shape

_SECRET_WORDS = ("api_key", "apikey", "token", "secret", "passw")


def with_default(shape: Shape, name: str, default: object) -> Shape:
    """The shape with its default, if the model could send that back and it is no secret.

    A sentinel object has no JSON form, and a default of None does not fit the hint `int`.
    """
    try:
        wire = plain_json(default)
        if shape.convert(wire) == default and not _is_secret(name, wire):
            return shape.noted(default=wire)
    except Mismatch:
        pass
    except Exception as error:  # A default may be any object, so this runs the host's code.
        if is_interruption(error):
            raise
    return shape


def _is_secret(name: str, default: object) -> bool:
    """Whether a default looks like `api_key=os.environ[...]`, which the provider must not see."""
    if not isinstance(default, str) or not default:
        return False
    is_named_so = any(word in name.lower() for word in _SECRET_WORDS)
    has_password = "://" in default and "@" in default
    return is_named_so or has_password or (len(default) >= 16 and default in os.environ.values())
