"""The personal values in each run, encrypted with the user's key and deleted with the run."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from sayso.store.db.database import Database
from sayso.store.db.prepared import Prepared
from sayso.store.db.tables import personal_values, user_keys
from sayso.store.journal import payloads
from sayso.store.journal.chain import Chain
from sayso.store.keys import cipher
from sayso.store.keys.keyring import Keyring, UserKey

_row = personal_values.c
_MODULUS = 2**31 - 1
_OF_USER = _row.user_id == bindparam("user_id")
_VERSION = Prepared(select(func.count(), func.sum(_row.added_ns % _MODULUS)).where(_OF_USER))
_READ = Prepared(
    select(
        *_row["added_ns", "run_id", "payload"], user_keys.c.id.label("key_id"), user_keys.c.wrapped
    )
    .join_from(personal_values, user_keys, user_keys.c.user_id == _row.user_id)
    .where(_OF_USER, _row.added_ns > bindparam("after"))
    .order_by(_row.added_ns)
)
INSERT_VALUES = Prepared(personal_values.insert())


class ValuesRow(NamedTuple):
    added_ns: int
    run_id: str
    payload: bytes | None
    """None for a run from before this table existed, until `fill` stores its values."""


class Version(NamedTuple):
    """A summary of a user's rows, which changes whenever one is added or deleted."""

    rows: int = 0
    checksum: int = 0

    def plus(self, rows: Sequence[ValuesRow]) -> "Version":
        added = sum(row.added_ns % _MODULUS for row in rows)
        return Version(self.rows + len(rows), self.checksum + added)


def row_for(chain: Chain, values: Sequence[Any]) -> dict[str, Any]:
    key = chain.keyring.unwrap(chain.user_id, chain.key)
    assert key, "an entry has just been sealed under it"
    payload = cipher.seal(key, payloads.encode(values), "personal", chain.run_id)
    return {
        "added_ns": time.time_ns(),
        "user_id": chain.user_id,
        "run_id": chain.run_id,
        "payload": payload,
    }


class PersonalValues:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database, self._keyring = database, keyring

    async def version(self, user_id: str) -> Version:
        [(rows, checksum)] = await self._database.execute(_VERSION, {"user_id": user_id})
        return Version(rows, int(checksum or 0))

    async def read(self, user_id: str, after: int = 0) -> list[ValuesRow]:
        """Decrypts the rows, oldest first. A damaged row reads as empty, so it blocks no run."""
        rows = await self._database.execute(_READ, {"user_id": user_id, "after": after})
        key = rows and self._keyring.unwrap(user_id, UserKey(rows[0].key_id, rows[0].wrapped))

        def opened(run_id: str, payload: bytes) -> bytes:
            return (key and cipher.unseal(key, payload, "personal", run_id)) or b"[]"

        return [
            ValuesRow(row.added_ns, row.run_id, row.payload and opened(row.run_id, row.payload))
            for row in rows
        ]

    async def fill(self, user_id: str, filled: Sequence[ValuesRow]) -> None:
        def write(connection: Connection) -> None:
            query = select(*user_keys.c["id", "wrapped"]).filter_by(user_id=user_id)
            owner = connection.execute(query).first()
            key = owner and self._keyring.unwrap(user_id, UserKey(*owner))
            for added_ns, run_id, payload in filled:
                if key and payload:
                    sealed = cipher.seal(key, payload, "personal", run_id)
                    update = personal_values.update().filter_by(run_id=run_id, added_ns=added_ns)
                    connection.execute(update.values(payload=sealed))

        await self._database.write(write)
