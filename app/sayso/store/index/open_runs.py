"""How many unfinished runs a user has, on all replicas."""

from collections.abc import Collection

from sqlalchemy import bindparam, func, select

from sayso.store.db.database import Database
from sayso.store.db.prepared import Prepared
from sayso.store.db.tables import runs
from sayso.store.keys.keyring import Keyring

_COUNT = Prepared(
    select(func.count()).where(
        runs.c.user_id == bindparam("user_id"),
        runs.c.status.in_(["running", "waiting"]),
        runs.c.id.not_in(bindparam("besides", expanding=True)),
    )
)
_BY_KEY = select(runs.c.id).where(runs.c.idempotency_key == bindparam("key"))


class OpenRuns:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database, self._keyring = database, keyring

    async def count(self, user_id: str, besides: Collection[str]) -> int:
        parameters = {"user_id": user_id, "besides": [*besides]}
        return int(await self._database.scalar(_COUNT, parameters))

    async def has_used(self, user_id: str, idempotency_key: str) -> bool:
        key = self._keyring.blind("idempotency", user_id, idempotency_key)
        return bool(await self._database.read(_BY_KEY, {"key": key}))
