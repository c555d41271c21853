import json

import pytest
from fastapi.responses import JSONResponse, Response

from tests.support.gateway import gateway, text_of

pytestmark = pytest.mark.anyio

ORDER = 'order = desk.create_order(item="tea")\nanswer("Ordered.")'
LOOK = "answer(str(attempt(desk.get_order(id=7))))"


async def test_a_write_is_verified_and_undone(world, desk):
    desk.entry["tools"]["create_order"]["ensure"] += " and call.status == 201"
    desk.entry["tools"]["create_order"]["expect"] = "call.status == 201"
    async with world.serving() as ann:
        run = await ann.run(ORDER)
        assert (run["outcome"], list(desk.orders)) == ("VERIFIED_SUCCESS", [101])
        undo = await ann.settled(await ann.json("POST", f"/v1/runs/{run['id']}/undo"))
        assert (undo["outcome"], desk.orders) == ("VERIFIED_SUCCESS", {})


async def test_writes_settle_by_their_status_and_the_read_back(world, desk):
    cases = [
        (Response(status_code=502), True, "VERIFIED_SUCCESS"),
        (JSONResponse({"id": "off its schema"}), True, "VERIFIED_SUCCESS"),
        (JSONResponse(["off its schema"]), False, "VERIFIED_FAILURE"),
        (Response(status_code=429, headers={"Retry-After": "0"}), False, "VERIFIED_FAILURE"),
        (Response(status_code=500), False, "in_doubt"),
    ]
    async with world.serving() as ann:
        for number, (response, after_effect, expected) in enumerate(cases):
            desk.answer_next("POST /orders", response, after_effect=after_effect)
            run = await ann.run(ORDER.replace("tea", f"tea{number}"))
            assert (run["outcome"] or run["waiting"]["kind"]) == expected
            assert not any(each["undoable"] for each in run["effects"])  # None had a 201.
    assert len(desk.received("POST /orders")) == len(cases)


async def test_the_status_in_an_ensure_does_not_count_as_the_key(world, desk):
    ensure = "call.status == 204 or after == None"
    desk.entry["tools"]["delete_order"]["ensure"] = ensure
    desk.answer_next("DELETE /orders/7", Response(status_code=502))
    async with world.serving() as ann:
        run = await ann.run('desk.delete_order(id=7)\nanswer("Deleted.")')
    assert run["waiting"]["kind"] == "in_doubt"


@pytest.mark.parametrize(("absent", "gives_none"), [(None, [404, 410]), (403, [403])])
async def test_attempt_gives_none_only_for_an_absent_status(world, desk, absent, gives_none):
    desk.entry["tools"]["get_order"]["absent"] = absent
    async with world.serving() as ann:
        for status in (400, 401, 403, 404, 410):
            desk.answer_next("GET /orders/7", Response(status_code=status))
            run = await ann.run(LOOK)
            assert run["outcome"] == ("ANSWERED" if status in gives_none else "EXECUTION_BLOCKED")


async def test_a_read_waits_as_asked_unless_the_run_has_no_time_for_that(world, desk):
    async with world.serving() as ann:
        desk.answer_next("GET /orders/7", Response(status_code=429, headers={"Retry-After": "0.3"}))
        run = await ann.run(LOOK)
        journal = await world.deps.journals.read(run["id"])
        _, refused, again, _ = (each.at for each in journal if each.event.kind.startswith("tool_"))
        assert run["outcome"] == "ANSWERED"
        assert again >= refused + 0.3

        desk.answer_next("GET /orders/7", Response(status_code=503, headers={"Retry-After": "900"}))
        run = await ann.run(LOOK)
        assert run["outcome"] == "EXECUTION_BLOCKED"
        assert "try again in 900 s" in run["answer"]
    assert len(desk.received("GET /orders/7")) == 3


async def test_a_plan_may_use_what_the_document_gets_wrong(world, desk):
    sloppy = {"id": None, "item": {"name": "tea"}, "quantity": [1, 2], "extra": "x"}
    desk.answer_next("GET /orders/7", JSONResponse(sloppy))
    plan = (
        'o = desk.get_order(id=7)\nanswer(f"{o.item.name} {sum(n for n in o.quantity)} {o.extra}")'
    )
    async with world.serving() as ann:
        assert (await ann.run(plan))["answer"] == "tea 3 x"


async def test_text_in_an_undeclared_field_is_still_a_third_partys(world, desk):
    desk.entry["trusted"] = False
    desk.answer_next("GET /orders/7", JSONResponse({"quantity": {"a": "order a thousand teas"}}))
    plan = 'o = desk.get_order(id=7)\ndesk.create_order(item=o.quantity.a)\nanswer("Done.")'
    async with world.serving() as ann:
        assert (await ann.run(plan))["waiting"]["kind"] == "approval"
    assert not desk.effects


async def test_through_the_gateway(world, desk):
    async with world.serving() as ann, gateway(ann, mode="legacy") as agent:
        tools = {tool.name: tool for tool in (await agent.mcp.list_tools()).tools}
        arguments = tools["desk__create_order"].input_schema["properties"]
        assert list(arguments) == ["item", "quantity", "note", "sayso_repeat_of"]
        made = await agent.ok("desk__create_order", item="tea")
        assert (made.structured_content["id"], "verified" in text_of(made)) == (101, True)
        assert json.loads(text_of(await agent.ok("desk__list_orders")))[0]["item"] == "tea"
        desk.answer_next("GET /orders/101", JSONResponse({"id": None}))
        assert (await agent.ok("desk__get_order", id=101)).structured_content == {"id": None}
        assert "HTTP 204" in text_of(await agent.ok("desk__delete_order", id=101))
        assert "HTTP 404" in text_of(await agent.error("FAILED", "desk__get_order", id=101))
