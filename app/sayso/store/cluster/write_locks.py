"""Write locks on PostgreSQL. A write lock is a row, deleted with its worker's row.

Unlike an advisory lock, a row survives a restart of the database.
"""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, text

from sayso.store.db.database import Database
from sayso.store.db.prepared import Prepared
from sayso.store.index.writes import blind_write
from sayso.store.keys.keyring import Keyring
from sayso.store.records import Fence, LockId

LOCK_RELEASED = "sayso_freed"  # A notification channel.

_ACQUIRE = Prepared(
    text("""
    SELECT fleet_take_turn(id, :number, :key, :fingerprint, :lock)
    FROM procrastinate_workers WHERE id = :worker FOR KEY SHARE
""")
)
# A plain DELETE locks rows in an order that depends on its query plan. The next two statements
# lock them in primary key order first, so that they cannot deadlock.
_RELEASE_ALL_EXCEPT = text("""
    DELETE FROM fleet_turns WHERE worker = :worker AND number IN (
        SELECT number FROM fleet_turns
        WHERE worker = :worker AND number <= :newest AND number <> ALL (:held)
        ORDER BY number FOR UPDATE
    )
""")
# The rows stay locked until the transaction ends, so the worker cannot be reaped meanwhile.
_CHECK_FENCES = Prepared(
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


class WriteLocks:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._execute, self._keyring = database.execute, keyring

    async def acquire(
        self, lock_id: LockId, key: str, fingerprint: str, lock: str | None
    ) -> bool | None:
        """Returns None if the lock is busy, or else whether a duplicate write has a row too."""
        write = blind_write(self._keyring, key, fingerprint, lock or None)
        rows = await self._execute(_ACQUIRE, lock_id._asdict() | write)
        return rows[0][0] if rows else None

    async def release_all_except(self, worker: int, newest: int, held: Collection[int]) -> None:
        """Deletes the worker's rows with numbers up to `newest`, except those in `held`."""
        parameters = {"worker": worker, "newest": newest, "held": list(held)}
        await self._execute(_RELEASE_ALL_EXCEPT, parameters)

    def notification_payload(self, lock: str) -> str:
        return self._keyring.blind("lock", lock).hex()


def check_fences(connection: Connection, fences: Sequence[Fence]) -> set[LockId]:
    """Returns the fences' locks that are still held, and deletes those that this commit releases.

    The journal's sequence numbers stop a stale worker only once the run's next driver has appended.
    By then, another run may have acquired the lock.
    """
    parameters = {
        "workers": tuple(fence.lock_id.worker for fence in fences),
        "numbers": tuple(fence.lock_id.number for fence in fences),
        "ends": tuple(fence.releases for fence in fences),
    }
    return {LockId(*row) for row in _CHECK_FENCES.rows(connection, parameters)}
