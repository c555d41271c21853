"""Whatever runs the simulation makes, `?at=` and the stream can show each of their positions."""

from collections import Counter

import pytest

from sayso.contracts.roles import User
from sayso.core.fold import apply, fold
from sayso.views.events import event_view
from sayso.views.run import run_view
from sayso.views.viewer import Viewer
from tests.simulation.editions import RULEBOOKS
from tests.simulation.schedule import Schedule


@pytest.mark.slow
def test_every_position_is_shown_to_the_requester_an_approver_and_an_auditor():
    kinds, rulebooks = set(), list(RULEBOOKS.values())
    others = User(id="approver", roles=tuple(rulebooks[0].roles)), User(id="auditor")
    for seed in range(100):
        (schedule := Schedule(seed, Counter())).play()
        for journal in filter(None, schedule._journals.values()):
            run = fold(journal[:1])
            users = run.start.user, *others
            viewers = [Viewer(user, rulebooks[0], journal, rulebooks) for user in users]
            for logged in journal:
                if logged.seq > 1:
                    apply(run, logged)
                for viewer in viewers:
                    run_view(run, viewer).model_dump_json()
                    kinds.add(event_view(run, logged, viewer).event)
    assert kinds >= {"undo", "reused", "withdrawn", "resumed", "cancel", "decision", "recovery"}
