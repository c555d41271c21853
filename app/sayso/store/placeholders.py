"""The placeholders that a user's agents were given, encrypted, and deleted with their runs."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from sayso.store.db.database import Database
from sayso.store.db.prepared import Prepared, upsert
from sayso.store.db.tables import MAX_SEQ, placeholders, runs, user_keys
from sayso.store.errors import Removed, Tampered
from sayso.store.journal import payloads
from sayso.store.keys import cipher
from sayso.store.keys.keyring import Keyring, UserKey

COUNTS_SEQ = 0
"""The row that says how many placeholders of each type were given out. It belongs to no run, so
that a number is not used again when the row that had it expires."""

_row = placeholders.c
_OF_USER = (_row.user_id == bindparam("user_id")) & (_row.seq > COUNTS_SEQ)
_UPSERT = upsert(placeholders, "payload")
_FIRST = select(_row.run_id).where(_OF_USER).order_by(_row.seq).limit(1).scalar_subquery()
_LAST = select(func.max(_row.seq)).where(_OF_USER).scalar_subquery()
_SUMMARY = Prepared(select(_FIRST, _LAST))
_READ = Prepared(
    select(*_row["seq", "run_id", "payload"], user_keys.c.id.label("key_id"), user_keys.c.wrapped)
    .join_from(placeholders, user_keys, user_keys.c.user_id == _row.user_id)
    .where(_row.user_id == bindparam("user_id"))
    .where(_row.seq.between(bindparam("first"), bindparam("last")))
    .order_by(_row.seq)
)
_KEY_OF_RUN = (
    select(user_keys.c.id, user_keys.c.wrapped)
    .join_from(runs, user_keys, runs.c.key_id == user_keys.c.id)
    .where(runs.c.id == bindparam("run_id"))
    .with_for_update(of=runs)  # The run must not be removed before its row here is committed.
)


class Summary(NamedTuple):
    """It changes when a row is added, and when erasure or retention deletes the oldest."""

    first_run_id: str = ""
    last_seq: int = 0

    def plus(self, seq: int, run_id: str) -> "Summary":
        return Summary(self.first_run_id or run_id, seq)


class PlaceholderRows:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database, self._keyring = database, keyring

    async def summary(self, user_id: str) -> Summary:
        return _summary(*(await self._database.execute(_SUMMARY, {"user_id": user_id}))[0])

    async def counts(self, user_id: str) -> dict[str, int]:
        rows = await self.read(user_id, COUNTS_SEQ, COUNTS_SEQ)
        return dict(rows[0][2] or {}) if rows else {}

    async def read(
        self, user_id: str, first: int, last: int = MAX_SEQ
    ) -> list[tuple[int, str, Any]]:
        """Returns the seq, run id and data of each of these rows. A damaged row's data is None."""
        bounds = {"user_id": user_id, "first": first, "last": last}
        rows = await self._database.execute(_READ, bounds)
        if not rows:
            return []
        key = self._keyring.unwrap(user_id, UserKey(rows[0].key_id, rows[0].wrapped))
        opened = (
            key and cipher.unseal(key, row.payload, "placeholders", str(row.seq)) for row in rows
        )
        return [
            (row.seq, row.run_id, payloads.decode(plain) if plain else None)
            for row, plain in zip(rows, opened, strict=True)
        ]

    async def append(
        self, user_id: str, last_seq: int, run_id: str, data: Any, counts: dict[str, int]
    ) -> bool:
        """Adds the row after `last_seq`. Returns False if another process has added one first."""

        def write(connection: Connection) -> bool:
            if (owner := connection.execute(_KEY_OF_RUN, {"run_id": run_id}).first()) is None:
                raise Removed(run_id)
            if (key := self._keyring.unwrap(user_id, UserKey(*owner))) is None:
                raise Tampered(run_id, 1)
            if _summary(*_SUMMARY.rows(connection, {"user_id": user_id})[0]).last_seq != last_seq:
                return False

            def row(seq: int, run_id: str, data: Any) -> dict[str, Any]:
                payload = cipher.seal(key, payloads.encode(data), "placeholders", str(seq))
                return {"user_id": user_id, "seq": seq, "run_id": run_id, "payload": payload}

            connection.execute(placeholders.insert(), row(last_seq + 1, run_id, data))
            _UPSERT.apply(connection, row(COUNTS_SEQ, "", counts))
            return True

        return await self._database.write(write)


def _summary(first_run_id: str | None, last_seq: int | None) -> Summary:
    return Summary(first_run_id or "", last_seq or 0)
