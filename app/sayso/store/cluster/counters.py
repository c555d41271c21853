"""Counters that all replicas add to. Each restarts from zero when its time window ends."""

from sqlalchemy import text

from sayso.store.db.database import Database
from sayso.store.keys.keyring import Keyring

# A window that would outlast a new one was opened before the clock was set back, so it is closed.
_OPEN = "old.ends_at > now() AND old.ends_at < excluded.ends_at + interval '5 seconds'"
_ADD = text(f"""
    INSERT INTO fleet_tallies AS old VALUES (:name, :count, now() + make_interval(secs => :window))
    ON CONFLICT (name) DO UPDATE SET
        count = excluded.count + CASE WHEN {_OPEN} THEN old.count ELSE 0 END,
        ends_at = CASE WHEN {_OPEN} THEN old.ends_at ELSE excluded.ends_at END
    RETURNING count, extract(epoch FROM ends_at - now())
""")
_DELETE_EXPIRED = text("DELETE FROM fleet_tallies WHERE ends_at < now()")


class Counters:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._execute, self._blind = database.execute, keyring.blind

    async def add(self, name: str, count: int, window: float) -> tuple[int, float]:
        """Returns the new total, and the seconds left in the counter's window."""
        added = {"name": self._blind("tally", name), "count": count, "window": window}
        [(total, left)] = await self._execute(_ADD, added)
        return total, float(left)

    async def delete_expired(self) -> None:
        await self._execute(_DELETE_EXPIRED)
