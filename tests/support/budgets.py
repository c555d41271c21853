"""A budget on the test bank's payments."""

OVER = {"by": "payments:approve"}


def limit_payments(world, **changes):
    """Payments need no approval, and each user may make 5,000 cents of them in a day."""
    budget = {"tools": ["bank.pay"], "sum": "args.cents", "per": "user.id", "window": "1 day"}
    world.configuration["budgets"] = {"payments": budget | {"max": 5000} | changes}
    world.contract("pay", approval=[])


def pay(cents):
    return f'bank.pay(payee_id="payee_rent", cents={cents})'


def paid(world):
    return sum(each["cents"] for each in world.bank.payments() if not each["refunded"])


async def left(client):
    return (await client.json("GET", "/v1/budgets"))["items"][0]["left"]
