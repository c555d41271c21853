"""The log of changes to runs: one row for each journal entry that starts, stops or ends a run.

Positions count from 1 with no gaps, and become visible in order. A row only points at its entry.
"""

import json
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, column, func, select, table, text

from sayso.store.db.database import Database
from sayso.store.db.prepared import Prepared
from sayso.store.db.tables import changes
from sayso.store.records import NewChange

ROWS_PER_TRIM = 2000

_COLUMNS = [each for each in changes.c if each is not changes.c.position]
# SQLite numbers a row as it is inserted. PostgreSQL does so later: migration 0011 says why.
_unnumbered = table("fleet_new_changes", *(column(each.name, each.type) for each in _COLUMNS))
_NUMBER = Prepared(text("SELECT fleet_number_changes()"))
INSERT_CHANGE = Prepared(
    table(changes.name, *(column(each.name, each.type) for each in _COLUMNS)).insert(),
    postgresql=_unnumbered.insert(),
)
_position = changes.c.position
_ENDS = Prepared(
    select(
        select(func.min(_position)).scalar_subquery().label("first"),
        select(func.max(_position)).scalar_subquery().label("last"),
    )
)
_RANGE = Prepared(
    select(*changes.c["position", "run_id", "user_id", "seq", "approvers"])
    .where(_position > bindparam("after"), _position <= bindparam("last"))
    .order_by(_position)
)
_OLDEST = select(_position, changes.c.at).order_by(_position).limit(ROWS_PER_TRIM)


class ChangeRow(NamedTuple):
    position: int
    run_id: str  # Empty once the run has been removed.
    user_id: str
    seq: int
    approvers: Sequence[str]


class ChangeLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def positions(self) -> range:
        """Returns the positions that can be continued from. The last follows every commit."""
        if self._database.shared:
            await self._database.execute(_NUMBER)
        [(first, last)] = await self._database.execute(_ENDS)
        return range((first or 1) - 1, (last or 0) + 1)

    async def read(self, after: int, last: int) -> list[ChangeRow]:
        rows = await self._database.execute(_RANGE, {"after": after, "last": last})
        return [
            ChangeRow(row.position, row.run_id, row.user_id, row.seq, json.loads(row.approvers))
            for row in rows
        ]

    async def trim(self, before: float) -> None:
        """Deletes older changes, but never the last row, since numbering continues from it."""
        while True:
            rows = await self._database.execute(_OLDEST)
            if not (old := list(takewhile(lambda row: row.at < before, rows[:-1]))):
                return
            await self._delete_through(old[-1].position)

    async def _delete_through(self, position: int) -> None:
        delete = changes.delete().where(_position <= position)
        await self._database.write(lambda connection: connection.execute(delete))


def change_row(run_id: str, user_id: str, change: NewChange) -> dict[str, Any]:
    place = {"run_id": run_id, "user_id": user_id, "seq": change.seq, "at": change.at}
    return place | {"approvers": json.dumps(change.approvers)}


def blank_changes(connection: Connection, run_ids: Sequence[str]) -> None:
    """The rows stay, empty, so that a gap in the positions always means that they expired."""
    if connection.dialect.name == "postgresql":
        connection.execute(_unnumbered.delete().where(_unnumbered.c.run_id.in_(run_ids)))
    of_runs = changes.update().where(changes.c.run_id.in_(run_ids))
    connection.execute(of_runs.values(run_id="", user_id="", seq=0, approvers="[]"))
