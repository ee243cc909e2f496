"""Choosing a repair for a refusal, and remembering it so that the refusal is paid for only once."""

from __future__ import annotations

import json
import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from ...base.errors import ContextOverflowError, ProviderError
from ...base.jsontext import copy_json, encode
from ...base.logs import logger
from ...base.protocols import Compact
from ...base.types import Event, JSONObject, Message
from ...dialects.formats import KEYS
from . import edits
from .overflow import shorten
from .table import FILTERED, OVERFLOW, TABLE, Repair

if TYPE_CHECKING:
    from ..exchange import BaseModel

# For one model call. A new process has to find again every repair that a long conversation needs.
MAX_REPAIRS = 40
_MAX_REMEMBERED = 1024
_MAX_COMPACTIONS = 3  # In a row, without two replies between one and the next.
_REFUSING_STATUSES = (400, 413, 422)
_ECHOES = ("input", "request_id", "failed_generation", "flagged_input")  # None tells the cause.


def is_context_overflow(status: int, body: str) -> bool:
    """Tell whether a provider refused a request because it does not fit the model's window.

    Args:
        status: The `status` of a `ProviderError`.
        body: Its `body`.

    Returns:
        True if the status is 400 or 413 and the body says so, in any provider's words.
    """
    return status in (400, 413) and bool(re.search(OVERFLOW, (body or "").lower()))


class _Step(NamedTuple):
    """A repair that was made. It holds no part of a transcript, and is replayed on later ones."""

    repair: Repair
    refusal: str
    repeats: int


class Repairer:
    """Repairs the requests of one run.

    A repair is remembered only once a request has been taken with it, so that a wrong guess at a
    refusal's cause does no lasting harm.

    Args:
        model: The client's model. Threads share its `repairs`, so an entry there is replaced and
            never changed.
        verbatim: Whether the caller keeps the transcript, and so must decide what to leave out.
    """

    def __init__(self, model: BaseModel, verbatim: bool) -> None:
        self._dialect, self._memory, options = model.dialect, model.repairs, model.options
        self._fixed = model.request_params
        self._endpoint = options.base_url, options.style
        self._barred: list[object] = [shorten] if verbatim else []
        if options.on_unsupported_part == "error":
            self._barred += [edits.replace_media, edits.replace_images]
        self._untried: dict[Hashable, tuple[_Step, ...]] = {}
        self._keys: dict[str, Hashable] = {}  # For each scope, that of the last request.
        self._made = self._compactions = self._replies_since_compaction = 0
        self._hook_gave_up = False
        # The last refusal, the row that was tried for it, and the repairs made before it.
        self._refusal, self._row, self._before_refusal = "", 0, self._untried

    def apply(self, body: JSONObject, model: str) -> None:
        """Make, in place, each repair that this request is known to need."""
        key, place = self._dialect.messages_key, (*self._endpoint, model)
        # A transcript is known by a hash of all its messages so far. A repair made to one is made
        # to the same messages of any that starts with them, so the prefix never changes again.
        messages, body[key], prefix = body[key], [], hash(place)
        for message in messages:
            body[key].append(message)
            prefix = hash((prefix, encode(message)))
            self._replay(prefix, body)
        tools = (*place, hash(encode([body.get("tools"), body.get(KEYS[self._dialect.name])])))
        self._keys = {"transcript": prefix, "tools": tools, "model": place}
        self._replay(tools, body)
        self._replay(place, body)

    def _steps(self, key: Hashable) -> tuple[_Step, ...]:
        steps: tuple[_Step, ...] = self._untried.get(key) or self._memory.get(key, ())
        return steps

    def _replay(self, key: Hashable, body: JSONObject) -> None:
        for step in self._steps(key):
            self._edit(body, step)

    def _edit(self, body: JSONObject, step: _Step) -> None:
        if step.repair.edit not in self._barred:
            draft = edits.Draft(body, self._dialect, self._fixed, step.refusal, step.repeats)
            step.repair.edit(draft)

    def repair(self, body: JSONObject, status: int, said: str) -> Event | None:
        """Find a repair for a refusal, which `apply` then makes.

        Args:
            body: The request that was refused, as `apply` left it.
            status: The refusal's status.
            said: Its body.

        Returns:
            A "repair" event, or None if no repair is known or too many have been made.
        """
        reason = _words_of(said)
        refusal = f"{status} {reason.lower()}"
        if re.search(FILTERED, refusal):
            return None  # To send the same content in another shape would be to dodge the filter.
        if refusal != self._refusal or not self._made:
            self._refusal, self._row, self._before_refusal = refusal, 0, dict(self._untried)
        for row in range(self._row, len(TABLE) if self._made < MAX_REPAIRS else 0):
            repair = TABLE[row]
            believed = repair.any_status or status in _REFUSING_STATUSES
            if not (believed and re.search(repair.pattern, refusal)):
                continue
            key, edited = self._keys[repair.scope], copy_json(body)
            steps = self._steps(key)
            step = _Step(repair, refusal, sum(step.repair.edit is repair.edit for step in steps))
            self._edit(edited, step)
            if encode(edited) != encode(body):
                if row != self._row:  # Any earlier guess at this refusal was wrong, so undo it.
                    self._row, self._untried = row, dict(self._before_refusal)
                self._untried[key] = (*self._steps(key), step)
                self._made += 1
                logger().warning("repairing the request (%s): %.200s", repair.name, reason)
                return {"type": "repair", "action": repair.name, "reason": reason[:200]}
        return None

    def compact(self, error: ProviderError, compact: Compact) -> list[Message] | None:
        """The transcript after the host's `compact_on_overflow`, or None if that cannot help."""
        if not is_context_overflow(error.status, error.body or str(error)):
            return None
        if self._replies_since_compaction >= 2:
            self._compactions = 0
        is_spent = self._hook_gave_up or self._compactions == _MAX_COMPACTIONS
        messages = None if is_spent else compact()
        self._hook_gave_up = messages is None  # It is not asked twice about one transcript.
        if messages is not None:
            self._compactions, self._replies_since_compaction = self._compactions + 1, 0
        return messages

    def final_error(self, error: ProviderError, has_compact_hook: bool) -> ProviderError:
        """The error to raise for a refusal that nothing here can repair."""
        said = error.body or str(error)
        error.is_filtered = bool(re.search(FILTERED, _words_of(said).lower()))
        if not (has_compact_hook and is_context_overflow(error.status, said)):
            return error
        overflow = ContextOverflowError(self._compactions, error.status, error.body)
        overflow.request_id = error.request_id
        return overflow

    def remember(self) -> None:
        """Keep this call's repairs, now that the provider has taken a request with them."""
        self._memory.update(self._untried)
        for key in list(self._memory)[:-_MAX_REMEMBERED]:
            self._memory.pop(key, None)
        self._untried, self._made, self._hook_gave_up = {}, 0, False
        self._replies_since_compaction += 1


def _words_of(body: str) -> str:
    """What an error's body says, without any part of the request that it quotes back."""
    with suppress(ValueError, RecursionError):
        return " ".join(_strings_in(json.loads(body)))[:2000]
    return body[:2000]


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        keys = sorted(value.keys() - _ECHOES, key=lambda key: (key != "message", key))
        value = [value[key] for key in keys]
    if isinstance(value, list):
        for item in value:
            yield from _strings_in(item)
    elif isinstance(value, str):
        yield value
