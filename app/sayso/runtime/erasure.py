"""Forgetting: a user's data when they ask, and runs that are past the retention."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sayso.contracts.configuration import Retention
from sayso.core import events as e
from sayso.store.db.sqlite_scrub import scrub
from sayso.store.errors import StoreError, Tampered
from sayso.store.journal.removal import RUNS_PER_COMMIT
from sayso.store.store import Store

log = logging.getLogger(__name__)

DAY = 86_400
SWEEP_EVERY = 3600


async def expire(store: Store, before: float) -> int:
    """Removes the runs that ended before then. Any number of processes may do so at once."""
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
    """By its journal: the columns beside it could be changed to have a run swept away."""
    try:
        journal = await store.journal.read(run_id)
    except Tampered:
        return False  # It is evidence.
    return any(last.kind == e.Completed.kind and last.at < before for last in journal[-1:])


@asynccontextmanager
async def keeping_retention(store: Store, retention: Retention | None) -> AsyncIterator[None]:
    async def sweep() -> None:
        while retention:
            try:
                if expired := await expire(store, time.time() - retention.days * DAY):
                    log.info("Runs removed after %d days: %d.", retention.days, expired)
            except StoreError as trouble:
                log.warning("Old runs could not be removed this time: %s", trouble)
            await asyncio.sleep(SWEEP_EVERY)

    sweeping = asyncio.create_task(sweep())
    try:
        yield
    finally:
        sweeping.cancel()
        await asyncio.wait([sweeping])
