"""The shop's search over 250,000 products: the demo ones, under many brands and prices."""

import csv
import os
import random
import subprocess
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

from mcp import Client

from benchmarks.contenders import call
from benchmarks.figures import Measurement, Samples, temporary_folder, time_ms
from benchmarks.serving import SAYSO
from sayso_shop.demo.seed import demo_products
from sayso_shop.servers.search import server

PRODUCTS = 250_000


def _import_catalogue(folder: Path) -> None:
    rng, demo = random.Random(0), demo_products()
    brands = ["".join(rng.choices("bdklmnrstvaeiou", k=7)).title() for _ in range(5000)]
    with (path := folder / "catalogue.csv").open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(["sku", "title", "category", "price", "stock", "description"])
        for number, like in enumerate(rng.choices(demo, k=PRODUCTS)):
            title = f"{rng.choice(brands)} {like.title}"
            price = f"{like.price_cents * rng.uniform(0.5, 2) / 100:.2f}"
            rows.writerow([f"P{number}", title, like.category, price, 5, like.description])
    subprocess.run([SAYSO, "shop", "import", path], check=True, capture_output=True)


async def search() -> AsyncIterator[Measurement]:
    kinds = sorted({product.kind for product in demo_products()})
    queries = [{"query": kind} for kind in kinds]
    queries += [{"query": f"{kind}s", "sort": "price_asc"} for kind in kinds]
    queries += [{"query": kind[:2] + kind[3:], "max_price_cents": 10_000} for kind in kinds]
    with temporary_folder() as folder, patch.dict(os.environ, SAYSO_DATA_DIR=str(folder)):
        _import_catalogue(folder)
        async with Client(server) as client:
            find = partial(call, client, "search_products")
            assert (await find(**queries[len(kinds)]))["products"][0]["id"].startswith("P")
            took = Samples([await time_ms(partial(find, **query)) for query in queries], "ms")
    yield Measurement("Search over 250,000 products", str(took), "at most 20 ms", took.median <= 20)
