"""Placing and cancelling orders. Call these within a transaction."""

import json
import sqlite3
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel

from sayso_shop.carts import Line, empty_cart, get_cart, require_stock
from sayso_shop.refusal import Refusal
from sayso_shop.search import get_product


class Order(BaseModel):
    id: str
    reference: str
    status: Literal["placed", "cancelled"]
    address: str
    lines: list[Line]
    offer_code: str | None
    discount_cents: int
    total_cents: int
    placed_at: datetime


def checkout(db: sqlite3.Connection, user_id: str, address: str, reference: str) -> Order:
    """Turn the cart into an order. A repeated reference returns the earlier order."""
    earlier = db.execute(
        "SELECT * FROM orders WHERE user_id = ? AND reference = ?", [user_id, reference]
    ).fetchone()
    if earlier:
        return _order(earlier)

    cart = get_cart(db, user_id)
    if not cart.lines:
        raise Refusal("The cart is empty, so there is nothing to order.")
    for line in cart.lines:
        require_stock(get_product(db, line.product_id), line.quantity)
        _change_stock(db, line.product_id, -line.quantity)
    empty_cart(db, user_id)
    (number,) = db.execute("SELECT coalesce(max(rowid), 0) + 1001 FROM orders").fetchone()
    order = Order(
        **cart.model_dump(),
        id=f"ORD-{number}",
        reference=reference,
        status="placed",
        address=address,
        placed_at=datetime.now(UTC).replace(microsecond=0),
    )
    fields = order.model_dump(mode="json")
    db.execute(
        "INSERT INTO orders VALUES (:id, :user_id, :reference, :status, :address, :lines,"
        " :offer_code, :discount_cents, :total_cents, :placed_at)",
        {**fields, "user_id": user_id, "lines": json.dumps(fields["lines"])},
    )
    return order


def list_orders(db: sqlite3.Connection, user_id: str) -> list[Order]:
    rows = db.execute("SELECT * FROM orders WHERE user_id = ? ORDER BY rowid DESC", [user_id])
    return [_order(row) for row in rows]


def cancel_order(db: sqlite3.Connection, user_id: str, order_id: str) -> Order:
    """Cancel an order and put its goods back. Cancelling it again changes nothing."""
    row = db.execute(
        "SELECT * FROM orders WHERE user_id = ? AND id = ?", [user_id, order_id]
    ).fetchone()
    if row is None:
        raise Refusal(f"You have no order with the id {order_id!r}.")
    order = _order(row)
    if order.status == "placed":
        for line in order.lines:
            _change_stock(db, line.product_id, line.quantity)
        db.execute("UPDATE orders SET status = 'cancelled' WHERE id = ?", [order.id])
    return order.model_copy(update={"status": "cancelled"})


def _change_stock(db: sqlite3.Connection, product_id: str, change: int) -> None:
    db.execute("UPDATE products SET stock = stock + ? WHERE id = ?", [change, product_id])


def _order(row: sqlite3.Row) -> Order:
    return Order.model_validate({**row, "lines": json.loads(row["lines"])})
