"""Which writes have their turn, on PostgreSQL. A turn is a row that goes with its worker's.

So it outlasts a restart of the database, which an advisory lock would not.
"""

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

from sqlalchemy import Connection, text

from sayso.store.db.database import Database
from sayso.store.db.prepared import Prepared
from sayso.store.errors import Conflict, StoreError
from sayso.store.keys.keyring import Keyring
from sayso.store.records import LockId

if TYPE_CHECKING:
    from sayso.store.journal.batch import Change

FREED = "sayso_freed"
"""The channel on which a lock is named when it becomes free."""

_TAKE = Prepared(
    text("""
    SELECT fleet_take_turn(id, :number, :key, :fingerprint, :lock)
    FROM procrastinate_workers WHERE id = :worker FOR KEY SHARE
""")
)
# A plain DELETE locks rows in the order of its plan, which changes with the table's statistics.
# Both statements lock them in the order of the key first, so that no two can deadlock.
_KEEP_ONLY = text("""
    DELETE FROM fleet_turns WHERE worker = :worker AND number IN (
        SELECT number FROM fleet_turns
        WHERE worker = :worker AND number <= :newest AND number <> ALL (:held)
        ORDER BY number FOR UPDATE
    )
""")
# The rows stay locked to the end of the transaction, so the lease cannot be taken meanwhile.
_CHECK = Prepared(
    text("""
    WITH asked AS (
        SELECT * FROM unnest(
            CAST(:workers AS bigint[]), CAST(:numbers AS bigint[]), CAST(:ends AS boolean[])
        ) AS asked (worker, number, ends)
    ), held AS MATERIALIZED (
        SELECT worker, number, ends FROM fleet_turns JOIN asked USING (worker, number)
        ORDER BY worker, number FOR UPDATE OF fleet_turns
    ), ended AS (
        DELETE FROM fleet_turns WHERE (worker, number) IN (
            SELECT worker, number FROM held WHERE ends
        )
    )
    SELECT worker, number FROM held
""")
)

Apply = Callable[[Connection, Sequence["Change"]], Sequence[StoreError | None]]


class WriteLocks:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._call, self._blind = database.call, keyring.blind

    async def take(self, turn: LockId, key: str, fingerprint: str, lock: str | None) -> bool | None:
        """Whether an equal write has its turn too. None if the turn cannot be had yet."""
        asked = turn._asdict() | {
            "key": key,
            "fingerprint": self._blind("fingerprint", fingerprint),
            "lock": lock and self._blind("lock", lock),
        }
        rows = await self._call(_TAKE, asked)
        return rows[0][0] if rows else None

    async def keep_only(self, worker: int, newest: int, held: Collection[int]) -> None:
        """Ends the worker's other turns, up to the `newest` that it has asked for."""
        await self._call(_KEEP_ONLY, {"worker": worker, "newest": newest, "held": list(held)})

    def announced_as(self, lock: str) -> str:
        return self._blind("lock", lock).hex()


def fenced(
    apply: Apply, connection: Connection, changes: Sequence["Change"]
) -> Sequence[StoreError | None]:
    """Applies the changes, but for those that were made in a turn that is over.

    A run's position fences nothing until its next driver has written, and by then another run may
    have had the lock.
    """
    if not (fences := [change.fence for change in changes if change.fence]):
        return apply(connection, changes)
    asked = {
        "workers": tuple(fence.turn.worker for fence in fences),
        "numbers": tuple(fence.turn.number for fence in fences),
        "ends": tuple(fence.ends for fence in fences),
    }
    held = {LockId(*row) for row in _CHECK.rows(connection, asked)}
    sound = [change.fence is None or change.fence.turn in held for change in changes]
    answers = iter(apply(connection, [each for each, ok in zip(changes, sound, strict=True) if ok]))
    return [next(answers) if ok else Conflict("The write's turn is over.") for ok in sound]
