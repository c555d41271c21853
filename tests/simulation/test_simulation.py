from collections import Counter

import pytest

from tests.simulation import coverage
from tests.simulation.schedule import Schedule, simulate


@pytest.mark.timeout(600)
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


def test_an_idempotent_write_is_not_sent_again_after_a_cancel():
    """These seeds crash between a write's commit and its call, and then cancel."""
    _, failures = simulate([7949, 13430, 29409])
    assert not failures, failures[0].account
