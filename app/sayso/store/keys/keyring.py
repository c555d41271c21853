"""The keys that are stored in the database, each wrapped by the master key.

The keys are random, not derived. So a rotation only has to rewrap these rows, and the chain and
the indexes stay verifiable after a user's key is destroyed.
"""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from sayso.store.db.prepared import AnyRow, Prepared
from sayso.store.db.tables import store_keys, user_keys
from sayso.store.errors import MasterKeyRotated, StoreError
from sayso.store.keys import cipher
from sayso.store.keys.master_key import MasterKey, derive

PURPOSES = ("chain", "index", "rulebooks")
PRIMARY = "chain"
"""New keys are wrapped by the secret that wraps this key. A rotation rewraps it first."""

STORE_KEYS = select(store_keys)
_PRIMARY_KEY = select(store_keys.c.wrapped).filter_by(purpose=PRIMARY).with_for_update(read=True)
_LOCK_USER_KEYS = Prepared(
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
        """Unwraps the store's own keys, after creating them if the database is new."""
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
        """Returns a keyed hash, for a value that is looked up but never read back."""
        return cipher.mac(self._index, *parts)

    def user_keys(self, connection: Connection, user_ids: set[str]) -> dict[str, UserKey]:
        """Returns each user's key, creating missing ones. No erasure can race this transaction."""
        rows = _LOCK_USER_KEYS.rows(connection, {"users": list(user_ids)})
        keys = {row.user_id: UserKey(row.id, row.wrapped) for row in rows}
        if new := sorted(user_ids - keys.keys()):
            wrapping = self.current_wrapping_key(connection)
            keys |= {user_id: _new_user_key(wrapping, user_id) for user_id in new}
            made = [{"user_id": user_id, **keys[user_id]._asdict()} for user_id in new]
            connection.execute(user_keys.insert(), made)
        return keys

    def unwrap(self, user_id: str, key: UserKey) -> bytes | None:
        return self.open(key.wrapped, "user", user_id, key.id)

    def open(self, wrapped: bytes, *context: str) -> bytes | None:
        found = self._try_unwrap(wrapped, context)
        return found[1] if found else None

    def current_wrapping_key(self, connection: Connection) -> bytes:
        """Returns the key that wraps new keys. A rotation must wait for this transaction."""
        if found := self._try_unwrap(connection.scalar(_PRIMARY_KEY) or b"", ("store", PRIMARY)):
            return found[0]
        raise MasterKeyRotated

    def require_master(self, rows: Sequence[AnyRow]) -> None:
        """Tells a rotation from tampering: raises if the rows of `STORE_KEYS` no longer open."""
        if not all(self.open(row.wrapped, "store", row.purpose) for row in rows):
            raise MasterKeyRotated

    def _try_unwrap(self, wrapped: bytes, context: tuple[str, ...]) -> tuple[bytes, bytes] | None:
        """Returns the wrapping key that fits, and the unwrapped key.

        Earlier wrapping keys are kept, for rows that were read just before a rotation.
        """
        for wrapping in self._wrappings:
            if key := cipher.unseal(wrapping, wrapped, *context):
                return wrapping, key
        given = map(wrapping_key, self._master.secrets())
        if new := [wrapping for wrapping in given if wrapping not in self._wrappings]:
            self._wrappings = new + self._wrappings
            return self._try_unwrap(wrapped, context)
        return None


def _new_user_key(wrapping: bytes, user_id: str) -> UserKey:
    key_id = secrets.token_hex(16)
    return UserKey(key_id, cipher.seal(wrapping, cipher.new_key(), "user", user_id, key_id))
