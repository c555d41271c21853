"""Tokens that were used or revoked, and must be refused although their signatures are valid."""

import time

from sqlalchemy import Connection, delete, select

from sayso.store.db.database import Database
from sayso.store.db.prepared import upsert
from sayso.store.db.tables import spent_tokens

GRACE_SECONDS = 86_400
"""How long an id is kept after its token expires, since clocks differ and can be set back."""
_SPEND = upsert(spent_tokens)


class SpentTokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def spend(self, token_id: str, expires_at: float) -> bool:
        """Returns True only for the first caller to spend this token."""

        def write(connection: Connection) -> bool:
            long_expired = spent_tokens.c.expires_at < time.time() - GRACE_SECONDS
            connection.execute(delete(spent_tokens).where(long_expired))
            return _SPEND.apply(connection, {"id": token_id, "expires_at": expires_at}) > 0

        return await self._database.write(write)

    async def has(self, token_id: str) -> bool:
        query = select(spent_tokens.c.id).where(spent_tokens.c.id == token_id)
        return bool(await self._database.execute(query))
