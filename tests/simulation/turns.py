"""Locks and twins, by the rules of `runtime.claims`, in virtual time."""

from sayso.core.events import Claimed

DUPLICATE_WAIT_SECONDS = 0.3


class Turns:
    def __init__(self, clock, storage):
        self._clock, self._storage = clock, storage
        self._queue = {}
        self._held = {}

    def take(self, worker, claim):
        self._queue[worker] = claim
        self._clock.after(0.001, self._serve)
        if claim.lock and not (claim.sent or claim.despite_duplicate):
            self._clock.after(DUPLICATE_WAIT_SECONDS, self._lose_patience, worker, claim)

    def is_waiting(self, worker):
        return worker in self._queue

    def holds(self, worker):
        return worker in self._held

    def withdraw(self, worker):
        self._queue.pop(worker, None)

    def release(self, worker):
        if self._held.pop(worker, None) and self._queue:
            self._clock.after(0.001, self._serve)

    def _serve(self):
        for worker, claim in self._queue.items():
            if not (claim.lock and any(claim.lock == held.lock for held in self._held.values())):
                claimed = self._survey(claim)
                self._held[worker] = self._queue.pop(worker)
                worker.claimed(claim, claimed)
                return self._serve()
        return None

    def _lose_patience(self, worker, claim):
        if self._queue.get(worker) is claim and "open" in self._twins(claim):
            del self._queue[worker]
            worker.claimed(claim, Claimed(step=claim.step, id=claim.id, twin="open", held=False))

    def _twins(self, claim):
        others = self._storage.others(claim.key)
        return {mark.state for mark in others if mark.fingerprint == claim.fingerprint}

    def _survey(self, claim):
        duplicates, storage = self._twins(claim), self._storage
        racing = any(held.fingerprint == claim.fingerprint for held in self._held.values())
        rivals = [
            mark
            for mark in storage.others(claim.key)
            if mark.lock == claim.lock and (mark.until is None or mark.until > self._clock.now)
        ]
        return Claimed(
            step=claim.step,
            id=claim.id,
            twin="open"
            if racing or "open" in duplicates
            else "stands"
            if "stands" in duplicates
            else None,
            overtaken=claim.sent and storage.latest_writer.get(claim.lock) != claim.key,
            contested=bool(claim.lock) and any(mark.state == "open" for mark in rivals),
        )
