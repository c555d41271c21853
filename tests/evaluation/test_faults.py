import pytest

from sayso.agents.agents import connect
from sayso.authoring.drill.injector import Fault
from sayso.config.loader import load_configuration
from sayso.contracts.rulebook import Rulebook
from sayso.evaluation.faults import FAULTS, FaultyServers, make_schedule

pytestmark = pytest.mark.anyio


@pytest.fixture
async def with_fault(world):
    world.save()
    configuration = load_configuration(world.settings.config)
    async with connect(configuration.agents, world.folder) as servers:
        tools = Rulebook.of(configuration, servers.definitions()).tools.values()
        yield lambda fault: FaultyServers(servers, tools, lambda nth: fault)


async def call(servers, tool, **args):
    return await servers.call("bank", tool, {"owner": "ann", **args}, 30)


async def paid(servers):
    return [each["cents"] for each in (await call(servers, "account")).structured["payments"]]


def test_a_seed_gives_the_same_faults_at_about_its_rate():
    schedules = [[make_schedule(seed, 0.3, FAULTS)(nth) for nth in range(300)] for seed in "aab"]
    assert schedules[0] == schedules[1] != schedules[2]
    assert set(schedules[0]) == {None, *FAULTS}
    assert 180 < schedules[0].count(None) < 240


@pytest.mark.parametrize(
    ("fault", "answer", "first_read", "second_read"),
    [
        (Fault.DROPPED, "ok", [], []),
        (Fault.LOST, "lost", [5], [5]),
        (Fault.LATE, "lost", [], [5]),
        (Fault.ERROR, "error", [5], [5]),
        (Fault.CHANGED, "ok", [6], [6]),
        (Fault.MALFORMED, "ok", [5], [5]),
        (Fault.STALE, "ok", [], [5]),
    ],
)
async def test_each_fault_does_what_it_says(with_fault, fault, answer, first_read, second_read):
    servers = with_fault(fault)
    assert await paid(servers) == []
    reply = await call(servers, "pay", payee_id="payee_rent", cents=5, reference="r")
    assert (reply.kind, await paid(servers), await paid(servers)) == (
        answer,
        first_read,
        second_read,
    )
    assert (servers.applied_faults, servers.calls, servers.duplicates) == ([fault], 4, 0)


async def test_a_duplicate_is_a_repeat_that_the_server_took_and_that_is_not_harmless(with_fault):
    servers = with_fault(None)
    for reference in "ab":
        await call(servers, "set_limit", cents=7)
        await call(servers, "pay", payee_id="nobody", cents=5, reference=reference)
    assert servers.duplicates == 0
    for reference in "ab":
        await call(servers, "pay", payee_id="payee_rent", cents=5, reference=reference)
    assert servers.duplicates == 1
