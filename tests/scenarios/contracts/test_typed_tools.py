"""`wraps`, `params` and `send`, and a server that needs `error_when`."""

import pytest
from fastapi import Body, FastAPI

from sayso.authoring.check.contract_check import check_contracts
from sayso.authoring.drill.drill import drill
from tests.support import database_server as db
from tests.support.gateway import gateway, text_of
from tests.support.scripted_model import fenced, scripted_model
from tests.support.world import codes, listening

pytestmark = pytest.mark.anyio

AWKWARD = "x'; DROP TABLE pets; -- \\"


async def test_the_approver_sees_the_typed_call_and_text_stays_text(world):
    db.add_to(world, rename={"approval": [{}]})
    async with world.serving() as ann:
        run = await ann.run(f"db.rename(id=1, name={AWKWARD!r})")
        [step] = run["waiting"]["steps"]
        assert (step["tool"], step["args"]) == ("db.rename", {"id": 1, "name": AWKWARD})
        assert (await ann.decide(run))["outcome"] == "VERIFIED_SUCCESS"
    assert db.names() == [AWKWARD, "Spot"]


async def test_a_whole_number_is_sent_as_an_integer_however_it_was_written(world):
    db.add_to(world)
    async with world.serving() as ann, gateway(ann) as agent:
        result = await agent.call("db__rename", id=1.0, name="Max")
        assert not result.is_error, text_of(result)
    assert db.updates() == ["UPDATE pets SET name = 'Max' WHERE id = 1"]


async def test_bad_arguments_are_refused_before_anything_is_sent(world):
    db.add_to(world)
    calls = {
        'rename(id="1 OR 1", name="a")': "needs int",
        'get_name(id=1, table="pets; --")': "table",
        "rename(id=1)": "needs the argument name",
        'rename(id=1, name="a", query="DELETE FROM pets")': "has no argument query",
        'rename(id=1, name="a\\x00")': "NUL",
    }
    async with world.serving() as ann:
        for call, cause in calls.items():
            run = await ann.run(f"db.{call}")
            assert (run["outcome"], cause in run["answer"]) == ("PLAN_INVALID", True), run["answer"]
    assert db.queries == []


@pytest.mark.parametrize("listed", [{}, {"execute": {"effect": "read"}}])
@pytest.mark.slow
async def test_the_wrapped_tool_is_offered_to_nobody(world, listed):
    by_contract = {"rename": {"before": 'db.execute(query="SELECT 1")', "undo": None}}
    db.add_to(world, **listed, **(by_contract if listed else {}))
    async with scripted_model() as model:
        world.configuration["models"] = {"planner": {"name": "openai:planner", "url": model.url}}
        model.say("planner", fenced('db.rename(id=1, name="Max")'))
        async with world.serving() as ann, gateway(ann) as agent, gateway(ann, path="/mcp") as mcp:
            assert (await ann.run(intent="call it Max"))["outcome"] == "VERIFIED_SUCCESS"
            offers = [
                model.asked("planner")[0].text,
                str(await agent.mcp.list_tools()),
                text_of(await mcp.call("list_tools")),
            ]
            for offer in offers:
                assert "rename" in offer
                assert not any(word in offer for word in ("db.execute", "db__execute", "any SQL"))
            assert codes(await ann.run('db.execute(query="DELETE FROM pets")')) == ["unknown_tool"]
    assert db.names() == ["Max", "Spot"]


async def test_an_error_in_ordinary_text_is_an_error(world):
    db.add_to(world)
    async with world.serving() as ann, gateway(ann) as agent:
        run = await ann.run('answer(str(attempt(db.get_name(id=1, table="gone"))))')
        assert run["answer"] == "None"
        run = await ann.run('db.rename(id=1, name="Spot")')
        assert (run["outcome"], run["failure_class"]) == ("VERIFIED_FAILURE", "write_failed")
        assert "UNIQUE constraint" in run["answer"]
        read = await agent.error("FAILED", "db__get_name", id=1, table="gone")
        assert "no such table" in text_of(read)
        write = await agent.error("FAILED", "db__rename", id=1, name="Spot")
        assert "UNIQUE constraint" in text_of(write)


async def test_error_when_can_read_json_and_never_passes_what_it_cannot_judge(world):
    world.contract("account", error_when="result.balance_cents > 0")
    world.contract(
        "deposit", before=None, after=None, ensure=None, settle=None, error_when="result.nope"
    )
    async with world.serving() as ann:
        assert (await ann.run("bank.account()"))["failure_class"] == "tool_error"
        run = await ann.run("bank.deposit(cents=1)")
    assert "error_when cannot be evaluated" in run["waiting"]["steps"][0]["reasons"][0]


