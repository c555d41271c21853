"""The rules that runs were judged by, each version kept once, under its digest."""

from typing import Any

from sqlalchemy import Connection, select

from sayso.store.db.database import Database
from sayso.store.db.tables import rulebooks
from sayso.store.db.upsert import upsert
from sayso.store.errors import StoreError
from sayso.store.journal import payloads
from sayso.store.keys import cipher
from sayso.store.keys.keyring import Keyring

_KEEP = upsert(rulebooks)


class Rulebooks:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database = database
        self._key = keyring.rulebooks

    async def put(self, digest: str, data: dict[str, Any]) -> None:
        """Keep this rulebook, unless the digest is known already."""
        payload = cipher.seal(self._key, payloads.encode(data), "rulebook", digest)

        def keep(connection: Connection) -> None:
            _KEEP.apply(connection, {"digest": digest, "payload": payload})

        await self._database.write(keep)

    async def get(self, digest: str) -> dict[str, Any]:
        query = select(rulebooks.c.payload).where(rulebooks.c.digest == digest)
        if not (rows := await self._database.read(query)):
            raise StoreError(f"There is no rulebook {digest}.")
        if not (plain := cipher.unseal(self._key, rows[0].payload, "rulebook", digest)):
            raise StoreError(f"Rulebook {digest} fails verification: it was altered or damaged.")
        data: dict[str, Any] = payloads.decode(plain)
        return data
