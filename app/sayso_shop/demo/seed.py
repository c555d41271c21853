"""Reads the demo products and offers from the CSV files in this package."""

import csv
from collections import defaultdict
from importlib.resources import files

from pydantic import TypeAdapter

from sayso_shop.catalogue import Product
from sayso_shop.offers import Offer


def demo_products() -> list[Product]:
    reviews = defaultdict(list)
    for row in _rows("reviews.csv"):
        reviews[row["product_id"]].append(row)
    rows = [
        row | {"rating": row["rating"] or None, "reviews": reviews[row["id"]]}
        for row in _rows("products.csv")
    ]
    return TypeAdapter(list[Product]).validate_python(rows)


def demo_offers() -> list[Offer]:
    rows = ({column: cell or None for column, cell in row.items()} for row in _rows("offers.csv"))
    return list(map(Offer.model_validate, rows))


def _rows(name: str) -> list[dict[str, str]]:
    with files(__package__).joinpath(name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))
