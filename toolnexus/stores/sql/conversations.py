"""The conversation store in an SQL database: a row for each message, and a lease as the lock."""

from __future__ import annotations

import json
import os
import threading
from weakref import ref

from ...base.clock import REAL_CLOCK, Clock
from ...base.errors import RunBusy, StoreError, UsageError
from ...base.heartbeat import SHORT_LEASE_S, keep_alive, let_go
from ...base.jsontext import simplify
from ...base.threads import ProcessLock
from ...base.types import JSONObject, Message
from ..conversations import Snapshot, SnapshotStore, newest_first, shared_length
from .database import Database
from .schema import Write, key_of

# One statement, so one snapshot: the messages, and a row that says how many there should be.
_LOAD = (
    "SELECT position, message, NULL FROM toolnexus_messages WHERE conversation = :conversation "
    "UNION ALL SELECT length, revision, holder FROM toolnexus_conversations "
    "WHERE conversation = :conversation"
)
_REVISION = "SELECT revision FROM toolnexus_conversations WHERE conversation = :conversation"
_LIST = "SELECT id, updated_at FROM toolnexus_conversations WHERE revision <> ''"

_THIS = "conversation = :conversation"
_DELETE_MESSAGES = f"DELETE FROM toolnexus_messages WHERE {_THIS}"

# `holder` is empty for a save that is made without the lock.
SAVE_CONVERSATION = Write(
    "save_conversation",
    before=(
        "INSERT INTO toolnexus_conversations (conversation, id) SELECT :conversation, :id "
        "WHERE :holder = '' AND :old = '' ON CONFLICT DO NOTHING",
    ),
    guard="UPDATE toolnexus_conversations SET revision = :new, length = :length, updated_at = :now "
    f"WHERE {_THIS} AND revision = :old AND :holder IN ('', holder)",
    then=(
        f"{_DELETE_MESSAGES} AND position >= :position",
        "INSERT INTO toolnexus_messages "
        "SELECT :conversation, CAST(key AS INTEGER), value FROM json_each(:messages)",
    ),
)
DELETE_CONVERSATION = Write(
    "delete_conversation",
    f"UPDATE toolnexus_conversations SET revision = '', length = 0 WHERE {_THIS}",
    (_DELETE_MESSAGES, f"DELETE FROM toolnexus_conversations WHERE {_THIS} AND held_until <= :now"),
)
FORGET_CONVERSATION = Write(
    "forget_conversation",
    # This locks the runs, so that none can be claimed between the check and the deletion.
    before=(f"UPDATE toolnexus_runs SET length = length WHERE {_THIS}",),
    guard="INSERT INTO toolnexus_conversations AS held (conversation, id) SELECT :conversation, '' "
    f"WHERE NOT EXISTS (SELECT 1 FROM toolnexus_runs WHERE {_THIS} AND lease_until > :now) "
    "ON CONFLICT (conversation) DO UPDATE SET revision = '' "
    "WHERE held.held_until <= :now OR held.holder = :holder",
    then=(
        f"DELETE FROM toolnexus_runs WHERE {_THIS} AND lease_until <= :now",
        # The caller's own lock goes too, or giving it back would write the id to the disk again.
        f"DELETE FROM toolnexus_conversations WHERE {_THIS}",
    ),
)
# `previous` is a holder of the same process that is known to be gone.
LOCK_CONVERSATION = Write(
    "lock_conversation",
    "INSERT INTO toolnexus_conversations AS held (conversation, id, holder, held_until) "
    "VALUES (:conversation, :id, :holder, :until) "
    "ON CONFLICT (conversation) DO UPDATE SET holder = :holder, held_until = :until "
    "WHERE held.held_until <= :now OR held.holder IN (:holder, :previous)",
)
RENEW_CONVERSATION = Write(
    "renew_conversation",
    f"UPDATE toolnexus_conversations SET held_until = :until WHERE {_THIS} AND holder = :holder",
)
UNLOCK_CONVERSATION = Write(
    "unlock_conversation",
    "UPDATE toolnexus_conversations SET holder = '', held_until = 0 "
    f"WHERE {_THIS} AND holder = :holder",
    (f"DELETE FROM toolnexus_conversations WHERE {_THIS} AND revision = ''",),
)


# The text is ASCII, because databases refuse a NUL or half a surrogate pair.
to_text = json.JSONEncoder(separators=(",", ":"), default=simplify).encode
_NOT_MESSAGES = "messages must be a list of dicts, such as result.messages"


