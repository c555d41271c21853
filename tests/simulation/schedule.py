"""One schedule: a few runs, with faults, crashes and decisions, all drawn from one seed."""

import traceback
from collections import Counter
from dataclasses import dataclass
from random import Random

from sayso.core import events as e
from sayso.core.fold import fold
from sayso.views.run import run_view
from sayso.views.viewer import Viewer
from tests.simulation import coverage, plans
from tests.simulation.clock import Clock
from tests.simulation.editions import RULEBOOKS
from tests.simulation.host import Host
from tests.simulation.oracle import Broken, Oracle
from tests.simulation.people import REQUESTERS, People
from tests.simulation.world import SLOWEST_TO_SHOW, World


@dataclass(frozen=True)
class Failure:
    seed: int
    guarantee: str
    account: str
    """What broke, how to see it again, the journals, and the world's record."""


def simulate(seeds):
    """What these schedules reached, and those that broke a guarantee."""
    seen = Counter()
    return seen, list(failures(seeds, seen))


def failures(seeds, seen):
    for seed in seeds:
        schedule = Schedule(seed, seen)
        try:
            schedule.play()
        except Broken as broken:
            yield Failure(seed, broken.guarantee, schedule.account(str(broken)))
        except Exception:
            yield Failure(seed, "exception", schedule.account(traceback.format_exc()))


class Schedule:
    def __init__(self, seed, seen):
        self._seed, self._seen = seed, seen
        rng, clock = self._rng, self._clock = Random(seed), Clock()
        world = self._world = World(rng, clock, seen)
        host = self._host = Host(rng, clock, world, seen)
        self._oracle = Oracle(clock, world, seen)
        self._people = People(rng, clock, world, host, self._oracle, seen)
        host.on_commit, host.on_call = self._committed, self._calling
        self._journals = host.storage.journals
        self._backup = None

    def play(self):
        rng, clock = self._rng, self._clock
        tools = plans.theme(self._seed)
        user, wish = rng.choice(REQUESTERS), plans.wish(rng, tools)
        self._start(user, wish)
        if rng.random() < (0.6 if len(tools) == 1 else 0.2):
            rival = (
                (user, wish)
                if rng.random() < 0.35
                else (rng.choice(REQUESTERS), plans.wish(rng, tools))
            )
            clock.after(rng.expovariate(rng.choice((1, 5, 30))), self._start, *rival)
        if tools is plans.RESTORABLE:
            clock.after(rng.expovariate(6), self._back_up)
        clock.run()
        if self._backup:
            clock.after(SLOWEST_TO_SHOW, self._restore)
            clock.run()
        elif self._world.effects and rng.random() < 0.15:
            self._start(user, wish)  # "Try again"
            clock.run()
        elif self._world.effects and rng.random() < 0.2:
            for _ in range(rng.randint(1, 2)):
                undo = user, plans.wish_to_undo(rng), rng.choice((None, "run_1"))
                clock.after(rng.expovariate(5), self._start, *undo)
            clock.run()
        storage = self._host.storage
        self._oracle.all_over([run for run in self._journals if not storage.is_finished(run)])
        self._seen.update(("effect", each.tool) for each in self._world.effects)
        for journal in self._journals.values():
            self._seen.update(coverage.reached(journal))
            self._seen["total", "events"] += len(journal)
            self._seen["total", "runs"] += 1

    def _back_up(self):
        self._backup = self._host.storage.backup(), self._oracle.backup()

    def _restore(self):
        stored, known = self._backup
        self._oracle.restore(known)
        self._host.restore(stored)
        for run_id, story in self._oracle.stories.items():
            if story.open_question:
                self._people.notice(run_id, story.open_question)

    def _start(self, user, wish, undo_of=None):
        run_id = f"run_{len(self._journals) + 1}"
        self._oracle.started(run_id, user, wish)
        if self._rng.random() < 0.08:
            self._clock.after(self._rng.expovariate(2), self._people.cancel, run_id)
        self._host.start(run_id, user, wish.request, undo_of)

    def _calling(self, run_id, tool, args):
        self._oracle.calling(run_id, tool, args, self._host.edition, self._journals[run_id])

    def _committed(self, run_id, event):
        """People see an event only once it is committed."""
        if isinstance(event, e.Intended):
            self._oracle.stories[run_id].key = event.key
        elif isinstance(event, e.Waiting):
            self._oracle.asked(run_id, event)
            self._people.notice(run_id, event)
        elif isinstance(event, e.Completed):
            journal = self._journals[run_id]
            run = fold(journal)
            reader = Viewer(
                run.start.user, self._host.edition.rulebook, journal, RULEBOOKS.values()
            )
            self._oracle.finished(
                run_view(run, reader), [w.intent.key for w in run.writes.values()]
            )

    def account(self, what):
        lines = [(each.at, f"world: {each}") for each in self._world.sendings]
        for run_id, journal in self._journals.items():
            worker = self._host.workers.get(run_id)
            for logged in (*journal, *(worker.unwritten if worker else ())):
                data = logged.event.model_dump(mode="json", exclude_defaults=True, exclude=_BULKY)
                lines.append((logged.at, f"{run_id} #{logged.seq} {logged.event.kind} {data}"))
        lines.sort(key=lambda line: (line[0], line[1].startswith("world")))
        return "\n".join(
            [
                f"Seed {self._seed}: {what}",
                f"See it again: python checks/simulation.py --first {self._seed} --schedules 1",
                *(f"{at:8.3f} {text}" for at, text in lines),
            ]
        )


_BULKY = {"scope", "after", "found", "leaves", "diagnostics", "fingerprint", "ms"}
