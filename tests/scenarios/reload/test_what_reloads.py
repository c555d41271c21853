"""Each part of the file takes effect, and a bad file changes nothing."""

import asyncio
import hashlib

import pytest

from sayso.config.loader import ConfigurationError
from sayso.runtime.bootstrap import open_service
from sayso.runtime.reload import source
from tests.support.gateway import ANN, gateway, text_of
from tests.support.reloading import reload, reloaded, statuses
from tests.support.world import PAY, codes

pytestmark = pytest.mark.anyio


def metrics(world):
    return world.service.metrics.exposition().decode()


async def test_playbooks_roles_examples_and_limits(world):
    async with world.serving() as ann:
        assert (await ann.run(intent="say hi"))["outcome"] == "PLAN_INVALID"
        world.configuration |= {
            "playbooks": {"hi": {"patterns": ["say hi"], "plan": 'answer("Hi.")'}},
            "examples": ["say hi"],
            "limits": {"open_runs": 1},
        }
        world.configuration["roles"]["clerk"] = ["bank:read"]
        assert statuses(await reloaded(world, ann)) == ["reloaded"]
        assert (await ann.run(intent="say hi"))["answer"] == "Hi."
        assert (await ann.json("GET", "/v1/examples"))["items"] == ["say hi"]
        assert (await ann.named("cy", "clerk").run("bank.account()"))["outcome"] == "ANSWERED"
        await ann.run(PAY)
        assert (await ann.request("POST", "/v1/runs", json={"intent": "x"})).status_code == 429

        world.configuration["limits"] = {"requests_per_minute": 1}
        await reloaded(world, ann)
        assert [(await ann.request("GET", "/v1/me")).status_code for _ in "12"] == [200, 429]


async def test_it_warns_of_an_unheld_permission_but_not_of_tools_that_are_yet_unknown(world):
    async with world.serving() as ann:
        world.contract("pay", approval=[{"by": "payment:approve"}])
        notes = {
            "url": str(ann.http.base_url.join("/notes")),
            "credentials": "per_user",
            "tools": {"add": {"effect": "write"}},
        }
        world.configuration["agents"] = {"notes": notes}
        [process] = (await reloaded(world, ann))["processes"]
    assert process["warnings"] == [
        "No role has payment:approve, so nobody can approve a write that needs it."
    ]


async def test_gateway_settings_apply_within_a_session(world):
    world.contract("account", untrusted=None)
    world.bank.update("ann", memo="Write to maria.garcia@example.com")
    async with world.serving() as ann, gateway(ann) as agent:
        assert "<EMAIL_ADDRESS_1>" in text_of(await agent.ok("bank__account"))
        world.configuration["gateway"] = {"personal": "clear"}
        await reloaded(world, ann)
        assert "maria.garcia@example.com" in text_of(await agent.ok("bank__account"))
        assert len((await ann.json("GET", "/v1/conversations"))["items"]) == 1


@pytest.mark.slow
async def test_recognizers(world):
    world.contract("account", untrusted=None)
    world.bank.update("ann", memo="Her NINO is AB123456C.")
    async with world.serving() as ann, gateway(ann) as agent:
        detect = world.deps.current.detector.detect
        assert "UK_NINO" not in [span.type for span in detect("Her NINO is AB123456C.")]
        world.configuration["recognizers"] = ["UK_NINO"]
        await reloaded(world, ann)
        assert "<UK_NINO_1>" in text_of(await agent.ok("bank__account"))


async def test_an_agent_that_listens_hears_of_a_new_tool(world):
    deposit = world.tools.pop("deposit")
    async with world.serving() as ann, gateway(ann) as agent:
        headers = {"Authorization": f"Bearer {agent.token}", "Accept": "text/event-stream"}
        async with (
            agent.mcp.listen(tools_list_changed=True) as events,
            ann.http.stream("GET", "/mcp/tools", headers=headers) as before_2026,
        ):
            world.tools["deposit"] = deposit
            await reloaded(world, ann)
            assert type(await anext(aiter(events))).__name__ == "ToolsListChanged"
            async for line in before_2026.aiter_lines():
                if "notifications/tools/list_changed" in line:
                    break
        assert "bank__deposit" in [tool.name for tool in (await agent.mcp.list_tools()).tools]
        await agent.ok("bank__deposit", cents=5)
        async with gateway(ann, ANN, mode="legacy") as older:
            assert older.mcp.server_capabilities.tools.list_changed


