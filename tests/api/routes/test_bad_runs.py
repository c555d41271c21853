"""A damaged run does not break a list, an inbox or the export."""

import sqlite3
from contextlib import closing

import pytest

from sayso.audit import export
from sayso.contracts.configuration import Goal
from sayso.contracts.roles import User
from sayso.core.request import Request
from sayso.store.records import Entry, RunIndexFields
from tests.support.world import INTENT

pytestmark = pytest.mark.anyio

LARGE_PAYMENT = 'bank.pay(payee_id="payee_rent", cents=60000)'


async def waiting_for_manager(ann, run):
    run = await ann.settled(run)
    return run if run["waiting"]["by"] else await ann.decide(run)


async def listed(client, path):
    return [each["id"] for each in (await client.json("GET", path))["items"]]


async def exported(world):
    rows = [row async for row in export.audit_rows(world.deps.store, None, None, None)]
    assert all(export.json_line(row).encode() and export.csv_line(row).encode() for row in rows)
    return rows


async def test_a_run_that_was_stored_with_lone_surrogates_is_shown_and_decided(world):
    """The API refuses such text, so the run is started through the service."""
    user = User(id="ann", roles=("customer",), claims={"\udc00": float("nan")})
    request = Request(intent=INTENT, plan=LARGE_PAYMENT, goal=Goal(constraints=("a\ud83d",)))
    async with world.serving() as ann:
        manager, auditor = ann.named("bo", "manager"), ann.named("al", "auditor")
        run = await waiting_for_manager(ann, {"id": (await world.service.start(user, request)).id})
        assert run["goal"]["constraints"] == ["a\ufffd"]
        assert await listed(manager, "/v1/approvals") == [run["id"]]
        assert await listed(auditor, "/v1/runs") == await listed(ann, "/v1/runs") == [run["id"]]
        assert (await ann.json("GET", "/v1/conversations"))["items"][0]["title"] == INTENT
        await manager.post_decision(run, "approve")
        assert (await auditor.finished(run))["outcome"] == "VERIFIED_SUCCESS"
        assert (await exported(world))[-1].result == "VERIFIED_SUCCESS"


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        ("of_a_later_version", {}),
        ("token", {"text": ["a canary"]}),
        ("tool_result", {"step": "s", "id": "a canary", "reply": "ok", "ms": 1}),
    ],
)
async def test_a_run_that_cannot_be_read_is_logged_and_hides_no_other(world, caplog, kind, data):
    async with world.serving() as ann:
        manager, auditor = ann.named("bo", "manager"), ann.named("al", "auditor")
        good = await waiting_for_manager(ann, await ann.start(LARGE_PAYMENT))
        bad = await waiting_for_manager(ann, await ann.start(LARGE_PAYMENT))
        fields = RunIndexFields("waiting", approver="payments:approve")
        entry = Entry(bad["seq"] + 1, 0, kind, data)
        await world.deps.store.journal.append(bad["id"], [entry], fields)
        for client, path in (manager, "/v1/approvals"), (auditor, "/v1/runs"), (ann, "/v1/runs"):
            caplog.clear()
            assert await listed(client, path) == [good["id"]]
            assert bad["id"] in caplog.text
            assert "canary" not in caplog.text
        assert len(await listed(ann, "/v1/conversations")) == 2
        rows = await exported(world)
    assert [row.event for row in rows if row.run_id == bad["id"]] == ["damaged"]
    assert "waiting" in [row.event for row in rows if row.run_id == good["id"]]


@pytest.mark.sqlite
async def test_an_edited_status_does_not_keep_a_finished_run_from_erasure(world):
    async with world.serving() as ann:
        await ann.run("answer(1)")
        with closing(sqlite3.connect(world.settings.data_dir / "sayso.db")) as db, db:
            db.execute("UPDATE runs SET status = 'waiting'")
        assert (await ann.request("DELETE", "/v1/me/data")).status_code == 204
        assert await listed(ann, "/v1/runs") == []
