"""Stores each rulebook that a run has used, once, under its digest."""

from typing import Any

from sqlalchemy import select

from sayso.store.db.database import Database
from sayso.store.db.prepared import upsert
from sayso.store.db.tables import rulebooks
from sayso.store.errors import StoreError
from sayso.store.journal import payloads
from sayso.store.keys import cipher
from sayso.store.keys.keyring import Keyring

_UPSERT = upsert(rulebooks)


class Rulebooks:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database, self._key = database, keyring.rulebooks

    async def put(self, digest: str, data: dict[str, Any]) -> None:
        """Stores the rulebook, unless its digest is there already."""
        payload = cipher.seal(self._key, payloads.encode(data), "rulebook", digest)
        row = {"digest": digest, "payload": payload}
        await self._database.write(lambda connection: _UPSERT.apply(connection, row))

    async def get(self, digest: str) -> dict[str, Any]:
        query = select(rulebooks.c.payload).where(rulebooks.c.digest == digest)
        if not (rows := await self._database.execute(query)):
            raise StoreError(f"There is no rulebook {digest}.")
        if not (plain := cipher.unseal(self._key, rows[0].payload, "rulebook", digest)):
            raise StoreError(f"Rulebook {digest} fails verification: it was altered or damaged.")
        data: dict[str, Any] = payloads.decode(plain)
        return data
