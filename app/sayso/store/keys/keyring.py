"""The keys kept in the database, each wrapped by the master key.

All are random, not derived. So a new master key means rewrapping these rows and nothing else,
and the chain and the indexes still hold once a user's key is destroyed.
"""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from sayso.store.db.prepared import AnyRow, Prepared
from sayso.store.db.tables import store_keys, user_keys
from sayso.store.errors import LeftBehind, StoreError
from sayso.store.keys import cipher
from sayso.store.keys.master_key import MasterKey, derive

PURPOSES = ("chain", "index", "rulebooks")
LEADER = "chain"
"""Whichever secret wraps this key wraps new keys too. A rotation moves it first."""

STORE_KEYS = select(store_keys)
_LEADER = select(store_keys.c.wrapped).filter_by(purpose=LEADER).with_for_update(read=True)
_HELD = Prepared(
    select(user_keys)
    .where(user_keys.c.user_id.in_(bindparam("users")))
    .with_for_update(read=True, key_share=True)
)


class UserKey(NamedTuple):
    id: str
    wrapped: bytes


def wrapping_key(secret: bytes) -> bytes:
    return derive(secret, "key wrapping")


class Keyring:
    def __init__(self, connection: Connection, master: MasterKey) -> None:
        """Unwrap the store's own keys, after making them if the database is new."""
        self._master = master
        self._wrappings: list[bytes] = []
        wrapped = {row.purpose: row.wrapped for row in connection.execute(STORE_KEYS)}
        if not wrapped and connection.scalar(select(user_keys.c.id).limit(1)) is None:
            wrapping = wrapping_key(master.secrets()[0])
            wrapped = {p: cipher.seal(wrapping, cipher.new_key(), "store", p) for p in PURPOSES}
            rows = [{"purpose": purpose, "wrapped": key} for purpose, key in wrapped.items()]
            connection.execute(store_keys.insert(), rows)
        for purpose in PURPOSES:
            if purpose not in wrapped:
                raise StoreError(f"The database has lost its {purpose} key. Restore a backup.")
        keys = [key for p in PURPOSES if (key := self.open(wrapped[p], "store", p))]
        if not keys:
            raise StoreError(
                "The master key is not the one that this database was written with. "
                "Set SAYSO_MASTER_KEY to that key, or put its master.key back in the data "
                "folder. Nothing was changed."
            )
        if len(keys) < len(PURPOSES):
            raise StoreError(
                "The master key opens only part of this database. If a rotation was cut short, "
                "set SAYSO_MASTER_KEY to OLD,NEW and run `sayso keys rotate`. Nothing was changed."
            )
        self.chain, self._index, self.rulebooks = keys

    def blind(self, *parts: str) -> bytes:
        """A stand-in for a value that must be found again but never read."""
        return cipher.mac(self._index, *parts)

    def user_keys(self, connection: Connection, user_ids: set[str]) -> dict[str, UserKey]:
        """Each user's key, made on their first run. No erasure takes it before the commit."""
        rows = _HELD.rows(connection, {"users": list(user_ids)})
        keys = {row.user_id: UserKey(row.id, row.wrapped) for row in rows}
        if new := sorted(user_ids - keys.keys()):
            wrapping = self.in_force(connection)
            keys |= {user_id: _make(wrapping, user_id) for user_id in new}
            made = [{"user_id": user_id, **keys[user_id]._asdict()} for user_id in new]
            connection.execute(user_keys.insert(), made)
        return keys

    def unwrap(self, user_id: str, key: UserKey) -> bytes | None:
        return self.open(key.wrapped, "user", user_id, key.id)

    def open(self, wrapped: bytes, *context: str) -> bytes | None:
        found = self._try(wrapped, context)
        return found[1] if found else None

    def in_force(self, connection: Connection) -> bytes:
        """The key that wraps new keys. No rotation starts before this transaction ends."""
        if found := self._try(connection.scalar(_LEADER) or b"", ("store", LEADER)):
            return found[0]
        raise LeftBehind

    def require_master(self, rows: Sequence[AnyRow]) -> None:
        """Given `STORE_KEYS`: a process that a rotation left behind must not cry tampering."""
        if not all(self.open(row.wrapped, "store", row.purpose) for row in rows):
            raise LeftBehind

    def _try(self, wrapped: bytes, context: tuple[str, ...]) -> tuple[bytes, bytes] | None:
        """The wrapping key that fits, and what it opens. Old ones stay, for rows read just now."""
        for wrapping in self._wrappings:
            if key := cipher.unseal(wrapping, wrapped, *context):
                return wrapping, key
        given = map(wrapping_key, self._master.secrets())
        if new := [wrapping for wrapping in given if wrapping not in self._wrappings]:
            self._wrappings = new + self._wrappings
            return self._try(wrapped, context)
        return None


def _make(wrapping: bytes, user_id: str) -> UserKey:
    key_id = secrets.token_hex(16)
    return UserKey(key_id, cipher.seal(wrapping, cipher.new_key(), "user", user_id, key_id))
