import pytest

from tests.support.order_desk import OrderDesk

READ_BACK = "attempt(desk.get_order(id=args.id))"
TOOLS = {
    "get_order": {"effect": "read"},
    "list_orders": {"effect": "read"},
    "create_order": {
        "effect": "write",
        "bind": {"Idempotency-Key": "call.key"},
        "after": "desk.list_orders(item=args.item)",
        "ensure": "any(o.key == call.key and o.quantity == args.quantity for o in after)",
        "find": "next(o for o in after if o.key == call.key)",
        "undo": "desk.delete_order(id=result.id) if call.status == 201 else None",
        "settle": 0,
        "approval": [],
    },
    "delete_order": {
        "effect": "write",
        "after": READ_BACK,
        "ensure": "after == None",
        "settle": 0,
        "approval": [],
    },
}


@pytest.fixture
async def desk(world):
    """`desk.entry` is its part of the world's configuration."""
    async with OrderDesk().serving() as running:
        tools = {name: dict(contract) for name, contract in TOOLS.items()}
        running.entry = running.agent(**tools) | {"trusted": True}
        world.configuration["agents"] = {"desk": running.entry}
        world.configuration["roles"]["customer"].append("desk:*")
        yield running
