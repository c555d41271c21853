from collections import Counter

import pytest

from tests.simulation import coverage
from tests.simulation.schedule import Schedule, simulate


def test_no_schedule_of_a_few_breaks_a_guarantee():
    _, broken = simulate(range(2000, 2150))
    assert not broken, f"Seeds {[each.seed for each in broken]}\n{broken[0].account}"


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_no_schedule_breaks_a_guarantee_and_together_they_reach_everything():
    seen, broken = simulate(range(2000))
    print(coverage.report(seen))
    assert not broken, f"Seeds {[each.seed for each in broken]}\n{broken[0].account}"
    assert coverage.never_reached(seen) == []


def test_a_seed_fixes_its_schedule():
    def account(seed):
        schedule = Schedule(seed, Counter())
        schedule.play()
        return schedule.account("")

    assert [account(seed) for seed in range(10)] == [account(seed) for seed in range(10)]


def test_too_few_schedules_leave_gaps_that_are_named():
    seen, _ = simulate(range(1))
    assert any(gap.startswith("outcome: ") for gap in coverage.never_reached(seen))
