"""Tokens that must not work again, though their signatures are good."""

import time

from sqlalchemy import Connection, delete, select

from sayso.store.db.database import Database
from sayso.store.db.tables import spent_tokens
from sayso.store.db.upsert import upsert

GRACE = 86_400
"""Seconds that an id is kept after its token expires, since clocks differ and are set back."""
_SPEND = upsert(spent_tokens)


class SpentTokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def spend(self, token_id: str, expires_at: float) -> bool:
        """True for the one caller who is first."""

        def keep(connection: Connection) -> bool:
            long_expired = spent_tokens.c.expires_at < time.time() - GRACE
            connection.execute(delete(spent_tokens).where(long_expired))
            row = {"id": token_id, "expires_at": expires_at}
            return _SPEND.apply(connection, row) > 0

        return await self._database.write(keep)

    async def has(self, token_id: str) -> bool:
        query = select(spent_tokens.c.id).where(spent_tokens.c.id == token_id)
        return bool(await self._database.read(query))
