import pytest

from sayso.contracts.messages import ToolReply
from sayso.contracts.roles import User

pytestmark = pytest.mark.anyio

MANAGER = User(id="max", roles=("manager",))
WORDS = "OUT-101 OUT-108 WELCOME5 TRAIL15 ORD-1001"
SETUP = [
    ("cart", "add_item", {"product_id": "OUT-101"}),
    ("cart", "checkout", {"address": "1 High St", "reference": "first"}),
    ("cart", "add_item", {"product_id": "OUT-101"}),
    ("cart", "checkout", {"address": "1 High St", "reference": "second"}),
    ("cart", "add_item", {"product_id": "OUT-101", "quantity": 2}),
    ("offers", "apply_offer", {"code": "WELCOME5"}),
]

# Each write, and the ways in which a server might do something other than what it was sent.
WRITES = {
    'cart.add_item(product_id="OUT-101", quantity=2)': [
        {"quantity": 3},
        {"product_id": "OUT-108"},
        {"user_id": "bob"},
    ],
    'cart.set_quantity(product_id="OUT-101", quantity=1)': [
        {"quantity": 0},
        {"product_id": "OUT-108"},
    ],
    'cart.checkout(address="2 Low St")': [{"address": "3 Low St"}, {"reference": "other"}],
    'cart.cancel_order(order_id="ORD-1001")': [{"order_id": "ORD-1002"}],
    'offers.apply_offer(code="trail15")': [{"code": "SAVE10"}],
    'offers.remove_offer(code="WELCOME5")': [{"user_id": "bob"}],
    'offers.create_offer(code="new", description="New", percent_off=5, expires_on="2999-01-01")': [
        {"percent_off": 50},
        {"expires_on": None},
        {"category": "Books"},
    ],
    'offers.withdraw_offer(code="TRAIL15")': [{"code": "SAVE10"}],
}


@pytest.fixture
async def busy(shop):
    """A manager with two orders, a filled cart and an offer on it."""
    shop.user = MANAGER
    for agent, tool, args in SETUP:
        assert (
            await shop.proxy.call(agent, tool, {"user_id": MANAGER.id, **args}, 30)
        ).kind == "ok"
    return shop


def tool_of(call):
    return call.partition("(")[0]


def test_every_write_is_tried_here(configuration):
    assert set(map(tool_of, WRITES)) == {
        f"{name}.{tool}"
        for name, agent in configuration.agents.items()
        for tool, contract in agent.tools.items()
        if contract.effect == "write"
    }


@pytest.mark.parametrize("call", WRITES, ids=tool_of)
async def test_a_made_up_ok_fails_and_a_lost_answer_passes(busy, call):
    async def do_nothing(send):
        order = (await busy.read("list_orders"))["orders"][0]
        offers = await busy.proxy.agents.call("offers", "list_all_offers", {}, 30)
        plausible = offers.structured["offers"][0] | await busy.read("get_cart") | order
        return ToolReply("ok", structured=plausible)

    async def lose_the_answer(send):
        await send()
        return ToolReply("lost", "the connection closed")

    for fault, outcome in [(do_nothing, "VERIFIED_FAILURE"), (lose_the_answer, "VERIFIED_SUCCESS")]:
        busy.proxy.faults[tool_of(call)] = fault
        assert (await busy.do(WORDS, plan=call)).outcome == outcome


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "change"),
    [
        pytest.param(call, change, id=f"{tool_of(call)}-{next(iter(change))}")
        for call, changes in WRITES.items()
        for change in changes
    ],
)
async def test_a_changed_argument_is_caught(busy, call, change):
    busy.proxy.faults[tool_of(call)] = lambda send: send(**change)
    assert (await busy.do(WORDS, plan=call)).outcome == "VERIFIED_FAILURE"


async def test_an_undo_restores_the_cart(busy):
    before = await busy.read("get_cart")
    for call in WRITES:
        if tool_of(call) not in ("cart.checkout", "cart.cancel_order", "offers.withdraw_offer"):
            await busy.do(WORDS, plan=call)
            assert (await busy.do("undo")).outcome == "VERIFIED_SUCCESS", call
            assert await busy.read("get_cart") == before


async def test_a_large_order_needs_the_shopper_and_then_a_manager(shop):
    run = await shop.say("add a kayak, apply code SAVE10 and check out to 12 Mill Lane, Leeds")
    assert run.waiting.by is None
    assert run.waiting.steps[0].summary == (
        "Order 1 x Tarnhollow Touring Kayak at $849.00, less $10.00 with SAVE10, "
        "for a total of $839.00, delivered to 12 Mill Lane, Leeds"
    )
    run = await shop.approve(run)
    assert run.waiting.by == "orders:approve"
    assert (await shop.read("list_orders"))["orders"] == []
    assert (await shop.approve(run, MANAGER)).outcome == "VERIFIED_SUCCESS"


@pytest.mark.parametrize(
    ("role", "plan", "code"),
    [
        ("guest", 'cart.add_item(product_id="OUT-101")', "forbidden"),
        ("shopper", 'offers.create_offer(code="A", description="A", percent_off=9)', "forbidden"),
        ("shopper", 'cart.add_item(product_id="OUT-102")', "ungrounded"),
        ("shopper", 'cart.get_cart(user_id="bob")', "bound_argument"),
    ],
)
async def test_what_the_gates_stop(shop, role, plan, code):
    shop.user = User(id="ann", roles=(role,))
    run = await shop.say(WORDS, plan=plan)
    assert code in [found.code for found in run.diagnostics]
    assert run.usage.all_calls == 0
