"""Sayso around its core: it starts, wakes and fences workers, and it crashes."""

from sayso.core import approvals
from sayso.core import events as e
from sayso.core.outcomes import SUCCESSES
from sayso.core.writes.repeats import past_write
from sayso.core.writes.undo import standing_writes
from tests.simulation.editions import EDITIONS, RULEBOOKS
from tests.simulation.storage import Storage
from tests.simulation.turns import Turns
from tests.simulation.worker import Worker

MOST_CRASHES = 5


class Host:
    def __init__(self, rng, clock, world, seen):
        self.rng, self.clock, self._world, self._seen = rng, clock, world, seen
        self.storage = Storage(rng, seen)
        self.turns = Turns(clock, self.storage)
        self.edition = rng.choices(EDITIONS, (8, 8, 3, 1))[0]
        self.workers = {}
        self.on_commit = self.on_call = None
        self._frailty = rng.choice((0, 0, 0.02, 0.06, 0.2))
        self._crashes = 0
        self._started_at = 0.0
        self.checks_memo = rng.random() < 0.1
        self._alarms = {}
        self._dead = set()
        """The runs whose worker has died and is yet to be replaced."""

    def start(self, run_id, user, request, undo_of=None):
        started = e.Started(
            run_id=run_id,
            conversation_id=f"con_{user.id}",
            trace_id="",
            user=user,
            request=request,
            undo_of=undo_of,
            today="2026-01-01",
            rulebook=self.edition.rulebook.digest,
        )
        self.commit(run_id, [e.LoggedEvent(1, self.clock.now, started)])
        self._wake(run_id)

    def decide(self, run_id, user, decision, accepted):
        """Calls `accepted` before the run moves on, or raises `Undecidable`."""
        run, now = self.storage.load(run_id), self.clock.now
        run.cancelled |= run_id in self.storage.cancelled
        approvals.check_decision(run, decision, self.edition.rulebook.permissions(user), now)
        accepted()
        if worker := self.workers.get(run_id):
            self._seen["fault", "worker fenced"] += 1
            self.dismiss(worker, None)
        self.commit(run_id, [e.LoggedEvent(run.seq + 1, now, decision)])
        self._wake(run_id)

    def cancel(self, run_id):
        self.storage.cancelled.add(run_id)
        self._wake(run_id)

    def commit(self, run_id, events, marks=()):
        self.storage.append(run_id, events, marks)
        for logged in events:
            self.on_commit(run_id, logged.event)

    def call(self, run_id, send, answer):
        tool, args = send.tool.remote_name, send.called.args
        self.on_call(run_id, tool, args)
        self._world.call(run_id, tool, args, send.tool.contract.settle, answer)

    def find_undo(self, run):
        start, storage = run.start, self.storage
        for run_id in [start.undo_of] if start.undo_of else reversed(storage.journals):
            other = storage.load(run_id)
            if other.end and other.start.user == start.user:
                writes = standing_writes(other, RULEBOOKS[other.rulebook])
                undone = {key for key, mark in storage.marks.items() if mark.state == "undone"}
                if left := tuple(each for each in writes if each.write.key not in undone):
                    return e.UndoFound(of=run_id, writes=left)
        return e.UndoFound(of=None, writes=())

    def completed(self, run, claim, claimed):
        """A claim with what the driver adds to it."""
        found = []
        for run_id in self.storage.journals if claimed.twin and not claim.sent else ():
            other = self.storage.load(run_id)
            if other.id == run.id or other.start.user != run.start.user:
                continue
            marks, tools = self.storage.marks, RULEBOOKS[other.rulebook].tools
            writes = [w for w in other.writes.values() if marks[w.intent.key].state == "stands"]
            failed = not (other.end and other.end.outcome in SUCCESSES)
            if failed and any(each.intent.fingerprint == claim.fingerprint for each in writes):
                found += (past_write(other, each, tools) for each in writes)
        news = {"restarted": run.began < self._started_at, "of_failed_runs": tuple(found)}
        return claimed.model_copy(update=news)

    def dismiss(self, worker, wake_at):
        run_id, worker.alive = worker.run.id, False
        del self.workers[run_id]
        self.turns.withdraw(worker)
        self.turns.release(worker)
        self._alarms[run_id] = wake_at
        if wake_at is not None:
            self.clock.at(wake_at, self._ring, run_id, wake_at)

    def strikes(self, worker):
        """Whether a crash ends this worker here: its own, or that of the whole process."""
        if self._crashes == MOST_CRASHES or self.rng.random() >= self._frailty:
            return False
        self._crashes += 1
        self._seen["fault", "crash"] += 1
        self._seen["fault", "uncommitted events lost"] += bool(worker.unwritten)
        if self.rng.random() < 0.5:
            self._kill(worker)
        else:
            self.restart()
        return True

    def restore(self, backup):
        self._seen["fault", "restore"] += 1
        self.storage.restore(backup)
        self._started_at = self.clock.now
        for run_id in list(self.storage.journals):
            self._wake(run_id, after_death=True)

    def restart(self):
        self._started_at = self.clock.now
        for worker in list(self.workers.values()):
            self._kill(worker)
        if self.rng.random() < 0.35:
            earlier, self.edition = self.edition, self.rng.choice(EDITIONS)
            self._seen["fault", "contracts changed"] += self.edition is not earlier

    def _kill(self, worker):
        self.dismiss(worker, None)
        self._dead.add(worker.run.id)
        self.clock.after(self.rng.expovariate(4), self._replace, worker.run.id)

    def _replace(self, run_id):
        self._dead.remove(run_id)
        self._wake(run_id, after_death=True)

    def _ring(self, run_id, alarm):
        if self._alarms[run_id] == alarm and run_id not in self.workers:
            self._wake(run_id)

    def _wake(self, run_id, *, after_death=False):
        if worker := self.workers.get(run_id):
            worker.take_in([])
        elif not (run_id in self._dead or self.storage.is_finished(run_id)):
            run = self.storage.load(run_id)
            worker = self.workers[run_id] = Worker(self, run)
            worker.begin(interrupted=after_death and not run.waiting)
