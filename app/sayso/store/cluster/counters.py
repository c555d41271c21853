"""Counts that all replicas add to, on PostgreSQL. Each starts again when its window ends."""

from sqlalchemy import text

from sayso.store.db.database import Database
from sayso.store.keys.keyring import Keyring

# A window that ends much later than a new one would began before the clock was set back.
_OPEN = "old.ends_at > now() AND old.ends_at < excluded.ends_at + interval '5 seconds'"
_ADD = text(f"""
    INSERT INTO fleet_tallies AS old VALUES (:name, :count, now() + make_interval(secs => :window))
    ON CONFLICT (name) DO UPDATE SET
        count = excluded.count + CASE WHEN {_OPEN} THEN old.count ELSE 0 END,
        ends_at = CASE WHEN {_OPEN} THEN old.ends_at ELSE excluded.ends_at END
    RETURNING count, extract(epoch FROM ends_at - now())
""")
_FORGET = text("DELETE FROM fleet_tallies WHERE ends_at < now()")


class Counters:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._call, self._blind = database.call, keyring.blind

    async def add(self, name: str, count: int, window: float) -> tuple[int, float]:
        """The sum so far, and the seconds that are left of its window."""
        added = {"name": self._blind("tally", name), "count": count, "window": window}
        [(total, left)] = await self._call(_ADD, added)
        return total, float(left)

    async def forget_ended(self) -> None:
        await self._call(_FORGET)
