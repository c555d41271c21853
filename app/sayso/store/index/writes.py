"""What runs know of each other's writes: which are equal, and which shared a lock."""

import time
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import get_args

from sqlalchemy import Connection, bindparam, exists, select

from sayso.store.db.database import Database
from sayso.store.db.prepared import Prepared
from sayso.store.db.tables import locks, runs, writes
from sayso.store.db.upsert import taking, upsert
from sayso.store.keys.keyring import Keyring
from sayso.store.records import RelatedWrites, WriteIndexRow, WriteState

_STATES: tuple[WriteState, ...] = get_args(WriteState)
_KEYS_PER_QUERY = 1000
_NEWEST_EQUAL = 10

_another = exists().where(writes.c.key != bindparam("key"))
_twin = _another.where(writes.c.fingerprint == bindparam("fingerprint"))
_may_still_land = writes.c.until.is_(None) | (writes.c.until > bindparam("now"))
_SURVEY = Prepared(
    select(
        select(locks.c.latest_writer).where(locks.c.name == bindparam("lock")).scalar_subquery(),
        _another.where(
            writes.c.lock == bindparam("lock"), writes.c.state == "open", _may_still_land
        ),
        *(_twin.where(writes.c.state == state) for state in _STATES),
    )
)
_STATES_OF = select(writes.c.key, writes.c.state).where(writes.c.key.in_(bindparam("keys")))
_UNDO = writes.update().where(writes.c.key == bindparam("undone")).values(state="undone")
_MARK = upsert(writes, taking("fingerprint", "lock", "state", "until"))
_LOCK = upsert(locks, taking("latest_writer"))


class WriteIndex:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database = database
        self._keyring = keyring

    async def survey(self, key: str, fingerprint: str, lock: str | None) -> RelatedWrites:
        asked = _blinded(self._keyring, key, fingerprint, lock) | {"now": time.time()}
        [(latest_writer, contested, *found)] = await self._database.read(_SURVEY, asked)
        duplicates = frozenset(state for state, seen in zip(_STATES, found, strict=True) if seen)
        return RelatedWrites(duplicates, latest_writer, bool(contested))

    async def standing_in(
        self, conversation_id: str, fingerprint: str, *, besides: str, not_ended_as: Collection[str]
    ) -> list[tuple[str, str]]:
        """The key and run of the newest equal writes that stand in a conversation's other runs."""
        query = (
            select(writes.c.key, writes.c.run_id)
            .join(runs, runs.c.id == writes.c.run_id)
            .where(
                writes.c.fingerprint == self._keyring.blind("fingerprint", fingerprint),
                writes.c.state == "stands",
                runs.c.conversation_id == conversation_id,
                runs.c.id != besides,
                runs.c.outcome.is_(None) | runs.c.outcome.not_in([*map(str, not_ended_as)]),
            )
            .order_by(runs.c.created_at.desc())
            .limit(_NEWEST_EQUAL)
        )
        return [(row.key, row.run_id) for row in await self._database.read(query)]

    async def states(self, keys: Iterable[str]) -> dict[str, WriteState]:
        """The state of each of these writes that was ever marked."""
        wanted = list(keys)
        states: dict[str, WriteState] = {}
        for start in range(0, len(wanted), _KEYS_PER_QUERY):
            some = {"keys": wanted[start : start + _KEYS_PER_QUERY]}
            states |= {row.key: row.state for row in await self._database.read(_STATES_OF, some)}
        return states


def index_writes(
    connection: Connection, keyring: Keyring, marks: Sequence[tuple[str, WriteIndexRow]]
) -> None:
    """Apply (run id, mark) pairs in their order, inside the journal's transaction."""
    for undone, group in groupby(marks, lambda pair: pair[1].state == "undone"):
        if undone:
            connection.execute(_UNDO, [{"undone": mark.key} for _, mark in group])
        else:
            _upsert_marks(connection, keyring, group)


def _upsert_marks(
    connection: Connection, keyring: Keyring, marks: Iterable[tuple[str, WriteIndexRow]]
) -> None:
    rows = [
        {
            "run_id": run_id,
            "state": m.state,
            "until": m.until,
            **_blinded(keyring, m.key, m.fingerprint, m.lock),
        }
        for run_id, m in marks
    ]
    _MARK.apply(connection, *rows)
    opened = [row for row in rows if row["state"] == "open" and row["lock"] and not row["until"]]
    _LOCK.apply(connection, *({"name": row["lock"], "latest_writer": row["key"]} for row in opened))


def _blinded(keyring: Keyring, key: str, fingerprint: str, lock: str | None) -> dict[str, object]:
    return {
        "key": key,
        "fingerprint": keyring.blind("fingerprint", fingerprint),
        "lock": None if lock is None else keyring.blind("lock", lock),
    }
