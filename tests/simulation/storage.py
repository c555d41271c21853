"""The database, in memory: what outlives a crash. It can be down, or lose a commit's answer."""

import json
from collections import defaultdict
from types import SimpleNamespace

from sayso.core import events as e
from sayso.core.fold import fold
from sayso.store.errors import CommitUncertain, Conflict, OverBudget, Unavailable
from sayso.store.records import RelatedWrites
from tests.simulation.budgets import BudgetTables
from tests.simulation.oracle import Broken

MAX_EVENTS, MAX_READS = 3000, 500
MAX_DATABASE_FAULTS = 3


class Storage:
    """Stands in for `Journals`, `RunIndex` and `WriteIndex`, as far as a driver uses them."""

    def __init__(self, rng, clock, seen, on_commit):
        self._rng, self._clock, self._seen, self._on_commit = rng, clock, seen, on_commit
        self._fault_rate, self._faults = rng.choice((0, 0, 0, 0.1)), 0
        self.journals = defaultdict(list)
        self._reads = 0
        self.cancelled = set()
        self.wake_at = {}
        self.index = {}
        self.latest_writer = {}
        self.budgets = BudgetTables()

    def commit(self, run_id, events, index_entries=(), wake_at=None, spends=()):
        journal = self.journals[run_id]
        if events[0].seq != len(journal) + 1:
            self._seen["fault", "driver fenced"] += 1
            raise Conflict(run_id)
        if len(journal) > MAX_EVENTS:
            raise Broken("stuck", f"{run_id} goes round in circles")
        try:
            self.budgets.commit(spends)
        except OverBudget:
            self._seen["fault", "budget taken meanwhile"] += 1
            raise
        journal += events
        self.wake_at[run_id] = wake_at
        for entry in index_entries:
            self.index[entry.key] = entry
            if entry.state == "open" and entry.lock and not entry.until:
                self.latest_writer[entry.lock] = entry.key
        for logged in events:
            self._on_commit(run_id, logged.event)

    def backup(self):
        journals = {run_id: journal[:] for run_id, journal in self.journals.items()}
        tables = self.cancelled, self.wake_at, self.index, self.latest_writer
        return journals, self.budgets.backup(), *(table.copy() for table in tables)

    def restore(self, backup):
        journals, spent, self.cancelled, self.wake_at, self.index, self.latest_writer = backup
        self.budgets.restore(spent)
        self.journals.clear()
        self.journals.update(journals)

    def unfinished(self):
        return [run_id for run_id in self.journals if self._end(run_id) is None]

    def _end(self, run_id):
        last = self.journals[run_id][-1].event
        return last if isinstance(last, e.Completed) else None

    def _fails(self, fault):
        fails = self._faults < MAX_DATABASE_FAULTS and self._rng.random() < self._fault_rate
        self._faults += fails
        self._seen["fault", fault] += fails
        return fails

    # Journals

    async def read(self, run_id):
        self._reads += 1
        if self._reads > MAX_READS:
            raise Broken("busy loop", f"{run_id} is woken again and again")
        if self._rng.random() < 0.05:
            self._seen["fault", "refold through JSON"] += 1
            return [_through_json(logged) for logged in self.journals[run_id]]
        return self.journals[run_id][:]

    async def append(self, run, events, index_entries, wake_at, fence, spends):
        if self._fails("database down"):
            raise Unavailable("The database is down.")
        self.commit(
            run.id, events, index_entries, wake_at if run.waiting or run.is_asleep else None, spends
        )
        if self._fails("commit's answer lost"):
            raise CommitUncertain("The connection broke.")

    async def ends_with(self, run_id, events):
        return self.journals[run_id][events[0].seq - 1 :] == events

    # RunIndex

    async def get(self, run_id):
        last_seq, cancelled = len(self.journals[run_id]), run_id in self.cancelled
        return SimpleNamespace(id=run_id, last_seq=last_seq, cancel_requested=cancelled)

    async def page(self, user_id, conversation_id, cursor):
        starts = (journal[0].event for journal in reversed(self.journals.values()))
        return [await self.get(each.run_id) for each in starts if each.user.id == user_id], None

    async def set_wake_at(self, run_id, last_seq, wake_at):
        if len(self.journals[run_id]) == last_seq:
            self.wake_at[run_id] = wake_at

    async def running(self):
        return [run_id for run_id in self.unfinished() if self.wake_at[run_id] is None]

    async def due(self, now):
        waiting = {run_id: at for run_id, at in self.wake_at.items() if at is not None}
        return [run_id for run_id, at in waiting.items() if at <= now or run_id in self.cancelled]

    async def next_wake(self, now):
        return min((at for at in self.wake_at.values() if at and at > now), default=None)

    # WriteIndex

    async def related(self, key, fingerprint, lock):
        others = [entry for entry in self.index.values() if entry.key != key]
        under_lock = [each for each in others if lock and each.lock == lock]
        now = self._clock.now
        return RelatedWrites(
            frozenset(each.state for each in others if each.fingerprint == fingerprint),
            self.latest_writer.get(lock),
            any(each.state == "open" and (each.until or now + 1) > now for each in under_lock),
            any(each.state == "open" and self._sleeps_on(each.key) for each in under_lock),
        )

    def _sleeps_on(self, key):
        runs = (fold(self.journals[run_id]) for run_id, at in self.wake_at.items() if at)
        return any(run.is_asleep and run.open_write.intent.key == key for run in runs)

    async def states(self, keys):
        return {key: self.index[key].state for key in keys if key in self.index}

    async def duplicates_in_conversation(self, conversation_id, fingerprint, besides, not_ended_as):
        return [
            (logged.event.key, run_id)
            for run_id, journal in self.journals.items()
            if run_id != besides and journal[0].event.conversation_id == conversation_id
            if not ((end := self._end(run_id)) and end.outcome in not_ended_as)
            for logged in journal
            if isinstance(logged.event, e.Intended) and logged.event.fingerprint == fingerprint
            if (entry := self.index.get(logged.event.key)) and entry.state == "stands"
        ]


def _through_json(logged):
    event = logged.event
    data = json.loads(event.model_dump_json())
    return e.LoggedEvent(logged.seq, logged.at, e.KINDS[event.kind].model_validate(data))
