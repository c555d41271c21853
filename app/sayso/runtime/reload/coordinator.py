"""Reloads a cluster. Every process prepares first, and none applies unless all that answer can.

Two sets of rules must not be in force together, since any worker may take any run.
"""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from sayso.runtime.reload.roster import AppliedReload, Member, PendingReload, Roster, RosterState
from sayso.runtime.reload.waiting_runs import review_waiting_runs
from sayso.store.errors import StoreError
from sayso.store.store import Store
from sayso.views.reloads import ProcessReport, ReloadReport

ANSWER_SECONDS = 10.0
"""For a process to say that it has heard of the reload, and later that it has applied it."""
PREPARE_SECONDS = 60.0
LEASE_SECONDS = 20.0
POLL_SECONDS = 0.05


async def reload_cluster(store: Store, wake: Callable[[str], None]) -> ReloadReport:
    """Waits for any other reload to end first. The caller need not be one of the processes."""
    reload = _ClusterReload(Roster(store))
    try:
        report = await reload.perform()
    finally:
        with suppress(StoreError):
            await reload.end()
    if report.applied:
        await review_waiting_runs(store.runs, wake)
    return report


class _ClusterReload:
    def __init__(self, roster: Roster) -> None:
        self._roster, self._id = roster, secrets.token_hex(8)

    async def perform(self) -> ReloadReport:
        while (await self._roster.update(self._lease)).pending_id != self._id:  # noqa: ASYNC110
            await asyncio.sleep(POLL_SECONDS)
        prepared = await self._collect(self._seconds_to_prepare)
        reports = _with_differences(prepared)
        answers = [each for each in reports if each.status != "no_answer"]
        if not answers or any(each.status != "ready" for each in answers):
            return ReloadReport(applied=False, processes=reports)
        applied = AppliedReload(id=self._id, digest=answers[0].digest or "")

        def apply(state: RosterState) -> None:
            if state.pending_id == self._id:
                state.applied = applied

        if (await self._roster.update(apply)).applied != applied:  # The lease ran out.
            return ReloadReport(applied=False, processes=reports)
        done = await self._collect(self._seconds_to_apply)
        processes = [_unanswered(r.name) if r.status == "ready" else r for r in done]
        return ReloadReport(applied=True, processes=processes)

    async def end(self) -> None:
        def end(state: RosterState) -> None:
            if state.pending and state.pending.id == self._id:
                state.pending = None

        await self._roster.update(end)

    def _lease(self, state: RosterState) -> None:
        now, pending = time.time(), state.pending
        is_half_over = pending and pending.until < now + LEASE_SECONDS / 2
        if state.pending_id is None or (state.pending_id == self._id and is_half_over):
            state.pending = PendingReload(id=self._id, until=now + LEASE_SECONDS)

    async def _collect(self, patience: Callable[[Member], float]) -> list[ProcessReport]:
        """Waits for each process as long as `patience` says, and returns what they reported."""
        began = time.monotonic()
        while True:
            members = (await self._roster.update(self._lease)).members
            if all(time.monotonic() >= began + patience(each) for each in members.values()):
                return [
                    (each.reload == self._id and each.report) or _unanswered(each.name)
                    for each in members.values()
                ]
            await asyncio.sleep(POLL_SECONDS)

    def _seconds_to_prepare(self, member: Member) -> float:
        if member.reload != self._id:
            return ANSWER_SECONDS
        return 0 if member.report else PREPARE_SECONDS

    def _seconds_to_apply(self, member: Member) -> float:
        is_ready = member.reload == self._id and member.report and member.report.status == "ready"
        return ANSWER_SECONDS if is_ready else 0


def _unanswered(name: str) -> ProcessReport:
    return ProcessReport(name=name, status="no_answer")


def _with_differences(reports: list[ProcessReport]) -> list[ProcessReport]:
    """Marks those whose file is not the commonest of the changed ones."""
    ready = [each for each in reports if each.status == "ready"]
    digests = Counter(each.digest for each in [r for r in ready if r.changes] or ready)
    wanted = max(digests, key=digests.__getitem__, default=None)
    return [
        each.model_copy(update={"status": "differs"})
        if each.status == "ready" and each.digest != wanted
        else each
        for each in reports
    ]
