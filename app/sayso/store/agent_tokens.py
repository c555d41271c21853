"""The list of each user's agent tokens. Revoking one moves its id to `spent_tokens`."""

import time
from dataclasses import asdict, dataclass

from sqlalchemy import ColumnElement, Connection, bindparam, exists, func, select

from sayso.store.db.database import Database
from sayso.store.db.prepared import Prepared, upsert
from sayso.store.db.tables import agent_tokens, spent_tokens
from sayso.store.index.pagination import newest_first

_INSERT, _SPEND = upsert(agent_tokens), upsert(spent_tokens)
_STATE = Prepared(
    select(
        exists().where(agent_tokens.c.id == bindparam("id")).label("listed"),
        exists().where(spent_tokens.c.id == bindparam("id")).label("revoked"),
    )
)


@dataclass(frozen=True, slots=True)
class AgentTokenRow:
    id: str
    user_id: str
    created_at: float
    expires_at: float
    signer: str  # Names the key that signed the token. Rotating the master key ends the token.
    details: str  # Its name and roles, encrypted. The token itself is never stored.


class AgentTokenRows:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, row: AgentTokenRow, limit: int | None = None) -> bool:
        """Returns False, and adds nothing, if the user already has `limit` tokens that work."""

        def write(connection: Connection) -> bool:
            if (
                connection.dialect.name == "postgresql"
            ):  # Or two replicas could take the last place.
                user_lock = func.hashtextextended(f"agent tokens of {row.user_id!a}", 0)
                connection.execute(select(func.pg_advisory_xact_lock(user_lock)))
            held = select(func.count()).where(_working(row.user_id, row.signer))
            if limit is not None and connection.execute(held).scalar_one() >= limit:
                return False
            connection.execute(agent_tokens.delete().where(agent_tokens.c.expires_at < time.time()))
            _INSERT.apply(connection, asdict(row))
            return True

        return await self._database.write(write)

    async def state(self, token_id: str) -> tuple[bool, bool]:
        """Returns whether the token is listed, and whether it is revoked."""
        [(listed, revoked)] = await self._database.execute(_STATE, {"id": token_id})
        return bool(listed), bool(revoked)

    async def page(
        self, user_id: str, signer: str, cursor: str | None, limit: int
    ) -> tuple[list[AgentTokenRow], str | None]:
        query = select(agent_tokens).where(_working(user_id, signer))
        order = agent_tokens.c.created_at, agent_tokens.c.id
        return await newest_first(self._database, AgentTokenRow, [query], order, cursor, limit)

    async def revoke(self, user_id: str, token_id: str) -> bool:
        """Returns False if the user has no such token."""
        this = agent_tokens.c.id == token_id
        return await self._database.write(lambda connection: revoke(connection, user_id, this)) > 0


def revoke(connection: Connection, user_id: str, *only: ColumnElement[bool]) -> int:
    """Revokes and counts the user's tokens: all of them, or those that match `only`."""
    removed = agent_tokens.delete().where(agent_tokens.c.user_id == user_id, *only)
    rows = connection.execute(removed.returning(agent_tokens.c.id, agent_tokens.c.expires_at)).all()
    for row in rows:
        _SPEND.apply(connection, row._asdict())
    return len(rows)


def _working(user_id: str, signer: str) -> ColumnElement[bool]:
    token = agent_tokens.c
    revoked = exists().where(spent_tokens.c.id == token.id)
    current = (token.signer == signer) & (token.expires_at > time.time())
    return (token.user_id == user_id) & current & ~revoked
