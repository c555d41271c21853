"""Imports two public catalogues into a new shop, and compares what it stored with the files.

The expected products come from a plain YAML or CSV reader, not from the importer.
"""

import csv
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest
import yaml

from sayso_shop.importer.options import DEFAULT_STOCK

pytestmark = pytest.mark.data

Products = set[tuple[str, str, str, str, int, int]]
"""Each product's id, title, category, kind, price in cents and stock."""


def aws_retail(path: Path) -> Products:
    return {
        (p["id"], tidy(p["name"]), p["category"], p["style"], cents(p["price"]), p["current_stock"])
        for p in yaml.load(path.read_text("utf-8"), yaml.CSafeLoader)
    }


def woocommerce(path: Path) -> Products:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = {row["SKU"]: row for row in csv.DictReader(file)}
    products = set()
    for sku, row in rows.items():
        price = row["Sale price"] or row["Regular price"]
        if price and row["Type"] != "external" and row["Visibility in catalog"] != "hidden":
            category, _, kind = rows[row["Parent"] or sku]["Categories"].partition(" > ")
            products.add((sku, row["Name"], category, kind, cents(price), DEFAULT_STOCK))
    return products


def tidy(text: str) -> str:
    return " ".join(text.split())


def cents(price: object) -> int:
    return round(Decimal(str(price)) * 100)


@pytest.mark.parametrize(
    ("name", "read", "count"),
    [
        ("catalog-aws-retail/products.yaml", aws_retail, 2465),
        ("catalog-woocommerce/sample_products.csv", woocommerce, 20),
    ],
    ids=["aws", "woocommerce"],
)
def test_the_shop_stores_exactly_the_products_of_the_file(data, tmp_path, name, read, count):
    command = [sys.executable, "-c", "from sayso_shop.cli import app; app()", "import", data / name]
    started = time.perf_counter()
    subprocess.run(command, env=os.environ | {"SAYSO_DATA_DIR": str(tmp_path)}, check=True)
    seconds = time.perf_counter() - started
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        stored = set(
            db.execute("SELECT id, title, category, kind, price_cents, stock FROM products")
        )
    categories = {product[2] for product in stored}
    print(f"{name}: {len(stored):,} products in {len(categories)} categories, {seconds:.1f} s")
    assert stored == read(data / name)
    assert len(stored) == count
