"""Each user's credentials for agents, encrypted with that user's key.

A row changes only if it is still the version that was read, so that a slow process cannot bring
back a credential that has since been replaced, disconnected or erased.
"""

import secrets
import time
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Executable, bindparam, select

from sayso.store.db.database import Database
from sayso.store.db.prepared import Prepared, upsert
from sayso.store.db.tables import credentials, user_keys
from sayso.store.errors import StoreError
from sayso.store.journal import payloads
from sayso.store.keys import cipher
from sayso.store.keys.keyring import STORE_KEYS, Keyring, UserKey

_READ = Prepared(
    select(user_keys.c.wrapped, credentials)
    .join_from(user_keys, credentials, credentials.c.key_id == user_keys.c.id)
    .where(user_keys.c.user_id == bindparam("user_id"), credentials.c.name == bindparam("blind"))
)
_UPSERT = upsert(credentials, "version", "locked_until", "payload")
_DAMAGED = "This user's key fails verification: it was altered or damaged."


@dataclass(frozen=True, slots=True)
class StoredCredential:
    data: dict[str, Any] = field(repr=False)
    version: str
    locked_until: float
    key_id: str
    name: bytes
    key: bytes = field(repr=False)


class CredentialStore:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database, self._keyring = database, keyring

    async def get(self, user_id: str, name: str) -> StoredCredential | None:
        """A damaged row counts as missing, so that its user can replace it."""
        blind = self._keyring.blind("credential", user_id, name)
        for row in await self._database.execute(_READ, {"user_id": user_id, "blind": blind}):
            if not (key := self._keyring.unwrap(user_id, UserKey(row.key_id, row.wrapped))):
                self._keyring.require_master(await self._database.execute(STORE_KEYS))
                raise StoreError(_DAMAGED)
            if plain := cipher.unseal(key, row.payload, "credential", blind):
                data = payloads.decode(plain)
                return StoredCredential(data, row.version, row.locked_until, row.key_id, blind, key)
        return None

    async def put(self, user_id: str, name: str, data: dict[str, Any]) -> None:
        blind = self._keyring.blind("credential", user_id, name)

        def write(connection: Connection) -> None:
            owner = self._keyring.user_keys(connection, {user_id})[user_id]
            if not (key := self._keyring.unwrap(user_id, owner)):
                self._keyring.require_master(connection.execute(STORE_KEYS).all())
                raise StoreError(_DAMAGED)
            row = {"key_id": owner.id, "name": blind, **_new_version(key, blind, data)}
            _UPSERT.apply(connection, row)

        await self._database.write(write)

    async def replace(self, old: StoredCredential, data: dict[str, Any]) -> bool:
        """Also unlocks it."""
        values = _new_version(old.key, old.name, data)
        return await self._changes(credentials.update().filter_by(**_same(old)).values(values))

    async def delete(self, old: StoredCredential) -> bool:
        return await self._changes(credentials.delete().filter_by(**_same(old)))

    async def lock(self, old: StoredCredential, seconds: float) -> bool:
        """Returns True to one caller among all processes, until it is replaced or time is up."""
        now = time.time()
        free = credentials.update().filter_by(**_same(old)).where(credentials.c.locked_until <= now)
        return await self._changes(free.values(locked_until=now + seconds))

    async def _changes(self, statement: Executable) -> bool:
        return await self._database.write(lambda each: each.execute(statement).rowcount > 0)


def _same(row: StoredCredential) -> dict[str, Any]:
    return {"key_id": row.key_id, "name": row.name, "version": row.version}


def _new_version(key: bytes, name: bytes, data: dict[str, Any]) -> dict[str, Any]:
    payload = cipher.seal(key, payloads.encode(data), "credential", name)
    return {"version": secrets.token_hex(8), "locked_until": 0.0, "payload": payload}
