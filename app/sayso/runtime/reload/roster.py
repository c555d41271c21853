"""The record that a cluster's processes share: who they are, and how far a reload has come."""

import time
from collections.abc import Callable

from pydantic import BaseModel

from sayso.store.store import Store
from sayso.views.reloads import ProcessReport

HEARTBEAT_SECONDS = 10
FORGET_SECONDS = 60
"""A process that has been silent for this long is no longer waited for, or named."""
_RECORD = "roster"


class Member(BaseModel):
    name: str
    seen_at: float
    reload: str | None = None
    """The last reload that it has heard of."""
    report: ProcessReport | None = None
    """None while it prepares that reload."""


class PendingReload(BaseModel):
    id: str
    until: float
    """Whoever asked for it keeps moving this. If they die, the next reload may begin then."""


class AppliedReload(BaseModel):
    id: str
    digest: str


class RosterState(BaseModel):
    members: dict[str, Member] = {}
    pending: PendingReload | None = None
    applied: AppliedReload | None = None

    @property
    def pending_id(self) -> str | None:
        return self.pending.id if self.pending and time.time() < self.pending.until else None


class Roster:
    def __init__(self, store: Store) -> None:
        self._records = store.agent_records

    async def read(self) -> RosterState:
        return await self.update(lambda _: None)

    async def update(self, change: Callable[[RosterState], object]) -> RosterState:
        """`change` edits the state in place, and is called again if another process came first."""
        while True:
            record = await self._records.get(_RECORD)
            state = RosterState.model_validate((record and record.data) or {})
            oldest = time.time() - FORGET_SECONDS
            state.members = {key: m for key, m in state.members.items() if m.seen_at > oldest}
            before = state.model_dump()
            change(state)
            after = state.model_dump()
            if after == before or await self._records.put(_RECORD, after, record):
                return state
