"""Reads the demo products and offers from the CSV files in this package."""

import csv
from collections import defaultdict
from importlib.resources import files

from sayso_shop.catalogue import Product, Review
from sayso_shop.offers import Offer


def demo_products() -> list[Product]:
    reviews = defaultdict(list)
    for row in _rows("reviews.csv"):
        reviews[row["product_id"]].append(Review(int(row["rating"]), row["text"]))
    return [
        Product(
            id=row["id"],
            title=row["title"],
            category=row["category"],
            kind=row["kind"],
            price_cents=int(row["price_cents"]),
            stock=int(row["stock"]),
            rating=float(row["rating"]) if row["rating"] else None,
            description=row["description"],
            reviews=tuple(reviews[row["id"]]),
        )
        for row in _rows("products.csv")
    ]


def demo_offers() -> list[Offer]:
    return [
        Offer.model_validate({column: cell or None for column, cell in row.items()})
        for row in _rows("offers.csv")
    ]


def _rows(name: str) -> list[dict[str, str]]:
    with files(__package__).joinpath(name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))
