"""Approval rules with `count`, `distinct` and `expires`."""

import asyncio
import time

import pytest

from tests.support.world import PAY

pytestmark = pytest.mark.anyio

FINANCE, LEGAL = "payments:approve", "legal:approve"


@pytest.fixture
def rules(world):
    world.configuration["roles"] |= {"lawyer": [LEGAL]}
    return lambda *rules, **more: world.contract("pay", approval=list(rules), **more)


async def inbox(client):
    return [run["id"] for run in (await client.json("GET", "/v1/approvals"))["items"]]


def progress(run):
    return run["waiting"]["given"], run["waiting"]["needed"]


async def test_a_count_takes_that_many_different_people(world, rules):
    rules({"by": FINANCE, "count": 2})
    async with world.serving("manager") as ann:
        bo, cy = ann.named("bo", "manager"), ann.named("cy", "manager")
        first = await ann.run(PAY)
        assert progress(first) == (0, 2)
        assert (await ann.post_decision(first, "approve")).status_code == 403
        run = await bo.decide(first, note="Checked with bo@example.com")
        assert (progress(run), run["waiting"]["approved_by"]) == ((1, 2), ["bo"])
        assert (await inbox(bo), await inbox(cy)) == ([], [run["id"]])
        again = await ann.named("bo", "manager", "lawyer").post_decision(run, "approve")
        assert (again.status_code, "already said yes" in again.text) == (409, True)
        assert len(world.bank.calls("pay")) == 0
        run = await cy.decide(first)  # The card that was opened before the first yes still holds.
        assert (run["outcome"], len(world.bank.calls("pay"))) == ("VERIFIED_SUCCESS", 1)
        assert [(d["by"], d["action"], d["kind"], d["steps"]) for d in run["decisions"]] == [
            (name, "approve", "approval", ["s1"]) for name in ("bo", "cy")
        ]
        assert run["decisions"][0]["note"] == "Checked with <EMAIL_ADDRESS_1>"
        assert (await ann.get(run))["decisions"][0]["note"] == "Checked with bo@example.com"


async def test_clicks_at_once_count_once_for_each_person(world, rules):
    rules({"by": FINANCE, "count": 3})
    async with world.serving() as ann:
        run = await ann.run(PAY)
        clicks = (ann.named(n, "manager").post_decision(run, "approve") for n in "bbcbc")
        statuses = sorted(each.status_code for each in await asyncio.gather(*clicks))
        assert statuses == [200, 200, 409, 409, 409]
        assert (progress(await ann.settled(run)), len(world.bank.calls("pay"))) == ((2, 3), 0)


@pytest.mark.parametrize("who", ["bo", "cy"])
async def test_one_rejection_ends_it_even_from_someone_who_said_yes(world, rules, who):
    rules({"by": FINANCE, "count": 2})
    async with world.serving() as ann:
        run = await ann.named("bo", "manager").decide(await ann.run(PAY))
        run = await ann.named(who, "manager").decide(run, "reject")
    assert (run["outcome"], len(world.bank.calls("pay"))) == ("REJECTED", 0)


async def test_a_changed_write_voids_the_yeses_so_far(world, rules):
    rules({"by": FINANCE, "count": 2}, summary='f"Pay from {before.balance_cents}"')
    async with world.serving() as ann:
        bo, cy = ann.named("bo", "manager"), ann.named("cy", "manager")
        half = await bo.decide(await ann.run(PAY))
        await ann.run("bank.deposit(cents=5)")
        run = await cy.decide(half)
        assert (progress(run), await inbox(bo)) == ((0, 2), [run["id"]])
        assert (await bo.post_decision(half, "approve")).status_code == 409
    assert len(world.bank.calls("pay")) == 0


@pytest.mark.parametrize("other_role", ["manager", "lawyer"])
async def test_someone_with_both_permissions_leaves_either_rule_to_the_next(
    world, rules, other_role
):
    rules({"by": FINANCE}, {"by": LEGAL, "distinct": True})
    async with world.serving() as ann:
        both, other = ann.named("bo", "manager", "lawyer"), ann.named("cy", other_role)
        run = await both.decide(await ann.run(PAY))
        assert (progress(run), await inbox(both), await inbox(other)) == ((1, 2), [], [run["id"]])
        assert (await both.post_decision(run, "approve")).status_code == 409
        assert (await other.decide(run))["outcome"] == "VERIFIED_SUCCESS"


async def test_two_people_with_one_permission_do_not_stand_for_the_other(world, rules):
    rules({"by": FINANCE}, {"by": LEGAL, "distinct": True})
    async with world.serving() as ann:
        run = await ann.named("bo", "manager").decide(await ann.run(PAY))
        cy = ann.named("cy", "manager")
        assert (await inbox(cy), (await cy.post_decision(run, "approve")).status_code) == ([], 403)
        assert (await ann.named("di", "lawyer").decide(run))["outcome"] == "VERIFIED_SUCCESS"


async def test_two_equal_distinct_rules_need_two_people(world, rules):
    rules({}, *[{"by": FINANCE, "distinct": True}] * 2)
    async with world.serving() as ann:
        run = await ann.named("bo", "manager").decide(await ann.decide(await ann.run(PAY)))
        assert progress(run) == (1, 2)


async def test_expires_ends_the_wait(world, rules):
    rules({"by": FINANCE, "expires": "0.05 seconds"})
    async with world.serving() as ann:
        assert (await ann.finished(await ann.start(PAY)))["outcome"] == "EXPIRED"


async def test_a_stale_yes_is_asked_for_again_and_the_others_are_kept(world, rules, monkeypatch):
    rules({"expires": "10 minutes"}, {"by": FINANCE})
    async with world.serving() as ann:
        run = await ann.decide(await ann.run(PAY))
        wall = world.deps.clock.wall
        monkeypatch.setattr(world.deps.clock, "wall", lambda: wall() + 601)
        run = await ann.named("bo", "manager").decide(run)
        assert (run["waiting"]["by"], len(world.bank.calls("pay"))) == (None, 0)
        assert (await ann.decide(run))["outcome"] == "VERIFIED_SUCCESS"


@pytest.mark.parametrize(("seconds", "sends"), [(0, 2), (601, 1)])
async def test_a_lost_write_is_resent_only_while_its_yes_lasts(world, monkeypatch, seconds, sends):
    world.contract("set_limit", approval=[{"expires": "10 minutes"}])
    world.configuration["limits"] = {"seconds": 3600}
    world.bank.arm("set_limit", "malformed")

    def pass_time(moment, logged):
        if getattr(logged.event, "reply", None) in ("lost", "invalid"):
            monkeypatch.setattr(world.deps.clock, "wall", lambda: time.time() + seconds)

    async with world.serving(watch=pass_time) as ann:
        await ann.decide(await ann.run("bank.set_limit(cents=5)"))
        assert len(world.bank.calls("set_limit")) == sends
