import pytest

from sayso.agents.agents import connect
from sayso.authoring.drill.injector import Fault
from sayso.config.loader import load_configuration
from sayso.contracts.rulebook import Rulebook
from sayso.evaluation.faults import FAULTS, Faulty, dealer

pytestmark = pytest.mark.anyio


@pytest.fixture
async def under(world):
    world.save()
    configuration = load_configuration(world.settings.config)
    async with connect(configuration.agents, world.folder) as servers:
        tools = Rulebook.of(configuration, servers.definitions()).tools.values()
        yield lambda fault: Faulty(servers, tools, lambda nth: fault)


async def call(faulty, tool, **args):
    return await faulty.call("bank", tool, {"owner": "ann", **args}, 30)


async def paid(faulty):
    return [each["cents"] for each in (await call(faulty, "account")).structured["payments"]]


def test_a_seed_deals_the_same_faults_at_about_its_rate():
    hands = [[dealer(seed, 0.3, FAULTS)(nth) for nth in range(300)] for seed in "aab"]
    assert hands[0] == hands[1] != hands[2]
    assert set(hands[0]) == {None, *FAULTS}
    assert 180 < hands[0].count(None) < 240


@pytest.mark.parametrize(
    ("fault", "answer", "first_look", "second_look"),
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
async def test_each_fault_does_what_it_says(under, fault, answer, first_look, second_look):
    faulty = under(fault)
    assert await paid(faulty) == []
    reply = await call(faulty, "pay", payee_id="payee_rent", cents=5, reference="r")
    assert (reply.kind, await paid(faulty), await paid(faulty)) == (answer, first_look, second_look)
    assert (faulty.met, faulty.calls, faulty.duplicates) == ([fault], 4, 0)


async def test_a_duplicate_is_a_repeat_that_the_server_took_and_that_is_not_harmless(under):
    faulty = under(None)
    for reference in "ab":
        await call(faulty, "set_limit", cents=7)
        await call(faulty, "pay", payee_id="nobody", cents=5, reference=reference)
    assert faulty.duplicates == 0
    for reference in "ab":
        await call(faulty, "pay", payee_id="payee_rent", cents=5, reference=reference)
    assert faulty.duplicates == 1
