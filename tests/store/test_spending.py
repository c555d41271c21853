from decimal import Decimal
from random import Random

import pytest

from sayso.audit.spent import Spent
from sayso.contracts.budget import Charge, Spend
from sayso.store import spending
from sayso.store.errors import OverBudget

pytestmark = pytest.mark.anyio


def charge(amount, seconds=100, max=None, account="a"):
    return Charge(budget="b", account=account, amount=amount, seconds=seconds, max=max)


async def test_a_total_is_right_as_time_windows_and_spends_change(store):
    rng, now, counted = Random(0), 1000, {}
    for _ in range(150):
        now += rng.randint(-2, 9)  # Replicas' clocks differ, and a reload may change the window.
        key, seconds = f"k{rng.randrange(40)}", rng.choice((20, 100))
        counted[key] = now, Decimal(rng.choice((0, rng.randrange(1, 500)))) / 10
        charges = (charge(counted[key][1], seconds),) if counted[key][1] else ()
        await store.spending.put(Spend(key, now, charges))
        expected = sum(amount for at, amount in counted.values() if at > now - 50)
        assert (await store.spending.balance(charge(0, 50), now)).used == expected


async def test_it_says_when_an_amount_will_fit_as_a_replay_does(store, monkeypatch):
    monkeypatch.setattr(spending, "_PAGE_ROWS", 2)
    in_memory = Spent()
    for key, at in enumerate([10, 10, 10, 20, 30]):
        await store.spending.put(spend := Spend(str(key), at, (charge(2),)))
        in_memory.record(spend)
    for wanted, frees_at in (0, None), (6, 110), (7, 120), (10, 130), (11, None):
        balance = await store.spending.balance(charge(wanted, max=10), 50)
        assert (balance.used, balance.frees_at) == (10, frees_at)
        assert in_memory.balance(charge(wanted, max=10), 50) == balance


async def test_a_write_that_one_budget_refuses_takes_from_none(store):
    with pytest.raises(OverBudget):
        await store.spending.put(Spend("k", 0, (charge(5, max=5), charge(5, max=4, account="z"))))
    assert (await store.spending.balance(charge(0), 0)).used == 0


async def test_a_check_reads_no_spend_that_stays_in_the_window(store, monkeypatch):
    read, total = [], spending._total
    monkeypatch.setattr(spending, "_total", lambda terms: read.append(len(terms)) or total(terms))
    for at in range(60):
        await store.spending.put(Spend(str(at), at, (charge(1, seconds=40, max=1000),)))
    assert ((await store.spending.balance(charge(0, 40), 59)).used, max(read)) == (40, 2)


async def test_only_what_no_window_can_reach_is_forgotten(store):
    year = 366 * 86_400
    for at in 0, year:
        await store.spending.put(Spend(str(at), at, (charge(1, year),)))
    await store.spending.forget_old(year * 1.5)
    assert (await store.spending.balance(charge(0, year * 2), year * 1.5)).used == 1