class SQLConversationStore(SnapshotStore):
    """A conversation store that every process on the database shares. It is `runs.conversations`.

    An id is any text. Each method raises `StoreError` if the database fails, and `UsageError` if
    the id is empty or not a str. A save writes only the messages from the first changed one on.
    It raises `RunBusy` if this process took the conversation's lock and has lost it to another.
    """

    def __init__(self, database: Database, lease_s: float, clock: Clock) -> None:
        self._database, self._lease_s, self._clock = database, lease_s, clock
        # By process and conversation: the last lock that was not given back, and its holder.
        self._locks: dict[tuple[int, str], tuple[ref[ConversationLock], str]] = {}
        self._guard = ProcessLock()

    def _snapshot(self, id: str, known: Snapshot | None) -> Snapshot:
        if known:
            rows = self._database.read(_REVISION, conversation=_key(id))
            if known.revision == (rows[0][0] if rows else ""):
                return known
        return self._read(id)[0]

    def _save_over(self, id: str, messages: list[Message], known: Snapshot | None) -> Snapshot:
        if not isinstance(messages, list):
            raise UsageError(_NOT_MESSAGES)
        new, lock = Snapshot(messages, os.urandom(12).hex()), self._held_lock(id)
        old = known
        while not (old and self._write(id, old, new, lock.holder if lock else "")):
            old, holder = self._read(id)
            was_held, lock = lock, self._held_lock(id)
            if lock and lock is was_held and lock.holder != holder:
                raise RunBusy(f"another worker has taken over conversation {id!r}")
            # It holds `messages` already if this write was stored, and only its reply was lost.
            if known and old.messages not in (known.messages, messages):
                return known
        return new

    def delete(self, id: str) -> None:
        """Delete a conversation's messages, if it has any. `forget` erases its runs too."""
        now = self._clock.now()
        self._database.write(DELETE_CONVERSATION, conversation=_key(id), now=now)

    def lock(self, id: str) -> ConversationLock:
        """Make a context manager that tries once to hold a conversation, and gives whether it does.

        The lock is a lease that a background thread renews, so a dead holder frees it in seconds.
        """
        return ConversationLock(self, id)

    def list(self) -> list[JSONObject]:
        """List the conversations as `{"id", "updated_at"}`, newest first."""
        return newest_first({json.loads(id): float(at) for id, at in self._database.read(_LIST)})

    def _forget(self, id: str) -> None:
        lock = self._held_lock(id)
        holder = lock.holder if lock and lock.thread == threading.get_ident() else ""
        values = {"conversation": _key(id), "holder": holder, "now": self._clock.now()}
        if not self._database.write(FORGET_CONVERSATION, **values):
            raise RunBusy(f"a worker is using conversation {id!r}; try again")
        self._database.scrub()

    def _held_lock(self, id: str) -> ConversationLock | None:
        """Return the lock that this process has on the conversation, or believes that it has."""
        known = self._locks.get((os.getpid(), _key(id)))
        lock = known[0]() if known else None
        return lock if lock and lock.is_held else None

    def _read(self, id: str) -> tuple[Snapshot, str]:
        """Return the conversation, and the holder of its lock."""
        texts, length, revision, holder = {}, 0, "", ""
        for number, text, held_by in self._database.read(_LOAD, conversation=_key(id)):
            if held_by is None:
                texts[int(number)] = self._database.sealer.unseal(text)
            else:
                length, revision, holder = int(number), text, held_by
        try:
            messages = json.loads(f"[{','.join([texts[n] for n in range(length)])}]")
        except (KeyError, json.JSONDecodeError):
            raise StoreError(f"conversation {id!r} is damaged in {self._database.name}") from None
        return Snapshot(messages, revision), holder

    def _write(self, id: str, old: Snapshot, new: Snapshot, holder: str) -> bool:
        """Store what differs, unless the conversation is no longer `old` or the lock is lost."""
        kept = shared_length(old.messages, new.messages)
        added = new.messages[kept:]
        if not all(isinstance(message, dict) for message in added):
            raise UsageError(_NOT_MESSAGES)
        texts = [self._database.sealer.seal(to_text(message)) for message in added]
        changed = self._database.write(
            SAVE_CONVERSATION,
            conversation=_key(id),
            id=json.dumps(id),
            holder=holder,
            old=old.revision,
            new=new.revision,
            position=kept,
            length=len(new.messages),
            messages=json.dumps(dict(enumerate(texts, kept))),
            now=self._clock.now(),
        )
        return bool(changed)


class ConversationLock:
    """One try at holding a conversation. Any thread may leave it, and more than once.

    It is a class and not a generator, whose clean-up the garbage collector would run at any point.
    """

    def __init__(self, store: SQLConversationStore, id: str) -> None:
        self._store, self._id, self._key = store, id, _key(id)
        self._place = (os.getpid(), self._key)
        self._lease_s = store._lease_s
        self._may_hold = False  # whether the database may name this lock as the holder
        self._is_open = False  # from the start of the try to the end of giving it back
        self.is_held = False
        self.holder = os.urandom(12).hex()
        self.thread = threading.get_ident()

    def __enter__(self) -> bool:
        try:
            if self._take():
                return True
            self._give_back()
            return False
        except BaseException:
            self._give_back()
            raise

    def __exit__(self, *exception: object) -> None:
        try:
            self._give_back()
        except BaseException:
            self._give_back()  # a signal handler's exception has cut the first one short
            raise

    def beat(self) -> None:
        """Renew the lease. The heartbeat calls this."""
        self._write(RENEW_CONVERSATION)

    def _take(self) -> bool:
        store = self._store
        with store._guard():
            # An earlier lock that was dropped, or could not be given back, need not be waited for.
            earlier, previous = store._locks.get(self._place, (None, ""))
            if earlier and (other := earlier()) and other._is_open:
                return False
            self._is_open = True
            store._locks[self._place] = (ref(self), self.holder)
        if store._clock is REAL_CLOCK and keep_alive(self):
            self._lease_s = SHORT_LEASE_S
        self._may_hold = True
        self.is_held = self._may_hold = self._write(LOCK_CONVERSATION, previous)
        return self.is_held

    def _give_back(self) -> None:
        if not self._is_open or self._place[0] != os.getpid():
            return
        self.is_held = False
        let_go(self)
        try:
            if self._may_hold:
                self._write(UNLOCK_CONVERSATION)
            self._store._locks.pop(self._place, None)
        except StoreError:
            pass  # the lease runs out
        self._is_open = False

    def _write(self, write: Write, previous: str = "") -> bool:
        now = self._store._clock.now()
        changed = self._store._database.write(
            write,
            conversation=self._key,
            id=json.dumps(self._id),
            holder=self.holder,
            previous=previous,
            until=now + self._lease_s,
            now=now,
        )
        return bool(changed)


def _key(id: str) -> str:
    if not isinstance(id, str) or not id:
        raise UsageError(f"a conversation id must be a str that is not empty, not {id!r}")
    return key_of(id)
