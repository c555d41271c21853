"""The offers agent: shoppers use offers, and managers make them."""

from datetime import date
from typing import Annotated

from mcp.server import MCPServer
from pydantic import BaseModel, Field

from sayso_shop import carts, offers
from sayso_shop.carts import Cart, Saving
from sayso_shop.offers import Offer
from sayso_shop.servers.common import IDEMPOTENT, READ_ONLY, CategoryName, Cents, Id, read, write

server = MCPServer("offers", log_level=None)


class Savings(BaseModel):
    offers: list[Saving]


class Offers(BaseModel):
    offers: list[Offer]


@server.tool(annotations=READ_ONLY)
def list_offers(user_id: Id) -> Savings:
    """The offers that apply to the cart as it is now, best first."""
    return Savings(offers=read(carts.list_savings, user_id))


@server.tool(annotations=IDEMPOTENT)
def apply_offer(user_id: Id, code: Id) -> Cart:
    """Put an offer on the cart, in place of any other."""
    return write(carts.apply_offer, user_id, code)


@server.tool(annotations=IDEMPOTENT)
def remove_offer(user_id: Id, code: Id) -> Cart:
    """Take an offer off the cart."""
    return write(carts.remove_offer, user_id, code)


@server.tool()
def create_offer(
    code: Annotated[str, Field(max_length=32, pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")],
    description: Annotated[str, Field(min_length=1, max_length=200)],
    percent_off: Annotated[int, Field(ge=1, le=100)] | None = None,
    amount_off_cents: Annotated[Cents, Field(ge=1)] | None = None,
    min_subtotal_cents: Cents | None = None,
    category: CategoryName | None = None,
    expires_on: date | None = None,
) -> Offer:
    """Start an offer of percent_off or amount_off_cents, good up to and including expires_on."""
    offer = Offer(
        code=code,
        description=description,
        percent_off=percent_off,
        amount_off_cents=amount_off_cents,
        min_subtotal_cents=min_subtotal_cents,
        category=category,
        expires_on=expires_on,
    )
    return write(offers.create_offer, offer)


@server.tool(annotations=IDEMPOTENT)
def withdraw_offer(code: Id) -> Offer:
    """End an offer, and take it off every cart. Orders keep their discount."""
    return write(offers.withdraw_offer, code)


@server.tool(annotations=READ_ONLY)
def list_all_offers() -> Offers:
    """Every offer that has not been withdrawn, with its conditions."""
    return Offers(offers=read(offers.all_offers))
