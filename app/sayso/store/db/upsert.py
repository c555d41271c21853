"""INSERT ... ON CONFLICT, which each dialect spells its own way."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Table
from sqlalchemy.dialects import postgresql, sqlite

from sayso.store.db.prepared import Parameters, Prepared


def upsert(table: Table, update: Callable[[Any], Parameters] | None = None) -> Prepared:
    """A row that is there stays, or gets the values that `update` makes of the new one."""

    def spelt(insert: sqlite.Insert | postgresql.Insert) -> sqlite.Insert | postgresql.Insert:
        if update is None:
            return insert.on_conflict_do_nothing()
        changes = dict(update(insert.excluded))
        return insert.on_conflict_do_update(index_elements=table.primary_key, set_=changes)

    return Prepared(spelt(sqlite.insert(table)), postgresql=spelt(postgresql.insert(table)))


def taking(*columns: str) -> Callable[[Any], Parameters]:
    return lambda new: {name: new[name] for name in columns}
