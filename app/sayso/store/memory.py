"""The values that plans have remembered for each user, encrypted with that user's key."""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from sqlalchemy import Connection, bindparam, select

from sayso.store.db.database import Database
from sayso.store.db.prepared import AnyRow, Prepared, upsert
from sayso.store.db.tables import memories, user_keys
from sayso.store.errors import StoreError
from sayso.store.journal import payloads
from sayso.store.keys import cipher
from sayso.store.keys.keyring import STORE_KEYS, Keyring, UserKey

_READ = Prepared(
    select(user_keys.c.id, user_keys.c.wrapped, memories.c.name, memories.c.payload)
    .join_from(user_keys, memories, memories.c.key_id == user_keys.c.id)
    .where(user_keys.c.user_id == bindparam("user_id"))
)
_UPSERT = upsert(memories, "payload")


class Memory:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database, self._keyring = database, keyring

    async def get(self, user_id: str) -> dict[str, Any]:
        found = {}
        for row in await self._database.execute(_READ, {"user_id": user_id}):
            key = self._keyring.unwrap(user_id, UserKey(row.id, row.wrapped))
            key = key or self._refuse(await self._database.execute(STORE_KEYS))
            # Skip a damaged entry, since raising would block all of the user's runs.
            if plain := cipher.unseal(key, row.payload, "memory", row.name.hex()):
                name, value = payloads.decode(plain)
                found[name] = value
        return dict(sorted(found.items()))

    async def put(self, user_id: str, changes: Mapping[str, Any]) -> None:
        """Each name has its own row, so that runs keep each other's values. None deletes a name."""

        def write(connection: Connection) -> None:
            owner = self._keyring.user_keys(connection, {user_id})[user_id]
            key = self._keyring.unwrap(user_id, owner)
            key = key or self._refuse(connection.execute(STORE_KEYS).all())
            for name, value in changes.items():
                blind = self._keyring.blind("memory", user_id, name)
                if value is None:
                    connection.execute(memories.delete().filter_by(key_id=owner.id, name=blind))
                    continue
                payload = cipher.seal(key, payloads.encode([name, value]), "memory", blind.hex())
                _UPSERT.apply(connection, {"key_id": owner.id, "name": blind, "payload": payload})

        await self._database.write(write)

    def _refuse(self, store_keys: Sequence[AnyRow]) -> NoReturn:
        self._keyring.require_master(store_keys)
        raise StoreError("This user's key fails verification: it was altered or damaged.")
