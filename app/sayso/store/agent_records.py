"""Small records that all users and processes share, such as an agent's list of tools."""

import secrets
from typing import Any, NamedTuple

from sqlalchemy import select

from sayso.store.db.database import Database
from sayso.store.db.prepared import upsert
from sayso.store.db.tables import agent_records
from sayso.store.journal import payloads
from sayso.store.keys import cipher
from sayso.store.keys.keyring import Keyring

_INSERT = upsert(agent_records)


class AgentRecord(NamedTuple):
    version: str
    data: dict[str, Any] | None
    """None if the row is damaged. What it held can be learnt again."""


class AgentRecords:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database, self._keyring = database, keyring

    async def get(self, name: str, known: AgentRecord | None = None) -> AgentRecord | None:
        """Returns `known` itself if that is still the stored version."""
        blind = self._keyring.blind("agent", name)
        query = select(agent_records).filter_by(name=blind)
        newer = query.where(agent_records.c.version != known.version) if known else query
        for row in await self._database.execute(newer):
            plain = cipher.unseal(self._keyring.rulebooks, row.payload, "agent", blind)
            return AgentRecord(row.version, payloads.decode(plain) if plain else None)
        return known

    async def put(self, name: str, data: dict[str, Any], old: AgentRecord | None) -> bool:
        """Returns False, and stores nothing, if the record has changed since `old` was read."""
        blind = self._keyring.blind("agent", name)
        payload = cipher.seal(self._keyring.rulebooks, payloads.encode(data), "agent", blind)
        row = {"name": blind, "version": secrets.token_hex(8), "payload": payload}
        if old is None:
            return await self._database.write(lambda each: _INSERT.apply(each, row) > 0)
        update = agent_records.update().filter_by(name=blind, version=old.version).values(row)
        return await self._database.write(lambda each: each.execute(update).rowcount > 0)
