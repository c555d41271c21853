"""What outlives a crash: committed events, requests to cancel, and the marks of writes."""

import json
from collections import defaultdict

from sayso.core import events as e
from sayso.core.fold import fold


class Storage:
    def __init__(self, rng, seen):
        self._rng, self._seen = rng, seen
        self.journals = defaultdict(list)
        self.cancelled = set()
        self.marks = {}
        self.latest_writer = {}

    def append(self, run_id, events, marks=()):
        journal = self.journals[run_id]
        assert events[0].seq == len(journal) + 1, "two writers share a journal"
        journal += events
        for mark in marks:
            self.marks[mark.key] = mark
            if mark.state == "open" and mark.lock and not mark.until:
                self.latest_writer[mark.lock] = mark.key

    def backup(self):
        journals = {run_id: journal[:] for run_id, journal in self.journals.items()}
        return journals, set(self.cancelled), dict(self.marks), dict(self.latest_writer)

    def restore(self, backup):
        journals, self.cancelled, self.marks, self.latest_writer = backup
        self.journals.clear()
        self.journals.update(journals)

    def load(self, run_id):
        journal = self.journals[run_id]
        if self._rng.random() < 0.05:
            self._seen["fault", "refold through JSON"] += 1
            journal = [_through_json(logged) for logged in journal]
        return fold(journal)

    def is_finished(self, run_id):
        return isinstance(self.journals[run_id][-1].event, e.Completed)

    def others(self, key):
        return [mark for mark in self.marks.values() if mark.key != key]


def _through_json(logged):
    event = logged.event
    data = json.loads(event.model_dump_json())
    return e.LoggedEvent(logged.seq, logged.at, e.KINDS[event.kind].model_validate(data))
