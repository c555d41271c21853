"""What operators run and see: checks, drills, evaluations and the agents page."""

import pytest
import yaml

from sayso.authoring.check.contract_check import check_contracts
from sayso.authoring.drill.drill import drill
from sayso.evaluation.evaluation import evaluate
from sayso.runtime.bootstrap import configuration_of
from tests.support.scripted_model import fenced, scripted_model

pytestmark = pytest.mark.anyio

ORDER = 'desk.create_order(item="tea", quantity=2)'


async def test_contracts_check_warns_of_a_field_that_the_document_lacks(world, desk):
    tools = desk.entry["tools"]
    tools["create_order"]["ensure"] = "any(o.itme == args.item for o in after)"
    tools["delete_order"]["require"] = "call.status == 204"
    world.save()
    report = await check_contracts(world.settings.config, 30)
    assert [(each.severity, each.message) for each in report.findings if "desk" in each.place] == [
        ("warning", "by the service's document: There is no field itme."),
        ("error", "There is no field status."),
    ]


async def test_the_pin_that_a_check_offers_is_the_one_that_is_served(world, desk):
    world.save()
    pins = (await check_contracts(world.settings.config, 30)).unpinned
    desk.entry["tools"]["create_order"]["pin"] = pins["desk.create_order"]
    desk.entry["tools"]["get_order"]["pin"] = pins["desk.delete_order"]
    async with world.serving() as ann:
        [_, agent] = (await ann.json("GET", "/v1/agents"))["items"]
    statuses = {tool["name"]: tool["status"] for tool in agent["tools"]}
    assert agent["up"]
    assert (statuses["desk.create_order"], statuses["desk.get_order"]) == ("ready", "changed")


@pytest.mark.slow
async def test_a_drill_catches_every_fault(world, desk):
    desk.entry["tools"]["create_order"] |= {
        "settle": 0.3,
        "undo": "desk.delete_order(id=result.id)",
    }
    world.save()
    report = await drill(world.settings.config, ORDER)
    assert len(report.trials) == 10
    assert {each.result for each in report.trials} == {"caught"}
    assert not desk.orders


@pytest.mark.slow
async def test_an_evaluation_sees_a_dropped_write(world, desk):
    task = {"intent": "Order tea", "check": 'check(desk.list_orders(), "it is ordered")'}
    reset = "for o in desk.list_orders():\n    desk.delete_order(id=o.id)"
    (path := world.folder / "tasks.yaml").write_text(
        yaml.dump({"reset": reset, "tasks": {"t": task}})
    )
    async with scripted_model() as model:
        world.configuration["models"] = {
            role: {"name": f"openai:{role}", "url": model.url} for role in ("planner", "critic")
        }
        world.save()
        model.say("planner", *[fenced(f'{ORDER}\nanswer("Ordered.")')] * 2)
        model.say("critic", '{"findings": []}')
        report = await evaluate(
            configuration_of(world.settings),
            world.folder,
            path,
            architectures=["one_shot", "verifier"],
            faults=["dropped"],
            fault_rate=1,
        )
    assert [report.figures[name].false_successes for name in ("one_shot", "verifier")] == [1, 0]
