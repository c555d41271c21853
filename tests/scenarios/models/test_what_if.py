import pytest

from sayso.audit.archive import open_archive
from sayso.audit.what_if import what_if
from sayso.config.loader import load_configuration
from tests.support.scripted_model import fenced

pytestmark = pytest.mark.anyio


async def test_a_changed_rule_stops_a_models_plan_with_no_model_configured(world, model):
    model.say("planner", fenced("bank.deposite(cents=7)"), fenced("bank.deposit(cents=7)"))
    async with world.serving() as ann:
        run = await ann.run(None, "save a little")
    now = load_configuration(world.settings.config)
    stricter = now.model_copy(update={"roles": {"customer": ("bank:read",)}, "models": {}})
    async with open_archive(world.settings) as archive:
        found = (await what_if(await archive.get(run["id"]), stricter)).differences
    assert [(each.kind, each.step, each.rule) for each in found] == [("stopped", "s1", "gates")]
    assert "bank:write" in found[0].why
