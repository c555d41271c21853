"""Removes finished runs once they are older than the configured retention."""

import asyncio
import logging
import time

from sayso.core import events as e
from sayso.runtime.dependencies import Dependencies
from sayso.store.db.sqlite_scrub import scrub
from sayso.store.errors import StoreError, Tampered
from sayso.store.journal.removal import RUNS_PER_COMMIT
from sayso.store.store import Store

log = logging.getLogger(__name__)

DAY_SECONDS = 86_400
SWEEP_SECONDS = 3600


async def expire(store: Store, before: float) -> int:
    """Remove and count the runs that ended before this time. Processes may do so concurrently."""
    expired, cursor = 0, None
    while True:
        rows, cursor = await store.runs.page(
            status="finished", until=before, cursor=cursor, limit=RUNS_PER_COMMIT
        )
        due = [row.id for row in rows if await _ended_before(store, row.id, before)]
        expired += await store.removal.expire(due)
        if cursor is None:
            break
    if expired:
        await scrub(store.database)
    return expired


async def _ended_before(store: Store, run_id: str, before: float) -> bool:
    """Trust only the journal, since someone could edit the run's row to have the run removed."""
    try:
        journal = await store.journal.read(run_id)
    except Tampered:
        return False  # Keep the evidence.
    return any(last.kind == e.Completed.kind and last.at < before for last in journal[-1:])


async def enforce_retention(deps: Dependencies) -> None:
    """A reload brings no sweep forward, which leaves time to correct a mistyped retention."""
    while True:
        days = retention.days if (retention := deps.configuration.retention) else 0
        try:
            if days and (expired := await expire(deps.store, time.time() - days * DAY_SECONDS)):
                log.info("Runs removed after %d days: %d.", days, expired)
            if days:
                await deps.store.spending.forget_old(time.time())
        except StoreError as error:
            log.warning("Old runs could not be removed this time: %s", error)
        await asyncio.sleep(SWEEP_SECONDS)