@pytest.mark.slow
async def test_a_rest_operation_can_be_wrapped_too(world):
    app = FastAPI()

    @app.post("/run", operation_id="run")
    def run(query: str = Body(embed=True)):
        return {"output": db.execute(query)}

    db.add_to(world)
    rest = {"wraps": "run", "error_when": '"Database error" in result.output'}
    tools = {name: contract | rest for name, contract in db.TOOLS.items()}
    tools["get_name"]["parse"] = "literal(json(text).output)[0][0]"
    async with listening(app) as url:
        agent = {"openapi": f"{url}/openapi.json", "url": url, "trusted": True, "tools": tools}
        world.configuration["agents"] = {"db": agent}
        async with world.serving() as ann:
            runs = [await ann.run(f"db.rename(id={n}, name={AWKWARD!r})") for n in (1, 2)]
    assert [run["outcome"] for run in runs] == ["VERIFIED_SUCCESS", "VERIFIED_FAILURE"]
    assert db.names() == [AWKWARD, "Spot"]


async def test_an_auditor_does_not_see_a_personal_argument_that_an_error_quotes(world):
    broken = {"query": "f\"UPDATE pets SET name = 1 {sql(args.name, 'sqlite')}\""}
    db.add_to(world, rename={"send": broken, "accepts_personal": ["name"]})
    async with world.serving() as ann:
        run = await ann.run('db.rename(id=1, name="Zebedee O\'Quirke")')
        seen = str(await ann.named("al", "auditor").events(run))
    assert "Quirke" in run["answer"]
    assert "db.rename" in seen
    assert "Quirke" not in seen


async def test_an_agents_retry_is_not_a_second_write(world):
    db.add_to(world)
    async with world.serving() as ann, gateway(ann) as agent:
        await agent.ok("db__rename", id=1, name="Max")
        await agent.error("ALREADY DONE", "db__rename", id=1, name="Max")
        await agent.error("NOT DONE", "db__rename", id="1; --", name="Max")
    assert len(db.updates()) == 1


async def test_the_data_folder_is_looked_for_in_what_is_really_sent(world):
    query = f"f\"ATTACH {{sql('{world.settings.data_dir}/' + args.name, 'sqlite')}} AS other\""
    db.add_to(world, rename={"send": {"query": query}, "approval": [{}]})
    async with world.serving() as ann:
        run = await ann.run('db.rename(id=1, name="copy.db")')
    assert "names Sayso's own data folder" in run["answer"]
    assert db.queries == []


@pytest.mark.slow
async def test_the_pin_is_that_of_the_wrapped_tool(world):
    db.add_to(world)
    world.save()
    report = await check_contracts(world.settings.config, 30)
    assert "db" not in report.unlisted
    db.add_to(world, get_name={"pin": report.unpinned["db.rename"]}, rename={"pin": "old"})
    async with world.serving() as ann:
        assert (await ann.run("answer(db.get_name(id=1))"))["answer"] == "Rex"
        assert codes(await ann.run('db.rename(id=1, name="Max")')) == ["tool_changed"]


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        ({}, None),
        ({"query": "f\"UPDATE pets SET name = '{args.name}'\""}, "the text name goes into a query"),
        ({"query": '"DELETE FROM pets WHERE name = " + args.name.strip()'}, "the text name goes"),
        ({"query": "f\"CALL f({','.join(n for n in args.name.split())})\""}, "the text name goes"),
        ({"query": "f\"CALL f({','.join(sql(n, 'mysql') for n in args.name.split())})\""}, None),
        ({"query": "f'''CALL f('{sql(args.name, \"mysql\")}')'''"}, "quotes around sql()"),
        ({"query": "f\"SELECT 1 {'DESC' if args.name == 'down' else 'ASC'}\""}, None),
        ({"query": "str(args.nmae)"}, "There is no field nmae"),
        ({"query": "sql(args.id, 'oracle')"}, "does not know this dialect"),
        ({"query": '""', "limit": "1"}, "execute has no argument limit"),
    ],
)
@pytest.mark.slow
async def test_contracts_check_reads_what_is_sent(world, change, finding):
    db.add_to(world, rename={"send": change} if change else {})
    world.save()
    report = await check_contracts(world.settings.config, 30)
    found = [each.message for each in report.findings if each.place.startswith("agents.db")]
    assert [finding in message for message in found] == [True] * bool(finding), found


@pytest.mark.slow
async def test_a_drill_tells_the_write_from_the_reads_of_the_same_tool(world):
    db.add_to(world)
    world.save()
    report = await drill(world.settings.config, 'db.rename(id=1, name="Max")')
    assert (report.counts["missed"], report.counts["caught"] >= 8) == (0, True), report.counts
    assert db.names() == ["Rex", "Spot"]
