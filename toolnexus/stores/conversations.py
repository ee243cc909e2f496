"""The contract of a conversation store, and the default one."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from itertools import compress, count
from operator import is_not
from types import MethodType
from typing import NamedTuple, Protocol

from ..base.jsontext import copy_json, fingerprint
from ..base.types import JSONObject, Message


class ConversationStore(Protocol):
    """What `store=` takes: a place for each conversation's messages.

    A store that several processes share should also have `lock(id)`: a context manager that tries
    once to take a lock, and gives whether it has it. `client.forget` needs `delete(id)`.
    """

    def get(self, id: str) -> list[Message] | None:
        """Return the messages of the conversation `id`, or None if it has never been saved."""

    def save(self, id: str, messages: list[Message]) -> None:
        """Replace the messages of the conversation `id`, all at once."""


class Snapshot(NamedTuple):
    """A conversation as it was read or written. Nobody may change its messages afterwards."""

    messages: list[Message]
    revision: str  # each save gives a new one. It is empty if there is none to go by.


class SnapshotStore(ABC):
    """A conversation store that can work from a snapshot, so that a save costs what was added.

    The two methods that do so are for `durable/conversation.py` alone, which keeps to the rule that
    a snapshot's messages are never changed.
    """

    def get(self, id: str) -> list[Message] | None:
        """Return the messages of the conversation `id`, or None if it has never been saved."""
        snapshot = self._snapshot(id, None)
        return snapshot.messages if snapshot.revision else None

    def save(self, id: str, messages: list[Message]) -> None:
        """Replace the messages of the conversation `id`."""
        self._save_over(id, messages, None)

    @abstractmethod
    def _snapshot(self, id: str, known: Snapshot | None) -> Snapshot:
        """Read the conversation `id`, or return `known` itself if it has not been saved since."""

    @abstractmethod
    def _save_over(self, id: str, messages: list[Message], known: Snapshot | None) -> Snapshot:
        """Replace the messages of `id`, and write only those that differ.

        If somebody has saved other messages since `known`, theirs stand, and `known` is returned.
        """


class _WholeSnapshots(SnapshotStore):
    """Any other store. It is read and written whole, and a save overwrites whatever is there."""

    def __init__(self, store: ConversationStore) -> None:
        self._store = store

    def _snapshot(self, id: str, known: Snapshot | None) -> Snapshot:
        return Snapshot(self._store.get(id) or [], "")

    def _save_over(self, id: str, messages: list[Message], known: Snapshot | None) -> Snapshot:
        self._store.save(id, messages)
        return Snapshot(messages, "")


def snapshots_of(store: ConversationStore) -> SnapshotStore:
    """The store as a `SnapshotStore`. A `get` or `save` of the host's own is never passed by."""
    owner = getattr(store.save, "__self__", None)  # `store` may only stand for it, as Django's does
    if isinstance(owner, SnapshotStore) and (store.get, store.save) == (
        MethodType(SnapshotStore.get, owner),
        MethodType(SnapshotStore.save, owner),
    ):
        return owner
    return _WholeSnapshots(store)


def shared_length(old: list[Message], new: list[Message]) -> int:
    """How many messages, from the first, are the same JSON in both.

    A run passes on the very objects that it was given, so most need not be looked into.
    """
    for index in compress(count(), map(is_not, old, new)):
        before = fingerprint(old[index])
        if before is None or before != fingerprint(new[index]):
            return index
    return min(len(old), len(new))


def newest_first(times: dict[str, float]) -> list[JSONObject]:
    """Turn each conversation's time of last save into the listing that every store gives."""
    ids = sorted(times, key=lambda id: (-times[id], id))
    return [{"id": id, "updated_at": times[id]} for id in ids]


class InMemoryConversationStore(SnapshotStore):
    """Keeps conversations in this process until they are deleted. It takes and gives copies."""

    def __init__(self) -> None:
        self._saved: dict[str, tuple[Snapshot, float]] = {}
        self._revisions = count(1)

    def _snapshot(self, id: str, known: Snapshot | None) -> Snapshot:
        saved = self._own(id)
        if known and known.revision == saved.revision:
            return known
        return Snapshot(copy_json(saved.messages), saved.revision)

    def _save_over(self, id: str, messages: list[Message], known: Snapshot | None) -> Snapshot:
        saved, revision = self._own(id), str(next(self._revisions))
        if known and known.revision == saved.revision:
            kept = shared_length(known.messages, messages)
            copy = saved.messages[:kept] + copy_json(messages[kept:])
        elif known and known.messages != saved.messages:
            return known
        else:
            copy = copy_json(messages)
        self._saved[id] = (Snapshot(copy, revision), time.time())
        return Snapshot(messages, revision)

    def _own(self, id: str) -> Snapshot:
        saved = self._saved.get(id)
        return saved[0] if saved else Snapshot([], "")

    def delete(self, id: str) -> None:
        """Delete a conversation, if there is one with this id."""
        self._saved.pop(id, None)

    def list(self) -> list[JSONObject]:
        """List the conversations as `{"id", "updated_at"}`, newest first."""
        return newest_first({id: saved[1] for id, saved in self._saved.copy().items()})
