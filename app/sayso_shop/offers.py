"""Offers, their conditions, and what they save. Call the functions within a transaction."""

import sqlite3
from collections.abc import Mapping
from datetime import date

from pydantic import BaseModel

from sayso_shop.catalogue import category_key
from sayso_shop.refusal import Refusal, dollars
from sayso_shop.search import category_number

CentsByCategory = Mapping[str, int]
"""A cart's cost in cents, by category key."""


class Offer(BaseModel):
    code: str
    description: str
    percent_off: int | None
    amount_off_cents: int | None
    min_subtotal_cents: int | None
    category: str | None
    expires_on: date | None

    def unmet_condition(self, spending: CentsByCategory) -> str | None:
        """The reason why this offer does not apply, or None if it applies."""
        subtotal = sum(spending.values())
        if self.expires_on and self.expires_on < date.today():
            return f"it expired on {self.expires_on}"
        if not spending:
            return "the cart is empty"
        if self.category and category_key(self.category) not in spending:
            return f"the cart holds nothing from {self.category}"
        if self.min_subtotal_cents and subtotal < self.min_subtotal_cents:
            return (
                f"it needs a subtotal of {dollars(self.min_subtotal_cents)},"
                f" and the cart's is {dollars(subtotal)}"
            )
        return None

    def saving_cents(self, spending: CentsByCategory) -> int:
        """The discount on a cart that the offer applies to. Half a cent is rounded up."""
        covered = spending[category_key(self.category)] if self.category else sum(spending.values())
        if self.percent_off:
            return (covered * self.percent_off + 50) // 100
        return min(self.amount_off_cents or 0, covered)


def all_offers(db: sqlite3.Connection) -> list[Offer]:
    return [Offer(**row) for row in db.execute("SELECT * FROM offers ORDER BY code")]


def get_offer(db: sqlite3.Connection, code: str) -> Offer:
    row = db.execute("SELECT * FROM offers WHERE code = ?", [code.upper()]).fetchone()
    if row is None:
        raise Refusal(f"There is no offer with the code {code!r}.")
    return Offer(**row)


def create_offer(db: sqlite3.Connection, offer: Offer) -> Offer:
    if offer.category:
        category_number(db, offer.category)  # Refuses an unknown category.
    if (offer.percent_off is None) == (offer.amount_off_cents is None):
        raise Refusal("An offer needs exactly one of percent_off and amount_off_cents.")
    if offer.expires_on and offer.expires_on < date.today():
        raise Refusal(f"The offer would have expired already, on {offer.expires_on}.")
    created = db.execute(
        "INSERT INTO offers VALUES (upper(:code), :description, :percent_off, :amount_off_cents,"
        " :min_subtotal_cents, :category, :expires_on) ON CONFLICT DO NOTHING",
        offer.model_dump(mode="json"),
    )
    if not created.rowcount:
        raise Refusal(f"There already is an offer with the code {offer.code.upper()}.")
    return get_offer(db, offer.code)


def withdraw_offer(db: sqlite3.Connection, code: str) -> Offer:
    """End an offer, in carts too. Orders keep their discount, and the code is free again."""
    offer = get_offer(db, code)
    db.execute("DELETE FROM cart_offers WHERE code = ?", [offer.code])
    db.execute("DELETE FROM offers WHERE code = ?", [offer.code])
    return offer
