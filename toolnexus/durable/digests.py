"""The digest of a transcript that grows, at the cost of what was added to it."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from ..base.jsontext import simplify
from ..base.types import Message
from ..stores.conversations import shared_length

if TYPE_CHECKING:
    from hashlib import _Hash


class Digests:
    """Gives what `digest(messages)` would. Stored records hold those, so the two must agree."""

    def __init__(self) -> None:
        # The last transcript, and the hash of its text without the closing brackets.
        self._last: tuple[list[Message], _Hash] | None = None

    def of(self, messages: list[Message]) -> str:
        """The digest of these messages, which nobody may change afterwards."""
        from hashlib import sha256  # slow to import, and most asks never need it

        taken, hashed = 0, sha256(b"[[")
        if self._last and shared_length(self._last[0], messages) == len(self._last[0]):
            taken, hashed = len(self._last[0]), self._last[1].copy()
        if added := json.dumps(messages[taken:], sort_keys=True, default=simplify)[1:-1]:
            hashed.update(f", {added}".encode() if taken else added.encode())
        self._last = (messages, hashed.copy())
        hashed.update(b"]]")
        return hashed.hexdigest()[:32]