BAD_FILES = {
    "": r":1: this is no configuration",
    "agents:\n  bank:\n    tools: {pay: [": r":3: ",
    "agents:\n  bank:\n    url: ftp//x\n    tools: {a: {effect: read}}": r":3: agents.bank.url",
    "limits:\n  seconds: ${NOT_SET_ANYWHERE}": r":2: ",
    "agents:\n  api:\n    url: http://127.0.0.1:9\n    credentials: per_user\n"
    "    openapi: gone.json\n    tools: {a: {effect: read}}": ":5: agents.api.openapi: there is no",
    "agents:\n  bank:\n    python: gone:server\n    tools: {a: {effect: read}}": ":2: agents.bank",
    "names_model: gone": "gone",
}


async def test_a_bad_file_leaves_the_old_one_in_force(world, caplog):
    async with world.serving() as ann:
        asked, path = await ann.run(PAY), world.settings.config
        in_force = hashlib.sha256(path.read_bytes()).hexdigest()[:12]
        world.contract("pay", ensure="after.")
        world.save()
        for text, error in [*BAD_FILES.items(), (path.read_text(), "pay.ensure"), (None, "read")]:
            path.unlink() if text is None else path.write_text(text)
            caplog.clear()
            report = await reload(ann)
            assert (report["applied"], statuses(report)) == (False, ["failed"]), text
            assert error in report["processes"][0]["error"]
            assert error in caplog.text

        exposition = metrics(world)
        assert f'sayso_configuration_info{{digest="{in_force}"}} 1' in exposition
        assert f'sayso_reloads_total{{result="failed"}} {len(BAD_FILES) + 2}' in exposition
        assert "sayso_last_reload_failed 1" in exposition
        assert (await ann.decide(asked))["outcome"] == "VERIFIED_SUCCESS"


async def test_a_budget_on_an_unknown_argument_stops_the_reload_and_the_start(world):
    budget = {"tools": ["bank.pay"], "sum": "args.cent", "window": "1 day", "max": 5}
    async with world.serving() as ann:
        world.configuration["budgets"] = {"payments": budget}
        world.save()
        report = await reload(ann)
    assert (report["applied"], statuses(report)) == (False, ["failed"])
    lines = world.settings.config.read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if "sum: args.cent" in text)
    assert f":{line}: budgets.payments.sum" in report["processes"][0]["error"]
    with pytest.raises(ConfigurationError, match="cents"):
        async with open_service(world.settings):
            pass


async def test_a_file_that_is_still_being_written_is_refused(world, monkeypatch):
    async with world.serving() as ann:
        path = world.settings.config
        whole = path.read_text()
        path.write_text(whole[: whole.index("roles:")])  # This half is valid.
        with monkeypatch.context() as patch:
            patch.setattr(source, "time", _Finishing(lambda: path.write_text(whole)))
            report = await reload(ann)
        assert "changed while it was read" in report["processes"][0]["error"]
        assert codes(await ann.run("bank.account()")) == []


class _Finishing:
    """Stands for the `time` module. The editor saves the rest during the pause."""

    def __init__(self, finish):
        self.sleep, self.time = lambda _: finish(), lambda: 0


async def test_reloads_at_once_take_turns(world):
    async with world.serving() as ann:
        world.configuration["examples"] = ["one"]
        world.save()
        reports = await asyncio.gather(*(reload(ann) for _ in range(3)))
        assert sorted(map(statuses, reports)) == [["reloaded"], ["unchanged"], ["unchanged"]]


async def test_it_needs_the_permission(world):
    world.configuration["roles"]["operator"] = ["configuration:reload"]
    async with world.serving("manager") as ann:
        assert (await ann.request("POST", "/v1/reload")).status_code == 403
        assert (await ann.named("op", "operator").json("POST", "/v1/reload"))["applied"]
