"""After a reload, has every waiting run driven once, so that it meets the new rules unasked."""

import asyncio
import time
from collections.abc import Callable

from sayso.store.index.runs import RunIndex

OVERDUE = 0.0
"""As an alarm, it is due on every host's clock. A run's driver sets the real one again."""
PAGE_SIZE = 100
PATIENCE_SECONDS = 5
"""How long to wait while no run is taken up, as when no worker runs. The alarms stay set."""


async def review_waiting_runs(runs: RunIndex, wake: Callable[[str], None]) -> None:
    """Returns once each of them has been driven."""
    cursor = None
    while True:
        rows, cursor = await runs.page(status="waiting", cursor=cursor, limit=PAGE_SIZE)
        for row in rows:
            await runs.set_wake_at(row.id, row.last_seq, OVERDUE)
            wake(row.id)
        if cursor is None:
            break
    left, give_up_at = 0, 0.0
    while count := len(await runs.due(OVERDUE)):
        if count != left:
            left, give_up_at = count, time.monotonic() + PATIENCE_SECONDS
        elif time.monotonic() > give_up_at:
            return
        await asyncio.sleep(0.05)
